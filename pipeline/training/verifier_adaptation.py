"""Lowers a verifier's scores for one scene's false alarms, with neither torch nor the data that it was trained on.

The model remembers how its deep features vary over people. A linear term on those features is added to the score, in
the direction that lowers the false alarms most for the least noise in people's scores, until that reaches a budget.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...stream.picture import Picture
from ..benchmark.matching import HIT, match
from ..neural.model import Memory, VerifiedModel
from ..probability import sigmoid
from .adaptation import HARMLESS, STEPS
from .calibration import raw_detections
from .recipe import Training
from .scenes import Scene
from .views import make_view
from .workshop import Workshop

_NOISE_BUDGET = 0.25  # standard deviation, in log-odds


def with_memory(model: VerifiedModel, scenes: Sequence[Scene]) -> VerifiedModel:
    """From the people whom it finds in held-back pictures."""
    peopled = [scene for scene in scenes if len(scene.labels.people)]
    found = raw_detections(model, peopled)
    hits = [one[match(scene.labels, one) == HIT].looks for scene, one in zip(peopled, found, strict=True)]
    looks = np.vstack([one for one in hits if one is not None])
    mean = looks.sum(axis=0) / max(1, len(looks))
    covariance = (looks - mean).T @ (looks - mean) / max(1, len(looks))
    return replace(model, memory=Memory(mean, covariance, np.zeros_like(mean)))


def adapted_verifier(
    model: VerifiedModel, scenes: list[Scene], training: Training, workshop: Workshop
) -> VerifiedModel:
    def alarms(batch: Sequence[Scene], random: np.random.Generator) -> list[np.ndarray]:
        steps = model.searching_from(model.cascade.features.person_height).steps()
        found = (steps.uncalibrated(Picture.from_bgr(make_view(one, training, random).bgr)) for one in batch)
        return [np.column_stack([one.scores, one.looks]) for one in found if one.looks is not None]

    searched = [scenes[index] for index in workshop.draw([1] * len(scenes), training.views)]
    rows = np.vstack(list(workshop.in_batches(alarms, searched, "Adapting the verifier")))
    (mean, covariance, correction), slope = model.memory, model.calibration.slope
    log_odds, apart = slope * rows[:, 0] + model.calibration.bias, rows[:, 1:] - mean
    # People of other scenes vary in ways that the held-back ones do not.
    covariance = covariance + (0.1 * np.diag(covariance).mean() + 1e-6) * np.eye(len(mean))
    change = np.zeros(len(mean))
    for _ in range(STEPS):
        now = log_odds + apart @ change
        if now.max(initial=-np.inf) < HARMLESS or change @ covariance @ change >= _NOISE_BUDGET**2:
            break
        step = -np.linalg.solve(covariance, sigmoid(now + 2) @ apart)
        change += step * (2 * _NOISE_BUDGET / STEPS) / max(np.sqrt(step @ covariance @ step), 1e-9)
    return replace(model, memory=model.memory._replace(correction=(correction + change / slope).astype(np.float32)))
