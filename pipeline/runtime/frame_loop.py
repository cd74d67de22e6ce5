"""The frame loop of everything that runs in one process: batch, detect, evaluate and calibrate."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import lru_cache
from typing import TypeVar

import cv2
import msgspec

from ...stream.core.changes import share_of
from ...stream.core.credentials import redact
from ...stream.core.picture import Picture
from ...stream.core.reports import EventReport, FrameReport, Report
from ...stream.errors import DamagedSource, InputError, PedsightError
from ...stream.sources.base import Capture
from ..core.detections import Detections
from ..core.model import Model
from ..detector import Detector
from ..neural.rescoring import rescored_set
from ..scene.result import FrameResult
from .detector_config import DetectorConfig
from .embeddings import Describer
from .postprocessor import SourcePostprocessor

T = TypeVar("T")

_detector = lru_cache(maxsize=4)(Detector)  # kept from file to file


def _until_damaged(items: Iterable[T], damage: list[PedsightError]) -> Iterator[T]:
    """So that what was read before the damage can still be finished."""
    try:
        yield from items
    except (DamagedSource, InputError) as error:
        damage.append(error)


def _with_first_size(captures: Iterable[Capture]) -> Iterator[Capture]:
    first_size = None
    for capture in captures:
        if capture.picture:
            first_size = first_size or capture.picture.size
            capture = replace(capture, picture=replace(capture.picture, first_size=first_size))
        yield capture


class FrameLoop:
    """For one source. `threads` share each frame, and `workers` threads take a frame each."""

    def __init__(self, config: DetectorConfig, threads: int = 1, workers: int = 1, model: Model | None = None) -> None:
        """`model`, if it is loaded already."""
        self._detector = _detector(model or config.load(), config.least_score, config.search_region, threads)
        cv2.setNumThreads(threads)
        self._postprocessor = SourcePostprocessor(config)
        self._changes = config.change_detector(self._detector.model)
        self._workers = workers
        self._last: FrameReport[FrameResult] | None = None

    def run(
        self, captures: Iterable[Capture], name: str = "", estimated_times: bool = False
    ) -> Iterator[tuple[FrameReport[FrameResult], Picture | None]]:
        for index, (capture, found) in enumerate(self._detected(captures)):
            picture, result, searched = capture.picture, None, 0.0
            if picture and found is not None:
                result = self._postprocessor.process(found, picture, capture.time, capture.odometry)
                searched = share_of(picture.areas, *picture.size)
            self._last = FrameReport(
                source=name,
                index=index,
                time=capture.time,
                width=picture.width if picture else 0,
                height=picture.height if picture else 0,
                result=result,
                dropped=capture.problem,
                searched=searched,
                image=capture.image and redact(capture.image),
                time_estimated=estimated_times,
            )
            yield self._last, picture

    def last_events(self) -> list[Report[FrameResult]]:
        return [EventReport(self._last, event) for event in self._postprocessor.finish()] if self._last else []

    def _preprocessed(self, capture: Capture) -> Capture:
        if capture.picture and self._postprocessor.changes_pictures:
            self._postprocessor.preprocess(picture := capture.picture.copy())  # the decoder still needs its own planes
            return replace(capture, picture=picture)
        return capture

    def _with_changes(self, capture: Capture) -> Capture:
        if not self._changes or not (picture := capture.picture):
            return capture
        return replace(capture, picture=replace(picture, areas=self._changes.changed(picture, capture.time)))

    def _detected(self, captures: Iterable[Capture]) -> Iterator[tuple[Capture, Detections | None]]:
        captures = map(self._with_changes, map(self._preprocessed, _with_first_size(captures)))

        def detect(capture: Capture) -> tuple[Capture, Detections | None]:
            if not (picture := capture.picture):
                return capture, None
            return capture, Detections.empty() if picture.areas == () else self._detector.detect(picture)

        if self._workers == 1:
            yield from map(detect, captures)
            return
        pending, damage = deque(), []
        with ThreadPoolExecutor(self._workers) as pool:  # the kernels let go of the GIL
            for capture in _until_damaged(captures, damage):
                pending.append(pool.submit(detect, capture))
                if len(pending) > 2 * self._workers:
                    yield pending.popleft().result()
            yield from (future.result() for future in pending)
        if damage:
            raise damage[0]


def untracked_detections(
    captures: Iterable[Capture], config: DetectorConfig, are_photos: bool, threads: int
) -> Iterator[tuple[str | int, Detections]]:
    """With each readable frame's name or index. Photos are rescored as one set, so they then all come at the end."""
    as_one_set = config.rescore and are_photos
    scene = msgspec.structs.replace(config.scene, track=False)
    plain = replace(config, scene=scene, blur=False, reuse=False)
    frames = FrameLoop(replace(plain, rescore=False, threshold=0) if as_one_set else plain, threads).run(captures)
    read = (
        (one.image or one.index, one.result.detections, picture)
        for one, picture in frames
        if picture and one.result is not None
    )
    if not as_one_set:
        yield from ((name, found) for name, found, _ in read)
        return
    describer, damage = Describer(config), []
    named = [(name, describer.with_embeddings(found, picture)) for name, found, picture in _until_damaged(read, damage)]
    for (name, _), found in zip(named, rescored_set([found for _, found in named], describer.pull), strict=True):
        yield name, found.at_least(config.threshold)
    if damage:
        raise damage[0]
