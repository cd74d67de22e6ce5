"""Detection with a user's YOLO: `channels` fits the frame to its input, and `score` runs it."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import cv2
import numpy as np

from ...stream.errors import InputError
from ...stream.picture import Picture
from ..detections import Detections
from ..nms import suppress
from ..scene.region import Region
from ..steps import Sized, Steps
from .network import open_network
from .yolo import MAX_INPUT_SIDE, PERSON_HEIGHT, STRIDES, YoloModel, grid_cells

_PADDING = 114  # the grey that both families are trained with
_LEAST_SCORE = 0.001  # as in both families' own evaluation
_NMS_UNION = {"yolox": 0.45, "decoded yolox": 0.45, "yolov8": 0.7}  # their makers' defaults for prediction


class _Fit(NamedTuple):
    """All as width and height, or x and y."""

    canvas: tuple[int, int]
    size: tuple[int, int]  # of the frame on it
    corner: tuple[int, int]


class YoloSteps(Steps):
    candidate = np.dtype((np.float64, 5))  # a box on the canvas, and its score

    def __init__(self, model: YoloModel, region: Region | None = None, threads: int = 1) -> None:
        super().__init__(None, region)
        self._model, self._threads = model, threads

    @cached_property
    def _network(self) -> Any:
        return open_network(self._model.path, self._model.path, self._threads)

    def _fit(self, frame: Sized) -> _Fit:
        model, width, height = self._model, frame.width * frame.pixel_aspect, frame.height
        zoom = min(model.size[1] / width, model.size[0] / height) if model.size else PERSON_HEIGHT / model.min_height
        w, h = max(1, round(width * zoom)), max(1, round(height * zoom))
        rows, columns = model.size or (STRIDES[-1] * math.ceil(side / STRIDES[-1]) for side in (h, w))
        if max(rows, columns) > MAX_INPUT_SIDE:
            raise InputError(
                f"searching {frame.width}x{height} for people from {model.min_height:g} px needs an input of "
                f"{columns}x{rows}, past the limit of {MAX_INPUT_SIDE} a side; raise --min-height"
            )
        corner = ((columns - w) // 2, (rows - h) // 2) if model.family == "yolov8" else (0, 0)
        return _Fit((columns, rows), (w, h), corner)

    def byte_count(self, frame: Sized) -> int:
        return 3 * math.prod(self._fit(frame).canvas)

    def channels(self, picture: Picture, planes: np.ndarray) -> None:
        (columns, rows), (w, h), (x, y) = self._fit(picture)
        canvas, bgr = np.ndarray((3, rows, columns), np.uint8, planes), picture.bgr()
        canvas[...] = _PADDING
        colours = cv2.split(bgr if bgr.shape[:2] == (h, w) else cv2.resize(bgr, (w, h)))
        for plane, colour in zip(canvas[::-1] if self._model.family == "yolov8" else canvas, colours, strict=True):
            plane[y : y + h, x : x + w] = colour

    def score(self, planes: np.ndarray, frame: Sized) -> np.ndarray:
        model, (columns, rows) = self._model, self._fit(frame).canvas
        image = self._buffers.get("image", (1, 3, rows, columns), model.dtype)
        gain = model.dtype(1 / 255 if model.family == "yolov8" else 1)
        np.multiply(np.ndarray(image.shape, np.uint8, planes), gain, out=image)
        ((output,),) = self._network.run(None, {self._network.get_inputs()[0].name: image})
        if model.family == "yolov8":
            output, scores = output.T, output[4 + model.person_class]
        else:
            scores = output[:, 4] * output[:, 5 + model.person_class]
        wanted = np.flatnonzero(scores >= _LEAST_SCORE)
        centres, sizes = output[wanted, :2].astype(float), output[wanted, 2:4].astype(float)
        if model.family == "yolox":
            cells = grid_cells(rows, columns)[wanted]
            centres, sizes = (centres + cells[:, :2]) * cells[:, 2:], np.exp(np.minimum(sizes, 20)) * cells[:, 2:]
        candidates = np.column_stack([centres - sizes / 2, sizes, np.minimum(scores[wanted], 1)])
        return candidates[np.isfinite(candidates).all(axis=1) & (sizes > 0).all(axis=1)]

    def nms(self, candidates: np.ndarray, frame: Sized) -> Detections:
        fit = self._fit(frame)
        kept = candidates[suppress(candidates[:, :4], candidates[:, 4], 1, 1, _NMS_UNION[self._model.family]).indices]
        zoom = np.tile(np.divide((frame.width, frame.height), fit.size), 2)
        return Detections((kept[:, :4] - (*fit.corner, 0, 0)) * zoom, kept[:, 4])
