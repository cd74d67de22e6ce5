"""Rounds of boosting and searching for hard negatives, then calibration."""

import heapq
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import cv2
import msgspec
import numpy as np

from ...stream.errors import InputError
from ..benchmark.datasets import Dataset
from ..contrast.boosting import boost, stage_sums, with_rejection
from ..contrast.cells import cell_table
from ..contrast.model import Model
from ..contrast.pyramid import PyramidComputer
from ..contrast.trees import Trees
from ..terminal import Task
from .adaptation import adapted_trees, borderline_shares
from .calibration import calibrate
from .recipe import Recipe
from .samples import Negative, NegativeFinder, make_view, person_values, usable_people
from .scenes import Scene, chosen_pictures, load_scenes

_BATCH = 25  # jobs that share a random generator and working memory
_LEAST_PEOPLE = 5


class Trainer:
    def __init__(self, recipe: Recipe, task: Task, threads: int) -> None:
        self.recipe, self._task = recipe, task
        self._pool = ThreadPoolExecutor(threads)
        self._random = np.random.default_rng(recipe.training.seed)
        cv2.setNumThreads(1)

    def load(self, datasets: Sequence[Dataset], weights: Mapping[str, int]) -> list[Scene]:
        training = self.recipe.training
        total = sum(len(chosen_pictures(dataset, training.frame_step)) for dataset in datasets)
        return load_scenes(
            datasets, weights, training.frame_step, training.held_back, self._task("Reading pictures", total)
        )

    def train(self, scenes: list[Scene]) -> Model:
        recipe, training = self.recipe, self.recipe.training
        fitted, held_back = ([scene for scene in scenes if scene.held_back == wanted] for wanted in (False, True))
        positives, owners = self._positives(fitted, training.positives, "people", weighted=True)
        unseen_count = math.ceil(training.positives / 4)
        unseen = _as_columns(self._positives(held_back, unseen_count, "held-back people", weighted=False)[0])
        trees, negatives, person_score = None, [], math.inf
        for number, tree_count in enumerate(training.rounds, 1):
            title = f"Round {number} of {len(training.rounds)}"
            wanted = math.ceil(training.negatives / len(training.rounds))
            negatives += self._negatives(fitted, trees, person_score, wanted, title)
            if not negatives:
                raise InputError("the pictures hold no background to learn from; add some with --negatives")
            trees = self._boost(positives, negatives, tree_count, title)
            trees = with_rejection(trees, unseen, training.floor_loss, training.early_loss)
            person_score = float(np.quantile(stage_sums(unseen, trees)[-1], 1 - training.doubtful_negatives))
            if number == 2:
                positives = _credible(positives, owners, trees, training.doubtful_people)
        assert trees
        # On easy data even the weakest people score high; a window that the trees favour is never worth rejecting.
        trees = trees._replace(rejection=np.minimum(trees.rejection, 0))
        model = Model(recipe.features, recipe.search, trees, borderline_shares(unseen, trees))
        calibration, figures = calibrate(model, held_back, self._task("Calibrating", len(held_back)))
        card = {
            "boosting": msgspec.to_builtins(recipe.boosting),
            "training": msgspec.to_builtins(training),
            "pictures": len(fitted),
            "people": len(usable_people(fitted, recipe.features)),
            "negatives": len(negatives),
            "held_back": figures,
        }
        return replace(model, calibration=calibration, card=card)

    def adapt(self, model: Model, scenes: list[Scene]) -> Model:
        """The same model, taught that nothing in these scenes is a person."""
        negatives = self._negatives(scenes, model.trees, math.inf, self.recipe.training.negatives, "Adapting")
        trees = adapted_trees(model, _as_columns(negatives)) if negatives else model.trees
        return replace(model, trees=trees, card=model.card | {"adapted_on_windows": len(negatives)})

    def _positives(
        self, scenes: list[Scene], count: int, what: str, weighted: bool
    ) -> tuple[list[np.ndarray], np.ndarray]:
        recipe = self.recipe
        people = usable_people(scenes, recipe.features)
        if len(people) < _LEAST_PEOPLE:
            raise InputError(
                f"too few {what}: {len(people)} are mostly visible and large enough for a model of "
                f"{recipe.features.person_height} px people, and at least {_LEAST_PEOPLE} are needed"
            )

        def cut(batch: Sequence[Any], random: np.random.Generator) -> list[np.ndarray]:
            computer = PyramidComputer(recipe.features)
            return [person_values(one, computer, recipe.search, recipe.training, random) for one in batch]

        owners = self._draw([one.scene.weight if weighted else 1 for one in people], count)
        return list(self._in_batches(cut, [people[index] for index in owners], f"Cutting out {what}")), owners

    def _negatives(
        self, scenes: list[Scene], trees: Trees | None, person_score: float, count: int, title: str
    ) -> list[np.ndarray]:
        recipe = self.recipe
        view_count = recipe.training.views if trees else math.ceil(recipe.training.views / 3)
        each = math.ceil((4 if trees else 1.2) * count / view_count)
        search = msgspec.structs.replace(recipe.search, min_height=recipe.features.person_height)

        def find(batch: Sequence[Any], random: np.random.Generator) -> list[Negative]:
            finder = NegativeFinder(recipe.features, search, trees, person_score)
            views = (make_view(scene, recipe.training, random) for scene in batch)
            return [negative for view in views for negative in finder.find(view, each, random)]

        found = self._in_batches(
            find, [scenes[index] for index in self._draw([1] * len(scenes), view_count)], f"{title}: finding negatives"
        )
        return [negative.values for negative in heapq.nlargest(count, found, key=lambda negative: negative.score)]

    def _boost(self, positives: list[np.ndarray], negatives: list[np.ndarray], count: int, title: str) -> Trees:
        values = _as_columns(positives + negatives)
        is_person = np.arange(values.shape[1]) < len(positives)
        pairs = cell_table(self.recipe.features).pairs
        on_tree = self._task(f"{title}: boosting", count)
        return boost(values, is_person, pairs, count, self.recipe.boosting, self._random, self._pool, on_tree)

    def _draw(self, weights: list[int], count: int) -> np.ndarray:
        """`count` indices, each about as often as its weight says."""
        return np.resize(self._random.permutation(np.repeat(np.arange(len(weights)), weights)), count)

    def _in_batches(self, work: Callable[..., list[Any]], items: Sequence[Any], title: str) -> Iterator[Any]:
        """Each batch has its own random generator, so that the number of threads does not change the result."""
        batches = [items[start : start + _BATCH] for start in range(0, len(items), _BATCH)]
        advance = self._task(title, len(batches))
        for results in self._pool.map(work, batches, self._random.spawn(len(batches))):
            advance()
            yield from results


def _credible(positives: list[np.ndarray], owners: np.ndarray, trees: Trees, doubtful: float) -> list[np.ndarray]:
    """Without the labels that even trees fitted to them score lowest: mostly people who cannot be seen at all."""
    means = np.bincount(owners, stage_sums(_as_columns(positives), trees)[-1]) / np.bincount(owners).clip(1)
    return list(itertools.compress(positives, means[owners] >= np.quantile(means[np.unique(owners)], doubtful)))


def _as_columns(samples: list[np.ndarray]) -> np.ndarray:
    values = np.empty((len(samples[0]), len(samples)), np.int8)
    for start in range(0, len(samples), 256):  # in pieces that fit the cache
        values[:, start : start + 256] = np.array(samples[start : start + 256]).T
    return values
