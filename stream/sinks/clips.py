"""A clip around each event, within a quota of disk space."""

import io
import math
import os
import threading
from collections import deque
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import av
import msgspec
from av.container import OutputContainer
from msgspec import Meta, Struct

from ..errors import InputError
from ..outputs import check_writable, file_name_part, unused_path
from ..picture import Picture
from ..records import EventName, Record
from ..sources.base import Source
from .base import Sink, Wish
from .h264 import FRAGMENTED, Encoder

_LEDGER = ".pedsight-clips.json"
_LONGEST = 60.0  # seconds; if events keep coming, a new clip then begins


class ClipSettings(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    folder: str
    events: tuple[EventName, ...] = ("appeared", "entered", "crossed", "collision warning")
    before: Annotated[float, Meta(ge=0, le=60)] = 3  # seconds
    after: Annotated[float, Meta(ge=0, le=600)] = 3
    quota_mb: Annotated[float, Meta(gt=0, le=1e9)] = 1000


class _Ledger(Struct):
    version: Annotated[int, Meta(ge=1, le=1)] = 1
    clips: dict[str, int] = {}  # names, oldest first, and when each was last written; 0 while it is being written


class ClipFolder:
    """Deletes only what its ledger says that we wrote, and that nobody has changed since."""

    def __init__(self, settings: ClipSettings) -> None:
        self.path, self._quota = Path(settings.folder), 1e6 * settings.quota_mb
        self._turn = threading.Lock()
        self._open: set[str] = set()
        try:
            is_new = not (self.path / _LEDGER).exists()
            self._ledger = (
                _Ledger() if is_new else msgspec.json.decode((self.path / _LEDGER).read_bytes(), type=_Ledger)
            )
        except (OSError, msgspec.MsgspecError) as error:
            raise InputError(f"{self.path / _LEDGER}: cannot be read ({error})") from None
        check_writable(self.path / _LEDGER if self.path.exists() else self.path, overwrite=True)

    def begin(self, name: str) -> Path:
        with self._turn:
            self.path.mkdir(exist_ok=True)
            path = unused_path(self.path / name)
            self._open.add(path.name)
            self._ledger.clips[path.name] = 0
            self._save()
            return path

    def end(self, path: Path) -> None:
        with self._turn:
            self._open.discard(path.name)
            self._ledger.clips[path.name] = path.stat().st_mtime_ns if path.exists() else 0
            self._save()

    def _save(self) -> None:
        sizes = {}
        for entry in os.scandir(self.path):
            if entry.is_file(follow_symlinks=False) and self._ledger.clips.get(entry.name) in (
                0,
                entry.stat().st_mtime_ns,
            ):
                sizes[entry.name] = entry.stat().st_size
        excess = sum(sizes.values()) - self._quota
        for name in [name for name in self._ledger.clips if name not in self._open]:
            if name in sizes and excess > 0 and len(sizes) > 1:
                (self.path / name).unlink()
                excess -= sizes.pop(name)
            if name not in sizes:
                del self._ledger.clips[name]
        (draft := self.path / f"{_LEDGER}.new").write_bytes(msgspec.json.encode(self._ledger))
        draft.replace(self.path / _LEDGER)


class Clips(Sink):
    """Everything is encoded, and the last few seconds are kept in memory, since an event comes after its cause."""

    is_annotated = True

    def __init__(self, settings: ClipSettings, folder: ClipFolder, source: Source) -> None:
        self.name = f"clips of {source.name}"
        self._settings, self._folder, self._source = settings, folder, source
        self._encoder: Encoder | None = None
        self._size = (0, 0)
        self._recent: deque[list[av.Packet]] = deque()  # groups that each start with a keyframe
        self._clip: tuple[OutputContainer, Path, int] | None = None  # with its first timestamp
        self._event, self._until, self._is_wanted = "", -math.inf, False

    def wants(self, source: str) -> Wish:
        return "annotated" if source == self._source.name else None

    def write(self, record: Record) -> None:
        if record["source"] == self._source.name and record.get("event") in self._settings.events:
            self._event, self._until = record["event"], record["time"] + self._settings.after

    def show(self, record: Record, picture: Picture) -> None:
        self._is_wanted = record["time"] <= self._until
        if not self._encoder or self._size != (picture.width, picture.height):
            self.close()
            self._size, nowhere = (picture.width, picture.height), av.open(io.BytesIO(), "w", "mp4")
            self._encoder = Encoder(nowhere, picture, self._source.frame_rate, live=True, deliver=self._take)
        self._encoder.encode(picture, record["time"])

    def _take(self, packet: av.Packet) -> None:
        def age(ticks: int | None) -> float:
            return float(((packet.pts or 0) - (ticks or 0)) * packet.time_base)

        if packet.is_keyframe:
            self._recent.append([])
        self._recent[-1].append(packet)
        while len(self._recent) > 1 and age(self._recent[1][0].pts) >= self._settings.before:
            self._recent.popleft()
        if self._clip and (not self._is_wanted or age(self._clip[2]) > self._settings.before + _LONGEST):
            self._end_clip()
        if self._is_wanted:
            try:
                self._write([packet] if self._clip else self._begin_clip())
            except Exception:
                self._until = -math.inf  # a full disk: try again at the next event, not at each frame
                self._end_clip()
                raise

    def _begin_clip(self) -> list[av.Packet]:
        name = f"{self._source.name}-{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{self._event}"
        path, packets = self._folder.begin(f"{file_name_part(name)}.mp4"), [p for group in self._recent for p in group]
        self._clip = av.open(f"file:{path}", "w", "mp4", container_options=FRAGMENTED), path, packets[0].pts or 0
        self._clip[0].add_stream_from_template(packets[0].stream)
        return packets

    def _write(self, packets: list[av.Packet]) -> None:
        assert self._clip
        container, _, start = self._clip
        for packet in packets:
            copy = av.Packet(bytes(packet))  # muxing changes a packet, and the next clip may need it too
            copy.stream, copy.time_base, copy.is_keyframe = container.streams[0], packet.time_base, packet.is_keyframe
            copy.pts = copy.dts = (packet.pts or 0) - start
            copy.duration = packet.duration
            container.mux(copy)

    def _end_clip(self) -> None:
        clip, self._clip = self._clip, None
        if clip:
            try:
                clip[0].close()
            finally:
                self._folder.end(clip[1])

    def close(self) -> None:
        encoder, self._encoder = self._encoder, None
        if encoder:
            encoder.close()
        self._end_clip()
        self._recent.clear()
