import numpy as np
import pytest
from helpers import assert_partition, best_scales, painted, patches
from scipy import linalg, ndimage, sparse
from skimage.segmentation import find_boundaries

import wavecut
from wavecut.core.blur import gaussian_blur
from wavecut.core.union_find import joined
from wavecut.regions.eigenvector import Graph, second_eigenvector
from wavecut.regions.ncut import normalized_cuts
from wavecut.regions.sncut import edge_weights, majority_filter, pattern_histograms


@pytest.mark.parametrize("seed", range(12))
def test_first_cut_is_the_best_along_the_exact_eigenvector(seed):
    cells = patches((60, 90), 50, seed)
    graph = wavecut.region_graph(cells, cells)
    weights = np.random.default_rng(seed).uniform(0.2, 1, len(graph.edges))
    matrix = graph.to_scipy(weights).toarray()
    degrees = matrix.sum(axis=1)
    vector = linalg.eigh(np.diag(degrees) - matrix, np.diag(degrees))[1][:, 1]

    def value(side):
        return matrix[side][:, ~side].sum() * (1 / degrees[side].sum() + 1 / degrees[~side].sum())

    best = min(value(vector <= limit) for limit in np.sort(vector)[:-1])
    splits = normalized_cuts(graph.edges, weights, np.zeros(len(degrees)))
    assert splits.values[0] == pytest.approx(best)
    assert value(joined(len(degrees), splits.pairs[1:]) == 0) == pytest.approx(best)


def with_hubs(seed):
    """Patches, of which half are joined to each of two backgrounds, and 80 islands on those."""
    rng, cells = np.random.default_rng(seed), patches((60, 90), 100, seed)
    mesh = wavecut.region_graph(cells, cells).edges + 2
    spokes = [(node % 2, node) for node in range(2, 182)]
    edges = np.vstack([mesh, spokes, [(0, 1)]])
    return edges, rng.uniform(0.2, 1, len(edges)), rng.uniform(0.5, 3, 182)


@pytest.mark.parametrize("seed", range(3))
def test_the_eigenvector_is_exact_with_hubs(seed):
    edges, weights, loops = with_hubs(seed)
    matrix = sparse.coo_array((weights, tuple(181 - edges.T)), (182, 182))
    matrix = (matrix + matrix.T).tocsr()
    masses = matrix.sum(axis=1) + loops
    laplacian = np.diag(matrix.sum(axis=1)) - matrix.toarray()
    graph = Graph(np.int64(matrix.indptr), np.int64(matrix.indices), matrix.data, masses)
    vector = second_eigenvector(graph, 2)
    least = linalg.eigh(laplacian, np.diag(masses))[0][1]
    assert vector @ laplacian @ vector == pytest.approx(least, rel=5e-3)


@pytest.mark.parametrize("seed", range(3))
def test_every_cut_with_hubs_leaves_connected_parts(seed):
    edges, weights, loops = with_hubs(seed)
    splits = normalized_cuts(edges, weights, loops, 0.5)
    for made in range(182):
        parts = joined(182, splits.pairs[made:])
        assert parts.max() == made
        assert np.array_equal(joined(182, edges[np.equal(*parts[edges.T])]), parts)


def test_objects_leave_their_background_in_the_order_of_their_exact_cuts():
    weights = np.sort(10 ** np.random.default_rng(0).uniform(-6, -1, 1400))
    spokes = np.column_stack([np.zeros(1400, int), np.arange(1, 1401)])
    splits = normalized_cuts(spokes, weights, np.ones(1401))
    assert np.array_equal(splits.pairs.max(axis=1), spokes[:, 1])
    rest = 1 + np.arange(1399, -1, -1) + 2 * weights[::-1].cumsum()[::-1] - weights
    assert splits.values == pytest.approx(weights / (weights + 1) + weights / rest)


def test_accuracy_on_bsds500(bsds):
    assert best_scales("color", bsds)["covering_ods"] >= 0.53
    sncut = best_scales("sncut", bsds)
    assert sncut["pri_ods"] >= 0.775
    assert sncut["voi_ods"] <= 2.11
    assert sncut["covering_ods"] >= 0.52


@pytest.mark.parametrize(("shape", "bands"), [((200, 260), 3), ((200, 260), 8), ((40, 50, 60), 3)])
def test_the_default_cut_finds_plain_patches(shape, bands):
    ground_truth = patches(shape, 6)
    assert (
        wavecut.metrics.region_scores(wavecut.segment(painted(ground_truth, bands)), ground_truth)[
            "covering"
        ]
        > 0.95
    )


@pytest.mark.parametrize("method", ["learned", "ward", "color", "sncut"])
def test_a_flat_image_is_one_region(method):
    assert wavecut.segment(np.zeros((100, 120, 3)), method).max() == 1


@pytest.mark.parametrize("method", ["learned", "ward", "color", "sncut"])
def test_saliency_holds_every_cut(method, photo):
    tree = wavecut.hierarchy(photo, method)
    saliency = tree.saliency()
    for threshold in (0, 0.3, tree.levels[-9], 1):
        assert np.array_equal(saliency > threshold, find_boundaries(tree.cut(threshold=threshold)))


@pytest.mark.parametrize("method", ["learned", "ward", "color", "sncut"])
def test_own_labels_may_have_gaps_pieces_and_thousands_of_regions(method, photo):
    many = wavecut.superpixels(photo, 4000)
    tree = wavecut.hierarchy(photo, method, labels=many * 3)
    assert np.array_equal(tree.labels, many)
    for count in (3000, 20):
        assert_partition(tree.cut(count), count)
    assert_partition(wavecut.segment(photo, method, labels=many % 50 + 1, n_regions=5), 5)


def test_bad_cuts_get_a_message(photo):
    tree = wavecut.hierarchy(photo, n_segments=30)
    for options, message in (
        ({"n_regions": 31}, "from 1 to 30"),
        ({"threshold": 1.5}, "from 0 to 1"),
        ({"threshold": float("nan")}, "from 0 to 1"),
        ({"n_regions": 2, "threshold": 0.5}, "not both"),
    ):
        with pytest.raises(ValueError, match=message):
            tree.cut(**options)
    with pytest.raises(ValueError, match="'color'"):
        wavecut.segment(photo, "colour")


def test_sncut_weights_follow_equations_2_to_4():
    colour, texture = np.array([5.0, 5, 20]), np.array([0.0, 0.29, 0.01])
    by_colour, by_texture = np.exp(-(colour**2) / 255), np.exp(-texture / 0.2)
    weights = edge_weights(colour, texture, wavecut.SNcut(beta=2))
    assert np.allclose(weights, [by_texture[0], by_texture[1], by_colour[2]])
    assert np.allclose(edge_weights(colour, texture, wavecut.SNcut(texture=False)), by_colour)


def test_sncut_cuts_edges_that_underflow_first():
    ground_truth = np.indices((60, 90))[1] // 30
    assert np.array_equal(
        wavecut.segment(ground_truth % 2 * np.uint8(255), wavecut.SNcut(sigma=0), n_regions=3),
        ground_truth + 1,
    )


@pytest.mark.parametrize("radius", [1, 4])
def test_majority_filter_agrees_with_counting(radius):
    labels = np.random.default_rng(0).integers(0, 6, (7, 9), np.int32).repeat(3, 0).repeat(4, 1)
    disk = np.hypot(*np.indices((2 * radius + 1,) * 2) - radius) <= radius
    votes = [
        ndimage.convolve((labels == label) * 2, disk, mode="constant") + (labels == label)
        for label in range(1, 6)
    ]
    assert np.array_equal(
        majority_filter(labels, radius, 1), (np.argmax(votes, axis=0) + 1) * (labels > 0)
    )


def test_patterns_count_darker_neighbours_inside_a_superpixel():
    lightness, labels = (
        np.float32([[1, 2, 3, 9], [4, 5, 6, 9], [7, 8, 9, 9]]),
        np.int32([[1, 1, 1, 2]] * 3),
    )
    assert np.allclose(
        pattern_histograms(lightness, labels, 2)[1:], [np.eye(9)[4], np.full(9, 1 / 9)]
    )


def test_blur_agrees_with_scipy(photo):
    expected = ndimage.gaussian_filter(photo * 1.0, 0.9, mode="nearest", radius=3, axes=(0, 1))
    assert np.abs(gaussian_blur(photo, 0.9) - expected).max() <= 0.501


def test_the_graph_is_red_at_high_affinity_and_blue_at_low():
    labels = np.indices((21, 63))[1] // 21 + 1
    image = np.uint8(200) * (labels == 3)
    picture = wavecut.draw_graph(
        image, wavecut.hierarchy(image, wavecut.SNcut(sigma=0), labels=labels)
    )
    assert (picture[10, 15].argmax(), picture[10, 45].argmax()) == (0, 2)
