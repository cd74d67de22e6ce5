"""Cuts positive and negative windows from scenes. Their values come from the detector's own code."""

from typing import NamedTuple

import cv2
import numpy as np

from ...stream.picture import MAX_SIDE, Picture
from ..boxes import intersections, overlaps, with_aspect
from ..buffers import Buffers
from ..contrast.cascade import Cascade, window_boxes, window_values
from ..contrast.channels import planes_shape
from ..contrast.pyramid import Pyramid, PyramidComputer, plan
from ..contrast.settings import Features, Search
from ..contrast.trees import Trees
from ..nms import suppress
from .augment import alter
from .recipe import Training
from .scenes import Scene

_CONTEXT = 8  # pixels cut around a window, for the gradients and their local mean
_AT_EACH_EDGE = 0.04
_VIEW_SIDE = 640
_MAX_IGNORED = 0.3  # share of a negative that may lie in an ignore region
_MAX_SHARED = 0.8  # of the smaller of two negatives
_MOST_SUSPECTS = 200
_MOST_CANDIDATES = 4000  # of a view; a first round's few trees pass far more


class Person(NamedTuple):
    scene: Scene
    box: np.ndarray


def usable_people(scenes: list[Scene], features: Features) -> list[Person]:
    """Those who are large enough, and mostly in sight."""
    people = []
    for scene in scenes:
        boxes = scene.labels.people
        areas, feet = boxes[:, 2] * boxes[:, 3], boxes[:, 1] + boxes[:, 3]
        inside = intersections(boxes, np.array([[0, 0, *scene.bgr.shape[1::-1]]]))[:, 0] / areas
        hidden = (intersections(boxes, boxes) * (feet[:, None] < feet)).max(axis=1, initial=0) / areas
        visible = np.where(np.isnan(scene.labels.visible), 1 - hidden / 2, scene.labels.visible)
        usable = (boxes[:, 3] >= 0.8 * features.person_height) & (inside >= 0.7) & (visible >= 0.65)
        people += [Person(scene, box) for box in boxes[usable]]
    return people


def _crop(bgr: np.ndarray, left: int, top: int, width: int, height: int) -> np.ndarray:
    """Edges are repeated, as the pyramid does."""
    part = bgr[max(top, 0) : top + height, max(left, 0) : left + width]
    above, before = max(-top, 0), max(-left, 0)
    below, after = height - above - part.shape[0], width - before - part.shape[1]
    return cv2.copyMakeBorder(part, above, below, before, after, cv2.BORDER_REPLICATE)


def _resize(bgr: np.ndarray, width: int, height: int) -> np.ndarray:
    while bgr.shape[0] >= 4 * height:  # averaging is slow except by halves
        bgr = cv2.resize(bgr, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(bgr, (width, height), interpolation=cv2.INTER_AREA if bgr.shape[0] > height else cv2.INTER_LINEAR)


def person_patch(
    person: Person, features: Features, search: Search, jitter: float, random: np.random.Generator
) -> np.ndarray:
    """A person with context, as they might stand in a frame just before the pyramid's last resize.

    They are moved and scaled by as much as the steps between windows and levels leave unaccounted for.
    """
    x, y, w, h = person.box
    zoom = h / features.person_height * 2 ** (jitter * random.uniform(-0.5, 0.5) / search.scales_per_octave)
    size = np.array([features.window_width, features.window_height]) + 2 * _CONTEXT
    span = np.rint(size * zoom * (np.exp(random.normal(0, 0.07)), 1)).astype(int)
    centre = (x + w / 2, y + h / 2) + jitter * random.uniform(-0.5, 0.5, 2) * features.step * zoom
    corner = np.rint(centre - span / 2).astype(int)
    # Some stand at an edge of the frame, or the repeated pixels beyond it would be seen in negatives only.
    at_edge, half = random.random((2, 2)) < _AT_EACH_EDGE, h * np.array([search.aspect, 1]) / 2
    room = half + h * random.uniform(-0.06, 0.08, (2, 2))
    start = np.where(at_edge[0], (x + w / 2, y + h / 2) - room[0], 0).clip(0).astype(int)
    end = np.where(at_edge[1], (x + w / 2, y + h / 2) + room[1], MAX_SIDE).astype(int)
    patch = _crop(person.scene.bgr[start[1] : end[1], start[0] : end[0]], *(corner - start), *span)
    if zoom > 2:  # sharp enough to bear one more interpolation
        patch = _resize(patch, *(2 * size))
        turn = cv2.getRotationMatrix2D(tuple(size - 0.5), random.normal(0, 2.5), 1)
        patch = cv2.warpAffine(patch, turn, tuple(2 * size), borderMode=cv2.BORDER_REPLICATE)
    enlargement = 2 ** (random.integers(search.scales_per_octave) / search.scales_per_octave)
    patch = _resize(patch, *(2 * np.rint(size * min(enlargement, max(zoom, 1)) / 2).astype(int)))
    return patch


def person_values(
    person: Person, computer: PyramidComputer, search: Search, training: Training, random: np.random.Generator
) -> np.ndarray:
    features = computer.features
    patch = person_patch(person, features, search, training.jitter, random)
    if random.random() < 0.5:
        patch = cv2.flip(patch, 1)
    if random.random() < training.augment:
        patch = alter(patch, random)
    width, height = features.window_width + 2 * _CONTEXT, features.window_height + 2 * _CONTEXT
    planes = np.empty(planes_shape(features, width, height), np.int8)
    computer.cells.compute(computer.resize(computer.colours(Picture.from_bgr(patch)), width, height), 0, planes)
    return window_values(planes, features, _CONTEXT // features.step, _CONTEXT // features.step)


class Negative(NamedTuple):
    score: int
    values: np.ndarray


class View(NamedTuple):
    """An altered crop of a scene, to look for negatives in."""

    bgr: np.ndarray
    people: np.ndarray
    ignored: np.ndarray
    labelled_from: float
    upright: bool
    negative_overlap: float

    def is_empty(self, boxes: np.ndarray, aspect: float, person_like: np.ndarray) -> np.ndarray:
        """Which boxes are known to frame no pedestrian. A person's legs alone, or half of a person, are negatives."""
        areas = boxes[:, 2:3] * boxes[:, 3:]
        people = with_aspect(self.people, aspect)
        near = overlaps(boxes, people) > self.negative_overlap
        doubtful = intersections(boxes, self.ignored) > _MAX_IGNORED * areas
        part_of_a_person = (intersections(boxes, people) > 0.7 * areas).any(axis=1)
        # Every set leaves some people out. Training on them would teach the detector to miss people.
        unlabelled = person_like & ~part_of_a_person & self.upright
        unlabelled |= (overlaps(boxes, boxes[unlabelled][:_MOST_SUSPECTS]) > 0.5).any(axis=1)
        known = ((boxes[:, 3] >= self.labelled_from) | part_of_a_person) & ~unlabelled
        return known & ~near.any(axis=1) & ~doubtful.any(axis=1)


def make_view(scene: Scene, training: Training, random: np.random.Generator) -> View:
    size = np.array(scene.bgr.shape[1::-1])
    zoom = 1.0 if random.random() < 0.3 else np.exp(random.uniform(np.log(min(0.7, _VIEW_SIDE / size.max())), 0.4))
    span = np.minimum(size, int(_VIEW_SIDE / zoom))
    corner = random.integers(0, size - span + 1)
    target = np.clip(span * zoom * (np.exp(random.normal(0, 0.1) * (zoom != 1)), 1), 2, _VIEW_SIDE).astype(int)
    bgr = _resize(_crop(scene.bgr, *corner, *span), *target)
    scale = np.tile(target / span, 2)
    people, ignored = ((boxes - (*corner, 0, 0)) * scale for boxes in (scene.labels.people, scene.labels.ignored))
    labelled_from = scene.labelled_from * scale[1]
    if random.random() < 0.5:
        bgr = cv2.flip(bgr, 1)
        for boxes in (people, ignored):
            boxes[:, 0] = target[0] - boxes[:, 0] - boxes[:, 2]
    # Turned over, a picture holds no upright person at any size, labelled or not, and its clutter is new.
    upright = random.random() >= training.turned_views * (2.5 if labelled_from > 64 else 1)
    if not upright:
        bgr = cv2.rotate(bgr, int(random.choice([cv2.ROTATE_180] * 2 + [cv2.ROTATE_90_CLOCKWISE])))
        people, ignored, labelled_from = people[:0], ignored[:0], 0
    bgr = alter(bgr, random) if random.random() < training.augment else bgr
    return View(bgr, people, ignored, labelled_from, upright, training.negative_overlap)


class NegativeFinder:
    """For one thread."""

    def __init__(self, features: Features, search: Search, trees: Trees | None, person_score: float) -> None:
        self._features, self._search, self._person_score = features, search, person_score
        self._computer = PyramidComputer(features)
        self._cascade = Cascade(features, trees) if trees else None
        self._buffers = Buffers()

    def find(self, view: View, count: int, random: np.random.Generator) -> list[Negative]:
        """Up to `count` empty windows: those that the trees take most for people or, with no trees, any."""
        picture = Picture.from_bgr(view.bgr)
        pyramid = plan(self._features, self._search, picture.width, picture.height)
        if not pyramid.levels:
            return []
        flat = self._buffers.get("planes", (pyramid.byte_count,))
        self._computer.compute(picture, pyramid, flat)
        windows = self._cascade.scan(flat, pyramid) if self._cascade else _random_windows(pyramid, 4 * count, random)
        windows = windows[np.argsort(-windows[:, 3], kind="stable")[:_MOST_CANDIDATES]]
        boxes = window_boxes(windows, pyramid, self._features, self._search)
        empty = view.is_empty(boxes, self._search.aspect, windows[:, 3] > self._person_score)
        distinct = suppress(boxes[empty], -np.arange(-empty.sum(), 0), _MAX_SHARED).indices
        return [
            Negative(score, window_values(pyramid.levels[level].planes(flat), self._features, row, column))
            for level, row, column, score in windows[empty][distinct[:count]]
        ]


def _random_windows(pyramid: Pyramid, count: int, random: np.random.Generator) -> np.ndarray:
    sizes = pyramid.table[:, 3:]
    levels = random.choice(len(sizes), count, p=sizes[:, 0] / sizes[:, 0].sum())
    return np.column_stack([levels, random.integers(0, sizes[levels]), random.integers(0, 2**20, count)])
