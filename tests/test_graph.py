import numpy as np
import pytest
from helpers import patches
from scipy import ndimage
from skimage import color, graph, measure, segmentation

import wavecut


@pytest.mark.parametrize("shape", [(30, 41), (6, 7, 8)])
@pytest.mark.parametrize("gap", [1, 3, 10**12])
def test_graph_agrees_with_counting_pixels(shape, gap):
    rng = np.random.default_rng(0)
    labels, image = rng.integers(0, 9, shape) * gap, rng.random((*shape, 5))
    found = wavecut.region_graph(image, labels, channel_axis=len(shape))
    assert np.array_equal(found.ids, np.arange(1, 9) * gap)
    sides = np.zeros((9, 9), int)
    for axis in range(len(shape)):
        along = np.moveaxis(labels // gap, axis, 0)
        np.add.at(sides, (along[1:], along[:-1]), 1)
    assert np.array_equal(found.to_scipy().toarray(), ((sides + sides.T) * (1 - np.eye(9)))[1:, 1:])
    for node, label in enumerate(found.ids):
        places = np.argwhere(labels == label)
        assert found.areas[node] == len(places)
        assert np.allclose(found.centroids[node], places.mean(axis=0))
        assert np.allclose(found.means[node], image[labels == label].mean(axis=0))
        assert found.boxes[node].tolist() == [*places.min(axis=0), *places.max(axis=0) + 1]


def test_means_leave_out_invalid_pixels():
    found = wavecut.region_graph([[1, np.nan, 3, np.nan]], [[1, 1, 1, 2]])
    assert np.array_equal(found.means, [[2], [np.nan]], equal_nan=True)
    assert found.areas.tolist() == [3, 1]


def test_arrays_for_graph_networks(photo):
    found = wavecut.region_graph(photo, wavecut.superpixels(photo, 75))
    tails, heads = found.edge_index
    assert found.node_features.shape == (75, 6)
    assert set(zip(tails, heads, strict=True)) == set(zip(heads, tails, strict=True))
    assert np.allclose(
        found.edge_features[:, 0], np.linalg.norm(found.means[tails] - found.means[heads], axis=1)
    )


def test_pool_and_paint():
    labels = patches((48, 64), 7) - 1
    found, coarse = wavecut.region_graph(labels, labels), np.random.default_rng(0).random((6, 8, 4))
    full = coarse.repeat(8, 0).repeat(8, 1)
    assert np.allclose(found.pool(coarse), found.pool(full))
    assert np.allclose(found.pool(full[..., 0]), ndimage.mean(full[..., 0], labels, found.ids))
    assert np.array_equal(
        found.paint(found.ids, fill=np.nan), np.where(labels, labels, np.nan), equal_nan=True
    )
    with pytest.raises(ValueError, match="channel_axis=0"):
        found.pool(np.moveaxis(full, -1, 0))


@pytest.mark.parametrize("kind", [bool, "i1", "f2", ">i4", "f8", "c16", "U2", object])
@pytest.mark.parametrize("row", [(), (1,), (2,)])
def test_any_values_are_painted(kind, row):
    labels = patches((20, 50), 7)
    values = np.random.default_rng(0).integers(3, size=(7, *row)).astype(kind)
    painted = wavecut.region_graph(labels, labels).paint(values)
    assert painted.dtype == values.dtype.newbyteorder("=")
    assert np.array_equal(painted, values[labels - 1])


@pytest.mark.parametrize("kind", [np.uint8, np.float64])
def test_quantiles_of_many_bands_and_many_regions_of_one_size(kind):
    rng = np.random.default_rng(0)
    labels, image = rng.integers(150, size=(30, 40)), rng.uniform(0, 255, (30, 40, 9)).astype(kind)
    table = wavecut.region_graph(image, labels, channel_axis=-1).table("quantiles")
    expected = [np.percentile(image[labels == each], 25, axis=0) for each in table["label"]]
    assert np.allclose(np.column_stack([table[f"p25_{n}"] for n in range(1, 10)]), expected)


def test_scikit_image_takes_the_graph_and_the_labels(photo):
    labels = wavecut.superpixels(photo, 60)
    found = wavecut.region_graph(photo, labels)
    ours, theirs = found.to_networkx(), graph.rag_mean_color(photo, labels, connectivity=1)
    assert set(map(frozenset, ours.edges)) == set(map(frozenset, theirs.edges))
    assert all(
        ours.edges[edge]["weight"] == pytest.approx(theirs.edges[edge]["weight"])
        for edge in ours.edges
    )
    assert 1 < len(np.unique(graph.cut_threshold(labels, ours, 30))) < 60
    assert (
        1 < len(np.unique(graph.cut_normalized(labels, found.to_networkx(sigma=255), rng=0))) < 60
    )
    assert [region.area for region in measure.regionprops(labels)] == found.areas.tolist()
    assert np.abs(color.label2rgb(labels, photo, kind="avg") - found.paint(found.means)).max() <= 1
    assert segmentation.mark_boundaries(photo, labels).shape == photo.shape


def test_overlay_draws_only_the_borders():
    picture = wavecut.overlay(
        np.full((3, 4), 9, np.uint8), [[1, 1, 2, 2]] * 3, line_color=(200, 0, 0)
    )
    assert picture[..., 0].tolist() == [[9, 200, 9, 9]] * 3


@pytest.mark.parametrize("shape", [(64, 14, 14), (128, 20, 30), (3, 200, 300)])
def test_pooling_asks_about_channels_that_look_first(photo, shape):
    graph = wavecut.region_graph(photo, wavecut.superpixels(photo, 75))
    features = np.random.default_rng(0).random(shape)
    with pytest.raises(ValueError, match="channel_axis=0"):
        graph.pool(features)
    pooled = graph.pool(features, channel_axis=0)
    assert np.array_equal(pooled, graph.pool(features.transpose(1, 2, 0)))
    assert pooled.shape == (75, shape[0])
