"""Gives people identities that last from frame to frame.

Each track has a Kalman filter on its box's centre and log height. A detection goes to the track that explains it best,
by position and by appearance. Sure detections are matched first; doubtful ones may only continue a track.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.boxes import overlaps, whole_bodies
from . import kalman
from .kalman import RATE, VALUE, VARIANCE

LEAST_SCORE = 0.03  # of a detection that may continue a track, or is blurred
SURE, _CERTAIN = 0.5, 0.97  # a track starts from the first; from the second it needs no confirming
_HITS_TO_CONFIRM = 3  # and one less for frames that are far apart
_FAR_APART = 0.4  # seconds
_KEPT_UNSEEN, _KEPT_UNCONFIRMED = 2.5, 0.25  # seconds
_KEPT_UNSEEN_FRAMES = 3.5  # if that is longer
_KEPT_AWAITED = 6.0  # seconds
_KEPT_UNSURE = 4.0  # seconds that doubtful detections alone can carry a track
# For x, y and log height; the first two are shares of the person's height.
_BOX_ERROR = np.array([0.05, 0.05, 0.09])
_START_RATE = np.array([1.0, 0.3, 0.3])
_DRIFT = np.array([0.27, 0.12, 0.12])
_TURNING = 0.7  # further drift in x and y, as a share, for frames a second apart: a whole turn fits between them
_GATE = 11.0  # squared standard deviations
_APPEARANCE_WEIGHT, _APPEARANCE_GATE = 4.0, 2.0  # on the mean squared difference of appearances
_FAR_APART_APPEARANCE_GATE = 3.0  # people turn between such frames
_APPEARANCE_MEMORY = 0.9
_ASPECT_GAIN = 0.3  # weight of the newest box's shape
_RECENTLY = 0.3  # seconds; a track seen since then is matched whatever its appearance
_DOUBTFUL_COST = 100  # more than any other cost, so that sure detections are matched first
_UNCONFIRMED_COST = 4  # a confirmed track wins a close call
_DOUBTFUL_ERROR = 2  # times a sure box's
_CUT_OFF_ERROR = 3  # times a whole box's, in y and height
_SAME_BOX = 0.7  # intersection over union with a track's box of the last frame
_MOST_GROWTH = 0.15  # of a height in one step, as far as it is taken to speed someone up
_PLAIN = 0.75  # the score of someone who cannot just vanish
_STILL_WITHIN = 0.25  # of their height, and the same change of its logarithm
_STILL_AFTER = 1.5  # seconds in one place, after which someone who is hidden is waited for there
_KEPT_STILL = (30.0, 300.0)  # seconds: as long as they had stood there, within these
_ROW = [
    ("key", int),  # its own from the first detection on, where the id comes when it is confirmed
    ("id", int),
    ("hits", int),
    ("unseen", float),  # this and the next two are seconds
    ("unsure", float),
    ("still", float),
    ("place", float, 3),  # where they have been still
    ("aspect", float),
    ("detected", float, 4),  # their last box, as it was given
    ("was_plain", bool),  # in the last frame
]


class Tracks(NamedTuple):
    """The tracks after one frame."""

    keys: np.ndarray
    ids: np.ndarray  # 0 for those that are not confirmed yet
    boxes: np.ndarray  # filtered
    detections: np.ndarray  # the index of each one's detection in this frame, or -1
    unseen: np.ndarray  # seconds since its last detection
    hits: np.ndarray  # sure detections so far
    vanished: float | None  # share of those who were plain to see in the last frame that fit no detection now

    def confirmed(self) -> "Tracks":
        return self._make([*(column[self.ids > 0] for column in self[:-1]), self.vanished])


def _measured(boxes: np.ndarray) -> np.ndarray:
    return np.concatenate([boxes[..., :2] + boxes[..., 2:] / 2, np.log(boxes[..., 3:])], axis=-1)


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


def _unmatched(is_sure: np.ndarray, matched: np.ndarray) -> np.ndarray:
    """Which detections are sure, and no track's."""
    is_free = is_sure.copy()
    is_free[matched[matched >= 0]] = False
    return is_free


class Tracker:
    def __init__(self, threshold: float = SURE) -> None:
        """No track starts from a detection under `threshold`."""
        self._sure = max(SURE, threshold)
        self._time: float | None = None
        self._last_key = self._last_id = 0
        self._state = np.zeros((5, 0, 3))
        self._appearances = np.zeros((0, 0))
        self._table = np.zeros(0, _ROW)

    def __len__(self) -> int:
        return len(self._table)

    def rescale(self, across: float, down: float) -> None:
        """For frames that are now so many times as large."""
        zoom = np.array([across, down, 1])
        self._state[: RATE + 1] *= zoom
        self._state[VARIANCE:] *= zoom**2
        self._state[VALUE, :, 2] += np.log(down)
        self._table["aspect"] *= across / down
        self._table["detected"] *= (across, down, across, down)
        self._table["place"] = self._table["place"] * zoom + (0, 0, np.log(down))

    def _keep(self, is_kept: np.ndarray) -> None:
        self._state = self._state[:, is_kept]
        self._appearances = self._appearances[is_kept]
        self._table = self._table[is_kept]

    def _waited_for(self) -> np.ndarray:
        """Seconds, for each; 0 for those who were moving."""
        table = self._table
        return np.where((table["id"] > 0) & (table["still"] >= _STILL_AFTER), table["still"].clip(*_KEPT_STILL), 0)

    def pass_time(self, time: float) -> float:
        """Returns the seconds since the last frame. With no tracks, and nobody to start one, a frame needs no more."""
        seconds = 0.0 if self._time is None else time - self._time
        self._time = time
        return seconds

    def update(
        self,
        boxes: np.ndarray,
        cut_off: np.ndarray,
        pixel_aspect: float,
        scores: np.ndarray,
        appearances: np.ndarray,
        time: float,
        shift: tuple[float, float] = (0, 0),
        gives_numbers: bool = True,
        awaited: Sequence[int] = (),
    ) -> Tracks:
        """`shift` is how far the camera's own motion has moved the picture. `awaited` tracks are kept for longer."""
        seconds = self.pass_time(time)
        if not -1 < seconds < _KEPT_UNSEEN:  # the clock jumped, or no frame came for long
            self._keep(self._waited_for() > abs(seconds))
        if not len(self):
            self._appearances = appearances[:0]
        if not (len(self) or len(boxes)):
            return self._tracks(np.zeros(0, int), None)
        seconds = max(seconds, 0)
        self._predict(seconds, shift)
        is_sure = scores >= self._sure
        fitted = self._fitted(boxes, cut_off, pixel_aspect)
        matched = _assign(self._costs(_measured(fitted), appearances, is_sure, seconds), len(self))
        if seconds <= _FAR_APART:
            self._match_by_overlap(matched, boxes, is_sure)
        seen, bodies = matched >= 0, whole_bodies(boxes, cut_off, pixel_aspect)
        measured = _measured(bodies)
        errors = _BOX_ERROR * _units(measured[:, 2])
        errors[cut_off[:, 1] | cut_off[:, 3], 1:] *= _CUT_OFF_ERROR
        self._correct(matched, measured, errors, appearances, is_sure, seconds)
        aspects = bodies[:, 2] / bodies[:, 3]
        self._table["aspect"][seen] += _ASPECT_GAIN * (aspects[matched[seen]] - self._table["aspect"][seen])

        table, is_new = self._table, _unmatched(is_sure, matched)
        vanished = float(np.mean(~seen[table["was_plain"]])) if table["was_plain"].any() else None
        unseen_for = max(_KEPT_UNSEEN, _KEPT_UNSEEN_FRAMES * min(seconds, _KEPT_UNSEEN))
        kept_for = np.where(table["id"], unseen_for, max(_KEPT_UNCONFIRMED, seconds / 2))
        is_kept = (table["unseen"] <= kept_for) & (table["unsure"] <= _KEPT_UNSURE)
        is_kept |= table["unsure"] < self._waited_for()
        if awaited:
            is_kept |= np.isin(table["id"], awaited) & (table["unsure"] < _KEPT_AWAITED)
        if not is_kept.all():
            self._keep(is_kept)
            matched = matched[is_kept]
        if len(new := np.flatnonzero(is_new)):
            self._start(measured[new], errors[new], appearances[new], aspects[new])
            matched = np.concatenate([matched, new])
        self._table["detected"][matched >= 0] = boxes[matched[matched >= 0]]
        own_scores = np.append(scores, 0)[matched]
        self._table["was_plain"] = own_scores >= _PLAIN
        if gives_numbers:
            is_far_apart = seconds > _FAR_APART
            is_in_doubt = is_far_apart or (vanished or 0) > 0.5
            self._give_numbers(own_scores, _HITS_TO_CONFIRM - is_far_apart, is_in_doubt)
        return self._tracks(matched, vanished)

    def forget_numbers(self) -> None:
        self._table["id"] = 0

    def _predict(self, seconds: float, shift: tuple[float, float]) -> None:
        if seconds <= _FAR_APART:  # at a steady speed on the ground, someone who grows also speeds up in the picture
            growth = (self._state[RATE, :, 2] * seconds).clip(0, _MOST_GROWTH)
            self._state[RATE, :, 0] *= np.where(self._table["unseen"], 1, 1 + 2 * growth)
        turning = 1 + _TURNING * min(seconds, 1) * np.array([1, 1, 0])
        kalman.predict(self._state, seconds, _DRIFT * turning * _units(self._state[VALUE, :, 2]))
        self._state[VALUE, :, :2] += shift
        self._table["place"][:, :2] += shift
        self._table["detected"][:, :2] += shift
        # Someone still who is hidden is expected in that very place, so that no passer-by takes their number.
        is_waited_for = (self._waited_for() > 0) & (self._table["unseen"] + seconds > _KEPT_UNSEEN)
        if is_waited_for.any():
            places = self._table["place"][is_waited_for]
            errors = 2 * _BOX_ERROR * _units(places[:, 2])
            self._state[:, is_waited_for] = kalman.start(places, errors, errors)

    def _fitted(self, boxes: np.ndarray, cut_off: np.ndarray, pixel_aspect: float) -> np.ndarray:
        """For each track and detection: the box, lengthened where it is cut off as far as suits that track."""
        if not cut_off.any():
            return boxes
        missing = whole_bodies(boxes, cut_off, pixel_aspect, longest=True) - boxes
        shares = (np.exp(self._state[VALUE, :, 2:]) - boxes[:, 3]) / np.maximum(missing[:, 3], 1e-6)
        return boxes + shares.clip(0, 1)[:, :, None] * missing

    def _costs(self, measured: np.ndarray, appearances: np.ndarray, is_sure: np.ndarray, seconds: float) -> np.ndarray:
        """tracks x detections: about twice the negative log-likelihood, or infinite for what cannot be."""
        state, table = self._state, self._table
        least = (_BOX_ERROR * _units(state[VALUE, :, 2])) ** 2
        variances = state[VARIANCE] + least
        distances = (((measured - state[VALUE, :, None]) ** 2) @ (1 / variances[:, :, None]))[:, :, 0]
        uncertainty = np.log(variances / least).sum(axis=1, keepdims=True)
        colour_distances = (
            (self._appearances**2).sum(axis=1)[:, None]
            + (appearances**2).sum(axis=1)
            - 2 * self._appearances @ appearances.T
        ) / max(1, appearances.shape[1])
        # The less certain a track's position, the more a match must rest on appearance.
        is_recent = (table["unseen"] < _RECENTLY)[:, None]
        colour_gate = _FAR_APART_APPEARANCE_GATE if seconds > _FAR_APART else _APPEARANCE_GATE
        possible = (distances < _GATE) & (is_recent | (is_sure & (colour_distances < colour_gate)))
        costs = distances + uncertainty + _APPEARANCE_WEIGHT * np.minimum(colour_distances, 2 * _APPEARANCE_GATE)
        costs[:, ~is_sure] += _DOUBTFUL_COST
        costs[table["id"] == 0] += _UNCONFIRMED_COST
        return np.where(possible, costs, np.inf)

    def _match_by_overlap(self, matched: np.ndarray, boxes: np.ndarray, is_sure: np.ndarray) -> None:
        """For those left over. A near person's motion misleads the filter as their body crosses the frame's edge."""
        lost = np.flatnonzero((matched < 0) & (self._table["unseen"] == 0))
        if len(lost) and (is_free := _unmatched(is_sure, matched)).any():
            shared = overlaps(self._table["detected"][lost], boxes)
            matched[lost] = _assign(np.where((shared > _SAME_BOX) & is_free, -shared, np.inf), len(lost))

    def _correct(
        self,
        matched: np.ndarray,
        measured: np.ndarray,
        errors: np.ndarray,
        appearances: np.ndarray,
        is_sure: np.ndarray,
        seconds: float,
    ) -> None:
        table = self._table
        seen = np.flatnonzero(matched >= 0)
        theirs = matched[seen]
        their_errors = errors[theirs] * np.where(is_sure[theirs, None], 1, _DOUBTFUL_ERROR)
        self._state[:, seen] = kalman.corrected(self._state[:, seen], measured[theirs], their_errors)
        sure = seen[is_sure[theirs]]
        self._appearances[sure] += (1 - _APPEARANCE_MEMORY) * (appearances[matched[sure]] - self._appearances[sure])
        table["unseen"] += seconds
        table["unsure"] += seconds
        table["unseen"][seen] = table["unsure"][sure] = 0
        table["hits"][sure] += 1
        places = self._state[VALUE, sure]
        has_moved = (np.abs(places - table["place"][sure]) > _STILL_WITHIN * _units(places[:, 2])).any(axis=1)
        table["still"][sure] += seconds
        table["still"][sure[has_moved]] = 0
        table["place"][sure[has_moved]] = places[has_moved]

    def _start(self, measured: np.ndarray, errors: np.ndarray, appearances: np.ndarray, aspects: np.ndarray) -> None:
        table = np.zeros(len(measured), self._table.dtype)
        table["key"] = self._last_key + 1 + np.arange(len(table))
        self._last_key += len(table)
        table["hits"] = 1
        table["aspect"] = aspects
        table["place"] = measured
        state = kalman.start(measured, errors, _START_RATE * _units(measured[:, 2]))
        self._state = np.concatenate([self._state, state], axis=1)
        self._appearances = np.vstack([self._appearances, appearances])
        self._table = np.concatenate([self._table, table])

    def _give_numbers(self, scores: np.ndarray, least_hits: int, is_in_doubt: bool) -> None:
        """Where newcomers may be people who have just vanished, none is taken at first sight."""
        table = self._table
        is_ready = (table["hits"] >= least_hits) | ((scores >= _CERTAIN) & ((table["hits"] > 1) | (not is_in_doubt)))
        for track in np.flatnonzero((table["id"] == 0) & (scores > 0) & is_ready).tolist():
            table["id"][track] = self._last_id = self._last_id + 1

    def _tracks(self, matched: np.ndarray, vanished: float | None) -> Tracks:
        table = self._table
        values = self._state[VALUE]
        boxes = np.empty((len(table), 4))
        boxes[:, 3] = np.exp(values[:, 2])
        boxes[:, 2] = boxes[:, 3] * table["aspect"]
        boxes[:, :2] = values[:, :2] - boxes[:, 2:] / 2
        rows = table.copy()
        return Tracks(rows["key"], rows["id"], boxes, matched, rows["unseen"], rows["hits"], vanished)
