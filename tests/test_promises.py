"""The promises that every function keeps. CI runs this file with bounds checks on too."""

import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from helpers import assert_partition, islands, painted, patches
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import wavecut

SHAPES = [
    (1, 1),
    (1, 2),
    (1, 37),
    (41, 1),
    (2, 2),
    (3, 5),
    (28, 28),
    (1, 24_000),
    (3, 8000),
    (171, 150),
]
VOLUMES = [(1, 1, 1), (2, 1, 5), (5, 6, 7), (1, 160, 141), (37, 35, 41)]
EXACT = {
    "superpixels": wavecut.superpixels,
    "fms": wavecut.fms,
    "ergc": partial(wavecut.fms, velocity="ergc", seeding="grid", centers="fixed"),
}
TEXTURED = {
    "edges": lambda image, count, mask, **_: wavecut.superpixels(
        image[..., :1], count, mask=mask, edges=True, channel_axis=2
    ),
    "auto": partial(wavecut.superpixels, texture="auto"),
    "textons": partial(wavecut.fms, texture_weight=3),
    "gabor": partial(wavecut.fms, texture_weight=1, texture="gabor"),
}


@st.composite
def cases(draw, shapes=SHAPES + VOLUMES):
    """An image, a mask or None, a possible count, and a random generator."""
    shape, bands = draw(st.sampled_from(shapes)), draw(st.sampled_from([1, 2, 3, 4, 8]))
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    image = draw(
        st.sampled_from(
            [
                lambda: np.zeros((*shape, bands), np.uint8),
                lambda: np.full((*shape, bands), -7.5),
                lambda: rng.integers(0, 4096, (*shape, bands), np.uint16),
                lambda: painted(patches(shape, 6), bands),
            ]
        )
    )()
    mask = None
    if share := draw(st.sampled_from([0, 0, 0.03, 0.6, 0.97])):
        field = ndimage.gaussian_filter(rng.random(shape), draw(st.sampled_from([0, 1, 6])))
        mask = field <= np.quantile(field, share)
    least, most = (1, np.prod(shape)) if mask is None else (islands(mask), mask.sum())
    count = min(most, least + draw(st.sampled_from([0, 1, 7, 150, most // 2, most])))
    return image, mask, int(count), rng


def options(image, mask):
    return {"mask": mask, "channel_axis": image.ndim - 1}


@pytest.mark.parametrize("name", EXACT)
@given(cases())
def test_exact_count_of_connected_superpixels(name, case):
    image, mask, count, rng = case
    before, spacing = image.copy(), rng.choice([1, 1, 2.5], image.ndim - 1)
    assert_partition(
        EXACT[name](image, count, spacing=spacing, **options(image, mask)), count, mask
    )
    assert np.array_equal(image, before)


@pytest.mark.parametrize("name", TEXTURED)
@given(cases(SHAPES))
def test_exact_count_with_texture_or_edges(name, case):
    image, mask, count, _ = case
    assert_partition(TEXTURED[name](image, count, **options(image, mask)), count, mask)


@given(cases())
def test_slic_is_connected(case):
    image, mask, count, _ = case
    assert_partition(wavecut.slic(image, count, **options(image, mask)), mask=mask)


@pytest.mark.parametrize("method", [wavecut.superpixels, wavecut.fms])
@given(cases())
def test_seeds_stay_in_their_labels(method, case):
    image, mask, count, rng = case
    regions = wavecut.superpixels(image, count, **options(image, mask))
    order = rng.permutation(regions.size)
    ids, firsts = np.unique(regions.ravel()[order], return_index=True)
    seeds = np.column_stack(
        np.unravel_index(rng.permutation(order[firsts[ids > 0]]), regions.shape)
    )
    labels = method(image, seeds=seeds, **options(image, mask))
    assert_partition(labels, count, mask)
    assert np.array_equal(labels[tuple(seeds.T)], np.arange(1, count + 1))


each_method = pytest.mark.parametrize(
    ("method", "shapes"),
    [(None, SHAPES + VOLUMES), ("ward", SHAPES), ("color", SHAPES + VOLUMES), ("sncut", SHAPES)],
)


@each_method
@given(st.data())
def test_cuts_nest_and_have_their_count(method, shapes, data):
    image, mask, _, rng = data.draw(cases(shapes))
    tree = wavecut.hierarchy(image, method, **options(image, mask))
    least, finer = 1 if mask is None else islands(mask), tree.labels
    assert np.array_equal(tree.cut(threshold=0), finer)
    assert_partition(tree.cut(threshold=1), least, mask)
    for count in sorted(rng.integers(least, finer.max() + 1, 3), reverse=True):
        coarser = tree.cut(count)
        assert_partition(coarser, count, mask)
        assert np.unique(finer.astype(np.int64) << 32 | coarser).size == np.unique(finer).size
        finer = coarser


@each_method
@given(st.data())
def test_segment_gives_any_possible_count(method, shapes, data):
    image, mask, count, _ = data.draw(cases([shape for shape in shapes if np.prod(shape) < 1000]))
    assert_partition(
        wavecut.segment(image, method, n_regions=count, **options(image, mask)), count, mask
    )


@each_method
@given(st.data())
def test_only_a_whole_island_is_under_the_least_size(method, shapes, data):
    image, mask, _, rng = data.draw(cases(shapes))
    tree = wavecut.hierarchy(image, method, **options(image, mask))
    least, whole = int(rng.integers(2, 200)), tree.cut(threshold=1)
    labels = tree.cut(threshold=rng.random() ** 3, min_size=least)
    assert_partition(labels, mask=mask)
    sizes, island_sizes = (np.bincount(each.ravel())[each] for each in (labels, whole))
    assert ((sizes >= least) | (sizes == island_sizes)).all()
    assert np.array_equal(tree.cut(labels.max(), min_size=least), labels)


@given(cases())
def test_graph_scores_and_overlay_take_any_labels(case):
    image, mask, count, _ = case
    labels = wavecut.superpixels(image, count, **options(image, mask))
    graph = wavecut.region_graph(image, labels, channel_axis=image.ndim - 1)
    assert np.array_equal(graph.paint(graph.ids), labels)
    assert len(graph.boxes) == len(graph.centroids) == count
    scores = wavecut.metrics.superpixel_scores(labels, labels) | wavecut.metrics.region_scores(
        labels, labels
    )
    assert scores["asa"] == scores["br"] == scores["covering"] == scores["pri"] == 1
    assert wavecut.overlay(image, labels, channel_axis=image.ndim - 1).shape == (*labels.shape, 3)


@pytest.mark.parametrize("method", [wavecut.superpixels, wavecut.fms])
def test_a_hundred_thousand_superpixels(method, photo):
    assert_partition(method(np.tile(photo, (4, 4, 1)), 100_000), 100_000)


ALL = [
    wavecut.superpixels,
    TEXTURED["auto"],
    wavecut.slic,
    wavecut.segment,
    partial(wavecut.segment, method="color"),
    partial(wavecut.segment, method="sncut"),
]


@pytest.mark.parametrize("method", ALL)
def test_threads_do_not_change_the_labels(method, photo):
    image = photo.repeat(5, 0).repeat(5, 1)
    alone = method(image, threads=1)
    assert all(np.array_equal(method(image, threads=threads), alone) for threads in (2, 7))


@pytest.mark.parametrize("method", [*ALL, wavecut.fms, TEXTURED["textons"]])
def test_masked_pixels_have_no_say(method, photo):
    mask = np.hypot(*np.indices(photo.shape[:2]) - 100) < 90
    other = np.where(mask[..., None], photo, np.uint8(255))
    assert np.array_equal(method(photo, mask=mask), method(other, mask=mask))


def test_calls_from_many_threads(photo):
    image = photo.repeat(4, 0).repeat(4, 1)
    with ThreadPoolExecutor(6) as pool:
        first, *rest = pool.map(wavecut.segment, [image] * 12)
    assert all(np.array_equal(first, other) for other in rest)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_calls_after_fork(photo):
    image = photo.repeat(4, 0).repeat(4, 1)
    expected = wavecut.segment(image, threads=2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert np.array_equal(pool.apply_async(wavecut.segment, [image]).get(60), expected)


@pytest.mark.skipif(os.environ.get("NUMBA_BOUNDSCHECK") != "1", reason="needs NUMBA_BOUNDSCHECK=1")
def test_bounds_checks_are_really_on():
    from wavecut.core.union_find import joined

    with pytest.raises(IndexError):
        joined(3, np.array([[0, 3]]))
