"""From a source's settings to its reader."""

from pathlib import Path

from ..errors import InputError
from ..privacy import shown
from .base import Source
from .camera import NETWORK_SCHEMES, Camera
from .files import open_path
from .replay import Replay
from .settings import SourceSettings
from .subscriber import Subscriber


def open_source(settings: SourceSettings) -> Source:
    address = settings.address
    scheme, is_network, _ = address.lower().partition("://")
    is_device = (address.isdigit() and not Path(address).exists()) or address.startswith(("/dev/video", "/dev/v4l/"))
    if not is_device and (settings.size or settings.rate or settings.format):
        raise InputError(f"{shown(address)}: size, rate and format are settings of USB cameras only")
    if is_network and scheme == "zmq+tcp":
        source = Subscriber(address)
    elif is_device or (is_network and scheme in NETWORK_SCHEMES):
        source = Camera(settings)
    elif is_network:
        raise InputError(f"{shown(address)}: unknown kind of address; use {', '.join(NETWORK_SCHEMES)} or zmq+tcp")
    else:
        source = open_path(Path(address))
        return configured(Replay(source) if settings.replay else source, settings)
    source.name = shown(address)
    return configured(source, settings)


def configured(source: Source, settings: SourceSettings) -> Source:
    source.name = shown(settings.name) if settings.name else source.name
    source.budget, source.timeout = settings.latency_budget_ms / 1000, settings.timeout
    return source
