"""Finds pedestrians: `Detector.load().detect(bgr)`."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .detections import Detections
    from .detector import Detector

__all__ = ["Detections", "Detector"]


def __getattr__(name: str) -> Any:
    # Imported on first use: numba takes half a second, which `--help` and most stages have no need to pay.
    if name in __all__:
        return getattr(importlib.import_module(".detector", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
