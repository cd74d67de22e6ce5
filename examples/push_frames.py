"""Hands frames from your own capture code to the pipeline. The generated street stands in for a camera."""

import time

from pedsight.pipeline import LiveDetector
from pedsight.pipeline.demo.street import render


def on_record(record: dict) -> None:
    if record["type"] == "frame" and record["status"] == "ok":
        print(f"{record['time']:.2f} s: {len(record['detections'])} people, {record['latency_ms']} ms later")


if __name__ == "__main__":  # the worker processes import this file
    with LiveDetector(on_record, threshold=0.5) as detector:
        for index in range(50):
            detector.push(render(index / 25), time=index / 25)
            time.sleep(1 / 25)
