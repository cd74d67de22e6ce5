"""Contrasts against plain cell sums, on inria-test, with the paper's 4,096 trees.

Every row is boosted on the same windows, and half of the hard negatives come from a detector of each kind.
"""

import math
from collections.abc import Iterator, Sequence

import msgspec
import numpy as np
from ablation import judged_together, recipe_with, silent, training_images, training_parser
from common import table
from pedsight.pipeline.contrast.boosting import boost, stage_sums, with_rejection
from pedsight.pipeline.contrast.cells import feature_pairs
from pedsight.pipeline.contrast.model import ContrastModel
from pedsight.pipeline.contrast.settings import CHANNELS
from pedsight.pipeline.contrast.trees import Trees
from pedsight.pipeline.training.cascade import CascadeTrainer, as_columns
from pedsight.pipeline.training.context import TrainingContext
from pedsight.pipeline.training.images import LabelledImage, fitted_and_held_back

RECIPE = recipe_with("paper", positives=8000, views=300, rounds=(32, 128, 512, 4096))
OFFERED = 512  # features for each tree
DENSE = feature_pairs(RECIPE.features)
OWN = feature_pairs(recipe_with("paper", neighbours="none", own_values=True).features)
SUMS = OWN[OWN[:, 0] % RECIPE.features.cell_values < CHANNELS]
ROWS = [
    ("contrasts", DENSE, OFFERED),
    ("plain sums, as many for each tree", SUMS, OFFERED),
    ("plain sums, the same share for each tree", SUMS, round(OFFERED * len(SUMS) / len(DENSE))),
]


def models(
    images: list[LabelledImage], with_people: list[LabelledImage], seeds: int, threads: int
) -> Iterator[ContrastModel]:
    """For each row, one of each seed."""
    context, training = TrainingContext(0, silent, threads), RECIPE.training
    trainer = CascadeTrainer(RECIPE, context)
    fitted, _ = fitted_and_held_back(images)
    people, held_back = fitted_and_held_back(with_people)
    windows = trainer.positives(people, training.positives, "people")[0]
    unseen = as_columns(trainer.positives(held_back, training.positives // 4, "held-back people")[0])

    def boosted(values: np.ndarray, pairs: np.ndarray, offered: int, count: int, seed: int) -> Trees:
        settings = msgspec.structs.replace(RECIPE.boosting, features_per_tree=offered)
        is_person = np.arange(values.shape[1]) < training.positives
        trees = boost(values, is_person, pairs, count, settings, np.random.default_rng(seed), context.pool)
        return with_rejection(trees, unseen, training.floor_loss, training.early_loss)

    each = math.ceil(training.negatives / len(training.rounds))
    windows += trainer.negatives(fitted, None, None, each, "")
    for count in training.rounds[:-1]:
        values = as_columns(windows)
        for _, pairs, offered in ROWS[:2]:
            trees = boosted(values, pairs, offered, count, 0)
            person_score = float(np.quantile(stage_sums(unseen, trees)[-1], 1 - training.doubtful_negatives))
            windows += trainer.negatives(fitted, trees, person_score, each // 2, "")
    values = as_columns(windows)
    print(f"{len(windows) - training.positives} negatives")
    for _, pairs, offered in ROWS:
        for seed in range(seeds):
            trees = boosted(values, pairs, offered, training.rounds[-1], seed)
            yield ContrastModel(RECIPE.features, RECIPE.search, trees, np.empty(0))


def rows(figures: list[dict[str, float]], seeds: int) -> Iterator[Sequence[object]]:
    for number, (name, pairs, offered) in enumerate(ROWS):
        misses, aps = np.transpose([(one["miss_rate"], one["ap"]) for one in figures[number * seeds :][:seeds]])
        yield (
            name,
            len(pairs),
            offered,
            ", ".join(f"{one:.1f}" for one in misses),
            f"{misses.mean():.1f}",
            f"{aps.mean():.1f}",
        )


def main() -> None:
    options = training_parser(__doc__)
    options.add_argument("--seeds", type=int, default=3)
    options.add_argument("--inria-alone", action="store_true", help="learn no other people, as in the paper")
    args = options.parse_args()
    images = training_images(args)
    with_people = [one for one in images if not args.inria_alone or one.pixels.is_relative_to(args.sets / "inria")]
    figures = judged_together(args.shared, list(models(images, with_people, args.seeds, args.threads)))
    table(("features", "in all", "for each tree", "miss rates, %", "mean", "AP"), rows(figures, args.seeds))


if __name__ == "__main__":
    main()
