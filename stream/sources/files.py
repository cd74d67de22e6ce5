"""Chooses the reader for a path."""

from pathlib import Path

from ..errors import InputError
from .base import Source
from .images import Images, is_image
from .seq import SeqFile
from .video import VideoFile


def open_path(path: Path) -> Source:
    """A video file, a photo or a folder of photos."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if path.is_dir() or is_image(path):
        return Images(path)
    if not path.is_file():
        raise InputError(f"{path}: not a regular file")
    return SeqFile(path) if path.suffix.lower() == ".seq" else VideoFile(path)
