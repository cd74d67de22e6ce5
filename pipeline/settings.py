"""The settings of a run, from a config file and the command line. docs/run.md lists them."""

import difflib
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct, field

from ..stream.errors import InputError
from ..stream.sinks.clips import ClipSettings
from ..stream.sources.settings import SourceSettings
from .scene.settings import SceneSettings

MAX_CONFIG_BYTES = 1024**2
Probability = Annotated[float, Meta(ge=0, le=1)]
T = TypeVar("T", bound=Struct)


class CameraSettings(SourceSettings, frozen=True):
    """A source, and those settings of the run that it has its own values for."""

    preset: str | None = None
    model: str | None = None
    min_height: float | None = None
    threshold: Probability | None = None
    rescore: bool | None = None
    scene: SceneSettings = field(default_factory=SceneSettings)


class RunSettings(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    version: Literal[1] = 1
    sources: Annotated[list[CameraSettings], Meta(max_length=64)] = []
    outputs: list[str] = []
    preset: str | None = None
    model: str | None = None
    min_height: float | None = None
    threshold: Probability | None = None
    rescore: bool | None = None
    scene: SceneSettings = field(default_factory=SceneSettings)
    layout: Literal["staged", "fused"] = "staged"
    workers: Annotated[int, Meta(ge=1, le=64)] | None = None
    max_frames: Annotated[int, Meta(ge=1)] | None = None
    segment_seconds: Annotated[float, Meta(ge=1)] = 60
    clips: ClipSettings | None = None
    overwrite: bool = False


def read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_CONFIG_BYTES + 1)
        if len(content) > MAX_CONFIG_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_CONFIG_BYTES // 1024**2} MB")
        return tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML in UTF-8: {error}") from None


def checked(table: dict[str, Any], kind: type[T], origin: object = None) -> T:
    """Settings from a table, or an error that names the wrong one."""
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$.")
        if unknown := re.search("unknown field `(.*)`", problem):
            near = difflib.get_close_matches(unknown[1].lower(), _names(msgspec.inspect.type_info(kind)), 1)
            problem = f"unknown setting {unknown[1]!r}" + "".join(f" (did you mean {name!r}?)" for name in near)
        raise InputError(": ".join(str(part) for part in (origin, place.rstrip("`"), problem) if part)) from None


def _names(kind: Any) -> list[str]:
    """Of every setting in a type, however deep."""
    inner = [*getattr(kind, "types", ()), *filter(None, [getattr(kind, "item_type", None)])]
    own = [name for one in getattr(kind, "fields", ()) for name in (one.name, *_names(one.type))]
    return own + [name for one in inner for name in _names(one)]


def read_config(path: Path | None) -> dict[str, Any]:
    """A checked table, in which a calibration file is found from the config's own folder."""
    table = read_toml(path) if path else {}
    checked(table, RunSettings, path)
    for scope in (table, *table.get("sources", ())):
        if path and "calibration" in (ground := scope.get("scene", {}).get("ground", {})):
            ground["calibration"] = str(path.absolute().parent / ground["calibration"])
    return table
