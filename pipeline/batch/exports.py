"""One track's records as CSV, COCO JSON and MOT, beside its JSON Lines."""

import shutil
from pathlib import Path

import msgspec

from ...stream.records import VERSION, Record
from ...stream.sinks.base import Sink
from ...stream.sinks.text import Csv, JsonLines, LineFile, csv_lines


class Mot(Sink):
    """MOTChallenge's text, in which frames and pixels count from 1. A box with no track has the identity -1."""

    def __init__(self, path: Path) -> None:
        self._file = LineFile(path)

    def write(self, record: Record) -> None:
        lines = [
            (
                record["frame"] + 1,
                box.get("track", -1),
                round(box["x"] + 1, 2),
                round(box["y"] + 1, 2),
                box["w"],
                box["h"],
                box["score"],
                -1,
                -1,
                -1,
            )
            for box in record.get("detections") or ()
        ]
        self._file.write(csv_lines(lines))

    def close(self) -> None:
        self._file.close()


class Coco(Sink):
    """A data set whose images are the frames examined. Its `annotations` alone are a COCO results list."""

    def __init__(self, path: Path) -> None:
        self._path = path
        # Two lists grow at once, so the second waits in a file of its own, and memory stays flat.
        self._file, self._annotations = path.open("wb"), path.with_suffix(".part").open("w+b")
        head = {
            "info": {"description": "model-labelled by pedsight", "version": str(VERSION)},
            "categories": [{"id": 1, "name": "person"}],
        }
        self._file.write(msgspec.json.encode(head)[:-1] + b',"images":[')
        self._image_count = self._box_count = 0

    def write(self, record: Record) -> None:
        if record.get("status") != "ok":
            return
        image = {"id": record["frame"], "file_name": record.get("image", str(record["frame"]))}
        image |= {name: record[name] for name in ("width", "height", "time")}
        self._file.write(b"," * bool(self._image_count) + msgspec.json.encode(image))
        self._image_count += 1
        for box in record["detections"]:
            self._box_count += 1
            annotation = {"id": self._box_count, "image_id": record["frame"], "category_id": 1, "iscrowd": 0}
            annotation |= {
                "bbox": [box[side] for side in "xywh"],
                "area": round(box["w"] * box["h"], 2),
                "score": box["score"],
            }
            self._annotations.write(b"," * (self._box_count > 1) + msgspec.json.encode(annotation))

    def close(self) -> None:
        with self._file, self._annotations:
            self._file.write(b'],"annotations":[')
            self._annotations.seek(0)
            shutil.copyfileobj(self._annotations, self._file)
            self._file.write(b"]}\n")
        self._path.with_suffix(".part").unlink()


def exports(folder: Path, prefix: str) -> list[Sink]:
    kinds = {"jsonl": JsonLines, "csv": Csv, "coco.json": Coco, "mot.txt": Mot}
    return [kind(folder / f"{prefix}detections.{suffix}") for suffix, kind in kinds.items()]
