"""Turns the trees' sums into probabilities, from their detections on held-back pictures."""

from collections.abc import Callable
from dataclasses import replace

import msgspec
import numpy as np

from ...stream.picture import Picture
from ..benchmark.curves import curve
from ..benchmark.matching import match
from ..contrast.model import Calibration, Model
from ..contrast.steps import Steps
from ..detections import Detections
from .scenes import Scene


def raw_detections(model: Model, scene: Scene) -> Detections:
    """With the trees' sums as scores, and only of the sizes that the scene's set labels."""
    least = max(model.search.min_height, 0.8 * scene.labelled_from)
    steps = Steps(replace(model, search=msgspec.structs.replace(model.search, min_height=least)))
    windows, pyramid = steps.windows(Picture.from_bgr(scene.bgr))
    kept, boxes = steps.merge(windows, pyramid)
    return Detections(boxes, windows[kept, 3].astype(float))


def calibrate(model: Model, scenes: list[Scene], on_picture: Callable[[], None]) -> tuple[Calibration, dict[str, float]]:
    """Also returns the accuracy on those pictures."""
    found, least = [], model.search.min_height
    for scene in scenes:
        found.append(raw_detections(model, scene))
        on_picture()
    labels = [scene.labels for scene in scenes]
    outcomes = np.concatenate([match(*pair, least) for pair in zip(labels, found, strict=True)])
    scores = np.concatenate([detections.scores for detections in found])
    result = curve(labels, found, least)
    figures = {"pictures": len(scenes), "miss_rate": round(float(result.miss_rate), 2), "ap": round(float(result.ap), 2)}
    return fit_sigmoid(scores[outcomes >= 0], outcomes[outcomes >= 0] == 1), figures


def fit_sigmoid(scores: np.ndarray, is_hit: np.ndarray) -> Calibration:
    """Platt's method: logistic regression on targets drawn in from 0 and 1, which keeps it finite on little data."""
    if len(np.unique(scores)) < 2:
        return Calibration()
    hits = is_hit.sum()
    targets = np.where(is_hit, (hits + 1) / (hits + 2), 1 / (len(scores) - hits + 2))
    inputs = np.column_stack([(scores - scores.mean()) / scores.std(), np.ones(len(scores))])
    weights = np.zeros(2)
    for _ in range(50):  # Newton's method
        predicted = 1 / (1 + np.exp(-inputs @ weights))
        curvature = (inputs.T * predicted * (1 - predicted)) @ inputs + 1e-6 * np.eye(2)
        weights += np.linalg.solve(curvature, inputs.T @ (targets - predicted))
    slope = max(weights[0], 0.1) / scores.std()  # rising, whatever the data, so that the order of scores is kept
    return Calibration(slope=float(f"{slope:.6g}"), bias=float(f"{weights[1] - slope * scores.mean():.6g}"))
