"""Checks what the main job made of pets09-s2l1: 795 frames, with about five people in each."""

import json
import sys
from pathlib import Path

import av

folder = Path(sys.argv[1])
lines = [line for line in map(json.loads, (folder / "out.jsonl").read_text().splitlines()) if line["type"] == "frame"]
assert [line["frame"] for line in lines] == list(range(795))
assert 4 < sum(len(line["detections"]) for line in lines) / 795 < 7
with av.open(str(folder / "out.mp4")) as video:
    assert sum(1 for _ in video.decode(video=0)) == 795
print(f"{folder.name}: the main job is done")
