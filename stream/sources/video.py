"""A video file."""

from collections.abc import Iterator
from pathlib import Path

import av
from av.container import InputContainer
from av.error import FFmpegError

from ..errors import DamagedSource, InputError
from ..privacy import shown
from .base import Capture, Source
from .decoding import Decoder, to_picture, video_stream

# FFmpeg would also play a text file as terminal art, and follow a playlist to other files and addresses.
_CONTAINERS = (
    "mov,avi,matroska,mpegts,mpeg,mpegvideo,flv,asf,ogg,mxf,nut,dv,dhav,ivf,gif,yuv4mpegpipe,"
    "h264,hevc,m4v,mjpeg,mpjpeg,jpeg_pipe,obu"
)


class VideoFile(Source):
    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = shown(path.name)
        with self._open() as container:
            stream = video_stream(container, str(path))
            self.frame_rate = float(stream.guessed_rate) if stream.guessed_rate else None
            self.frame_count = stream.frames or None
            if not self.frame_count and container.duration and self.frame_rate:
                self.frame_count = round(container.duration / av.time_base * self.frame_rate)

    def _open(self) -> InputContainer:
        options = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "file"}
        try:
            # The prefix keeps a name with a colon from being read as a protocol.
            return av.open(f"file:{self.path}", container_options=options, metadata_errors="replace")
        except FFmpegError as error:
            cause = error.strerror if isinstance(error, OSError) else "not a video file, or its header is damaged"
            raise InputError(f"{self.path}: {cause}") from None

    def captures(self) -> Iterator[Capture]:
        with self._open() as container:
            decoder = Decoder(container, str(self.path))
            packet_count = 0
            for packet in _packets(decoder):
                packet_count += bool(packet is not None and packet.size)
                for frame, time in decoder.decode(packet):
                    yield Capture(to_picture(frame), time) if frame else Capture(None, time, problem="undecodable")
            if _ended_early(decoder, packet_count):
                decoder.note_damage("the file is cut off")
            if decoder.damage:
                raise DamagedSource(f"{self.path}: {decoder.damage}")

    def reads(self, path: Path) -> bool:
        return path.exists() and path.samefile(self.path)


def _packets(decoder: Decoder) -> Iterator[av.Packet | None]:
    try:
        yield from decoder.container.demux(decoder.stream)
    except FFmpegError as error:
        decoder.note_damage(str(error.strerror))
        yield None  # makes the decoder give up the frames that it holds


def _ended_early(decoder: Decoder, packet_count: int) -> bool:
    """A cut-off file can end with no error: only its header's count and length tell."""
    stream, container = decoder.stream, decoder.container
    if not packet_count:
        return True
    if stream.frames and packet_count >= stream.frames:
        return False
    if stream.frames and container.format.name == "avi" and stream.time_base:
        # AVI counts time in frames, empty ones too; FFmpeg shortens the duration of a cut file to fit its size.
        return decoder.time + 3 * decoder.interval < float(stream.frames * stream.time_base)
    if stream.duration and stream.time_base:
        declared = float(stream.duration * stream.time_base)
    elif "DURATION" in stream.metadata:  # Matroska's length of this track, HH:MM:SS.fraction
        hours, minutes, seconds = map(float, stream.metadata["DURATION"].split(":"))
        declared = 3600 * hours + 60 * minutes + seconds - (container.start_time or 0) / av.time_base
    else:
        return False
    return decoder.time + max(3 * decoder.interval, 1.0 * (not stream.frames)) < declared
