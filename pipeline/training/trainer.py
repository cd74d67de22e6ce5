"""From data sets to a model, of whichever kind the recipe asks for."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...stream.extras import require
from ..benchmark.datasets import Dataset
from ..contrast.model import ContrastModel
from ..hough.model import HoughModel
from ..model import Model
from ..neural.model import VerifiedModel, cascade_of
from ..terminal import Task
from .cascade import CascadeTrainer
from .hough import HoughTrainer
from .recipe import Recipe
from .scenes import Scene, chosen_pictures, load_scenes
from .verifier_adaptation import adapted_verifier
from .workshop import Workshop


class Trainer:
    def __init__(self, recipe: Recipe, task: Task, threads: int) -> None:
        for module in ("torch", "onnxscript") if recipe.verifier else ():
            require(module, "training a verifier", "train")
        self._recipe, self._workshop = recipe, Workshop(recipe.training.seed, task, threads)

    def load(self, datasets: Sequence[Dataset], weights: Mapping[str, int]) -> list[Scene]:
        training, workshop = self._recipe.training, self._workshop
        total = sum(len(chosen_pictures(dataset, training.frame_step)) for dataset in datasets)
        on_picture = workshop.task("Reading pictures", total)
        return load_scenes(datasets, weights, training.frame_step, training.held_back, workshop.pool, on_picture)

    def train(self, scenes: list[Scene]) -> ContrastModel | VerifiedModel | HoughModel:
        if self._recipe.voting:
            return HoughTrainer(self._recipe, self._workshop).train(scenes)
        cascade = CascadeTrainer(self._recipe, self._workshop).train(scenes)
        if not self._recipe.verifier:
            return cascade
        from .verifier import VerifierTrainer

        return VerifierTrainer(self._recipe, self._workshop).train(cascade, scenes)

    def adapt(self, model: Model, scenes: list[Scene]) -> ContrastModel | VerifiedModel:
        """The same model, taught that nothing in these scenes is a person."""
        cascade = CascadeTrainer(self._recipe, self._workshop).adapt(cascade_of(model, "the model"), scenes)
        if not isinstance(model, VerifiedModel):
            return cascade
        card = model.card | {"adapted_on_windows": cascade.card["adapted_on_windows"]}
        with_new_cascade = replace(model, cascade=cascade, card=card)
        return adapted_verifier(with_new_cascade, scenes, self._recipe.training, self._workshop)
