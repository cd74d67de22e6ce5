"""How one source is to be examined."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..stream.errors import InputError
from ..stream.sources.base import Source
from .following import DetectionFollower
from .model import Model, load_model
from .presets import DEFAULT_THRESHOLD, chosen_model
from .scene.region import Region
from .scene.scene import Scene
from .scene.settings import SceneSettings, scene_of
from .scene.tracker import LEAST_SCORE


@dataclass(frozen=True)
class Choice:
    """Small, so that it can be sent to a process, which loads the model for itself."""

    model: Path
    min_height: float | None
    threshold: float
    rescore: bool = False
    scene: SceneSettings = field(default_factory=SceneSettings)
    region: Region | None = None  # of that scene, with its calibration file read

    @classmethod
    def of(cls, own: Any, general: Any) -> "Choice":
        """From two places that have the detector's settings, such as the command line and a config; `own` prevails."""

        def setting(name: str, default: Any = None) -> Any:
            return next((value for one in (own, general) if (value := getattr(one, name, None)) is not None), default)

        chooser = own if own.preset or own.model else general
        model = chosen_model(chooser.preset, chooser.model).absolute()
        return cls(model, setting("min_height"), setting("threshold", DEFAULT_THRESHOLD), setting("rescore", False))

    def load(self) -> Model:
        if not 0 <= self.threshold <= 1:
            raise InputError(f"threshold must be a probability from 0 to 1, not {self.threshold}")
        model = load_model(self.model, self.min_height)
        if self.rescore and "verify" not in model.stages:
            raise InputError(f"rescoring needs a verifier's features, as `accurate` has; {self.model.name} has none")
        return model

    def within(self, scene: SceneSettings) -> "Choice":
        if scene.track is False and scene.needs_tracks:
            raise InputError("zones, lines and vehicle need tracking, but track is false")
        return replace(self, scene=scene, region=Region.of(scene))

    def for_source(self, source: Source) -> "Choice":
        """With `track` settled."""
        by_default = self.scene.needs_tracks or not source.is_photos
        return replace(self, scene=scene_of(self.scene, SceneSettings(track=by_default)))

    def follower(self) -> DetectionFollower | None:
        scene = Scene(self.scene, self.threshold) if self.scene.track else None
        return DetectionFollower(self.rescore, self._least_followed, scene) if scene or self.rescore else None

    @property
    def _least_followed(self) -> float:
        """A tracker is also given doubtful detections, and takes them out again."""
        return min(self.threshold, LEAST_SCORE) if self.scene.track else self.threshold

    @property
    def least_score(self) -> float:
        """That the detector hands on. Every box is a node of the CRF, whatever the threshold."""
        return 0 if self.rescore else self._least_followed
