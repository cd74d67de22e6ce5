import numpy as np
import pytest
from pedsight.stream.errors import DamagedSource
from pedsight.stream.sources.files import open_path
from support import street, write_video

FRAMES = [street(seconds)[:448] for seconds in range(3)]


def bt709(stream):
    stream.codec_context.colorspace = 1


@pytest.mark.parametrize(
    ("name", "encoding", "layout"),
    [
        ("plain.MP4", {}, "yuv"),
        ("hd.mp4", {"prepare": bt709}, "yuv"),
        ("full range.avi", {"codec": "mjpeg", "pixel_format": "yuvj420p"}, "yuv"),
        ("deep.mkv", {"pixel_format": "yuv420p10le"}, "bgr"),
        ("late start.ts", {}, "yuv"),
    ],
)
def test_colours_and_times_come_out_the_same_however_they_were_stored(name, encoding, layout, tmp_path):
    captures = list(open_path(write_video(tmp_path / name, FRAMES, **encoding)).captures())
    assert [capture.time for capture in captures] == [0, 0.04, 0.08]
    assert captures[0].picture.layout == layout
    red_wall = np.s_[180:220, 20:120]
    assert np.abs((captures[0].picture.bgr()[red_wall].astype(int) - FRAMES[0][red_wall]).mean(axis=(0, 1))).max() < 3


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("a.mp4", {"options": {"movflags": "faststart"}}), ("a.avi", {"codec": "mpeg4"}), ("a.mkv", {})],
)
@pytest.mark.parametrize("share", [0.35, 0.6, 0.9])
def test_a_cut_off_file_never_ends_silently(name, encoding, share, tmp_path):
    path = write_video(tmp_path / name, [street(seconds)[150:350, :400] for seconds in range(60)], **encoding)
    assert len(list(open_path(path).captures())) == 60
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    read = []
    with pytest.raises(DamagedSource, match="damaged at"):
        read.extend(open_path(path).captures())
    assert 60 * share - 16 < len(read) < 60
