"""For rescoring a model that has no network: the verifier of `accurate` describes its boxes."""

from typing import Any

from ...stream.core.picture import Picture
from ..core.detections import Detections
from ..core.model import Model
from ..neural import rescoring
from ..neural.fused_model import verified_of
from ..registry import load_model, make_predictor


class Describer:
    """For one thread at a time."""

    def __init__(self, model: Model) -> None:
        self.pull = rescoring.OWN if model.has_embeddings else rescoring.BORROWED
        lender = None if model.has_embeddings else verified_of(load_model("accurate"))
        self._predictor: Any = lender and make_predictor(lender)

    def with_embeddings(self, found: Detections, picture: Picture) -> Detections:
        return self._predictor.with_embeddings(picture, found) if self._predictor else found
