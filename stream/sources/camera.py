"""A USB camera or a network stream, read through PyAV."""

import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import av
from av.error import ExitError, FFmpegError

from ..errors import InputError, SourceLost
from ..privacy import with_credentials
from .base import Capture, Source
from .decoding import Decoder, to_picture
from .settings import SourceSettings

NETWORK_SCHEMES = ("rtsp", "rtsps", "rtmp", "http", "https", "udp", "tcp")
_NETWORK_PROTOCOLS = "http,https,httpproxy,tls,tcp,udp,rtp,srtp,rtmp,crypto"  # a stream may not point us at a file
_WITHOUT_TIMESTAMPS = {"mpjpeg", "mjpeg", "jpeg_pipe", "h264", "hevc"}
_MAX_BACKLOG_BYTES = 256 * 1024**2


class _Arrival(NamedTuple):
    packet: av.Packet | None  # None once it has been given up
    at: float


class _Reader(threading.Thread):
    """Takes packets as they come and notes when. A backlog then builds up here, where it can be seen and cut."""

    def __init__(self, decoder: Decoder, max_wait: float) -> None:
        super().__init__(daemon=True)
        self._decoder, self._max_wait = decoder, max_wait
        self._arrivals: deque[_Arrival] = deque()
        self._bytes = 0
        self._changed = threading.Condition()
        self.end: str | None = None  # why reading stopped

    def run(self) -> None:
        end = "the stream ended"
        try:
            for packet in self._decoder.container.demux(self._decoder.stream):
                if self.end or self._bytes > _MAX_BACKLOG_BYTES:
                    end = "too far behind to catch up"
                    break
                if packet.size:
                    self._add(packet)
        except FFmpegError as error:
            end = _cause(error)
        finally:
            with self._changed:
                self.end = end
                self._changed.notify()

    def _add(self, packet: av.Packet) -> None:
        now = time.time()
        with self._changed:
            if packet.is_keyframe and self._arrivals and now - self._arrivals[0].at > self._max_wait:
                self._arrivals, self._bytes = deque(_Arrival(None, one.at) for one in self._arrivals), 0
            self._arrivals.append(_Arrival(packet, now))
            self._bytes += packet.size
            self._changed.notify()

    @property
    def has_newer(self) -> bool:
        return bool(self._arrivals)

    def next(self) -> _Arrival | None:
        with self._changed:
            self._changed.wait_for(lambda: self._arrivals or self.end)
            if not self._arrivals:
                return None
            arrival = self._arrivals.popleft()
            self._bytes -= arrival.packet.size if arrival.packet is not None else 0
            return arrival


def _cause(error: FFmpegError) -> str:
    return "timed out" if isinstance(error, ExitError) else str(error.strerror)


def _device(address: str, settings: SourceSettings) -> tuple[str, str, dict[str, str]]:
    """FFmpeg's name for the device, its input format on this system, and that format's options."""
    if sys.platform == "darwin":
        name, system, format_option = f"{address}:none", "avfoundation", "pixel_format"
    else:
        name, system, format_option = f"/dev/video{address}" if address.isdigit() else address, "v4l2", "input_format"
    options = {"video_size": settings.size, "framerate": settings.rate, format_option: settings.format}
    return name, system, {key: str(value) for key, value in options.items() if value}


class Camera(Source):
    live = True

    def __init__(self, settings: SourceSettings) -> None:
        # Long probing would delay the first frames; the decoder finds out what it needs from the stream itself.
        self._options = {"analyzeduration": "1", "fpsprobesize": "0"}
        scheme, is_network, rest = settings.address.partition("://")
        if is_network:
            self._address, self._format = with_credentials(f"{scheme.lower()}://{rest}"), None
            self._options |= {"protocol_whitelist": _NETWORK_PROTOCOLS}
            if self._address.startswith("rtsp"):
                self._options |= {"rtsp_transport": settings.transport, "allowed_media_types": "video"}
            if self._address.startswith("udp") or settings.transport == "udp":
                self._options |= {"buffer_size": str(4 * 1024**2), "overrun_nonfatal": "1", "max_delay": "100000"}
        else:
            self._address, self._format, options = _device(settings.address, settings)
            self._options |= options

    def captures(self) -> Iterator[Capture]:
        began = time.monotonic()
        try:
            container = av.open(
                self._address,
                format=self._format,
                container_options=self._options,
                timeout=(self.timeout, self.timeout),
                metadata_errors="replace",
            )
        except FFmpegError as error:
            # RTSP reports a server that stays silent as invalid data.
            raise SourceLost("timed out" if time.monotonic() - began >= self.timeout else _cause(error)) from None
        with container:
            try:
                decoder = Decoder(container, self.name)
            except InputError as error:
                raise SourceLost(str(error)) from None
            reader = _Reader(decoder, self.budget / 4)
            reader.start()
            try:
                yield from self._decode(reader, decoder)
            finally:
                reader.end = reader.end or "closed"
                reader.join()
        raise SourceLost(reader.end)

    def _decode(self, reader: _Reader, decoder: Decoder) -> Iterator[Capture]:
        has_timestamps = decoder.container.format.name not in _WITHOUT_TIMESTAMPS
        first_at = None  # until then, packets that do not decode are only the tail of a group whose start we missed
        while arrival := reader.next():
            if arrival.packet is None:
                yield Capture(None, decoder.time, problem="backlog", arrived=arrival.at)
                continue
            for frame, stamp in decoder.decode(arrival.packet):
                if frame is None:
                    if first_at:
                        yield Capture(None, stamp, problem="undecodable", arrived=arrival.at)
                    continue
                first_at = first_at or arrival.at
                stamp = stamp if has_timestamps else arrival.at - first_at
                if reader.has_newer and time.time() - arrival.at > self.budget / 2:
                    yield Capture(None, stamp, problem="backlog", arrived=arrival.at)
                else:
                    yield Capture(to_picture(frame), stamp, arrived=arrival.at)
