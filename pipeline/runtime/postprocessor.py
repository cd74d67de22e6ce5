"""What is done to a source's frames in order: masking before detection; then rescoring, tracks, events and blurring."""

import logging
from collections.abc import Callable
from dataclasses import replace

from ...stream.core.messages import Frame, Odometry
from ...stream.core.packing import pack, unpack
from ...stream.core.picture import Picture
from ...stream.core.reports import Event
from ..core.detections import Detections
from ..core.reuse import updated
from ..neural.rescoring import WindowRescorer
from ..publishing.privacy import Blurrer, black_out
from ..scene.result import FrameResult
from ..scene.scene import Scene
from .detector_config import DetectorConfig
from .embeddings import Describer

log = logging.getLogger(__name__)

# Adds what an output needs to a result, such as its events' pictures. At the end there is no picture.
Enricher = Callable[[FrameResult, Picture | None, float], FrameResult]


class SourcePostprocessor:
    def __init__(self, config: DetectorConfig) -> None:
        self.settings = config.scene  # whose shapes another thread may replace at any time
        self.enrichers: list[Enricher] = []
        self.last_picture: Picture | None = None  # for its size alone
        self._config = config
        self._describer = Describer(config) if config.rescore else None
        self._rescorer = self._describer and WindowRescorer(self._describer.pull)
        self._scene = None
        if config.scene.track:
            self._scene = Scene(config.scene, config.threshold, config.region, config.frame_rate)
        self._blurrer = Blurrer() if config.blur else None
        self._has_warned = not config.source_name
        self._time = 0.0
        self._found = Detections.empty()  # in the last frame

    @property
    def changes_pictures(self) -> bool:
        return bool(self._blurrer or self.settings.privacy_masks)

    def preprocess(self, picture: Picture) -> None:
        self.last_picture = picture.blank()
        black_out(picture, self.settings.outlines("privacy_masks", picture).values())

    def process(self, found: Detections, picture: Picture, time: float, odometry: Odometry | None) -> FrameResult:
        """Every picture that leaves has passed through here, so that no output can forget to blur."""
        self._time = time
        if self._describer:
            found = self._describer.with_embeddings(found, picture)
        if picture.areas is not None:
            found = updated(self._found, found, picture.areas) if picture.areas else self._found
        self._found = found
        if self._rescorer:
            found = self._rescorer.rescored(found).at_least(self._config.least_tracked)
        result = self._tracked(self._of_interest(found, picture), picture, time, odometry)
        if self._blurrer:
            self._blurrer.blur(picture, found, result.predicted, time)
        return self._enriched(result, picture)

    def _of_interest(self, found: Detections, picture: Picture) -> Detections:
        if self._config.region and not self._config.search_region:
            found = found[self._config.region.holds(found.boxes, picture)]
        return found[self.settings.not_excluded(found.boxes, picture)]

    def _tracked(self, found: Detections, picture: Picture, time: float, odometry: Odometry | None) -> FrameResult:
        if not self._scene:
            return FrameResult(found.at_least(self._config.threshold))
        self._scene.settings = self.settings
        # Rounded as the outputs give them, so that a run's records are enough to make its tracks again.
        result = self._scene.process(picture, replace(found, boxes=found.boxes.round(2)), time, odometry)
        if result.untracked and not self._has_warned:
            self._has_warned = True
            log.warning("%s: no tracks or crossings from %.1f s: %s", self._config.source_name, time, result.untracked)
        return result

    def _enriched(self, result: FrameResult, picture: Picture | None) -> FrameResult:
        for enrich in self.enrichers:
            result = enrich(result, picture, self._time)
        return result

    def process_packed(self, frame: Frame, picture: Picture) -> FrameResult:
        found = Detections.empty() if frame.areas == () else unpack(frame.payload, Detections)
        return self.process(found, picture, frame.time, frame.odometry)

    def packed(self, result: FrameResult) -> bytes:
        return pack(replace(result, events=[], bearings={}))

    def finish(self) -> list[Event]:
        events = self._scene.finish() if self._scene else []
        return self._enriched(FrameResult(Detections.empty(), events=events), None).events
