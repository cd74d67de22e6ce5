"""Which detector a command was asked for."""

from dataclasses import dataclass
from pathlib import Path

from ..stream.errors import InputError
from .contrast.model import Model, load_model


@dataclass(frozen=True)
class Choice:
    """Small, so that it can be sent to a process, which loads the model for itself."""

    model: Path
    min_height: float | None
    threshold: float

    def load(self) -> Model:
        if not 0 <= self.threshold <= 1:
            raise InputError(f"threshold must be a probability from 0 to 1, not {self.threshold}")
        return load_model(self.model, self.min_height)
