import tracemalloc
from functools import partial

import numpy as np
import pytest
from helpers import asa, assert_partition, mean_scores, painted, patches
from skimage import color, segmentation

import wavecut
from wavecut.features.color import lab_of
from wavecut.superpixel.seeds import entropy_seeds, lowest_gradient


def test_accuracy_on_bsds500(bsds):
    scores = mean_scores(wavecut.superpixels, bsds)
    assert scores["asa"] >= 0.963
    assert scores["br"] >= 0.86
    assert scores["density"] <= 0.22
    assert scores["specks"] < 0.02
    assert mean_scores(partial(wavecut.superpixels, texture="auto"), bsds)["asa"] >= scores["asa"]


@pytest.mark.parametrize("method", [wavecut.superpixels, wavecut.fms, wavecut.slic])
@pytest.mark.parametrize("shape", [(240, 320), (40, 50, 60)])
def test_clear_borders_are_found(method, shape):
    ground_truth = patches(shape, 12)
    assert asa(method(painted(ground_truth), 200), ground_truth) > 0.99


@pytest.mark.parametrize("method", [wavecut.superpixels, wavecut.slic])
def test_compactness_makes_rounder_superpixels(method, photo):
    low, usual, high = (
        wavecut.metrics.compactness(method(photo, 150, compactness=each)) for each in (2, 10, 100)
    )
    assert low < usual < high


@pytest.mark.parametrize("method", [wavecut.superpixels, wavecut.fms, wavecut.slic])
def test_spacing_makes_superpixels_round_in_space(method):
    labels = method(np.zeros((20, 80, 80)), 120, channel_axis=None, spacing=(4, 1, 1))
    boxes = wavecut.region_graph(labels, labels, channel_axis=None).boxes
    depth, height, _ = (boxes[:, 3:] - boxes[:, :3]).mean(axis=0)
    assert 2.8 < height / depth < 5


def test_memory_per_pixel(photo):
    image = photo.repeat(10, 0).repeat(10, 1)
    wavecut.superpixels(image, 2000)
    tracemalloc.start()
    wavecut.superpixels(image, 2000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 4 < peak / image[..., 0].size < 10


@pytest.mark.parametrize(("period", "least"), [(4, 0.65), (8, 0.65), (14, 0.55)])
def test_automatic_texture_follows_stripes(stripes, period, least):
    photos = [stripes(np.random.default_rng(seed), period) for seed in range(3)]
    scores = mean_scores(partial(wavecut.superpixels, n_segments=200, texture="auto"), photos)
    assert scores["bf"] >= least
    assert scores["specks"] < 0.02


def test_texture_weight_finds_a_border_that_colour_hides():
    y, x = np.indices((200, 200))
    ground_truth = np.hypot(y - 90, x - 110) < 60
    image = np.uint8(128 + 30 * np.sin(np.where(ground_truth, y, x) * 1.6))
    assert (
        asa(wavecut.superpixels(image, 30, texture=10), ground_truth)
        > 0.98
        > asa(wavecut.superpixels(image, 30), ground_truth)
    )


def test_fms_reaches_the_papers_figures(bsds, stripes):
    assert mean_scores(partial(wavecut.fms, n_segments=250), bsds)["asa"] >= 0.947
    textured = partial(
        wavecut.fms, n_segments=200, color_weight=0, texture_weight=3, seeding="grid", refine=False
    )
    assert (
        mean_scores(textured, [stripes(np.random.default_rng(seed), 7) for seed in range(3)])["bf"]
        >= 0.45
    )


def test_fms_follows_the_callers_features():
    ground_truth = patches((90, 120), 5)
    labels = wavecut.fms(
        np.zeros(ground_truth.shape), 60, texture=np.eye(6)[ground_truth], texture_weight=5
    )
    assert (
        asa(labels, ground_truth)
        > 0.995
        > asa(wavecut.fms(np.zeros(ground_truth.shape), 60), ground_truth)
    )


def test_refinement_finds_spots_that_the_seeds_miss():
    ground_truth = np.zeros((300, 300), int)
    for number, (y, x) in enumerate(np.random.default_rng(0).integers(0, 290, (25, 2)), 1):
        ground_truth[y : y + 9, x : x + 9] = number
    refined, plain = (
        wavecut.fms(ground_truth > 0, 200, seeding="grid", refine=each) for each in (True, False)
    )
    assert 1 - asa(refined, ground_truth) < (1 - asa(plain, ground_truth)) / 3


def test_velocities_follow_their_equations():
    image, step = np.uint8([[0, 255]]), 2  # The two pixels are two deviations apart.

    def time(**options):
        return wavecut.fms(image, seeds=[[0, 0]], return_times=True, **options)[1][0, 1]

    assert time(color_weight=1.5) == pytest.approx(np.exp(1.5 * step), 1e-3)
    assert time(velocity="ergc") == pytest.approx(step**2, 1e-3)
    assert time(color_weight=0, texture=[[1, 4]], texture_weight=0.5) == pytest.approx(
        np.exp(1.5), 1e-3
    )


def test_entropy_seeds_gather_where_the_image_varies():
    image = np.random.default_rng(0).integers(0, 2, (80, 80), np.uint8)
    image[:40, :40] = np.random.default_rng(1).integers(0, 256, (40, 40))
    seeds = entropy_seeds(image, None, (1.0, 1.0), 110)
    assert len(np.unique(seeds, axis=0)) == 110
    assert (seeds < 40).all(axis=1).sum() == pytest.approx(110 * 8 / 11, abs=2)


def test_a_seed_steps_off_an_edge():
    features = np.zeros((9, 9, 3), np.float32)
    features[:, 5:] = 1
    assert lowest_gradient(np.array([[4, 4], [1, 1]]), features, None).tolist() == [[4, 3], [1, 1]]


def test_lab_agrees_with_scikit_image():
    pixels = np.random.default_rng(0).integers(0, 256, (50, 70, 3), np.uint8)
    assert np.abs(lab_of(pixels, True) - color.rgb2lab(pixels)).max() < 0.1


def test_slic_is_no_less_accurate_than_scikit_images(bsds):
    ours = theirs = 0
    for image, ground_truths in bsds[::10]:
        labels = segmentation.slic(image, 400, 20)
        theirs += asa(labels, ground_truths)
        ours += asa(wavecut.slic(image, labels.max(), compactness=20), ground_truths)
    assert ours >= theirs


def test_slic_of_a_flat_image_is_its_grid():
    labels = wavecut.slic(np.zeros((55, 55)), 25)
    assert_partition(labels, 25)
    assert np.array_equal(labels, np.arange(1, 26).reshape(5, 5).repeat(11, 0).repeat(11, 1))
