"""For rescoring a model that has no network: the verifier of `accurate` describes its boxes."""

from dataclasses import replace
from typing import Any

from ...stream.core.picture import Picture
from ..core.detections import Detections
from ..neural import rescoring
from ..neural.fused_model import verified_of
from ..registry import make_predictor, model_path
from .detector_config import DetectorConfig


class Describer:
    """For one thread at a time."""

    def __init__(self, config: DetectorConfig) -> None:
        has_own = config.load().has_embeddings
        self.pull = rescoring.OWN if has_own else rescoring.BORROWED
        lender = None if has_own else verified_of(replace(config, model=model_path("accurate"), min_height=None).load())
        self._predictor: Any = lender and make_predictor(lender)

    def with_embeddings(self, found: Detections, picture: Picture) -> Detections:
        return self._predictor.with_embeddings(picture, found) if self._predictor else found
