"""The detectors that users would pick instead."""

import io
import json
import subprocess
from pathlib import Path

import numpy as np
import onnx
from common import HERE
from pedsight.pipeline import Detections


class Hog:
    """In a process of its own. `least` is its threshold: 0 by default, and lower for a whole curve."""

    def __init__(self, python: str, zoom: float, least: float = 0) -> None:
        command = [python, HERE / "hog.py", str(zoom), str(least)]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.seconds = 0.0  # of CPU, for the last frame

    def detect(self, bgr: np.ndarray) -> Detections:
        np.save(packed := io.BytesIO(), bgr)
        self._process.stdin.write(b"%d\n" % packed.tell() + packed.getvalue())
        self._process.stdin.flush()
        answer = json.loads(self._process.stdout.readline())
        self.seconds, windows = answer["seconds"], np.reshape(answer["boxes"], (-1, 4))
        margins = windows[:, 2:] * 14 / 128  # the person is 100 of the window's 128 pixels
        return Detections(windows + np.hstack([margins, -2 * margins]), np.array(answer["scores"]))


def with_input_size(source: Path, side: int | None, target: Path) -> Path:
    """A copy of a fully convolutional ONNX detector for a square of another size, or for any size."""
    model = onnx.load(source)
    for name, dimension in zip(("height", "width"), model.graph.input[0].type.tensor_type.shape.dim[2:], strict=True):
        setattr(dimension, *(("dim_value", side) if side else ("dim_param", name)))
    model.graph.output[0].type.tensor_type.ClearField("shape")
    del model.graph.value_info[:]
    onnx.save(model, target)
    return target
