"""Detection with a cascade and a verifier."""

from dataclasses import replace

import numpy as np

from ...stream.core.picture import Picture
from ..contrast.predictor import ContrastPredictor
from ..core.detections import Detections
from ..core.jit import kernel
from ..core.nms import shared_and_union, suppress
from ..core.predictor import Predictor, SearchRegion
from ..imaging.octaves import Octaves
from .crops import OUTPUTS, corrected, cut_crops
from .model import VerifiedModel
from .verifier import AT_ONCE, VerifierNetwork

_WAITING, _SKIPPED, _SCORED, _PERSON = range(4)  # what has become of a proposal
_SAME_UNION = 0.5  # intersection over union beyond which a box frames a person who was found already
_DOUBTFUL = (-1.5, 5.0)  # log-odds between which a second pass is worth its time


@kernel
def _mark_scored(
    batch: np.ndarray, is_likely: np.ndarray, boxes: np.ndarray, states: np.ndarray, misses_in_a_row: int
) -> int:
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
        states[index], misses_in_a_row = (_PERSON, 0) if is_new else (_SCORED, misses_in_a_row + 1)
    return misses_in_a_row


class VerifiedPredictor(Predictor[VerifiedModel]):
    def __init__(self, model: VerifiedModel, region: SearchRegion | None = None, threads: int = 1) -> None:
        super().__init__(model, model.calibration, region)
        self._network = VerifierNetwork(model, threads)
        self.cascade = ContrastPredictor(model.cascade, region, threads)
        self._octaves = Octaves()

    def scratch_bytes(self, picture: Picture) -> int:
        return self.cascade.scratch_bytes(picture)

    def channels(self, picture: Picture, planes: np.ndarray) -> np.ndarray:
        return self.cascade.channels(picture, planes)

    def score(self, picture: Picture, planes: np.ndarray) -> np.ndarray:
        return self.cascade.score(picture, planes)

    def nms(self, picture: Picture, candidates: np.ndarray) -> Detections:
        """The proposals."""
        return self.cascade.nms(picture, candidates)

    def warm_up(self, stage: str) -> None:
        (self.cascade if stage in self.model.cascade.stages else super()).warm_up(stage)

    def warm_up_input(self, stage: str, picture: Picture) -> object:
        return Detections(np.array([[0.0, 0, picture.width, picture.height]]), np.zeros(1))

    def halved_already(self, picture: Picture) -> Octaves | None:
        """The planes of the picture that the cascade has just searched, if they are in the networks' colours."""
        is_usable = self.model.cascade.features.colour == "yuv" and self.cascade.pyramid(picture).levels
        return self.cascade.octaves if is_usable else None

    def uncalibrated(self, picture: Picture) -> Detections:
        proposals = self.cascade.uncalibrated(picture)
        octaves = self.halved_already(picture)
        return self._verified(octaves, picture.pixel_aspect, proposals) if octaves else self.verify(picture, proposals)

    def verify(self, picture: Picture, proposals: Detections) -> Detections:
        octaves = self._octaves.start(picture) if len(proposals) else self._octaves
        return self._verified(octaves, picture.pixel_aspect, proposals)

    def _verified(self, octaves: Octaves, pixel_aspect: float, proposals: Detections) -> Detections:
        """Each doubtful box is scored again, mirrored and from the corrected box, which errs in other ways."""
        found = self._merged(self.score_proposals(octaves, pixel_aspect, proposals)[1])
        doubtful = np.flatnonzero((found.scores > _DOUBTFUL[0]) & (found.scores < _DOUBTFUL[1]))
        for start in range(0, len(doubtful), AT_ONCE):
            batch = doubtful[start : start + AT_ONCE]
            mirrored = self._crops(octaves, pixel_aspect, found.boxes[batch])[..., ::-1].copy()
            outputs, _ = self._network.run(mirrored)
            found.boxes[batch] = corrected(found.boxes[batch], outputs[:, 1:] * (-0.5, 0.5, 0.5), pixel_aspect)
            # It counts for a third, beside the first pass and the cascade.
            found.scores[batch] += (outputs[:, 0] - found.scores[batch]) / 3
        assert found.embeddings is not None
        found.scores[:] += self.model.embedding_stats.added_to_scores(found.embeddings)
        return self._merged(found)

    def with_embeddings(self, picture: Picture, found: Detections) -> Detections:
        """Another model's boxes."""
        embeddings = np.zeros((len(found), len(self.model.embedding_stats.correction)), np.float32)
        octaves = self._octaves.start(picture) if len(found) else self._octaves
        for start in range(0, len(found), AT_ONCE):
            batch = slice(start, start + AT_ONCE)
            _, embeddings[batch] = self._network.run(self._crops(octaves, picture.pixel_aspect, found.boxes[batch]))
        return replace(found, embeddings=embeddings)

    def _crops(self, octaves: Octaves, pixel_aspect: float, boxes: np.ndarray) -> np.ndarray:
        verifier = self.model.verifier
        crops = self._buffers.get("crops", (len(boxes), 3, verifier.crop_height, verifier.crop_width))
        cut_crops(octaves, boxes, verifier.person_height, pixel_aspect, crops)
        return crops

    def score_proposals(
        self, octaves: Octaves, pixel_aspect: float, proposals: Detections
    ) -> tuple[np.ndarray, Detections]:
        """The indices of the proposals that the scene called for, and the network's scores and boxes for them."""
        network, verifier, cascade = self._network, self.model.verifier, self.model.cascade.calibration
        boxes = proposals.boxes.copy()
        outputs = np.zeros((len(proposals), OUTPUTS))
        embeddings = np.zeros((len(proposals), len(self.model.embedding_stats.correction)), np.float32)
        states = np.full(len(proposals), _WAITING)
        misses_in_a_row = 0
        while misses_in_a_row < verifier.patience and len(batch := np.flatnonzero(states == _WAITING)[:AT_ONCE]):
            crops = self._crops(octaves, pixel_aspect, boxes[batch])
            outputs[batch], embeddings[batch] = network.run(crops)
            boxes[batch] = corrected(boxes[batch], outputs[batch, 1:], pixel_aspect)
            misses_in_a_row = _mark_scored(batch, outputs[batch, 0] > 0, boxes, states, misses_in_a_row)
        done = np.flatnonzero(states >= _SCORED)
        scores = outputs[done, 0] + verifier.cascade_weight * (cascade.slope * proposals.scores[done] + cascade.bias)
        return done, Detections(boxes[done], scores, embeddings[done])

    def _merged(self, found: Detections) -> Detections:
        """Corrected boxes of one person nearly coincide, so people who overlap can both be kept."""
        verifier = self.model.verifier
        return found[suppress(found.boxes, found.scores, verifier.suppress_overlap, 1, verifier.suppress_union).indices]
