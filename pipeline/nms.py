"""Non-maximum suppression: many neighbouring hits become one box a person."""

from typing import NamedTuple

import numpy as np

from .jit import inline, kernel


class Kept(NamedTuple):
    """Best first."""

    indices: np.ndarray
    boxes: np.ndarray
    votes: np.ndarray  # boxes that shaped each, itself included


@inline
def _shared(box: np.ndarray, other: np.ndarray) -> float:
    across = min(box[0] + box[2], other[0] + other[2]) - max(box[0], other[0])
    return max(across, 0) * max(min(box[1] + box[3], other[1] + other[3]) - max(box[1], other[1]), 0)


@inline
def union_share(box: np.ndarray, other: np.ndarray) -> float:
    """Intersection over union, within a kernel."""
    shared = _shared(box, other)
    return shared / (box[2] * box[3] + other[2] * other[3] - shared)


@kernel
def _suppress(
    boxes: np.ndarray,
    weights: np.ndarray,
    overlap: float,
    vote: float,
    union: float,
    kept: np.ndarray,
    sums: np.ndarray,
) -> int:
    count = 0
    for index in range(len(boxes)):
        box, owner, votes = boxes[index], count, True
        for other in range(count):
            better = boxes[kept[other]]
            if shared := _shared(box, better):
                share = union_share(box, better)
                if share > union or shared > overlap * min(box[2] * box[3], better[2] * better[3]):
                    owner, votes = other, share > vote
                    break
        if owner == count:
            kept[count] = index
            count += 1
        if votes:
            for side in range(4):
                sums[owner, side] += weights[index] * boxes[index, side]
            sums[owner, 4] += weights[index]
            sums[owner, 5] += 1
    return count


def suppress(boxes: np.ndarray, scores: np.ndarray, overlap: float, vote: float = 1, union: float = 1) -> Kept:
    """Greedy suppression.

    A box goes if it shares with a better one that was kept more than `overlap` of the smaller area, or more than
    `union` of their union. If their intersection over union is also above `vote`, it pulls that box towards itself,
    weighted by its score (which must be positive): that places people more finely than the windows' steps do.
    """
    order = np.argsort(-scores, kind="stable")
    kept, sums = np.zeros(len(order), np.int64), np.zeros((len(order), 6))
    count = _suppress(boxes[order], scores[order].astype(float), float(overlap), float(vote), float(union), kept, sums)
    return Kept(order[kept[:count]], sums[:count, :4] / sums[:count, 4:5], sums[:count, 5])
