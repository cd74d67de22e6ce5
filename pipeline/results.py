"""Detections as the outputs write them."""

from .detections import Detections


def as_records(detections: Detections) -> list[dict[str, float]]:
    """Scores keep every digit, so that their order survives however near 0 or 1 they are."""
    return [
        {"x": x, "y": y, "w": w, "h": h, "score": score}
        for (x, y, w, h), score in zip(detections.boxes.round(2).tolist(), detections.scores.tolist(), strict=True)
    ]
