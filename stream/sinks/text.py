"""JSON Lines and CSV. Each record is flushed as it is written."""

import csv
import io
import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from ..records import Record
from .base import Sink

BOX_COLUMNS = ("x", "y", "w", "h", "score")


class LineFile:
    """Created at the first write. A write that fails, as on a full disk, leaves no half line."""

    def __init__(self, path: Path | None, header: bytes = b"") -> None:
        self._path, self._unwritten_header = path, header
        self._file: io.FileIO | None = None
        self._length = 0

    def write(self, lines: bytes) -> None:
        if self._file is None:
            self._file = io.FileIO(self._path or sys.stdout.fileno(), "w", closefd=self._path is not None)
        rest = memoryview(data := self._unwritten_header + lines)
        try:
            while rest:
                rest = rest[os.write(self._file.fileno(), rest) :]
        except OSError:
            if self._path:
                with suppress(OSError):  # a pipe or a device cannot be cut back
                    self._file.truncate(self._file.seek(self._length))
            raise
        self._length, self._unwritten_header = self._length + len(data), b""

    def close(self) -> None:
        if self._file:
            self._file.close()


class JsonLines(Sink):
    def __init__(self, path: Path | None) -> None:
        """With no path, standard output."""
        self.name, self._file = str(path or "standard output"), LineFile(path)

    def write(self, record: Record) -> None:
        self._file.write(msgspec.json.format(msgspec.json.encode(record), indent=0) + b"\n")

    def close(self) -> None:
        self._file.close()


def csv_lines(rows: Iterable[Sequence[Any]]) -> bytes:
    """A spreadsheet would run a name that starts like a formula, so such names get an apostrophe in front."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell for cell in row]
        for row in rows
    )
    return text.getvalue().encode()


class Csv(Sink):
    """A row for each box, each dropped frame and each change of a camera's state."""

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self._file = LineFile(path, csv_lines([("image", *BOX_COLUMNS, "source", "time", "status")]))

    def write(self, record: Record) -> None:
        if record["type"] == "event":
            return self._file.write(b"")
        image = record.get("image", record.get("frame"))
        tail = (record["source"], record["time"], record.get("status") or record["state"])
        boxes = record["detections"] if record.get("status") == "ok" else [{}]
        self._file.write(csv_lines((image, *map(box.get, BOX_COLUMNS), *tail) for box in boxes))

    def close(self) -> None:
        self._file.close()
