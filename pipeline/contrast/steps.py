"""Detection with a contrast cascade."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ...stream.picture import Picture
from ..detections import Detections
from ..nms import suppress
from ..octaves import Octaves
from ..scene.region import Region
from ..steps import Sized, Steps
from .cascade import Cascade, window_boxes
from .channels import CellComputer
from .model import ContrastModel
from .pyramid import Pyramid, plan

_MOST_THREADS = 4  # the largest level is over a quarter of the work


class ContrastSteps(Steps):
    candidate = np.dtype((np.int32, 4))  # a window: level, row, column and score

    def __init__(self, model: ContrastModel, region: Region | None = None, threads: int = 1) -> None:
        super().__init__(model.calibration, region)
        self.model, self.octaves = model, Octaves(model.features.colour)
        lanes = range(min(threads, _MOST_THREADS))
        self._cells = [CellComputer(model.features) for _ in lanes]
        self._cascades = [Cascade(model.features, model.trees) for _ in lanes]
        self._pool = ThreadPoolExecutor(len(lanes))

    def pyramid(self, frame: Sized) -> Pyramid:
        return plan(self.model.features, self.model.search, frame.width, frame.height, frame.pixel_aspect, self._region)

    def byte_count(self, frame: Sized) -> int:
        return self.pyramid(frame).byte_count

    def channels(self, picture: Picture, planes: np.ndarray) -> None:
        if levels := self.pyramid(picture).levels:
            self._cells[0].fill(self.octaves.start(picture), levels, planes)

    def score(self, planes: np.ndarray, frame: Sized) -> np.ndarray:
        return self._cascades[0].scan(planes, self.pyramid(frame).table)

    def candidates(self, picture: Picture) -> np.ndarray:
        """With several threads, each takes some of the levels through both steps."""
        pyramid = self.pyramid(picture)
        if len(self._cells) == 1 or not pyramid.levels:
            return super().candidates(picture)
        planes = self._buffers.get("planes", (pyramid.byte_count,))
        self.octaves.start(picture)[pyramid.levels[-1].scale.halvings]  # all made now, so that the threads only read
        shares: list[list[int]] = [[] for _ in self._cells]
        for index in range(len(pyramid.levels)):
            min(shares, key=lambda share: pyramid.table[share, 4:].prod(axis=1).sum()).append(index)

        def search(cells: CellComputer, cascade: Cascade, share: list[int]) -> np.ndarray:
            cells.fill(self.octaves, [pyramid.levels[index] for index in share], planes)
            return cascade.scan(planes, pyramid.table[share])

        windows = np.vstack(list(self._pool.map(search, self._cells, self._cascades, shares)))
        return windows[np.argsort(windows[:, 0], kind="stable")]

    def boxes(self, windows: np.ndarray, frame: Sized) -> np.ndarray:
        return window_boxes(windows, self.pyramid(frame), self.model.features, self.model.search)

    def merge(self, windows: np.ndarray, frame: Sized) -> tuple[np.ndarray, Detections]:
        """The indices of the windows that NMS keeps, best first, and their boxes with uncalibrated scores."""
        search, floor = self.model.search, float(self.model.trees.rejection[-1])
        margins = windows[:, 3] - floor
        boxes = self.boxes(windows, frame)
        kept = suppress(boxes, margins, search.suppress_overlap, search.vote_overlap, search.suppress_union)
        # A person passes the cascade in many neighbouring windows, and clutter in few.
        scores = floor + margins[kept.indices] * kept.votes**search.support
        order = np.argsort(-scores, kind="stable")
        return kept.indices[order], Detections(kept.boxes[order], scores[order])

    def nms(self, candidates: np.ndarray, frame: Sized) -> Detections:
        return self.merge(candidates, frame)[1]
