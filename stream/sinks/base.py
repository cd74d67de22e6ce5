"""What every output offers, and the thread that keeps a slow one from holding up the rest."""

import logging
import queue
import threading
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Literal

from ..picture import Picture
from ..privacy import shown
from ..records import Record
from ..status import OutputStatus, Status

log = logging.getLogger(__name__)

Wish = Literal["raw", "annotated"] | None
Load = Literal["record", "picture", "status"]

# How many may wait for an output. Past the first figure a file pauses; past the second, live ones are skipped.
_BACKLOG: dict[Load, tuple[int, int]] = {"record": (256, 10_000), "picture": (3, 8), "status": (2, 1)}


class Sink:
    """A constructor may take a port, but creates no file: a later argument could still turn out to be bad."""

    name: str
    link: str | None = None  # where a person can watch it
    is_annotated = False  # whether it may ever want annotated pictures
    keeps_data = True  # False for what is only watched or sent on, whose losses do not make a run fail

    def wants(self, source: str) -> Wish:
        """Which pictures of this source it has a use for just now. Called from the supervisor's thread."""
        return None

    def write(self, record: Record) -> None:
        """Every frame and change of state, in order for each source."""

    def show(self, record: Record, picture: Picture) -> None:
        """A wanted picture, which must not be changed. For a camera that is down it is a card that says so."""

    def update(self, status: Status) -> None:
        """Several times a second."""

    def close(self) -> None:
        """Finish the output."""


class Outlet:
    """Feeds one sink from a thread of its own."""

    def __init__(self, sink: Sink) -> None:
        self.sink = sink
        self.error: str | None = None  # the present one
        self.first_error: str | None = None
        self.reader_left = False
        # The supervisor's thread writes the first two and ours the others, so they need no lock.
        self._sent: Counter[Load] = Counter()
        self._skipped = 0
        self._done: Counter[Load] = Counter()
        self._failed = 0
        self._failed_at = 0.0
        self._queue: queue.SimpleQueue[tuple[Load, Callable[[], None]] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    @property
    def is_behind(self) -> bool:
        return any(self._sent[load] - self._done[load] >= limits[0] for load, limits in _BACKLOG.items())

    def write(self, record: Record, may_skip: bool) -> None:
        self._put("record", partial(self.sink.write, record), may_skip)

    def show(self, record: Record, picture: Picture, may_skip: bool) -> None:
        self._put("picture", partial(self.sink.show, record, picture), may_skip)

    def update(self, status: Status) -> None:
        self._put("status", partial(self.sink.update, status), may_skip=True)

    def skip(self) -> None:
        if not self._skipped and self.sink.keeps_data:
            log.warning("%s cannot keep up, and is missing some frames", self.sink.name)
        self._skipped += 1

    def _put(self, load: Load, call: Callable[[], None], may_skip: bool) -> None:
        if not may_skip or self._sent[load] - self._done[load] < _BACKLOG[load][1]:
            self._sent[load] += 1
            self._queue.put((load, call))
        elif load != "status":
            self.skip()

    def _serve(self) -> None:
        while job := self._queue.get():
            load, call = job
            self._failed += not self._attempt(call) and load != "status"
            self._done[load] += 1
        self._attempt(self.sink.close)

    def _attempt(self, call: Callable[[], None]) -> bool:
        try:
            call()
        except Exception as error:
            cause = shown(str(getattr(error, "strerror", None) or error))
            if not self.error:
                log.warning("%s: %s", self.sink.name, cause)
            self.error, self.first_error, self._failed_at = cause, self.first_error or cause, time.monotonic()
            self.reader_left = isinstance(error, BrokenPipeError) and self.sink.keeps_data
            return False
        if self.error and time.monotonic() > self._failed_at + 5:  # some calls write nothing, so one proves little
            self.error = None
        return True

    def status(self) -> OutputStatus:
        return OutputStatus(self.sink.name, self._skipped + self._failed, self.error)

    def close(self, patience: float | None) -> None:
        self._queue.put(None)
        self._thread.join(patience)
        if self._thread.is_alive():
            self.first_error = self.first_error or "did not finish in time"
