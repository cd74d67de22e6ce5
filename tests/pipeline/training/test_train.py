"""Training on made-up pictures, in which a person is a dark post under a bright disc."""

from importlib.util import find_spec

import cv2
import numpy as np
import pytest
from pedsight.pipeline import Detector
from pedsight.pipeline.cli import main
from pedsight.pipeline.core.boxes import overlaps
from pedsight.pipeline.datasets.labels import Labels
from pedsight.pipeline.neural.network import open_network
from pedsight.pipeline.registry import load_model, model_path
from pedsight.pipeline.training.calibration import fit_sigmoid
from pedsight.pipeline.training.context import TrainingContext
from pedsight.pipeline.training.hard_negatives import with_hard_negatives
from pedsight.pipeline.training.images import LabelledImage
from pedsight.pipeline.training.views import View
from pedsight.stream.sources.files import open_path
from support import refusal, require, street, write_video

NEEDS_TORCH = "needs torch: pip install -e '.[train]'"
QUICK = "[training]\npositives = 400\nnegatives = 1500\nviews = 60\nrounds = [8, 32]\n"
QUICK += "[boosting]\nfeatures_per_tree = 64\n"
VERIFIER = "[teaching]\nrounds = 2\nviews = 60\npeople = 300\nsteps = 80\npool = 3000\n"
NETWORK = "[frame_training]\nsteps = 30\nbatch = 24\nlearning_rate = 0.003\nfusion_views = 100\n"
VOTING = "[learning]\nimages = 40\npasses = 3\nrounds = 2\n[voting]\ncodewords = 64\n"


def picture(random, people=2):
    bgr = cv2.resize(random.integers(70, 190, (20, 30, 3), np.uint8), (360, 240), interpolation=cv2.INTER_NEAREST)
    boxes = []
    for index in range(people):
        h = int(random.integers(100, 150))
        x, y = int(random.integers(40, 140)) + 180 * index, int(random.integers(10, 230 - h))
        cv2.rectangle(bgr, (x - h // 8, y + h // 5), (x + h // 8, y + h), (30, 30, 30), cv2.FILLED)
        cv2.circle(bgr, (x, y + h // 10), h // 10, (240, 240, 240), cv2.FILLED)
        boxes.append((x - 0.2 * h, y, 0.4 * h, h))
    return bgr, np.array(boxes)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, random, rows = tmp_path_factory.mktemp("train"), np.random.default_rng(0), ["image,x,y,w,h"]
    (folder / "set/images").mkdir(parents=True)
    for index in range(40):
        bgr, boxes = picture(random)
        cv2.imwrite(str(folder / f"set/images/{index}.png"), bgr)
        rows += [f"{index}.png,{x:.1f},{y:.1f},{w:.1f},{h:.1f}" for x, y, w, h in boxes]
    (folder / "set/boxes.csv").write_text("\n".join(rows))
    (folder / "quick.toml").write_text(QUICK)
    return folder


def train(folder, name, *more, config="quick.toml"):
    arguments = [folder / "set", "--config", folder / config, "-o", folder / name, *more]
    assert main(["train", *map(str, arguments)]) == 0
    return folder / name


@pytest.mark.parametrize(
    ("preset", "changes"),
    [
        ("fast", ""),
        ("paper", ""),
        ("paper", "[features]\ncontrast = 'w2'\nspread = 'deviation'\nneighbours = 'sparse'"),
        ("accurate", f"{VERIFIER}{NETWORK}"),
        ("hough", f"{VOTING}votes = 'learned'"),
        ("hough", f"{VOTING}votes = 'occurrences'\ngenerosity = 0"),
    ],
)
def test_a_trained_model_finds_what_it_was_shown_in_new_pictures(folder, preset, changes):
    require(preset != "accurate" or find_spec("torch"), NEEDS_TORCH)
    (folder / "changed.toml").write_text(f"{QUICK}{changes}")
    detector = Detector.load(train(folder, "model.npz", "--preset", preset, "--overwrite", config="changed.toml"))
    random, hits, boxes = np.random.default_rng(1), 0, 0
    for bgr, people in (picture(random) for _ in range(10)):
        found = detector.detect(bgr)
        hits, boxes = hits + (overlaps(found.boxes, people) > 0.5).any(axis=0).sum(), boxes + len(found)
    assert hits >= 17
    assert boxes <= hits + 3


def test_the_networks_training_goes_on_from_a_model_and_then_from_its_checkpoint(folder, capsys):
    require(find_spec("torch"), NEEDS_TORCH)
    import torch

    def refused():
        assert main(["train", *map(str, (folder / "set", "--config", config, "-o", folder / "x.npz", *options))]) == 2
        return capsys.readouterr().err.splitlines()[-1]

    def log_odds(model):
        return open_network(model.network, "").run(None, {"rgb": street()[None, 150:342, 200:456].copy()})[0][0, :, 0]

    config, checkpoint, shipped = folder / "steps.toml", folder / "progress.pt", load_model("accurate")
    settings = "[frame_training]\nbackbone = '{}'\nsteps = {}\nbatch = 24\nfusion_views = 10\nhard_negatives = 2"
    options = ("--preset", "accurate", "--keep-cascade", "accurate", "--checkpoint", checkpoint, "--overwrite")
    for steps in (1, 2):
        config.write_text(settings.format(model_path("accurate"), steps))
        model = load_model(train(folder, "resumed.npz", *options, config=config.name))
        state = torch.load(checkpoint)
        assert state["steps"] == state["averaged"]["n_averaged"] == steps
        assert np.corrcoef(log_odds(shipped), log_odds(model))[0, 1] > 0.95
    assert model.verified.network == shipped.verified.network
    assert model.card["frame_training"]["backbone"] == "accurate.npz"
    checkpoint.write_text("precious")
    assert "is not a checkpoint" in refused()
    assert checkpoint.read_text() == "precious"
    config.write_text(settings.format(model_path("fast"), 1))
    assert "has no whole-frame network" in refused()


def test_the_pictures_of_nobody_that_most_fool_a_network_count_more_often(shared):
    def image(bgr, people=()):
        labels = Labels("", np.reshape(people, (-1, 4)), np.empty((0, 4)), np.ones(len(people)))
        return LabelledImage(bgr, bgr.shape[1::-1], labels, 0, False, weight=2)

    bottles, people = (
        next(open_path(shared / f"data/clips/{name}.mp4").captures()).picture.bgr() for name in ("bottles", "doorway")
    )
    plain = [image(np.full((100, 100, 3), level, np.uint8)) for level in range(100, 108)]
    images = [image(people), image(bottles, [(0, 0, 20, 50)]), image(bottles), *plain]  # the first lacks its labels
    weighted = with_hard_negatives(load_model("accurate"), images, 5, TrainingContext(0, lambda *_: lambda: None, 1))
    assert [one.weight for one in weighted] == [2, 2, 10] + [2] * len(plain)


def test_fine_tuning_teaches_a_new_kind_of_person_and_keeps_the_old(folder):
    require(find_spec("torch"), NEEDS_TORCH)
    (folder / "tune.toml").write_text("[fine_tuning]\nsteps = 25\nlearning_rate = 0.003\n[training]\nviews = 60")
    before, after = map(
        Detector.load, ("accurate", train(folder, "tuned.npz", "--model", "accurate", config="tune.toml"))
    )

    def misses(detector):
        random = np.random.default_rng(1)
        pictures = (picture(random) for _ in range(10))
        return sum((overlaps(detector.detect(bgr).boxes, people) < 0.5).all(axis=0).sum() for bgr, people in pictures)

    assert 2 * misses(after) < misses(before)
    assert len(after.detect(street())) >= (before.detect(street()).scores > 0.8).sum() > 0


def test_a_network_is_loaded_from_its_export_unchanged():
    require(find_spec("torch"), NEEDS_TORCH)
    import torch
    from pedsight.pipeline.training.frame_network import FrameNetwork

    graph, network, rgb = load_model("accurate").network, FrameNetwork().eval(), street()[None, 150:342, 200:456].copy()
    network.load_exported(graph)
    for ours, theirs in zip(
        network(torch.from_numpy(rgb)), open_network(graph, "").run(None, {"rgb": rgb}), strict=True
    ):
        assert np.allclose(ours.detach(), theirs, atol=0.01, rtol=0.01)


def test_centring_a_networks_norms_lets_it_go_on_training_from_what_it_computed():
    require(find_spec("torch"), NEEDS_TORCH)
    import torch
    from pedsight.pipeline.training.frame_network import FrameNetwork

    network, rgb = FrameNetwork().eval(), torch.from_numpy(street()[None, 100:452, 100:612].copy())
    network.load_exported(load_model("accurate").network)
    before = network(rgb)[0].detach()
    network.centre_norms(rgb)
    for is_training in (False, True):
        assert np.allclose(network.train(is_training)(rgb)[0].detach(), before, atol=0.05, rtol=0.05)


def test_the_seed_alone_decides_the_model(folder):
    one, two = (train(folder, f"threads{count}.npz", "--threads", count).read_bytes() for count in (1, 3))
    assert one == two != train(folder, "seed.npz", "--seed", 1).read_bytes()


def test_bad_input_is_refused_before_training(folder, capsys):
    (folder / "typo.toml").write_text("[training]\nposatives = 5")
    assert "did you mean 'positives'" in refusal(
        capsys, "train", folder / "set", "--config", folder / "typo.toml", "-o", folder / "x.npz"
    )
    assert "is an input" in refusal(capsys, "train", folder / "set", "-o", folder / "set/boxes.csv", "--overwrite")
    assert "no whole-frame network" in refusal(
        capsys, "train", folder / "set", "--model", "fast", "-o", folder / "x.npz"
    )
    assert "name a DATASET" in refusal(capsys, "train", "-o", folder / "x.npz")


def test_negatives_avoid_people_ignore_regions_unlabelled_sizes_and_likely_people():
    view = View(
        None,
        np.array([[100.0, 0, 82, 200]]),
        np.array([[300.0, 0, 100, 100]]),
        labelled_from=80,
        upright=True,
        negative_overlap=0.4,
    )
    cases = {
        (105, 5, 82, 200): False,  # the person
        (120, 130, 25, 60): True,  # only their legs
        (310, 0, 41, 100): False,  # in the ignore region
        (500, 0, 25, 60): False,  # smaller than anyone labelled
        (500, 0, 41, 100): True,
        (600, 0, 41, 100): False,  # scores like a person
    }
    assert view.is_empty(np.array(list(cases), float), 0.41, np.arange(6) == 5).tolist() == list(cases.values())


@pytest.mark.parametrize("labelled", [1, 0.85])
def test_calibration_recovers_the_true_probabilities_though_some_people_have_no_label(labelled):
    random = np.random.default_rng(0)
    scores = random.uniform(-1500, 3500, 20_000)
    heights = random.uniform(40, 200, len(scores))
    truth = 1 / (1 + np.exp(-(0.004 * scores - 3 + np.log2(np.minimum(heights / 100, 1)))))
    fitted = fit_sigmoid(scores, heights, random.random(len(scores)) < labelled * truth)
    assert np.abs(fitted.probabilities(scores, heights) - truth).max() < 0.04


@pytest.mark.parametrize("preset", ["fast", "accurate"])
def test_adapting_to_an_empty_scene_halves_its_false_alarms_and_keeps_the_people(preset, shared, tmp_path):
    frames = [capture.picture.bgr() for capture in open_path(shared / "data/clips/empty-highway.mp4").captures()]
    (tmp_path / "quick.toml").write_text("[training]\nviews = 300")
    first_half, adapted = write_video(tmp_path / "empty.mp4", frames[:110]), tmp_path / "m.npz"
    options = ("--preset", preset, "--negatives", first_half, "--config", tmp_path / "quick.toml", "-o", adapted)
    assert main(["train", *map(str, options)]) == 0
    before, after = (Detector.load(model, threshold=0) for model in (preset, adapted))
    scores = [np.concatenate([detector.detect(frame).scores for frame in frames[110:]]) for detector in (before, after)]
    assert (scores[1] >= np.sort(scores[0])[-30]).sum() <= 15
    assert (after.detect(street()).scores > 0.5).sum() >= (before.detect(street()).scores > 0.8).sum() > 0
