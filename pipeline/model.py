"""What every kind of detector has in common, and its file. docs/models.md describes the format."""

import io
import math
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar, Literal, Self

import msgspec
import numpy as np

from ..stream.errors import InputError
from .presets import model_path
from .scene.region import Region
from .steps import Steps

FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 64 * 1024**2
_MOST_ENLARGEMENT = 4  # time and memory grow with its square, and a blur finds nobody

Arrays = Mapping[str, np.ndarray]


class Model(ABC):
    """Holds no working memory and loads no kernel: `steps` does that."""

    # The stages that `run` gives a process, and each one's rough share of the time.
    stages: ClassVar[Mapping[str, float]]

    @property
    @abstractmethod
    def min_height(self) -> float:
        """Of the smallest person searched for, in pixels."""

    @abstractmethod
    def searching_from(self, min_height: float) -> Self: ...

    @abstractmethod
    def steps(self, region: Region | None = None, threads: int = 1) -> Steps: ...


def checked_height(min_height: float, person_height: float) -> float:
    """For a model of people who are `person_height` tall."""
    least = person_height / _MOST_ENLARGEMENT
    if not least <= min_height < math.inf:
        raise InputError(f"min-height must be {least:g} px or more for this model, not {min_height:g}")
    return float(min_height)


class Header(msgspec.Struct, kw_only=True):
    format: Literal["pedsight-model"]
    version: int
    kind: str = ""


def write_model(path: Path, kind: str, settings: Mapping[str, object], arrays: Arrays) -> None:
    """The same model always gives the same bytes."""
    header = msgspec.structs.asdict(Header(format="pedsight-model", version=FORMAT_VERSION, kind=kind)) | dict(settings)
    members = {"header.json": msgspec.json.format(msgspec.json.encode(header))}
    for name, array in arrays.items():
        np.save(buffer := io.BytesIO(), array)
        members[f"{name}.npy"] = buffer.getvalue()
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


def check_arrays(arrays: Arrays, expected: Mapping[str, tuple[tuple[float, ...], type[np.generic]]]) -> None:
    """`expected` has each one's shape and type. The kernels trust these arrays, and check no bounds."""
    for name, (shape, dtype) in expected.items():
        array = arrays[name]
        if array.shape != shape or array.dtype != dtype or not array.flags.c_contiguous or not np.isfinite(array).all():
            raise ValueError("its arrays do not fit together")


def load_model(model: str | Path, min_height: float | None = None) -> Model:
    """A preset, one of our model files or a user's ONNX file, set to search from `min_height` if that is given."""
    path = model_path(model)
    try:
        loaded = _read(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError, MemoryError) as error:
        raise InputError(f"{path}: not a pedsight model, or damaged ({error})") from None
    return loaded if min_height is None else loaded.searching_from(min_height)


def _read(path: Path) -> Model:
    # Each kind imports this module for its base class.
    from .contrast.model import ContrastModel
    from .hough.model import HoughModel
    from .neural.model import VerifiedModel
    from .neural.yolo import YoloModel

    if path.suffix.lower() == ".onnx":
        return YoloModel.read(path)
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise ValueError(f"larger than {MAX_UNPACKED_BYTES // 1024**2} MB")
        text = archive.read("header.json")
        header = msgspec.json.decode(text, type=Header)
        kinds = {"contrast": ContrastModel, "verified": VerifiedModel, "hough": HoughModel}
        if header.version != FORMAT_VERSION:
            raise InputError(f"{path}: model format {header.version} needs a later pedsight")
        if header.kind not in kinds:
            raise InputError(f"{path}: a model of kind {header.kind!r} needs a later pedsight")
        names = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
        arrays = {name: np.load(io.BytesIO(archive.read(f"{name}.npy"))) for name in names}
    return kinds[header.kind].read(text, arrays)
