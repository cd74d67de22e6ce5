"""Rescoring by a fully connected CRF (Jiang and Xiong, section 4.3.6): boxes that look alike pull each other's scores.

Each box is a node. Its own log-odds are the unary term; a Gaussian kernel on the verifier's deep features is the cost
of two labels that differ; and its new score is its mean-field marginal. A node's bonds are divided by their sum, as in
Krähenbühl and Koltun's dense CRF, so that the size of the set does not decide how far a score moves.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from ...stream.errors import DamagedSource
from ..detections import Detections
from ..probability import sigmoid

T = TypeVar("T")

WINDOW_FRAMES = 30
MOST_SPEAKERS = 2000  # nodes that the others hear; past this an even sample stands for all, so time grows linearly
WEIGHT, THETA = 1.0, 0.2  # the most that the log-odds move; the kernel's width, on features of length 1
_ITERATIONS = 5
_AT_ONCE = 1000  # rows of the kernel


def _directions(found: Detections) -> np.ndarray:
    assert found.looks is not None
    return found.looks / (np.linalg.norm(found.looks, axis=1, keepdims=True) + np.float32(1e-9))


def _bonds(listeners: np.ndarray, speakers: np.ndarray) -> np.ndarray:
    return np.exp((listeners @ speakers.T - 1) / THETA**2)


def marginals(scores: np.ndarray, looks: np.ndarray, known: np.ndarray) -> np.ndarray:
    """New probabilities. `looks` are unit vectors: of these nodes, then of those whose marginals are `known`."""
    count, sure = len(scores), np.clip(scores, 1e-300, 1 - 1e-16)
    unary, beliefs = np.log(sure) - np.log1p(-sure), np.concatenate([scores, known])
    speakers = np.arange(0, len(looks), math.ceil(len(looks) / MOST_SPEAKERS) or 1)

    def heard_by(nodes: np.ndarray) -> np.ndarray:
        bonds = _bonds(looks[nodes], looks[speakers]) * (nodes[:, None] != speakers)
        return WEIGHT * bonds / (1 + bonds.sum(axis=1, keepdims=True))

    free = speakers[speakers < count]
    bonds = heard_by(free)
    for _ in range(_ITERATIONS - 1):
        beliefs[free] = sigmoid(unary[free] + bonds @ (2 * beliefs[speakers] - 1))
    parts = np.array_split(np.arange(count), count // _AT_ONCE + 1)
    return sigmoid(unary + np.concatenate([heard_by(nodes) @ (2 * beliefs[speakers] - 1) for nodes in parts]))


def rescored_set(frames: Sequence[Detections]) -> list[Detections]:
    """Every box of every frame in one CRF, as in the paper. The frames need all their boxes: a threshold of 0."""
    if not frames:
        return []
    scores, looks = np.concatenate([one.scores for one in frames]), np.vstack([_directions(one) for one in frames])
    parts = np.split(marginals(scores, looks, np.zeros(0)), np.cumsum([len(one) for one in frames])[:-1])
    return [Detections(one.boxes, new, one.looks).best_first() for one, new in zip(frames, parts, strict=True)]


class WindowRescorer:
    """For video: each frame's boxes, in one CRF with those of the frames just before, whose scores are settled."""

    def __init__(self) -> None:
        self._past: deque[Detections] = deque(maxlen=WINDOW_FRAMES)

    def rescored(self, found: Detections) -> Detections:
        if len(found):
            looks = np.vstack([_directions(one) for one in (found, *self._past) if len(one)])
            known = np.concatenate([np.zeros(0), *(one.scores for one in self._past)])
            found = Detections(found.boxes, marginals(found.scores, looks, known), found.looks).best_first()
        self._past.append(found)
        return found


def rescored(frames: Iterable[tuple[T, Detections]], are_photos: bool) -> Iterator[tuple[T, Detections]]:
    """Named frames: photos as one set, and a video through the window. Those before any damage still come out."""
    if not are_photos:
        window = WindowRescorer()
        yield from ((name, window.rescored(found)) for name, found in frames)
        return
    read, damage = [], None
    try:
        for frame in frames:
            read.append(frame)
    except DamagedSource as error:
        damage = error
    yield from zip((name for name, _ in read), rescored_set([found for _, found in read]), strict=True)
    if damage:
        raise damage
