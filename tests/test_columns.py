"""`regions.csv` is the library's table, with the groups of `--columns`."""

import csv
from pathlib import Path

import numpy as np
import pytest
import rasterio
from helpers import command, contents, correct, painted, patches
from PIL import Image

import wavecut
from wavecut.app.batch import large
from wavecut.measure.groups import GROUPS

SCENE = painted(patches((40, 50), 6))
OWN = ["label", "area", "share", "min_y", "min_x", "max_y", "max_x", "centroid_y", "centroid_x"]
OWN += ["mean_1", "mean_2", "mean_3"]


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(SCENE).save("a.png")


def run(line, status=0):
    return command(*line.split(), "-o", "out", status=status)


def written():
    with Path("out/regions.csv").open(encoding="utf-8", newline="") as file:
        return {name: cells for name, *cells in zip(*csv.reader(file), strict=True)}


def assert_is_the_library_s(path, labels_path, groups):
    found, labels = written(), wavecut.read_labels(labels_path)
    expected = wavecut.region_graph(wavecut.read_image(path), labels).table(groups)
    for name, column in expected.items():
        margin = 0.0051 if name.startswith("centroid") else 1e-9
        np.testing.assert_allclose(np.float64(found[name]), column, 1e-5, margin, err_msg=name)


def geotiff(path, values, names, **options):
    (height, width, bands), place = values.shape, rasterio.Affine(10, 0, 5e5, 0, -10, 4e6)
    with rasterio.open(
        path, "w", "GTiff", width, height, bands, "EPSG:32633", place, values.dtype, **options
    ) as file:
        file.write(np.moveaxis(values, 2, 0))
        file.descriptions = names


@pytest.mark.parametrize("start", ["superpixels a.png -n 9", "segment a.png --method color"])
def test_groups_come_after_the_usual_columns(start):
    run(start)
    usual = written()
    assert list(usual) == ["image", *OWN]
    run(f"{start} --overwrite --columns {','.join(GROUPS[1:])} --columns {GROUPS[0]}")
    assert list(written().items())[: len(usual)] == list(usual.items())
    assert_is_the_library_s("a.png", "out/labels/a.png", GROUPS)


def test_groups_last_through_a_second_run_and_a_review():
    run("superpixels a.png -n 9 --columns shape,texture")
    before = contents(Path("out"))
    assert "1 already done" in run("superpixels a.png -n 9 --columns texture,shape")
    assert "columns was ['shape', 'texture']" in run("superpixels a.png -n 9", status=2)
    assert contents(Path("out")) == before
    correct(Path("out"), "a.png", np.indices((40, 50))[1] // 25 + 1)
    assert written()["perimeter"] == ["126", "126"]
    run("superpixels a.png -n 9 --columns quantiles --overwrite")
    assert len(written()["median_1"]) == 2


def test_an_unknown_group_is_refused_before_any_work():
    assert "'colour'" in run("foods a.png --columns shape,colour", status=2)
    assert not Path("out").exists()


def test_spacing_leaves_the_area_in_pixels():
    run("superpixels a.png -n 1 --spacing 2,3 --columns shape")
    names = "area", "area_units2", "perimeter", "perimeter_units"
    assert [written()[name][0] for name in names] == ["2000", "12000", "176", "450"]


def test_band_names_stay_text():
    names = ["red, deep", "x;=1+1", 'près "IR"']
    geotiff("a.tif", SCENE, names)
    run("superpixels a.tif -n 4 --columns intensity")
    assert [written()[f"mean_{name}"] for name in names] == [written()[name] for name in OWN[-3:]]
    assert '"std_x;=1+1"' in Path("out/regions.csv").read_text("utf-8")


def test_a_large_raster_has_the_table_that_it_would_have_in_memory(monkeypatch):
    monkeypatch.setattr(large, "LEAST_PIXELS", 1)
    scene = painted(patches((300, 4300), 60), bands=2).astype(np.uint16) * 9 + 1
    scene[50:200, 1900:2300, 1] = scene[:40, 4000:] = 9999
    geotiff("a.tif", scene, ["red", "nir"], nodata=9999, tiled=True)
    groups = [group for group in GROUPS if group != "quantiles"]
    run(f"superpixels a.tif -n 300 --columns {','.join(groups)}")
    assert wavecut.superpixels(wavecut.open_image("a.tif"), 300).side < scene.shape[1]
    assert_is_the_library_s("a.tif", "out/labels/a.tif", groups)


def test_quantiles_need_a_raster_that_fits_in_memory(monkeypatch):
    monkeypatch.setattr(large, "LEAST_PIXELS", 1)
    geotiff("a.tif", painted(patches((40, 600), 6)), ["r", "g", "b"], tiled=True)
    with monkeypatch.context() as patch:
        patch.setattr(large, "fits", lambda *_: False)
        assert "do not add up" in run("superpixels a.tif -n 4 --columns quantiles", status=1)
    run("superpixels a.tif -n 4 --columns quantiles")
    assert_is_the_library_s("a.tif", "out/labels/a.tif", "quantiles")
