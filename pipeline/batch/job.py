"""The work for one file. It is the same in a local process and on a cluster."""

import hashlib
import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path

import cv2

from ...stream.errors import DamagedSource, InputError
from ...stream.messages import Frame
from ...stream.privacy import shown
from ...stream.records import frame_record
from ...stream.sinks.video import Mp4
from ...stream.sources.base import Capture, Source
from ...stream.sources.files import open_track
from ...stream.sources.images import is_image
from ..choice import Choice
from ..drawing import draw_detections
from ..results import as_records
from .clock import recording_start, time_in_tag
from .discovery import Recording
from .encounters import Encounters
from .exports import exports
from .gps import embedded_route, logged_route
from .store import Store, identity
from .summary import FileSummary, Track

Boxes = list[dict[str, float]]


def settings_digest(choice: Choice, annotated: bool) -> str:
    settings = (version("pedsight"), identity(choice.model).digest, choice.load().search, choice.threshold, annotated)
    return hashlib.sha256(repr(settings).encode()).hexdigest()


@dataclass(frozen=True)
class Job:
    recording: Recording
    name: Path  # within the batch's folder
    store: Store
    choice: Choice
    annotated: bool
    settings: str
    threads: int = 1

    @property
    def folder(self) -> str:
        return shown(Path("files", self.name).as_posix())

    @property
    def inputs(self) -> list[Path]:
        return [self.recording.path, *self.recording.gps_files]

    def finished(self) -> FileSummary | None:
        return self.store.finished(self.folder, self.settings, self.inputs)

    def failed(self, cause: str) -> FileSummary:
        return FileSummary(path=shown(self.name.as_posix()), error=self.cause(cause))

    def cause(self, error: object) -> str:
        """Without the file's path, which is stored beside it."""
        return shown(str(error).removeprefix(f"{self.recording.path}: "))


class _Examiner:
    """Threads that each have their own detector. The kernels let go of the GIL, so one long file can use every core."""

    def __init__(self, choice: Choice, threads: int) -> None:
        cv2.setNumThreads(1)
        self._choice, self._model, self._threads = choice, choice.load(), threads
        self._pool = ThreadPoolExecutor(threads)
        self._own = threading.local()

    def _detect(self, capture: Capture) -> Boxes | None:
        from ..contrast.steps import Steps  # numba is slow to import, and the parent has no need of it

        if not hasattr(self._own, "steps"):
            self._own.steps = Steps(self._model)
        return as_records(self._own.steps.detect(capture.picture, self._choice.threshold)) if capture.picture else None

    def examine(self, source: Source) -> Iterator[tuple[Capture, Boxes | None]]:
        if self._threads == 1:
            yield from ((capture, self._detect(capture)) for capture in source.captures())
            return
        pending: deque[tuple[Capture, Future[Boxes | None]]] = deque()
        damage = None
        try:
            for capture in source.captures():
                pending.append((capture, self._pool.submit(self._detect, capture)))
                if len(pending) > 2 * self._threads:
                    yield pending[0][0], pending.popleft()[1].result()
        except (DamagedSource, InputError) as error:
            damage = error
        yield from ((capture, future.result()) for capture, future in pending)
        if damage:
            raise damage


@cache
def _examiner(choice: Choice, settings: str, threads: int) -> _Examiner:
    """Kept from file to file. `settings` tells a changed model from the old one at the same path."""
    return _Examiner(choice, threads)


def run_job(job: Job) -> FileSummary:
    path = job.recording.path
    try:
        first = open_track(path)
        inputs = [identity(one) for one in job.inputs]
    except (InputError, OSError) as error:
        return job.failed(getattr(error, "strerror", None) or str(error))
    summary = FileSummary(path=shown(job.name.as_posix()), folder=job.folder, settings=job.settings, inputs=inputs)
    with job.store.draft() as draft:
        for number in range(1, first.track_count + 1):
            summary.tracks.append(track := Track(number=number))
            try:
                _examine_track(job, first if number == 1 else open_track(path, number), track, draft)
            except (DamagedSource, InputError) as error:
                track.damage = job.cause(error)
        _place_in_time_and_space(job, summary, first.created)
        job.store.publish(draft, summary)
    return summary


def _examine_track(job: Job, source: Source, track: Track, draft: Path) -> None:
    prefix = f"track{track.number}-" * (track.number > 1)
    source.name = shown(job.name.as_posix()) + f"#{track.number}" * (track.number > 1)
    track.estimated_times, is_photo = source.estimated_times, is_image(job.name)
    with ExitStack() as stack:
        sinks = [stack.enter_context(closing(sink)) for sink in exports(draft, prefix)]
        encounters = stack.enter_context(closing(Encounters(draft, prefix, is_photo)))
        copy = Mp4(str(draft / f"{prefix}annotated.mp4"), source) if job.annotated and not is_photo else None
        if copy:
            stack.callback(copy.close)
        track.encounters = encounters.found
        for index, (capture, boxes) in enumerate(_examiner(job.choice, job.settings, job.threads).examine(source)):
            frame = Frame(
                0,
                capture.time,
                0,
                index,
                capture.image and shown(capture.image),
                dropped=capture.problem,
                detections=boxes,
            )
            if picture := capture.picture:
                frame.width, frame.height = picture.width, picture.height
            record = frame_record(source, frame)
            for sink in sinks:
                sink.write(record)
            track.frames, track.dropped = index + 1, track.dropped + (boxes is None)
            track.seconds = max(track.seconds, round(capture.time + (not is_photo) / (source.frame_rate or 25), 3))
            if picture and boxes is not None:
                track.detections += len(boxes)
                encounters.add(index, capture.time, picture, boxes)
                if copy:
                    draw_detections(drawn := picture.copy(), boxes)  # the decoder still needs its own planes
                    copy.show(record, drawn)


def _place_in_time_and_space(job: Job, summary: FileSummary, tag: str | None) -> None:
    path, logs = job.recording
    route = None if is_image(path) else embedded_route(path)
    if not route and logs:
        # A tag is meant to be UTC, like the log; a name is often local time.
        start = time_in_tag(tag) or recording_start(path, None, None, summary.seconds)[0]
        try:
            route = logged_route(logs, logs[0].stem.lower() == path.stem.lower(), start, summary.seconds)
        except InputError as error:
            summary.gps_problem = shown(str(error))
    summary.start, summary.clock = recording_start(path, tag, route.start if route else None, summary.seconds)
    for encounter in (one for track in summary.tracks for one in track.encounters):
        encounter.position = route.position(encounter.start) if route else None
