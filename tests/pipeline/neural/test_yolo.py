import json
from functools import partial

import cv2
import numpy as np
import pytest
from onnx import TensorProto, helper
from pedsight.pipeline import Detector
from pedsight.pipeline.cli import main
from pedsight.pipeline.neural import yolo_probe
from pedsight.pipeline.neural.yolo import LAYOUTS
from pedsight.stream.errors import InputError
from pedsight.stream.sources.files import open_path
from pedsight.stream.sources.images import read_image
from support import pedsight, refusal, untracked, write_video
from yolos import BOX, write_graph, write_probe_reader, write_yolo

FAMILIES = ("yolox", "yolox-decoded", "yolov8")


def with_red(width, height, x, y, side):
    """Also a blue patch, which a model given the wrong order of colours would take."""
    bgr = np.zeros((height, width, 3), np.uint8)
    bgr[y : y + side, x : x + side, 2], bgr[y : y + side, :side, 0] = 255, 255
    return bgr


def centre_and_size(found):
    (x, y, w, h), score = found.boxes[0], found.scores[0]
    assert len(found) == 1
    assert score == pytest.approx(0.9, abs=0.01)
    return pytest.approx([x + w / 2, y + h / 2, w, h], abs=0.1)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("family", FAMILIES)
def test_boxes_come_back_in_the_frames_pixels_with_the_models_own_scores(family, dtype, tmp_path):
    detector = Detector.load(write_yolo(tmp_path / "m.ONNX", family, size=(128, 128), dtype=dtype), model_layout=family)
    # Shrunk three times; it then fills the top half of the input for YOLOX, and the middle half for YOLOv8.
    assert centre_and_size(detector.detect(with_red(384, 192, 192, 96, 96))) == [240, 144, 3 * BOX[0], 3 * BOX[1]]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_model_of_any_size_sees_the_whole_frame_at_the_scale_that_min_height_asks_for(family, tmp_path):
    path, frame = write_yolo(tmp_path / "m.onnx", family, size=None), with_red(640, 448, 576, 384, 64)
    load = partial(Detector.load, path, model_layout=family)
    assert len(load().detect(frame)) == 4
    assert centre_and_size(load(min_height=100).detect(frame)) == [608, 416, 2 * BOX[0], 2 * BOX[1]]
    assert not load().detect(frame[:1, :1])
    with pytest.raises(InputError, match="raise --min-height"):
        load(min_height=13).detect(np.zeros((1200, 20, 3), np.uint8))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_is_told_by_trying_it_on_the_test_picture(layout, tmp_path):
    detector = Detector.load(write_probe_reader(tmp_path / "m.onnx", layout))
    found = detector.detect(read_image(yolo_probe.PICTURE))
    assert detector.model.layout == layout
    assert np.allclose(sorted(found.boxes.tolist()), sorted(yolo_probe.PEOPLE.tolist()), atol=0.1)


def test_the_person_class_is_found_by_name(tmp_path):
    names = {"names": "{0: 'car', 1: 'bus', 2: ' Pedestrian'}", "task": "detect"}
    detector = Detector.load(write_yolo(tmp_path / "m.onnx", "yolov8", person=2, metadata=names))
    assert centre_and_size(detector.detect(with_red(128, 96, 64, 32, 32))) == [80, 48, *BOX]


def test_it_runs_in_the_pipeline_beside_a_preset_with_the_results_of_the_python_api(tmp_path):
    path = write_yolo(tmp_path / "m.onnx", "yolox")
    video = write_video(tmp_path / "red.mp4", [with_red(128, 96, 32 * (1 + n % 3), 32, 32) for n in range(6)])
    (tmp_path / "run.toml").write_text(
        f"[[sources]]\naddress='{video}'\nmodel='{path}'\nmodel_layout='yolox'\n[[sources]]\naddress='{video}'"
    )
    done = pedsight("run", "--config", tmp_path / "run.toml", "-o", "-")
    lines = [one for one in map(json.loads, done.stdout.splitlines()) if one["type"] == "frame"]
    expected = [
        Detector.load(path, model_layout="yolox").detect(capture.picture).records()
        for capture in open_path(video).captures()
    ]
    assert done.returncode == 0
    assert all(expected)
    assert [untracked(line["detections"]) for line in lines if line["source"] == "red.mp4"] == expected
    assert [line["detections"] for line in lines if line["source"] != "red.mp4"] == [[]] * 6


def passing_through(path, shape, kind=TensorProto.FLOAT):
    ends = (helper.make_tensor_value_info(name, kind, shape) for name in "ab")
    return write_graph(path, [helper.make_node("Identity", ["a"], ["b"])], *ends)


@pytest.mark.parametrize(
    ("write", "options", "cause"),
    [
        (lambda path: None, [], "No such file"),
        (lambda path: path.write_bytes(b""), [], "not a usable ONNX model"),
        (lambda path: path.write_text("<html>Not found</html>"), [], "not a usable ONNX model"),
        (lambda path: passing_through(path, [1, 3, 64, 64]), [], "unknown output shape [1, 3, 64, 64]"),
        (lambda path: passing_through(path, [1, 64, 64, 3]), [], "gives one float image of [1, 3, height, width]"),
        (lambda path: passing_through(path, [1, 3, 64, 64], TensorProto.UINT8), [], "takes tensor(uint8)"),
        (lambda path: passing_through(path, [1, 3, 90000, 90000]), [], "past the limit"),
        (lambda path: write_yolo(path, "yolov8", metadata={"names": "{0: 'car', 1: 'bus'}"}), [], "only car, bus"),
        (lambda path: write_yolo(path, "yolov8", metadata={"names": "car"}), [], "class names"),
        (lambda path: write_yolo(path, "yolov8", metadata={"task": "pose"}), [], "is a model for pose"),
        (lambda path: write_yolo(path, "yolox"), [], "finds no people in a test picture"),
        (lambda path: write_yolo(path, "yolov8", classes=1, metadata={"names": "{0: 'plate'}"}), [], "finds no people"),
        (lambda path: write_yolo(path, "yolox"), ["--model-layout", "yolov8"], "for the layout yolov8"),
        (lambda path: write_yolo(path, "yolox"), ["--model-layout", "yolo"], "unknown model layout"),
        (lambda path: write_yolo(path, "yolox"), ["--min-height", 30, "--model-layout", "yolox"], "fixed at 128x96"),
        (
            lambda path: write_yolo(path, "yolox"),
            ["--rescore", "--model-layout", "yolox"],
            "is for pedsight's own models",
        ),
    ],
)
def test_a_model_that_cannot_be_used_is_refused_with_the_cause(write, options, cause, tmp_path, capsys):
    cv2.imwrite(photo := str(tmp_path / "a.png"), with_red(128, 96, 64, 32, 32))
    write(path := tmp_path / "m.onnx")
    assert cause in refusal(capsys, "detect", photo, "-o", tmp_path / "out.csv", "--model", path, *options)
    assert not (tmp_path / "out.csv").exists()


def test_the_commands_that_look_inside_a_model_say_that_they_cannot(tmp_path, capsys):
    cv2.imwrite(photo := str(tmp_path / "a.png"), with_red(128, 96, 64, 32, 32))
    model = ("--model", str(write_yolo(tmp_path / "m.onnx", "yolov8", metadata={"names": "{0: 'person'}"})))
    assert "no cascade" in refusal(capsys, "inspect", *model)
    assert "no cascade" in refusal(capsys, "train", "--negatives", photo, "-o", tmp_path / "m.npz", *model)
    assert "cannot look inside" in refusal(capsys, "explain", photo, "--box", "1,2,30,70", *model)
    assert main(["doctor", *model]) == 0
