"""Flat areas get even, convex cells, and so does any image as its compactness rises."""

import dask.array as da
import numpy as np
import pytest
from helpers import asa, assert_partition
from skimage import measure

import wavecut
from wavecut.superpixel.tiled import plan


def sizes_of(labels):
    """As shares of the mean."""
    sizes = np.bincount(labels.ravel())[1:]
    return sizes / sizes.mean()


def assert_cells(labels, chosen=slice(None)):
    assert np.abs(sizes_of(labels)[chosen] - 1).max() <= 0.25
    if labels.ndim == 2:
        solidity = measure.regionprops_table(labels, properties=["solidity"])["solidity"][chosen]
        assert solidity.mean() > 0.97
        assert solidity.min() > 0.8


@pytest.mark.parametrize("seed", range(20))
def test_a_flat_image_of_any_shape_and_count(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(24, 500, 2)
    count = round(np.exp(rng.uniform(0, np.log(min(shape.prod() / 30, 1500)))))
    labels = wavecut.superpixels(np.full((*shape, 3), 99, np.uint8), count)
    assert_partition(labels, count)
    assert_cells(labels)


@pytest.mark.parametrize(("shape", "count"), [((28, 28), 75), ((32, 32), 100), ((900, 700), 2500)])
def test_thumbnails_and_strips(shape, count):
    assert_cells(wavecut.superpixels(np.zeros(shape), count))


@pytest.mark.parametrize("spacing", [None, (4, 1, 1)])
def test_a_flat_volume(spacing):
    assert_cells(
        wavecut.superpixels(np.zeros((30, 60, 70)), 40, channel_axis=None, spacing=spacing)
    )


def test_a_wall_with_noise():
    wall = np.random.default_rng(0).normal(180, 2, (300, 400, 3)).astype(np.uint8)
    assert_cells(wavecut.superpixels(wall, 300))


def test_a_sky_above_a_photo(photo):
    image = np.vstack([np.full_like(photo, (90, 130, 200)), photo])
    labels = wavecut.superpixels(image, 400)
    assert_cells(labels, np.setdiff1d(labels, labels[len(photo) - 10 :]) - 1)


def test_borders_ignore_the_pyramids_grid():
    labels = wavecut.superpixels(np.zeros((1000, 1530)), 390)
    columns = np.nonzero(labels[:, 1:] != labels[:, :-1])[1]
    assert np.mean((columns + 1) % 8 == 0) < 0.2


def test_a_photo_tends_to_cells(photo):
    spreads = [
        sizes_of(wavecut.superpixels(photo, 150, compactness=c)).std() for c in (10, 40, 160)
    ]
    assert spreads == sorted(spreads, reverse=True)
    assert_cells(wavecut.superpixels(photo, 150, compactness=1000))


def test_a_box_of_a_mask_is_divided_as_its_crop(photo):
    mask, box = np.zeros(photo.shape[:2], bool), np.s_[13:150, 41:270]
    mask[box] = True
    labels = wavecut.superpixels(photo, 90, mask=mask)
    assert_partition(labels, 90, mask)
    assert np.array_equal(labels[box], wavecut.superpixels(photo[box], 90))


def test_tiles_keep_the_cells_even(monkeypatch):
    monkeypatch.setattr(plan, "SIDE", 128)
    labels = wavecut.superpixels(da.full((400, 500, 3), 99, dtype=np.uint8), size=100).compute()
    assert np.abs(sizes_of(labels) - 1).max() <= 0.25


def test_faint_spots_on_a_flat_ground_get_superpixels_of_their_own():
    rng, spots = np.random.default_rng(0), np.zeros((512, 512), bool)
    for y, x in rng.integers(10, 500, (60, 2)):
        spots[y : y + 6, x : x + 6] = True
    labels = wavecut.superpixels(np.uint8(rng.normal(30, 4, spots.shape) + 25 * spots), 400)
    assert 1 - asa(labels, spots) < spots.mean() / 2
