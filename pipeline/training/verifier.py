"""Teaches a verifier. Each round searches new views, keeps the crops that are still hard, and learns from a pool."""

import math
from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..contrast.model import ContrastModel
from ..neural.model import Memory, VerifiedModel
from ..probability import sigmoid
from .calibration import calibrate
from .network import Network, Optimiser, exported
from .proposals import MARGIN, Proposer, Samples
from .recipe import Recipe
from .samples import Person, usable_people
from .scenes import Scene, fitted_and_held_back
from .verifier_adaptation import with_memory
from .views import make_view, view_around
from .workshop import Workshop

_BATCH = 128
_PROPOSALS_OF_A_VIEW, _PROPOSALS_AROUND_A_PERSON = 40, 8
_SURELY_SOMEONE = 0.95  # an unlabelled box that the network is this sure of is likely a person left out
_LEAST_URGENCY = 0.1


class _Pool:
    """Crops, each with how urgently it should be seen again. When it is full, the least urgent make room."""

    def __init__(self, capacity: int, shape: Sequence[int]) -> None:
        self.crops, self.targets = np.zeros((capacity, *shape), np.uint8), np.zeros((capacity, 3), np.float32)
        self.urgency = np.zeros(capacity)
        self._free: list[int] = []  # the next to be overwritten is last

    def make_room(self, random: np.random.Generator) -> None:
        self._free = list(np.argsort(-self.urgency * random.random(len(self.urgency)), kind="stable"))

    def add(self, samples: Samples) -> None:
        places = [self._free.pop() for _ in range(min(len(samples.crops), len(self._free)))]
        self.crops[places], self.targets[places] = samples.crops[: len(places)], samples.targets[: len(places)]
        self.urgency[places] = 0.5


class VerifierTrainer:
    def __init__(self, recipe: Recipe, workshop: Workshop) -> None:
        assert recipe.verifier
        self._recipe, self._verifier, self._workshop = recipe, recipe.verifier, workshop
        self._shape = (3, recipe.verifier.crop_height, recipe.verifier.crop_width)
        torch.manual_seed(recipe.training.seed)
        self.network = Network(recipe.verifier, recipe.teaching).to(memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]
        self._optimiser = Optimiser(self.network, recipe.teaching)
        self._pool = _Pool(recipe.teaching.pool, np.add(self._shape, (0, 2 * MARGIN, 2 * MARGIN)).tolist())

    def train(self, cascade: ContrastModel, scenes: list[Scene]) -> VerifiedModel:
        teaching, (fitted, held_back) = self._recipe.teaching, fitted_and_held_back(scenes)
        people = usable_people(fitted, cascade.features.person_height, "people", least_visible=0.35)
        for number in range(teaching.rounds):
            title = f"Verifier, round {number + 1} of {teaching.rounds}"
            self._gather(cascade, fitted, people, number > 0, title)
            self._learn(number, title)
        network = exported(self.network, self._shape)
        model = with_memory(VerifiedModel(cascade, self._verifier, network, Memory.blank(teaching.looks)), held_back)
        calibration, figures = calibrate(model, held_back, self._workshop)
        card = {"teaching": msgspec.to_builtins(teaching), "people": len(people), "held_back": figures}
        return replace(model, calibration=calibration, card=card)

    def _gather(
        self, cascade: ContrastModel, scenes: list[Scene], people: list[Person], sift: bool, title: str
    ) -> None:
        workshop, teaching, least = self._workshop, self._recipe.teaching, cascade.features.person_height
        training = msgspec.structs.replace(self._recipe.training, augment=teaching.augment)
        torch.set_num_threads(1)
        self.network.eval()

        def cut(batch: Sequence[Scene | Person], random: np.random.Generator) -> list[Samples]:
            proposer, found = Proposer(cascade, self._verifier), []
            for one in batch:
                if isinstance(one, Scene):
                    found.append(proposer.samples(make_view(one, training, random), _PROPOSALS_OF_A_VIEW, random))
                    continue
                height = np.exp(random.uniform(*np.log([0.9 * least, np.clip(1.1 * one.box[3], least, 3 * least)])))
                view = view_around(one.scene, one.box, height, training, random)
                found.append(proposer.samples(view, _PROPOSALS_AROUND_A_PERSON, random))
            samples = Samples(*map(np.concatenate, zip(*found, strict=True)))
            wanted = self._worth_keeping(samples, random) if sift else random.random(len(samples.crops)) < 0.7
            return [Samples(*(part[wanted] for part in samples))]

        chosen: list[Scene | Person] = []
        for items, weights, count in (
            (scenes, [scene.weight for scene in scenes], teaching.views),
            (people, [person.scene.weight for person in people], teaching.people),
        ):
            chosen += [items[index] for index in np.sort(workshop.draw(weights, math.ceil(count / teaching.rounds)))]
        self._pool.make_room(workshop.random)
        for samples in workshop.in_batches(cut, chosen, f"{title}: finding crops"):
            self._pool.add(samples)

    @torch.no_grad()
    def _worth_keeping(self, samples: Samples, random: np.random.Generator) -> np.ndarray:
        """Every crop near a person, and the others as far as they still fool the network."""
        wanted = ~np.isnan(samples.targets[:, 0])
        empty = np.flatnonzero(~wanted)
        for chosen in np.array_split(empty, math.ceil(len(empty) / _BATCH)) if len(empty) else ():
            crops = torch.from_numpy(samples.crops[chosen, :, MARGIN:-MARGIN, MARGIN:-MARGIN])
            fooled = sigmoid(self.network(crops)[0][:, 0].numpy())
            is_doubtful = (fooled > _SURELY_SOMEONE) & samples.could_be_unlabelled[chosen]
            wanted[chosen] = (random.random(len(chosen)) < 0.1 + 15 * fooled) & ~is_doubtful
        return wanted

    def _learn(self, number: int, title: str) -> None:
        teaching, pool, random = self._recipe.teaching, self._pool, self._workshop.random
        steps = math.ceil(teaching.steps / teaching.rounds)
        advance = self._workshop.task(f"{title}: learning", steps)
        torch.set_num_threads(self._workshop.threads)
        self.network.train()
        for first in range(0, steps, 50):
            chances = pool.urgency / pool.urgency.sum()
            batches = random.choice(len(chances), (min(50, steps - first), _BATCH), p=chances)
            for step, chosen in enumerate(batches, number * steps + first + 1):
                crops, targets = _varied(pool.crops[chosen], pool.targets[chosen], self._verifier.person_height, random)
                loss, errors = _loss(self.network(torch.from_numpy(crops))[0], torch.from_numpy(targets))
                loss.backward()
                self._optimiser.step(step / steps / teaching.rounds)
                pool.urgency[chosen] = (pool.urgency[chosen] + _LEAST_URGENCY + errors.numpy()) / 2
                advance()


def _varied(
    crops: np.ndarray, targets: np.ndarray, person_height: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Shifted, mirrored, recoloured, and some partly covered by another crop, so that no crop is seen twice alike."""
    x, y = random.integers(0, 2 * MARGIN + 1, 2)
    crops = crops[:, :, y : y + crops.shape[2] - 2 * MARGIN, x : x + crops.shape[3] - 2 * MARGIN].copy()
    targets[:, :2] += np.array([MARGIN - x, MARGIN - y]) / person_height
    half, (rows, columns) = len(crops) // 2, crops.shape[2:]
    crops[:half], targets[:half, 0] = crops[:half, :, :, ::-1].copy(), -targets[:half, 0]
    crops[::8, 1:] = crops[::8, :0:-1].copy()
    backgrounds = np.flatnonzero(np.isnan(targets[:, 0]))
    for index in range(0, len(crops), 10) if len(backgrounds) else ():
        across, down = int(columns * random.uniform(0.25, 0.48)), int(rows * random.uniform(0.55, 0.8))
        covered = (np.s_[:, :, :across], np.s_[:, :, -across:], np.s_[:, down:])[random.integers(3)]
        crops[index][covered] = crops[random.choice(backgrounds)][covered]
    return crops, targets


def _loss(answers: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Also each crop's error. A score is taught to say whether the box, once corrected, frames a person."""
    is_near, wanted = ~targets[:, 0].isnan(), targets.nan_to_num()
    with torch.no_grad():
        heights, true_heights = answers[:, 3:].exp(), wanted[:, 2:].exp()
        apart = (answers[:, 1:3] - wanted[:, :2]).abs() / torch.tensor([0.41, 1])
        shared = ((heights + true_heights) / 2 - apart).minimum(heights.minimum(true_heights)).clamp(0).prod(dim=1)
        union = (heights**2 + true_heights**2)[:, 0] - shared
        truth = is_near * ((shared / union - 0.4) / 0.25).clamp(0, 1)
    errors = functional.smooth_l1_loss(answers[:, 1:], wanted, reduction="none", beta=0.02)
    misplaced = errors @ torch.tensor([2.0, 1, 1])  # a box is narrow, so a slip across costs more
    loss = functional.binary_cross_entropy_with_logits(answers[:, 0], truth) + 2.5 * (misplaced * is_near).mean()
    return loss, (answers[:, 0].detach().sigmoid() - truth).abs()
