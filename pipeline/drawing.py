"""Draws a frame's results on its picture, in place and in its own layout."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import cv2
import numpy as np

from ..stream.picture import Picture
from .scene.settings import Point, SceneSettings

Colour = tuple[int, int, int]  # B, G, R
Box = Mapping[str, Any]
BOX: Colour = (110, 235, 70)
PREDICTED: Colour = (70, 205, 255)
WARNING: Colour = (90, 90, 255)
PLACE: Colour = (250, 190, 90)
INK: Colour = (20, 20, 20)
_FONT = cv2.FONT_HERSHEY_SIMPLEX


@cache
def _yuv(colour: Colour) -> tuple[int, ...]:
    return tuple(Picture.from_bgr(np.full((2, 2, 3), colour, np.uint8)).i420().ravel()[3:].tolist())


def _layers(picture: Picture, colour: Colour) -> list[tuple[np.ndarray, tuple[int, ...], int]]:
    """Each plane, the colour in it, and how many of the picture's pixels one of its own spans."""
    if picture.layout == "bgr":
        return [(picture.planes[0], colour, 1)]
    return [(plane, (value,), step) for plane, value, step in zip(picture.planes, _yuv(colour), (1, 2, 2), strict=True)]


def _fill(picture: Picture, left: int, top: int, right: int, bottom: int, colour: Colour) -> None:
    for plane, value, step in _layers(picture, colour):
        cv2.rectangle(plane, (left // step, top // step), (right // step - 1, bottom // step - 1), value, cv2.FILLED)


def _thickness(picture: Picture) -> int:
    return 2 * max(1, round(picture.height / 720))  # even, like the edges, so that half-size colour lines up


def _label(picture: Picture, text: str, left: float, bottom: float, colour: Colour) -> None:
    scale = 0.4 * max(1, picture.height / 720)
    (width, height), _ = cv2.getTextSize(text, _FONT, scale, 1)
    width, height = (width + 5) & ~1, (height + 5) & ~1
    left, bottom = (
        max(0, min(int(left), picture.width - width)) & ~1,
        min(max(int(bottom), height), picture.height) & ~1,
    )
    _fill(picture, left, bottom - height, left + width, bottom, colour)
    plane, ink, _ = _layers(picture, INK)[0]
    cv2.putText(plane, text, (left + 2, bottom - 3), _FONT, scale, ink, 1, cv2.LINE_AA)


def draw_box(picture: Picture, box: Box, colour: Colour, text: str) -> None:
    line, corners = _thickness(picture), (box["x"], box["y"], box["x"] + box["w"], box["y"] + box["h"])
    limits = (picture.width, picture.height) * 2
    left, top, right, bottom = (min(max(2 * round(at / 2), 0), end) for at, end in zip(corners, limits, strict=True))
    for x in (left, right - line):
        _fill(picture, x, top, x + line, bottom, colour)
    for y in (top, bottom - line):
        _fill(picture, left, y, right, y + line, colour)
    _label(picture, text, left, top, colour)


def _draw_path(picture: Picture, points: Sequence[Point] | np.ndarray, closed: bool) -> None:
    for plane, value, step in _layers(picture, PLACE):
        outline = np.rint(np.array(points) / step).astype(np.int32)
        cv2.polylines(plane, [outline], closed, value, _thickness(picture) // step, cv2.LINE_AA)


def _draw_places(picture: Picture, record: Mapping[str, Any], scene: SceneSettings) -> None:
    for zone in scene.zones or ():
        _draw_path(picture, zone.points, closed=True)
        _label(picture, f"{zone.name}: {record['zones'][zone.name]}", *min(zone.points, key=sum), PLACE)
    for line in scene.lines or ():
        start, end = np.array(line.points)
        along = (end - start) / np.linalg.norm(end - start) * 5 * _thickness(picture)
        middle, forward = (start + end) / 2, along[::-1] * (-1, 1)
        _draw_path(picture, line.points, closed=False)
        _draw_path(picture, np.array([middle - along, middle + 1.5 * forward, middle + along]), closed=False)
        _label(
            picture,
            "{}: {forward} forward, {backward} back".format(line.name, **record["lines"][line.name]),
            *line.points[0],
            PLACE,
        )


def draw_results(picture: Picture, record: Mapping[str, Any], scene: SceneSettings | None = None) -> None:
    """From the keys of a frame's record. Green is detected, amber predicted, and red a collision warning."""
    if scene:
        _draw_places(picture, record, scene)
    answers = {one["track"]: one for one in record.get("tracks", ())}
    for box in (*record.get("predicted", ()), *reversed(record["detections"])):  # the best on top
        answer = answers.get(box.get("track"), {})
        words = [f"#{box['track']}"] if "track" in box else []
        if "warning" in answer:
            words.append(f"{answer['ttc']:.1f} s")
        if "distance" in answer:
            words.append(f"{answer['distance']:.1f} m")
        elif "score" in box:
            words.append(f"{box['score']:.2f}")
        draw_box(
            picture, box, WARNING if "warning" in answer else BOX if "score" in box else PREDICTED, " ".join(words)
        )
