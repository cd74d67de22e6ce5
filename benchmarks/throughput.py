"""`run` and `batch` on files, beside a one-thread loop that decodes and detects."""

import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from common import PEDSIGHT, frames_of, machine, measured, media_of, parser, plain_loop, repeated, table, write_h264

FRAMES = 900  # of mot16-11


def row(name: str, frames: int, loop: float, *arguments: object) -> Sequence[object]:
    seconds, memory = measured(*arguments, "--overwrite")
    settled = memory[len(memory) // 10 : -1]
    thirds = [statistics.median(part) for part in (settled[: len(settled) // 3], settled[-len(settled) // 3 :])]
    speed = (f"{frames / seconds:.1f}", f"{loop:.1f}", f"{frames / seconds / loop:.2f}")
    return name, frames, *speed, f"{max(memory):.0f}", f"{thirds[0]:.0f}, {thirds[1]:.0f}"


def runs(shared: Path, scratch: Path, times: int) -> Iterator[Sequence[object]]:
    video, lines = media_of(shared, "mot16-11"), scratch / "out.jsonl"
    loop = plain_loop([video])
    for layout in ("staged", "fused"):
        yield row(f"`run`, 1080p, {layout}", FRAMES, loop, "run", video, "-o", lines, "--layout", layout)
    yield row("`run`, 1080p, staged, with MP4", FRAMES, loop, "run", video, "-o", lines, "-o", scratch / "out.mp4")
    long = repeated(video, times, scratch / "long.mp4")
    yield row(f"`run`, staged, {times} times as long", times * FRAMES, loop, "run", long, "-o", lines)
    (folder := scratch / "one").mkdir()
    repeated(video, 3, folder / "long.mp4")
    yield row("`batch`, one 1080p file", 3 * FRAMES, loop, "batch", folder, "-o", scratch / "out")


def short_clips(shared: Path, scratch: Path) -> Iterator[Sequence[object]]:
    footage = {
        "a busy square, 768x576": media_of(shared, "pets09-s2l1"),
        "an empty road, 960x540": shared / "data/clips/empty-highway.mp4",
    }
    for index, (name, video) in enumerate(footage.items()):
        (folder := scratch / f"clips{index}").mkdir()
        frames, count, length = frames_of(video), 200, 50
        distinct = [write_h264(scratch / f"{number}.mp4", islice(frames, length)) for number in range(4)]
        clips = [shutil.copy(distinct[number % 4], folder / f"{number}.mp4") for number in range(count)]
        loop = plain_loop(clips[:20])  # each distinct clip five times
        yield row(f"`batch`, 200 clips of {name}", count * length, loop, "batch", folder, "-o", scratch / f"out{index}")


def first_result(video: Path) -> float:
    start = time.perf_counter()
    with subprocess.Popen(
        [PEDSIGHT, "run", video, "-o", "-"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as run:
        run.stdout.readline()
        seconds = time.perf_counter() - start
        run.terminate()
        run.communicate()
    return seconds


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--times", type=int, default=10, help="how much longer the long file is")
    args = options.parse_args()
    print(machine())
    starts = [first_result(media_of(args.shared, "mot16-11")) for _ in range(5)]
    print(f"First result of `run`, staged, kernels cached: {statistics.median(starts):.1f} s")
    head = ("job", "frames", "frames/s", "loop, frames/s", "x loop", "peak MB", "MB early, late")
    with tempfile.TemporaryDirectory() as scratch:
        table(head, runs(args.shared, Path(scratch), args.times))
        table(head, short_clips(args.shared, Path(scratch)))


if __name__ == "__main__":
    main()
