"""Gathers one track's detections into encounters, and makes the thumbnail and the clip of each as the frames go by."""

from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import av
import cv2

from ...stream.picture import Picture
from ...stream.sinks.h264 import Encoder
from ...stream.sinks.jpeg import to_jpeg
from ..drawing import draw_detections
from .summary import Encounter

GAP = 1.0  # seconds with nobody in sight that end an encounter; a clip also shows this long before and after
LONGEST = 20.0  # seconds; in a busy street a new encounter then begins, so that clips stay short
_PREVIEW_SIDE = 480
_CLIP_RATE = 12  # frames a second at most

Boxes = Sequence[Mapping[str, float]]


class _Moment(NamedTuple):
    time: float
    picture: Picture
    boxes: Boxes


def _preview(moment: _Moment) -> Picture:
    """Small, with square pixels and the boxes drawn."""
    picture = moment.picture
    zoom = min(1, _PREVIEW_SIDE / max(picture.width * picture.pixel_aspect, picture.height))
    width, height = (
        max(2, 2 * round(side * zoom / 2)) for side in (picture.width * picture.pixel_aspect, picture.height)
    )
    sizes = [(width, height), (width // 2, height // 2), (width // 2, height // 2)]
    small = Picture(tuple(cv2.resize(plane, size) for plane, size in zip(picture.planes, sizes, strict=False)))
    across, down = width / picture.width, height / picture.height
    scales = {"x": across, "y": down, "w": across, "h": down, "score": 1}
    draw_detections(small, [{name: box[name] * scale for name, scale in scales.items()} for box in moment.boxes])
    return small


class Encounters:
    def __init__(self, folder: Path, prefix: str, is_photo: bool) -> None:
        self.found: list[Encounter] = []
        self._folder, self._prefix, self._is_photo = folder, prefix, is_photo
        self._before: deque[_Moment] = deque(maxlen=round(GAP * _CLIP_RATE))  # shrunk only if a clip needs them
        self._open: Encounter | None = None
        self._best: _Moment | None = None
        self._clip: Encoder | None = None
        self._last_time = self._sampled_at = -GAP

    def add(self, index: int, time: float, picture: Picture, boxes: Boxes) -> None:
        moment, clock_jumped = _Moment(time, picture, boxes), abs(time - self._last_time) > GAP
        if self._open and (
            clock_jumped or time - self._open.end > GAP or (boxes and time - self._open.start >= LONGEST)
        ):
            self.close()
        if clock_jumped:
            self._before.clear()
        self._last_time, is_first = time, bool(boxes) and not self._open
        if boxes:
            self._note(index, moment)
        if not self._is_photo and (is_first or abs(time - self._sampled_at) >= 0.95 / _CLIP_RATE):
            self._sampled_at = time
            self._before.append(moment)
            while self._open and self._before:
                self._record(self._open, self._before.popleft())

    def _note(self, index: int, moment: _Moment) -> None:
        time, name = moment.time, f"{self._prefix}encounter-{len(self.found) + 1}"
        encounter = self._open = self._open or Encounter(
            start=time,
            end=time,
            first_frame=index,
            last_frame=index,
            people=0,
            score=0,
            height=0,
            thumbnail=f"{name}.jpg",
        )
        encounter.end, encounter.last_frame = max(time, encounter.end), index
        encounter.people = max(encounter.people, len(moment.boxes))
        encounter.score = max(encounter.score, moment.boxes[0]["score"])
        encounter.height = max(
            encounter.height, round(max(box["h"] for box in moment.boxes) / moment.picture.height, 3)
        )
        if not self._best or _interest(moment) > _interest(self._best):
            self._best = moment

    def _record(self, encounter: Encounter, moment: _Moment) -> None:
        if moment.time < encounter.start - GAP:
            return
        preview = _preview(moment)
        if not self._clip:
            encounter.clip = encounter.thumbnail.removesuffix(".jpg") + ".mp4"
            container = av.open(
                f"file:{self._folder / encounter.clip}", "w", container_options={"movflags": "faststart"}
            )
            self._clip = Encoder(container, preview, _CLIP_RATE, live=False, quick=True)
        self._clip.encode(preview, moment.time)

    def close(self) -> None:
        if self._open and self._best:
            (self._folder / self._open.thumbnail).write_bytes(to_jpeg(_preview(self._best), 75))
            self.found.append(self._open)
        if self._clip:
            self._clip.close()
        self._open = self._best = self._clip = None


def _interest(moment: _Moment) -> float:
    """Near and sure people make the most telling thumbnail."""
    return sum(box["score"] * box["h"] for box in moment.boxes)
