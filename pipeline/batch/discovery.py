"""Finds the recordings in a folder, and passes over the litter."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from ...stream.sources.images import is_image, natural_order
from .store import MARKER

_VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".3gp", ".insv", ".avi", ".mkv", ".webm", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg"),
    *(".wmv", ".asf", ".flv", ".mxf", ".dav", ".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg", ".seq"),
}
GPS_SUFFIXES = {".gpx", ".nmea", ".nma"}
_THUMBNAIL = re.compile(r"(^|[^a-z])(thumb(nail)?s?|thmbnl|thm)($|[^a-z])", re.IGNORECASE)
_SYSTEM_FOLDERS = {"$recycle.bin", "system volume information", "__macosx", "@eadir", "lost+found"}


class Recording(NamedTuple):
    path: Path
    gps_files: tuple[Path, ...]  # those of its own name or, if there are none, those that belong to no one video


class Contents(NamedTuple):
    recordings: list[Recording]
    passed_over: list[Path]
    unreadable: list[OSError]  # folders


def discover(folder: Path, results: Path) -> Contents:
    contents = Contents([], [], [])
    for parent, folders, names in os.walk(folder, onerror=contents.unreadable.append):
        entered = [name for name in sorted(folders) if _may_hold_recordings(Path(parent, name), results)]
        contents.passed_over.extend(Path(parent, name) for name in sorted({*folders} - {*entered}))
        folders[:] = entered
        paths = sorted((Path(parent, name) for name in sorted(names)), key=natural_order)
        visible = [path for path in paths if not path.name.startswith(".")]
        videos = {path for path in visible if path.suffix.lower() in _VIDEO_SUFFIXES}
        stems = {path.stem.lower() for path in videos}
        gps_files: dict[str | None, list[Path]] = {}
        for path in (path for path in visible if path.suffix.lower() in GPS_SUFFIXES):
            gps_files.setdefault(path.stem.lower() if path.stem.lower() in stems else None, []).append(path)
        in_thumbnails = _THUMBNAIL.search(str(Path(parent).relative_to(folder)))
        for path in paths:
            is_thumbnail = (
                in_thumbnails
                or _THUMBNAIL.search(path.stem)
                or stems & {path.stem.lower(), Path(path.stem).stem.lower()}
            )
            if path in videos or (is_image(path) and not is_thumbnail):
                contents.recordings.append(
                    Recording(path, tuple(gps_files.get(path.stem.lower(), gps_files.get(None, ()))))
                )
            elif path.suffix.lower() not in GPS_SUFFIXES:
                contents.passed_over.append(path)
    return contents


def _may_hold_recordings(folder: Path, results: Path) -> bool:
    is_litter = folder.name.startswith(".") or folder.name.lower() in _SYSTEM_FOLDERS
    return not (is_litter or folder.is_symlink() or folder.resolve() == results.resolve() or (folder / MARKER).exists())
