"""A scene as the stream's follower."""

import numpy as np

from ...stream.messages import Frame
from ...stream.picture import Picture
from ...stream.records import Record
from ..detections import Detections
from .scene import Scene


class SceneFollower:
    def __init__(self, scene: Scene) -> None:
        self._scene, self.finish = scene, scene.finish

    def follow(self, frame: Frame, picture: Picture) -> list[Record]:
        rows = np.array([list(box.values()) for box in frame.detections or ()]).reshape(-1, 5)
        frame.answers = self._scene.update(picture, Detections(rows[:, :4], rows[:, 4]), frame.time)
        frame.detections = frame.answers.pop("detections")
        return frame.answers.pop("events")
