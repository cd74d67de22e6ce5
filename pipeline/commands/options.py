"""Options that several commands share."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from ..presets import DEFAULT_PRESET, DEFAULT_THRESHOLD, PRESETS, chosen_model

if TYPE_CHECKING:
    from ..choice import Choice


def add_model(parser: ArgumentParser, meaning: str = "a model made by `pedsight train`") -> None:
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--preset", metavar="NAME", help=f"{', '.join(PRESETS)} (default: {DEFAULT_PRESET})")
    which.add_argument("--model", metavar="FILE", help=meaning)


def add_detector(parser: ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument(
        "--min-height",
        type=float,
        metavar="PX",
        help="smallest person searched for (default: the model's, 50 for fast)",
    )
    parser.add_argument(
        "--threshold", type=float, metavar="P", help=f"least probability reported (default: {DEFAULT_THRESHOLD})"
    )


def chosen_detector(args: Namespace) -> "Choice":
    """From the options of `add_detector`."""
    from ..choice import Choice

    threshold = DEFAULT_THRESHOLD if args.threshold is None else args.threshold
    return Choice(chosen_model(args.preset, args.model).absolute(), args.min_height, threshold)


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
