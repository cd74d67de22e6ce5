"""What carries state from one frame of a source to the next, such as a tracker."""

from typing import Protocol

from .messages import Frame
from .picture import Picture
from .records import Record


class Follower(Protocol):
    """Called in the supervisor with each examined frame, in order, so that a worker's death costs it nothing."""

    def follow(self, frame: Frame, picture: Picture) -> list[Record]:
        """May change the frame's `detections` and `answers`. Returns events, each with at least the key `event`."""
        ...

    def finish(self) -> list[Record]:
        """The last events."""
        ...
