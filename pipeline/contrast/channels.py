"""From one pyramid level's pixels to its cells' means and spreads (paper, section III-A).

One pass down the level computes the ten channels, adds them and their squares to integral images, and writes each
row of cells as soon as it is complete. Only the last few rows of the integrals are kept, so the work stays in cache.
The integrals are 32-bit integers that wrap around, which leaves every cell's sum exact.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import cv2
import numpy as np

from ..buffers import Buffers
from ..jit import inline, kernel
from ..simd import (
    absolute,
    convert,
    every,
    fold,
    last,
    load,
    maximum,
    minimum,
    running_sum,
    splat,
    sqrt,
    store,
    subtract_to_zero,
)
from .cells import CHANNELS, VALUES, cell_table
from .settings import Features

COLOURS = 3
MAGNITUDE = 3  # the channel
COLUMN_LANES = 16  # a row of planes is a multiple of this long
_ORIGIN = 7  # the integrals' column of zeros; the sums after it are then aligned
_SPARE = 128  # columns of the integrals for that origin, and for what a row's last vector reads past its end
BORDER = 2  # pixels around a level for the gradient and the smoothing


def byte_scaling(features: Features) -> np.ndarray:
    """2 x 20 gains and offsets: a value is stored as floor(value x gain) - offset, clipped to int8.

    The gains make street scenes fill the byte; the offsets put grey, or else the lowest value, in its place.
    """
    if features.gradient_floor:
        gradient_means, gradient_spreads = [96] + [128] * 6, [96] * 7
    else:
        gradient_means, gradient_spreads = [3] + [6] * 6, [8] + [10] * 6
    means, spreads = np.array([1, 3, 3, *gradient_means]), np.array([3, 10, 10, *gradient_spreads], float)
    if features.spread == "variance":
        spreads = (spreads * ([2] * COLOURS + [1] * 7)) ** 2 / 128
    grey = (128, 128) if features.colour == "yuv" else (96, 136)
    return np.array([[*means, *spreads], [128, *(means[1:COLOURS] * grey)] + [128] * 17], np.float32)


@inline
def _gradient_channels(luma: np.ndarray, y: int, x: int, out: np.ndarray, row: int, column: int) -> None:
    """Magnitude and six orientations of 16 pixels, with no root, arctangent or branch.

    q = 2 |gx sin t - gy cos t| is zero along orientation t and equals the magnitude M at the next one, 30 degrees on,
    so max(0, M - q) interpolates between bins; and the six q add up to 7.6 M in any direction.
    """
    gx = convert(load(luma, (y, x + 1), 16), np.int16) - convert(load(luma, (y, x - 1), 16), np.int16)
    gy = convert(load(luma, (y + 1, x), 16), np.int16) - convert(load(luma, (y - 1, x), 16), np.int16)
    root3_gx, root3_gy = (gx * 111 + 32) >> 6, (gy * 111 + 32) >> 6
    q0, q30, q60 = absolute(gy) * 2, absolute(gx - root3_gy), absolute(root3_gx - gy)
    q90, q120, q150 = absolute(gx) * 2, absolute(root3_gx + gy), absolute(gx + root3_gy)
    total = q0 + q30 + q60 + q90 + q120 + q150
    magnitude = (total + (total >> 4) + 4) >> 3
    store(out, (0, row, column), magnitude)
    store(out, (1, row, column), subtract_to_zero(magnitude, q0))
    store(out, (2, row, column), subtract_to_zero(magnitude, q30))
    store(out, (3, row, column), subtract_to_zero(magnitude, q60))
    store(out, (4, row, column), subtract_to_zero(magnitude, q90))
    store(out, (5, row, column), subtract_to_zero(magnitude, q120))
    store(out, (6, row, column), subtract_to_zero(magnitude, q150))


@inline
def _integrate(
    pixels: np.ndarray, y: int, x: int, lanes: int, pairs: int, above: np.ndarray, below: np.ndarray, channel: int
) -> None:
    """Add a row of blocks of one channel, and of its square, to their integral images. `lanes` span eight blocks."""
    block = lanes // 8
    left_sums = left_squares = splat(np.int32(0), 8)
    for column in range(0, above.shape[1] - _SPARE, 8):
        sums, squares = splat(np.int16(0), lanes), splat(np.int32(0), pairs)
        for row in range(y, y + block):
            values = convert(load(pixels, (row, x + column * block), lanes), np.int16)
            wide = convert(values, np.int32)
            sums = sums + values
            squares = squares + fold(wide * wide, pairs)  # one multiply-add instruction
        row_sums = running_sum(fold(convert(sums, np.int32), 8)) + left_sums
        row_squares = running_sum(fold(squares, 8)) + left_squares
        left_sums, left_squares = last(row_sums), last(row_squares)
        at = _ORIGIN + 1 + column
        store(below, (channel, at), load(above, (channel, at), 8) + row_sums)
        store(below, (CHANNELS + channel, at), load(above, (CHANNELS + channel, at), 8) + row_squares)


@inline
def _cell_sums(top: np.ndarray, bottom: np.ndarray, value: int, x: int, size: int, lanes: int, stride: int) -> Any:
    right = load(bottom, (value, x + size), lanes) - load(top, (value, x + size), lanes)
    left = load(bottom, (value, x), lanes) - load(top, (value, x), lanes)
    return every(convert(right - left, np.float32), stride)


@inline
def _to_byte(values: Any, offset: Any) -> Any:
    return convert(minimum(maximum(convert(values, np.int32) - offset, -128), 127), np.int8)


@cache
def _cells_kernel(block: int, step: int, chroma_step: int, deviation: bool) -> Callable[..., None]:
    stride = step // block
    lanes, chroma_lanes, cell_lanes = 8 * block, 8 * block // chroma_step, COLUMN_LANES * stride
    pairs, chroma_pairs = max(8, lanes // 2), max(8, chroma_lanes // 2)

    def compute_cells(
        luma: np.ndarray,
        chroma: np.ndarray,
        grids: np.ndarray,
        scaling: np.ndarray,
        surround: int,
        floor: float,
        gradients: np.ndarray,
        integrals: np.ndarray,
        normalisers: np.ndarray,
        planes: np.ndarray,
    ) -> None:
        ring, margin = len(integrals), surround // block
        normalisers[0] = 1  # for the channels that are left as they are
        integrals[0] = 0
        integrals[:, :, _ORIGIN] = 0
        for block_row in range((len(luma) - 2 * BORDER) // block):
            y, chroma_y = BORDER + block_row * block, (BORDER + block_row * block) // chroma_step
            for row in range(block):
                for x in range(0, (integrals.shape[2] - _SPARE) * block, 16):
                    _gradient_channels(luma, y + row, BORDER + x, gradients, row, x)
            above, below = integrals[block_row % ring], integrals[(block_row + 1) % ring]
            _integrate(luma, y, BORDER, lanes, pairs, above, below, 0)
            for channel in range(1, COLOURS):
                _integrate(
                    chroma[channel - 1],
                    chroma_y,
                    BORDER // chroma_step,
                    chroma_lanes,
                    chroma_pairs,
                    above,
                    below,
                    channel,
                )
            for channel in range(COLOURS, CHANNELS):
                _integrate(gradients[channel - COLOURS], 0, 0, lanes, pairs, above, below, channel)

            for grid in range(len(grids)):
                size = grids[grid, 0] // block
                around = size + 2 * margin
                first_row = block_row + 1 - around
                row, off_lattice = divmod(first_row - grids[grid, 1] // block, stride)
                if row < 0 or off_lattice:
                    continue
                outer_top = integrals[first_row % ring]
                top, bottom = integrals[(first_row + margin) % ring], integrals[(first_row + margin + size) % ring]
                per_pixel = np.float32(1 / grids[grid, 0] ** 2)
                per_chroma_pixel = per_pixel * np.float32(chroma_step**2)
                per_outer_pixel = np.float32(1 / (around * block) ** 2)
                x = _ORIGIN + grids[grid, 2] // block
                if margin:
                    for column in range(0, planes.shape[2], COLUMN_LANES):
                        outer = _cell_sums(outer_top, below, MAGNITUDE, x + column * stride, around, cell_lanes, stride)
                        inverse = splat(np.float32(1), COLUMN_LANES) / (outer * per_outer_pixel + floor)
                        store(normalisers, (1, column), inverse)
                for channel in range(CHANNELS):
                    share = per_chroma_pixel if 0 < channel < COLOURS else per_pixel
                    mean_gain, spread_gain = scaling[0, channel], scaling[0, CHANNELS + channel]
                    mean_offset, plane = np.int32(scaling[1, channel]), VALUES * grid + channel
                    normalised = np.int64(margin > 0 and channel >= COLOURS)
                    for column in range(0, planes.shape[2], COLUMN_LANES):
                        at = x + margin + column * stride
                        mean = _cell_sums(top, bottom, channel, at, size, cell_lanes, stride) * share
                        square = _cell_sums(top, bottom, CHANNELS + channel, at, size, cell_lanes, stride) * share
                        variance, scale = (
                            maximum(square - mean * mean, 0),
                            load(normalisers, (normalised, column), COLUMN_LANES),
                        )
                        spread = sqrt(variance) * scale if deviation else variance * scale * scale
                        store(planes, (row, plane, column), _to_byte(mean * scale * mean_gain, mean_offset))
                        store(planes, (row, plane + CHANNELS, column), _to_byte(spread * spread_gain, 128))
        for row in range(len(planes)):
            for column in range(0, planes.shape[2], COLUMN_LANES):
                store(planes, (row, planes.shape[1] - 1, column), splat(np.int8(0), COLUMN_LANES))

    return kernel(compute_cells)


@kernel
def _w2_distances(planes: np.ndarray, distances: np.ndarray, scaling: np.ndarray) -> None:
    """Equation 4, which comes to the root of (difference of means)^2 + (difference of deviations)^2."""
    rows, plane_count, columns = planes.shape
    for row in range(rows):
        for index in range(len(distances)):
            first, second, down, across = distances[index]
            if row + down >= rows:
                continue
            left, right = max(0, -across), columns - max(0, across)
            for channel in range(CHANNELS):
                here, there = planes[row, first + channel :], planes[row + down, second + channel :]
                means, other_means = here[0][left:], there[0][left + across :]
                spreads, other_spreads = here[CHANNELS][left:], there[CHANNELS][left + across :]
                out = planes[row, plane_count - 1 - CHANNELS * (len(distances) - index) + channel][left:]
                to_mean_units = scaling[0, channel] / scaling[0, CHANNELS + channel]
                for column in range(right - left):
                    mean = np.float32(means[column]) - np.float32(other_means[column])
                    spread = (np.float32(spreads[column]) - np.float32(other_spreads[column])) * to_mean_units
                    out[column] = min(np.int32(np.sqrt(mean * mean + spread * spread)), 255) - 128


def planes_shape(features: Features, width: int, height: int) -> tuple[int, int, int]:
    """For windows anywhere in an area of this size."""
    columns = COLUMN_LANES * math.ceil(width / features.step / COLUMN_LANES)
    return math.ceil(height / features.step), cell_table(features).plane_count, columns


class CellComputer:
    def __init__(self, features: Features) -> None:
        self.features = features
        self._kernel = _cells_kernel(
            features.block, features.step, features.chroma_step, features.spread == "deviation"
        )
        self._table = cell_table(features)
        self._scaling = byte_scaling(features)
        self._buffers = Buffers()

    def compute(self, colours: Sequence[np.ndarray], overhang: int, planes: np.ndarray) -> None:
        """Fill `planes` for a level's three colour planes, their edges repeated for `overhang` pixels."""
        features, buffers = self.features, self._buffers
        block, surround, chroma_step = features.block, features.surround, features.chroma_step
        pad = overhang + surround + BORDER
        height, width = colours[0].shape
        blocks = 16 * math.ceil((width + 2 * (overhang + surround)) / 16) // block
        blocks += -blocks % 8
        padded_height, padded_width = height + 2 * pad, blocks * block + 2 * BORDER
        luma = buffers.get("luma", (padded_height, padded_width))
        chroma = buffers.get("chroma", (2, padded_height // chroma_step, padded_width // chroma_step))
        for colour, padded, near in zip(colours, (luma, *chroma), (pad, *[pad // chroma_step] * 2), strict=True):
            right = padded.shape[1] - colour.shape[1] - near
            cv2.copyMakeBorder(colour, near, near, near, right, cv2.BORDER_REPLICATE, padded)
            if features.smooth:
                cv2.GaussianBlur(padded, (3, 3), 0, padded, borderType=cv2.BORDER_REPLICATE)
        gradients = buffers.get("gradients", (CHANNELS - COLOURS, block, blocks * block), np.int16)
        ring = (max(features.cells) + 2 * surround) // block + 1
        integrals = buffers.get("integrals", (ring, VALUES, blocks + _SPARE), np.int32)
        normalisers = buffers.get("normalisers", (2, planes.shape[2]), np.float32)
        floor = float(features.gradient_floor)
        self._kernel(
            luma, chroma, self._table.grids, self._scaling, surround, floor, gradients, integrals, normalisers, planes
        )
        if features.contrast == "w2":
            _w2_distances(planes, self._table.distances, self._scaling)
