"""Makes an encounter of each person who is tracked, with a thumbnail and a place in a clip."""

from pathlib import Path
from typing import Any

from ...stream.picture import Picture
from ...stream.records import Record
from ...stream.sinks.jpeg import to_jpeg
from .previews import MARGIN, Moment, Previews
from .summary import Encounter


class Encounters:
    def __init__(self, folder: Path, prefix: str, is_photo: bool) -> None:
        self.found: list[Encounter] = []
        self._folder, self._prefix = folder, prefix
        self._previews = None if is_photo else Previews(folder, prefix)
        self._open: dict[int, Encounter] = {}
        self._best: dict[int, tuple[Moment, dict[str, Any]]] = {}

    def add(self, record: Record, picture: Picture) -> None:
        moment, boxes = Moment(record, picture), record["detections"]
        # In a photo there is nothing to track, and each detection is an encounter.
        people = {box["track"]: box for box in boxes if "track" in box} if self._previews else dict(enumerate(boxes, 1))
        clip = self._previews.add(moment, bool(people)) if self._previews else None
        answers = {one["track"]: one for one in record.get("tracks", ())}
        for person, box in people.items():
            one = self._open.get(person) or self._begin(person, moment, clip)
            one.end, one.last_frame, one.score = (
                max(moment.time, one.end),
                record["frame"],
                max(one.score, box["score"]),
            )
            one.height = max(one.height, round(box["h"] / picture.height, 3))
            for name in ("distance", "ttc"):
                known = (getattr(one, name), answers.get(person, {}).get(name))
                setattr(one, name, min((value for value in known if value is not None), default=None))
            if person not in self._best or _interest(box) > _interest(self._best[person][1]):
                self._best[person] = moment, box

    def _begin(self, person: int, moment: Moment, clip: tuple[str, float] | None) -> Encounter:
        time, index, thumbnail = moment.time, moment.record["frame"], f"{self._prefix}person-{person}.jpg"
        one = Encounter(person=person, start=time, end=time, first_frame=index, last_frame=index, thumbnail=thumbnail)
        if clip:
            one.clip, one.clip_time = clip[0], round(max(0, clip[1] - MARGIN), 2)
        self._open[person] = one
        self.found.append(one)
        return one

    def end(self, person: int) -> None:
        if one := self._open.pop(person, None):
            moment, box = self._best.pop(person)
            (self._folder / one.thumbnail).write_bytes(to_jpeg(moment.preview(only=box), 75))

    def close(self) -> None:
        for person in list(self._open):
            self.end(person)
        if self._previews:
            self._previews.close()


def _interest(box: dict[str, Any]) -> float:
    """Near and sure makes the most telling thumbnail."""
    return box["score"] * box["h"]
