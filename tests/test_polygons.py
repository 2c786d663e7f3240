"""Polygons against Shapely and rasterio."""

import gc

import numpy as np
import pytest
import rasterio.features
import shapely
import tifffile
from helpers import patches
from rasterio import Affine
from scipy import ndimage
from shapely.geometry import shape
from skimage import measure

import wavecut
from wavecut.core.description import Description, Georeference
from wavecut.vector import strips

NORTH_UP = Affine(10, 0, 500_000, 0, -10, 4_100_000)
TRANSFORMS = [NORTH_UP, Affine.scale(0.3, 0.7), Affine(8, 6, 500_000.1, 6, -8, 4_100_000.7)]


def awkward(seed):
    """Noise, blobs in blobs or ragged cells: holes, pieces and corners that touch, of any size."""
    rng = np.random.default_rng(seed)
    size = tuple(rng.integers(1, 48, 2))
    if seed % 3 == 0:
        count = rng.integers(2, 5)
        return rng.choice(count, size, p=rng.dirichlet([2] * count)) + seed % 2
    if seed % 3 == 1:
        field = ndimage.gaussian_filter(rng.normal(size=size), rng.uniform(0.7, 3))
        return np.digitize(field, np.quantile(field, np.sort(rng.random(4)))) * 7
    labels = patches(size, rng.integers(1, 25), seed)
    return np.where(rng.random(size) < 0.04, rng.integers(0, 4, size), labels)


def ids_of(labels):
    return np.unique(labels[labels != 0])


def shapes_of(labels, **keywords):
    return np.array([shape(each) for each in wavecut.polygons(labels, **keywords)], object)


def rings_of(geometry):
    return [len(piece.interiors) for piece in shapely.get_parts(geometry)]


def assert_valid_coverage(shapes):
    assert set(shapely.is_valid_reason(shapes)) <= {"Valid Geometry"}
    assert shapely.coverage_is_valid(shapes)
    for piece in shapely.get_parts(shapes):
        assert piece.exterior.is_ccw
        assert not any(hole.is_ccw for hole in piece.interiors)


def burnt(shapes, labels, transform=None):
    pairs = list(zip(shapes, ids_of(labels), strict=True))
    if not pairs:
        return np.zeros_like(labels)
    return rasterio.features.rasterize(pairs, labels.shape, transform=transform or Affine.scale(1))


@pytest.mark.parametrize("seed", range(90))
def test_polygons_are_valid_and_are_their_pixels(seed):
    labels = awkward(seed)
    shapes = shapes_of(labels)
    assert_valid_coverage(shapes)
    assert np.array_equal(burnt(shapes, labels), labels)
    for geometry, label in zip(shapes, ids_of(labels), strict=True):
        pieces = measure.label(labels == label, connectivity=1).max()
        assert geometry.area == (labels == label).sum()
        assert shapely.get_num_geometries(geometry) == pieces
        assert geometry.geom_type == ("Polygon" if pieces == 1 else "MultiPolygon")


def test_every_pattern_of_a_small_image():
    patterns = (np.arange(2**16)[:, None] >> np.arange(16) & 1).reshape(256, 256, 4, 4)
    numbered = patterns * np.arange(2**16).reshape(256, 256, 1, 1)
    labels = numbered.transpose(0, 2, 1, 3).reshape(1024, 1024)[::-1]
    shapes = shapes_of(labels)
    assert shapely.is_valid(shapes).all()
    assert np.array_equal(shapely.area(shapes), patterns.sum(axis=(2, 3)).ravel()[1:])


def test_a_hole_that_touches_the_outside_at_a_corner_is_a_ring_of_its_own():
    (geometry,) = wavecut.polygons([[1, 1, 0], [1, 0, 1], [1, 1, 1]])
    outer, hole = geometry["coordinates"]
    assert outer == ((0, 0), (2, 0), (2, 1), (3, 1), (3, 3), (0, 3), (0, 0))
    assert set(hole) == {(1, 1), (2, 1), (2, 2), (1, 2)}


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("seed", range(6))
def test_on_a_map(seed, transform):
    labels = awkward(seed)
    like = Description(labels.shape, georeference=Georeference(transform[:6]))
    shapes = shapes_of(labels, like=like)
    assert_valid_coverage(shapes)
    assert np.array_equal(burnt(shapes, labels, transform), labels)


@pytest.mark.parametrize("tolerance", [0.5, 1, 2.5, 1000])
@pytest.mark.parametrize("seed", range(45))
def test_simplifying_keeps_the_topology(seed, tolerance):
    labels = awkward(seed) + 1
    exact, simple = shapes_of(labels), shapes_of(labels, simplify=tolerance)
    assert_valid_coverage(simple)
    assert shapely.area(simple).sum() == labels.size
    assert shapely.union_all(simple).equals(shapely.box(0, 0, *labels.shape[::-1]))
    assert list(map(rings_of, simple)) == list(map(rings_of, exact))
    moved = shapely.hausdorff_distance(shapely.boundary(exact), shapely.boundary(simple))
    assert moved.max() <= tolerance + 1e-9


@pytest.mark.parametrize("seed", range(15))
def test_no_region_is_simplified_like_any_other(seed):
    labels = awkward(seed)
    filled = wavecut.polygons(np.where(labels, labels, 10**6), simplify=2)
    assert wavecut.polygons(labels, simplify=2) == filled[: len(ids_of(labels))]


def test_simplifying_takes_out_the_steps():
    labels = patches((300, 300), 30)
    exact, simple = shapes_of(labels), shapes_of(labels, simplify=1.5)
    assert shapely.get_num_coordinates(simple).mean() < 8
    assert shapely.get_num_coordinates(exact).mean() > 80


@pytest.mark.parametrize("tolerance", [0, 1, 3.5])
@pytest.mark.parametrize("seed", range(18))
def test_tiles_leave_no_mark(seed, tolerance, monkeypatch):
    da = pytest.importorskip("dask.array")
    labels = awkward(seed) if seed % 2 else patches((150, 30), 200, seed) * 1000
    whole = wavecut.polygons(labels, simplify=tolerance)
    monkeypatch.setattr(strips, "SIDE", 3 + seed)
    assert wavecut.polygons(da.from_array(labels, (23, 17)), simplify=tolerance) == whole
    monkeypatch.setattr(strips, "fits", lambda _: False)
    assert wavecut.polygons(labels, simplify=tolerance) == whole


def test_only_the_rows_of_unfinished_labels_are_held(monkeypatch):
    heights, trace = [], strips.trace
    monkeypatch.setattr(strips, "SIDE", 32)
    monkeypatch.setattr(strips, "fits", lambda _: False)
    monkeypatch.setattr(
        strips, "trace", lambda *given: heights.append(given[0].runs.shape[0]) or trace(*given)
    )
    labels = patches((3000, 40), 2000)
    assert len(wavecut.polygons(labels)) == len(ids_of(labels))
    assert max(heights) < 100


def test_labels_of_a_large_image_and_in_a_large_file(tmp_path, photo, monkeypatch):
    monkeypatch.setattr(strips, "SIDE", 64)
    tifffile.imwrite(tmp_path / "scene.tif", photo, tile=(64, 64))
    labels = wavecut.superpixels(wavecut.open_image(tmp_path / "scene.tif"), 60)
    wavecut.write_labels(tmp_path / "labels.tif", labels)
    whole = wavecut.polygons(np.asarray(labels))
    assert len(whole) == 60
    assert wavecut.polygons(labels) == whole
    assert wavecut.polygons(wavecut.open_image(tmp_path / "labels.tif")) == whole


def test_other_kinds_of_labels():
    assert wavecut.polygons(np.zeros((3, 4), int)) == []
    assert wavecut.polygons([[True, False]]) == wavecut.polygons(
        np.ma.masked_equal([[2**40, 5]], 5)
    )
    first, second = shapes_of(np.array([[2**64 - 1, 2**64 - 2]], np.uint64))
    assert (first.bounds, second.bounds) == ((1, 0, 2, 1), (0, 0, 1, 1))


@pytest.mark.parametrize(
    ("labels", "keywords", "message"),
    [
        (np.ones((2, 3, 4), int), {}, "two axes"),
        ("labels.png", {}, "not a path"),
        ([[1, -1]], {}, "negative"),
        ([[1.5]], {}, "whole numbers"),
        ([[1]], {"simplify": -1}, "simplify must be"),
        ([[1]], {"simplify": np.nan}, "simplify must be"),
        ([[1]], {"like": np.ones((4, 5, 3))}, "shape"),
    ],
)
def test_bad_input(labels, keywords, message):
    with pytest.raises((ValueError, TypeError), match=message):
        wavecut.polygons(labels, **keywords)


def test_the_garbage_collector_is_left_as_it_was():
    for switch, is_enabled in ((gc.disable, False), (gc.enable, True)):
        switch()
        wavecut.polygons([[1, 2]])
        assert gc.isenabled() == is_enabled
