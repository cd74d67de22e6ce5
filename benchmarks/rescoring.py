"""What CRF rescoring gains each preset: over a set of photos as in the paper, and through the window for video."""

import tempfile
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

from common import MEASURE_SETS, parser, scored, table
from pedsight.pipeline.registry import PRESETS


def rows(shared: Path, presets: Sequence[str], sets: Sequence[str], scratch: Path) -> Iterator[Sequence[object]]:
    for preset, name in product(presets, sets):
        least = 90 if name == "inria-test" else 50
        figures = [
            scored(shared, name, scratch, "--preset", preset, *options, min_height=least)
            for options in ((), ("--rescore",))
        ]
        gained = 100 * (figures[1]["ap"] - figures[0]["ap"]) / (100 - figures[0]["ap"])
        yield preset, name, *(f"{one['ap']:.2f}, {one['miss_rate']:.1f}" for one in figures), f"{gained:.0f}"


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--presets", nargs="+", default=PRESETS)
    options.add_argument("--sets", nargs="+", default=MEASURE_SETS)
    args = options.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        head = ("preset", "set", "AP, miss rate", "rescored", "of the missing AP, %")
        table(head, rows(args.shared, args.presets, args.sets, Path(folder)))
