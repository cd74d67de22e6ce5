"""Four clips that have no labels. What counts as right in each was read off its frames."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from pedsight.pipeline import Detector

HEAD = (
    "at the default settings",
    "doorway: found, %",
    "tracks on crockery",
    "on an untouched bottle",
    "room: tracks",
    "that end at its exit",
)
_BETWEEN_THE_THREE = (168, 278)  # x, in doorway.mp4
_CROCKERY_ENDS = 240  # x, in shop.mp4: the customers keep to the right of it
_HANDS_END = 80  # y, in bottles.mp4: hands come from above, and the bottles stand lower
_EXIT = 750  # x, in room.mp4: all six visitors leave to the right


def _tracks(detector: Detector, clip: Path) -> list[np.ndarray]:
    """Each one's corners, frame by frame."""
    corners = defaultdict(list)
    for frame in detector.track(clip):
        for track, box in zip(frame.tracks, frame.xyxy, strict=True):
            corners[track].append(box)
    return [np.array(boxes) for track, boxes in corners.items() if track > 0]


def indoor_figures(shared: Path, detector: Detector) -> tuple[object, ...]:
    clips = shared / "data/clips"
    middles = (frame.xyxy[:, ::2].mean(axis=1) for frame in detector.track(clips / "doorway.mp4"))
    found = np.mean([len(set(np.digitize(one, _BETWEEN_THE_THREE))) / 3 for one in middles])
    shop, bottles, room = (_tracks(detector, clips / f"{name}.mp4") for name in ("shop", "bottles", "room"))
    return (
        f"{100 * found:.0f}",
        sum((track[:, ::2].mean(axis=1) < _CROCKERY_ENDS).any() for track in shop),
        sum((track[:, 1] > _HANDS_END).any() for track in bottles),
        len(room),
        sum(track[-1, 2] > _EXIT for track in room),
    )
