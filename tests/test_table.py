"""`RegionGraph.table` and `vote`, against scikit-image, NumPy and geometry."""

import itertools
import pickle

import dask.array as da
import numpy as np
import pytest
import rasterio
import tifffile
import xarray
from helpers import patches
from scipy import ndimage
from skimage import feature, measure

import wavecut
from wavecut.core.description import Description, described
from wavecut.core.image import as_values
from wavecut.measure.columns import table_of
from wavecut.measure.context import ROUNDS
from wavecut.measure.groups import GROUPS, totals_for
from wavecut.measure.tiles import Gatherer, measure_tile

ADDITIVE = [group for group in GROUPS if group != "quantiles"]


def blobs(shape, seed=0):
    """Labels with gaps, pieces, holes, threads and single pixels."""
    rng = np.random.default_rng(seed)
    labels = ndimage.gaussian_filter(rng.random((12, *shape)), (0, *[2] * len(shape))).argmax(0)
    specks = rng.random(shape) < 0.03
    labels[specks] = rng.integers(0, 60, specks.sum())
    return labels * 3


def table(image, labels, groups=GROUPS, **keywords):
    bands = np.ndim(labels) if np.ndim(image) > np.ndim(labels) else None
    return wavecut.region_graph(image, labels, channel_axis=bands, **keywords).table(groups)


@pytest.mark.parametrize("dtype", ["u1", ">i2", "i4", "f4", "f8"])
@pytest.mark.parametrize(
    ("shape", "spacing"),
    [
        ((60, 83), None),
        ((60, 83), (0.3, 0.3)),
        ((60, 83), (2, 0.5)),
        ((9, 20, 25), None),
        ((9, 20, 25), (3, 0.5, 0.7)),
    ],
)
def test_columns_equal_scikit_image(shape, spacing, dtype):
    labels = blobs(shape)
    image = (np.random.default_rng(1).random((*shape, 2)) * 250).astype(dtype)
    ours = table(image, labels, spacing=spacing)
    same = ["label", "area", "axis_major_length", "axis_minor_length", "equivalent_diameter_area"]
    same += ["num_pixels"] * bool(spacing) + ["eccentricity", "orientation"] * (len(shape) == 2)
    same += ["perimeter"] * (len(shape) == 2 and spacing != (2, 0.5))
    statistics = ["mean", "std", "min", "max"]
    asked = [*same, "centroid", "bbox", *(f"intensity_{name}" for name in statistics)]
    theirs = measure.regionprops_table(labels, image.astype(float), asked, spacing=spacing)
    if len(shape) == 2:  # An angle is the same a half turn on, and a round region has none.
        turn = np.sin(ours["orientation"] - theirs.pop("orientation"))
        assert np.abs(turn * ours["eccentricity"] ** 2).max() < 1e-9
    for name in set(same) & theirs.keys():
        np.testing.assert_allclose(ours[name], theirs[name], 1e-9, 2e-6, err_msg=name)
    for index, axis in enumerate("zyx"[-len(shape) :]):
        np.testing.assert_allclose(ours[f"centroid_{axis}"], theirs[f"centroid-{index}"])
        assert np.array_equal(ours[f"min_{axis}"], theirs[f"bbox-{index}"])
        assert np.array_equal(ours[f"max_{axis}"] + 1, theirs[f"bbox-{index + len(shape)}"])
    for name, band in itertools.product(statistics, range(2)):
        np.testing.assert_allclose(ours[f"{name}_{band + 1}"], theirs[f"intensity_{name}-{band}"])


def test_orientations_of_symmetric_shapes_take_scikit_image_s_signs():
    for shape in ([[1]], np.ones((3, 3)), np.eye(4), np.eye(4)[::-1], [[1] * 3], [[1]] * 3):
        labels = np.pad(shape, 2).astype(int)
        expected = measure.regionprops(labels)[0].orientation
        assert table(labels, labels)["orientation"] == pytest.approx([expected])


def test_the_perimeter_of_noise_equals_scikit_image():
    for share in (0.3, 0.6, 0.9):
        labels = 1 + (np.random.default_rng(0).random((80, 80)) < share)
        expected = [measure.perimeter(labels == label) for label in (1, 2)]
        assert table(labels, labels)["perimeter"] == pytest.approx(expected)


def test_a_rectangle_s_perimeter_in_pixels_that_are_not_square():
    labels = np.ones((11, 21), int)
    assert table(labels, labels, spacing=(3, 0.5))["perimeter"] == pytest.approx([2 * 30 + 2 * 10])


@pytest.mark.parametrize("spacing", [(1, 1, 1), (2, 0.5, 0.5)])
def test_a_ball_has_its_surface_area(spacing):
    z, y, x = np.ogrid[tuple(slice(-22, 22, step) for step in spacing)]
    ball = z**2 + y**2 + x**2 <= 20**2
    found = table(ball, ball, "shape", spacing=spacing)
    assert found["surface_area"] == pytest.approx([4 * np.pi * 20**2], rel=0.02)
    assert found["compactness"] == pytest.approx([1], rel=0.04)


def test_a_deviation_keeps_its_digits_beside_a_large_mean():
    noise, labels = np.random.default_rng(0).normal(size=(40, 50)), patches((40, 50), 6)
    np.testing.assert_allclose(
        table(noise + 1e9, labels)["std_1"], table(noise, labels)["std_1"], 1e-6
    )


@pytest.mark.parametrize("shape", [(40, 51), (7, 12, 15)])
def test_missing_values_stay_out_of_their_band(shape):
    rng, labels = np.random.default_rng(0), blobs(shape)
    image = rng.normal(size=(*shape, 3))
    image[rng.random(shape) < 0.1] = np.nan
    image[rng.random(shape) < 0.3, 1] = np.nan
    image[labels == 6, 2] = np.nan
    found = table(np.ma.masked_equal(np.nan_to_num(image, nan=-9999), -9999), labels)
    oracles = {"mean": np.mean, "std": np.std, "min": np.min, "max": np.max, "median": np.median}
    oracles |= {f"p{n}": lambda values, n=n: np.percentile(values, n) for n in (10, 25, 75, 90)}
    for (row, label), band in itertools.product(enumerate(found["label"]), range(3)):
        own = np.where(labels == label, image[..., band], np.nan)
        values = own[~np.isnan(own)]
        gaps = np.concatenate([np.diff(own, axis=axis).ravel() for axis in range(own.ndim)])
        gaps = gaps[~np.isnan(gaps)] if np.isfinite(gaps).any() else np.zeros(1)
        expected = {name: oracle(values) if values.size else 0 for name, oracle in oracles.items()}
        expected |= {"dissimilarity": np.abs(gaps).mean()}
        for name, value in expected.items():
            wanted = pytest.approx(value if values.size else np.nan, nan_ok=True)
            assert found[f"{name}_{band + 1}"][row] == wanted
    assert found["area"].sum() == np.count_nonzero(labels)


def test_texture_is_that_of_the_co_occurrence_matrix(photo):
    grey = photo[:50, :70, 1]
    pairs = feature.graycomatrix(grey, [1], [0, np.pi / 2]).sum(axis=3, keepdims=True)
    found = table(grey, np.ones(grey.shape, int), "texture")
    assert found["dissimilarity_1"] == pytest.approx(feature.graycoprops(pairs, "dissimilarity")[0])


def test_ratios_are_shares_of_the_means():
    found = table(np.array([[[1, 3], [0, 0]]]), [[1, 2]], "intensity")
    assert [found["ratio_1"].tolist(), found["ratio_2"].tolist()] == [[0.25, 0.5], [0.75, 0.5]]


def test_context_averages_over_neighbours():
    labels = np.pad(patches((40, 50), 30), (0, 2))
    labels[-1, -1] = 99
    image = np.random.default_rng(0).random(labels.shape)
    image[labels == 4] = np.nan
    graph = wavecut.region_graph(image, labels)
    found, lengths = graph.table(GROUPS), graph.to_scipy().toarray()
    lengths[-1, -1] = 1
    for (scale, rounds), name in itertools.product(ROUNDS.items(), ("mean_1", "perimeter")):
        weights = np.linalg.matrix_power(lengths / lengths.sum(axis=1, keepdims=True), rounds)
        own = found[name]
        expected = weights @ np.nan_to_num(own) / (weights @ np.isfinite(own))
        np.testing.assert_allclose(found[f"{scale}_{name}"], expected)
        np.testing.assert_allclose(found[f"above_{scale}_{name}"], own - expected, atol=1e-9)


@pytest.mark.parametrize("seed", range(12))
def test_tiles_add_up_to_the_whole(seed):
    """Whole numbers give the very same table, even from tiles of one pixel."""
    rng, labels = np.random.default_rng(seed), blobs((37, 45), seed) * 10 ** (12 * (seed % 2))
    labels = labels.astype(np.uint64) + np.uint64(2**63 * (seed == 3))
    labels[:9, :9] = 0
    image = rng.integers(60_000, size=(37, 45, 2)).astype(np.uint16)
    image = image if seed < 8 else image / 7 + 1e6
    image = np.ma.masked_where(rng.random(image.shape) < 0.3 * (seed % 3), image)
    rows, columns = (sorted({0, n, *rng.integers(n, size=7)}) for n in labels.shape)
    keys = totals_for(ADDITIVE)
    gatherer = Gatherer(keys)
    for spans in itertools.product(itertools.pairwise(rows), itertools.pairwise(columns)):
        place = tuple(slice(*span) for span in spans)
        corner = spans[0][0], spans[1][0]
        gatherer.add(
            measure_tile(as_values(image[place], 2), labels[place], keys, Description(), corner)
        )
    found = table_of(gatherer.totals(), ADDITIVE, labels.shape, Description())
    whole = table(image, labels, ADDITIVE)
    assert list(found) == list(whole)
    assert found["label"].tolist() == whole["label"].tolist()
    for name, column in whole.items():
        np.testing.assert_allclose(found[name], column, 0, 1e-5 * (seed >= 8), err_msg=name)


@pytest.mark.parametrize(
    "labels", [np.zeros((4, 5), int), np.ones((1, 1), int), np.eye(3, dtype=int)]
)
@pytest.mark.parametrize("shape", [(), (2,)])
def test_the_smallest_cases_have_finite_columns(labels, shape):
    labels = np.broadcast_to(labels, (*shape, *labels.shape))
    found = table(np.zeros((*labels.shape, 2)), labels)
    assert {column.shape for column in found.values()} == {(labels.max(),)}
    assert np.isfinite([*found.values()]).all()


def test_groups_choose_the_columns_and_share_no_memory(photo):
    graph = wavecut.region_graph(photo, patches(photo.shape[:2], 9))
    everything = graph.table(GROUPS)
    assert list(graph.table()) == list(graph.table(["shape", "intensity"]))
    assert list(graph.table([])) == ["label"]
    assert not {"area", "centroid_x"} & {*graph.table(["intensity", "texture", "context"])}
    for group in GROUPS:
        for name, column in pickle.loads(pickle.dumps(graph)).table(group).items():
            assert np.array_equal(column, everything[name])
    everything["label"][:] = 0
    assert graph.ids.all()


def test_bad_arguments_are_named():
    graph = wavecut.region_graph([[1, 2]], [[1, 2]])
    with pytest.raises(ValueError, match=r"group of columns must be one of .* not 'colour'"):
        graph.table(["shape", "colour"])
    for spacing in ([1], [1, 0], [1, np.nan]):
        with pytest.raises(ValueError, match="spacing"):
            wavecut.region_graph([[1, 2]], [[1, 2]], spacing=spacing)
    for marks, cause in (([[1]], "shape"), ([[1, -1]], "negative"), ([[1, 0.5]], "whole")):
        with pytest.raises(ValueError, match=f"marks.*{cause}"):
            graph.vote(marks)


@pytest.mark.parametrize(
    ("given", "endings"),
    [
        (("red", "near infrared"), ["red", "near infrared"]),
        (("", "nir"), ["1", "nir"]),
        (("DAPI", "dapi"), ["1_DAPI", "2_dapi"]),
        (("2", "1"), ["1_2", "2_1"]),
        (("y", ""), ["1_y", "2"]),
    ],
)
def test_band_names_end_the_columns_and_never_clash(given, endings):
    image = described(np.array([[[3, 5]]]), Description((1, 1), band_names=given))
    found = wavecut.region_graph(image, [[1]]).table()
    assert [found[f"min_{ending}"][0] for ending in endings] == [3, 5]
    assert [found[name][0] for name in ("mean_1", "mean_2", "min_y")] == [3, 5, 0]


def test_a_file_s_voxel_size_gives_columns_with_its_unit(tmp_path):
    labels = blobs((9, 20, 25))
    sizes = {"PhysicalSizeZ": 2.0, "PhysicalSizeY": 0.5, "PhysicalSizeX": 0.5, "axes": "ZYX"}
    tifffile.imwrite(tmp_path / "cells.ome.tif", labels.astype(np.uint16), metadata=sizes)
    image = wavecut.read_image(tmp_path / "cells.ome.tif")
    found, pixels = wavecut.region_graph(image, labels).table(), table(labels, labels)
    scaled = table(labels, labels, spacing=(2, 0.5, 0.5))
    for name, unit in (("area", "um3"), ("surface_area", "um2"), ("axis_major_length", "um")):
        np.testing.assert_allclose(found[f"{name}_{unit}"], scaled[name])
        np.testing.assert_allclose(found[name], pixels[name])
    np.testing.assert_allclose(found["compactness"], scaled["compactness"])
    assert "area_um3" not in wavecut.region_graph(image, labels, spacing=(1, 1, 1)).table()


def map_table(path, labels, crs, transform):
    height, width = labels.shape
    with rasterio.open(path, "w", "GTiff", width, height, 1, crs, transform, "uint8") as file:
        file.write(labels.astype(np.uint8), 1)
    return wavecut.region_graph(wavecut.read_image(path), labels).table()


def test_a_map_in_feet_is_measured_in_metres_too(tmp_path):
    transform, foot = rasterio.Affine(2, 0, 1000, 0, -3, 5000), 1200 / 3937
    found = map_table(tmp_path / "map.tif", np.ones((11, 21), int), "EPSG:2263", transform)
    expected = {"map_x": 1021, "map_y": 4983.5, "area": 231}
    expected |= {"area_m2": 231 * 6 * foot**2, "perimeter_m": (2 * 30 + 2 * 40) * foot}
    assert {name: found[name][0] for name in expected} == pytest.approx(expected)


def test_a_map_in_degrees_is_measured_on_the_ellipsoid(tmp_path):
    """The oracle is a projection of equal area whose meridians and parallels are straight."""
    from rasterio.warp import transform

    grid, labels = rasterio.Affine(0.1, 0, 10, 0, -0.1, 70), np.ones((201, 201), int)
    found = map_table(tmp_path / "map.tif", labels, "EPSG:4326", grid)
    width, height = np.ptp(transform("EPSG:4326", "EPSG:6933", [10, 30.1], [70, 49.9]), axis=1)
    assert found["area_m2"] == found["map_area"] == pytest.approx([width * height], rel=1e-6)
    assert found["axis_minor_length_m"] / found["axis_major_length_m"] == pytest.approx(0.5, 0.01)


@pytest.mark.parametrize("kind", ["dask", "dask labels", "files", "lazy labels"])
def test_a_graph_by_tiles_is_the_graph_in_memory(kind, tmp_path, monkeypatch, photo):
    da = pytest.importorskip("dask.array")
    monkeypatch.setattr("wavecut.superpixel.tiled.plan.SIDE", 128)
    tifffile.imwrite(tmp_path / "image.tif", photo, tile=(64, 64))
    image, labels = wavecut.open_image(tmp_path / "image.tif"), blobs(photo.shape[:2])
    lazy = da.from_array(labels, 90)
    if kind == "files":
        wavecut.write_labels(tmp_path / "labels.tif", labels)
        lazy = wavecut.open_image(tmp_path / "labels.tif")
    elif kind == "lazy labels":
        labels = np.asarray(lazy := wavecut.superpixels(image, 200))
    else:
        image = da.from_array(photo, (70, 110, 3)) if kind == "dask" else photo
    found, whole = wavecut.region_graph(image, lazy), wavecut.region_graph(photo, labels)
    for name in ("ids", "areas", "means", "centroids", "boxes", "edges", "border_lengths"):
        assert np.array_equal(getattr(found, name), getattr(whole, name))
    np.testing.assert_equal(found.table(ADDITIVE), whole.table(ADDITIVE))
    marks = np.ma.masked_equal(patches(labels.shape, 20) % 4, 1)
    assert np.array_equal(found.vote(marks), whole.vote(marks))
    assert np.array_equal(found.paint(found.ids), labels)
    with pytest.raises(ValueError, match="quantiles do not add up"):
        found.table("quantiles")


def test_a_volume_in_dask_is_measured_whole():
    labels = blobs((7, 12, 15))
    lazy = pytest.importorskip("dask.array").from_array(labels, 5)
    np.testing.assert_equal(table(lazy, lazy), table(labels, labels))


@pytest.mark.parametrize("shape", [(40, 51), (7, 12, 15)])
def test_a_vote_is_the_commonest_mark(shape):
    rng, labels = np.random.default_rng(0), blobs(shape)
    marks = rng.integers(1, 4, shape) * (rng.random(shape) < 0.1)
    graph = wavecut.region_graph(labels, labels, channel_axis=None)
    counts = np.array([np.bincount(marks[labels == label], minlength=4)[1:] for label in graph.ids])
    expected = np.where(counts.any(axis=1), counts.argmax(axis=1) + 1, 0)
    assert np.array_equal(graph.vote(marks), expected)
    assert np.array_equal(
        graph.vote(np.ma.masked_equal(marks * 10**9 + 7 * (marks == 0), 7)), expected * 10**9
    )
    assert not graph.vote(np.zeros(shape)).any()


SQUARES = np.arange(6).reshape(2, 3).repeat(10, 0).repeat(10, 1)
DOTS = np.zeros(SQUARES.shape, np.uint8)
DOTS[15, 15], DOTS[15, 25] = 2, 1
MARKS = {
    "floats": DOTS.astype(float),
    "a list": DOTS.tolist(),
    "NaN": np.where(DOTS, DOTS, np.nan),
    "masked": np.ma.masked_equal(np.where(DOTS, DOTS, -9.0), -9),
    "nodata": xarray.DataArray(np.where(DOTS, DOTS, 255), attrs={"_FillValue": 255}),
    "a first band": xarray.DataArray(DOTS[None], dims=("band", "y", "x")),
    "a last band": DOTS[..., None],
    "lazy": da.from_array(DOTS, 8),
}


@pytest.fixture(params=["whole", "lazy image", "lazy labels"])
def squares(request):
    image, labels = np.ones(SQUARES.shape), SQUARES
    image = da.from_array(image, 7) if request.param == "lazy image" else image
    labels = da.from_array(labels, 7) if request.param == "lazy labels" else labels
    return wavecut.region_graph(image, labels)


@pytest.mark.parametrize("kind", MARKS)
def test_marks_as_other_libraries_give_them(squares, kind):
    assert squares.vote(MARKS[kind]).tolist() == [0, 0, 0, 2, 1]


def test_boolean_marks_and_wrong_ones(squares):
    assert squares.vote(DOTS > 0).tolist() == [0, 0, 0, 1, 1]
    wrong = {
        "number the classes from 1": DOTS - 1.0,
        "whole numbers": DOTS / 4,
        "below 2": DOTS * 1e19,
        "has shape": np.dstack([DOTS] * 3),
    }
    for message, marks in wrong.items():
        with pytest.raises(ValueError, match=message):
            squares.vote(marks)


@pytest.mark.parametrize("step", [1, 5])
@pytest.mark.parametrize("kind", ["masked", "NaN", "nodata"])
def test_pooling_leaves_out_what_is_missing(squares, kind, step):
    rng = np.random.default_rng(0)
    cells = np.ma.masked_less(rng.random((20 // step, 30 // step, 2)), 0.3)
    cells[-10 // step :, -10 // step :, 0] = np.ma.masked
    given = {
        "masked": cells,
        "NaN": cells.filled(np.nan),
        "nodata": xarray.DataArray(cells.filled(-9999), attrs={"nodata": -9999}),
    }
    pixels = cells.repeat(step, 0).repeat(step, 1)
    expected = [pixels[label == SQUARES].mean(0).filled(np.nan) for label in range(1, 6)]
    np.testing.assert_allclose(squares.pool(given[kind]), expected)


@pytest.mark.parametrize("wrap", [np.asarray, da.from_array, xarray.DataArray])
def test_the_mean_of_booleans_is_a_share(wrap):
    graph = wavecut.region_graph(wrap(DOTS > 0), SQUARES)
    assert graph.table()["max_1"].tolist() == [0, 0, 0, 1, 1]
    for shares in (graph.means[:, 0], graph.pool(DOTS > 0)):
        assert shares.tolist() == [0, 0, 0, 0.01, 0.01]


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("names", [["nir"], ["rouge é", "nir"]])
@pytest.mark.parametrize("order", [("band", "y", "x"), ("y", "x", "band")])
def test_an_xarray_s_band_names_and_map_reach_the_table(order, names, lazy):
    values = np.random.default_rng(0).random((len(names), 20, 30))
    places = {"band": names, "y": 4995.0 - 10 * np.arange(20), "x": 105.0 + 10 * np.arange(30)}
    image = xarray.DataArray(values, places, attrs={"crs": "EPSG:32633"}).transpose(*order)
    found = wavecut.region_graph(image.chunk(8) if lazy else image, SQUARES).table()
    np.testing.assert_allclose(found["mean_nir"], ndimage.mean(values[-1], SQUARES, range(1, 6)))
    assert [found[name][0] for name in ("map_x", "map_y", "area_m2")] == [250, 4950, 10_000]


def test_an_xarray_s_voxel_size_reaches_the_table():
    steps = {"z": 2.0, "y": 0.5, "x": 0.5}
    places = [(axis, step * np.arange(4), {"units": "micron"}) for axis, step in steps.items()]
    stack = xarray.DataArray(np.ones((4, 4, 4)), places)
    assert wavecut.region_graph(stack, np.ones((4, 4, 4), int)).table()["area_um3"] == [32]
