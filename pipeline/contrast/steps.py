"""The three steps of detection. `Detector` calls them in a row, and the pipeline gives each a process."""

import numpy as np

from ...stream.messages import Frame
from ...stream.picture import Picture
from ..buffers import Buffers
from ..detections import Detections
from ..nms import suppress
from ..scene.region import Region
from .cascade import Cascade, window_boxes
from .model import Model
from .pyramid import Pyramid, PyramidComputer, plan


class Steps:
    """Each step's result depends on its arguments alone. Not for two threads at once: the steps reuse memory."""

    def __init__(self, model: Model, region: Region | None = None) -> None:
        self.model, self._region = model, region
        self._computer = PyramidComputer(model.features)
        self._cascade = Cascade(model.features, model.trees)
        self._buffers = Buffers()

    def detect(self, picture: Picture, threshold: float) -> Detections:
        return self.nms(*self.windows(picture), threshold)

    def windows(self, picture: Picture) -> tuple[np.ndarray, Pyramid]:
        """`channels` and `score`."""
        pyramid = self.pyramid(picture)
        planes = self._buffers.get("planes", (pyramid.byte_count,))
        self.channels(picture, planes)
        return self.score(planes, pyramid), pyramid

    def pyramid(self, frame: Picture | Frame) -> Pyramid:
        return plan(self.model.features, self.model.search, frame.width, frame.height, frame.pixel_aspect, self._region)

    def channels(self, picture: Picture, planes: np.ndarray) -> None:
        """Fill `planes`, of at least the pyramid's `byte_count`."""
        self._computer.compute(picture, self.pyramid(picture), planes)

    def score(self, planes: np.ndarray, pyramid: Pyramid) -> np.ndarray:
        return self._cascade.scan(planes, pyramid)

    def boxes(self, windows: np.ndarray, pyramid: Pyramid) -> np.ndarray:
        return window_boxes(windows, pyramid, self.model.features, self.model.search)

    def merge(self, windows: np.ndarray, pyramid: Pyramid) -> tuple[np.ndarray, Detections]:
        """The indices of the windows that NMS keeps, best first, and their boxes with uncalibrated scores."""
        search, floor = self.model.search, float(self.model.trees.rejection[-1])
        margins = windows[:, 3] - floor
        kept = suppress(self.boxes(windows, pyramid), margins, search.suppress_overlap, search.vote_overlap)
        # A person passes the cascade in many neighbouring windows, and clutter in few.
        scores = floor + margins[kept.indices] * kept.votes**search.support
        order = np.argsort(-scores, kind="stable")
        return kept.indices[order], Detections(kept.boxes[order], scores[order])

    def nms(self, windows: np.ndarray, pyramid: Pyramid, threshold: float) -> Detections:
        _, merged = self.merge(windows, pyramid)
        scores = self.model.calibration.probabilities(merged.scores)
        wanted = np.flatnonzero(scores >= threshold)
        if self._region:
            wanted = wanted[self._region.holds(merged.boxes[wanted], pyramid.height)]
        return Detections(merged.boxes[wanted], scores[wanted])
