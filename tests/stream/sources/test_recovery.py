import numpy as np
import pytest
from media import HEVC, without_index, write_tracks
from pedsight.stream.errors import DamagedSource, InputError
from pedsight.stream.sources.files import open_path
from support import street

SLICED = {"codec_options": {"preset": "ultrafast", "g": "10", "x264-params": "slices=3:aud=1"}}


def frames(first, count, width=400):
    return [street(first + index)[150:350, :width] for index in range(count)]


@pytest.mark.parametrize(
    "encoding",
    [{}, {"sound": "aac"}, {"sound": "pcm_s16le"}, HEVC | {"sound": "aac"}, SLICED | {"sound": "pcm_s16le"}],
    ids=["h264", "with aac", "with pcm", "hevc", "slices"],
)
def test_every_frame_of_a_file_with_no_index_comes_back_exactly(encoding, tmp_path):
    write_tracks(tmp_path / "0001.MOV", frames(0, 25), **encoding)
    write_tracks(tmp_path / "0002 rear.MOV", frames(0, 25, width=320), **encoding)  # nearer by name, but another camera
    last = write_tracks(tmp_path / "0003.MOV", frames(30, 45), **encoding)
    whole, recovered = [one.picture.bgr() for one in open_path(last).captures()], []
    source = open_path(without_index(last))
    with pytest.raises(DamagedSource, match=r"damaged at 1\.76 s .*0001\.MOV.*estimated"):
        recovered.extend(source.captures())
    assert [one.time for one in recovered] == pytest.approx(np.arange(45) / 25)
    assert all(np.array_equal(one.picture.bgr(), bgr) for one, bgr in zip(recovered, whole, strict=True))


def test_a_file_cut_in_the_middle_of_a_frame_gives_the_frames_before(tmp_path):
    write_tracks(tmp_path / "1.mp4", frames(0, 25), sound="aac")
    recovered = []
    with pytest.raises(DamagedSource):
        recovered.extend(
            open_path(without_index(write_tracks(tmp_path / "2.mp4", frames(0, 60), sound="aac"), 0.6)).captures()
        )
    assert 28 <= len(recovered) < 45
    assert all(one.picture for one in recovered)


def test_with_no_file_to_learn_from_the_cause_is_named(tmp_path):
    with pytest.raises(InputError, match="has no index, and no intact file"):
        open_path(without_index(write_tracks(tmp_path / "1.mp4", frames(0, 5))))
