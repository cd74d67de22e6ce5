"""Two RTSP cameras, every output and a random fault every few seconds; memory and descriptors must not grow."""

import json
import random
import signal
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
from common import PEDSIGHT, footprint, parser, table
from live import cameras
from rtsp import RtspServer, free_port, get, stamped_clip

PAUSE = 12  # seconds after each fault, for things to settle


def strike(chance: random.Random, run: psutil.Process, servers: list[RtspServer], page: str) -> str:
    fault = chance.choice(["kill", "stop", "server away", "slow viewer"])
    if fault == "server away":
        (server := chance.choice(servers)).stop()
        time.sleep(chance.uniform(1, 10))
        server.start()
    elif fault == "slow viewer":
        with get(f"{page}/cameras/0.mjpg") as stream:
            for _ in range(5):
                stream.read(40_000)
                time.sleep(1)
    else:
        with suppress(psutil.NoSuchProcess):
            victim = chance.choice([child for child in run.children() if child.name().startswith("ped:")])
            victim.send_signal(signal.SIGKILL if fault == "kill" else signal.SIGSTOP)
            if fault == "stop":
                time.sleep(2)
    return fault


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--minutes", type=float, default=30)
    args = options.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        clip, page = stamped_clip(args.shared, Path(scratch, "clip.mp4")), f"http://127.0.0.1:{free_port()}"
        with cameras(clip, 1) as (one, first), cameras(clip, 1) as (other, second):
            sources = f"[{{address = '{min(first)}', name = 'a'}}, {{address = '{min(second)}', name = 'b'}}]"
            Path(scratch, "run.toml").write_text(f"min_height = 100\nsources = {sources}")
            outputs = ("out.jsonl", "{source}-{time}.mp4", page, f"zmq+tcp://127.0.0.1:{free_port()}")
            command = [PEDSIGHT, "run", "--config", "run.toml", *(word for name in outputs for word in ("-o", name))]
            chance, faults, samples, start = random.Random(0), Counter(), [], time.monotonic()
            with subprocess.Popen(command, cwd=scratch, stderr=subprocess.DEVNULL) as run:
                while time.sleep(PAUSE) or time.monotonic() - start < 60 * args.minutes:
                    samples.append((*footprint(psutil.Process(run.pid)), get(f"{page}/healthz").status == 200))
                    faults[strike(chance, psutil.Process(run.pid), [one, other], page)] += 1
                run.terminate()
        with Path(scratch, "out.jsonl").open() as lines:
            frames = [
                (one["source"], one["frame"], one.get("reason"))
                for one in map(json.loads, lines)
                if one["type"] == "frame"
            ]
    numbers = [[number for source, number, _ in frames if source == name] for name in "ab"]
    print(f"Faults: {dict(faults)}; exit status {run.returncode}")
    print(f"{len(frames)} frames: {dict(Counter(reason or 'ok' for _, _, reason in frames))}")
    print(f"Every frame number once, in order: {all(one == list(range(len(one))) for one in numbers)}")
    print(f"Healthy {PAUSE} s after the fault: {sum(sample[2] for sample in samples)} of {len(samples)} times")
    parts = [samples[len(samples) * part // 6 : len(samples) * (part + 1) // 6] for part in range(6)]
    medians = [[f"{statistics.median(sample[kind] for sample in part):.0f}" for part in parts] for kind in (0, 1)]
    table(("sixth of the run", *"123456"), (("MB", *medians[0]), ("descriptors", *medians[1])))


if __name__ == "__main__":
    main()
