"""A trained contrast detector and its file. docs/models.md describes the format."""

import io
import math
import zipfile
import zlib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from ...stream.errors import InputError
from ..presets import model_path
from .cells import cell_table
from .settings import Features, Search, Section
from .trees import STAGE, Trees

FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 64 * 1024**2
_MOST_ENLARGEMENT = 4  # time and memory grow with its square, and a blur finds nobody
_SURE = 12.0  # log-odds
_DTYPES = (np.int32, np.int8, np.int8, np.int32, np.uint8)


class Calibration(Section, frozen=True):
    """probability = 1 / (1 + exp(-(slope x score + bias)))"""

    slope: float = 0.001
    bias: float = 0.0

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        log_odds = self.slope * scores + self.bias
        # Past this, a float would round every probability to 1, and the scores' order would be lost.
        log_odds = np.minimum(log_odds, _SURE) + np.log1p(np.maximum(log_odds - _SURE, 0))
        return np.exp(-np.logaddexp(0, -log_odds))


class _Version(msgspec.Struct):
    format: Literal["pedsight-model"]
    version: int


class _Header(_Version, forbid_unknown_fields=True):
    kind: Literal["contrast"]
    features: Features
    search: Search
    calibration: Calibration
    card: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Model:
    features: Features
    search: Search
    trees: Trees
    # trees x leaves, uint8: how often, in 255, people who are hard to find reach each leaf
    leaf_shares: np.ndarray
    calibration: Calibration = field(default_factory=Calibration)
    card: dict[str, Any] = field(default_factory=dict)  # how it was made; detection does not read it

    def save(self, path: Path) -> None:
        """The same model always gives the same bytes."""
        header = _Header(
            "pedsight-model", FORMAT_VERSION, "contrast", self.features, self.search, self.calibration, self.card
        )
        members = {"header.json": msgspec.json.format(msgspec.json.encode(header))}
        for name, array in (self.trees._asdict() | {"leaf_shares": self.leaf_shares}).items():
            np.save(buffer := io.BytesIO(), array)
            members[f"{name}.npy"] = buffer.getvalue()
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in members.items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)

    @classmethod
    def load(cls, path: Path) -> "Model":
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                    raise ValueError(f"larger than {MAX_UNPACKED_BYTES // 1024**2} MB")
                text = archive.read("header.json")
                if (version := msgspec.json.decode(text, type=_Version).version) != FORMAT_VERSION:
                    raise InputError(f"{path}: model format {version} needs a later pedsight")
                header = msgspec.json.decode(text, type=_Header)
                arrays = [np.load(io.BytesIO(archive.read(f"{name}.npy"))) for name in (*Trees._fields, "leaf_shares")]
            trees, leaf_shares = Trees(*arrays[:-1]), arrays[-1]
            _check(trees, leaf_shares, header.features)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror or error}") from None
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError, MemoryError) as error:
            raise InputError(f"{path}: not a pedsight model, or damaged ({error})") from None
        return cls(header.features, header.search, trees, leaf_shares, header.calibration, header.card)


def load_model(model: str | Path, min_height: float | None = None) -> Model:
    """A preset or a model file, set to search from `min_height` if that is given."""
    loaded = Model.load(model_path(model))
    if min_height is None:
        return loaded
    least = loaded.features.person_height / _MOST_ENLARGEMENT
    if not least <= min_height < math.inf:
        raise InputError(f"min-height must be {least:g} px or more for this model, not {min_height:g}")
    return replace(loaded, search=msgspec.structs.replace(loaded.search, min_height=float(min_height)))


def _check(trees: Trees, leaf_shares: np.ndarray, features: Features) -> None:
    """The kernels trust these arrays, and check no bounds."""
    count, nodes = trees.thresholds.shape
    shapes = ((count, nodes, 2), (count, nodes), (count, nodes + 1), (count / STAGE,), (count, nodes + 1))
    for array, shape, dtype in zip((*trees, leaf_shares), shapes, _DTYPES, strict=True):
        if array.shape != shape or array.dtype != dtype or not array.flags.c_contiguous:
            raise ValueError("its arrays do not fit together")
    if not count or nodes not in (3, 7) or trees.thresholds.max() == 127:
        raise ValueError("its trees are not of a known form")
    if trees.pairs.min() < 0 or trees.pairs.max() >= len(cell_table(features).places):
        raise ValueError("its trees read cells outside the window")
