"""The detectors that ship with the product."""

from pathlib import Path

from ..stream.errors import InputError

PRESETS = ("accurate", "fast", "paper", "hough")
DEFAULT_PRESET = "accurate"
DEFAULT_THRESHOLD = 0.5
_FOLDER = Path(__file__).parent / "models"


def preset_file(name: str, suffix: str) -> Path:
    """A preset's model (.npz), training recipe (.toml) or card (.md)."""
    if name not in PRESETS:
        raise InputError(f"unknown preset {name!r}; choose from {', '.join(PRESETS)}")
    return _FOLDER / f"{name}{suffix}"


def model_path(model: str | Path) -> Path:
    """Text is a preset's name unless it looks like a path."""
    if isinstance(model, str) and Path(model).stem == model and not (model not in PRESETS and Path(model).is_file()):
        return preset_file(model, ".npz")
    return Path(model)


def chosen_model(preset: str | None, model: str | Path | None) -> Path:
    if preset and model:
        raise InputError("choose a preset or a model, not both")
    return Path(model) if model else preset_file(preset or DEFAULT_PRESET, ".npz")
