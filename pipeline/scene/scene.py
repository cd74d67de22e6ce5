"""One camera's answers, frame after frame."""

from typing import Any

import numpy as np

from ...stream.picture import Picture
from ..detections import Detections
from ..results import as_records
from .cues import CameraMotion, looks
from .ground import Plane
from .places import Event, Places
from .ranging import Ranging
from .region import Region
from .settings import SceneSettings
from .tracker import LEAST_SCORE, Tracker

_SHOWN_UNSEEN = 0.6  # seconds for which a hidden person's box is predicted; the identity is kept for longer
_WARN_AGAIN_AFTER = 2.0  # seconds without a warning for that person


class Scene:
    """Give it every candidate of each frame, in order: those under `threshold` can still continue a track."""

    def __init__(self, settings: SceneSettings, threshold: float) -> None:
        self.settings, self.threshold = settings, threshold
        self.region = Region.of(settings)
        self._tracker, self._motion, self._ranging = Tracker(threshold), CameraMotion(), Ranging(settings.vehicle)
        self._places = Places(settings.zones or (), settings.lines or ())
        self._present: set[int] = set()
        self._warned_at: dict[int, float] = {}
        self._form: tuple[int, int, float] | None = None
        self._plane: Plane | None = None

    @classmethod
    def load(cls, threshold: float = 0.5, **settings: Any) -> "Scene":
        """From the settings of a config file: ground, sizes, mask, zones, lines, vehicle."""
        from ..settings import checked

        return cls(checked(settings, SceneSettings), threshold)

    def update(self, frame: np.ndarray | Picture, candidates: Detections, time: float) -> dict[str, Any]:
        """The keys of a frame's record (detections, predicted, tracks, ...) and `events`, a list."""
        picture = frame if isinstance(frame, Picture) else Picture.from_array(frame)
        if self._form != (form := (picture.width, picture.height, picture.pixel_aspect)):
            self._form, self._plane = form, self.region and self.region.mounting and self.region.mounting.plane(*form)
        boxes, scores = (
            part[candidates.scores >= min(LEAST_SCORE, self.threshold)]
            for part in (candidates.boxes, candidates.scores)
        )
        useful, shown = np.count_nonzero(scores >= LEAST_SCORE), np.count_nonzero(scores >= self.threshold)
        shift = self._motion.shift(picture, is_needed=len(self._tracker) > 0)
        tracks = self._tracker.update(boxes[:useful], scores[:useful], looks(picture, boxes[:useful]), time, shift)
        answers = self._ranging.update(tracks, boxes, time, self._plane, picture.width)

        detections, predicted, in_sight = as_records(Detections(boxes[:shown], scores[:shown])), [], []
        events = self._come_and_gone(tracks.ids.tolist())
        rows = zip(
            answers, tracks.boxes.round(2).tolist(), tracks.detections.tolist(), tracks.unseen.tolist(), strict=True
        )
        for answer, (x, y, w, h), index, unseen in rows:
            track = answer["track"]
            if 0 <= index < shown:
                detections[index]["track"] = track
            elif unseen <= _SHOWN_UNSEEN and 0 < x + w / 2 < picture.width:
                predicted.append({"x": x, "y": y, "w": w, "h": h, "track": track})
            else:
                continue
            in_sight.append(answer)
            if index >= 0 and self.settings.needs_tracks:
                events += self._places.move(track, (x + w / 2, min(y + h, picture.height - 1)), h)
            if "warning" in answer:
                events += self._warnings(answer, time)
        return {
            "detections": detections,
            "predicted": predicted,
            "tracks": in_sight,
            "events": events,
            "calibrated": bool(self._plane),
        } | self._places.counts()

    def finish(self) -> list[Event]:
        """The events of everyone leaving, for when the recording ends."""
        return self._come_and_gone([])

    def _come_and_gone(self, ids: list[int]) -> list[Event]:
        events: list[Event] = []
        for track in sorted(self._present.difference(ids)):
            self._warned_at.pop(track, None)
            events += [*self._places.forget(track), {"event": "left", "track": track}]
        events += [{"event": "appeared", "track": track} for track in ids if track not in self._present]
        self._present = set(ids)
        return events

    def _warnings(self, answer: dict[str, Any], time: float) -> list[Event]:
        last, self._warned_at[answer["track"]] = self._warned_at.get(answer["track"], -np.inf), time
        details = {name: answer[name] for name in ("track", "ttc", "distance") if name in answer}
        return [{"event": "collision warning"} | details] if time - last > _WARN_AGAIN_AFTER else []
