"""Ward's method, against a slow version of it and against its promises."""

import numpy as np
import pytest
import rasterio
import xarray
from helpers import painted, patches
from scipy import ndimage
from skimage import data

import wavecut
from wavecut.core.borders import border_areas
from wavecut.core.runs import runs_of
from wavecut.core.union_find import joined
from wavecut.regions.ward_merging import Graph, merge_by_variance


def random_graph(seed, count=120):
    cells = runs_of(np.int32(patches((90, 120), count, seed)), count).pieces()
    means = np.random.default_rng(seed).normal(0, 30, (cells.highest + 1, 4)).astype(np.float32)
    return Graph(means, cells.sizes(), cells.borders())


def exact_costs(graph, regions):
    """Of each pair of regions that touch, from sums of squares; `regions` has each leaf's."""

    def squares(members):
        means, sizes = graph.means[members].astype(float), graph.sizes[members]
        return sizes @ ((means - np.average(means, 0, sizes)) ** 2).sum(axis=1)

    lengths = {}
    for pair, length in zip(np.sort(regions[graph.borders.pairs]), graph.borders.totals):  # noqa: B905
        lengths[*pair] = lengths.get(tuple(pair), 0) + length
    own = {region: squares(regions == region) for region in np.unique(regions[1:])}
    return {
        (a, b): (squares((regions == a) | (regions == b)) - own[a] - own[b]) / length**0.5
        for (a, b), length in lengths.items()
        if a != b
    }


@pytest.mark.parametrize("seed", range(3))
def test_each_merge_is_about_the_cheapest_and_has_its_cost(seed):
    graph = random_graph(seed)
    merges, costs = merge_by_variance(graph)
    assert len(merges) == len(graph.sizes) - 2
    regions, excess, overcharge = np.arange(len(graph.sizes)), [], []
    for merge, cost in zip(merges, costs, strict=True):
        exact, pair = exact_costs(graph, regions), tuple(sorted(regions[merge]))
        excess.append(exact[pair] / min(exact.values()))
        overcharge.append(cost / exact[pair])
        regions[regions == pair[1]] = pair[0]
    assert min(overcharge) > 0.999
    assert np.median(overcharge) < 1.07
    assert np.median(excess) < 1.15


def test_a_limit_stops_the_same_merges():
    merges, costs = merge_by_variance(graph := random_graph(0))
    assert np.array_equal(merge_by_variance(graph, costs[60]).merges, merges[costs <= costs[60]])


def test_borders_may_be_added_up_in_parts(monkeypatch):
    graph = random_graph(0)
    regions = joined(len(graph.sizes), merge_by_variance(graph).merges[:60])
    cells = runs_of(np.int32(patches((90, 120), 120)), 120).pieces().relabelled(regions)
    monkeypatch.setattr("wavecut.regions.ward_merging._TALLIED", 50)
    found, expected = graph.regrouped(regions).borders, cells.borders()
    assert sorted(np.column_stack(found).tolist()) == sorted(np.column_stack(expected).tolist())


def test_a_region_whose_best_match_is_waiting_waits_too():
    chain = runs_of(np.int32([[1, 2, 3, 4, 5]]), 5)
    means = np.float32([0, 0, 10, 50, 130, 190]).repeat(3).reshape(-1, 3)
    graph = Graph(means, chain.sizes(), chain.borders())
    assert merge_by_variance(graph, waiting=np.arange(6) == 1).merges.tolist() == [[4, 5]]


def test_what_lies_apart_does_not_change_the_merges():
    one, other = random_graph(0), random_graph(1)
    count = len(one.sizes)
    borders = one.borders._make(
        map(np.concatenate, zip(one.borders, (other.borders[0] + count, other.borders[1])))  # noqa: B905
    )
    both = Graph(np.r_[one.means, other.means * 40], np.r_[one.sizes, other.sizes], borders)
    (alone, costs), (merges, all_costs) = merge_by_variance(one), merge_by_variance(both)
    own = merges[:, 0] < count
    assert np.array_equal(all_costs[own], costs)
    assert np.array_equal(joined(count, merges[own][:80]), joined(count, alone[:80]))


@pytest.mark.parametrize("wide", [False, True])
def test_a_scene_has_its_regions_whatever_lies_around_it(wide):
    scene, rng = data.immunohistochemistry() // 2, np.random.default_rng(0)
    mosaics = [np.zeros((1024, 1536, 3), np.uint8), rng.integers(256, size=(1024, 1536, 3))]
    options = {"threshold": 0.3} | ({"value_range": (0, 25_500)} if wide else {})

    def segment(image):
        return wavecut.segment(
            np.uint16(image) * 100 if wide else np.uint8(image), "ward", **options
        )

    inner = np.s_[32:-32, 32:-32]
    alone = len(np.unique(segment(scene)[inner]))
    for mosaic in mosaics:
        mosaic[300:812, 500:1012] = scene
        inside = segment(mosaic)[300:812, 500:1012][inner]
        assert len(np.unique(inside)) == pytest.approx(alone, rel=0.1)


def test_a_mosaic_has_the_sum_of_its_scenes_regions(photo):
    mosaic = wavecut.segment(np.tile(photo, (4, 4, 1)), "ward", threshold=0.3)
    alone = wavecut.segment(photo, "ward", threshold=0.3)
    assert mosaic.max() == pytest.approx(16 * alone.max(), rel=0.1)


def test_a_flat_image_is_cut_into_regions_of_like_sizes():
    labels = wavecut.segment(np.zeros((300, 300), np.uint8), "ward", n_regions=30)
    assert np.bincount(labels.ravel()).max() < 3 * labels.size / 30


def test_thousands_of_spots_stay_on_one_background():
    spots = np.tile(np.pad(np.full((12, 12), 200, np.uint8), 10), (40, 40))
    labels = wavecut.segment(spots, "ward")
    assert labels.max() == 1601
    assert len(np.unique(labels[spots == 0])) == 1


def test_dim_nuclei_in_a_noisy_volume_are_found():
    rng, grid = np.random.default_rng(0), np.indices((40, 60, 60))
    balls = ((grid % 20 - 9.5) ** 2).sum(axis=0) < 7**2
    brightness = np.kron(rng.uniform(150, 1000, (2, 3, 3)), np.ones((20, 20, 20)))
    volume = ndimage.gaussian_filter(balls * brightness, 1) + rng.normal(100, 40, balls.shape)
    labels = wavecut.segment(volume, channel_axis=None)
    found = (np.bincount(labels.ravel(), balls.ravel()) > np.bincount(labels.ravel()) / 2)[labels]
    assert (found & balls).sum() / (found | balls).sum() > 0.8
    assert labels.max() < labels.size / 300


def test_a_border_counts_by_its_true_area():
    labels = np.int32([[[1, 2], [3, 0]], [[4, 4], [4, 4]]])
    (pairs, totals), unit = border_areas(labels, (8, 2, 0.5))
    areas = dict(zip(map(tuple, pairs.tolist()), totals * unit * 4, strict=True))
    assert areas == pytest.approx({(1, 2): 16, (1, 3): 4, (1, 4): 1, (2, 4): 1, (3, 4): 1})


@pytest.mark.parametrize(("spacing", "first"), [((1, 9), [1, 3]), ((9, 1), [1, 2])])
def test_spacing_decides_which_border_is_the_longer(spacing, first):
    labels = np.kron([[1, 2], [3, 0]], np.ones((8, 8), int))
    image = np.uint8([0, 100, 150, 50])[labels]
    assert (
        wavecut.hierarchy(image, "ward", labels=labels, spacing=spacing).merges[0].tolist() == first
    )


def test_spacing_shapes_the_superpixels():
    tree = wavecut.hierarchy(np.zeros((40, 80, 80)), channel_axis=None, spacing=(4, 1, 1))
    least, beyond = np.hsplit(
        wavecut.region_graph(tree.labels, tree.labels, channel_axis=None).boxes, 2
    )
    depth, height, _ = np.median(beyond - least, axis=0)
    assert height > 2.5 * depth


def test_a_map_gets_ward_though_it_looks_like_a_photo(tmp_path):
    image = painted(patches((90, 120), 30), noise=20)
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 4e6)}
    with rasterio.open(
        tmp_path / "map.tif", "w", "GTiff", 120, 90, 3, dtype="uint8", **place
    ) as file:
        file.write(np.moveaxis(image, -1, 0))
    labels = wavecut.segment(wavecut.read_image(tmp_path / "map.tif"))
    assert np.array_equal(labels, wavecut.segment(image, "ward"))
    assert not np.array_equal(labels, wavecut.segment(image))
    mapping = {"spatial_ref": ((), 0, {"crs_wkt": rasterio.CRS.from_epsg(32633).to_wkt()})}
    assert np.array_equal(
        labels, wavecut.segment(xarray.DataArray(image, mapping, ("y", "x", "band")))
    )
