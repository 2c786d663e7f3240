"""Accuracy floors that need no data set. Each is a little below what the method scores today."""

from functools import partial

import numpy as np
import pytest
from helpers import asa, best_scales, mean_scores, painted, patches
from scipy import ndimage
from skimage import data

import wavecut
from wavecut import metrics

SUPERPIXELS = {
    "default": wavecut.superpixels,
    "texture": partial(wavecut.superpixels, texture=1),
    "auto": partial(wavecut.superpixels, texture="auto"),
    "edges": partial(wavecut.superpixels, edges=True),
    "fms": wavecut.fms,
    "slic": wavecut.slic,
}


@pytest.fixture(scope="module")
def photos():
    """Those that scikit-image installs, so nothing is downloaded."""
    return [data.astronaut(), data.coffee(), data.cat(), data.rocket(), data.immunohistochemistry()]


def collage(photos, count, seed, shape=(240, 290)):
    """Parts of photos with wavy borders, and the ground truth that says which part is where."""
    rng = np.random.default_rng(seed)
    warp = ndimage.gaussian_filter(rng.normal(size=(2, *shape)), (0, 6, 6))
    points = np.indices(shape) + 5 * warp / warp.std()
    parts = ndimage.map_coordinates(patches(shape, count, seed), points, order=0, mode="nearest")
    image = np.zeros((*shape, 3), np.uint8)
    for part in range(1, count + 1):
        photo = photos[part % len(photos)]
        y, x = rng.integers(np.subtract(photo.shape[:2], shape))
        image[parts == part] = photo[y : y + shape[0], x : x + shape[1]][parts == part]
    return image, [parts]


@pytest.fixture(scope="module")
def collages(photos):
    return [collage(photos, 25, seed) for seed in range(6)]


@pytest.mark.parametrize(
    ("method", "least_asa", "least_recall"),
    [
        ("default", 0.960, 0.925),
        ("texture", 0.960, 0.925),
        ("auto", 0.960, 0.925),
        ("edges", 0.969, 0.937),
        ("fms", 0.954, 0.895),
        ("slic", 0.951, 0.915),
    ],
)
def test_superpixels_on_collages(collages, method, least_asa, least_recall):
    scores = mean_scores(partial(SUPERPIXELS[method], n_segments=150), collages)
    assert scores["asa"] >= least_asa
    assert scores["br"] >= least_recall


@pytest.mark.parametrize(
    ("method", "explained", "compactness", "specks"),
    [
        ("default", 0.900, 0.32, 0.02),
        ("texture", 0.900, 0.32, 0.02),
        ("edges", 0.894, 0.31, 0.02),
        ("fms", 0.872, 0.37, 0.12),
        ("slic", 0.900, 0.27, 0.01),
    ],
)
def test_superpixels_on_photos(photos, method, explained, compactness, specks):
    results = [SUPERPIXELS[method](photo, 400) for photo in photos]
    scores = [metrics.superpixel_scores(labels, labels) for labels in results]
    assert np.mean(list(map(metrics.explained_variation, results, photos))) >= explained
    assert np.mean([each["compactness"] for each in scores]) >= compactness
    assert np.mean([each["specks"] for each in scores]) <= specks


@pytest.mark.parametrize(
    ("options", "least"),
    [
        ({"size": 58}, 0.990),
        ({"n_segments": 150, "compactness": 5}, 0.961),
        ({"n_segments": 150, "compactness": 30}, 0.952),
        ({"n_segments": 150, "color": False}, 0.951),
        ({"n_segments": 150, "mask": np.indices((240, 290)).sum(axis=0) > 12}, 0.960),
        ({"seeds": np.argwhere(np.ones((10, 12))) * 24 + 12}, 0.940),
    ],
    ids=["size", "loose", "compact", "bands", "mask", "seeds"],
)
def test_options_on_collages(collages, options, least):
    assert mean_scores(partial(wavecut.superpixels, **options), collages)["asa"] >= least


def test_a_faint_image_loses_no_accuracy(collages):
    faint = [(image // 8 + 100, ground_truths) for image, ground_truths in collages]
    assert mean_scores(partial(wavecut.superpixels, n_segments=150), faint)["asa"] >= 0.955


def test_faint_colours_show_through_noise_in_brightness():
    ground_truth = patches((240, 290), 12)
    noise = np.random.default_rng(0).normal(0, 40, (240, 290, 1))
    image = (painted(ground_truth, noise=0) / 32 + 120 + noise).clip(0, 255).astype(np.uint8)
    assert asa(wavecut.superpixels(image, 60), ground_truth) >= 0.97


def test_roughness_parts_regions_of_one_colour():
    scores = []
    for seed in range(4):
        rough = patches((300, 400), 14, seed) % 2
        grain = np.random.default_rng(seed).normal(0, 2 + 30 * rough)
        scores.append(asa(wavecut.superpixels(np.uint8((128 + grain).clip(0, 255)), 30), rough))
    assert np.mean(scores) >= 0.93


def test_an_edge_map_holds_back_the_march():
    """Seeds leave nothing to merge, and the halfway line between them is far from the edge."""
    columns = np.indices((60, 80))[1]
    edges = abs(columns - 49.5) < 1
    labels = wavecut.superpixels(np.zeros((60, 80)), seeds=[[30, 10], [30, 60]], edges=edges)
    assert np.mean(labels == 1 + (columns >= 50)) >= 0.98


@pytest.mark.parametrize("period", [4, 8])
def test_automatic_texture_parts_stripes_by_their_direction(period):
    ground_truth = patches((240, 290), 8)
    (y, x), angle = np.indices(ground_truth.shape), ground_truth * 3 * np.pi / 8
    image = np.uint8(
        128 + 60 * np.sin((y * np.sin(angle) + x * np.cos(angle)) * 2 * np.pi / period)
    )
    assert asa(wavecut.superpixels(image, 60, texture="auto"), ground_truth) >= 0.97


@pytest.mark.parametrize(
    ("method", "best", "default"),
    [("learned", 0.69, 0.65), ("color", 0.65, 0.64), ("sncut", 0.58, 0.56), ("deep", 0.69, 0.66)],
)
def test_regions_on_collages(request, photos, method, best, default):
    if method == "deep":
        request.getfixturevalue("dinov2")
    collages = [collage(photos, 8, seed) for seed in range(6)]
    assert best_scales(method, collages)["covering_ods"] >= best
    scores = [
        metrics.region_scores(wavecut.segment(image, method), each) for image, each in collages
    ]
    assert np.mean([each["covering"] for each in scores]) >= default


def test_a_faint_edge_beside_a_busy_photo_is_not_taken_for_roughness():
    y, x = np.indices((512, 512))
    discs = (y % 128 - 64) ** 2 + (x % 128 - 64) ** 2 < 45**2
    image = np.hstack([data.astronaut(), np.dstack([np.uint8(200 + 12 * discs)] * 3)])
    assert asa(wavecut.superpixels(image, 400)[:, 512:], discs) > 0.94
