"""What commands show while they work. It all goes to standard error, as standard output may carry results."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from ..stream.feed import FeedStatus
from ..stream.sources.base import Source
from ..stream.status import Status

_LOG_EVERY = 10.0  # seconds between status lines where there is no terminal

Task = Callable[[str, int | None], Callable[[], None]]  # from a title and a total, a function to call at each step


def _console() -> Console:
    return Console(stderr=True, markup=False, highlight=False, emoji=False)


@contextmanager
def _bars(*columns: TextColumn | BarColumn | MofNCompleteColumn | TimeRemainingColumn) -> Iterator[Progress]:
    console = _console()
    with Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    ) as bars:
        yield bars


def _text(field: str) -> TextColumn:
    return TextColumn(f"{{task.{field}}}", markup=False)


@contextmanager
def tasks(announce: bool = True) -> Iterator[Task]:
    """One bar after another. With `announce`, each title also stays as a line."""
    with _bars(_text("description"), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()) as bars:
        start = time.monotonic()

        def begin(title: str, total: int | None) -> Callable[[], None]:
            for finished in bars.task_ids:
                bars.remove_task(finished)
            if announce:
                bars.console.print(f"{time.monotonic() - start:4.0f} s  {title}")
            task = bars.add_task(title, total=total)
            return lambda: bars.advance(task)

        yield begin


def _figures(feed: FeedStatus) -> str:
    if feed.state in ("stale", "lost"):
        return f"{feed.state}: {feed.reason}"
    if not feed.live:
        return f"{feed.fps:.0f} frames/s"
    delay = f", delay {feed.latency_ms[0]:.0f} ms" if feed.latency_ms else ""
    return f"live, {feed.fps:.1f} frames/s{delay}, {feed.people} people, {sum(feed.dropped.values())} dropped"


@contextmanager
def run_display(sources: Sequence[Source], max_frames: int | None) -> Iterator[Callable[[Status], None]]:
    """A progress bar for each file, and a status line for each live source."""
    middle = (
        () if all(source.live for source in sources) else (BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    )
    with _bars(_text("description"), *middle, _text("fields[figures]")) as bars:
        totals = [min(filter(None, (source.frame_count, max_frames)), default=None) for source in sources]
        rows = [
            bars.add_task(one.name, total=total, figures="starting") for one, total in zip(sources, totals, strict=True)
        ]
        logged_at = time.monotonic()

        def show(status: Status) -> None:
            nonlocal logged_at
            for row, feed in zip(rows, status.sources, strict=True):
                bars.update(row, completed=feed.processed + sum(feed.dropped.values()), figures=_figures(feed))
            if bars.disable and time.monotonic() > logged_at + _LOG_EVERY:
                logged_at = time.monotonic()
                for feed in status.sources:
                    logging.getLogger(__name__).warning("%s: %d frames, %s", feed.name, feed.captured, _figures(feed))

        yield show


def summary(status: Status, seconds: float) -> list[str]:
    lines = []
    for feed in status.sources:
        reasons = ", ".join(f"{count} {reason}" for reason, count in feed.dropped.items())
        line = f"{feed.name}: {feed.captured} frames, {feed.processed} processed, {sum(feed.dropped.values())} dropped"
        line += f" ({reasons})" * bool(reasons) + f", {feed.late} late" * bool(feed.late)
        lines.append(f"{line}; {feed.detections} detections; {seconds:.1f} s, {feed.processed / seconds:.1f} frames/s")
    return lines + [f"{one.name}: missed {one.skipped} records or pictures" for one in status.outputs if one.skipped]
