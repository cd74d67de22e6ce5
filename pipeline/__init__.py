"""Finds pedestrians: `Detector.load().detect(bgr)`."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .detections import Detections
    from .detector import Detector
    from .live import LiveDetector
    from .scene.scene import Scene

__all__ = ["Detections", "Detector", "LiveDetector", "Scene"]
_MODULES = {"Detections": ".detections", "Detector": ".detector", "LiveDetector": ".live", "Scene": ".scene.scene"}


def __getattr__(name: str) -> Any:
    # Imported on first use: numba takes half a second, which `--help` and most stages have no need to pay.
    if name in _MODULES:
        return getattr(importlib.import_module(_MODULES[name], __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
