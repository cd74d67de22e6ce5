"""Opens a data set in whichever format it has."""

from pathlib import Path

from ...stream.errors import InputError
from ...stream.sources.images import Images, is_image
from .dataset import Dataset
from .footage import Shot, shots_in
from .formats import boxes_csv
from .labels import Labels

__all__ = ["Dataset", "Labels", "open_dataset", "open_negatives"]


def open_dataset(path: Path, person_class: str | None = None) -> Dataset:
    found = boxes_csv.find(path)
    if found is None:
        raise InputError(f"{path}: found no labels")
    dataset = boxes_csv.read(found, person_class)
    dataset.check_pictures()
    return dataset


def open_negatives(path: Path) -> Dataset:
    """A folder of images, a photo or a video with nobody in it."""
    is_video = not (path.is_dir() or is_image(path))
    shots = shots_in(path) if is_video else [Shot(photo) for photo in Images(path).paths]
    return Dataset(path.resolve().name, [Labels.from_marks(shot.name) for shot in shots], shots, is_video=is_video)
