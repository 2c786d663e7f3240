"""`--polygons`: files that agree with the labels and the table, through later runs and reviews."""

import csv
import json
import shutil
import sqlite3

import numpy as np
import pytest
import rasterio
import rasterio.features
import shapely
import tifffile
from helpers import command, contents, correct, read_features
from PIL import Image

import wavecut
from wavecut.app.batch import claiming, large, polygons

SUFFIXES = [".geojson", ".gpkg", ".shp"]
UTM = rasterio.Affine(10, 0, 500_000, 0, -10, 4_100_000)


@pytest.fixture(autouse=True)
def photos(tmp_path, photo, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "photos/day").mkdir(parents=True)
    Image.fromarray(photo).save("photos/a.png")
    Image.fromarray(photo[::-1, :, 0]).save("photos/day/b.png")


def run(*options, status=0):
    return command("superpixels", "photos", "-n", 12, "-o", "out", *options, status=status)


def write_map(path, photo, crs="EPSG:32633"):
    profile = {"height": 200, "width": 300, "count": 3, "dtype": "uint8", "tiled": True}
    with rasterio.open(path, "w", crs=crs, transform=UTM, **profile) as file:
        file.write(photo.transpose(2, 0, 1))


def burnt(path, image, transform=None):
    _, shapes, columns = read_features(path)
    own = columns["image"] == image
    pairs = zip(shapes[own], columns["label"][own], strict=True)
    return rasterio.features.rasterize(
        pairs, (200, 300), transform=transform or rasterio.Affine.scale(1)
    )


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_one_file_has_every_photo_with_its_rows(tmp_path, suffix):
    run("--polygons", path := f"all{suffix}")
    for name in ("a.png", "day/b.png"):
        assert np.array_equal(burnt(path, name), wavecut.read_labels(f"out/labels/{name}"))
    columns = read_features(path)[2]
    rows = list(csv.DictReader((tmp_path / "out/regions.csv").read_text().splitlines()))
    assert columns["image"].tolist() == [row.pop("image") for row in rows]
    for name in rows[0]:
        cells = [float(row[name] or "nan") for row in rows]
        assert np.allclose(columns[name], cells, equal_nan=True)
    assert columns["area"].dtype.kind == "i"


@pytest.mark.parametrize("by_tiles", [False, True])
def test_a_raster_gives_polygons_on_its_map(photo, by_tiles, monkeypatch):
    if by_tiles:
        monkeypatch.setattr(large, "LEAST_PIXELS", 1)
        monkeypatch.setattr(polygons, "LEAST_PIXELS", 1)
    write_map("scene.tif", photo)
    command("superpixels", "scene.tif", "-n", 30, "-o", "out", "--polygons", "fields.gpkg")
    crs, shapes, columns = read_features("fields.gpkg")
    assert crs == "EPSG:32633"
    assert np.allclose(shapely.area(shapes), columns["map_area"])
    labels = wavecut.read_labels("out/labels/scene.tif")
    assert np.array_equal(burnt("fields.gpkg", "scene.tif", UTM), labels)


def test_maps_that_differ_get_a_file_each(tmp_path, photo):
    write_map("photos/c.tif", photo)
    write_map("photos/d.tif", photo, "EPSG:32634")
    tifffile.imwrite(
        "photos/e.tif", np.zeros((6, 20, 20), "u1"), imagej=True, metadata={"axes": "ZYX"}
    )
    assert "put {name}" in run("--polygons", "all.gpkg", status=2)
    assert not (tmp_path / "all.gpkg").exists()
    assert "5 already done" in run("--polygons", "each/{name}.gpkg")
    found = {name: read_features(f"each/{name}")[0] for name in contents(tmp_path / "each")}
    assert found == {
        "a.gpkg": None,
        "day/b.gpkg": None,
        "c.gpkg": "EPSG:32633",
        "d.gpkg": "EPSG:32634",
    }


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_later_runs_keep_the_file_up_to_date_until_it_is_deleted(tmp_path, suffix):
    run()
    path = tmp_path / f"all{suffix}"
    assert "2 already done" in run("--polygons", path, "--simplify", 2)
    written = path.stat().st_mtime_ns
    run("--polygons", path, "--simplify", 2)
    assert path.stat().st_mtime_ns == written
    shutil.copy("photos/a.png", "photos/c.png")
    run()
    _, shapes, columns = read_features(path)
    assert len(shapes) == 36
    assert shapely.area(shapes).sum() == columns["area"].sum()
    assert not np.array_equal(shapely.area(shapes), columns["area"])
    path.unlink()
    shutil.copy("photos/a.png", "photos/d.png")
    run()
    assert not path.exists()


@pytest.mark.parametrize("most", [0, polygons.MOST_PIXELS_PER_EDIT])
@pytest.mark.parametrize("name", ["all.gpkg", "{name}.geojson"])
def test_edits_from_the_review_show(tmp_path, name, most, monkeypatch):
    monkeypatch.setattr(claiming, "MOST_PIXELS_PER_EDIT", most)
    command("segment", "photos", "--regions", 5, "-o", "out", "--polygons", name)
    edited = np.zeros((200, 300), int)
    edited[20:90, 30:70], edited[100:, 200:] = 1, 2
    correct(tmp_path / "out", "a.png", edited)
    path = name.format(name="a")
    assert np.array_equal(burnt(path, "a.png"), edited)
    assert read_features(path)[2]["name"][:2].tolist() == ["named"] * 2


def test_a_file_of_the_users_is_replaced_only_on_demand(tmp_path):
    (path := tmp_path / "all.geojson").write_text("mine")
    assert "was not made from these results" in run("--polygons", path, status=2)
    assert not (tmp_path / "out").exists()
    run("--polygons", path, "--overwrite")
    assert len(json.loads(path.read_text())["features"]) == 24
    path.write_text("edited")
    run()
    shutil.copy("photos/a.png", "photos/c.png")
    assert "has been edited" in run("--overwrite", status=2)
    assert path.read_text() == "edited"


def test_other_layers_may_change_but_not_ours():
    wavecut.write_polygons("all.gpkg", [[1]], layer="roads")
    run("--polygons", "all.gpkg")
    wavecut.write_polygons("all.gpkg", [[1, 2]], layer="roads")
    run("--polygons", "all.gpkg", "--simplify", 1)
    assert len(read_features("all.gpkg", "roads")[1]) == 2
    with sqlite3.connect("all.gpkg") as gis:
        gis.execute("UPDATE gpkg_contents SET last_change = '2030-01-01T00:00:00.000Z'")
    gis.close()
    assert "has been edited" in run("--polygons", "all.gpkg", status=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--polygons", "all.kml"], "written as"),
        (["--polygons", "out/manifest.json"], "another of the results"),
        (["--simplify", 1], "is for --polygons"),
    ],
)
def test_a_bad_option_is_refused_before_any_work(tmp_path, options, message):
    assert message in run(*options, status=2)
    assert not (tmp_path / "out").exists()
