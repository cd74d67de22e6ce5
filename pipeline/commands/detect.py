"""Find pedestrians in an image, a folder of images or a video, in one process, and write a CSV file."""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path

from ...stream.errors import InputError, PedsightError
from ..presets import DEFAULT_THRESHOLD, chosen_model
from . import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="INPUT")
    options.add_output(parser, "FILE.csv", "gets the columns image, x, y, w, h, score")
    options.add_detector(parser)


def execute(args: Namespace) -> int:
    from ...stream.outputs import check_output
    from ...stream.privacy import shown
    from ...stream.sinks.text import BOX_COLUMNS, LineFile, csv_lines
    from ...stream.sources.files import open_path
    from ..detector import Detector
    from ..results import as_records
    from ..terminal import tasks

    source, model = open_path(args.input), chosen_model(args.preset, args.model)
    check_output(args.output, args.overwrite, [model], [source])
    if args.output.suffix.lower() != ".csv":
        raise InputError(f"{args.output}: detect writes .csv files; `pedsight run` has other outputs")
    threshold = DEFAULT_THRESHOLD if args.threshold is None else args.threshold
    detector = Detector.load(model, min_height=args.min_height, threshold=threshold)
    frames = boxes = 0
    with closing(LineFile(args.output, csv_lines([("image", *BOX_COLUMNS)]))) as file, tasks(announce=False) as begin:
        advance = begin(source.name, source.frame_count)
        for index, capture in enumerate(source.captures()):
            found = as_records(detector.detect(capture.picture)) if capture.picture else []
            image = shown(capture.image) if capture.image else index
            try:
                file.write(csv_lines((image, *box.values()) for box in found))
            except OSError as error:
                raise PedsightError(f"{args.output}: {error.strerror}") from None
            frames, boxes = frames + 1, boxes + len(found)
            advance()
    print(f"{source.name}: {frames} frames, {boxes} detections, in {args.output}", file=sys.stderr)
    return 0
