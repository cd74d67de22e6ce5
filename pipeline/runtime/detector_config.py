"""How one source's frames are searched and postprocessed, with every setting decided."""

import math
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from ...stream.core.changes import ChangeDetector
from ...stream.errors import InputError
from ...stream.sources.base import Source
from ..core.model import Model
from ..core.settings import Share
from ..geometry.region import Region
from ..neural.yolo import YoloModel
from ..registry import DEFAULT_THRESHOLD, chosen_model, load_model
from ..scene.settings import SceneSettings, merged_scene
from ..scene.tracker import LEAST_SCORE

_MOST_IN_PARTS = 0.4  # share of a frame; with the margins that parts need, more would cost as much as the whole


@dataclass(frozen=True, kw_only=True)
class DetectorSettings:
    """Each may be given on the command line, for one source, or for the whole run. None leaves it to the next."""

    preset: str | None = None
    model: str | None = None
    model_layout: str | None = None
    provider: str | None = None
    min_height: float | None = None
    threshold: Share | None = None
    rescore: bool | None = None
    blur: bool | None = None
    reuse: bool | None = None
    scene: SceneSettings = field(default_factory=SceneSettings)


@lru_cache(maxsize=64)
def _loaded(path: Path, changed_at: int, min_height: float | None, layout: str | None, provider: str | None) -> Model:
    """A file is read once in each process, unless it changes."""
    if provider:
        return _loaded(path, changed_at, min_height, layout, None).on_provider(provider)
    if min_height is None:
        return load_model(path, layout=layout)
    return _loaded(path, changed_at, None, layout, None).searching_from(min_height)


@dataclass(frozen=True)
class DetectorConfig:
    """Small, so that it can be sent to a process, which loads the model for itself."""

    model: Path
    min_height: float | None
    threshold: float
    rescore: bool = False
    scene: SceneSettings = field(default_factory=SceneSettings)
    region: Region | None = None  # of that scene, with its calibration file read
    model_layout: str | None = None
    provider: str | None = None
    blur: bool = False
    reuse: bool = True
    source_name: str = ""
    frame_rate: float | None = None  # at which its source is to be examined

    @classmethod
    def of(cls, *scopes: DetectorSettings) -> "DetectorConfig":
        """Each setting from the first scope that gives it. Whatever is wrong with them is found now."""

        def first(name: str, default: Any = None) -> Any:
            return next((value for scope in scopes if (value := getattr(scope, name)) is not None), default)

        chooser = next((scope for scope in scopes if scope.preset or scope.model), scopes[0])
        model = chosen_model(chooser.preset, chooser.model).absolute()
        # A layout goes with the model of its own scope, or of a later one.
        layout = next(filter(None, (one.model_layout for one in scopes[: scopes.index(chooser) + 1])), None)
        scene = merged_scene(*(scope.scene for scope in scopes))
        threshold = first("threshold", DEFAULT_THRESHOLD)
        config = cls(model, first("min_height"), threshold, first("rescore", False), scene, scene.region(), layout)
        config = replace(config, provider=first("provider"), blur=first("blur", False), reuse=first("reuse", True))
        loaded = config.load()
        if config.rescore and isinstance(loaded, YoloModel):
            raise InputError(f"rescoring is for pedsight's own models, and {model.name} is none")
        if scene.track is False and scene.needs_tracks:
            raise InputError("zones, lines and vehicle need tracking, but track is false")
        return replace(config, model_layout=loaded.layout) if isinstance(loaded, YoloModel) else config  # told once

    def load(self) -> Model:
        changed_at = self.model.stat().st_ctime_ns if self.model.exists() else 0
        return _loaded(self.model, changed_at, self.min_height, self.model_layout, self.provider)

    def for_source(self, source: Source) -> "DetectorConfig":
        """With `track` settled, and what tracking needs to know of that source."""
        by_default = self.scene.needs_tracks or not source.is_photos
        scene = merged_scene(self.scene, SceneSettings(track=by_default))
        region = self.region and self.region.with_lens(None if source.rotate else source.calibration, source.name)
        rate = source.frame_rate and min(source.frame_rate, source.max_rate or math.inf)
        reuse = self.reuse and not source.is_photos
        return replace(self, scene=scene, region=region, reuse=reuse, source_name=source.name, frame_rate=rate)

    def change_detector(self, model: Model) -> ChangeDetector | None:
        return ChangeDetector(model.min_height, _MOST_IN_PARTS if model.searches_parts else 0) if self.reuse else None

    @property
    def least_tracked(self) -> float:
        """A tracker is also given doubtful detections, and takes them out again. So is blurring."""
        return min(self.threshold, LEAST_SCORE) if self.scene.track or self.blur else self.threshold

    @property
    def search_region(self) -> Region | None:
        """People must be blurred where they are of no interest, too."""
        return None if self.blur else self.region

    @property
    def least_score(self) -> float:
        """That the detector hands on. Every box is a node of the CRF, whatever the threshold."""
        return 0 if self.rescore else self.least_tracked
