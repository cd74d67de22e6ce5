"""What the tracker takes from the pixels: the camera's own motion, and how each person looks."""

import cv2
import numpy as np

from ...stream.picture import Picture

_SMALL = (128, 96)
_STILL = 0.75  # share of the pixels that are unchanged when the camera is at rest
_LEAST_PEAK = 0.15  # of the phase correlation; under it, no one shift explains the change
_STRIPES = 6
_ACROSS, _DOWN = np.linspace(0.34, 0.66, 4), np.linspace(0.15, 0.85, 3 * _STRIPES)
# From B, G and R to the Y, U and V of a Picture, less their offsets.
_TO_YUV = np.array([[0.098, 0.439, -0.071], [0.504, -0.291, -0.368], [0.257, -0.148, 0.439]])
_WEIGHTS = np.array([1 / 28, 1 / 6, 1 / 6])  # one person's colours vary by about this much from frame to frame


class CameraMotion:
    """Pans, tilts and bumps, as one shift of the whole picture."""

    def __init__(self) -> None:
        self._window = cv2.createHanningWindow(_SMALL, cv2.CV_32F)
        self._previous: np.ndarray | None = None

    def shift(self, picture: Picture, is_needed: bool) -> tuple[float, float]:
        """Since the last picture, in pixels."""
        small = cv2.resize(picture.planes[0], (2 * _SMALL[0], 2 * _SMALL[1]))
        small = cv2.resize(small if small.ndim == 2 else small[:, :, 1], _SMALL, interpolation=cv2.INTER_AREA)
        previous, self._previous = self._previous, small
        if (
            previous is None
            or not is_needed
            or np.count_nonzero(cv2.absdiff(previous, small) <= 2) > _STILL * small.size
        ):
            return 0, 0
        (x, y), peak = cv2.phaseCorrelate(previous.astype(np.float32), small.astype(np.float32), self._window)
        return (x * picture.width / _SMALL[0], y * picture.height / _SMALL[1]) if peak > _LEAST_PEAK else (0, 0)


def looks(picture: Picture, boxes: np.ndarray) -> np.ndarray:
    """For each box, the mean colours of stripes down the body, in units of their usual variation."""
    xs, ys = (
        np.minimum(np.maximum(boxes[:, axis, None] + boxes[:, axis + 2, None] * shares, 0), side - 1).astype(int)
        for axis, shares, side in ((0, _ACROSS, picture.width), (1, _DOWN, picture.height))
    )
    xs, ys = xs[:, None, :], ys[:, :, None]
    if picture.layout == "bgr":
        samples = np.moveaxis(picture.planes[0][ys, xs] @ _TO_YUV + (16, 128, 128), -1, 0)
    else:
        (luma, u, v), halves = picture.planes, (ys >> 1, xs >> 1)
        samples = np.array([luma[ys, xs], u[halves], v[halves]], float)
    count = len(_DOWN) * len(_ACROSS) // _STRIPES
    means = samples.reshape(3, -1, count) @ np.full(count, 1 / count)
    return (means.T * _WEIGHTS).reshape(len(boxes), 3 * _STRIPES)
