"""A cascade that proposes boxes, and a small network that verifies and corrects them."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import msgspec
import numpy as np

from ...stream.errors import InputError
from ..contrast.model import ContrastHeader, ContrastModel
from ..model import Arrays, Model, check_arrays, write_model
from ..probability import Calibration
from ..scene.region import Region
from .settings import Verifier

if TYPE_CHECKING:
    from .steps import VerifiedSteps


class _Header(ContrastHeader):
    verifier: Verifier
    verified_calibration: Calibration
    verified_card: dict[str, Any]


class Memory(NamedTuple):
    """For adapting to a scene. All float32, over the deep features."""

    people_mean: np.ndarray
    people_covariance: np.ndarray
    correction: np.ndarray  # (a box's features - the mean) . this is added to its score

    @classmethod
    def blank(cls, size: int) -> "Memory":
        return cls(np.zeros(size, np.float32), np.eye(size, dtype=np.float32), np.zeros(size, np.float32))


@dataclass(frozen=True, eq=False)
class VerifiedModel(Model):
    stages: ClassVar = {"channels": 1, "score": 1, "nms": 0, "verify": 1}

    cascade: ContrastModel
    verifier: Verifier
    network: bytes  # ONNX: uint8 crops in; `crops.OUTPUTS` numbers and the deep features of each out
    memory: Memory
    calibration: Calibration = field(default_factory=lambda: Calibration(slope=1))
    card: dict[str, Any] = field(default_factory=dict)

    @property
    def min_height(self) -> float:
        return self.cascade.min_height

    def searching_from(self, min_height: float) -> Self:
        return replace(self, cascade=self.cascade.searching_from(min_height))

    def steps(self, region: Region | None = None, threads: int = 1) -> "VerifiedSteps":
        from .steps import VerifiedSteps  # numba is slow to import

        return VerifiedSteps(self, region, threads)

    def save(self, path: Path) -> None:
        settings, arrays = self.cascade.contents()
        settings |= {"verifier": self.verifier, "verified_calibration": self.calibration, "verified_card": self.card}
        write_model(
            path,
            "verified",
            settings,
            arrays | self.memory._asdict() | {"network": np.frombuffer(self.network, np.uint8)},
        )

    @classmethod
    def read(cls, text: bytes, arrays: Arrays) -> Self:
        header = msgspec.json.decode(text, type=_Header)
        cascade, network = ContrastModel.of(header, arrays), arrays["network"].tobytes()
        size, memory = arrays["correction"].size, Memory(*(arrays[name] for name in Memory._fields))
        shapes = zip(Memory._fields, ((size,), (size, size), (size,)), strict=True)
        check_arrays(arrays, {name: (shape, np.float32) for name, shape in shapes})
        return cls(cascade, header.verifier, network, memory, header.verified_calibration, header.verified_card)


def cascade_of(model: Model, name: object) -> ContrastModel:
    if isinstance(model, VerifiedModel):
        return model.cascade
    if not isinstance(model, ContrastModel):
        raise InputError(f"{name}: has no cascade of trees, as accurate, fast and paper do")
    return model
