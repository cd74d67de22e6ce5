"""Trains the whole-frame network, with checkpoints, so that hours of work survive an interruption."""

import math
import time
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import msgspec
import numpy as np
import torch
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from ...stream.errors import InputError, PedsightError, os_errors
from ..neural.fused_model import FusedModel
from ..neural.model import EmbeddingStats, VerifiedModel
from ..neural.whole_frame import cell_grid
from ..registry import load_model
from .context import TrainingContext
from .fine_tuning import CarefulMuon, usual_inputs
from .frame_batches import Batch, next_batch
from .frame_loss import frame_loss
from .frame_network import EMBEDDING, FrameNetwork, in_8_bits
from .fusion import blank_fusion, with_learned_fusion
from .hard_negatives import with_hard_negatives
from .images import LabelledImage, fitted_and_held_back
from .mosaics import SIDE, Mosaics
from .muon import Muon
from .recipe import Recipe

_CROPS_AT_ONCE = 24  # more would not stay in the processor's cache
_SAMPLE_BATCHES = 20  # from which the layers' usual inputs are taken
_CHECKPOINT_SECONDS = 120
_SHORTEST_AVERAGE = 20  # the average reaches back over at most one part in so many of the steps


def _add_gradients(network: FrameNetwork, mosaics: Mosaics, size: int, pool: Executor, bfloat16: bool = False) -> None:
    """Each thread takes a part of the batch, which is quicker than torch's sharing of each small operation."""

    def add(part: Batch) -> None:
        with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            outputs, _ = network(part.rgb)
        frame_loss(outputs, torch.from_numpy(cell_grid(SIDE, SIDE)), part.people, part.ignored).backward()

    list(pool.map(add, (next_batch(mosaics, _CROPS_AT_ONCE) for _ in range(size // _CROPS_AT_ONCE))))


class FrameTrainer:
    def __init__(self, recipe: Recipe, context: TrainingContext, checkpoint: Path | None = None) -> None:
        self._recipe = recipe
        self._context = context
        self._checkpoint = checkpoint
        self._earlier: FusedModel | None = None  # the model whose network is trained further
        torch.manual_seed(recipe.training.seed)
        self._network = FrameNetwork().to(memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]

    def load_backbone(self) -> None:
        name = self._recipe.frame_training.backbone
        if self._recipe.frame_training.continues_a_model:
            if not isinstance(model := load_model(Path(name)), FusedModel):
                raise InputError(f"the backbone {name} has no whole-frame network")
            self._network.load_exported(model.network)
            self._earlier = model
        elif name:
            self._network.load_backbone(name)

    def train(self, verified: VerifiedModel, images: list[LabelledImage]) -> FusedModel:
        recipe, (fitted, held_back) = self._recipe, fitted_and_held_back(images)
        assert recipe.whole_frame
        settings = recipe.frame_training
        steps = min(settings.steps, math.ceil(settings.crops_per_picture * len(fitted) / settings.batch))
        mosaics = Mosaics(fitted, recipe.whole_frame.input_pixels, np.random.default_rng(recipe.training.seed))
        batches = [next_batch(mosaics, _CROPS_AT_ONCE).rgb for _ in range(min(steps, _SAMPLE_BATCHES))]
        del mosaics  # it holds a thousand pictures
        if self._earlier:
            self._network.centre_norms(torch.cat(batches))
            if settings.hard_negatives > 1:
                fitted = with_hard_negatives(self._earlier, fitted, settings.hard_negatives, self._context)
        network = self._fit(fitted, recipe.whole_frame.input_pixels, steps)
        usual = usual_inputs(network, batches)
        told = msgspec.to_builtins(settings)
        if Path(settings.backbone).is_file():
            told["backbone"] = Path(settings.backbone).name  # a model is passed on, so it names no folder
        card = {"frame_training": told, "steps": steps, "pictures": len(fitted)}
        graph = network.exported()
        model = FusedModel(
            verified,
            recipe.whole_frame,
            graph,
            usual,
            EmbeddingStats.blank(EMBEDDING),
            blank_fusion(),
            card=card,
            quantised=in_8_bits(graph, torch.cat(batches)),
        )
        return with_learned_fusion(model, held_back, settings.fusion_views, self._context)

    def _fit(self, images: list[LabelledImage], input_pixels: int, steps: int) -> FrameNetwork:
        """Returns the moving average of the weights, which is steadier than the last."""
        network, settings, checkpoint = self._network.train_quickly(), self._recipe.frame_training, self._checkpoint
        decay = min(settings.averaging, 1 - _SHORTEST_AVERAGE / max(steps, _SHORTEST_AVERAGE))
        averaged = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(decay), use_buffers=True)
        optimiser = Muon(network, network.heads.parameters(), settings.learning_rate, settings.weight_decay)
        parts = {"network": network, "averaged": averaged, "optimiser": optimiser}
        done = _resume(checkpoint, parts) if checkpoint and checkpoint.exists() else 0
        mosaics = Mosaics(images, input_pixels, np.random.default_rng([self._recipe.training.seed, done]))
        advance = self._context.task("Training the whole-frame network", steps - done)
        torch.set_num_threads(1)
        saved_at = time.monotonic()
        for step in range(done + 1, steps + 1):
            _add_gradients(network, mosaics, settings.batch, self._context.pool, settings.bfloat16)
            with torch.autocast("cpu", torch.bfloat16, enabled=settings.bfloat16):
                optimiser.step(step / steps)
            averaged.update_parameters(network)
            advance()
            if checkpoint and (time.monotonic() > saved_at + _CHECKPOINT_SECONDS or step == steps):
                _save(checkpoint, parts, step)
                saved_at = time.monotonic()
        return cast(FrameNetwork, averaged.module)

    def fine_tuned(self, model: FusedModel, images: list[LabelledImage]) -> FusedModel:
        """Old and new weights are blended, which keeps most of what each knows (Wortsman and others, 2022)."""
        network, settings = self._network, self._recipe.fine_tuning
        network.load_exported(model.network)
        before = [parameter.detach().clone() for parameter in network.parameters()]
        for module in network.train_quickly().modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.eval()  # one scene's statistics would not suit any other
        optimiser = CarefulMuon(network, model.usual_inputs, settings.learning_rate)
        mosaics = Mosaics(images, model.whole_frame.input_pixels, self._context.random)
        advance = self._context.task("Fine-tuning the whole-frame network", settings.steps)
        torch.set_num_threads(1)
        for step in range(1, settings.steps + 1):
            _add_gradients(network, mosaics, 2 * _CROPS_AT_ONCE, self._context.pool)
            optimiser.step(step / settings.steps)
            advance()
        with torch.no_grad():
            for parameter, old in zip(network.parameters(), before, strict=True):
                parameter.lerp_(old, 1 - settings.blend)
        # One scene's pictures could not set the ranges of 8 bits for all others.
        return replace(model, network=network.exported(), quantised=None)


def _save(checkpoint: Path, parts: dict[str, Any], steps: int) -> None:
    draft = checkpoint.with_name(f".{checkpoint.name}.part")
    with os_errors(checkpoint, PedsightError), draft.open("wb") as file:
        torch.save({name: part.state_dict() for name, part in parts.items()} | {"steps": steps}, file)
    draft.replace(checkpoint)


def _resume(checkpoint: Path, parts: dict[str, Any]) -> int:
    """Returns the number of steps that are done."""
    try:
        state = torch.load(checkpoint, weights_only=True)
        for name, part in parts.items():
            part.load_state_dict(state[name])
        return state["steps"]
    except Exception:  # torch has many ways to say so
        raise InputError(f"{checkpoint}: is not a checkpoint of this network") from None
