"""Find pedestrians in an image, a folder of images or a video, in one process, and write a CSV file."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from ...stream.errors import InputError, PedsightError
from . import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="INPUT")
    options.add_output(parser, "FILE.csv", "gets the columns image, x, y, w, h, score")
    options.add_detector(parser)
    options.add_rescore(parser)
    options.add_config(parser)
    parser.add_argument("--threads", type=int, default=1, metavar="N", help="that share each frame (default: 1)")


def execute(args: Namespace) -> int:
    from ...stream.outputs import check_output
    from ...stream.privacy import shown
    from ...stream.sinks.text import BOX_COLUMNS, LineFile, csv_lines
    from ...stream.sources.files import open_path
    from ..detections import Detections
    from ..detector import Detector
    from ..neural.rescoring import rescored
    from ..results import as_records
    from ..terminal import tasks

    source, choice = open_path(args.input), options.chosen_detector(args, args.config)
    check_output(args.output, args.overwrite, [choice.model], [source])
    if args.output.suffix.lower() != ".csv":
        raise InputError(f"{args.output}: detect writes .csv files; `pedsight run` has other outputs")
    detector = Detector.of(choice, args.threads)
    frames = boxes = 0
    with closing(LineFile(args.output, csv_lines([("image", *BOX_COLUMNS)]))) as file, tasks(announce=False) as begin:
        advance = begin(source.name, source.frame_count)

        def examined() -> Iterator[tuple[object, Detections]]:
            for index, capture in enumerate(source.captures()):
                if capture.picture:
                    yield shown(capture.image) if capture.image else index, detector.detect(capture.picture)
                advance()

        for image, found in rescored(examined(), source.is_photos) if choice.rescore else examined():
            records = as_records(found.at_least(choice.threshold))
            try:
                file.write(csv_lines((image, *box.values()) for box in records))
            except OSError as error:
                raise PedsightError(f"{args.output}: {error.strerror}") from None
            frames, boxes = frames + 1, boxes + len(records)
    print(f"{source.name}: {frames} frames, {boxes} detections, in {args.output}", file=sys.stderr)
    return 0
