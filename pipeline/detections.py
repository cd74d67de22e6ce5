"""What a detector returns."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Detections:
    """The people in one frame, best first."""

    boxes: np.ndarray  # n x 4: x, y, w, h in pixels from the top-left corner
    scores: np.ndarray  # n probabilities

    def __len__(self) -> int:
        return len(self.scores)
