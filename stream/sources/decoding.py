"""From PyAV's frames to upright pictures with times."""

from collections.abc import Iterator

import av
import numpy as np
from av.container import InputContainer
from av.error import FFmpegError
from av.stream import Disposition
from av.video.stream import VideoStream

from ..errors import InputError
from ..picture import MAX_SIDE, Picture, check_size

_BT601 = {2, 5, 6}  # AVColorSpace: unspecified (FFmpeg then takes BT.601), BT470BG, SMPTE170M
_FULL_RANGE = 2  # AVCOL_RANGE_JPEG
FALLBACK_RATE = 25  # FFmpeg's own, for frames that carry no time


def video_stream(container: InputContainer, name: str) -> VideoStream:
    """The first video track that is not cover art, set up for decoding."""
    for stream in container.streams.video:
        if stream.codec_context is not None and not stream.disposition & Disposition.attached_pic:
            check_size(stream.width, stream.height, name)
            stream.codec_context.thread_count = 1  # frame threads add delay and swallow errors
            stream.codec_context.options = {"max_pixels": str(MAX_SIDE**2)}
            return stream
    raise InputError(f"{name}: has no video track that can be decoded")


def to_picture(frame: av.VideoFrame) -> Picture:
    """The decoder's own planes where they are already our "yuv" layout, or else BGR."""
    quarter_turns = round(frame.rotation / 90) % 4
    if (
        frame.format.name == "yuv420p"
        and frame.colorspace in _BT601
        and frame.color_range != _FULL_RANGE
        and not (quarter_turns or frame.width % 2 or frame.height % 2)
    ):
        return Picture(
            tuple(
                np.frombuffer(memoryview(plane), np.uint8).reshape(-1, plane.line_size)[: plane.height, : plane.width]
                for plane in frame.planes
            )
        )
    bgr = frame.to_ndarray(format="bgr24")
    return Picture.from_bgr(np.ascontiguousarray(np.rot90(bgr, quarter_turns)) if quarter_turns else bgr)


class Decoder:
    """Decodes one track, carrying on past bad packets and noting the first sign of damage."""

    def __init__(self, container: InputContainer, name: str) -> None:
        self.container = container
        self.stream = video_stream(container, name)
        self.time = 0.0
        self.damage: str | None = None
        self._origin: float | None = None
        self.interval = float(1 / (self.stream.guessed_rate or FALLBACK_RATE))

    def note_damage(self, cause: str) -> None:
        self.damage = self.damage or f"damaged at {self.time:.2f} s ({cause})"

    def decode(self, packet: av.Packet | None) -> Iterator[tuple[av.VideoFrame | None, float]]:
        """The frames that a packet completes, with their times; None stands for one that could not be decoded."""
        if packet is not None and packet.is_corrupt:
            self.note_damage("corrupt data")
        try:
            frames = self.stream.codec_context.decode(packet)
        except FFmpegError as error:
            self.note_damage(str(error.strerror))  # not the whole message: it holds the address, password included
            if packet is not None and packet.size:
                yield None, self._advance(packet.pts)
            return
        for frame in frames:
            time = self._advance(frame.pts)
            if frame.is_corrupt:
                self.note_damage("corrupt frame")
            yield frame, time

    def _advance(self, ticks: int | None) -> float:
        """Seconds since the first frame."""
        if ticks is None or self.stream.time_base is None:
            stamp = 0.0 if self._origin is None else self._origin + self.time + self.interval
        else:
            stamp = float(ticks * self.stream.time_base)
        if self._origin is None:
            self._origin = stamp
        self.time = round(stamp - self._origin, 6)
        return self.time
