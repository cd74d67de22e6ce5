"""From a detector's own scores to probabilities."""

import numpy as np

from .section import Section

_SURE = 12.0  # log-odds


def sigmoid(log_odds: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -log_odds))


class Calibration(Section, frozen=True):
    """probability = 1 / (1 + exp(-(slope x score + bias)))"""

    slope: float = 0.001
    bias: float = 0.0

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        log_odds = self.slope * scores + self.bias
        # Past this, a float would round every probability to 1, and the scores' order would be lost.
        return sigmoid(np.minimum(log_odds, _SURE) + np.log1p(np.maximum(log_odds - _SURE, 0)))
