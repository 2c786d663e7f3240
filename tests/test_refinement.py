"""Boundary refinement against its definition, one pixel at a time."""

import numpy as np
import pytest
from helpers import assert_partition, painted, patches
from scipy import ndimage
from skimage import measure

from wavecut.core.image import Raster
from wavecut.core.pyramid import full_size
from wavecut.superpixel.refinement import Energy, colors_alone, packed_means, refine_boundaries


def refined(image, labels, metric, smoothness, seeds=(), edge_weights=None, passes=1):
    level = full_size(Raster(image, labels > 0, False, (1.0,) * labels.ndim))
    grid, labels = level.grid, labels.astype(np.int32)
    pinned = np.full(labels.max() + 1, -1)
    for seed in seeds:
        pinned[labels[seed]] = np.ravel_multi_index(seed, labels.shape)
    weights = np.empty(0, np.uint8) if edge_weights is None else grid.frame(edge_weights, np.uint8)
    colors = packed_means(level, grid.frame(labels, np.int32), labels.max())
    energy = Energy(metric, colors_alone(colors), smoothness, 1.0, pinned, weights)
    return refine_boundaries([(level, energy)] * passes, labels, 1)


def is_simple_point(window):
    """Whether the centre's 4-neighbours of its own label stay connected in 3x3 without it."""
    own = window == window[1, 1]
    own[1, 1] = False
    return len({*ndimage.label(own)[0][[0, 1, 1, 2], [1, 0, 2, 1]]} - {0}) == 1


def slowly_refined(image, labels, metric, smoothness, seeds, edge_weights):
    """Even rows go first. A row decides as a whole, and then its even columns move first."""
    means = {each: np.floor(4 * image[labels == each].mean(0) + 0.5) / 4 for each in {*labels.flat}}
    (height, width), framed = labels.shape, np.pad(labels, 1)
    weights = np.pad(np.ones(labels.shape) if edge_weights is None else edge_weights * 1.0, 1)

    def energy(y, x, label):
        difference = (image[y, x] - means[label]).reshape(-1, 3, 1)
        same = framed[y : y + 3, x : x + 3] == label
        same[1, 1] = False
        support = weights[y + 1, x + 1] * weights[y : y + 3, x : x + 3][same].sum()
        return np.linalg.norm(metric @ difference) - smoothness * support

    for y in [*range(0, height, 2), *range(1, height, 2)]:
        moves = []
        for x in [*range(0, width, 2), *range(1, width, 2)]:
            window = framed[y : y + 3, x : x + 3]
            own, beside = window[1, 1], window[[1, 1, 0, 2], [0, 2, 1, 1]]
            candidates = [label for label in beside if label not in (0, own)]
            if own and candidates and energy(y, x, candidates[0]) < energy(y, x, own):
                moves.append((x, window, candidates[0]))
        for x, window, candidate in moves:
            touches = candidate in window[[1, 1, 0, 2], [0, 2, 1, 1]]
            if touches and is_simple_point(window) and (y, x) not in seeds:
                window[1, 1] = candidate
    return framed[1:-1, 1:-1]


def noisy_case(shape, bands, seed):
    """An image, connected labels with holes that do not follow it, and a metric."""
    rng = np.random.default_rng(seed)
    image = painted(patches(shape, 9, seed + 100), bands, noise=40, seed=seed)
    labels = measure.label(patches(shape, 25, seed) * (rng.random(shape) > 0.05), connectivity=1)
    return image, labels, rng.normal(0, 0.01, (bands // 3, 3, 3)).astype(np.float32)


@pytest.mark.parametrize(("bands", "width"), [(3, 37), (6, 64)])
@pytest.mark.parametrize("variant", ["plain", "seeds", "edges"])
def test_each_pixel_moves_as_defined(bands, width, variant):
    image, labels, metric = noisy_case((31, width), bands, seed=bands)
    smoothness, seeds, edge_weights = 0.1, [], None
    if variant == "seeds":
        seeds = [tuple(np.argwhere(labels == each + 1)[0]) for each in range(labels.max())]
    if variant == "edges":
        smoothness = 0.3 / 255**2
        edge_weights = np.random.default_rng(0).integers(0, 256, labels.shape, np.uint8)
    expected = slowly_refined(image, labels, metric, smoothness, seeds, edge_weights)
    assert (expected != labels).mean() > 0.05
    assert np.array_equal(refined(image, labels, metric, smoothness, seeds, edge_weights), expected)


@pytest.mark.parametrize("shape", [(40, 50), (12, 14, 16)])
def test_no_region_is_cut_or_lost_however_ragged_it_grows(shape):
    image, labels, metric = noisy_case(shape, 3, seed=0)
    result = refined(image, labels, metric, 0.0, passes=8)
    assert (result != labels).mean() > 0.2
    assert_partition(result, labels.max(), labels > 0)
