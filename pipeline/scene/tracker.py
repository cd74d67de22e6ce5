"""Gives people identities that last from frame to frame.

Each track has a Kalman filter on its box's centre and log height. A detection goes to the track that explains it best,
by position and by looks. Sure detections are matched first; doubtful ones may only continue a track.
"""

from typing import NamedTuple

import numpy as np

from . import kalman
from .kalman import VALUE, VARIANCE

LEAST_SCORE = 0.03  # of a detection that may continue a track
_SURE, _CERTAIN = 0.5, 0.97  # a track starts from the first; from the second it needs no confirming
_HITS_TO_CONFIRM = 3
_KEPT_UNSEEN, _KEPT_UNCONFIRMED = 2.5, 0.25  # seconds
_KEPT_UNSURE = 4.0  # seconds that doubtful detections alone can carry a track
# For x, y and log height; the first two are shares of the person's height.
_BOX_ERROR = np.array([0.05, 0.05, 0.09])
_START_RATE = np.array([1.0, 0.3, 0.3])
_DRIFT = np.array([0.27, 0.12, 0.12])
_GATE = 11.0  # squared standard deviations
_LOOKS_WEIGHT, _LOOKS_GATE = 4.0, 2.0  # on the mean squared difference of looks
_LOOKS_MEMORY = 0.9


class Tracks(NamedTuple):
    """The confirmed tracks after one frame."""

    ids: np.ndarray
    boxes: np.ndarray  # filtered
    detections: np.ndarray  # the index of each one's detection in this frame, or -1
    unseen: np.ndarray  # seconds since its last detection


def _measured(boxes: np.ndarray) -> np.ndarray:
    return np.column_stack([boxes[:, :2] + boxes[:, 2:] / 2, np.log(boxes[:, 3])])


def _units(log_heights: np.ndarray) -> np.ndarray:
    return np.exp(log_heights[:, None] * (1, 1, 0))


def _assign(costs: np.ndarray, track_count: int) -> np.ndarray:
    """Cheapest pairs first. The detection of each track, or -1."""
    tracks, detections = np.nonzero(np.isfinite(costs))
    order = np.argsort(costs[tracks, detections], kind="stable")
    assigned, taken = [-1] * track_count, set()
    for track, detection in zip(tracks[order].tolist(), detections[order].tolist(), strict=True):
        if assigned[track] < 0 and detection not in taken:
            assigned[track] = detection
            taken.add(detection)
    return np.array(assigned, int)


class Tracker:
    def __init__(self, threshold: float = _SURE) -> None:
        """No track starts from a detection under `threshold`."""
        self._sure = max(_SURE, threshold)
        self._time: float | None = None
        self._last_id = 0
        self._state = np.zeros((5, 0, 3))
        self._looks = np.zeros((0, 0))
        self._facts = np.zeros(0, [("id", int), ("hits", int), ("unseen", float), ("unsure", float), ("aspect", float)])

    def __len__(self) -> int:
        return len(self._facts)

    def update(
        self, boxes: np.ndarray, scores: np.ndarray, looks: np.ndarray, time: float, shift: tuple[float, float] = (0, 0)
    ) -> Tracks:
        """`shift` is how far the camera's own motion has moved the picture."""
        seconds, self._time = 0.0 if self._time is None else time - self._time, time
        if not -1 < seconds < _KEPT_UNSEEN or not len(self):  # the clock jumped, or nobody looked for long
            self._state, self._looks, self._facts = self._state[:, :0], looks[:0], self._facts[:0]
        seconds = max(seconds, 0)
        kalman.predict(self._state, seconds, _DRIFT * _units(self._state[VALUE, :, 2]))
        self._state[VALUE, :, :2] += shift
        measured, is_sure = _measured(boxes), scores >= self._sure
        errors = _BOX_ERROR * _units(measured[:, 2])
        matched = _assign(self._costs(measured, looks, is_sure), len(self))
        self._correct(matched, measured, errors, looks, is_sure, seconds)

        facts, is_new = self._facts, is_sure.copy()
        is_new[matched[matched >= 0]] = False
        patience = np.where(facts["id"], _KEPT_UNSEEN, max(_KEPT_UNCONFIRMED, seconds / 2))
        if not (kept := (facts["unseen"] <= patience) & (facts["unsure"] <= _KEPT_UNSURE)).all():
            self._state, self._looks, self._facts, matched = (
                self._state[:, kept],
                self._looks[kept],
                facts[kept],
                matched[kept],
            )
        if len(new := np.flatnonzero(is_new)):
            self._start(measured[new], errors[new], looks[new], boxes[new, 2] / boxes[new, 3])
            matched = np.concatenate([matched, new])
        return self._confirmed(matched, scores)

    def _costs(self, measured: np.ndarray, looks: np.ndarray, is_sure: np.ndarray) -> np.ndarray:
        """tracks x detections: about twice the negative log-likelihood, or infinite for what cannot be."""
        state, facts = self._state, self._facts
        least = (_BOX_ERROR * _units(state[VALUE, :, 2])) ** 2
        variances = state[VARIANCE] + least
        distances = (((measured - state[VALUE, :, None]) ** 2) @ (1 / variances[:, :, None]))[:, :, 0]
        vagueness = np.log(variances / least).sum(axis=1, keepdims=True)
        unlike = ((self._looks**2).sum(axis=1)[:, None] + (looks**2).sum(axis=1) - 2 * self._looks @ looks.T) / max(
            1, looks.shape[1]
        )
        # The vaguer a track's position, the more a match must rest on looks.
        is_recent = (facts["unseen"] < 0.3)[:, None]
        possible = (distances < _GATE) & (is_recent | (is_sure & (unlike < _LOOKS_GATE)))
        costs = distances + vagueness + _LOOKS_WEIGHT * np.minimum(unlike, 2 * _LOOKS_GATE)
        return np.where(possible, costs + 100 * ~is_sure + 4 * (facts["id"] == 0)[:, None], np.inf)

    def _correct(
        self,
        matched: np.ndarray,
        measured: np.ndarray,
        errors: np.ndarray,
        looks: np.ndarray,
        is_sure: np.ndarray,
        seconds: float,
    ) -> None:
        facts, seen = self._facts, np.flatnonzero(matched >= 0)
        theirs = matched[seen]
        self._state[:, seen] = kalman.corrected(
            self._state[:, seen], measured[theirs], errors[theirs] * (2 - is_sure[theirs, None])
        )
        sure = seen[is_sure[theirs]]
        self._looks[sure] += (1 - _LOOKS_MEMORY) * (looks[matched[sure]] - self._looks[sure])
        facts["unseen"] += seconds
        facts["unsure"] += seconds
        facts["unseen"][seen] = facts["unsure"][sure] = 0
        facts["hits"][sure] += 1

    def _start(self, measured: np.ndarray, errors: np.ndarray, looks: np.ndarray, aspects: np.ndarray) -> None:
        facts = np.zeros(len(measured), self._facts.dtype)
        facts["hits"], facts["aspect"] = 1, aspects
        state = kalman.start(measured, errors, _START_RATE * _units(measured[:, 2]))
        self._state = np.concatenate([self._state, state], axis=1)
        self._looks, self._facts = np.vstack([self._looks, looks]), np.concatenate([self._facts, facts])

    def _confirmed(self, matched: np.ndarray, scores: np.ndarray) -> Tracks:
        facts = self._facts
        for track in np.flatnonzero((facts["id"] == 0) & (matched >= 0)).tolist():
            if facts["hits"][track] >= _HITS_TO_CONFIRM or scores[matched[track]] >= _CERTAIN:
                facts["id"][track] = self._last_id = self._last_id + 1
        values, confirmed = self._state[VALUE], facts["id"] > 0
        boxes = np.empty((len(facts), 4))
        boxes[:, 3] = np.exp(values[:, 2])
        boxes[:, 2] = boxes[:, 3] * facts["aspect"]
        boxes[:, :2] = values[:, :2] - boxes[:, 2:] / 2
        return Tracks(facts["id"][confirmed], boxes[confirmed], matched[confirmed], facts["unseen"][confirmed])
