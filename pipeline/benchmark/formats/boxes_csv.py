"""Our own CSV: image,x,y,w,h, with optional ignore and visible columns."""

import math
from pathlib import Path

from ....stream.errors import InputError
from ..dataset import Dataset
from ..labels import Labels, Mark
from ..names import ImageIndex
from ..tables import Row, read_table
from ..text import quoted
from .layout import shots_beside

_YES = {"1", "1.0", "1,0", "true", "yes"}
_NO = {"", "0", "0.0", "0,0", "false", "no"}


def find(path: Path) -> Path | None:
    found = path / "boxes.csv" if path.is_dir() else path
    return found if found.suffix.lower() in (".csv", ".tsv") and found.exists() else None


def read(path: Path, person_class: str | None) -> Dataset:
    rows = read_table(path, required=("image", *"xywh"), numeric=(*"xywh", "visible"))
    shots = shots_beside(path, path.parent)
    if not shots:
        raise InputError(f"{path}: found no images/ folder, photos, video or frames.txt beside it")
    index = ImageIndex(shot.name for shot in shots)
    marks: list[list[Mark]] = [[] for _ in shots]
    for row in rows:
        position = index.find(row.image(), row.where)
        if position is None:
            raise InputError(f"{row.where}: the set has no image or frame {quoted(row.image())}")
        if any(row[column] for column in "xywh"):
            marks[position].append(_mark(row))
    labels = [Labels.from_marks(shot.name, found) for shot, found in zip(shots, marks, strict=True)]
    return Dataset(path.resolve().parent.name, labels, shots, [path], is_video=shots[0].frame is not None)


def _mark(row: Row) -> Mark:
    ignore = row["ignore"].lower()
    if ignore not in _YES | _NO:
        raise InputError(f"{row.where}: ignore must be 0 or 1, not {quoted(row['ignore'])}")
    x, y, w, h = (row.number(column) for column in "xywh")
    return Mark((x, y, w, h), row.where, ignore in _YES, row.number("visible") if row["visible"] else math.nan)
