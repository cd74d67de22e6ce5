"""Square crops for the whole-frame network: one picture or a mosaic of four, from other angles and in other light."""

from typing import NamedTuple

import cv2
import numpy as np

from .augment import alter, at_night
from .images import LabelledImage

SIDE = 224
_RECENT = 1000  # decoded pictures that crops are cut from: decoding each tile afresh would take as long as learning
_MOSAICS, _CLOSE_UPS, _AROUND_A_PERSON = 0.4, 0.06, 0.6  # shares of the crops
_TILTED, _FROM_ABOVE, _ALTERED, _AT_NIGHT = 0.2, 0.15, 0.35, 0.12
_ZOOMS = (0.62, 1.7)  # against the size at which the network will see the picture
_LEAST_SIZE = (3, 9)  # pixels of a person who counts
_LEAST_SHOWN, _LEAST_VISIBLE = 0.3, 0.3  # shares of a person: inside the crop, and not hidden by others
_LARGEST_DECODED = 800
_WITH_PEOPLE = 3  # times as often as a picture with nobody
_RENEWED = 0.3  # recent pictures replaced for each crop


class Crop(NamedTuple):
    bgr: np.ndarray
    people: np.ndarray  # left, top, right and bottom
    ignored: np.ndarray


def _decoded(image: LabelledImage) -> tuple[Crop, Crop]:
    """The picture with its labels, and the same at half the size."""
    bgr, labels = image.bgr, image.labels
    is_hidden = labels.visible < _LEAST_VISIBLE
    people, ignored = (
        np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]).clip(0, np.tile(image.size, 2))
        for boxes in (labels.people[~is_hidden], np.vstack([labels.ignored, labels.people[is_hidden]]))
    )
    whole = Crop(bgr, people[(people[:, 2:] > people[:, :2]).all(axis=1)], ignored)
    while max(whole.bgr.shape) > _LARGEST_DECODED:
        whole = _halved(whole)
    return whole, _halved(whole)


def _halved(crop: Crop) -> Crop:
    height, width = (max(1, side // 2) for side in crop.bgr.shape[:2])
    bgr = cv2.resize(crop.bgr[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
    return Crop(bgr, crop.people / 2, crop.ignored / 2)


def _moved(corners: np.ndarray, linear: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """A person is taken for an ellipse, whose box grows less than a rectangle's when it is turned."""
    centres = (corners[:, :2] + corners[:, 2:]) / 2 @ linear.T + shift
    halves = np.sqrt(((corners[:, 2:] - corners[:, :2]) / 2) ** 2 @ linear.T**2)
    return np.hstack([centres - halves, centres + halves])


class Mosaics:
    def __init__(self, images: list[LabelledImage], input_pixels: int, random: np.random.Generator) -> None:
        self._images = images
        self._input_pixels = input_pixels
        self._random = random
        self._waiting: list[int] = []
        self._recent = [self._next_picture() for _ in range(min(_RECENT, len(images)))]

    def _next_picture(self) -> tuple[Crop, Crop]:
        if not self._waiting:
            weights = [image.weight * (_WITH_PEOPLE if len(image.labels.people) else 1) for image in self._images]
            repeated = np.repeat(np.arange(len(self._images)), weights)
            self._waiting = self._random.permutation(repeated).tolist()
        return _decoded(self._images[self._waiting.pop()])

    def crop(self) -> Crop:
        random = self._random
        if len(self._images) > _RECENT and random.random() < _RENEWED:
            self._recent[random.integers(_RECENT)] = self._next_picture()
        crop = self._mosaic() if random.random() < _MOSAICS else self._tile(np.array([SIDE, SIDE]))
        if random.random() < _AT_NIGHT:
            return crop._replace(bgr=at_night(crop.bgr, random))
        return crop._replace(bgr=alter(crop.bgr, random)) if random.random() < _ALTERED else crop

    def _mosaic(self) -> Crop:
        x, y = self._random.integers(SIDE // 4, 3 * SIDE // 4, 2)
        bgr = np.empty((SIDE, SIDE, 3), np.uint8)
        people = []
        ignored = []
        for left, right in ((0, x), (x, SIDE)):
            for top, bottom in ((0, y), (y, SIDE)):
                tile = self._tile(np.array([right - left, bottom - top]))
                bgr[top:bottom, left:right] = tile.bgr
                people.append(tile.people + np.tile([left, top], 2))
                ignored.append(tile.ignored + np.tile([left, top], 2))
        return Crop(bgr, np.vstack(people), np.vstack(ignored))

    def _tile(self, size: np.ndarray) -> Crop:
        random = self._random
        picture, half = self._recent[random.integers(len(self._recent))]
        extent = np.array(picture.bgr.shape[1::-1])
        zooms = np.log(_ZOOMS) + np.log(size.mean() / SIDE) / 2
        zoom = np.sqrt(self._input_pixels / extent.prod()) * np.exp(random.uniform(*zooms))
        centre = random.uniform(0, extent)
        if len(picture.people) and random.random() < _AROUND_A_PERSON:
            left, top, right, bottom = picture.people[random.integers(len(picture.people))]
            centre = np.array([left + right, top + bottom]) / 2 + random.uniform(-0.35, 0.35, 2) * size / zoom
            if bottom - top > 120 and random.random() < _CLOSE_UPS / _AROUND_A_PERSON:
                shown = (bottom - top) * random.uniform(0.3, 0.9)
                zoom = size[1] / shown
                centre = np.array([random.uniform(left, right), top + 0.4 * shown])
        # The tile stays within the picture where it can, as a frame has no border.
        slack = np.abs(extent - size / zoom) / 2
        centre = np.clip(centre, extent / 2 - slack, extent / 2 + slack)
        if zoom < 0.6:
            picture = half
            zoom = 2 * zoom
            centre = centre / 2
        return _warped(picture, self._distortion() * zoom, centre, size)

    def _distortion(self) -> np.ndarray:
        random = self._random
        stretch = np.exp(random.normal(0, 0.06) + random.uniform(0.05, 0.25) * (random.random() < _FROM_ABOVE))
        angle = random.normal(0, 0.2) * (random.random() < _TILTED)
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        return turn * (stretch * (1 if random.random() < 0.5 else -1), 1 / stretch)


def _warped(picture: Crop, linear: np.ndarray, centre: np.ndarray, size: np.ndarray) -> Crop:
    shift = size / 2 - linear @ centre
    # OpenCV counts from the middle of the first pixel, and boxes from its corner.
    transform = np.column_stack([linear, shift + linear.sum(axis=1) / 2 - 0.5])
    bgr = cv2.warpAffine(picture.bgr, transform, size.tolist(), borderValue=(114, 114, 114))
    whole = _moved(picture.people, linear, shift)
    limits = np.tile(size, 2)
    people, ignored = whole.clip(0, limits), _moved(picture.ignored, linear, shift).clip(0, limits)
    sides = people[:, 2:] - people[:, :2]
    shown = sides.prod(axis=1) / (whole[:, 2:] - whole[:, :2]).prod(axis=1)
    fills_the_tile = sides.prod(axis=1) > 0.25 * size.prod()
    counts = ((shown > _LEAST_SHOWN) | fills_the_tile) & (sides >= _LEAST_SIZE).all(axis=1)
    ignored = np.vstack([ignored, people[~counts]])
    return Crop(bgr, people[counts], ignored[(ignored[:, 2:] > ignored[:, :2]).all(axis=1)])
