"""What every kind of training works with: threads, random numbers and the progress display."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cv2
import numpy as np

from ..terminal import Task

_BATCH = 25  # jobs that share a random generator and working memory


class Workshop:
    def __init__(self, seed: int, task: Task, threads: int) -> None:
        self.task, self.threads = task, threads
        self.pool = ThreadPoolExecutor(threads)
        self.random = np.random.default_rng(seed)
        cv2.setNumThreads(1)

    def draw(self, weights: Sequence[int], count: int) -> np.ndarray:
        """`count` indices, each about as often as its weight says."""
        return np.resize(self.random.permutation(np.repeat(np.arange(len(weights)), weights)), count)

    def in_batches(self, work: Callable[..., list[Any]], items: Sequence[Any], title: str) -> Iterator[Any]:
        """Each batch has its own random generator, so that the number of threads does not change the result."""
        batches = [items[start : start + _BATCH] for start in range(0, len(items), _BATCH)]
        advance = self.task(title, len(batches))
        for results in self.pool.map(work, batches, self.random.spawn(len(batches))):
            advance()
            yield from results
