"""Builds a run from its settings. Everything that can be wrong with them is found here, before work starts."""

from collections.abc import Sequence
from pathlib import Path

from ..stream.errors import InputError
from ..stream.sinks.base import Sink
from ..stream.sinks.choose import open_sinks
from ..stream.sources.base import Source
from ..stream.sources.choose import configured, open_source
from ..stream.supervisor import Supervisor
from .choice import Choice
from .cores import default_workers
from .demo.source import Demo
from .scene.settings import scene_of
from .settings import CameraSettings, RunSettings
from .stages import annotation_stage, detection_stages


def open_sources(cameras: Sequence[CameraSettings]) -> list[Source]:
    sources = [configured(Demo(), one) if one.address == "demo" else open_source(one) for one in cameras]
    names = [one.name for one in cameras if one.name]
    if len(set(names)) < len(names):
        raise InputError(f"two sources are named {max(names, key=names.count)!r}")
    for source, camera in zip(sources, cameras, strict=True):
        if not camera.name:  # files of one name in different folders, say
            plain, number = source.name, 1
            while source.name in names:
                number += 1
                source.name = f"{plain} ({number})"
            names.append(source.name)
    return sources


def _choice(camera: CameraSettings, run: RunSettings) -> Choice:
    choice = Choice.of(camera, run)
    choice.load()
    return choice.within(scene_of(camera.scene, run.scene))


def assemble(
    settings: RunSettings, sources: Sequence[Source], more_sinks: Sequence[Sink] = (), config: Path | None = None
) -> tuple[Supervisor, list[Sink]]:
    choices = [_choice(one, settings).for_source(source) for one, source in zip(settings.sources, sources, strict=True)]
    inputs = [choice.model for choice in choices] + ([config] if config else [])
    sinks = [
        *open_sinks(
            settings.outputs,
            sources,
            overwrite=settings.overwrite,
            segment_seconds=settings.segment_seconds,
            clips=settings.clips,
            inputs=inputs,
        ),
        *more_sinks,
    ]
    workers = settings.workers or default_workers()
    annotate = annotation_stage(choices) if any(sink.is_annotated for sink in sinks) else None
    stages = detection_stages(choices, settings.layout, workers)
    followers = [choice.follower() for choice in choices]
    return Supervisor(sources, stages, followers, annotate, sinks, workers, settings.max_frames), sinks
