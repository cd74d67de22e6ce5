"""Detection for one file, on as many threads as it was given."""

import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache

import cv2

from ...stream.errors import DamagedSource, InputError
from ...stream.sources.base import Capture, Source
from ..choice import Choice
from ..detections import Detections


class Examiner:
    """Threads that each have their own detector. The kernels let go of the GIL, so one long file can use every core."""

    def __init__(self, choice: Choice, threads: int) -> None:
        cv2.setNumThreads(1)
        self._choice, self._model, self._threads = choice, choice.load(), threads
        self._pool = ThreadPoolExecutor(threads)
        self._own = threading.local()

    def _detect(self, capture: Capture) -> Detections | None:
        if not hasattr(self._own, "steps"):
            self._own.steps = self._model.steps(self._choice.region)
        if not capture.picture:
            return None
        return self._own.steps.detect(capture.picture, self._choice.least_score)

    def examine(self, source: Source) -> Iterator[tuple[Capture, Detections | None]]:
        if self._threads == 1:
            yield from ((capture, self._detect(capture)) for capture in source.captures())
            return
        pending: deque[tuple[Capture, Future[Detections | None]]] = deque()
        damage = None
        try:
            for capture in source.captures():
                pending.append((capture, self._pool.submit(self._detect, capture)))
                if len(pending) > 2 * self._threads:
                    yield pending[0][0], pending.popleft()[1].result()
        except (DamagedSource, InputError) as error:
            damage = error
        yield from ((capture, future.result()) for capture, future in pending)
        if damage:
            raise damage


@lru_cache(maxsize=2)
def examiner(choice: Choice, settings: str, threads: int) -> Examiner:
    """Kept from file to file. `settings` tells a changed model from the old one at the same path."""
    return Examiner(choice, threads)
