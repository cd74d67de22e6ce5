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
from .presets import DEFAULT_THRESHOLD, chosen_model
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
    chooser = camera if camera.preset or camera.model else run
    threshold = next(value for value in (camera.threshold, run.threshold, DEFAULT_THRESHOLD) if value is not None)
    min_height = run.min_height if camera.min_height is None else camera.min_height
    choice = Choice(chosen_model(chooser.preset, chooser.model), min_height, threshold)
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
    return Supervisor(
        sources, stages, [choice.follower() for choice in choices], annotate, sinks, settings.max_frames
    ), sinks
