"""The rest of `calibrate`: watches the footage, draws the estimate over it, and writes the config."""

from collections.abc import Callable, Iterable

import cv2
import msgspec
import numpy as np

from ...stream.errors import InputError
from ...stream.picture import Picture
from ...stream.sources.base import Capture
from ..detections import Detections
from .calibration import Estimate, Sightings
from .cues import CameraMotion
from .ground import ADULT
from .scene import Scene

_SURE = 0.8
_YELLOW, _GREEN, _WHITE = (60, 215, 255), (110, 235, 70), (255, 255, 255)


def watch(captures: Iterable[Capture], detect: Callable[[Picture], Detections]) -> tuple[Sightings, np.ndarray]:
    """Also gives the frame with the most people in it."""
    scene, motion, rows, moves, fullest, most = Scene.load(_SURE), CameraMotion(), [], [], None, -1
    for capture in captures:
        if not (picture := capture.picture):
            continue
        if fullest and (picture.width, picture.height) != (fullest.width, fullest.height):
            raise InputError("the frames change size, so they are not of one camera")
        boxes = [box for box in scene.update(picture, detect(picture), capture.time)["detections"] if "track" in box]
        rows += [(box["track"], capture.time, *(box[side] for side in "xywh")) for box in boxes]
        moves.append(max(map(abs, motion.shift(picture, True))) > 0.001 * picture.width)
        fullest, most = (picture, len(boxes)) if len(boxes) > most else (fullest, most)
    if not fullest:
        raise InputError("no frame can be read")
    table = np.array(sorted(rows)).reshape(-1, 6)
    size = (fullest.width, fullest.height)
    table = table[((table[:, 2:4] > 2) & (table[:, 2:4] + table[:, 4:] < np.subtract(size, 2))).all(axis=1)]
    tracks, camera_moves = table[:, 0].astype(int), bool(np.mean(moves) > 0.1)
    return Sightings(tracks, table[:, 1], table[:, 2:], *size, fullest.pixel_aspect, camera_moves), fullest.bgr()


def check_picture(bgr: np.ndarray, seen: Sightings, found: Estimate) -> np.ndarray:
    """Where feet were seen, the horizon, and boxes the size of an adult, to hold against the people in the frame."""
    bgr, sizes, scale = bgr.copy(), found.sizes, max(0.5, seen.height / 1000)
    line, horizon = max(1, round(2 * scale)), sizes.horizon * seen.height

    def say(text: str, x: float, y: float, colour: tuple[int, int, int]) -> None:
        (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, 1)
        cv2.rectangle(
            bgr, (round(x) - 3, round(y) - height - 3), (round(x) + width + 3, round(y) + 5), (20, 20, 20), cv2.FILLED
        )
        cv2.putText(bgr, text, (round(x), round(y)), cv2.FONT_HERSHEY_SIMPLEX, scale, colour, 1, cv2.LINE_AA)

    for x, y in seen.feet[:: max(1, len(seen.feet) // 1500)].round().astype(int).tolist():
        cv2.circle(bgr, (x, y), line, _GREEN, cv2.FILLED)
    cv2.line(bgr, (0, round(horizon)), (seen.width, round(horizon)), _WHITE, line)
    rows = np.linspace(np.percentile(seen.feet[:, 1], 1), np.percentile(seen.feet[:, 1], 99), 5)
    for row, x in zip(rows.tolist(), np.linspace(0.1, 0.85, 5) * seen.width, strict=True):
        height = sizes.growth * (row - horizon)
        half = 0.2 * height / seen.pixel_aspect
        cv2.rectangle(bgr, (round(x - half), round(row - height)), (round(x + half), round(row)), _YELLOW, line)
    where = "the white line" if horizon >= 0 else f"{-horizon:.0f} px above the frame"
    say(f"Horizon: {where}. Green: feet seen. Yellow: an adult of {ADULT} m.", 10, 36 * scale, _WHITE)
    if ground := found.ground:
        say(
            f"Camera {ground.height:g} m high, {ground.pitch:g} degrees down, {ground.fov:g} wide",
            10,
            76 * scale,
            _WHITE,
        )
    return bgr


def config_text(found: Estimate, fov_given: bool) -> str:
    def table(name: str, settings: msgspec.Struct) -> str:
        values = msgspec.structs.asdict(settings)
        return "\n".join(
            [f"[scene.{name}]", *(f"{key} = {value}" for key, value in values.items() if value is not None)]
        )

    parts = ["# Estimated by `pedsight calibrate`. Use it with --config.\nversion = 1"]
    parts.append("# How tall people are on each row: the search skips the rest.\n" + table("sizes", found.sizes))
    if found.ground:
        basis = f"# Metres rest on people being {ADULT} m tall"
        basis += "." if fov_given else ", and fov on their walking equally fast in all directions."
        parts.append(f"{basis}\n{table('ground', found.ground)}")
    else:
        parts.append("# The footage does not show the field of view, so there are no metres. Run again with --fov.")
    return "\n\n".join(parts) + "\n"
