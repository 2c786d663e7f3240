"""Large files by windows, here and on a cluster. GDAL and xarray write the inputs and read the results."""

import csv
import os
import signal
import threading
import time

import dask.array as da
import distributed
import numpy as np
import pytest
import rasterio
import tifffile
import xarray
import zarr
from helpers import assert_partition, command, contents
from PIL import Image

import wavecut
from wavecut.app.batch import large

PLACE = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 500_000, 0, -10, 4_000_000)}


@pytest.fixture(autouse=True)
def windowed(monkeypatch):
    monkeypatch.setattr(large, "LEAST_PIXELS", 100_000)
    monkeypatch.setattr("wavecut.superpixel.tiled.plan.SIDE", 256)


@pytest.fixture(scope="module")
def scene(photo):
    """Three bands of 12 bits, with a corner and a thin line of nodata."""
    values = np.tile(photo, (4, 3, 1))[:700, :830].astype(np.uint16) * 16 + 1
    values[:300, :270] = values[:, 500] = 9999
    return values


def geotiff(path, values, mask=None, **options):
    options = (
        {"tiled": True, "blockxsize": 128, "blockysize": 128, "compress": "deflate"}
        | PLACE
        | options
    )
    with rasterio.open(
        path, "w", "GTiff", *values.shape[1::-1], values.shape[2], dtype=values.dtype, **options
    ) as file:
        file.write(values.transpose(2, 0, 1))
        if mask is not None:
            file.write_mask(mask)
    return path


@pytest.mark.parametrize(
    "options",
    [
        {"nodata": 9999, "sparse_ok": True},
        {
            "nodata": 9999,
            "interleave": "band",
            "compress": "lzw",
            "predictor": 2,
            "endianness": "big",
        },
        {"tiled": False, "blockysize": 7, "compress": None},
        {"mask": True, "bigtiff": "yes"},
        {"bytes": True, "compress": "jpeg", "photometric": "ycbcr"},
        {"bytes": True, "alpha": "yes", "photometric": "rgb"},
    ],
    ids=str,
)
def test_a_window_is_a_part_of_the_whole(tmp_path, scene, options):
    options, valid = dict(options), scene[..., 0] != 9999
    values = (scene >> 4).astype(np.uint8) if options.pop("bytes", False) else scene
    values = np.dstack([values, valid * np.uint8(255)]) if "alpha" in options else values
    path = geotiff(
        tmp_path / "scene.tif", values, valid if options.pop("mask", False) else None, **options
    )
    image, whole = wavecut.open_image(path), wavecut.read_image(path)
    assert (image.shape, image.maskable) == (whole.shape, np.ma.isMaskedArray(whole))
    for window in (np.s_[:, :], np.s_[120:391, 255:829], np.s_[699:, :1]):
        assert image.read(*window).tolist() == whole[window].tolist()


def test_jpeg_in_ycbcr_differs_from_gdals_only_as_decoders_do(tmp_path, photo):
    path = geotiff(tmp_path / "scene.tif", photo, compress="jpeg", photometric="ycbcr")
    with rasterio.open(path) as file:
        assert (
            np.abs(wavecut.read_image(path) - file.read().transpose(1, 2, 0).astype(int)).mean() < 1
        )


def test_a_geotiff_goes_by_windows_to_a_geotiff_and_a_table(tmp_path, scene):
    path = geotiff(tmp_path / "scene.tif", scene, nodata=9999)
    command("superpixels", path, "--size", 300, "-o", out := tmp_path / "out")
    with rasterio.open(out / "labels/scene.tif") as file:
        assert (file.crs, file.transform, file.nodata) == (*PLACE.values(), 0)
        assert file.block_shapes == [(256, 256)]
        labels = file.read(1).astype(np.int32)
    valid = scene[..., 0] != 9999
    assert_partition(labels, round(valid.sum() / 300), valid)
    lazy = wavecut.superpixels(da.from_array(scene, 333), size=300, mask=valid, color=False)
    assert np.array_equal(labels, lazy.compute())
    rows = list(csv.reader((out / "regions.csv").read_text().splitlines()))[1:]
    table, graph = np.array([row[1:13] for row in rows], float), wavecut.region_graph(scene, labels)
    expected = (
        graph.ids,
        graph.areas,
        graph.areas / valid.size,
        graph.boxes - [0, 0, 1, 1],
        graph.centroids,
        graph.means,
    )
    assert table == pytest.approx(np.column_stack(expected), abs=0.006)
    overlay = np.asarray(Image.open(out / "overlays/scene.jpg")).astype(int)
    assert np.abs(overlay - wavecut.overlay(wavecut.read_image(path), labels)).mean() < 12
    assert "1 already done" in command("superpixels", path, "--size", 300, "-o", out)


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_an_xarray_store_keeps_its_coordinates(tmp_path, scene, version, dtype):
    coordinates = {
        "y": np.arange(700) * -10.0,
        "x": np.arange(830) * 10.0,
        "band": [1, 2, 3],
        "spatial_ref": 0,
    }
    source = xarray.Dataset(
        {"light": (("band", "y", "x"), scene.transpose(2, 0, 1).astype(dtype))}, coordinates
    )
    source.spatial_ref.attrs["crs_wkt"] = "some projection"
    (tmp_path / "in").mkdir()
    source.to_zarr(
        tmp_path / "in/scene.zarr", zarr_format=version, encoding={"light": {"_FillValue": 9999}}
    )
    command("superpixels", tmp_path / "in", "-n", 90, "-o", out := tmp_path / "out")
    result = xarray.open_zarr(out / "labels/scene.zarr", consolidated=False)
    assert_partition(result.labels.values, 90, scene[..., 0] != 9999)
    assert result.labels.coords.to_dataset().identical(source.drop_vars(["light", "band"]))
    assert np.array_equal(wavecut.read_labels(out / "labels/scene.zarr"), result.labels)


def test_bare_and_ome_stores(tmp_path, scene):
    zarr.create_array(tmp_path / "bare.zarr", data=scene, chunks=(100, 100, 3))
    group = zarr.create_group(tmp_path / "ome.zarr", zarr_format=2)
    group.create_array("0", data=scene.transpose(2, 0, 1)[None, :, None])
    group.attrs["multiscales"] = [
        {"axes": [{"name": name} for name in "tczyx"], "datasets": [{"path": "0"}]}
    ]
    command("superpixels", *tmp_path.glob("*.zarr"), "-o", out := tmp_path / "out")
    for name, color in (("bare", True), ("ome", False)):
        assert np.array_equal(
            zarr.open_array(out / f"labels/{name}.zarr")[...],
            wavecut.superpixels(da.from_array(scene), color=color).compute(),
        )
    zarr.open_array(tmp_path / "bare.zarr")[0, 0] = 7
    assert "1 changed" in command("superpixels", tmp_path / "bare.zarr", "-o", out)
    assert not list(out.rglob("*.part"))


def test_the_library_reads_and_writes_by_windows(tmp_path, scene):
    path = geotiff(tmp_path / "scene.tif", scene)
    labels = wavecut.superpixels(wavecut.open_image(path), 70_000)
    for name in ("labels.tif", "labels.zarr"):
        wavecut.write_labels(tmp_path / name, labels, like=path)
        assert np.array_equal(wavecut.read_labels(tmp_path / name), np.asarray(labels))
    assert sum(labels.map(lambda _, tile: tile.size)) == 700 * 830
    (tmp_path / "mine.zarr").mkdir()
    for name, message in (("mine.zarr", "not a Zarr store"), ("scene.tif", "replace their image")):
        with pytest.raises(ValueError, match=message):
            wavecut.write_labels(tmp_path / name, labels, like=path)
    with pytest.raises(TypeError, match="work by tiles"):
        wavecut.hierarchy(wavecut.open_image(path))


def test_options_that_cannot_be_tiled(tmp_path, scene, monkeypatch):
    path = geotiff(tmp_path / "scene.tif", scene)
    command("superpixels", path, "--texture", "auto", "-o", tmp_path / "whole")
    monkeypatch.setattr("wavecut.core.checks.MOST_PIXELS", 100_000)
    assert "texture cannot be tiled" in command(
        "superpixels", path, "--texture", "auto", "-o", tmp_path / "out", status=1
    )


def test_a_damaged_tile_fails_its_raster_alone(tmp_path, scene, photo):
    path = geotiff(tmp_path / "scene.tif", scene)
    with tifffile.TiffFile(path) as tiff:
        offset = tiff.pages.first.dataoffsets[20]
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(bytes(200))
    Image.fromarray(photo).save(tmp_path / "fine.png")
    said = command("superpixels", path, tmp_path / "fine.png", "-o", tmp_path / "out", status=1)
    assert f"cannot read {path}" in said
    assert list(contents(tmp_path / "out/labels")) == ["fine.png"]


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=50
    ) as cluster:
        yield cluster


def kill_a_worker(cluster, task):
    """On a thread: kill the first worker that holds the result of such a task."""
    killed = []

    def watch():
        deadline = time.monotonic() + 60
        while not killed and time.monotonic() < deadline:
            for worker in list(cluster.scheduler.workers.values()):
                if not killed and any(task in str(each.key) for each in list(worker.has_what)):
                    nanny = next(
                        each
                        for each in cluster.workers.values()
                        if each.worker_address == worker.address
                    )
                    os.kill(nanny.pid, signal.SIGKILL)
                    killed.append(worker.address)
            time.sleep(0.001)

    threading.Thread(target=watch, daemon=True).start()
    return killed


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("call", [["superpixels"], ["segment", "--method", "ward"]])
def test_a_cluster_gives_the_same_files_though_a_worker_is_killed(
    tmp_path, cluster, scene, photo, call
):
    (photos := tmp_path / "in").mkdir()
    geotiff(photos / "scene.tif", scene, nodata=9999)
    zarr.create_array(photos / "store.zarr", data=scene, chunks=(100, 100, 3))
    for number in range(6):
        Image.fromarray(photo[number:]).save(photos / f"{number}.png")
    command(*call, photos, "--size", 60, "-o", tmp_path / "local")
    killed = kill_a_worker(cluster, "_call")
    command(
        *call,
        photos,
        "--size",
        60,
        "-o",
        tmp_path / "out",
        "--scheduler",
        cluster.scheduler_address,
    )
    assert killed
    assert contents(tmp_path / "out") == contents(tmp_path / "local")


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_a_dask_array_on_a_cluster(cluster, scene):
    expected = wavecut.superpixels(da.from_array(scene), size=200).compute()
    with distributed.Client(cluster) as client:
        client.wait_for_workers(2)
        image = da.from_array(scene, 300)
        assert np.array_equal(wavecut.superpixels(image.persist(), size=200).compute(), expected)
        labels = wavecut.superpixels(image + 0, size=200)
        killed = kill_a_worker(cluster, "stitch_and_finish")
        assert np.array_equal(labels.compute(), expected)
    assert killed


def test_a_worker_that_cannot_see_the_files_is_refused(tmp_path, cluster):
    from wavecut.app.batch.run import check_workers, connect

    with connect(cluster.scheduler_address) as client, pytest.raises(OSError, match="cannot see"):
        check_workers(client, [tmp_path / "elsewhere"])


@pytest.mark.parametrize("bands", [1, 3])
@pytest.mark.parametrize(
    "options",
    [
        {"nodata": float(np.finfo("f4").min), "sparse_ok": True},
        {"nodata": np.nan, "compress": "lerc"},
        {"nodata": np.nan, "compress": "lerc_zstd", "tiled": False, "blockysize": 9},
    ],
    ids=str,
)
def test_the_nodata_of_floats_holds(tmp_path, scene, options, bands):
    valid = scene[..., 0] != 9999
    values = np.where(valid[..., None], scene[..., :bands], options["nodata"]).astype("f4")
    path = geotiff(tmp_path / "scene.tif", values, **options)
    for image in (wavecut.read_image(path), wavecut.open_image(path)):
        assert_partition(np.asarray(wavecut.superpixels(image, 90)), 90, valid)


def test_a_file_that_lacks_tiles_or_pages_is_refused(tmp_path, scene):
    tifffile.imwrite(path := tmp_path / "cut.tif", scene, tile=(128, 128))
    with tifffile.TiffFile(path) as tiff:
        os.truncate(path, tiff.pages.first.dataoffsets[30])
    with pytest.raises(ValueError, match="cut short"):
        np.asarray(wavecut.superpixels(wavecut.open_image(path)))
    tifffile.imwrite(path, np.zeros((5, 40, 60), "u2"), imagej=True, truncate=True)
    with pytest.raises(ValueError, match="a page for each plane"):
        wavecut.open_image(path)


def test_labels_never_replace_their_image_or_a_data_set(tmp_path, photo):
    planes = {name: (("y", "x"), photo[..., n]) for n, name in enumerate("ab")}
    xarray.Dataset(planes).to_zarr(store := tmp_path / "x.zarr", consolidated=False)
    tifffile.imwrite(scan := tmp_path / "scan.tif", photo)
    before = contents(tmp_path)
    for path, image in ((store, store / "a"), (scan, scan)):
        with pytest.raises(ValueError, match="replace their image"):
            wavecut.write_labels(path, wavecut.superpixels(wavecut.open_image(image)))
    with pytest.raises(ValueError, match="holds a, which would be lost"):
        wavecut.write_labels(store, wavecut.superpixels(photo))
    assert contents(tmp_path) == before


@pytest.mark.parametrize("variable", ["", "a"])
@pytest.mark.parametrize("placed", [False, True])
def test_labels_get_the_axes_of_their_variable(tmp_path, photo, variable, placed):
    square, store = photo[:150, :150], tmp_path / "x.zarr"
    places = {"lat": (("y", "x"), np.indices((150, 150))[0] / 7), "wl": [4, 5, 6]} if placed else {}
    given = xarray.Dataset({"a": (("y", "x", "wl"), square, {"nodata": "-9999"})}, places)
    given.to_zarr(store, consolidated=False)
    for _ in range(2):
        labels = wavecut.superpixels(wavecut.open_image(store / variable), 20)
        wavecut.write_labels(tmp_path / "labels.zarr", labels, like=store / variable)
    found = xarray.open_zarr(tmp_path / "labels.zarr", consolidated=False)
    assert found.labels.dims == ("y", "x")
    assert found.coords.equals(given.drop_dims("wl").coords)


@pytest.mark.parametrize("turn", [0, 30])
@pytest.mark.parametrize("kind", ["Area", "Point"])
def test_a_geotiffs_regions_are_placed_on_its_map(tmp_path, scene, photo, turn, kind):
    transform = PLACE["transform"] @ rasterio.Affine.rotation(turn)
    path = geotiff(
        tmp_path / "scene.tif", scene[250:450, 200:400], nodata=9999, transform=transform
    )
    with rasterio.open(path, "r+") as file:
        file.update_tags(AREA_OR_POINT=kind)
    Image.fromarray(photo).save(tmp_path / "a.png")
    command("segment", path, tmp_path / "a.png", "--regions", 5, "-o", out := tmp_path / "out")
    expected = wavecut.segment(wavecut.read_image(path), "ward", n_regions=5)
    assert np.array_equal(wavecut.read_labels(out / "labels/scene.tif"), expected)
    rows = list(csv.DictReader((out / "regions.csv").read_text().splitlines()))
    assert [row["map_x"] for row in rows[:5]] == [""] * 5
    with rasterio.open(path) as file:
        for label, row in enumerate(rows[5:], 1):
            centre = np.mean(file.xy(*np.nonzero(expected == label)), axis=1)
            assert [float(row["map_x"]), float(row["map_y"])] == pytest.approx(centre, abs=0.01)
            assert float(row["map_area"]) == pytest.approx(100 * (expected == label).sum())
