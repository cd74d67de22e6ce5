"""From the outputs that the user named to sinks, checked before any work starts."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from ..errors import InputError
from ..extras import require
from ..outputs import check_output, file_name_part
from ..privacy import shown
from ..sources.base import Source
from .base import Sink
from .clips import ClipFolder, Clips, ClipSettings
from .text import Csv, JsonLines
from .video import Mp4, Rtsp


def open_sinks(
    outputs: Sequence[str],
    sources: Sequence[Source],
    *,
    overwrite: bool,
    segment_seconds: float,
    clips: ClipSettings | None,
    inputs: Sequence[Path],
) -> list[Sink]:
    """`inputs` are the files that the run reads besides its sources."""
    makers: dict[str | Path, Callable[[], Sink]] = {}

    def add(target: str | Path, make: Callable[[], Sink]) -> None:
        if isinstance(target, Path):
            check_output(target, overwrite, inputs, sources)
        if (key := target.resolve() if isinstance(target, Path) else target) in makers:
            raise InputError(f"{shown(str(target))}: named as an output twice, or for two sources with similar names")
        makers[key] = make

    for output in outputs:
        kind = output.lower().partition("://")[0] if "://" in output else Path(output).suffix.lower()
        if kind in (".mp4", "rtsp", "rtsps"):
            if len(sources) > 1 and "{source}" not in output:
                raise InputError(f"{shown(output)}: with several sources, a video output's name must hold {{source}}")
            for source in sources:
                name = output.replace("{source}", file_name_part(source.name))
                if kind == ".mp4":
                    add(Path(name), partial(Mp4, name, source, segment_seconds))
                else:
                    add(name, partial(Rtsp, name, source))
        elif output == "-":
            add(output, partial(JsonLines, None))
        elif kind in (".jsonl", ".csv"):
            add(Path(output), partial(JsonLines if kind == ".jsonl" else Csv, Path(output)))
        elif kind == "http":
            from .web import Page  # aiohttp is slow to import

            add(output, partial(Page, output, [source.name for source in sources]))
        elif kind == "zmq+tcp":
            from .publisher import Publisher

            add(output, partial(Publisher, output))
        elif kind in ("mqtt", "mqtts"):
            from .mqtt import Mqtt

            add(output, partial(Mqtt, output, [source.name for source in sources]))
        elif kind == ".mcap":
            robotics = require(f"{__package__}.robotics", "an .mcap output", "robotics")
            add(Path(output), partial(robotics.Mcap, Path(output)))
        else:
            known = ".mp4, .jsonl, .csv, .mcap, -, http://, rtsp://, zmq+tcp:// or mqtt://"
            raise InputError(f"{shown(output)}: unknown kind of output; use {known}")
    if clips:
        folder = ClipFolder(clips)
        for source in sources:
            add(f"clips of {source.name}", partial(Clips, clips, folder, source))
    with ExitStack() as opened:
        sinks = []
        for make in makers.values():
            sinks.append(make())
            opened.callback(sinks[-1].close)
        opened.pop_all()
    return sinks
