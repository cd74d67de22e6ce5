"""Each preset's speed beside HOG's, and its accuracy with the same settings."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from common import HERE, frames_of, judged, machine, media_of, parser, scored, table
from pedsight.pipeline import Detector

MEASURE_SETS = ("inria-test", "pets09-s2l1", "kitti-17", "tud-campus")


def median_ms(detector: Detector, frames: Sequence[np.ndarray]) -> float:
    detector.detect(frames[0])
    seconds = []
    for frame in frames:
        start = time.process_time()
        detector.detect(frame)
        seconds.append(time.process_time() - start)
    return 1000 * statistics.median(seconds)


def hog_ms(python: str, frames: Sequence[np.ndarray], zoom: float, scratch: Path) -> float:
    np.save(scratch / "frames.npy", np.array(frames))
    printed = subprocess.check_output([python, HERE / "hog.py", scratch / "frames.npy", str(zoom)])
    return 1000 * statistics.median(map(float, printed.split()))


def speeds(shared: Path, hog_python: str, scratch: Path) -> Iterator[Sequence[object]]:
    for name in ("mot16-11", "pets09-s2l1"):
        footage = list(frames_of(media_of(shared, name), 30))
        small, large = (
            [cv2.resize(one, size, interpolation=cv2.INTER_AREA) for one in footage]
            for size in ((640, 480), (1920, 1080))
        )
        for preset, least, zoom in (("fast", 50, 2), ("paper", 96, 1), ("paper", 50, 2)):
            detector = Detector.load(preset, min_height=least, threshold=0)
            ours, hog = median_ms(detector, small), hog_ms(hog_python, small, zoom, scratch)
            hd = median_ms(detector, large) if preset == "fast" else None
            growth = (f"{hd:.1f}", f"{hd / ours / 6.75:.2f}") if hd else ("", "")
            yield preset, name, least, f"{ours:.1f}", f"{hog:.0f}", f"{hog / ours:.1f}", *growth


def on_a_canvas(shared: Path, scratch: Path) -> float:
    detector, canvas, (left, top) = (
        Detector.load("fast", threshold=0),
        np.full((1080, 1920, 3), 114, np.uint8),
        (576, 252),
    )
    with (scratch / "canvas.csv").open("w") as file:
        print("image,x,y,w,h,score", file=file)
        for index, frame in enumerate(frames_of(media_of(shared, "pets09-s2l1"))):
            canvas[top : top + 576, left : left + 768] = frame
            found = detector.detect(canvas)
            for box, score in zip(found.boxes - (left, top, 0, 0), found.scores, strict=True):
                print(index, *box, score, sep=",", file=file)
    return judged(shared, "pets09-s2l1", scratch / "canvas.csv")["miss_rate"]


def accuracies(shared: Path, scratch: Path) -> Iterator[Sequence[object]]:
    cases = [("fast", name, 90 if name == "inria-test" else 50) for name in MEASURE_SETS]
    for preset, name, least in (*cases, ("fast", "inria-test", 50), ("paper", "inria-test", 96)):
        figures = scored(shared, name, scratch, "--preset", preset, min_height=least)
        yield preset, name, least, figures["miss_rate"], figures["ap"]
    yield "fast", "pets09-s2l1 on a 1080p canvas", 50, on_a_canvas(shared, scratch), ""


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--hog-python", default=sys.executable, help="a Python with opencv-python-headless 4")
    args = options.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as scratch:
        head = ("preset", "footage", "from px", "640x480, ms", "HOG, ms", "x HOG", "1080p, ms", "1080p cost a pixel")
        table(head, speeds(args.shared, args.hog_python, Path(scratch)))
        table(("preset", "set", "from px", "miss rate, %", "AP"), accuracies(args.shared, Path(scratch)))


if __name__ == "__main__":
    main()
