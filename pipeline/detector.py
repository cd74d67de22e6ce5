"""The Python API."""

import threading
from pathlib import Path

import cv2
import numpy as np

from ..stream.errors import InputError
from ..stream.picture import Picture
from .choice import Choice
from .detections import Detections
from .model import Model
from .presets import DEFAULT_PRESET, DEFAULT_THRESHOLD, model_path
from .scene.region import Region


class Detector:
    """Finds pedestrians in single frames. Calls from several threads take turns."""

    def __init__(
        self, model: Model, threshold: float = DEFAULT_THRESHOLD, region: Region | None = None, threads: int = 1
    ) -> None:
        self.model, self.threshold = model, threshold
        self._steps = model.steps(region, threads)
        self._turn = threading.Lock()

    @classmethod
    def load(
        cls,
        model: str | Path = DEFAULT_PRESET,
        *,
        min_height: float | None = None,
        threshold: float = DEFAULT_THRESHOLD,
        threads: int = 1,
        region: Region | None = None,
    ) -> "Detector":
        """Load a preset by name, a model file, or a YOLO detector's ONNX file.

        `min_height` is the smallest person searched for, in pixels; by default the model's own. `threshold` is the
        least probability reported. `threads` is the most that one frame uses; it also sets OpenCV's count.
        `region`, a `Scene`'s, limits the search to where people can stand.
        """
        return cls.of(Choice(model_path(model), min_height, threshold, region=region), threads)

    @classmethod
    def of(cls, choice: Choice, threads: int) -> "Detector":
        """For rescoring it keeps every box, and the caller applies the threshold afterwards."""
        if threads < 1:
            raise InputError(f"threads must be 1 or more, not {threads}")
        cv2.setNumThreads(threads)
        return cls(choice.load(), 0 if choice.rescore else choice.threshold, choice.region, threads)

    def detect(self, frame: np.ndarray | Picture) -> Detections:
        """`frame` is uint8 BGR, height x width x 3, as OpenCV gives it; grey and BGRA are taken too."""
        picture = frame if isinstance(frame, Picture) else Picture.from_array(frame)
        with self._turn:
            return self._steps.detect(picture, self.threshold)
