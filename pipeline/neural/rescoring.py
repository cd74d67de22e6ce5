"""Rescoring by a fully connected CRF (Jiang and Xiong, section 4.3.6): boxes that look alike pull each other's scores.

Each box is a node. Its own log-odds are the unary term; a Gaussian kernel on the verifier's embeddings is the cost of
two labels that differ; and its new score is its mean-field marginal. A node's edge weights are divided by their sum, as
in Krähenbühl and Koltun's dense CRF, so that the size of the set does not decide how far a score moves.
"""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.detections import Detections
from ..core.probability import sigmoid

WINDOW_FRAMES = 30
MOST_NEIGHBOURS = 2000  # of a node; past this, an even sample of the nodes is used, so that time grows linearly
_ITERATIONS = 5
_AT_ONCE = 1000  # rows of the kernel
_STEADY_WEIGHT = 2.0  # past this, a still box's earlier scores would drive it to one extreme or the other


class Pull(NamedTuple):
    weight: float  # the most that the log-odds move
    theta: float  # the kernel's width, on embeddings of length 1


OWN = Pull(1.0, 0.2)  # for the embeddings that gave the score
BORROWED = Pull(3.0, 0.25)  # another model's have more to add


def _unit_embeddings(found: Detections) -> np.ndarray:
    assert found.embeddings is not None
    return found.embeddings / (np.linalg.norm(found.embeddings, axis=1, keepdims=True) + np.float32(1e-9))


def marginals(scores: np.ndarray, embeddings: np.ndarray, known: np.ndarray, pull: Pull) -> np.ndarray:
    """New probabilities. `embeddings` are unit vectors: of these nodes, then of those whose marginals are `known`."""
    count = len(scores)
    clipped = np.clip(scores, 1e-300, 1 - 1e-16)
    unary = np.log(clipped) - np.log1p(-clipped)
    beliefs = np.concatenate([scores, known])
    neighbours = np.arange(0, len(embeddings), math.ceil(len(embeddings) / MOST_NEIGHBOURS) or 1)

    def pairwise_weights(nodes: np.ndarray) -> np.ndarray:
        kernel = np.exp((embeddings[nodes] @ embeddings[neighbours].T - 1) / pull.theta**2)
        kernel[nodes[:, None] == neighbours] = 0
        return pull.weight * kernel / (1 + kernel.sum(axis=1, keepdims=True))

    free = neighbours[neighbours < count]
    weights = pairwise_weights(free)
    for _ in range(_ITERATIONS - 1):
        beliefs[free] = sigmoid(unary[free] + weights @ (2 * beliefs[neighbours] - 1))
    parts = np.array_split(np.arange(count), count // _AT_ONCE + 1)
    messages = [pairwise_weights(nodes) @ (2 * beliefs[neighbours] - 1) for nodes in parts]
    return sigmoid(unary + np.concatenate(messages))


def rescored_set(frames: Sequence[Detections], pull: Pull = OWN) -> list[Detections]:
    """Every box of every frame in one CRF, as in the paper. The frames need all their boxes: a threshold of 0."""
    if not frames:
        return []
    scores = np.concatenate([one.scores for one in frames])
    embeddings = np.vstack([_unit_embeddings(one) for one in frames])
    parts = np.split(marginals(scores, embeddings, np.zeros(0), pull), np.cumsum([len(one) for one in frames])[:-1])
    return [replace(one, scores=new).best_first() for one, new in zip(frames, parts, strict=True)]


class WindowRescorer:
    """For video: each frame's boxes, in one CRF with those of the frames just before, whose scores are settled."""

    def __init__(self, pull: Pull = OWN) -> None:
        self._pull = pull._replace(weight=min(pull.weight, _STEADY_WEIGHT))
        self._past: deque[Detections] = deque(maxlen=WINDOW_FRAMES)

    def rescored(self, found: Detections) -> Detections:
        if len(found):
            embeddings = np.vstack([_unit_embeddings(one) for one in (found, *self._past) if len(one)])
            known = np.concatenate([np.zeros(0), *(one.scores for one in self._past)])
            found = replace(found, scores=marginals(found.scores, embeddings, known, self._pull)).best_first()
        self._past.append(found)
        return found
