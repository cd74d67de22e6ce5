"""How one source is to be examined."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from ..stream.errors import InputError
from ..stream.sources.base import Source
from .contrast.model import Model, load_model
from .scene.following import SceneFollower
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
    scene: SceneSettings = field(default_factory=SceneSettings)
    region: Region | None = None  # of that scene, with its calibration file read

    def load(self) -> Model:
        if not 0 <= self.threshold <= 1:
            raise InputError(f"threshold must be a probability from 0 to 1, not {self.threshold}")
        return load_model(self.model, self.min_height)

    def within(self, scene: SceneSettings) -> "Choice":
        if scene.track is False and scene.needs_tracks:
            raise InputError("zones, lines and vehicle need tracking, but track is false")
        return replace(self, scene=scene, region=Region.of(scene))

    def for_source(self, source: Source) -> "Choice":
        """With `track` settled."""
        by_default = self.scene.needs_tracks or not source.is_photos
        return replace(self, scene=scene_of(self.scene, SceneSettings(track=by_default)))

    def follower(self) -> SceneFollower | None:
        return SceneFollower(Scene(self.scene, self.threshold)) if self.scene.track else None

    @property
    def least_score(self) -> float:
        """A tracker is also given doubtful detections, and takes them out again."""
        return min(self.threshold, LEAST_SCORE) if self.scene.track else self.threshold
