"""The detector's steps as stages of the stream, and the layouts that put them in processes."""

import math
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from ..stream.messages import Frame
from ..stream.picture import MAX_SIDE
from ..stream.ring import Ring
from ..stream.worker import Stage, StageFunction
from .choice import Choice
from .drawing import draw_results
from .results import as_records


class _Detection:
    """One process's share of detection, for every source."""

    def __init__(self, choices: Sequence[Choice]) -> None:
        from .contrast.steps import Steps  # numba is slow to import, and only these processes need it

        distinct = {choice: Steps(choice.load(), choice.region) for choice in set(choices)}
        self._steps, self._choices = [distinct[choice] for choice in choices], choices

    def _planes(self, frame: Frame, ring: Ring) -> np.ndarray:
        assert frame.scratch is not None
        return ring.memory(frame.scratch, self._steps[frame.source].pyramid(frame).byte_count)

    def channels(self, frame: Frame, ring: Ring) -> None:
        self._steps[frame.source].channels(ring.picture(frame), self._planes(frame, ring))

    def score(self, frame: Frame, ring: Ring) -> None:
        steps = self._steps[frame.source]
        frame.data = steps.score(self._planes(frame, ring), steps.pyramid(frame)).tobytes()

    def nms(self, frame: Frame, ring: Ring) -> None:
        steps, windows = self._steps[frame.source], np.frombuffer(frame.data, np.int32).reshape(-1, 4)
        found = steps.nms(windows, steps.pyramid(frame), self._choices[frame.source].least_score)
        frame.data, frame.detections = b"", as_records(found)

    def detect(self, frame: Frame, ring: Ring) -> None:
        found = self._steps[frame.source].detect(ring.picture(frame), self._choices[frame.source].least_score)
        frame.detections = as_records(found)

    def rehearse(self, name: str) -> None:
        """A blank frame loads that step's kernels, so that no real frame waits for them."""
        ring = Ring(2)
        for source, steps in enumerate(self._steps):
            side = min(MAX_SIDE, math.ceil(steps.model.search.min_height))
            getattr(self, name)(Frame(source, 0, 0, width=side // 2, height=side, slot=0, scratch=1), ring)
        ring.close()


def _make(name: str, choices: Sequence[Choice]) -> StageFunction:
    sys.modules["scipy"] = None  # pyright: ignore[reportArgumentType]  # numba would load it, slowly and for nothing
    _Detection([replace(choice, region=None) for choice in choices]).rehearse(name)
    return getattr(_Detection(choices), name)


def _make_annotate(choices: Sequence[Choice]) -> StageFunction:
    def annotate(frame: Frame, ring: Ring) -> None:
        draw_results(ring.picture(frame), {"detections": frame.detections} | frame.answers, choices[frame.source].scene)

    return annotate


def annotation_stage(choices: Sequence[Choice]) -> Stage:
    return Stage("annotate", partial(_make_annotate, choices))


def detection_stages(choices: Sequence[Choice], layout: Literal["staged", "fused"], workers: int) -> list[Stage]:
    copies = {"channels": workers, "score": workers, "nms": 1} if layout == "staged" else {"detect": workers}
    return [Stage(name, partial(_make, name, choices), count) for name, count in copies.items()]
