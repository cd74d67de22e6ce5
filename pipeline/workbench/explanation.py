"""Follows one box through the detector, to find where it was kept or lost."""

from dataclasses import dataclass

import numpy as np

from ...stream.picture import Picture
from ..boxes import intersections, overlaps, with_aspect
from ..contrast.boosting import all_leaves_reached, stage_sums
from ..contrast.cascade import window_values
from ..contrast.model import Model
from ..contrast.pyramid import Pyramid
from ..contrast.steps import Steps
from ..contrast.trees import STAGE
from .weights import node_values

_MATCH = 0.5  # intersection over union, as when detections are scored


@dataclass(frozen=True, eq=False)
class Evidence:
    """Of the window that came nearest to finding the box."""

    box: np.ndarray  # of the person in that window
    sums: np.ndarray  # its score after each stage, had nothing rejected it
    pairs: np.ndarray  # the features that it was asked about
    effects: np.ndarray  # what each answer added to its score


@dataclass(frozen=True, eq=False)
class Explanation:
    outcome: str  # found, below threshold, suppressed, rejected or not searched
    verdict: str
    evidence: Evidence | None = None
    rival: np.ndarray | None = None  # the box that won in NMS


def _windows_near(box: np.ndarray, steps: Steps, pyramid: Pyramid) -> np.ndarray:
    near = [np.zeros((0, 3), int)]
    for index, level in enumerate(pyramid.levels):
        if _MATCH <= (level.zoom_y * steps.model.features.person_height / box[0, 3]) ** 2 <= 1 / _MATCH:
            windows = np.column_stack(
                [np.full(np.prod(level.windows), index), *np.indices(level.windows).reshape(2, -1)]
            )
            near.append(windows[overlaps(steps.boxes(windows, pyramid), box)[:, 0] >= _MATCH])
    return np.vstack(near)


def _evidence(model: Model, values: np.ndarray, box: np.ndarray) -> Evidence:
    """A split's effect is how it changes the score to expect from its tree."""
    trees, means = model.trees, node_values(model)
    every, node = np.arange(len(trees.leaves)), all_leaves_reached(values, trees)[:, 0].astype(int) + 2**trees.depth - 1
    pairs, effects = [], []
    for _ in range(trees.depth):
        parent = (node - 1) // 2
        pairs.append(trees.pairs[every, parent])
        effects.append(means[every, node] - means[every, parent])
        node = parent
    return Evidence(box, stage_sums(values, trees)[:, 0], np.vstack(pairs), np.concatenate(effects))


def explain(model: Model, picture: Picture, asked: np.ndarray, threshold: float) -> Explanation:
    steps, box = Steps(model), with_aspect(asked[None], model.search.aspect / picture.pixel_aspect)
    pyramid = steps.pyramid(picture)
    near = _windows_near(box, steps, pyramid)
    if not len(near):
        too_small = asked[3] < model.search.min_height
        cause = (
            f"the search starts at {model.search.min_height:g} px: lower --min-height"
            if too_small
            else ("it is too far outside the picture, or too tall for it")
        )
        return Explanation("not searched", f"No window matches this {asked[3]:g} px box; {cause}.")
    flat = np.empty(pyramid.byte_count, np.uint8)
    steps.channels(picture, flat)
    passed = steps.score(flat, pyramid)
    kept, merged = steps.merge(passed, pyramid)
    probabilities = model.calibration.probabilities(merged.scores)

    def values_of(windows: np.ndarray) -> np.ndarray:
        columns = [window_values(pyramid.levels[n].planes(flat), model.features, y, x) for n, y, x in windows[:, :3]]
        return np.ascontiguousarray(np.transpose(columns))

    def evidence_of(window: np.ndarray) -> Evidence:
        return _evidence(model, values_of(window[None]), steps.boxes(window[None], pyramid)[0])

    if len(matching := np.flatnonzero(overlaps(merged.boxes, box)[:, 0] >= _MATCH)):
        window = passed[kept[matching[0]]]
        probability = probabilities[matching[0]]
        if probability >= threshold:
            return Explanation("found", f"Found, with probability {probability:.3f}.", evidence_of(window))
        verdict = f"Passed the cascade and NMS with probability {probability:.3f}, under the threshold, {threshold:g}."
        return Explanation("below threshold", verdict, evidence_of(window))

    sums = stage_sums(values_of(near), model.trees)
    stages_passed = np.logical_and.accumulate(sums > model.trees.rejection[:, None]).sum(axis=0)
    best = np.lexsort((sums[-1], stages_passed))[-1]
    evidence, probability = evidence_of(near[best]), float(model.calibration.probabilities(sums[-1, best]))
    if (stage := stages_passed[best]) < len(sums):
        verdict = (
            f"The cascade dropped all {len(near)} matching windows, the last after tree {(stage + 1) * STAGE} of "
            f"{len(model.trees.leaves)}. All the trees together would have given it {probability:.3f}."
        )
        return Explanation("rejected", verdict, evidence)
    winners = steps.boxes(passed[kept], pyramid)
    smaller = np.minimum(winners[:, 2] * winners[:, 3], evidence.box[2] * evidence.box[3])
    rival = np.argmax(intersections(winners, evidence.box[None])[:, 0] > model.search.suppress_overlap * smaller)
    verdict = (
        f"Passed the cascade with probability {probability:.3f}, but NMS merged it into the box at "
        f"{','.join(f'{side:.0f}' for side in merged.boxes[rival])}, "
        f"which has {probabilities[rival]:.3f}."
    )
    return Explanation("suppressed", verdict, evidence, merged.boxes[rival])
