import cv2
import numpy as np
import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st
from pedsight.pipeline.contrast.cascade import window_values
from pedsight.pipeline.contrast.cells import cell_table, feature_pairs, planes_shape
from pedsight.pipeline.contrast.channels import CellComputer, byte_scaling
from pedsight.pipeline.contrast.settings import Features

SMALL = {"person_height": 20, "window_height": 24, "window_width": 12}
PAPER = SMALL | {"step": 2, "cells": (3, 4, 6), "overlap_cells": False, "colour": "luv", "smooth": True}
PAPER |= {"gradient_floor": 0, "own_values": False, "reach": 1}
FEATURES = {
    "fast": Features(**SMALL, spread_channels=0),
    "some spreads": Features(**SMALL, spread_channels=4),
    "all spreads, blocks of 2": Features(**SMALL, cells=(4, 6)),
    "paper": Features(**PAPER, spread="variance"),
    "w2": Features(**PAPER, contrast="w2"),
    "sparse w2": Features(**PAPER, contrast="w2", neighbours="sparse"),
}


def random_colours(random, features, width, height):
    """Noise, blobs and flat ground together, so that low and high contrasts both occur."""
    planes = []
    for step, strength in ((1, 1), (features.chroma_step, 0.3), (features.chroma_step, 0.3)):
        shape = (height // step, width // step)
        blobs = cv2.resize(random.normal(0, 50, (shape[0] // 6 + 1, shape[1] // 6 + 1)), shape[::-1])
        noise = random.normal(0, random.uniform(0, 25), shape)
        planes.append(np.clip(115 + strength * (blobs + noise), 0, 255).astype(np.uint8))
    return planes


def computed(features, colours, overhang):
    height, width = colours[0].shape
    planes = np.zeros(planes_shape(features, width + 2 * overhang, height + 2 * overhang), np.int8)
    CellComputer(features).compute(colours, (width, height), overhang, planes)
    return planes


@pytest.mark.parametrize("features", FEATURES.values(), ids=FEATURES)
@settings(max_examples=12)
@given(st.integers(6, 90), st.integers(12, 40), st.sampled_from([0, 4, 12]), st.integers(0, 2**32))
def test_window_values_follow_the_papers_formulas(features, half_width, half_height, overhang, seed):
    random, width, height = np.random.default_rng(seed), 2 * half_width, 2 * half_height
    colours = random_colours(random, features, width, height)
    planes, pad = computed(features, colours, overhang), 8
    full = [np.kron(plane, np.ones((width // plane.shape[1],) * 2)) for plane in colours]
    padded = [np.pad(plane, overhang + pad, mode="edge") for plane in full]
    maps = reference.channels([np.floor(reference.binomial(one) + 0.5) if features.smooth else one for one in padded])
    (gains, offsets), table = byte_scaling(features), cell_table(features)
    last = (np.array([height - 24, width - 12]) + 2 * overhang) // features.step
    for row, column in ((0, 0), last, random.integers(0, last + 1)):
        top, left = row * features.step + pad, column * features.step + pad
        values, width_of_group = (
            window_values(planes, features, row, column),
            10 if features.contrast == "w2" else features.cell_values,
        )
        assert values[-1] == 0
        for start in range(0, len(values) - 1, width_of_group):
            cells = table.cells[start]
            statistics = [reference.cell_statistics(maps, top + y, left + x, size) for size, y, x in cells]
            size, y, x = cells[0]
            scale = np.ones(10)
            if features.gradient_floor:
                around = reference.cell_statistics(maps, top + y - 4, left + x - 4, size + 8)[0][3]
                scale[3:] = 1 / (around + features.gradient_floor)
            # Colours are exact. The gradient's integer arithmetic is good to 4% of the magnitude, and half a level.
            strongest = max(np.sqrt(mean[3] ** 2 + variance[3]) for mean, variance in statistics)
            slack = np.r_[[0.01] * 3, [0.04 * strongest + 0.6] * 7] * scale
            actual = values[start : start + width_of_group].astype(float)
            if features.contrast == "w2":
                stored = [np.r_[mean, np.sqrt(variance)] * gains - offsets for mean, variance in statistics]
                fits = (np.abs(np.array(stored) + 0.5) <= 128.5).reshape(4, 10).all(axis=0)
                expected = np.minimum(reference.w2(*statistics) * gains[:10], 255)
                assert (np.abs(actual + 128 - expected) <= 3 + 2 * slack * gains[:10])[fits].all()
                continue
            mean, deviation = statistics[0][0] * scale, np.sqrt(statistics[0][1]) * scale
            power = 1 if features.spread == "deviation" else 2
            low = np.r_[mean - slack, np.maximum(deviation - slack - 0.05, 0) ** power] * gains - offsets
            high = np.r_[mean + slack, (deviation + slack + 0.05) ** power] * gains - offsets
            low, high = low[:width_of_group], high[:width_of_group]
            assert (np.clip(np.floor(low), -128, 127) <= actual).all() and (actual <= np.clip(high, -128, 127)).all()


def test_cell_sums_stay_exact_when_the_integrals_wrap_around():
    features, random = FEATURES["some spreads"], np.random.default_rng(0)
    colours = [random.integers(200, 256, shape, np.uint8) for shape in ((1200, 1600), (600, 800), (600, 800))]
    assert (colours[0].astype(float) ** 2).sum() > 2**34
    corner = [colours[0][-80:, -80:], colours[1][-40:, -40:], colours[2][-40:, -40:]]
    in_whole = window_values(computed(features, colours, 0), features, 290, 390)
    assert np.array_equal(in_whole, window_values(computed(features, corner, 0), features, 10, 10))


def test_the_dense_map_joins_each_two_neighbours_once_and_the_sparse_map_skips_centres():
    tiled = SMALL | {"cells": (4,), "overlap_cells": False, "own_values": False, "reach": 1}
    rows, columns = 6, 3
    dense, sparse = (feature_pairs(Features(**tiled, neighbours=kind)) for kind in ("dense", "sparse"))
    touching = rows * (columns - 1) + (rows - 1) * columns + 2 * (rows - 1) * (columns - 1)
    assert len({frozenset(pair) for pair in dense.tolist()}) == len(dense) == 20 * touching
    assert {cell_table(Features(**tiled)).cells[first][0] for first, _ in sparse} == {(4, 4, 4), (4, 12, 4), (4, 20, 4)}
    assert len(sparse) == 20 * (8 + 8 + 5)
    assert (dense[:, 0] % 20 == dense[:, 1] % 20).all()
