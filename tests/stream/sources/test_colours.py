import av
import numpy as np
import pytest
from pedsight.stream.sources.decoding import Converter


@pytest.mark.parametrize("full_range", [False, True])
@pytest.mark.parametrize(("name", "number"), [("ITU709", 1), ("ITU601", 6)])
@pytest.mark.parametrize("rotation", [0, 90])
def test_every_matrix_and_range_gives_the_colours_that_were_encoded(name, number, full_range, rotation):
    colours = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
    colours[0] = 255 * np.indices((2, 2, 2)).reshape(3, 8).T
    bgr, ranges = colours.repeat(16, axis=0).repeat(16, axis=1), "JPEG" if full_range else "MPEG"
    frame = av.VideoFrame.from_ndarray(bgr, "bgr24").reformat(
        format="yuv420p", dst_colorspace=name, dst_color_range=ranges
    )
    frame.colorspace, frame.color_range = number, 1 + full_range
    picture = Converter("test", rotation=rotation).picture(frame)
    assert picture.layout == "yuv"
    assert np.abs(picture.bgr()[8::16, 8::16].astype(int) - np.rot90(colours, rotation // 90)).max() <= 4
