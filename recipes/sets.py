"""Writes a labelled set that `pedsight train` reads."""

import csv
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np


class Example(NamedTuple):
    name: str
    picture: np.ndarray | Path  # a file is copied as it is
    people: np.ndarray
    ignored: np.ndarray
    visible: np.ndarray | None = None


def write_set(folder: Path, examples: Iterable[Example]) -> None:
    """A set that is there already is kept; boxes.csv comes last, so a set that has it is whole."""
    if (folder / "boxes.csv").exists():
        return
    (folder / "images").mkdir(parents=True, exist_ok=True)
    rows: list[tuple[object, ...]] = [("image", "x", "y", "w", "h", "ignore", "visible")]
    for name, picture, people, ignored, visible in examples:
        if isinstance(picture, Path):
            shutil.copyfile(picture, folder / "images" / name)
        else:
            cv2.imwrite(str(folder / "images" / name), picture, (cv2.IMWRITE_JPEG_QUALITY, 93))
        shares = [""] * len(people) if visible is None else visible.round(2)
        rows += [(name, *box.round(1), 0, share) for box, share in zip(people, shares, strict=True)]
        rows += [(name, *box.round(1), 1, "") for box in ignored if box[2:].min() >= 1]
    with (folder / "boxes.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    print(f"{folder}: {len(rows) - 1} boxes", flush=True)
