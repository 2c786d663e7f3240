import cupy
import numpy as np
import pytest
from helpers import asa, assert_partition, islands, mean_scores

import wavecut

RUNS_ON = None, "one-thread"


@pytest.mark.parametrize("count", [100, 400, 1000])
def test_accuracy_is_the_cpus(bsds, count):
    gpu, cpu = (
        mean_scores(lambda image: wavecut.superpixels(image, count, device=device), bsds)  # noqa: B023
        for device in ("cuda", "cpu")
    )
    assert gpu["asa"] > cpu["asa"] - 0.002
    assert gpu["density"] < cpu["density"] * 1.03


@pytest.mark.parametrize("count", [1, 7, 400, 9000, 50_000])
def test_regions_stay_connected_across_tiles(photo, count):
    assert_partition(wavecut.superpixels(photo, count, device="cuda"), count)
    mask = photo[..., 0] > 60
    count = min(count + islands(mask), mask.sum())
    assert_partition(wavecut.superpixels(photo, count, mask=mask, device="cuda"), count, mask)


@pytest.mark.parametrize("seed", range(40))
def test_any_shape_count_and_mask(seed):
    rng = np.random.default_rng(seed)
    shape = np.exp(rng.dirichlet([1, 1]) * rng.uniform(4, 12)).astype(int)
    image = rng.integers(rng.choice([1, 4, 256]), size=(*shape, rng.choice([1, 3, 5])), dtype="u1")
    mask = rng.random(shape) < rng.choice([0.1, 0.7, 1])
    mask[0, 0] = True
    count = round(np.exp(rng.uniform(*np.log([islands(mask), mask.sum()]))))
    labels = wavecut.superpixels(image, count, mask=mask, channel_axis=2, device="cuda")
    assert_partition(labels, count, mask)


def assert_even(labels):
    sizes = np.bincount(labels.ravel())[1:]
    assert np.abs(sizes / sizes.mean() - 1).max() <= 0.25


@pytest.mark.parametrize("seed", range(20))
def test_a_flat_image_gets_the_cpus_even_cells(seed):
    rng = np.random.default_rng(seed)
    image = np.full((*rng.integers(24, 500, 2), 3), 99, np.uint8)
    count = round(np.exp(rng.uniform(0, np.log(min(image.size / 90, 1500)))))
    labels = wavecut.superpixels(image, count, device="cuda")
    assert_even(labels)
    assert asa(labels, wavecut.superpixels(image, count)) > 0.98


def test_so_do_a_wall_with_noise_and_a_compact_photo(photo):
    wall = np.random.default_rng(0).normal(180, 2, (300, 400, 3)).astype(np.uint8)
    assert_even(wavecut.superpixels(wall, 300, device="cuda"))
    assert_even(wavecut.superpixels(photo, 150, compactness=1000, device="cuda"))


def test_a_box_of_a_mask_is_divided_as_its_crop(photo):
    mask, box = np.zeros(photo.shape[:2], bool), np.s_[13:150, 41:270]
    mask[box] = True
    labels = wavecut.superpixels(photo, 90, mask=mask, device="cuda")
    assert_partition(labels, 90, mask)
    assert np.array_equal(labels[box], wavecut.superpixels(photo[box], 90, device="cuda"))


def test_other_functions_take_arrays_from_the_device(photo):
    held = cupy.asarray(photo)
    labels = wavecut.superpixels(held)
    assert np.array_equal(
        wavecut.overlay(held, labels), wavecut.overlay(photo, cupy.asnumpy(labels))
    )
    assert np.array_equal(wavecut.superpixels(held, device="cpu"), wavecut.superpixels(photo))
