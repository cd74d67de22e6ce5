"""Which cells a window holds, where their values lie, and which pairs of them are contrasted (paper, section III).

A level's values are int8 planes laid out as [row, plane, column], a row and a column for each window step, so that
one cell of neighbouring windows is one vector. Each grid of cells has 20 planes: the means of the ten channels, then
their spreads. The last plane is all zero, which makes a cell's own value a contrast like any other.
"""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from .settings import Features

CHANNELS = 10  # three colours, gradient magnitude, six orientations
VALUES = 2 * CHANNELS

_HALF_OF_THE_NEIGHBOURS = ((0, 1), (1, -1), (1, 0), (1, 1))


class Cell(NamedTuple):
    """In pixels from the window's top-left corner."""

    size: int
    y: int
    x: int


class CellTable(NamedTuple):
    grids: np.ndarray  # n x 3: cell size, and the y and x by which its cells sit off the windows' lattice
    places: np.ndarray  # values x 3: row, plane and column of each of a window's values; the last is the zero
    pairs: np.ndarray  # features x 2: a feature is the first value less the second

    @property
    def plane_count(self) -> int:
        return VALUES * len(self.grids) + 1


def window_cells(features: Features) -> list[Cell]:
    cells = []
    for size in features.cells:
        spacing = min(size, features.step) if features.overlap_cells else size
        ys, xs = (range(0, side - size + 1, spacing) for side in (features.window_height, features.window_width))
        cells += [Cell(size, y, x) for y, x in product(ys, xs)]
    return cells


def neighbour_pairs(features: Features, cells: list[Cell]) -> list[tuple[Cell, Cell]]:
    """Dense: every cell with four of its neighbours. Sparse: every second cell, each way, with all eight."""
    if features.neighbours == "none":
        return []
    centres, directions = cells, _HALF_OF_THE_NEIGHBOURS
    if features.neighbours == "sparse":
        centres = [cell for cell in cells if cell.y // cell.size % 2 and cell.x // cell.size % 2]
        directions += tuple((-dy, -dx) for dy, dx in directions)
    pairs = ((c, Cell(c.size, c.y + dy * c.size, c.x + dx * c.size)) for c in centres for dy, dx in directions)
    inside = set(cells)
    return [pair for pair in pairs if pair[1] in inside]


@cache
def cell_table(features: Features) -> CellTable:
    step, cells = features.step, window_cells(features)
    grids = sorted({(size, y % step, x % step) for size, y, x in cells})
    corners = np.array([(y // step, VALUES * grids.index((size, y % step, x % step)), x // step) for size, y, x in cells])
    places = (corners[:, None] + np.arange(VALUES)[:, None] * (0, 1, 0)).reshape(-1, 3)
    first = {cell: VALUES * index for index, cell in enumerate(cells)}
    pairs = np.array([(first[a], first[b]) for a, b in neighbour_pairs(features, cells)], int).reshape(-1, 2)
    pairs = (pairs[:, None] + np.arange(VALUES)[:, None]).reshape(-1, 2)
    if features.own_values:
        pairs = np.vstack([pairs, np.column_stack([np.arange(len(places)), np.full(len(places), len(places))])])
    places = np.vstack([places, (0, VALUES * len(grids), 0)])
    return CellTable(np.array(grids), places.astype(np.int16), pairs.astype(np.int32))
