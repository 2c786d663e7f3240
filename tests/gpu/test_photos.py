import cupy
import numpy as np
import pytest
from helpers import assert_partition, islands, mean_scores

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


def test_other_functions_take_arrays_from_the_device(photo):
    held = cupy.asarray(photo)
    labels = wavecut.superpixels(held)
    assert np.array_equal(
        wavecut.overlay(held, labels), wavecut.overlay(photo, cupy.asnumpy(labels))
    )
    assert np.array_equal(wavecut.superpixels(held, device="cpu"), wavecut.superpixels(photo))
