"""The paper's four configurations, beside the same trees on plain cell sums, with a smaller ensemble."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from common import TRAINING_SETS, parser, pedsight, scored, table

W2 = "contrast = 'w2'\nspread = 'deviation'\n"
CONFIGURATIONS = {
    "dense, gradient matrix": "",
    "sparse, gradient matrix": "neighbours = 'sparse'",
    "dense, W2": W2,
    "sparse, W2": W2 + "neighbours = 'sparse'",
    "plain cell sums": "neighbours = 'none'\nown_values = true\nspread_channels = 0",
}


def rows(shared: Path, trees: int, scratch: Path) -> Iterator[Sequence[object]]:
    model, config = scratch / "model.npz", scratch / "recipe.toml"
    for name, features in CONFIGURATIONS.items():
        training = f"positives = 6000\nnegatives = 9000\nviews = 400\nrounds = [32, 128, {trees}]"
        config.write_text(f"[training]\n{training}\n[boosting]\nfeatures_per_tree = 1024\n[features]\n{features}")
        sets = [shared / "data" / one for one in TRAINING_SETS]
        pedsight(
            "train",
            *sets,
            "--weight",
            "inria-train=4",
            "--preset",
            "paper",
            "--config",
            config,
            "-o",
            model,
            "--overwrite",
        )
        figures = scored(shared, "inria-test", scratch, "--model", model)
        yield name, trees, figures["miss_rate"], figures["ap"]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--trees", type=int, default=1024)
    args = options.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        table(
            ("features", "trees", "miss rate on inria-test, %", "AP"),
            rows(args.shared, args.trees, Path(scratch)),
        )


if __name__ == "__main__":
    main()
