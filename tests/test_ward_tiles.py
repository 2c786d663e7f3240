"""Ward's regions by tiles, and visiting tiles. The tiles are made small, so that images have many."""

import csv

import dask
import dask.array as da
import distributed
import numpy as np
import pytest
import rasterio
import tifffile
import xarray
from helpers import asa, assert_partition, command, contents, islands, painted, patches
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from skimage import data

import wavecut
from wavecut.app.batch import large
from wavecut.superpixel.tiled import plan
from wavecut.superpixel.tiled.visiting import LabelledTiles


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(plan, "SIDE", 128)


def tiled(image, chunks=200, **options):
    return wavecut.segment(da.from_array(image, chunks), **options).compute()


def unexplained(image, labels):
    graph = wavecut.region_graph(image, labels)
    return ((image - graph.paint(graph.means)) ** 2).mean()


@pytest.fixture(scope="module")
def scene():
    """Stained tissue with a flat corner, so that regions are dense in some tiles and not in others."""
    image = np.tile(data.immunohistochemistry()[:500, :470], (2, 2, 1))
    image[400:, 300:] = 128
    return image


@settings(max_examples=30)
@given(st.data())
def test_counts_are_exact_and_regions_connected(data):
    shape = data.draw(st.sampled_from([(1, 1), (1, 3000), (700, 2), (129, 385), (400, 530)]))
    image, mask = painted(patches(shape, 30)), None
    if blur := data.draw(st.sampled_from([0, 0, 1, 4, 40])):
        field = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), blur)
        mask = field >= np.quantile(field, data.draw(st.sampled_from([0.02, 0.5, 0.97])))
    least, most = (1, image[..., 0].size) if mask is None else (islands(mask), mask.sum())
    count = round(least * (most / least) ** data.draw(st.sampled_from([0, 0.2, 0.5, 0.8, 1])))
    assert_partition(tiled(image, n_regions=count, mask=mask), count, mask)
    assert_partition(tiled(image, threshold=1, mask=mask), least, mask)
    assert_partition(tiled(image, threshold=data.draw(st.floats(0, 0.6)), mask=mask), mask=mask)


@pytest.mark.parametrize(
    "cut",
    [{"threshold": 0.2}, {}, {"size": 300}, {"n_regions": 60}, {"size": 600, "min_size": 200}],
)
def test_tiles_give_as_many_regions_and_as_good(scene, cut):
    labels, whole = tiled(scene, **cut), wavecut.segment(scene, "ward", **cut)
    assert_partition(labels)
    assert labels.max() == pytest.approx(whole.max(), rel=0.06)
    assert unexplained(scene, labels) < 1.04 * unexplained(scene, whole)
    assert np.bincount(labels.ravel())[1:].min() >= cut.get("min_size", 1)


@pytest.mark.parametrize("cut", [{"threshold": 0.15}, {"size": 1500}])
def test_no_edge_of_a_tile_or_window_has_more_borders(cut, monkeypatch):
    monkeypatch.setattr(plan, "SIDE", 256)
    field = np.random.default_rng(0).normal(size=(1792, 1792, 3))
    image = np.uint8((128 + 300 * ndimage.gaussian_filter(field, (4, 4, 0))).clip(0, 255))

    def borders(labels):
        """On each line of a tile, against the mean."""
        shares = sum((lines[1:] != lines[:-1]).mean(axis=1) for lines in (labels, labels.T))
        return shares[256:-255].reshape(-1, 256).mean(axis=0) / shares.mean()

    leaves, regions = borders(tiled(image, threshold=0)), borders(tiled(image, **cut))
    assert regions[[-1, -1 - plan.PADDING]].max() < 1.35
    assert (regions / leaves).max() < 1.25


def test_regions_far_larger_than_a_tile_stay_whole():
    ground_truth = patches((700, 900), 5)
    labels = tiled(painted(ground_truth), min_size=300)
    assert labels.max() == 5
    assert asa(labels, ground_truth) > 0.998


def test_chunks_and_schedulers_change_nothing(photo):
    image = np.tile(photo, (2, 2, 2)).astype(np.float32)
    image[100:180, 250:400] = np.nan
    expected = tiled(image, size=400)
    assert_partition(expected, mask=np.isfinite(image[..., 0]))
    with dask.config.set(scheduler="synchronous"):
        assert np.array_equal(tiled(image, (97, 601, 1), size=400), expected)
    named = xarray.DataArray(image.transpose(2, 0, 1), dims=("band", "y", "x")).chunk(150)
    assert np.array_equal(wavecut.segment(named, size=400).compute(), expected)


@pytest.mark.parametrize("bands", [1, 2, 4, 40])
def test_any_bands_weigh_as_in_memory(bands):
    image = painted(patches((300, 400), 200), bands, noise=3).astype(np.uint16) * 9
    whole = wavecut.segment(image, "ward", threshold=0.65, channel_axis=2)
    labels = tiled(image, threshold=0.65, channel_axis=2)
    assert labels.max() == pytest.approx(whole.max(), rel=0.15)


def test_the_labels_are_lazy_and_read_the_image_once(photo):
    reads, source = [], da.from_array(photo, (100, 100, 3))
    image = source.map_blocks(lambda block: reads.append(1) or block, meta=source._meta)
    labels = wavecut.segment(image, size=500)
    assert (reads, labels.chunks, labels.dtype) == ([], source.chunks[:2], np.int32)
    labels.compute()
    assert len(reads) == source.npartitions


def test_what_cannot_be_tiled_is_loaded_or_refused(photo, tmp_path):
    volume = painted(patches((20, 30, 40), 5), 1)[..., 0]
    for image, options in ((photo, {"method": "color"}), (volume, {"channel_axis": None})):
        labels = wavecut.segment(da.from_array(image), **options)
        assert np.array_equal(labels, wavecut.segment(image, **options))
    tifffile.imwrite(tmp_path / "a.tif", photo, tile=(64, 64))
    for options, message in (
        ({"method": "learned"}, "method='learned' cannot be tiled"),
        ({"n_segments": 9}, "n_segments cannot be tiled"),
        ({"n_regions": 10**6}, "n_regions must be from 1 to 60000"),
        ({"n_regions": 50, "min_size": 5000}, "regions of min_size"),
        ({"device": "cuda"}, "GPU"),
    ):
        with pytest.raises(ValueError, match=message):
            wavecut.segment(wavecut.open_image(tmp_path / "a.tif"), **options)


@pytest.fixture
def geotiff(tmp_path, scene, monkeypatch):
    monkeypatch.setattr(plan, "SIDE", 256)
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 4e6)}
    path = tmp_path / "map.tif"
    with rasterio.open(path, "w", "GTiff", 530, 450, 3, dtype="uint8", tiled=True, **place) as file:
        file.write(np.moveaxis(scene[:450, :530], -1, 0))
    return path


def test_a_file_gives_the_labels_of_its_array_on_threads_and_on_a_cluster(geotiff, scene):
    expected = tiled(scene[:450, :530], size=400)
    labels = wavecut.segment(wavecut.open_image(geotiff), size=400, threads=3)
    assert labels.count == expected.max()
    assert np.array_equal(labels, expected)
    options = {
        "processes": False,
        "protocol": "tcp",
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.Client(n_workers=2, **options) as client:
        labels = wavecut.segment(wavecut.open_image(geotiff, client=client), size=400)
        assert np.array_equal(labels, expected)
        assert np.array_equal(tiled(scene[:450, :530], size=400), expected)


def test_the_command_segments_a_large_map_by_tiles(geotiff, scene, tmp_path, monkeypatch):
    monkeypatch.setattr(large, "LEAST_PIXELS", 1000)
    for threads in (1, 3):
        command(
            "segment",
            geotiff,
            "--min-size",
            99,
            "--threads",
            threads,
            "-o",
            tmp_path / str(threads),
        )
    out, expected = tmp_path / "1", tiled(scene[:450, :530], min_size=99)
    assert np.array_equal(wavecut.read_labels(out / "labels/map.tif"), expected)
    rows = csv.DictReader((out / "regions.csv").read_text().splitlines())
    assert [int(row["area"]) for row in rows] == np.bincount(expected.ravel())[1:].tolist()
    assert contents(out / "labels") == contents(tmp_path / "3/labels")
    command("segment", geotiff, "--method", "color", "-o", tmp_path / "whole")
    whole = wavecut.segment(wavecut.read_image(geotiff), "color")
    assert np.array_equal(wavecut.read_labels(tmp_path / "whole/labels/map.tif"), whole)


@pytest.mark.parametrize("image_kind", ["array", "dask", "file"])
@pytest.mark.parametrize("label_kind", ["array", "dask", "file", "tiled"])
def test_any_lazy_pair_is_visited_once_and_in_order(geotiff, tmp_path, image_kind, label_kind):
    array, file = np.asarray(wavecut.read_image(geotiff)), wavecut.open_image(geotiff)
    lazy = wavecut.segment(file)
    wavecut.write_labels(tmp_path / "labels.tif", lazy)
    expected = np.asarray(lazy)
    image = {"array": array, "dask": da.from_array(array, (99, 301, 1)), "file": file}[image_kind]
    labels = {
        "array": expected,
        "dask": wavecut.segment(da.from_array(array, 170)),
        "file": wavecut.open_image(tmp_path / "labels.tif"),
        "tiled": lazy,
    }[label_kind]
    if image_kind == label_kind == "array":
        labels = xarray.DataArray(expected).chunk(100)
    tiles = []
    LabelledTiles(image, labels).visit(lambda tile: tile, tiles.append)
    corners = [(tile.window.rows.start, tile.window.columns.start) for tile in tiles]
    assert corners == [(y, x) for y in (0, 256) for x in (0, 256)]
    for window, own, values in tiles:
        assert np.array_equal(own, expected[window.slices])
        assert np.array_equal(values.values, array[window.slices])
