import heapq

import numpy as np
import pytest
import skfmm
from helpers import assert_partition, painted, patches
from scipy import ndimage
from skimage import data as samples

import wavecut
from wavecut.core.pyramid import grid_of
from wavecut.superpixel.marching import Quadratic, march, open_fronts, place_seeds


def run(values, seeds, spacing=None, running=False, precision=10):
    """March with slowness 1 + (value - centre) ** 2."""
    grid = grid_of(values.shape)
    features = grid.frame(values[..., None] * [1, 0, 0], np.float32)
    fronts, starts = open_fronts(grid, None, 3, len(seeds)), grid.locate(np.array(seeds))
    place_seeds(fronts, features, starts, 1)
    velocity = Quadratic(np.float32(1), np.float32(1))
    march(
        grid,
        features,
        fronts,
        starts,
        velocity,
        spacing or (1.0,) * values.ndim,
        running=running,
        precision=precision,
    )
    return grid.inside(fronts.labels), grid.inside(fronts.arrival)


def heap_march(values, seeds, running):
    """Section 2.2 of the paper, step by step."""
    times, labels = np.full(values.shape, np.inf), np.zeros(values.shape, int)
    centres, sizes = [values[seed] for seed in seeds], [0] * len(seeds)
    band = [(0, seed, index) for index, seed in enumerate(seeds)]

    def frozen(y, x, label):
        inside = 0 <= y < values.shape[0] and 0 <= x < values.shape[1]
        return times[y, x] if inside and labels[y, x] == label else np.inf

    while band:
        time, (y, x), index = heapq.heappop(band)
        if labels[y, x]:
            continue
        times[y, x], labels[y, x] = time, index + 1
        sizes[index] += 1
        centres[index] += running * (values[y, x] - centres[index]) / sizes[index]
        for v, u in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)):
            if (
                frozen(v, u, 0) == np.inf
                and 0 <= v < values.shape[0]
                and 0 <= u < values.shape[1]
                and not labels[v, u]
            ):
                slowness = 1 + (values[v, u] - centres[index]) ** 2
                a = min(frozen(v - 1, u, index + 1), frozen(v + 1, u, index + 1))
                b = min(frozen(v, u - 1, index + 1), frozen(v, u + 1, index + 1))
                both = abs(a - b) < slowness
                offer = (
                    (a + b + np.sqrt(2 * slowness**2 - (a - b) ** 2)) / 2
                    if both
                    else min(a, b) + slowness
                )
                heapq.heappush(band, (offer, (v, u), index))
    return labels, times


def test_times_are_distances_at_full_speed():
    _, times = run(np.zeros((121, 121)), [(60, 60)])
    exact = np.hypot(*np.indices(times.shape) - 60)
    assert np.array_equal(times[60], exact[60])
    assert (times >= exact - 1e-3).all()
    assert (times - exact).max() < 1.4  # The error of a first-order scheme, on the diagonal.


@pytest.mark.parametrize(
    ("shape", "spacing"),
    [((70, 90), (1.0, 1.0)), ((50, 60), (2.5, 1.0)), ((20, 24, 28), (2.0, 1.0, 1.5))],
)
def test_times_agree_with_scikit_fmm(shape, spacing):
    values = 8 * ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), 3)
    seed = tuple(length // 3 for length in shape)
    start = np.ones(shape)
    start[seed] = 0
    expected = skfmm.travel_time(start, 1 / (1 + (values - values[seed]) ** 2), spacing, order=1)
    assert np.allclose(run(values, [seed], spacing)[1], expected, rtol=1e-4)


@pytest.mark.parametrize("running", [False, True])
def test_competing_fronts_agree_with_a_heap(running):
    values = 6 * ndimage.gaussian_filter(np.random.default_rng(1).normal(size=(40, 50)), 1.5)
    seeds = [(3, 4), (30, 8), (20, 25), (5, 44), (36, 41)]
    labels, times = run(values, seeds, running=running, precision=13)
    expected_labels, expected_times = heap_march(values, seeds, running)
    assert (labels == expected_labels).mean() > (0.99 if running else 0.998)
    assert np.median(np.abs(times - expected_times)) < (0.03 if running else 1e-3)


def test_a_front_goes_around_a_masked_wall():
    mask = np.ones((3, 9), bool)
    mask[1, :8] = False
    _, times = wavecut.fms(np.zeros((3, 9)), mask=mask, seeds=[[0, 0]], return_times=True)
    assert times[2, 0] == 18
    assert np.isinf(times[~mask]).all()


def test_fronts_keep_a_shape_after_very_slow_pixels():
    ground_truth = patches((60, 80), 30)
    assert_partition(wavecut.fms(painted(ground_truth), 5, color_weight=1000), 5)


@pytest.mark.parametrize("name", ["astronaut", "chelsea", "grass"])
@pytest.mark.parametrize("count", [200, 400])
def test_refined_fms_leaves_every_label_connected(name, count):
    labels, times = wavecut.fms(getattr(samples, name)(), count, return_times=True)
    assert_partition(labels, count)
    assert np.isfinite(times).all()
