"""What is done to a source's detections in order, frame after frame: rescoring, then tracking."""

from ..stream.messages import Frame
from ..stream.picture import Picture
from ..stream.records import Record
from .neural.rescoring import WindowRescorer
from .results import put_in, taken_from
from .scene.scene import Scene


class DetectionFollower:
    def __init__(self, rescore: bool, least_score: float, scene: Scene | None) -> None:
        self._rescorer, self._least_score, self._scene = WindowRescorer() if rescore else None, least_score, scene

    def follow(self, frame: Frame, picture: Picture) -> list[Record]:
        if self._rescorer:
            put_in(frame, self._rescorer.rescored(taken_from(frame)).at_least(self._least_score))
        if not self._scene:
            return []
        frame.answers = self._scene.update(picture, taken_from(frame), frame.time)
        frame.detections = frame.answers.pop("detections")
        return frame.answers.pop("events")

    def finish(self) -> list[Record]:
        return self._scene.finish() if self._scene else []
