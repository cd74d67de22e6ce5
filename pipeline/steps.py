"""The steps of detection. `Detector` calls them in a row, and the pipeline gives each a process."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from ..stream.messages import Frame
from ..stream.picture import Picture
from .buffers import Buffers
from .detections import Detections
from .probability import Calibration
from .scene.region import Region

Sized = Picture | Frame  # where only the width, height and pixel aspect are read


class Steps(ABC):
    """Each step's result depends on its arguments alone. Not for two threads at once: the steps reuse memory."""

    candidate: ClassVar[np.dtype]  # of one row of what `score` gives

    def __init__(self, calibration: Calibration | None, region: Region | None) -> None:
        self._calibration, self._region, self._buffers = calibration, region, Buffers()

    @abstractmethod
    def byte_count(self, frame: Sized) -> int:
        """Of the planes."""

    @abstractmethod
    def channels(self, picture: Picture, planes: np.ndarray) -> None:
        """Fill `planes`, flat uint8, with what `score` reads."""

    @abstractmethod
    def score(self, planes: np.ndarray, frame: Sized) -> np.ndarray:
        """The candidates, many for each person."""

    @abstractmethod
    def nms(self, candidates: np.ndarray, frame: Sized) -> Detections:
        """Best first, with the model's own scores."""

    def verify(self, picture: Picture, proposals: Detections) -> Detections:
        """A second look at what `nms` kept, for the models that have this stage."""
        return proposals

    def candidates(self, picture: Picture) -> np.ndarray:
        """`channels` and `score`."""
        planes = self._buffers.get("planes", (self.byte_count(picture),))
        self.channels(picture, planes)
        return self.score(planes, picture)

    def uncalibrated(self, picture: Picture) -> Detections:
        return self.verify(picture, self.nms(self.candidates(picture), picture))

    def reported(self, found: Detections, frame: Sized, threshold: float) -> Detections:
        """With probabilities for scores, and only those that were asked for."""
        found = (self._calibration.applied(found) if self._calibration else found).at_least(threshold)
        return found[self._region.holds(found.boxes, frame.height)] if self._region else found

    def detect(self, picture: Picture, threshold: float) -> Detections:
        return self.reported(self.uncalibrated(picture), picture, threshold)
