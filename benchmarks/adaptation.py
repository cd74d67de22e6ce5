"""Adapts two presets to the first half of an empty road, and counts the false alarms on its second half."""

import tempfile
from pathlib import Path

import numpy as np
from common import frames_of, parser, pedsight, scored, table, write_h264
from pedsight.pipeline import Detector


def main() -> None:
    shared = parser(__doc__).parse_args().shared
    frames = list(frames_of(shared / "data/clips/empty-highway.mp4"))
    half = len(frames) // 2
    with tempfile.TemporaryDirectory() as scratch:
        clip, rows = write_h264(Path(scratch, "first.mp4"), frames[:half]), []
        for preset in ("accurate", "fast"):
            adapted = Path(scratch, f"{preset}.npz")
            pedsight("train", "--negatives", clip, "--preset", preset, "-o", adapted)
            for name, option, model in ((preset, "--preset", preset), ("adapted", "--model", adapted)):
                detector = Detector.load(model, threshold=0)
                scores = np.concatenate([detector.detect(frame).scores for frame in frames[half:]])
                alarms = [int((scores >= threshold).sum()) for threshold in (0.005, 0.02, 0.1, 0.5)]
                figures = scored(shared, "inria-test", Path(scratch), option, model, min_height=90)
                rows.append((name, *alarms, figures["miss_rate"]))
    table(("model", "false alarms at 0.005", "at 0.02", "at 0.1", "at 0.5", "miss rate on inria-test, %"), rows)


if __name__ == "__main__":
    main()
