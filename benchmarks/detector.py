"""Every preset beside HOG and YOLOX-nano: speed on one thread, accuracy with the same settings, and the plot."""

import argparse
import hashlib
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from common import MEASURE_SETS, cpu_ms, footage, frames_of, in_any_pose, judged_frames, machine, parser, table
from indoors import HEAD, indoor_figures
from matplotlib.figure import Figure
from pedsight.pipeline import Detections, Detector
from pedsight.pipeline.registry import PRESETS, load_model, preset_file
from peers import Hog, with_input_size

TIMED_SETS, SIZES = ("mot16-11", "pets09-s2l1"), ((640, 480), (1920, 1080))
SLOW = ("paper", "hough", "HOG")  # these are timed on fewer frames, and scored on every 5th of pets09-s2l1
PART = "accurate's cascade and verifier"
INRIA_FROM = 90  # pixels; its people are large, and it leaves the small ones unlabelled


class Entrant(NamedTuple):
    for_video: Callable[[], Detector | Hog]  # searching from 50 px, where it can
    for_photos: Callable[[], Detector | Hog]
    file: Path | None = None


def entrants(args: argparse.Namespace, scratch: Path) -> dict[str, Entrant]:
    def loader(model: str | Path, least: float | None = None) -> Callable[[], Detector]:
        return lambda: Detector.load(model, min_height=least, threshold=0)

    every = {name: Entrant(loader(name, 50), loader(name, INRIA_FROM), preset_file(name, ".npz")) for name in PRESETS}
    load_model("accurate").verified.save(alone := scratch / "verified.npz")
    every[PART] = Entrant(loader(alone, 50), loader(alone, INRIA_FROM), alone)
    if args.yolox:
        whole, at_640 = (with_input_size(args.yolox, side, scratch / f"yolox-{side}.onnx") for side in (None, 640))
        every["YOLOX-nano"] = Entrant(loader(whole), loader(at_640), args.yolox)
        every["YOLOX-nano, shrunk to 416"] = Entrant(loader(args.yolox), loader(args.yolox), args.yolox)
    every["HOG"] = Entrant(lambda: Hog(args.hog_python, 2, -0.5), lambda: Hog(args.hog_python, 1, -0.5))
    return {name: one for name, one in every.items() if not args.only or name in args.only}


def speeds(args: argparse.Namespace, field: dict[str, Entrant]) -> dict[str, float]:
    """Returns each one's milliseconds at 640x480, as the mean over both kinds of footage."""
    hog, ms = Hog(args.hog_python, 2), {}
    cases = [(size, name) for size in SIZES for name in TIMED_SETS]
    for size, name in cases:
        timed = [who for who in field if who != "HOG" and (who not in SLOW or size == SIZES[0])]
        detectors = {who: field[who].for_video() for who in timed}
        frames, step, times = footage(args.shared, name, size), 3 if size == SIZES[0] else 8, defaultdict(list)
        for start in range(0, len(frames), step):  # in turns, since a shared machine's speed drifts
            hog.detect(frames[start])
            times["HOG"].append(1000 * hog.seconds)
            for who, detector in detectors.items():
                times[who] += cpu_ms(detector, frames[start : start + (1 if who in SLOW else step)])
        ms |= {(who, size, name): statistics.median(own) for who, own in times.items()}

    def cell(who: str, size: tuple[int, int], name: str) -> str:
        own = ms.get((who, size, name))
        return f"{own:.1f} ({ms['HOG', size, name] / own:.{0 if who not in SLOW else 1}f}x)" if own else ""

    head = ("ms (x HOG), from 50 px", *(f"{name}, {width}x{height}" for (width, height), name in cases))
    table(head, ((who, *(cell(who, *case) for case in cases)) for who in field))
    for preset in (name for name in SLOW[:2] if name in field):
        detector, name = Detector.load(preset, threshold=0), TIMED_SETS[0]
        own = statistics.median(cpu_ms(detector, footage(args.shared, name, SIZES[0])))
        ratio = ms["HOG", SIZES[0], name] / own
        print(f"\n{preset} from its own {detector.model.min_height:g} px, {name}, 640x480: {own:.0f} ms ({ratio:.1f}x)")
    return {who: statistics.mean(ms[who, SIZES[0], name] for name in TIMED_SETS) for who in field}


def accuracies(args: argparse.Namespace, field: dict[str, Entrant], kept: Path) -> dict[str, float]:
    """Returns each one's mean miss rate."""
    means = {}

    def rows() -> Iterator[Iterable[object]]:
        for who, entrant in field.items():
            digest, figures = hashlib.sha256(entrant.file.read_bytes() if entrant.file else b"").hexdigest()[:12], []
            for name in MEASURE_SETS:
                detector = (entrant.for_photos if name == "inria-test" else entrant.for_video)()
                step = 5 if who in SLOW and name == "pets09-s2l1" else 1
                figures.append(judged_frames(args.shared, name, step, detector.detect, kept / f"{who}-{digest}-{name}"))
            means[who] = statistics.mean(one["miss_rate"] for one in figures)
            yield who, *(f"{one['miss_rate']:.1f}" for one in figures), f"{means[who]:.1f}", f"{figures[0]['ap']:.1f}"

    table(("miss rate, %", *MEASURE_SETS, "mean", "AP on inria-test"), rows())
    return means


def at_the_default_threshold(shared: Path, preset: str, scratch: Path) -> Iterable[object]:
    recalls, highway = [], list(frames_of(shared / "data/clips/empty-highway.mp4"))
    for name in MEASURE_SETS:
        detector = Detector.load(preset, min_height=INRIA_FROM if name == "inria-test" else None)
        recalls.append(judged_frames(shared, name, 1, detector.detect, scratch / f"{preset}-{name}")["recall"])
    false = sum(map(len, map(Detector.load(preset).detect, highway)))
    return preset, f"{false} in {len(highway)} frames", *(f"{recall:.1f}" for recall in recalls)


def on_a_canvas(detector: Detector) -> Callable[[np.ndarray], Detections]:
    """Frames unscaled on a grey 1080p one, as far people are in HD video."""
    canvas, (left, top) = np.full((1080, 1920, 3), 114, np.uint8), (576, 252)

    def detect(frame: np.ndarray) -> Detections:
        canvas[top : top + frame.shape[0], left : left + frame.shape[1]] = frame
        found = detector.detect(canvas)
        return Detections(found.boxes - (left, top, 0, 0), found.scores)

    return detect


def plot(ms: dict[str, float], missed: dict[str, float], path: Path) -> None:
    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    for place, who in enumerate(sorted(ms, key=ms.get)):  # neighbours are named above and below in turn
        colour = "#1b7f4d" if who in PRESETS else "#666666"
        axes.plot(ms[who], missed[who], "o" if who in PRESETS else "s", color=colour, markersize=8)
        offset = (0, -17 if place % 2 else 9)
        axes.annotate(who, (ms[who], missed[who]), offset, textcoords="offset points", ha="center", color=colour)
    axes.set(xscale="log", xlim=(min(ms.values()) / 1.6, max(ms.values()) * 2.2), ylim=(0, 1.1 * max(missed.values())))
    axes.set(xlabel="ms for a 640x480 frame, one thread", ylabel="miss rate, % (mean of four sets)")
    axes.set_title("pedsight's presets (green) and peers (grey); lower left is better", fontsize="medium")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.25, which="both")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--hog-python", default=sys.executable, help="a Python with opencv-python-headless 4")
    options.add_argument("--yolox", type=Path, help="YOLOX-nano's ONNX file, for 416x416")
    options.add_argument("--only", nargs="+", metavar="NAME", help="these detectors alone")
    options.add_argument("--keep", type=Path, help="a folder for detections, reused while a model's file is the same")
    options.add_argument("--no-timing", action="store_true", help="accuracy alone, which a busy machine can measure")
    options.add_argument("--plot", type=Path, metavar="FILE.png")
    args = options.parse_args()
    cv2.setNumThreads(1)
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        field = entrants(args, scratch := Path(folder))
        ms = {} if args.no_timing else speeds(args, field)
        missed = accuracies(args, field, args.keep or scratch)
        quick = [name for name in field if name not in SLOW]
        head = ("at a threshold of 0.5", "false boxes, empty highway", *(f"recall, {name}" for name in MEASURE_SETS))
        table(head, (at_the_default_threshold(args.shared, name, scratch) for name in quick if name in PRESETS))
        head = ("voc2007, any pose", "AP", "found at 0.5, %", "boxes with nobody there")
        table(head, ((name, *in_any_pose(args.shared, field[name].for_video(), scratch)) for name in quick))
        files = {field[name].file: name for name in quick}  # so YOLOX-nano runs once, at its file's own size
        table(HEAD, ((name, *indoor_figures(args.shared, Detector.load(file))) for file, name in files.items()))
        canvases = ((name, on_a_canvas(field[name].for_video())) for name in quick)
        rows = ((who, judged_frames(args.shared, "pets09-s2l1", 5, detect, scratch / who)) for who, detect in canvases)
        table(
            ("pets09-s2l1 on a 1080p canvas", "miss rate, %"), ((who, f"{one['miss_rate']:.1f}") for who, one in rows)
        )
    if args.plot and ms:
        plot({who: one for who, one in ms.items() if who != PART}, missed, args.plot)


if __name__ == "__main__":
    main()
