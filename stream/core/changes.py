"""Tells which parts of a video's frames have changed since they were last searched. docs/reuse.md has the method."""

import math

import cv2
import numpy as np

from .picture import Areas, Picture

REFRESH = 1.0  # seconds of the source's time, after which a whole frame is searched in any case
# A block has changed if its mean colour has moved by more than a threshold, which rises with its brightness and its
# noise. The detectors find people from a contrast of about 6 levels in the dark, and 11 in the light.
_IN_THE_DARK, _IN_THE_LIGHT, _LIGHT = 2.0, 5.0, 128
_PER_NOISE, _MOST_FOR_NOISE = 4.0, 3.0
_LEAST_TOGETHER, _TOGETHER = 5, (5, 5)  # changed blocks, and among which; fewer are noise, or too little of anyone
_LEARN_EVERY, _NOISE_MEMORY = 8, 12  # frames between samples of the noise; samples
_NOT_NOISE = 0.1  # share of the blocks that are past any threshold, from which a frame is no sample
_MOST_AREAS = 40
_RESTLESS, _REST = 3, 15  # after so many frames in a row that changed all over, so many are not looked at


def _halved(plane: np.ndarray, times: int) -> np.ndarray:
    """OpenCV averages quickly only by halves."""
    plane = plane[: plane.shape[0] >> times << times, : plane.shape[1] >> times << times]
    for _ in range(times):
        plane = cv2.resize(plane, (plane.shape[1] // 2, plane.shape[0] // 2), interpolation=cv2.INTER_AREA)
    return plane


def _block_means(picture: Picture, halvings: int) -> np.ndarray:
    """3 x rows x columns"""
    if picture.layout == "bgr":
        return np.stack(cv2.split(_halved(picture.planes[0], halvings)))
    luma, u, v = picture.planes
    return np.array([_halved(luma, halvings), _halved(u, halvings - 1), _halved(v, halvings - 1)])


def share_of(areas: Areas | None, width: int, height: int) -> float:
    if areas is None:
        return 1
    return min(sum((right - left) * (bottom - top) for left, top, right, bottom in areas) / (width * height), 1)


class ChangeDetector:
    """For one source, whose frames it must be given in order."""

    def __init__(self, least_side: float, most_share: float) -> None:
        """It notices things of `least_side` pixels. Past `most_share` of a frame, the whole is worth searching."""
        self._halvings = min(max(math.floor(math.log2(least_side / 6)), 1), 4)
        self._most_share = most_share
        self._form: object = None
        self._reference: np.ndarray | None = None  # each block as it was when last searched
        self._refreshed_at = -math.inf
        self._owed: Areas | None = ()
        self._restless = self._resting = 0

    def search_later(self, areas: Areas | None) -> None:
        """What `changed` gave for a frame that was then not searched."""
        self._owed = None if areas is None or self._owed is None else self._owed + areas

    def changed(self, picture: Picture, time: float) -> Areas | None:
        """The areas to search, or None for all of the frame."""
        owed, self._owed = self._owed, ()
        self._resting = max(self._resting - 1, 0)
        if self._resting or min(picture.size) >> self._halvings < _TOGETHER[0]:
            self._reference = None
            return None
        means = _block_means(picture, self._halvings)
        if self._form != (form := (picture.size, picture.layout, picture.pixel_aspect)):
            self._start(form, means.shape)
        if self._reference is not None:
            areas = self._areas(means, self._reference, picture)
            self._restless = self._restless + 1 if areas is None else 0
            self._resting = _REST if self._restless >= _RESTLESS else 0
            is_fresh = 0 <= time - self._refreshed_at < REFRESH
            if areas is not None and owed is not None and is_fresh and len(areas + owed) <= _MOST_AREAS:
                return areas + tuple(one for one in owed if one not in areas)
        self._reference = means
        self._refreshed_at = time
        return None

    def _start(self, form: object, shape: tuple[int, ...]) -> None:
        self._form = form
        self._reference = None
        self._noise = np.zeros(shape, np.float32)
        self._thresholds = np.full(shape, _IN_THE_DARK, np.uint8)
        self._compared = self._samples = 0

    def _areas(self, means: np.ndarray, reference: np.ndarray, picture: Picture) -> Areas | None:
        """Also brings the reference up to date in them."""
        differences = cv2.absdiff(means.reshape(3, -1), reference.reshape(3, -1)).reshape(means.shape)
        if self._compared % _LEARN_EVERY == 0 or self._compared < _NOISE_MEMORY:
            self._learn_noise(means, reference, differences)
            least = _IN_THE_DARK + np.minimum(means[0], _LIGHT) * np.float32((_IN_THE_LIGHT - _IN_THE_DARK) / _LIGHT)
            self._thresholds[:] = least + np.minimum(_PER_NOISE * self._noise, _MOST_FOR_NOISE)
        self._compared += 1
        is_over = differences > self._thresholds
        if np.count_nonzero(is_over) < _LEAST_TOGETHER:
            return ()
        is_changed = is_over.any(axis=0).view(np.uint8)
        is_seed = cv2.boxFilter(is_changed, -1, _TOGETHER, normalize=False) >= _LEAST_TOGETHER
        if not is_seed.any():
            return ()
        near_seeds = cv2.dilate(is_seed.view(np.uint8), np.ones(_TOGETHER, np.uint8))
        grown = cv2.dilate(cv2.bitwise_and(is_changed, near_seeds), np.ones((3, 3), np.uint8))
        outlines, _ = cv2.findContours(grown, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        if len(outlines) > _MOST_AREAS:
            return None
        areas = []
        for x, y, w, h in map(cv2.boundingRect, outlines):
            reference[:, y : y + h, x : x + w] = means[:, y : y + h, x : x + w]
            areas.append(tuple(side << self._halvings for side in (x, y, x + w, y + h)))
        return tuple(areas) if share_of(tuple(areas), *picture.size) <= self._most_share else None

    def _learn_noise(self, means: np.ndarray, reference: np.ndarray, differences: np.ndarray) -> None:
        """Noise is what a block does apart from its neighbours, so a change of light does not count as it."""
        if np.count_nonzero(differences[0] > _IN_THE_LIGHT + _MOST_FOR_NOISE) > _NOT_NOISE * differences[0].size:
            return
        signed = np.subtract(means, reference, dtype=np.float32).reshape(-1, means.shape[2])
        apart = np.minimum(cv2.absdiff(signed, cv2.blur(signed, (3, 3))), _MOST_FOR_NOISE / 2)
        self._samples = min(self._samples + 1, _NOISE_MEMORY)
        self._noise += (cv2.blur(apart, (3, 3)).reshape(means.shape) - self._noise) / self._samples
