import csv
import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pedsight.pipeline import Detections, Detector
from pedsight.pipeline.cli import main
from pedsight.pipeline.neural import rescoring
from pedsight.pipeline.neural.rescoring import WINDOW_FRAMES, WindowRescorer, rescored_set
from pedsight.pipeline.runtime.detector_config import DetectorConfig, DetectorSettings
from pedsight.pipeline.runtime.embeddings import Describer
from pedsight.stream.sources.files import open_path
from support import pedsight, street

PEOPLE, POSTS, OTHERS = np.eye(3, dtype=np.float32)


def frame(*nodes):
    """Of scores and embeddings. A box's x is its place in the list."""
    boxes = np.array([(index, 0, 1, 1) for index in range(len(nodes))], float).reshape(-1, 4)
    embeddings = np.array([look for _, look in nodes], np.float32).reshape(-1, 3)
    return Detections(boxes, np.array([score for score, _ in nodes], float), embeddings)


def by_place(found):
    return found.scores[np.argsort(found.boxes[:, 0])]


def test_doubtful_boxes_follow_those_that_look_like_them_in_other_frames():
    known = [frame((0.99, PEOPLE), (0.01, POSTS))] * 10
    new = by_place(rescored_set([*known, frame(), frame((0.5, PEOPLE), (0.5, POSTS), (0.5, OTHERS))])[-1])
    assert new[0] > 0.6 > 0.4 > new[1]
    assert new[2] == pytest.approx(0.5, abs=0.01)


@given(st.integers(1, 30), st.integers(0, 2**32))
def test_the_scores_are_a_fixed_point_of_the_mean_field_equations(count, seed):
    random = np.random.default_rng(seed)
    scores, embeddings = random.uniform(0.01, 0.99, count), random.random((count, 3)).astype(np.float32)
    new = by_place(rescored_set([frame(*zip(scores, embeddings, strict=True))])[0])
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    kernel = np.exp(-((embeddings[:, None] - embeddings) ** 2).sum(axis=2) / 2 / rescoring.OWN.theta**2) - np.eye(count)
    cost_of_differing = rescoring.OWN.weight * kernel / (1 + kernel.sum(axis=1, keepdims=True))
    person, background = (
        scores * np.exp(-cost_of_differing @ (1 - new)),
        (1 - scores) * np.exp(-cost_of_differing @ new),
    )
    assert new == pytest.approx(person / (person + background), abs=0.01)


def test_a_sample_stands_for_a_large_set(monkeypatch):
    random = np.random.default_rng(0)
    embeddings = random.random((1500, 3))
    frames = [frame(*zip(embeddings[:, 0] * random.uniform(0.5, 1, 1500), embeddings, strict=True))]
    exact = by_place(rescored_set(frames)[0])
    monkeypatch.setattr(rescoring, "MOST_NEIGHBOURS", 500)
    assert 0 < np.abs(by_place(rescored_set(frames)[0]) - exact).mean() < 0.01


def test_the_window_hears_the_last_frames_only():
    window = WindowRescorer()
    window.rescored(frame(*[(0.99, PEOPLE)] * 5))
    for _ in range(WINDOW_FRAMES - 1):
        assert not window.rescored(frame())
    assert window.rescored(frame((0.5, PEOPLE))).scores[0] > 0.6
    for _ in range(WINDOW_FRAMES):
        window.rescored(frame())
    assert window.rescored(frame((0.5, PEOPLE))).scores[0] == pytest.approx(0.5)


@pytest.mark.parametrize("score", [0.45, 0.55])
def test_a_box_that_stays_is_not_talked_into_certainty_by_its_own_past(score):
    window = WindowRescorer(rescoring.BORROWED)
    scores = [window.rescored(frame((score, PEOPLE))).scores[0] for _ in range(300)]
    assert 0.15 < min(scores) <= max(scores) < 0.85


def scores_in(path):
    return [float(row["score"]) for row in csv.DictReader(path.read_text().splitlines())]


@pytest.mark.parametrize("preset", ["accurate", "fast"])
def test_detect_run_and_batch_rescore_a_video_alike_whatever_the_threshold(preset, clip, tmp_path):
    detector, options = Detector.load(preset, threshold=0), ("--rescore", "--preset", preset)
    describer = Describer(DetectorConfig.of(DetectorSettings(preset=preset)))
    window = WindowRescorer(describer.pull)
    plain = [describer.with_embeddings(detector.detect(one.picture), one.picture) for one in open_path(clip).captures()]
    expected = [score for found in plain for score in window.rescored(found).scores if score >= 0.5]
    expected = pytest.approx(expected, rel=1e-6)  # the last bits follow the number of BLAS threads
    assert expected != [score for found in plain for score in found.scores if score >= 0.5]
    assert main(["detect", str(clip), "-o", str(tmp_path / "d.csv"), *options]) == 0
    assert scores_in(tmp_path / "d.csv") == expected
    lines = map(
        json.loads, pedsight("run", clip, "-o", "-", *options, "--workers", 3, "--no-reuse").stdout.splitlines()
    )
    assert [box["score"] for line in lines for box in line.get("detections", ())] == expected
    assert pedsight("batch", clip.parent, "-o", tmp_path / "out", *options, "--no-reuse").returncode == 0
    assert scores_in(next((tmp_path / "out").rglob("detections.csv"))) == expected


def test_photos_are_one_set_and_a_damaged_one_loses_no_other(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for index in range(3):
        cv2.imwrite(str(folder / f"{index}.png"), street(index))
    (folder / "9.png").write_text("broken")
    assert main(["detect", str(folder), "-o", str(tmp_path / "d.csv"), "--rescore", "--threshold", "0"]) == 1
    whole = rescored_set([Detector.load("accurate", threshold=0).detect(street(index)) for index in range(3)])
    assert scores_in(tmp_path / "d.csv") == [score for found in whole for score in found.scores]
