"""Options that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from fractions import Fraction
from pathlib import Path
from typing import Any, get_args

from ...stream.sources.settings import Rotation, SourceSettings
from ..core.settings import checked
from ..neural.yolo import LAYOUTS
from ..registry import DEFAULT_PRESET, DEFAULT_THRESHOLD, PRESETS
from ..runtime.config import RunSettings, camera_tables, read_config
from ..runtime.detector_config import DetectorConfig, DetectorSettings

_ANY_MODEL = "made by `pedsight train`, or a YOLO detector's .onnx file"


def add_model(parser: ArgumentParser, meaning: str = _ANY_MODEL, default: str = DEFAULT_PRESET) -> None:
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--preset", metavar="NAME", help=f"{', '.join(PRESETS)} (default: {default})")
    which.add_argument("--model", metavar="FILE", help=meaning)
    if meaning == _ANY_MODEL:
        add_model_layout(parser)


def add_model_layout(parser: ArgumentParser) -> None:
    meaning = f"how to read an .onnx file that cannot be told by trying it: {', '.join(LAYOUTS)}"
    parser.add_argument("--model-layout", metavar="NAME", help=meaning)


def add_min_height(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--min-height",
        type=float,
        metavar="PX",
        help="smallest person searched for (default: 50; 96 for paper, 100 for hough)",
    )


def add_detector(parser: ArgumentParser) -> None:
    add_model(parser)
    add_min_height(parser)
    parser.add_argument(
        "--provider",
        metavar="NAME",
        help="run networks on an onnxruntime provider: cuda, tensorrt, openvino, coreml, cpu",
    )
    parser.add_argument(
        "--threshold", type=float, metavar="P", help=f"least probability reported (default: {DEFAULT_THRESHOLD})"
    )


def add_rescore(parser: ArgumentParser, among: str = "of a folder of photos, or of a video's last frames") -> None:
    meaning = f"let boxes that look alike correct each other's scores, among those {among} (a CRF)"
    parser.add_argument("--rescore", action="store_true", default=None, help=meaning)


def add_blur(parser: ArgumentParser) -> None:
    parser.add_argument("--blur", action="store_true", default=None, help="hide people in every picture that leaves")


def add_reuse(parser: ArgumentParser) -> None:
    meaning = "search all of every frame of a video, and not only what has changed"
    parser.add_argument("--no-reuse", action="store_false", dest="reuse", default=None, help=meaning)


def add_config(parser: ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, metavar="FILE.toml", help="settings; the command line overrides them")


def detector_settings(args: Namespace) -> DetectorSettings:
    """Those that the command line gives."""

    given = {name: value for name, value in vars(args).items() if name in DetectorSettings.__dataclass_fields__}
    return checked(given, DetectorSettings)


def given(args: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(args, name)) is not None and value is not False}


def _rate(text: str) -> float:
    try:
        return float(Fraction(text))
    except (ValueError, ZeroDivisionError, OverflowError):
        raise ArgumentTypeError(f"must be a number of frames a second, such as 15 or 1/3, not {text!r}") from None


def add_footage(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--rotate", type=int, choices=get_args(Rotation), help="turn the pictures clockwise, on top of any tag"
    )
    parser.add_argument(
        "--rate", type=_rate, metavar="FPS", help="the rate that a time-lapse or a raw stream was really taken at"
    )
    parser.add_argument("--max-rate", type=_rate, metavar="FPS", help="examine at most so many frames a second")


def detector_config(args: Namespace) -> DetectorConfig:
    return DetectorConfig.of(detector_settings(args))


def file_settings(args: Namespace, path: Path, config_file: Path | None) -> tuple[DetectorConfig, SourceSettings]:
    """From the command line, and from what a config says of that source and of all."""
    table = read_config(config_file)
    source = (
        {"rotate": table.get("rotate")}
        | camera_tables(table, [str(path)])[0]
        | given(args, "rotate", "rate", "max_rate")
    )
    settings = checked(table | {"sources": [source | {"address": str(path), "name": None}]}, RunSettings)
    return DetectorConfig.of(detector_settings(args), *settings.sources, settings), settings.sources[0]


def add_person_class(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--person-class",
        metavar="CLASS[,CLASS...]",
        help="the labels' name or number for people (default: the class named person or pedestrian)",
    )


def add_output(parser: ArgumentParser, metavar: str, meaning: str) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar=metavar, help=meaning)
    add_overwrite(parser)


def add_overwrite(parser: ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace outputs that exist")


def add_figure(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, metavar="FILE.png", help="also draw the figure (.png, .pdf, .svg)")
    add_overwrite(parser)
