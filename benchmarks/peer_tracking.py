"""Runs supervision's ByteTrack, and scores it and our tracks with py-motmetrics. Needs an environment with both."""

import json
import sys

import motmetrics
import numpy as np
import supervision


def scores(truth: np.ndarray, frames: list[np.ndarray]) -> list[float]:
    """Each frame is rows of identity, x, y, w, h. Boxes on people whom the labels do not score are dropped."""
    accumulator = motmetrics.MOTAccumulator(auto_id=True)
    for number, boxes in enumerate(frames, 1):
        people = truth[truth[:, 0] == number]
        corners = [
            np.hstack([one[:, :2], one[:, :2] + one[:, 2:]]) for one in (people[:, 2:6] - (1, 1, 0, 0), boxes[:, 1:])
        ]
        matches, counted = supervision.box_iou_batch(*corners), people[:, 6] == 1
        kept = (matches[counted] >= 0.5).any(axis=0) | ~(matches[~counted] >= 0.5).any(axis=0)
        distances = np.where(matches >= 0.5, 1 - matches, np.nan)[counted][:, kept]
        accumulator.update(people[counted, 1].astype(int), boxes[kept, 0].astype(int), distances)
    summary = motmetrics.metrics.create().compute(accumulator, metrics=["mota", "idf1"])
    return [round(100 * float(summary[name].iloc[0]), 1) for name in ("mota", "idf1")]


def byte_track(candidates: list[np.ndarray], rate: float, start_score: float) -> list[np.ndarray]:
    tracker, frames = supervision.ByteTrack(track_activation_threshold=start_score, frame_rate=round(rate)), []
    for rows in candidates:
        corners = np.hstack([rows[:, :2], rows[:, :2] + rows[:, 2:4]])
        tracked = tracker.update_with_detections(supervision.Detections(corners, confidence=rows[:, 4]))
        frames.append(
            np.column_stack([tracked.tracker_id, tracked.xyxy[:, :2], tracked.xyxy[:, 2:] - tracked.xyxy[:, :2]])
        )
    return frames


given = json.load(sys.stdin)
truth = np.loadtxt(given["truth"], delimiter=",")
ours, candidates = ([np.reshape(rows, (-1, 5)) for rows in given[key]] for key in ("tracks", "candidates"))
peers = [scores(truth, byte_track(candidates, given["rate"], start)) for start in (0.25, 0.5)]
print(json.dumps({"ours": scores(truth, ours), "peer": max(peers, key=lambda pair: pair[1])}))
