"""The files in configs/ and examples/ work as they stand, but for their cameras and ports."""

import os
import re
import subprocess
import sys

import pytest
from cameras import PASSWORD, MjpegCamera, Sender
from pedsight.pipeline.settings import RunSettings, checked, read_toml
from support import ROOT, free_port, get, pedsight, read_video, until


def local_copy(name, folder, replacements):
    text = (ROOT / "configs" / name).read_text()
    for old, new in replacements.items():
        assert old in text
        text = text.replace(old, str(new))
    (folder / name).write_text(text)
    return folder / name


@pytest.mark.parametrize("path", sorted((ROOT / "configs").glob("*.toml")), ids=lambda path: path.name)
def test_each_config_is_valid_and_has_a_test_here(path):
    assert checked(read_toml(path), RunSettings).outputs
    assert f"test_{path.stem}_config" in globals()


def test_demo_config(tmp_path):
    done = pedsight("run", "--config", local_copy("demo.toml", tmp_path, {"8080": free_port()}), "--max-frames", 5)
    assert done.returncode == 0
    assert "demo: 5 frames" in done.stderr


def test_dashcam_config(clip, tmp_path):
    assert pedsight("run", "--config", ROOT / "configs/dashcam.toml", clip, cwd=tmp_path).returncode == 0
    assert len(read_video(tmp_path / "annotated.mp4")) == 30
    assert len((tmp_path / "detections.csv").read_text().splitlines()) > 30


def test_cameras_config(rtsp_server, stopping, start_run, tmp_path):
    server, yard, page, publisher = rtsp_server(), stopping(MjpegCamera()), free_port(), free_port()
    stopping(Sender(server.address("stream1")))
    places = {"door.example:554": f"127.0.0.1:{server.port}", "http://yard.example/video.mjpg": yard.address}
    places |= {":8080": f":{page}", ":5555": f":{publisher}", "/dev/video0": "/dev/video987"}
    config = local_copy("cameras.toml", tmp_path, places)
    command = [sys.executable, ROOT / "examples/subscriber.py", f"tcp://127.0.0.1:{publisher}"]
    run = start_run("--config", config, env=os.environ | {"DOOR_PASSWORD": PASSWORD}, jsonl=False)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as subscriber:
        try:
            seen = set()
            until(lambda: seen.add(subscriber.stdout.readline()[:9]) or {"door ok [", "yard ok [", "desk lost"} <= seen)
        finally:
            subscriber.kill()
    assert b"desk is lost" in get(f"http://127.0.0.1:{page}/healthz").read()
    assert run.finish() == 1
    assert all(read_video(next(run.output.parent.glob(f"{name}-2*.mp4"))) for name in ("door", "yard", "desk"))


def test_the_example_that_pushes_frames():
    printed = subprocess.check_output([sys.executable, ROOT / "examples/push_frames.py"], text=True, timeout=120)
    assert len(re.findall(r"s: [2-6] people", printed)) > 10
