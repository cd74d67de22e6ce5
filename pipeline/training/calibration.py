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

_LEAST_LABELLED = 0.7


def raw_detections(model: Model, scene: Scene) -> Detections:
    """With the trees' sums as scores, and only of the sizes that the scene's set labels."""
    least = max(model.search.min_height, 0.8 * scene.labelled_from)
    steps = Steps(replace(model, search=msgspec.structs.replace(model.search, min_height=least)))
    return steps.merge(*steps.windows(Picture.from_bgr(scene.bgr)))[1]


def calibrate(
    model: Model, scenes: list[Scene], on_picture: Callable[[], None]
) -> tuple[Calibration, dict[str, float]]:
    """Also returns the accuracy on those pictures."""
    found, least = [], model.search.min_height
    for scene in scenes:
        found.append(raw_detections(model, scene))
        on_picture()
    labels = [scene.labels for scene in scenes]
    outcomes = np.concatenate([match(*pair, least) for pair in zip(labels, found, strict=True)])
    scores = np.concatenate([detections.scores for detections in found])
    result = curve(labels, found, least)
    figures = {
        "pictures": len(scenes),
        "miss_rate": round(float(result.miss_rate), 2),
        "ap": round(float(result.ap), 2),
    }
    return fit_sigmoid(scores[outcomes >= 0], outcomes[outcomes >= 0] == 1), figures


def fit_sigmoid(scores: np.ndarray, is_hit: np.ndarray) -> Calibration:
    """Logistic regression that allows for people whom the labels leave out.

    Such people look like false alarms with high scores, and would flatten a plain fit. So the chance of a hit is taken
    as sigmoid(score) x the share of people who are labelled, and expectation-maximisation finds both.
    """
    if len(np.unique(scores)) < 2:
        return Calibration()
    inputs = np.column_stack([(scores - scores.mean()) / scores.std(), np.ones(len(scores))])
    hits, weights, labelled = is_hit.sum(), np.zeros(2), 1.0
    for iteration in range(500):
        predicted = np.exp(-np.logaddexp(0, -inputs @ weights))
        unlabelled = predicted * (1 - labelled) / (1 - predicted * labelled + 1e-12)
        # Platt's targets, drawn in from 0 and 1, keep the fit finite on little data.
        targets = np.clip(np.where(is_hit, 1, unlabelled), 1 / (len(scores) - hits + 2), (hits + 1) / (hits + 2))
        curvature = (inputs.T * predicted * (1 - predicted)) @ inputs + 1e-3 * np.eye(2)
        weights += np.linalg.solve(curvature, inputs.T @ (targets - predicted))
        if iteration >= 20:  # the plain fit has settled
            labelled = np.clip(hits / max(hits + unlabelled[~is_hit].sum(), 1), _LEAST_LABELLED, 0.999)
    slope = max(weights[0], 0.1) / scores.std()  # rising, whatever the data, so that the order of scores is kept
    return Calibration(slope=float(f"{slope:.5g}"), bias=float(f"{weights[1] - slope * scores.mean():.5g}"))
