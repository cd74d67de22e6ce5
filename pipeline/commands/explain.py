"""Show why a box was found or missed."""

import math
from argparse import ArgumentParser, Namespace
from itertools import islice
from pathlib import Path

from ...stream.errors import InputError
from . import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("image", type=Path, metavar="IMAGE", help="a photo, or a video with --frame")
    parser.add_argument("--box", nargs="+", required=True, metavar="X,Y,W,H", help="in pixels from the top-left corner")
    parser.add_argument("--frame", type=int, default=0, metavar="N", help="of a video, from 0")
    options.add_detector(parser)
    options.add_figure(parser)


def _box(words: list[str]) -> list[float]:
    try:
        box = [float(number) for word in words for number in word.replace(",", " ").split()]
    except ValueError:
        box = []
    if len(box) != 4 or not all(map(math.isfinite, box)) or min(box[2:]) <= 0:
        raise InputError(f"--box needs x,y,w,h with a width and height above 0, not {' '.join(words)}")
    return box


def execute(args: Namespace) -> int:
    import numpy as np

    from ...stream.sources.files import open_path
    from ..workbench.explanation import explain
    from ..workbench.saving import check_figure, save_figure
    from ..workbench.weights import by_channel, channel_names

    box, choice, source = np.array(_box(args.box)), options.chosen_detector(args), open_path(args.image)
    model = choice.load()
    check_figure(args.output, args.overwrite, [choice.model, args.image])
    capture = next(islice(source.captures(), args.frame, None), None) if args.frame >= 0 else None
    if not capture or not capture.picture:
        raise InputError(f"{args.image}: has no readable frame {args.frame}")
    explanation = explain(model, capture.picture, box, choice.threshold)
    print(explanation.verdict)
    if evidence := explanation.evidence:
        effects = model.calibration.slope * by_channel(model.features, evidence.pairs, evidence.effects)
        print("Effect of each channel on the log-odds, against a borderline person:")
        for effect, name in sorted(zip(effects, channel_names(model.features), strict=True), reverse=True):
            print(f"  {name:<20}{effect:+7.2f}")
    if args.output:
        from ..workbench.figures import explanation_figure

        save_figure(explanation_figure(model, capture.picture.bgr(), box, explanation), args.output)
    return 0
