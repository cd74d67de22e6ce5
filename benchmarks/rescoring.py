"""What CRF rescoring gains for `accurate`: over a whole set as in the paper, and through the window for video."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from common import MEASURE_SETS, frames_of, judged_frames, media_of, parser, table
from pedsight.pipeline import Detector
from pedsight.pipeline.neural.rescoring import WindowRescorer, rescored_set


def rows(shared: Path, scratch: Path) -> Iterator[Sequence[object]]:
    for name in MEASURE_SETS:
        detector = Detector.load("accurate", min_height=90 if name == "inria-test" else None, threshold=0)
        plain, cells = list(map(detector.detect, frames_of(media_of(shared, name)))), []
        for way, frames in enumerate((plain, rescored_set(plain), map(WindowRescorer().rescored, plain))):
            in_turn = iter(frames)
            figures = judged_frames(shared, name, 1, lambda _, rest=in_turn: next(rest), scratch / f"{name}{way}")
            cells.append(f"{figures['ap']:.2f}, {figures['miss_rate']:.1f}")
        yield name, *cells


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        table(
            ("AP, miss rate", "plain", "whole set", "window"), rows(parser(__doc__).parse_args().shared, Path(folder))
        )
