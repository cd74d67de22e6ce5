"""One camera's tracks, ranges, zones and events, frame after frame."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...stream.core.messages import Odometry
from ...stream.core.picture import Picture
from ...stream.core.reports import Event
from ..core.boxes import cut_off_sides, intersections
from ..core.detections import Detections
from ..core.settings import checked
from ..geometry.ground import Mounting
from ..geometry.region import Region
from ..geometry.settings import Ground
from ..geometry.shapes import feet_of
from .appearance import appearances
from .camera_motion import CameraMotion
from .continuity import Continuity
from .corridor import Corridor
from .ego_motion import EgoMotion
from .odometry import checked_odometry
from .ranging import Ego, Ranges, Ranging, View
from .result import FrameResult, TrackEstimate
from .settings import SceneSettings
from .time_check import TimeCheck
from .tracker import LEAST_SCORE, Tracker
from .zones import ZoneCounter

_PREDICTED_FOR = 0.6  # seconds for which a hidden person's box is predicted; the identity is kept for longer
_ENCLOSED = 0.7  # share of a box that lies in another
_ORDINARY = Ground(height=1.4, fov=53.13)  # stands in where no mounting is given; its focal length is the frame's width
_WARN_AGAIN_AFTER = 2.0  # seconds without a warning for that person


def _evidence(candidates: Detections, threshold: float) -> Detections:
    """What may continue a track. A doubtful box around someone who is found is only that person again."""
    if not len(candidates):
        return candidates
    useful, found = candidates.at_least(LEAST_SCORE), candidates.at_least(max(threshold, LEAST_SCORE)).boxes
    encloses = intersections(useful.boxes, found) > _ENCLOSED * found[:, 2] * found[:, 3]
    return useful[(useful.scores >= threshold) | ~encloses.any(axis=1)]


class Scene:
    """Give it every candidate of each frame, in order: those under `threshold` can still continue a track."""

    def __init__(
        self, settings: SceneSettings, threshold: float, region: Region | None, frame_rate: float | None = None
    ) -> None:
        """`region` is that of the settings, with its lens known."""
        self.settings, self.threshold = settings, threshold
        self._continuity = Continuity(frame_rate)
        self.region = region
        self._tracker = Tracker(threshold)
        self._motion = CameraMotion()
        self._ego_motion = EgoMotion()
        self._ranging = Ranging(is_on_vehicle=settings.vehicle is not None)
        self._corridor = Corridor(settings.vehicle)
        self._is_metric = settings.ground is not None
        self._time: float | None = None
        self._zones = ZoneCounter()
        self._clock = TimeCheck(is_paced=False)
        self._first_size: tuple[int, int] | None = None
        self._present: set[int] = set()
        self._warned_at: dict[int, float] = {}
        self._form: tuple[int, int, float] | None = None
        self._fitted_settings = None  # the shapes in `settings` may be replaced between frames
        self._lines: dict[str, np.ndarray] = {}
        self._last_seen: dict[int, tuple[list[float], float]] = {}  # each track's last box and score

    @classmethod
    def load(cls, threshold: float = 0.5, **settings: Any) -> "Scene":
        """From the settings of a config file: ground, sizes, mask, zones, lines, vehicle."""
        scene = checked(settings, SceneSettings)
        region = scene.region()
        return cls(scene, threshold, region and region.with_lens(None, "an array"))

    def update(
        self,
        frame: np.ndarray | Picture,
        candidates: Detections,
        time: float,
        *,
        speed: float | None = None,
        yaw_rate: float | None = None,
    ) -> dict[str, Any]:
        """The keys of a frame's record (detections, predicted, tracks, ...) and `events`, a list.

        The vehicle's `speed` is in metres a second, and its `yaw_rate` in radians a second, to the left.
        """
        picture = frame if isinstance(frame, Picture) else Picture.from_array(frame)
        picture = replace(picture, first_size=self._first_size)
        candidates = candidates[self.settings.not_excluded(candidates.boxes, picture)]
        result = self.process(
            picture, candidates.best_first(), self._clock.checked(time), checked_odometry(speed, yaw_rate)
        )
        return result.record() | {"events": result.events}

    def _fit_to(self, picture: Picture) -> None:
        """Everything in pixels follows the frame's size."""
        before = self._form[:2] if self._form else picture.size
        settings = self._fitted_settings = self.settings
        zones, self._lines = (settings.outlines(kind, picture) for kind in ("zones", "lines"))
        mounting = self.region.mounting if self.region and self._is_metric else None
        self._plane = (mounting or Mounting(_ORDINARY, None)).plane(*picture.size, picture.pixel_aspect)
        zoom = picture.width / before[0], picture.height / before[1]
        self._zones.place(zones, self._lines, zoom, {one.name: one.min_stay for one in settings.zones or ()})
        self._tracker.rescale(*zoom)
        self._first_size = self._first_size or picture.size
        self._form = *picture.size, picture.pixel_aspect

    def process(
        self, picture: Picture, candidates: Detections, time: float, odometry: Odometry | None = None
    ) -> FrameResult:
        """`candidates` are best first."""
        if self._form != (*picture.size, picture.pixel_aspect) or self.settings is not self._fitted_settings:
            self._fit_to(picture)
        shift = self._motion.shift(picture, is_needed=len(self._tracker) > 0)
        self._continuity.note_time(time)
        found = candidates.at_least(self.threshold)
        if not (len(found) or len(self._tracker) or self.settings.vehicle):  # as in most frames of most cameras
            return self._with_nobody(picture, found, time)
        useful = _evidence(candidates, self.threshold)
        cut_off = cut_off_sides(useful.boxes, picture.size)
        can_follow = not self._continuity.problem
        colours = appearances(picture, useful.boxes)
        tracks = self._tracker.update(
            useful.boxes,
            cut_off,
            picture.pixel_aspect,
            useful.scores,
            colours,
            time,
            shift,
            can_follow,
            self._corridor.at_risk,
        )
        self._continuity.note_vanished(tracks.vanished)
        seconds = 0.0 if self._time is None else max(time - self._time, 0)
        self._time = time
        ego = self._ego(picture, time, seconds, odometry)
        ranges = self._ranging.update(tracks, useful, View(picture, seconds, self._plane, self._is_metric, ego))
        if problem := self._continuity.problem:
            return self._untracked(picture, found, problem)
        ranges = Ranges(ranges.state[:, tracks.ids > 0], ranges.bias[tracks.ids > 0])
        tracks = tracks.confirmed()

        boxes = tracks.boxes.round(2)
        is_detected = (tracks.detections >= 0) & (tracks.detections < len(found))
        identities = np.zeros(len(found), int)
        identities[tracks.detections[is_detected]] = tracks.ids[is_detected]
        middles = boxes[:, 0] + boxes[:, 2] / 2
        is_predicted = ~is_detected & (tracks.unseen <= _PREDICTED_FOR) & (middles > 0) & (middles < picture.width)
        is_predicted &= tracks.hits > 1  # one sighting says nothing of where they went
        is_in_sight = is_detected | is_predicted
        in_sight = np.flatnonzero(is_in_sight).tolist()
        for track, index in zip(tracks.ids.tolist(), tracks.detections.tolist(), strict=True):
            if 0 <= index < len(found) or track not in self._last_seen:
                self._last_seen[track] = useful.boxes[index].round(2).tolist(), float(useful.scores[index])
        events = self._come_and_gone(tracks.ids.tolist())
        estimates = self._corridor.estimates(tracks.ids, ranges, tracks.unseen, is_in_sight, ego, self._is_metric)
        feet = feet_of(boxes, picture)
        for index in in_sight:
            if tracks.detections[index] >= 0 and self.settings.needs_tracks:
                events += self._zones.move(estimates[index].track, feet[index], boxes[index, 3], time)
        for estimate in estimates:
            if estimate.warning:
                events += self._warnings(estimate, time)
        return self._result(
            found,
            identities,
            predicted=Detections(boxes, np.zeros(len(boxes)), tracks=tracks.ids)[is_predicted],
            tracks=[
                one for one, is_seen in zip(estimates, is_in_sight, strict=True) if is_seen or one.path == "unknown"
            ],
            bearings=self._corridor.bearings,
            curvature=round(self._corridor.curvature, 4) if self._is_metric else 0,
            zones=self._zones.zone_counts([feet[index] for index in in_sight], tracks.ids[in_sight].tolist()),
            lines=self._zones.line_counts(),
            events=self._with_boxes(events),
        )

    def _result(self, found: Detections, identities: np.ndarray, **fields: Any) -> FrameResult:
        return FrameResult(
            detections=replace(found, embeddings=None, tracks=identities),
            calibrated=self._is_metric,
            zone_outlines=self._zones.outlines,
            line_ends=self._lines,
            **fields,
        )

    def _with_nobody(self, picture: Picture, found: Detections, time: float) -> FrameResult:
        self._tracker.pass_time(time)
        self._continuity.note_vanished(None)
        if problem := self._continuity.problem:
            return self._untracked(picture, found, problem)
        zones, lines = self._zones.zone_counts([], []), self._zones.line_counts()
        return self._result(found, np.zeros(0, int), predicted=Detections.empty(), zones=zones, lines=lines)

    def _ego(self, picture: Picture, time: float, seconds: float, odometry: Odometry | None) -> Ego:
        """Odometry is in metres, so it is of no use without a ground plane."""
        if not self.settings.vehicle:
            return Ego()
        seen = self._ego_motion
        seen.update(picture, self._plane, time, seconds)
        given = odometry if odometry and self._is_metric else Odometry()
        if given.yaw_rate is None:
            return Ego(given.speed, seen.yaw_rate, seen.turn, seen.nod, seen.tilt)
        return Ego(given.speed, given.yaw_rate, given.yaw_rate * seconds, seen.nod, seen.tilt)

    def _untracked(self, picture: Picture, found: Detections, problem: str) -> FrameResult:
        """The tracker goes on with no numbers, to notice when people can be followed again."""
        self._tracker.forget_numbers()
        return self._result(
            found,
            np.zeros(len(found), int),
            predicted=Detections.empty(),
            zones=self._zones.zone_counts(feet_of(found.boxes, picture), [0] * len(found)),
            events=self.finish(),
            untracked=problem,
        )

    def finish(self) -> list[Event]:
        """The events of everyone leaving, for when the recording ends."""
        return self._with_boxes(self._come_and_gone([]))

    def _with_boxes(self, events: list[Event]) -> list[Event]:
        described = []
        for event in events:
            box, score = self._last_seen[event["track"]]
            described.append(event | {"box": dict(zip("xywh", box, strict=True)), "score": score})
            if event["event"] == "left":
                del self._last_seen[event["track"]]
        return described

    def _come_and_gone(self, ids: list[int]) -> list[Event]:
        events: list[Event] = []
        for track in sorted(self._present.difference(ids)):
            self._warned_at.pop(track, None)
            never_cleared = {"path": "unknown"} if track in self._corridor.at_risk else {}
            events += [*self._zones.forget(track), {"event": "left", "track": track} | never_cleared]
        events += [{"event": "appeared", "track": track} for track in ids if track not in self._present]
        self._present = set(ids)
        return events

    def _warnings(self, estimate: TrackEstimate, time: float) -> list[Event]:
        is_news = time > self._warned_at.get(estimate.track, -np.inf) + _WARN_AGAIN_AFTER
        self._warned_at[estimate.track] = time
        event = {"event": "collision warning", "track": estimate.track, "ttc": estimate.ttc}
        if estimate.distance is not None:
            event["distance"] = estimate.distance
        return [event] if is_news else []
