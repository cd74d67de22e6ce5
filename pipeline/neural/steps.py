"""Detection with a cascade and a verifier."""

from functools import cached_property
from typing import Any

import numpy as np

from ...stream.errors import InputError
from ...stream.picture import Picture
from ..contrast.steps import ContrastSteps
from ..detections import Detections
from ..jit import kernel
from ..nms import shared_and_union, suppress
from ..octaves import Octaves
from ..scene.region import Region
from ..steps import Sized, Steps
from .crops import OUTPUTS, corrected, cut_crops
from .model import VerifiedModel
from .network import open_network

_WAITING, _SKIPPED, _EXAMINED, _PERSON = range(4)  # what has become of a proposal
_SAME_UNION = 0.5  # intersection over union beyond which a box frames a person who was found already
_AT_ONCE = 8  # crops
_DOUBTFUL = (-1.5, 5.0)  # log-odds between which a second look is worth its time


@kernel
def _settle(batch: np.ndarray, is_likely: np.ndarray, boxes: np.ndarray, states: np.ndarray, fruitless: int) -> int:
    """Skips the further proposals for each new person. Returns how many in a row have now brought nobody new."""
    is_same = np.empty(len(boxes), np.bool_)
    for position, index in enumerate(batch):
        is_new = is_likely[position]
        for other in range(len(boxes) if is_new else 0):
            shared, together = shared_and_union(boxes, index, other)
            is_same[other] = shared > _SAME_UNION * together
            is_new &= not (is_same[other] and states[other] == _PERSON)
        for other in range(len(boxes) if is_new else 0):
            if is_same[other] and states[other] == _WAITING:
                states[other] = _SKIPPED
        states[index], fruitless = (_PERSON, 0) if is_new else (_EXAMINED, fruitless + 1)
    return fruitless


class VerifiedSteps(Steps):
    candidate = ContrastSteps.candidate

    def __init__(self, model: VerifiedModel, region: Region | None = None, threads: int = 1) -> None:
        super().__init__(model.calibration, region)
        self._model, self._threads = model, threads
        self.cascade = model.cascade.steps(region, threads)
        self._octaves = Octaves()

    @cached_property
    def _network(self) -> Any:
        verifier = self._model.verifier
        network = open_network(self._model.network, "the model's verifier", self._threads)
        shapes = [one.shape[1:] for one in (*network.get_inputs(), *network.get_outputs())]
        if shapes != [[3, verifier.crop_height, verifier.crop_width], [OUTPUTS], [len(self._model.memory.correction)]]:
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
        return self._verified(self.cascade.octaves, picture.pixel_aspect, proposals)  # halved already

    def verify(self, picture: Picture, proposals: Detections) -> Detections:
        octaves = self._octaves.start(picture) if len(proposals) else self._octaves
        return self._verified(octaves, picture.pixel_aspect, proposals)

    def _verified(self, octaves: Octaves, pixel_aspect: float, proposals: Detections) -> Detections:
        """Each doubtful box gets a second look, in a mirror and from the corrected box, which errs in other ways."""
        found, memory = self._merged(self.examine(octaves, pixel_aspect, proposals)[1]), self._model.memory
        doubtful = np.flatnonzero((found.scores > _DOUBTFUL[0]) & (found.scores < _DOUBTFUL[1]))
        for start in range(0, len(doubtful), _AT_ONCE):
            batch = doubtful[start : start + _AT_ONCE]
            mirrored = self._crops(octaves, pixel_aspect, found.boxes[batch])[..., ::-1].copy()
            (answers,) = self._network.run(["answers"], {"crops": mirrored})
            found.boxes[batch] = corrected(found.boxes[batch], answers[:, 1:] * (-0.5, 0.5, 0.5), pixel_aspect)
            # It counts for a third, beside the first look and the cascade.
            found.scores[batch] += (answers[:, 0] - found.scores[batch]) / 3
        found.scores[:] += ((found.looks - memory.people_mean) * memory.correction).sum(axis=1)
        return self._merged(found)

    def _crops(self, octaves: Octaves, pixel_aspect: float, boxes: np.ndarray) -> np.ndarray:
        verifier = self._model.verifier
        crops = self._buffers.get("crops", (len(boxes), 3, verifier.crop_height, verifier.crop_width))
        cut_crops(octaves, boxes, verifier.person_height, pixel_aspect, crops)
        return crops

    def examine(self, octaves: Octaves, pixel_aspect: float, proposals: Detections) -> tuple[np.ndarray, Detections]:
        """The indices of the proposals that the scene called for, and the network's scores and boxes for them."""
        network, verifier, cascade = self._network, self._model.verifier, self._model.cascade.calibration
        boxes, answers = proposals.boxes.copy(), np.zeros((len(proposals), OUTPUTS))
        looks = np.zeros((len(proposals), len(self._model.memory.correction)), np.float32)
        states, fruitless = np.full(len(proposals), _WAITING), 0
        while fruitless < verifier.patience and len(batch := np.flatnonzero(states == _WAITING)[:_AT_ONCE]):
            crops = self._crops(octaves, pixel_aspect, boxes[batch])
            answers[batch], looks[batch] = network.run(None, {"crops": crops})
            boxes[batch] = corrected(boxes[batch], answers[batch, 1:], pixel_aspect)
            fruitless = _settle(batch, answers[batch, 0] > 0, boxes, states, fruitless)
        done = np.flatnonzero(states >= _EXAMINED)
        scores = answers[done, 0] + verifier.cascade_weight * (cascade.slope * proposals.scores[done] + cascade.bias)
        return done, Detections(boxes[done], scores, looks[done])

    def _merged(self, found: Detections) -> Detections:
        """Corrected boxes of one person nearly coincide, so people who overlap can both be kept."""
        verifier = self._model.verifier
        return found[suppress(found.boxes, found.scores, verifier.suppress_overlap, 1, verifier.suppress_union).indices]
