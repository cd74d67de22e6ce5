"""Detection with a cascade and a verifier."""

from functools import cached_property
from typing import Any

import numpy as np

from ...stream.errors import InputError
from ...stream.picture import Picture
from ..contrast.steps import ContrastSteps
from ..detections import Detections
from ..nms import suppress
from ..octaves import Octaves
from ..probability import sigmoid
from ..scene.region import Region
from ..steps import Sized, Steps
from .crops import OUTPUTS, corrected, cut_crops
from .model import VerifiedModel
from .network import open_network

_LIKELY = -1.0  # log-odds from which a proposal shows that the list has not run dry
_VOTE_UNION = 0.6
_MOST_AT_ONCE = 16  # crops, so that the layers stay in cache


class VerifiedSteps(Steps):
    candidate = ContrastSteps.candidate

    def __init__(self, model: VerifiedModel, region: Region | None = None, threads: int = 1) -> None:
        super().__init__(model.calibration, region)
        self._model, self._threads = model, threads
        self.cascade = model.cascade.steps(region, threads)
        self._octaves = Octaves()

    @cached_property
    def _network(self) -> Any:
        network, verifier = open_network(self._model.network, "the model's verifier", self._threads), self._model.verifier
        shapes = [one.shape[1:] for one in (*network.get_inputs(), *network.get_outputs())]
        if len(shapes) != 3 or shapes[:2] != [[3, verifier.crop_height, verifier.crop_width], [OUTPUTS]]:
            raise InputError("the model's verifier does not fit its settings")
        return network

    def byte_count(self, frame: Sized) -> int:
        return self.cascade.byte_count(frame)

    def channels(self, picture: Picture, planes: np.ndarray) -> None:
        self.cascade.channels(picture, planes)

    def score(self, planes: np.ndarray, frame: Sized) -> np.ndarray:
        return self.cascade.score(planes, frame)

    def nms(self, candidates: np.ndarray, frame: Sized) -> Detections:
        """The proposals."""
        return self.cascade.nms(candidates, frame)

    def uncalibrated(self, picture: Picture) -> Detections:
        proposals = self.cascade.uncalibrated(picture)
        if self._model.cascade.features.colour != "yuv":
            return self.verify(picture, proposals)
        return self.merge(self.examine(self.cascade.octaves, picture.pixel_aspect, proposals))  # halved already

    def verify(self, picture: Picture, proposals: Detections) -> Detections:
        octaves = self._octaves.start(picture) if len(proposals) else self._octaves
        return self.merge(self.examine(octaves, picture.pixel_aspect, proposals))

    def examine(self, octaves: Octaves, pixel_aspect: float, proposals: Detections) -> Detections:
        """The first proposals, as many as the scene calls for, with the network's scores and boxes."""
        network, verifier, cascade = self._network, self._model.verifier, self._model.cascade.calibration
        answers, looks = [np.zeros((0, OUTPUTS))], [np.zeros((0, network.get_outputs()[1].shape[1]), np.float32)]
        done, wanted = 0, verifier.patience
        while len(boxes := proposals.boxes[done : min(wanted, done + _MOST_AT_ONCE)]):
            crops = self._buffers.get("crops", (len(boxes), 3, verifier.crop_height, verifier.crop_width))
            cut_crops(octaves, boxes, verifier.person_height, pixel_aspect, crops)
            answer, look = network.run(None, {"crops": crops})
            answers.append(answer)
            looks.append(look)
            if len(likely := np.flatnonzero(answer[:, 0] > _LIKELY)):
                wanted = done + likely[-1] + 1 + verifier.patience
            done += len(boxes)
        answer = np.vstack(answers)
        scores = answer[:, 0] + verifier.cascade_weight * (cascade.slope * proposals.scores[:done] + cascade.bias)
        return Detections(corrected(proposals.boxes[:done], answer[:, 1:], pixel_aspect), scores, np.vstack(looks))

    def merge(self, examined: Detections) -> Detections:
        """Corrected boxes of one person nearly coincide, so people who overlap can both be kept."""
        verifier, weights = self._model.verifier, sigmoid(examined.scores / 2)
        kept = suppress(examined.boxes, weights, verifier.suppress_overlap, _VOTE_UNION, verifier.suppress_union)
        return Detections(kept.boxes, examined.scores[kept.indices], examined[kept.indices].looks)
