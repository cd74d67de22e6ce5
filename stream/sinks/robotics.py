"""MCAP in Foxglove's schemas: each source's pictures, boxes and people's poses, and every record as JSON."""

from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import Any

from foxglove_schemas_protobuf.CompressedImage_pb2 import CompressedImage
from foxglove_schemas_protobuf.ImageAnnotations_pb2 import ImageAnnotations
from foxglove_schemas_protobuf.Log_pb2 import Log
from foxglove_schemas_protobuf.PosesInFrame_pb2 import PosesInFrame
from mcap_protobuf.writer import Writer
from msgspec import json

from ..picture import Picture
from ..records import VERSION, Record
from .base import Sink, Wish
from .jpeg import to_jpeg

_SEEN, _PREDICTED = {"r": 0.27, "g": 0.92, "b": 0.43, "a": 1}, {"r": 1, "g": 0.8, "b": 0.25, "a": 1}


def _nanoseconds(record: Record) -> int:
    """Since 1970 for live sources, and since the start for files."""
    at = record.get("captured_at") or record.get("at")
    return max(0, 1000 * round(1e6 * (datetime.fromisoformat(at).timestamp() if at else record["time"])))


def _stamp(record: Record) -> Any:
    return dict(zip(("seconds", "nanos"), divmod(_nanoseconds(record), 10**9), strict=True))


def _annotations(record: Record) -> ImageAnnotations:
    outlines, labels = [], []
    for boxes, colour in ((record["detections"], _SEEN), (record.get("predicted", ()), _PREDICTED)):
        for box in boxes:
            corners = [
                {"x": box["x"] + x * box["w"], "y": box["y"] + y * box["h"]}
                for x, y in ((0, 0), (1, 0), (1, 1), (0, 1))
            ]
            stamp = {"timestamp": _stamp(record)}
            outlines.append(stamp | {"type": "LINE_LOOP", "points": corners, "outline_color": colour, "thickness": 2})
            if "track" in box:
                labels.append(
                    stamp | {"position": corners[0], "text": f"#{box['track']}", "font_size": 12, "text_color": colour}
                )
    return ImageAnnotations(points=outlines, texts=labels)


class Mcap(Sink):
    def __init__(self, path: Path) -> None:
        self.name, self._path = str(path), path
        self._writer: Writer | None = None
        self._opened = ExitStack()

    def wants(self, source: str) -> Wish:
        return "raw"

    def _add(self, record: Record, topic: str, message: object) -> None:
        if not self._writer:
            self._writer = self._opened.enter_context(Writer(self._opened.enter_context(self._path.open("wb"))))
        self._writer.write_message(f"/{record['source']}/{topic}", message, _nanoseconds(record), _nanoseconds(record))

    def write(self, record: Record) -> None:
        is_blind = record.get("status") == "dropped" or record.get("state") in ("stale", "lost")
        text, name = json.encode(record).decode(), f"pedsight.{record['type']}.{VERSION}"
        self._add(
            record,
            "records",
            Log(timestamp=_stamp(record), level=Log.WARNING if is_blind else Log.INFO, message=text, name=name),
        )
        if record.get("status") == "ok":
            self._add(record, "annotations", _annotations(record))
            if record.get("calibrated"):
                # As in ROS: x ahead, y to the left, from the ground under the camera.
                places = [{"x": one["distance"], "y": -one["side"]} for one in record["tracks"]]
                poses: Any = [{"position": place, "orientation": {"w": 1}} for place in places]
                self._add(
                    record,
                    "poses",
                    PosesInFrame(timestamp=_stamp(record), frame_id=f"{record['source']}_ground", poses=poses),
                )

    def show(self, record: Record, picture: Picture) -> None:
        image = CompressedImage(
            timestamp=_stamp(record), frame_id=record["source"], format="jpeg", data=to_jpeg(picture, 85)
        )
        self._add(record, "image", image)

    def close(self) -> None:
        self._opened.close()
