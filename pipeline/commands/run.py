"""Find pedestrians in cameras, streams and videos, with each step in a process of its own."""

import signal
import socket
import sys
import time
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from ...stream.errors import PedsightError
from . import options

if TYPE_CHECKING:
    from ..settings import RunSettings

DEFAULT_PORT = 8080


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        nargs="*",
        metavar="SOURCE",
        help="demo (the default), a camera (0, /dev/video0), a video, a folder of images, rtsp://, http://, udp://, "
        "zmq+tcp://",
    )
    parser.add_argument(
        "-o",
        "--output",
        action="append",
        dest="outputs",
        metavar="OUTPUT",
        help="x.mp4, x.jsonl, x.csv, x.mcap, - (JSON Lines), http://HOST:PORT (the page, the default), rtsp://, "
        "zmq+tcp://, mqtt://; may be repeated",
    )
    options.add_detector(parser)
    options.add_rescore(parser, "of a source's last frames")
    options.add_config(parser)
    parser.add_argument(
        "--layout", choices=("staged", "fused"), help="a process a step (default), or all in each worker"
    )
    parser.add_argument("--workers", type=int, metavar="N", help="frames examined at once (default: one a core)")
    parser.add_argument("--max-frames", type=int, metavar="N", help="stop each source after this many")
    parser.add_argument("--no-track", action="store_true", help="give boxes only, with no identities or events")
    parser.add_argument("--replay", action="store_true", help="play files at their own pace, as if live")
    parser.add_argument("--latency-budget", type=float, metavar="MS", help="for live sources (default: 200)")
    options.add_overwrite(parser)


def _default_page() -> str:
    """On the usual port, or on any if that one is taken."""
    try:
        socket.create_server(("127.0.0.1", DEFAULT_PORT)).close()
    except OSError:
        return "http://127.0.0.1:0"
    return f"http://127.0.0.1:{DEFAULT_PORT}"


def _settings(args: Namespace) -> "RunSettings":
    from ..settings import RunSettings, checked, read_config

    table = read_config(args.config)
    if args.sources or not table.get("sources"):
        table["sources"] = [{"address": address} for address in args.sources or ["demo"]]
    given = {name: value for name, value in vars(args).items() if value is not None and value is not False}
    scopes: list[dict[str, Any]] = [table, *table["sources"]]
    for scope in scopes:
        for name in {"preset", "model"} if args.preset or args.model else ():
            scope.pop(name, None)
        scope |= {
            name: given[name] for name in ("preset", "model", "min_height", "threshold", "rescore") if name in given
        }
        scope |= {"scene": scope.get("scene", {}) | {"track": False}} if args.no_track else {}
    for source in table["sources"]:
        source |= {"replay": True} if args.replay else {}
        source |= {"latency_budget_ms": args.latency_budget} if "latency_budget" in given else {}
    table |= {
        name: given[name] for name in ("outputs", "layout", "workers", "max_frames", "overwrite") if name in given
    }
    checked(table | {"sources": []}, RunSettings)  # first, so that an option's error names it alone
    return checked(table | {"outputs": table.get("outputs") or [_default_page()]}, RunSettings)


def execute(args: Namespace) -> int:
    from ..assembly import assemble, open_sources
    from ..terminal import run_display, summary

    settings = _settings(args)
    sources = open_sources(settings.sources)
    supervisor, sinks = assemble(settings, sources, config=args.config)
    for link in filter(None, (sink.link for sink in sinks)):
        print(f"Watch at {link}", file=sys.stderr)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: supervisor.stop())
    start = time.monotonic()
    try:
        with run_display(sources, settings.max_frames) as show:
            supervisor.run(show)
    finally:
        if supervisor.started:
            print(*summary(supervisor.status(), time.monotonic() - start), sep="\n", file=sys.stderr)
    if supervisor.problems:
        raise PedsightError("; ".join(supervisor.problems))
    return 130 if supervisor.interrupted and not all(source.live for source in sources) else 0
