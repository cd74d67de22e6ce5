"""The scale pyramid: which levels a frame has, and the cell planes of them all in one flat array."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from ...stream.errors import InputError
from ...stream.picture import Picture
from ..buffers import Buffers
from ..scene.region import Region
from .channels import CellComputer, planes_shape
from .settings import Features, Search

MAX_PLANE_BYTES = 2 * 1024**3
SLACK = 64  # bytes after the planes, for the lanes of a vector that fall past the last window


class Level(NamedTuple):
    halvings: int  # of the frame, before it is resized to this level
    rows: tuple[int, int]  # the part of that halved frame which is searched
    width: int
    height: int
    zoom_x: float  # frame pixels for each pixel of the level
    zoom_y: float
    start: int  # of its planes in the flat array
    shape: tuple[int, int, int]  # of its planes
    windows: tuple[int, int]  # rows and columns

    def planes(self, flat: np.ndarray) -> np.ndarray:
        return flat[self.start : self.start + math.prod(self.shape)].view(np.int8).reshape(self.shape)


class Pyramid(NamedTuple):
    levels: list[Level]
    byte_count: int
    window_count: int
    table: np.ndarray  # for kernels, a row a level: start, planes, columns, rows of windows, columns of windows
    zooms: np.ndarray  # levels x 2
    corners: np.ndarray  # levels x 2: where each begins in the frame
    height: int  # this and the next: of the frame
    pixel_aspect: float


def _halved(side: int, times: int) -> int:
    """Sizes stay even, so that colour planes of half the size line up."""
    return side >> times & ~1


@lru_cache(maxsize=64)
def plan(
    features: Features, search: Search, width: int, height: int, pixel_aspect: float = 1, region: Region | None = None
) -> Pyramid:
    """Levels for people from the smallest height searched up to the height of the frame. Their pixels are square."""
    levels, start = [], 0
    reach = 2 * features.overhang
    count = math.floor(math.log2(height / search.min_height) * search.scales_per_octave + 0.5) + 1
    heights = [search.min_height * 2 ** (index / search.scales_per_octave) for index in range(count)]
    bands = region.bands(width, height, pixel_aspect, heights) if region else [(0, height)] * count
    for person, band in zip(heights, bands, strict=True):
        if not band:
            continue
        zoom = person / features.person_height
        halvings = max(0, math.floor(math.log2(zoom) + 1e-9))
        rows = (
            max(0, _halved(int(band[0]), halvings)),
            min(_halved(int(band[1]), halvings) + 2, _halved(height, halvings)),
        )
        spanned = [_halved(width, halvings) << halvings, rows[1] - rows[0] << halvings]
        w, h = 2 * round(spanned[0] * pixel_aspect / zoom / 2), 2 * round(spanned[1] / zoom / 2)
        windows = (
            (h + reach - features.window_height) // features.step + 1,
            (w + reach - features.window_width) // features.step + 1,
        )
        if min(w, h, *windows) < 1:
            continue
        shape = planes_shape(features, w + reach, h + reach)
        levels.append(Level(halvings, rows, w, h, spanned[0] / w, spanned[1] / h, start, shape, windows))
        start += math.prod(shape)
    if start > MAX_PLANE_BYTES:
        raise InputError(
            f"searching {width}x{height} for people from {search.min_height:g} px needs {start / 1024**3:.1f} GB, "
            f"past the limit of {MAX_PLANE_BYTES // 1024**3} GB; raise --min-height"
        )
    table = np.array([(level.start, *level.shape[1:], *level.windows) for level in levels], np.int64).reshape(-1, 5)
    zooms = np.array([(level.zoom_x, level.zoom_y) for level in levels]).reshape(-1, 2)
    corners = np.array([(0, level.rows[0] << level.halvings) for level in levels]).reshape(-1, 2)
    window_count = sum(math.prod(level.windows) for level in levels)
    return Pyramid(levels, start + SLACK, window_count, table, zooms, corners, height, pixel_aspect)


class PyramidComputer:
    def __init__(self, features: Features) -> None:
        self.features = features
        self.cells = CellComputer(features)
        self._buffers = Buffers()

    def compute(self, picture: Picture, pyramid: Pyramid, flat: np.ndarray) -> None:
        """Fill `flat`, of at least `pyramid.byte_count` bytes."""
        if not pyramid.levels:
            return
        octave, halvings = self.colours(picture), 0
        for level in pyramid.levels:
            while halvings < level.halvings:
                halvings += 1
                octave = self._halve(octave, halvings)
            (top, bottom), step = level.rows, self.features.chroma_step
            band = [octave[0][top:bottom], *(colour[top // step : bottom // step] for colour in octave[1:])]
            colours = self.resize(band, level.width, level.height)
            self.cells.compute(colours, self.features.overhang, level.planes(flat))

    def colours(self, picture: Picture) -> Sequence[np.ndarray]:
        width, height = _halved(picture.width, 0), _halved(picture.height, 0)
        if self.features.colour == "luv":
            luv = self._buffers.get("luv", (height, width, 3))
            cv2.cvtColor(picture.bgr()[:height, :width], cv2.COLOR_BGR2Luv, luv)
            return cv2.split(luv, list(self._buffers.get("colours", (3, height, width))))
        if picture.layout == "yuv":
            return picture.planes
        packed = picture.i420(self._buffers.get("colours", (width * height * 3 // 2,)))
        return Picture.in_buffer(packed, "yuv", width, height).planes

    def resize(self, colours: Sequence[np.ndarray], width: int, height: int) -> Sequence[np.ndarray]:
        """Bilinear, which is enough for the less than one octave between a halving and its levels."""
        if colours[0].shape == (height, width):
            return colours
        return [
            cv2.resize(colour, target.shape[::-1], target)
            for colour, target in zip(colours, self._targets("level", width, height), strict=True)
        ]

    def _halve(self, colours: Sequence[np.ndarray], times: int) -> Sequence[np.ndarray]:
        height, width = (_halved(side, 1) for side in colours[0].shape)
        targets = self._targets(f"half {times}", width, height)
        for colour, target in zip(colours, targets, strict=True):
            rows, columns = target.shape
            cv2.resize(colour[: 2 * rows, : 2 * columns], (columns, rows), target, interpolation=cv2.INTER_AREA)
        return targets

    def _targets(self, name: str, width: int, height: int) -> list[np.ndarray]:
        step = self.features.chroma_step
        chroma = self._buffers.get((name, "chroma"), (2, height // step, width // step))
        return [self._buffers.get(name, (height, width)), chroma[0], chroma[1]]
