"""Runs sources and stages as processes, and moves frames between them and on to the outputs.

Every message passes through here, so one place knows who holds each frame and slot. That is what lets it restore
order, account for every frame, and take back what a dead process held.
"""

import logging
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product

import zmq

from .cards import state_card
from .child import Child, Peer
from .errors import InputError, PedsightError
from .feed import BURST, STALE_AFTER, Feed
from .follower import Follower
from .messages import Credit, Ended, Failed, Frame, Lost, Message, Notice, Ready
from .pushed import Inlet, Pushed
from .records import Record, State
from .ring import Ring
from .sinks.base import Outlet, Sink, Wish
from .sources.base import Source
from .status import Status
from .worker import LONGEST_RETRY, Stage, run_capture, run_stage

log = logging.getLogger(__name__)

_TICK = 0.25  # seconds between checks of states and timeouts
_CARD_EVERY = 2  # ticks
_HUNG_LIVE, _HUNG_FILE, _HUNG_STARTING = 2.0, 60.0, 180.0  # seconds without an answer
_PAUSE_BEFORE_RESTART = 2.0  # seconds, for a process that failed as it started
_LIVE_CLOSE_PATIENCE = 3.0  # seconds for each output of a live run to finish


class _Station:
    """A stage's processes, and the frames that wait for them."""

    def __init__(self, children: list[Peer]) -> None:
        self.children = children
        self.queue: deque[Frame] = deque()

    def dispatch(self) -> None:
        for child in self.children:
            if self.queue and child.ready and not child.job:
                child.job, child.waited = self.queue.popleft(), 0.0
                child.send(child.job)


class Supervisor:
    def __init__(
        self,
        sources: Sequence[Source],
        stages: Sequence[Stage],
        followers: Sequence[Follower | None],
        annotate: Stage | None,
        sinks: Sequence[Sink],
        workers: int,
        max_frames: int | None = None,
    ) -> None:
        """`stages` examine `workers` frames at once, in any order; each source's follower then sees them in order;
        last, `annotate` draws on them if a sink wants that.
        """
        self.problems: list[str] = []  # what went wrong, for the exit status
        self.started = self.interrupted = False
        self._max_frames = max_frames
        self._all_live = all(source.live for source in sources)
        self._abandon = False
        self._notices: set[str] = set()
        self._ticks = 0
        # Live frames go in only when a worker is free; a file keeps some queued so that no worker ever idles.
        room = workers if self._all_live else workers + 2
        each = room + BURST + 2  # also those waiting, one being written and one being drawn on
        self._ring = Ring(room + each * len(sources))
        self._scratch = list(range(room))
        self._feeds = [
            Feed(source, self._ring, range(room + each * n, room + each * (n + 1)), followers[n])
            for n, source in enumerate(sources)
        ]
        self._turns = deque(self._feeds)
        self._poller = zmq.Poller()
        self._captures = [self._capture(position, source) for position, source in enumerate(sources)]
        self._stations = [self._station(stage) for stage in stages]
        self._annotator = self._station(annotate) if annotate else None
        self._all_stations = self._stations + ([self._annotator] if self._annotator else [])
        self._children = [child for station in self._all_stations for child in station.children] + self._captures
        # One source gets its first results sooner from one copy of each stage; several need all copies from the start.
        self._later = [child for station in self._stations for child in station.children[1:] if len(sources) == 1]
        self._annotating: dict[tuple[int, int], Record] = {}
        self._outlets = [Outlet(sink) for sink in sinks]

    def _capture(self, position: int, source: Source) -> Peer:
        if isinstance(source, Pushed):
            source.inlet = Inlet(position, self._ring, self._poller)
            return source.inlet
        return Child("capture", partial(run_capture, position, source, self._ring), self._poller)

    def _station(self, stage: Stage) -> _Station:
        work = partial(run_stage, stage, self._ring)
        return _Station([Child(stage.name, work, self._poller) for _ in range(stage.copies)])

    def stop(self) -> None:
        """Capture no more, and finish the frames in hand; a second call gives those up. Safe in a signal handler."""
        self._abandon, self.interrupted = self.interrupted, True

    def status(self) -> Status:
        restarts: Counter[str] = Counter()
        for child in self._children:
            restarts[child.name] += child.restarts
        return Status([feed.status() for feed in self._feeds], [one.status() for one in self._outlets], dict(restarts))

    def run(self, on_status: Callable[[Status], None] = lambda status: None) -> None:
        """Until the sources end or `stop` is called. Whatever happens, outputs are finished and no child is left."""
        try:
            for child in self._children:
                if child not in self._later:
                    child.start()
            last_tick = time.monotonic()
            while not self._abandon and not self._is_done():
                self._listen(0.002 if not self._all_live and self._outputs_are_behind() else _TICK)
                if (elapsed := time.monotonic() - last_tick) >= _TICK:
                    last_tick += elapsed
                    # After a long gap we were suspended ourselves, which is not the children's fault.
                    self._tick(min(elapsed, 2 * _TICK), on_status)
                self._advance()
        finally:
            self._shut_down()

    def _is_done(self) -> bool:
        return not self._annotating and all(feed.ended and not feed.in_flight for feed in self._feeds)

    def _outputs_are_behind(self) -> bool:
        return any(outlet.is_behind for outlet in self._outlets)

    def _listen(self, seconds: float) -> None:
        events = dict(self._poller.poll(int(1000 * seconds)))
        for child in self._children:
            if child.running and child.socket in events:
                for message in child.messages():
                    self._handle(child, message)

    def _handle(self, child: Peer, message: Message) -> None:
        feed = self._feed_of(child)
        match message:
            case Frame() if feed:
                feed.arrive(message)
                if feed.captured == self._max_frames:
                    self._end(feed)
            case Frame(dropped=str(cause)):
                if not self._feeds[message.source].source.live:
                    raise InputError(cause)
                child.job = None
                self._give_up(message, cause)
            case Frame():
                child.job = None
                self._pass_on(child, message)
            case Ready():
                child.mark_ready()
                self.started = self.started or all(one.ready or one in self._later for one in self._children)
                while self.started and self._later:
                    self._later.pop().start()
            case Lost(cause) if feed:
                self._set_state(feed, "lost", cause)
            case Ended(damage) if feed:
                self.problems += [damage] if damage else []
                self._end(feed)
            case Failed(cause, bad_input=True) if not self._all_live or not self.started:
                raise InputError(cause)
            case Failed(cause):
                self._replace(child, cause)
            case Notice(text) if text not in self._notices:
                self._notices.add(text)
                log.warning(text)

    def _feed_of(self, child: Peer) -> Feed | None:
        return self._feeds[self._captures.index(child)] if child in self._captures else None

    def _pass_on(self, child: Peer, frame: Frame) -> None:
        feed = self._feeds[frame.source]
        position = next(index for index, station in enumerate(self._all_stations) if child in station.children)
        if position == len(self._stations):
            self._show(feed, frame, self._annotating.pop((frame.source, frame.index)), "annotated")
            feed.release(frame)
        elif position + 1 < len(self._stations):
            self._stations[position + 1].queue.append(frame)
        else:
            self._return_scratch(frame)
            feed.finish(frame)

    def _return_scratch(self, frame: Frame) -> None:
        if frame.scratch is not None:
            self._scratch.append(frame.scratch)
            frame.scratch = None

    def _advance(self) -> None:
        """Do everything that the last messages made possible."""
        if self.interrupted:
            for feed in self._feeds:
                self._end(feed)
        self._admit()
        for station in self._stations:
            station.dispatch()
        for feed, capture in zip(self._feeds, self._captures, strict=True):
            self._publish(feed)
            if self.started and capture.ready and (feed.source.live or not self._outputs_are_behind()):
                while feed.free:
                    feed.lent.add(slot := feed.free.pop())
                    capture.send(Credit(slot))
        if self._annotator:
            self._annotator.dispatch()

    def _admit(self) -> None:
        """The source that has gone longest without a worker gets the next one."""
        while self._scratch and (feed := next((feed for feed in self._turns if feed.waiting), None)):
            if frame := feed.next_for_work():
                self._turns.remove(feed)
                self._turns.append(feed)
                frame.scratch = self._scratch.pop()
                self._stations[0].queue.append(frame)

    def _publish(self, feed: Feed) -> None:
        for frame, record, events in feed.in_order():
            if not frame.dropped and frame.captured_at > feed.lost_at:
                self._set_state(feed, "live")
            self._write(feed, record, *events)
            if frame.dropped:
                continue
            self._show(feed, frame, record, "raw")
            wanting = self._wanting(feed, "annotated")
            drawing = sum(source == frame.source for source, _ in self._annotating)
            if wanting and self._annotator and not (feed.source.live and drawing > 1):
                self._annotating[frame.source, frame.index] = record
                self._annotator.queue.append(frame)
                continue
            for outlet in wanting:
                outlet.skip()
            feed.release(frame)

    def _write(self, feed: Feed, *records: Record) -> None:
        for outlet, record in product(self._outlets, records):
            outlet.write(record, may_skip=feed.source.live)

    def _wanting(self, feed: Feed, wish: Wish) -> list[Outlet]:
        return [outlet for outlet in self._outlets if outlet.sink.wants(feed.source.name) == wish]

    def _show(self, feed: Feed, frame: Frame, record: Record, wish: Wish) -> None:
        if outlets := self._wanting(feed, wish):
            picture = self._ring.picture(frame).copy()  # so that no output can hold on to a slot
            for outlet in outlets:
                outlet.show(record, picture, may_skip=feed.source.live)

    def _set_state(self, feed: Feed, state: State, reason: str | None = None) -> None:
        was_down = feed.state is not None
        records = feed.change_state(state, reason)
        if records and (reason or was_down):
            log.warning("%s is %s%s", feed.source.name, state, f": {reason}" if reason else "")
        self._write(feed, *records)

    def _end(self, feed: Feed) -> None:
        capture = self._captures[self._feeds.index(feed)]
        if not feed.ended and self.interrupted:
            feed.ended = True
            for message in capture.messages():  # what it has already sent was captured, so it must be accounted for
                self._handle(capture, message)
        feed.ended = True
        capture.stop()

    def _tick(self, elapsed: float, on_status: Callable[[Status], None]) -> None:
        self._ticks += 1
        for child in self._children:
            self._watch(child, elapsed)
        for feed in self._feeds:
            if not self.started:
                feed.restart_watch()
            elif not feed.ended and feed.state != "lost" and feed.unexamined_for > STALE_AFTER:
                self._set_state(feed, "stale", f"no frame examined for {STALE_AFTER:g} s")
            if feed.state in ("stale", "lost") and not self._ticks % _CARD_EVERY:
                for outlet in self._wanting(feed, "annotated"):
                    outlet.show(feed.state_record(), state_card(feed.state, *feed.size), may_skip=True)
        is_losing_data = any(outlet.error and outlet.sink.keeps_data for outlet in self._outlets)
        if all(outlet.reader_left for outlet in self._outlets) or (is_losing_data and not self._all_live):
            self.interrupted = True
        if self.started:
            status = self.status()
            on_status(status)
            for outlet in self._outlets:
                outlet.update(status)

    def _watch(self, child: Peer, elapsed: float) -> None:
        feed = self._feed_of(child)
        if child in self._later or (feed and feed.ended):
            return
        if cause := child.cause_of_death():
            self._replace(child, cause)
        elif not child.running:
            child.waited += elapsed
            if child.waited >= _PAUSE_BEFORE_RESTART:
                child.start()
        elif not child.ready or child.job or (feed and feed.lent):
            child.waited += elapsed
            if child.waited > self._patience(child, feed):
                self._replace(child, f"no answer for {child.waited:.0f} s")

    def _patience(self, child: Peer, feed: Feed | None) -> float:
        if not child.ready:
            return _HUNG_STARTING
        if feed and feed.source.live:  # a source reports its own timeouts, on opening and on reading
            return feed.source.timeout * (1 if feed.has_pictures else 2) + 2 * LONGEST_RETRY
        if child.job and self._all_live and (known := self._feeds[child.job.source].stage_seconds):
            return _HUNG_LIVE + 10 * sum(known.values())
        return _HUNG_FILE

    def _replace(self, child: Peer, cause: str) -> None:
        feed, had_started = self._feed_of(child), child.ready
        if not self.started or not (feed.source.live if feed else self._all_live):
            raise PedsightError(f"the {child.name} stage failed: {cause}")
        log.warning("the %s stage failed and is being replaced: %s", child.name, cause)
        child.stop()
        child.restarts += 1
        child.waited = 0.0
        if feed:
            feed.free += feed.lent
            feed.lent.clear()
            self._set_state(feed, "lost", f"its capture process failed: {cause}")
        elif frame := child.job:
            child.job = None
            self._give_up(frame, "worker failed")
        if had_started:
            child.start()

    def _give_up(self, frame: Frame, reason: str) -> None:
        feed = self._feeds[frame.source]
        if self._annotating.pop((frame.source, frame.index), None):  # its detections are already out
            feed.release(frame)
        else:
            self._return_scratch(frame)
            feed.drop(frame, reason)

    def _shut_down(self) -> None:
        for child in self._children:
            child.stop()
        unfinished = [child.job for child in self._children if child.job]
        unfinished += [frame for station in self._all_stations for frame in station.queue]
        unfinished += [frame for feed in self._feeds for frame in feed.waiting]
        for frame in unfinished:
            self._give_up(frame, "run ended")
        self._annotator = None
        for feed in self._feeds:
            self._publish(feed)
            self._write(feed, *feed.last_events())
            if feed.state == "lost":
                self.problems.append(f"{feed.source.name} was lost: {feed.reason}")
        for outlet in self._outlets:
            outlet.close(_LIVE_CLOSE_PATIENCE if self._all_live or self._abandon else None)
            if outlet.first_error and outlet.sink.keeps_data and not outlet.reader_left:
                self.problems.append(f"{outlet.sink.name}: {outlet.first_error}")
        self._ring.close()
