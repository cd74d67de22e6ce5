"""One source's frames on their way through the pipeline: their order, their count and the camera's state."""

import time
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass

from .follower import Follower
from .messages import Frame
from .records import Record, State, event_record, frame_record, state_record, utc
from .ring import Ring
from .sources.base import Source

STALE_AFTER = 2.0  # seconds with no frame examined
BURST = 3  # the most frames of a live source that wait for a worker
_CLOCK_JUMP = 2.0  # seconds by which a camera's timestamps may disagree with the wall clock from frame to frame
_RECENT = 5.0  # seconds over which rates and delays are taken


@dataclass(frozen=True)
class FeedStatus:
    name: str
    live: bool
    state: State | None  # None for files
    reason: str | None
    captured: int
    processed: int
    dropped: dict[str, int]  # by reason
    late: int
    detections: int
    people: int | None  # in the last frame examined
    fps: float
    latency_ms: tuple[float, float] | None  # median and 99th percentile
    stage_ms: dict[str, float]


class Feed:
    def __init__(self, source: Source, ring: Ring, slots: range, follower: Follower | None = None) -> None:
        self.source, self._ring, self._follower = source, ring, follower
        self._last_record: Record = {}
        self._was_lost = False
        self.free = list(slots)  # the rest are lent to the capture process, or hold a frame
        self.lent: set[int] = set()
        self.waiting: deque[Frame] = deque()  # for a worker
        self.ended = False
        self.state: State | None = None
        self.reason: str | None = None
        self.lost_at = 0.0
        self.has_pictures = False  # since it was last lost
        self.captured = self.processed = self.late = self.detections = 0
        self.dropped: Counter[str] = Counter()
        self.stage_seconds: dict[str, float] = {}
        self.size = (0, 0)
        self._finished: dict[int, Frame] = {}
        self._recent: deque[tuple[float, float]] = deque()  # when published, and latency
        self._people: int | None = None
        self._examined_at = time.monotonic()
        self._skipped_for_age = False
        self._anchor: tuple[float, float] | None = None  # the last picture's time and arrival
        self._offset = self._last_time = 0.0

    @property
    def in_flight(self) -> int:
        return self.captured - self.processed - self.dropped.total()

    def arrive(self, frame: Frame) -> None:
        frame.index = self.captured
        self.captured += 1
        if self.source.live and not self.source.exact_times:
            self._keep_time_running(frame)
        self._last_time = frame.time
        if frame.slot is None:
            frame.width, frame.height = self.size
            return self.finish(frame)
        self.size, self.has_pictures = (frame.width, frame.height), True
        self._anchor = frame.time, frame.captured_at
        self.lent.remove(frame.slot)
        self.waiting.append(frame)
        self._skip_to_newest()

    def _skip_to_newest(self) -> None:
        """Networks deliver frames in bursts, so an older one stays if it would still be out well within budget."""
        while self.source.live and len(self.waiting) > 1:
            due_out = time.time() - self.waiting[0].captured_at + sum(self.stage_seconds.values())
            if len(self.waiting) <= BURST and due_out < self.source.budget / 3:
                break
            self.drop(self.waiting.popleft(), "busy")

    def _keep_time_running(self, frame: Frame) -> None:
        """A camera's clock starts again when it reconnects or reboots; the wall clock bridges the gap."""
        expected = self.time_at(frame.captured_at)
        if frame.slot is None:
            frame.time = expected - self._offset
        elif (
            self._anchor
            and not max(self._anchor[0], expected - _CLOCK_JUMP) < frame.time + self._offset < expected + _CLOCK_JUMP
        ):
            self._offset = expected - frame.time
        frame.time = max(self._last_time, round(frame.time + self._offset, 6))

    def time_at(self, now: float) -> float:
        """What the source's clock would read."""
        return self._anchor[0] + max(0, now - self._anchor[1]) if self._anchor else 0.0

    def next_for_work(self) -> Frame | None:
        """Skips a frame that has waited too long to make the budget, unless no frame could, or the last was skipped."""
        self._skip_to_newest()
        if not self.waiting:
            return None
        frame, work = self.waiting.popleft(), sum(self.stage_seconds.values())
        too_old = self.source.live and work < self.source.budget < time.time() - frame.captured_at + work
        self._skipped_for_age = too_old and not self._skipped_for_age
        return self.drop(frame, "too old") if self._skipped_for_age else frame

    def drop(self, frame: Frame, reason: str) -> None:
        frame.dropped = reason
        self.release(frame)
        self.finish(frame)

    def release(self, frame: Frame) -> None:
        if frame.slot is not None:
            self.free.append(frame.slot)
            frame.slot = None

    def finish(self, frame: Frame) -> None:
        self._finished[frame.index] = frame

    def in_order(self) -> Iterator[tuple[Frame, Record, list[Record]]]:
        """The finished frames that no unfinished one comes before, each with its record and its events."""
        while frame := self._finished.pop(self.captured - self.in_flight, None):
            events = self._follow(frame)
            record = self._last_record = frame_record(self.source, frame)
            latency = time.time() - frame.captured_at
            if self.source.live:
                record |= {"captured_at": utc(frame.captured_at), "latency_ms": round(1000 * latency, 2)}
            if frame.dropped:
                self.dropped[frame.dropped] += 1
            else:
                self._count(frame, latency)
                if self.source.live and latency > self.source.budget:
                    record["late"] = True
                    self.late += 1
            yield frame, record, [event_record(record, event) for event in events]

    def _follow(self, frame: Frame) -> list[Record]:
        if frame.dropped or not self._follower:
            return []
        start = time.perf_counter()
        events = self._follower.follow(frame, self._ring.picture(frame))
        frame.seconds["track"] = time.perf_counter() - start
        return events

    def last_events(self) -> list[Record]:
        return [event_record(self._last_record, event) for event in self._follower.finish()] if self._follower else []

    def _count(self, frame: Frame, latency: float) -> None:
        self.processed += 1
        self._people = len(frame.detections or ())
        self.detections += self._people
        self._examined_at = time.monotonic()
        self._recent.append((self._examined_at, latency))
        for stage, seconds in frame.seconds.items():
            self.stage_seconds[stage] = 0.9 * self.stage_seconds.get(stage, seconds) + 0.1 * seconds

    def restart_watch(self) -> None:
        self._examined_at = time.monotonic()

    @property
    def unexamined_for(self) -> float:
        return time.monotonic() - self._examined_at

    def change_state(self, state: State, reason: str | None = None) -> list[Record]:
        """The records to publish, if this is news."""
        if not self.source.live:
            return []
        is_news, self.state, self.reason = state != self.state, state, reason
        if state == "lost":
            self.lost_at, self.has_pictures = time.time(), False
        records = [self.state_record()] if is_news else []
        if is_news and state != "stale" and self._was_lost != (state == "lost"):
            self._was_lost = not self._was_lost
            records.append(event_record(records[0], {"event": "camera lost" if self._was_lost else "camera back"}))
        return records

    def state_record(self) -> Record:
        assert self.state
        return state_record(self.source.name, self.state, self.reason, self.time_at(time.time()), time.time())

    def status(self) -> FeedStatus:
        now = time.monotonic()
        while self._recent and self._recent[0][0] < now - _RECENT:
            self._recent.popleft()
        delays = sorted(1000 * latency for _, latency in self._recent)
        return FeedStatus(
            name=self.source.name,
            live=self.source.live,
            state=self.state or ("stale" if self.source.live else None),
            reason=self.reason if self.state or not self.source.live else "connecting",
            captured=self.captured,
            processed=self.processed,
            dropped=dict(self.dropped),
            late=self.late,
            detections=self.detections,
            people=self._people if self.state in ("live", None) else None,
            fps=(len(delays) - 1) / (now - self._recent[0][0]) if len(delays) > 1 else 0.0,
            latency_ms=(delays[len(delays) // 2], delays[len(delays) * 99 // 100])
            if delays and self.source.live
            else None,
            stage_ms={stage: 1000 * seconds for stage, seconds in self.stage_seconds.items()},
        )
