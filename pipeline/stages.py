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
from .detections import Detections
from .drawing import draw_results
from .results import put_in

_ORDER = ("channels", "score", "nms", "verify")


class _Detection:
    """One process's share of detection, for every source."""

    def __init__(self, choices: Sequence[Choice]) -> None:
        models = {choice: choice.load() for choice in set(choices)}
        steps = {choice: model.steps(choice.region) for choice, model in models.items()}
        self._models, self._steps = [models[one] for one in choices], [steps[one] for one in choices]
        self._choices = choices

    def _planes(self, frame: Frame, ring: Ring) -> np.ndarray:
        assert frame.scratch is not None
        return ring.memory(frame.scratch, self._steps[frame.source].byte_count(frame))

    def _report(self, frame: Frame, found: Detections) -> None:
        choice = self._choices[frame.source]
        put_in(frame, self._steps[frame.source].reported(found, frame, choice.least_score), choice.rescore)

    def channels(self, frame: Frame, ring: Ring) -> None:
        self._steps[frame.source].channels(ring.picture(frame), self._planes(frame, ring))

    def score(self, frame: Frame, ring: Ring) -> None:
        frame.data = self._steps[frame.source].score(self._planes(frame, ring), frame).tobytes()

    def nms(self, frame: Frame, ring: Ring) -> None:
        steps = self._steps[frame.source]
        found = steps.nms(np.frombuffer(frame.data, steps.candidate), frame)
        if "verify" in self._models[frame.source].stages:
            frame.data = np.column_stack([found.boxes, found.scores]).tobytes()
        else:
            self._report(frame, found)

    def verify(self, frame: Frame, ring: Ring) -> None:
        if "verify" in self._models[frame.source].stages:  # another camera's model may be the one that needs it
            rows = np.frombuffer(frame.data, (np.float64, 5))
            proposals = Detections(rows[:, :4], rows[:, 4])
            self._report(frame, self._steps[frame.source].verify(ring.picture(frame), proposals))

    def detect(self, frame: Frame, ring: Ring) -> None:
        self._report(frame, self._steps[frame.source].uncalibrated(ring.picture(frame)))

    def rehearse(self, name: str) -> None:
        """A blank frame loads that step's kernels, so that no real frame waits for them."""
        ring = Ring(2)
        for source, model in enumerate(self._models):
            side = min(MAX_SIDE, math.ceil(model.min_height))
            for step in (name, "verify") if name == "detect" else (name,):
                proposal = np.array([0.0, 0, side / 2, side, 0]).tobytes() if step == "verify" else b""
                blank = Frame(source, 0, 0, width=side // 2, height=side, slot=0, scratch=1, data=proposal)
                getattr(self, step)(blank, ring)
        ring.close()


def _make(name: str, choices: Sequence[Choice]) -> StageFunction:
    sys.modules["scipy"] = None  # pyright: ignore[reportArgumentType]  # numba would load it, slowly and for nothing
    anywhere = [replace(choice, region=None) for choice in choices]  # a region would refuse the blank frame
    rehearsed = _Detection(anywhere)
    rehearsed.rehearse(name)
    return getattr(rehearsed if anywhere == list(choices) else _Detection(choices), name)


def _make_annotate(choices: Sequence[Choice]) -> StageFunction:
    def annotate(frame: Frame, ring: Ring) -> None:
        draw_results(ring.picture(frame), {"detections": frame.detections} | frame.answers, choices[frame.source].scene)

    return annotate


def annotation_stage(choices: Sequence[Choice]) -> Stage:
    return Stage("annotate", partial(_make_annotate, choices))


def detection_stages(choices: Sequence[Choice], layout: Literal["staged", "fused"], workers: int) -> list[Stage]:
    if layout == "fused":
        return [Stage("detect", partial(_make, "detect", choices), workers)]
    copies: dict[str, int] = {}
    for model in (choice.load() for choice in set(choices)):
        # Each stage gets its share of the workers: a copy more would seldom be busy, and costs memory all the time.
        for name, share in model.stages.items():
            copies[name] = max(copies.get(name, 1), math.ceil(workers * share / sum(model.stages.values()) - 0.25))
    return [Stage(name, partial(_make, name, choices), copies[name]) for name in _ORDER if name in copies]
