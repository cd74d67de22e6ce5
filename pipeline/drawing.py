"""Draws detections on a picture, in place and in its own layout."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import cv2
import numpy as np

from ..stream.picture import Picture

Colour = tuple[int, int, int]  # B, G, R
BOX: Colour = (110, 235, 70)
INK: Colour = (20, 20, 20)
_FONT = cv2.FONT_HERSHEY_SIMPLEX


@cache
def _yuv(colour: Colour) -> tuple[int, ...]:
    return tuple(Picture.from_bgr(np.full((2, 2, 3), colour, np.uint8)).i420().ravel()[3:].tolist())


def _fill(picture: Picture, left: int, top: int, right: int, bottom: int, colour: Colour) -> None:
    left, top, right, bottom = (max(0, edge) for edge in (left, top, right, bottom))
    if picture.layout == "bgr":
        picture.planes[0][top:bottom, left:right] = colour
        return
    for plane, value, step in zip(picture.planes, _yuv(colour), (1, 2, 2), strict=True):
        plane[top // step : bottom // step, left // step : right // step] = value


def draw_detections(picture: Picture, detections: Iterable[Mapping[str, Any]]) -> None:
    line = 2 * max(1, round(picture.height / 720))  # even, like the edges, so that half-size colour lines up
    scale = 0.4 * max(1, picture.height / 720)
    for box in reversed(list(detections)):  # the best on top
        corners = (box["x"], box["y"], box["x"] + box["w"], box["y"] + box["h"])
        limits = (picture.width, picture.height) * 2
        left, top, right, bottom = (
            min(max(2 * round(edge / 2), 0), end) for edge, end in zip(corners, limits, strict=True)
        )
        for x in (left, right - line):
            _fill(picture, x, top, x + line, bottom, BOX)
        for y in (top, bottom - line):
            _fill(picture, left, y, right, y + line, BOX)
        text = f"{box['score']:.2f}"
        (width, height), _ = cv2.getTextSize(text, _FONT, scale, 1)
        width, height = (width + 5) & ~1, (height + 5) & ~1
        top = max(top, height)
        _fill(picture, left, top - height, left + width, top, BOX)
        ink = INK if picture.layout == "bgr" else _yuv(INK)[:1]
        cv2.putText(picture.planes[0], text, (left + 2, top - 3), _FONT, scale, ink, 1, cv2.LINE_AA)
