"""Finds the pictures of nobody that fool the whole-frame network, so that further training dwells on them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...stream.core.picture import Picture
from ..imaging.octaves import Octaves
from ..neural.fused_model import FusedModel
from ..neural.whole_frame import WholeFrameNetwork
from .context import TrainingContext
from .images import LabelledImage

_HARDEST = 0.1  # share of the pictures of nobody
_SURELY_SOMEONE = 0.7  # log-odds, from which it is more likely that the labels left someone out


def with_hard_negatives(
    model: FusedModel, images: list[LabelledImage], times: int, context: TrainingContext
) -> list[LabelledImage]:
    """The same images, of which those count `times` as often."""

    def highest_scores(batch: Sequence[LabelledImage], _: np.random.Generator) -> list[float]:
        network, octaves = WholeFrameNetwork(model, 1), Octaves()
        pictures = (Picture.from_bgr(image.bgr) for image in batch)
        return [network.cells(picture, octaves.start(picture)).log_odds.max() for picture in pictures]

    empty = [image for image in images if not len(image.labels.people) and not len(image.labels.ignored)]
    empty.sort(key=lambda image: image.size)  # each new size has to be set up
    scores = np.fromiter(context.in_batches(highest_scores, empty, "Finding hard negatives"), float)
    order = [index for index in np.argsort(-scores) if scores[index] < _SURELY_SOMEONE]
    hardest = {empty[index] for index in order[: round(_HARDEST * len(empty))]}
    return [replace(image, weight=times * image.weight) if image in hardest else image for image in images]
