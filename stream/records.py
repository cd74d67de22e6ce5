"""The records that outputs receive. docs/outputs.md describes them."""

from datetime import UTC, datetime
from typing import Any, Literal

from .messages import Frame
from .sources.base import Source

VERSION = 1

Record = dict[str, Any]
State = Literal["live", "stale", "lost"]
EventName = Literal[
    "appeared", "left", "entered", "exited", "crossed", "collision warning", "camera lost", "camera back"
]


def utc(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def frame_record(source: Source, frame: Frame) -> Record:
    record = {"type": "frame", "version": VERSION, "source": source.name, "frame": frame.index, "time": frame.time}
    if source.estimated_times:
        record["time_estimated"] = True
    if frame.image is not None:
        record["image"] = frame.image
    record |= {"width": frame.width, "height": frame.height}
    if frame.dropped:
        return record | {"status": "dropped", "reason": frame.dropped, "detections": None}
    return record | {"status": "ok", "detections": frame.detections} | frame.answers


def state_record(source: str, state: State, reason: str | None, time: float, now: float) -> Record:
    head = {"type": "state", "version": VERSION, "source": source}
    return head | {"time": round(time, 6), "at": utc(now), "state": state, "reason": reason}


def event_record(cause: Record, event: Record) -> Record:
    """`cause` is the record of the frame or the change of state that brought the event."""
    when = {key: cause[key] for key in ("source", "frame", "time", "captured_at", "at") if key in cause}
    return {"type": "event", "version": VERSION} | when | event
