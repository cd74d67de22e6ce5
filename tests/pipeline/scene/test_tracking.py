"""Made-up detections on plain pictures, so that the right answers are known."""

from collections import Counter
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pedsight.pipeline import Detections, Scene
from pedsight.pipeline.detector import Detector
from pedsight.pipeline.scene import kalman
from pedsight.stream.errors import InputError
from pedsight.stream.sources.files import open_path
from scenes import BLANK, events, seen
from support import LIGHT, pedsight, read_lines, street, write_video


@given(st.floats(0.01, 2), st.floats(0.01, 2))
def test_one_long_step_of_the_filter_equals_two_short_ones(first, second):
    once = kalman.corrected(kalman.start(np.ones(1), np.ones(1), np.ones(1)), np.array([2.0]), np.ones(1))
    once[kalman.RATE], twice = 3, once.copy()
    twice[kalman.RATE] = 3
    kalman.predict(once, first + second, np.array([0.7]))
    for seconds in (first, second):
        kalman.predict(twice, seconds, np.array([0.7]))
    assert np.allclose(once, twice)


@given(st.integers(0, 2**32))
def test_two_people_who_pass_each_other_keep_their_identities_whatever_frames_are_dropped(seed):
    random, scene, identities = np.random.default_rng(seed), Scene.load(), set()
    for time in np.cumsum(random.choice([1 / 30, 1 / 30, 0.1, 0.25], 45)):
        going, coming = (150 + 80 * time, 300, 100, 0.99), (450 - 80 * time, 295, 97, 0.98)
        people = [going] if abs(going[0] - coming[0]) < 20 else [going, coming]  # one hides the other
        noisy = [np.add(person, (*random.normal(0, 2, 3), 0)) for person in people]
        frame = BLANK.copy()
        for (x, y, h, _), coat in reversed(list(zip(people, [(40, 40, 120), (90, 70, 50)], strict=False))):
            frame[y - h : y, max(0, int(x) - 15) : max(0, int(x) + 15)] = coat
        identities |= {(box["score"], box["track"]) for box in scene.update(frame, seen(*noisy), time)["detections"]}
    assert identities == {(0.99, 1), (0.98, 2)}


def test_someone_who_walks_in_from_under_the_camera_keeps_one_number():
    """Their box is wide at first, so their whole body seems far taller than it turns out to be."""
    scene, frame, numbers = Scene.load(), np.zeros((432, 768, 3), np.uint8), set()
    lefts = (205, 239, 251, 279, 307, 320, 342, 349, 360, 368, 372)
    tops = (244, 225, 186, 154, 128, 110, 103, 90, 72, 58, 50)
    widths = (271, 236, 235, 211, 180, 167, 158, 160, 160, 157, 157)
    bottoms = (432, 432, 432, 432, 432, 431, 421, 429, 431, 432, 430)
    for index, (x, y, w, bottom) in enumerate(zip(lefts, tops, widths, bottoms, strict=True)):
        found = Detections(np.array([[x, y, w, bottom - y]], float), np.array([0.99]))
        numbers |= {box.get("track") for box in scene.update(frame, found, index / 10)["detections"]}
    assert numbers == {1}


def test_doubtful_detections_continue_a_track_but_start_none_and_are_not_reported():
    scene, scores = Scene.load(), [0.9] * 5 + [0.1] * 30 + [0.9]
    updates = [
        scene.update(BLANK, seen((100 + 5 * n, 300, 100, score), (500, 200, 80, 0.2)), n / 10)
        for n, score in enumerate(scores)
    ]
    assert [box["track"] for box in updates[-1]["detections"]] == [1]
    assert updates[-2]["detections"] == []
    assert updates[-2]["predicted"][0]["x"] == pytest.approx(100 + 5 * 34 - 20.5, abs=2)
    assert len(events(updates, "appeared")) == 1


def test_someone_who_is_gone_is_predicted_briefly_and_then_leaves():
    scene = Scene.load()
    updates = [scene.update(BLANK, seen(*[(300, 300, 100, 0.99)] * (n < 5)), n / 10) for n in range(40)]
    assert [bool(update["predicted"]) for update in updates[4:9]] == [False, True, True, True, True]
    assert not any(update["predicted"] or update["tracks"] for update in updates[12:])
    person = {"track": 1, "box": {"x": 279.5, "y": 200, "w": 41, "h": 100}, "score": 0.99}
    assert events(updates, "appeared", "left") == [{"event": "appeared"} | person, {"event": "left"} | person]


def test_a_jolt_of_the_camera_does_not_break_a_track():
    scene, identities = Scene.load(), set()
    for index, offset in enumerate([0] * 8 + [60, 15, 75, 75]):
        frame = np.ascontiguousarray(street()[:, offset : offset + 640])
        identities.add(scene.update(frame, seen((400 - offset, 300, 60, 0.99)), index / 30)["detections"][0]["track"])
    assert identities == {1}


def test_zones_and_lines_count_each_passage_once_though_the_box_trembles():
    zone = {"name": "yard", "points": [[300, 200], [500, 200], [500, 400], [300, 400]]}
    lines = [
        {"name": "gate", "points": [[300, 400], [300, 200]]},
        {"name": "short", "points": [[300, 250], [300, 200]]},
    ]
    scene = Scene.load(zones=[zone], lines=lines)
    path = np.concatenate([np.linspace(220, 300, 25), 300 + 5 * np.sin(np.arange(40) / 2), np.linspace(300, 380, 25)])
    there = [scene.update(BLANK, seen((x, 300, 100, 0.99)), n / 10) for n, x in enumerate(path)]
    back = [
        scene.update(BLANK, seen((x, 300, 100, 0.99)), 9 + n / 10) for n, x in enumerate([380] * 10 + list(path[::-1]))
    ]
    happened = [(one["event"], one.get("direction")) for one in events(there + back, "entered", "exited", "crossed")]
    assert happened == [("entered", None), ("crossed", "forward"), ("crossed", "backward"), ("exited", None)]
    assert (there[-1]["zones"], back[-1]["zones"]) == ({"yard": 1}, {"yard": 0})
    assert back[-1]["lines"] == {"gate": {"forward": 1, "backward": 1}, "short": {"forward": 0, "backward": 0}}


YARD = np.array([[300, 200], [500, 200], [500, 400], [300, 400]])


def test_a_zone_counts_nobody_who_is_neither_detected_nor_predicted():
    scene = Scene.load(zones=[{"name": "yard", "points": YARD.tolist()}])
    updates = [scene.update(BLANK, seen(*[(400, 300, 100, 0.99)] * (n < 5)), n / 10) for n in range(20)]
    assert [update["zones"]["yard"] for update in updates] == [len(update["tracks"]) for update in updates]
    assert (updates[4]["zones"], updates[-1]["zones"]) == ({"yard": 1}, {"yard": 0})


@pytest.mark.parametrize(
    "drawn",
    [
        {"points": YARD.tolist()},
        {"points": (YARD / (640, 480)).tolist()},
        {"points": (YARD * 3).tolist(), "size": [1920, 1440]},
    ],
    ids=["first frame", "fractions", "its own size"],
)
def test_tracks_zones_and_lines_follow_the_stream_when_its_size_changes(drawn):
    line = drawn | {"name": "gate", "points": [drawn["points"][3], drawn["points"][0]]}
    scene, updates = Scene.load(zones=[drawn | {"name": "yard"}], lines=[line]), []
    for index, x in enumerate(range(205, 600, 10)):
        zoom = (1, 1.5, 0.5)[(index >= 9) + (index >= 20)]
        frame = np.zeros((int(480 * zoom), int(640 * zoom), 3), np.uint8)
        updates.append(scene.update(frame, seen((x * zoom, 300 * zoom, 100 * zoom, 0.99)), index / 10))
        assert updates[-1]["zones"] == {"yard": int(300 < x < 500)}
    names = [one["event"] for update in updates for one in update["events"]]
    assert names == ["appeared", "entered", "crossed", "exited"]


def test_a_shape_that_does_not_fit_the_frame_is_refused():
    scene = Scene.load(zones=[{"name": "yard", "points": (YARD * 3).tolist()}], mask=(YARD * 3).tolist())
    with pytest.raises(InputError, match="the zone 'yard' reaches outside the frame of 640x480"):
        scene.update(BLANK, seen(), 0)
    with pytest.raises(InputError, match="the mask reaches outside"):
        Detector.load("fast", region=scene.region).detect(BLANK)


def test_a_mask_finds_the_same_people_however_it_was_given():
    half = np.array([[0, 200], [400, 200], [400, 450], [0, 450]])
    ways = [
        {"mask": half.tolist()},
        {"mask": (half / (800, 450)).tolist()},
        {"mask": (2 * half).tolist(), "size": [1600, 900]},
    ]
    first, *others = (Detector.load(region=Scene.load(**way).region).detect(street()).records() for way in ways)
    assert first
    assert others == [first, first]


def test_candidates_may_come_in_any_order():
    people = seen((100, 300, 100, 0.99), (300, 300, 100, 0.6), (500, 300, 100, 0.01))
    assert Scene.load().update(BLANK, people[::-1], 0) == Scene.load().update(BLANK, people, 0)


def test_a_zones_count_is_right_in_most_frames_of_a_real_square(shared, tmp_path):
    folder = shared / "data/pets09-s2l1"
    (tmp_path / "zone.toml").write_text(
        "scene.zones = [{name = 'z', points = [[280, 200], [700, 200], [700, 400], [280, 400]]}]"
    )
    assert pedsight("run", folder / "video.avi", "--config", "zone.toml", "-o", "o.jsonl", cwd=tmp_path).returncode == 0
    frame, x, y, w, h, _ = np.loadtxt(folder / "boxes.csv", delimiter=",", skiprows=1).T
    is_inside = (abs(x + w / 2 - 490) <= 210) & (abs(y + h - 300) <= 100)
    lines = read_lines(tmp_path / "o.jsonl")
    counts = np.array([line["zones"]["z"] for line in lines])
    assert np.mean(counts == np.bincount(frame[is_inside].astype(int), minlength=len(lines))) >= 0.8
    assert all(counts <= [len(line["detections"]) + len(line["predicted"]) for line in lines])


@pytest.mark.parametrize("hidden_for", [3, 25])
def test_someone_still_keeps_their_number_while_hidden_and_a_passer_by_does_not_take_it(hidden_for):
    scene, updates = Scene.load(), []
    for time in np.arange(0, 8 + hidden_for, 0.2):
        people = [] if 5 < time < 5 + hidden_for else [(300, 300, 100, 0.99)]
        walker = [(60 * (time - 5), 380, 130, 0.98)] if 5 < time < 15 else []
        updates.append(scene.update(BLANK, seen(*people, *walker), time))
    assert len(events(updates, "appeared")) == 2
    assert updates[-1]["detections"][0]["track"] == 1
    assert not any(box["track"] == 1 for update in updates[30:] for box in update["predicted"])


def test_someone_still_who_never_comes_back_leaves_in_the_end():
    scene = Scene.load()
    updates = [scene.update(BLANK, seen(*[(300, 300, 100, 0.99)] * (n < 25)), n / 5) for n in range(200)]
    assert len(events(updates, "left")) == 1


def test_one_cut_does_not_stop_the_tracking_and_it_resumes_after_a_jumpy_stretch():
    scene = Scene.load()
    places = [100] * 5 + [400] * 5 + [100, 200, 300, 400, 500, 600] + [50] * 25
    updates = [scene.update(BLANK, seen((x, 300 + n % 2, 100, 0.99)), n / 25) for n, x in enumerate(places)]
    assert ["untracked" in update for update in (*updates[:10], updates[15], updates[-1])] == [False] * 10 + [
        True,
        False,
    ]
    assert updates[-1]["tracks"]


@pytest.mark.parametrize(("step", "rate"), [(10, "1"), (30, "1/3")])
def test_a_real_square_at_a_low_rate_gives_the_right_counts_or_none(step, rate, shared, tmp_path):
    captures = islice(open_path(shared / "data/pets09-s2l1/video.avi").captures(), 0, None, step)
    video = write_video(tmp_path / "a.mp4", [capture.picture.bgr() for capture in captures])
    (tmp_path / "a.toml").write_text("scene.lines = [{name = 'gate', points = [[450, 576], [450, 100]]}]")
    done = pedsight("run", video, "--config", "a.toml", "--rate", rate, "-o", "a.jsonl", *LIGHT, cwd=tmp_path)
    counts = Counter(line["event"] for line in read_lines(tmp_path / "a.jsonl", "event"))
    if step == 10:
        boxes = [box for line in read_lines(tmp_path / "a.jsonl") for box in line["detections"] if "track" in box]
        people = {box["track"] for box in boxes if box["h"] >= 50}  # smaller ones have no label
        assert counts["crossed"] == pytest.approx(29, rel=0.15)
        assert len(people) == pytest.approx(19, rel=0.25)  # they swap and split where several meet between two frames
    else:
        assert not counts and "too far to follow anyone" in done.stderr


def test_a_zone_with_a_least_stay_counts_those_who_linger_and_not_those_who_pass():
    scene = Scene.load(zones=[{"name": "door", "points": [[280, 0], [360, 0], [360, 480], [280, 480]], "min_stay": 2}])
    times = np.arange(0, 6, 0.1)
    people = [seen((200 + 60 * time, 200, 100, 0.99), (min(200 + 60 * time, 320), 400, 100, 0.98)) for time in times]
    updates = [scene.update(BLANK, *pair) for pair in zip(people, times, strict=True)]
    assert [(event["track"], event["score"]) for event in events(updates, "entered", "exited")] == [(2, 0.98)]
    assert [update["zones"]["door"] for update in updates] == pytest.approx([0] * 34 + [1] * 26)
