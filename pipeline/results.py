"""Detections as a frame's message carries them, and as the outputs write them."""

import numpy as np

from ..stream.messages import Frame
from .detections import Detections


def as_records(detections: Detections) -> list[dict[str, float]]:
    """Scores keep every digit, so that their order survives however near 0 or 1 they are."""
    return [
        {"x": x, "y": y, "w": w, "h": h, "score": score}
        for (x, y, w, h), score in zip(detections.boxes.round(2).tolist(), detections.scores.tolist(), strict=True)
    ]


def put_in(frame: Frame, found: Detections, with_looks: bool = False) -> None:
    frame.detections = as_records(found)
    frame.data = found.looks.tobytes() if with_looks and found.looks is not None else b""


def taken_from(frame: Frame) -> Detections:
    rows = np.array([list(box.values()) for box in frame.detections or ()]).reshape(-1, 5)
    looks = np.frombuffer(frame.data, np.float32).reshape(len(rows), -1) if frame.data else None
    return Detections(rows[:, :4], rows[:, 4], looks)
