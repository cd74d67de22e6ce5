"""Loads the training pictures into memory, and holds some back."""

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..benchmark.datasets import Dataset, Labels

log = logging.getLogger(__name__)

MAX_PICTURE_BYTES = 4 * 1024**3
_RUNS_HELD_BACK = 4


class Scene(NamedTuple):
    bgr: np.ndarray
    labels: Labels
    # Sets leave out people under some size. Smaller windows are not known to be empty, so they are no negatives.
    labelled_from: float
    held_back: bool
    weight: int = 1  # of its people


def chosen_pictures(dataset: Dataset, frame_step: int) -> list[int]:
    return list(range(0, len(dataset.labels), frame_step if dataset.is_video else 1))


def load_scenes(
    datasets: Sequence[Dataset],
    weights: Mapping[str, int],
    frame_step: int,
    held_back: float,
    on_picture: Callable[[], None],
) -> list[Scene]:
    scenes, room = [], MAX_PICTURE_BYTES
    for position, dataset in enumerate(sorted(datasets, key=lambda dataset: len(chosen_pictures(dataset, frame_step)))):
        heights = np.concatenate([boxes[:, 3] for one in dataset.labels for boxes in (one.people, one.ignored)])
        labelled_from = float(np.percentile(heights, 5)) if len(heights) else 0.0
        indices = chosen_pictures(dataset, frame_step)
        allowance, used, taken = room / (len(datasets) - position), 0, 0
        for seen, (labels, picture) in enumerate(dataset.pictures(indices)):
            on_picture()
            # A set that is too large is thinned evenly; half of the allowance is free, for pictures of mixed sizes.
            if used > allowance * (0.5 + 0.5 * seen / len(indices)):
                continue
            # Runs of neighbours are held back, since a sequence's neighbours show the same people.
            is_held_back = (seen + 1) / len(indices) * _RUNS_HELD_BACK % 1 > 1 - held_back or seen == len(
                indices
            ) - 1 > 0
            scenes.append(Scene(picture.bgr(), labels, labelled_from, is_held_back, weights.get(dataset.name, 1)))
            used, taken = used + scenes[-1].bgr.nbytes, taken + 1
        room -= used
        if taken < len(indices):
            log.warning("%s: using %d of %d pictures, to stay within memory", dataset.name, taken, len(indices))
    return scenes
