"""Reading label files as text, with errors that name the file and line."""

import math
from pathlib import Path

from ...stream.errors import InputError

MAX_FILE_BYTES = 512 * 2**20


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: not a regular file")
        if path.stat().st_size > limit:
            raise InputError(f"{path}: past the limit of {limit // 2**20} MiB")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    try:
        return read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: not UTF-8 text; save the file as UTF-8") from None


def quoted(text: str) -> str:
    """A value from a file, short enough for a one-line message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def number(text: str, where: str, what: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value) or "_" in text:
        raise InputError(f"{where}: {what} must be a number, not {quoted(text)}")
    return value
