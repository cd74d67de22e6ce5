"""What the benchmarks share."""

import argparse
import csv
import json
import os
import platform
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np
import psutil
from pedsight.pipeline import Detections, Detector
from pedsight.pipeline.datasets.loading import open_dataset
from pedsight.pipeline.evaluation.curves import curve
from pedsight.stream.sources.files import open_path

HERE = Path(__file__).resolve().parent
PEDSIGHT = str(Path(sys.executable).parent / "pedsight")
MEASURE_SETS = ("inria-test", "kitti-17", "pets09-s2l1", "tud-campus")


def parser(description: str | None) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description)
    made.add_argument("--shared", type=Path, default=HERE.parents[1] / "shared", help="holds data/ and score.py")
    return made


def machine() -> str:
    info = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    name = re.search(r"model name\s*: (.*)", info)
    vectors = next((flag for flag in ("avx512f", "avx2", "asimd") if flag in info), "")
    return f"{name[1] if name else platform.processor()}, {os.cpu_count()} cores, {vectors}"


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Markdown, a row at a time."""
    print(f"\n| {' | '.join(head)} |\n|{'---|' * len(head)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def media_of(shared: Path, name: str) -> Path:
    folder = shared / "data" / name
    return next(folder.glob("video.*"), folder / "images")


def frames_of(path: Path, step: int = 1) -> Iterator[np.ndarray]:
    return (capture.picture.bgr() for capture in islice(open_path(path).captures(), 0, None, step))


def footage(shared: Path, name: str, size: tuple[int, int]) -> list[np.ndarray]:
    """About 30 frames, evenly spread."""
    source = media_of(shared, name)
    frames = frames_of(source, max(1, open_path(source).frame_count // 30))
    return [cv2.resize(frame, size, interpolation=cv2.INTER_AREA) for frame in frames]


def cpu_ms(detector: Detector, frames: Sequence[np.ndarray]) -> list[float]:
    detector.detect(frames[-1])  # to warm up; the first would then be timed with its branches just learnt
    times = []
    for frame in frames:
        start = time.process_time()
        detector.detect(frame)
        times.append(1000 * (time.process_time() - start))
    return times


def judged_frames(
    shared: Path, name: str, step: int, detect: Callable[[np.ndarray], Detections], folder: Path
) -> dict[str, float]:
    """One frame in `step` of a set, by the independent scorer; the recall, which that does not give, is our own.

    `folder` gets the detections, and is reused if it has them.
    """
    whole = open_dataset(shared / "data" / name)
    dataset = whole.subset(range(0, len(whole.labels), step))
    if not (folder / "figures.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        found = [detect(picture.bgr()) for _, picture in dataset.pictures()]
        (folder / "frames.txt").write_text("".join(f"{labels.image}\n" for labels in dataset.labels))
        with (folder / "boxes.csv").open("w") as truth, (folder / "found.csv").open("w") as answers:
            csv.writer(truth).writerow(("image", *"xywh", "ignore"))
            csv.writer(answers).writerow(("image", *"xywh", "score"))
            for labels, one in zip(dataset.labels, found, strict=True):
                for ignore, boxes in enumerate((labels.people, labels.ignored)):
                    csv.writer(truth).writerows((labels.image, *box, ignore) for box in boxes)
                csv.writer(answers).writerows((labels.image, *row) for row in np.column_stack([one.boxes, one.scores]))
        recall = 100 * curve(dataset.labels, found).recall.max(initial=0)
        (folder / "figures.json").write_text(
            json.dumps(judged(shared, folder.absolute(), folder / "found.csv") | {"recall": recall})
        )
    return json.loads((folder / "figures.json").read_text())


def judged(shared: Path, name: str | Path, detections: Path, *options: str) -> dict[str, float]:
    """By the independent scorer. `name` is a set's, or a whole path."""
    return json.loads(
        subprocess.check_output([sys.executable, shared / "score.py", shared / "data" / name, detections, *options])
    )


def in_any_pose(shared: Path, detector: Detector, scratch: Path) -> tuple[float, float, int]:
    """The AP and the percentage found on voc2007-people, and the boxes in voc2007-nobody, the last two from 0.5."""
    with (scratch / "any-pose.csv").open("w") as file:
        csv.writer(file).writerow(("image", *"xywh", "score"))
        for capture in open_path(media_of(shared, "voc2007-people")).captures():
            found = detector.detect(capture.picture.bgr())
            csv.writer(file).writerows((capture.image, *row) for row in np.column_stack([found.boxes, found.scores]))
    figures = judged(shared, "voc2007-people", scratch / "any-pose.csv", "--as-drawn")
    false = sum(len(detector.detect(photo).at_least(0.5)) for photo in frames_of(media_of(shared, "voc2007-nobody")))
    return figures["ap"], figures["found"], false


def scored(shared: Path, name: str, scratch: Path, *model: object, min_height: float | None = None) -> dict[str, float]:
    options = ["--threshold", 0, "--overwrite", *model, *(["--min-height", min_height] if min_height else [])]
    pedsight("detect", media_of(shared, name), "-o", scratch / "found.csv", *options)
    return judged(shared, name, scratch / "found.csv")


def pedsight(*arguments: object) -> None:
    subprocess.run([PEDSIGHT, *map(str, arguments)], check=True, capture_output=True)


def write_h264(path: Path, frames: Iterable[np.ndarray], rate: int = 30) -> Path:
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate, {"preset": "veryfast", "crf": "20"})
        for index, bgr in enumerate(frames):
            if not index:
                stream.codec_context.height, stream.codec_context.width = bgr.shape[:2]
            frame = av.VideoFrame.from_ndarray(bgr, "bgr24")
            frame.pts, frame.time_base = index, Fraction(1, rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def repeated(video: Path, times: int, path: Path) -> Path:
    """The same packets, several times over."""
    with av.open(str(path), "w") as output:
        stream, offset = None, 0
        for _ in range(times):
            with av.open(str(video)) as source:
                stream = stream or output.add_stream_from_template(source.streams.video[0])
                for packet in source.demux(video=0):
                    if packet.size:
                        packet.pts, packet.dts, packet.stream = packet.pts + offset, packet.dts + offset, stream
                        output.mux(packet)
                offset += source.streams.video[0].duration
    return path


def decoding_ms(video: Path) -> float:
    """CPU time for a frame, on one thread."""
    start = time.process_time()
    with av.open(str(video)) as container:
        container.streams.video[0].codec_context.thread_count = 1
        count = sum(1 for _ in container.decode(video=0))
    return 1000 * (time.process_time() - start) / count


def plain_loop(videos: Iterable[Path], preset: str) -> float:
    """Frames a second of decoding and detecting on one thread, with everything loaded and nothing written.

    It takes the decoder's own planes, as the pipeline does. A loop that converts to BGR would be slower.
    """
    detector, count = Detector.load(preset), 0
    detector.detect(np.zeros((480, 640, 3), np.uint8))
    start = time.perf_counter()
    for video in videos:
        for capture in open_path(video).captures():
            detector.detect(capture.picture)
            count += 1
    return count / (time.perf_counter() - start)


def footprint(process: psutil.Process) -> tuple[float, int]:
    """Megabytes (proportional set size) and open descriptors of a process and its children."""
    megabytes = descriptors = 0
    with suppress(psutil.Error):
        for one in (process, *process.children(recursive=True)):
            with suppress(psutil.Error):
                megabytes, descriptors = megabytes + one.memory_full_info().pss / 1e6, descriptors + one.num_fds()
    return megabytes, descriptors


def measured(*arguments: object, every: float = 1.5) -> tuple[float, list[float]]:
    """Runs a command; gives its wall time, start-up included, and its memory every few seconds."""
    start, memory = time.perf_counter(), []
    with subprocess.Popen([PEDSIGHT, *map(str, arguments)], stderr=subprocess.PIPE) as process:
        while process.poll() is None:
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=every)
            with suppress(psutil.Error):
                memory.append(footprint(psutil.Process(process.pid))[0])
    if process.returncode:
        raise SystemExit(f"pedsight {arguments[0]} ended with status {process.returncode}")
    return time.perf_counter() - start, memory
