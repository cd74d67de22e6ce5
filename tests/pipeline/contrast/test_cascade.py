import os
import subprocess
import sys
from itertools import product

import numpy as np
import reference
from hypothesis import given, settings
from hypothesis import strategies as st
from pedsight.pipeline import Detector
from pedsight.pipeline.contrast.boosting import stage_sums
from pedsight.pipeline.contrast.cascade import Cascade, window_values
from pedsight.pipeline.contrast.cells import cell_table
from pedsight.pipeline.contrast.pyramid import plan
from pedsight.pipeline.contrast.settings import Features, Search
from pedsight.pipeline.contrast.trees import Trees
from support import ROOT, street

FEATURES, SEARCH = Features(), Search(scales_per_octave=2)


@settings(max_examples=15)
@given(st.integers(8, 220), st.integers(45, 90), st.sampled_from([3, 7]), st.integers(-300, 60), st.integers(0, 2**32))
def test_the_scan_passes_the_same_windows_as_one_tree_at_a_time(width, height, nodes, strictness, seed):
    random, pyramid = np.random.default_rng(seed), plan(FEATURES, SEARCH, width, height)
    flat = random.integers(0, 256, pyramid.byte_count, np.uint8)
    trees = Trees(
        random.integers(0, len(cell_table(FEATURES).places), (32, nodes, 2), np.int32),
        random.integers(-128, 127, (32, nodes), np.int8),
        random.integers(-127, 128, (32, nodes + 1), np.int8),
        (strictness + random.integers(-100, 100, 4)).astype(np.int32),
    )
    expected = []
    for index, level in enumerate(pyramid.levels):
        for row, column in product(*map(range, level.windows)):
            values = window_values(level.planes(flat), FEATURES, row, column)
            if (score := reference.cascade_score(values, trees)) is not None:
                expected.append([index, row, column, score])
                assert stage_sums(values[:, None].copy(), trees)[-1, 0] == score  # training agrees too
    assert Cascade(FEATURES, trees).scan(flat, pyramid.table).tolist() == expected


@given(st.integers(64, 4000), st.integers(100, 2200), st.floats(40, 100))
def test_levels_reach_from_the_smallest_person_to_the_frames_height(width, height, least):
    if width >= height / 2:
        heights = 50 * plan(FEATURES, Search(min_height=least, scales_per_octave=4), width, height).zooms[:, 1]
        assert abs(heights[0] / least - 1) < 0.03
        assert heights[-1] > height / 1.15
        assert (np.diff(np.log2(heights)) < 0.32).all()


def test_kernels_for_a_generic_cpu_give_the_same_bits(tmp_path):
    program = "from support import street; from pedsight.pipeline import Detector as D"
    program += "; print([D.load(name, threshold=0).detect(street()).scores.tolist() for name in ('fast', 'hough')])"
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", program], env=environment, cwd=ROOT / "tests", capture_output=True, text=True
    )
    here = [Detector.load(name, threshold=0).detect(street()).scores.tolist() for name in ("fast", "hough")]
    assert all(here)
    assert done.stdout.strip() == str(here)
    assert done.stderr.count("compiling") == 1
