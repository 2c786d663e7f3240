"""SLIC's kernels against plain versions."""

import numpy as np
import pytest
from scipy import ndimage

import wavecut
from wavecut.core.runs import runs_of
from wavecut.features.color import LAB_STEPS, fill_lab_planes, lab_of
from wavecut.superpixel import kmeans
from wavecut.superpixel.connectivity import absorb_strays
from wavecut.superpixel.seeds import lowest_gradient


def plain_kmeans(features, valid, centres, window, rounds):
    points = np.column_stack([np.argwhere(np.ones(valid.shape)), features.reshape(valid.size, -1)])
    for _ in range(rounds):
        gaps = points[:, None] - centres[1:]
        distances = ((gaps[..., :3] * window[1]) ** 2).sum(2) + (gaps[..., 3:] ** 2).sum(2)
        distances[(abs(gaps[..., :3]) > window[0]).any(axis=2)] = np.inf
        highest = len(centres) - 1 - distances[:, ::-1].argmin(1)
        labels = np.where(distances.min(1) < np.inf, highest, len(centres))
        labels *= valid.ravel()
        for label in np.intersect1d(labels, range(1, len(centres))):
            centres[label] = points[labels == label].mean(axis=0)
    return labels.reshape(valid.shape)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    ("shape", "bands", "reaches"),
    [
        ((1, 70, 37), 3, (1, 9.3, 9.3)),
        ((1, 100, 32), 9, (1, 40.1, 4.7)),
        ((1, 60, 9), 3, (1, 12.2, 12.2)),
        ((1, 1, 90), 3, (1, 1, 7.7)),
        ((1, 90, 1), 3, (1, 7.7, 1)),
        ((7, 35, 21), 6, (2.2, 12.6, 6.1)),
    ],
)
def test_rounds_agree_with_plain_kmeans(shape, bands, reaches, threads, monkeypatch):
    monkeypatch.setattr(kmeans, "_LEAST_SHARE", 1)
    rng = np.random.default_rng(0)
    features, valid = rng.integers(-7000, 7000, (*shape, bands)), rng.random(shape) > 0.1
    seeds = rng.permutation(np.argwhere(valid))[:13]
    centres = np.float32(np.column_stack([seeds, features[tuple(seeds.T)]]))
    window = np.float32([reaches, (900, 300, 500)])
    planes = kmeans.new_planes(shape[0] * shape[1], shape[2], bands)
    rows = np.where(valid[..., None], features, kmeans.MASKED).reshape(-1, shape[2], bands)
    planes[..., : shape[2]] = rows.transpose(0, 2, 1)
    moved = centres.copy()
    expected = plain_kmeans(features, valid, moved, window, 4)
    assert np.array_equal(kmeans.cluster(planes, shape, centres, window, 4, threads), expected)
    assert centres[1:] == pytest.approx(moved[1:], abs=1e-3)


@pytest.mark.parametrize("count", [7, 3000])
def test_threads_do_not_change_the_labels(photo, count):
    image = np.tile(photo, (3, 3, 1))[:700, :901]
    assert np.array_equal(
        wavecut.slic(image, count, threads=1), wavecut.slic(image, count, threads=5)
    )


@pytest.mark.parametrize(("color", "bands"), [(True, 3), (True, 6), (False, 3)])
def test_planes_hold_lab(color, bands):
    pixels = np.random.default_rng(0).integers(0, 256, (9, 150, bands), np.uint8)
    planes = np.zeros((9, bands, 150), np.int16)
    fill_lab_planes(pixels, color, planes)
    assert np.abs(planes.transpose(0, 2, 1) - lab_of(pixels, color) * LAB_STEPS).max() < 0.51


@pytest.mark.parametrize("shape", [(40, 45), (20, 25, 20)])
def test_seeds_move_to_the_lowest_gradient(shape):
    features = np.random.default_rng(0).random((*shape, 6), np.float32)
    squares = np.square(np.gradient(features, axis=range(len(shape)))).sum(axis=(0, -1))
    seeds = np.argwhere(np.ones(np.array(shape) // 5)) * 5 + 2
    around = seeds[:, None] + np.argwhere(np.ones([3] * len(shape))) - 1
    expected = around[range(len(seeds)), squares[tuple(around.T)].argmin(axis=0)]
    assert np.array_equal(lowest_gradient(seeds, features, None), expected)


def test_a_stray_joins_the_neighbour_of_its_colour():
    labels = np.repeat([[1, 1, 1, 2, 2, 3, 1, 4, 4, 0, 1]], 3, axis=0)
    features = np.repeat([[0, 0, 0, 50, 50, 90, 85, 20, 20, 0, 0]], 3, axis=0)
    features = np.uint8(features[..., None].repeat(3, axis=2))
    means = np.array([ndimage.mean(features[..., 0], labels, range(5))] * 3).T
    absorbed = absorb_strays(runs_of(labels, 4), features, means).paint()
    assert absorbed[0].tolist() == [1, 1, 1, 2, 2, 3, 3, 4, 4, 0, 5]
