"""What a detector returns."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Detections:
    """The people in one frame, best first."""

    boxes: np.ndarray  # n x 4: x, y, w, h in pixels from the top-left corner
    scores: np.ndarray  # n probabilities
    looks: np.ndarray | None = None  # n x d: each box's deep features, from the models that have a verifier

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, chosen: np.ndarray | slice) -> "Detections":
        return Detections(self.boxes[chosen], self.scores[chosen], None if self.looks is None else self.looks[chosen])

    def best_first(self) -> "Detections":
        return self[np.argsort(-self.scores, kind="stable")]

    def at_least(self, threshold: float) -> "Detections":
        return self[self.scores >= threshold]
