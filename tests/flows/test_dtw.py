import os
import subprocess
import sys

import naive_flows
import numpy as np
import pytest

import tmaflow
from tmaflow.flows.dtw import dtw_to


@pytest.mark.parametrize("band", [0, 1, 15, None])
def test_bands_equal_a_plain_loop(band):
    tracks = np.random.default_rng(0).normal(size=(5, 40, 2)).cumsum(axis=1)
    slow = [[naive_flows.dtw(a, b, band) for b in tracks] for a in tracks]
    assert tmaflow.dtw_matrix(tracks, band) == pytest.approx(np.array(slow), rel=1e-5)


@pytest.mark.parametrize(("points", "depth"), [(1, 2), (7, 2), (8, 3), (8, 7)])
def test_every_pair_across_several_blocks(points, depth):
    tracks = np.random.default_rng(1).normal(size=(131, points, depth))
    fast = tmaflow.dtw_matrix(tracks)
    assert (fast == fast.T).all() and not fast.diagonal().any()
    for i in range(0, 131, 13):
        assert fast[i] == pytest.approx([naive_flows.dtw(tracks[i], b) for b in tracks], abs=1e-5)


def test_a_large_offset_costs_no_digits():
    tracks = np.random.default_rng(2).normal(size=(3, 8, 2))
    assert tmaflow.dtw_matrix(tracks + 5e6) == pytest.approx(tmaflow.dtw_matrix(tracks), rel=1e-5)


def test_chosen_pairs_equal_the_matrix():
    random = np.random.default_rng(3)
    tracks, chosen = random.normal(size=(300, 8, 2)), random.integers(300, size=(300, 70))
    whole = np.take_along_axis(tmaflow.dtw_matrix(tracks), chosen, axis=1)
    assert dtw_to(tracks, tracks, chosen) == pytest.approx(whole, abs=1e-5)


@pytest.mark.parametrize("tracks", [np.full((2, 3, 1), np.nan), np.zeros((2, 0, 1)), np.zeros(4)])
def test_bad_tracks_are_refused(tracks):
    with pytest.raises(tmaflow.InputError, match="finite numbers shaped"):
        tmaflow.dtw_matrix(tracks)


def test_shapes_compiled_by_different_runs_work_together(tmp_path):
    script = "import numpy, tmaflow\nfor shape in {}: tmaflow.dtw_matrix(numpy.ones((2, *shape)))"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    for shapes in ([(8, 2)], [(8, 2), (8, 3)], [(7, 2), (8, 2), (8, 3)]):
        command = sys.executable, "-c", script.format(shapes)
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
