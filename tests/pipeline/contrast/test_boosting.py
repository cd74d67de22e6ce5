from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from pedsight.pipeline.contrast.boosting import Boosting, boost, stage_sums, with_rejection

PAIRS = np.array([(a, b) for a in range(12) for b in range(a)], np.int32)


def samples(seed):
    """A person is whatever has two particular contrasts."""
    values = np.random.default_rng(seed).integers(-60, 60, (12, 4000), np.int8)
    return values, (values[5] - values[2] > 10) & (values[9] - values[1] <= 20)


@pytest.fixture(params=[Boosting(samples_per_tree=800), Boosting(depth=2, loss="exponential")], ids=["logistic", "ada"])
def trees(request):
    with ThreadPoolExecutor(2) as pool:
        return boost(*samples(0), PAIRS, 64, request.param, np.random.default_rng(0), pool)


def test_boosting_finds_the_contrasts_that_matter(trees):
    values, is_person = samples(1)
    assert trees.pairs[0, 0].tolist() in ([5, 2], [9, 1])
    assert ((stage_sums(values, trees)[-1] > 0) == is_person).mean() > 0.98


def test_the_cascade_loses_no_more_people_than_allowed_and_drops_the_rest_early(trees):
    values, is_person = samples(1)
    rejection = with_rejection(trees, np.ascontiguousarray(values[:, is_person]), 0.02, 0.03).rejection
    passes = stage_sums(values, trees) > rejection[:, None]
    assert passes.all(axis=0)[is_person].mean() >= 0.95
    assert passes[0, ~is_person].mean() < 0.1
