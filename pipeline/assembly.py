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
from .settings import CameraSettings, RunSettings
from .stages import ANNOTATE, detection_stages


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
    return choice


def assemble(
    settings: RunSettings, sources: Sequence[Source], more_sinks: Sequence[Sink] = (), config: Path | None = None
) -> tuple[Supervisor, list[Sink]]:
    choices = [_choice(camera, settings) for camera in settings.sources]
    inputs = [choice.model for choice in choices] + ([config] if config else [])
    sinks = [*open_sinks(settings.outputs, sources, settings.overwrite, settings.segment_seconds, inputs), *more_sinks]
    workers = settings.workers or default_workers()
    annotate = ANNOTATE if any(sink.is_annotated for sink in sinks) else None
    stages = detection_stages(choices, settings.layout, workers)
    return Supervisor(sources, stages, annotate, sinks, settings.max_frames), sinks
