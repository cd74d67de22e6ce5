"""From the outputs that the user named to sinks, checked before any work starts."""

import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from ..errors import InputError
from ..outputs import check_output
from ..privacy import shown
from ..sources.base import Source
from .base import Sink
from .text import Csv, JsonLines
from .video import Mp4, Rtsp


def open_sinks(
    outputs: Sequence[str], sources: Sequence[Source], overwrite: bool, segment_seconds: float, inputs: Sequence[Path]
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
                name = output.replace("{source}", re.sub(r"[^\w.-]+", "_", source.name).strip("._") or "_")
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
        else:
            raise InputError(
                f"{shown(output)}: unknown kind of output; use .mp4, .jsonl, .csv, -, http://, rtsp:// or zmq+tcp://"
            )
    with ExitStack() as opened:
        sinks = []
        for make in makers.values():
            sinks.append(make())
            opened.callback(sinks[-1].close)
        opened.pop_all()
    return sinks
