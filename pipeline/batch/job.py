"""The work for one file. It is the same in a local process and on a cluster."""

import hashlib
from contextlib import ExitStack, closing
from dataclasses import dataclass
from importlib.metadata import version
from itertools import product
from pathlib import Path

from ...stream.errors import DamagedSource, InputError
from ...stream.messages import Frame
from ...stream.privacy import shown
from ...stream.records import Record, event_record, frame_record
from ...stream.sinks.video import Mp4
from ...stream.sources.base import Source
from ...stream.sources.files import open_track
from ..choice import Choice
from ..drawing import draw_results
from ..results import put_in
from .clock import recording_start, time_in_tag
from .discovery import Recording
from .encounters import Encounters
from .examiner import examiner
from .exports import exports
from .gps import embedded_route, logged_route
from .store import Store, identity
from .summary import FileSummary, Track


def settings_digest(choice: Choice, annotated: bool) -> str:
    settings = (
        version("pedsight"),
        identity(choice.model).digest,
        choice.load().min_height,
        choice.threshold,
        annotated,
    )
    settings += (choice.rescore, choice.scene, choice.region)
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
        _place_in_time_and_space(job, summary, first)
        return job.store.publish(draft, summary)


def _examine_track(job: Job, source: Source, track: Track, draft: Path) -> None:
    prefix, choice = f"track{track.number}-" * (track.number > 1), job.choice.for_source(source)
    source.name = shown(job.name.as_posix()) + f"#{track.number}" * (track.number > 1)
    track.estimated_times, follower, record = source.estimated_times, choice.follower(), {}
    with ExitStack() as stack:
        sinks = [stack.enter_context(closing(sink)) for sink in exports(draft, prefix)]
        encounters = stack.enter_context(closing(Encounters(draft, prefix, source.is_photos)))
        copy = Mp4(str(draft / f"{prefix}annotated.mp4"), source) if job.annotated and not source.is_photos else None

        def publish(*records: Record) -> None:
            for sink, one in product(sinks, records):
                sink.write(one)
            for event in (one for one in records if one.get("event") == "left"):
                encounters.end(event["track"])

        if copy:
            stack.callback(copy.close)
        if follower:
            stack.callback(lambda: publish(*(event_record(record, event) for event in follower.finish())))
        track.encounters = encounters.found
        for index, (capture, found) in enumerate(examiner(choice, job.settings, job.threads).examine(source)):
            frame, events = Frame(0, capture.time, 0, index, dropped=capture.problem), []
            frame.image = capture.image and shown(capture.image)
            if (picture := capture.picture) and found is not None:
                frame.width, frame.height = picture.width, picture.height
                put_in(frame, found, choice.rescore)
                events = follower.follow(frame, picture) if follower else []
            record = frame_record(source, frame)
            publish(record, *(event_record(record, event) for event in events))
            track.frames, track.dropped = index + 1, track.dropped + (not picture)
            track.seconds = max(
                track.seconds, round(capture.time + (not source.is_photos) / (source.frame_rate or 25), 3)
            )
            if picture:
                track.detections += len(record["detections"])
                encounters.add(record, picture)
                if copy:
                    drawn = picture.copy()  # the decoder still needs its own planes
                    draw_results(drawn, record, choice.scene)
                    copy.show(record, drawn)


def _place_in_time_and_space(job: Job, summary: FileSummary, source: Source) -> None:
    (path, logs), tag = job.recording, source.created
    route = embedded_route(path) if source.has_data_tracks else None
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
