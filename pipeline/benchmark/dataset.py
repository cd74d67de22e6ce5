"""Labels together with their pictures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

from ...stream.errors import InputError
from ...stream.picture import Picture
from .footage import Shot, read_shots
from .labels import Labels


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    labels: list[Labels]  # one for every image or frame, with or without people, in order
    shots: list[Shot]  # the picture of each
    label_files: list[Path] = field(default_factory=list)
    is_video: bool = False  # neighbours are near copies, even where each frame is a file

    def pictures(self, indices: Sequence[int] | None = None) -> Iterator[tuple[Labels, Picture]]:
        chosen = self if indices is None else self.subset(indices)
        return zip(chosen.labels, read_shots(chosen.shots), strict=True)

    def subset(self, indices: Sequence[int]) -> "Dataset":
        if any(before >= after for before, after in pairwise([-1, *indices])):
            raise ValueError("indices must ascend from 0 or more")
        return replace(self, labels=[self.labels[i] for i in indices], shots=[self.shots[i] for i in indices])

    def missing_picture(self) -> Path | None:
        return next((path for path in dict.fromkeys(shot.path for shot in self.shots) if not path.is_file()), None)

    def check_pictures(self) -> None:
        if missing := self.missing_picture():
            raise InputError(f"{missing}: no such file, but {self.name} has labels for it")

    def files(self) -> set[Path]:
        """Everything that is read, so that no output replaces it."""
        return {*self.label_files, *(shot.path for shot in self.shots)}
