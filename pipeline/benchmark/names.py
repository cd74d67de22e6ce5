"""Finds the image that a label or a detection means."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath

from ...stream.errors import InputError
from ...stream.sources.images import IMAGE_SUFFIXES
from .text import quoted


def _without_suffix(name: str) -> str:
    stem, _, suffix = name.rpartition(".")
    return stem if f".{suffix.lower()}" in IMAGE_SUFFIXES else name


def _loose(name: str) -> str:
    """Ignores the folder and suffix, and what a spreadsheet does to a number: 007 and 7.0 are 7."""
    stem = _without_suffix(PurePosixPath(name).name)
    whole = re.fullmatch(r"(\d+)([.,]0{1,2})?", stem)
    return whole[1].lstrip("0") if whole else stem


class ImageIndex:
    """Positions by name. A name may differ in folder or suffix, as long as it fits one image only."""

    def __init__(self, names: Iterable[str]) -> None:
        self._exact: dict[str, int] = {}
        self._by_stem: dict[str, list[int]] = defaultdict(list)
        self._loose: dict[str, list[int]] = defaultdict(list)
        for position, name in enumerate(names):
            self._exact[name] = position
            self._by_stem[_without_suffix(name)].append(position)
            self._loose[_loose(name)].append(position)

    def find(self, name: str, where: str) -> int | None:
        if name in self._exact:
            return self._exact[name]
        name = name.replace("\\", "/")
        for exact in (name, PurePosixPath(name).name):
            if exact in self._exact:
                return self._exact[exact]
        fits = self._by_stem.get(_without_suffix(name)) or self._loose.get(_loose(name), [])
        if len(fits) > 1:
            raise InputError(f"{where}: {quoted(name)} fits {len(fits)} images of the set; give its full name")
        return fits[0] if fits else None
