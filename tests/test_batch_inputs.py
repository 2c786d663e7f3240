"""What a file says of its image reaches a batch's method, labels and table."""

import csv
from pathlib import Path

import numpy as np
import pytest
import rasterio
import tifffile
from helpers import command, contents, correct, painted, patches
from PIL import Image
from rasterio.transform import from_origin

import wavecut
from wavecut.app.batch import large

SCENE = painted(patches((40, 50), 6))
HALVES = np.indices((40, 50))[1] // 25 + 1


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()


def run(line, status=0):
    return command("superpixels", "-o", "out", *line.split(), status=status)


def column(name, kind=float):
    return [
        kind(row[name]) for row in csv.DictReader(Path("out/regions.csv").read_text().splitlines())
    ]


def geotiff(path, values, crs="EPSG:32633", place=(5e5, 4e6, 10, 10), **profile):
    Path(path).parent.mkdir(exist_ok=True)
    bands = np.atleast_3d(values).transpose(2, 0, 1)
    count, height, width = bands.shape
    with rasterio.open(
        path, "w", "GTiff", width, height, count, crs, from_origin(*place), bands.dtype, **profile
    ) as file:
        file.write(bands)


def test_a_folder_gives_every_format_and_its_side_cars_are_not_counted():
    for name in ("a.ppm", "b.gif", "c.jp2", "d.png"):
        Image.fromarray(SCENE).save(f"in/{name}")
    Path("in/d.pgw").write_text("10\n0\n0\n-10\n500005\n3999995\n")
    with rasterio.open(
        "in/e.dat", "w", "ENVI", 50, 40, 1, dtype="uint8", transform=from_origin(5e5, 4e6, 2, 2)
    ) as file:
        file.write(SCENE[..., 0], 1)
    wavecut.write_labels("in/f.nii.gz", patches((20, 20, 20), 3))
    assert "6 done;" in run("in -n 4")
    assert set(contents(Path("out/labels"))) == {
        "a.png",
        "b.png",
        "c.png",
        "d.tif",
        "e.tif",
        "f.nii.gz",
    }


def test_a_side_car_counts_where_it_changes_the_result():
    tifffile.imwrite("in/a.tif", SCENE)
    Path("in/a.tfw").write_text("10\n0\n0\n-10\n500005\n3999995\n")
    run("in -n 1")
    correct(Path("out"), "a.tif", HALVES)
    with rasterio.open("in/a.tif") as file:
        file.stats()
    before = contents(Path("out"))
    run("in -n 1")
    assert contents(Path("out")) == before
    Path("in/a.tfw").write_text("20\n0\n0\n-20\n500010\n3999990\n")
    run("in -n 1")
    assert column("map_area") == [1000 * 20**2] * 2


@pytest.mark.parametrize("tiled", [False, True])
def test_a_map_in_degrees_has_its_areas_in_square_metres(tiled, monkeypatch):
    monkeypatch.setattr(large, "LEAST_PIXELS", 1 if tiled else 10**9)
    geotiff(
        "in/earth.tif",
        painted(patches((360, 720), 9)),
        "EPSG:4326",
        (-180, 90, 0.5, 0.5),
        tiled=True,
    )
    run("in -n 5")
    assert sum(column("area_m2")) == pytest.approx(510_065_622e6, rel=1e-5)  # WGS 84's surface
    assert column("map_area") == column("area_m2")


def test_a_volume_has_physical_sizes():
    volume = np.random.default_rng(0).integers(0, 4000, (8, 48, 48), np.uint16)
    metadata = {"axes": "ZYX", "spacing": 2.0, "unit": "um"}
    tifffile.imwrite("in/a.tif", volume, imagej=True, resolution=(5, 5), metadata=metadata)
    run("in -n 10")
    assert column("area_um3") == pytest.approx(np.multiply(column("area"), 2 * 0.2 * 0.2))


def test_bands_in_separate_files_are_stacked():
    for scene in ("may", "june"):
        for band, name in enumerate(("B8", "B8A", "B10")):
            geotiff(f"in/{scene}/s2_{name}.tif", np.full((40, 50), band + len(scene), np.uint16))
    assert "2 done;" in run("in --stack -n 1")
    assert column("image", str) == ["june", "may"]
    assert [column(f"mean_{band}")[0] for band in (1, 2, 3)] == [4, 5, 6]
    correct(Path("out"), "may", HALVES)
    assert column("image", str) == ["june", "may", "may"]
    geotiff("in/june/s2_B10.tif", np.full((40, 50), 7, np.uint16))
    assert "1 changed and done again, 1 kept as corrected" in run("in --stack -n 1")
    run("in/june/s2_B10.tif in/june/s2_B8.tif --stack -n 1 --overwrite")
    assert (column("image", str)[-1], column("mean_1")[-1]) == ("s2", 7)
    assert rasterio.open("out/labels/s2.tif").crs == "EPSG:32633"


def test_a_correction_stays_with_its_own_series():
    with tifffile.TiffWriter("in/a.ome.tif", ome=True) as file:
        for band in range(2):
            file.write(SCENE[..., band])
    assert "--series" in run("in", status=1)
    run("in -n 4 --series 1")
    correct(Path("out"), "a.ome.tif", HALVES)
    assert "no longer applies" in run("in -n 4 --series 0 --overwrite")
    assert "1 kept as corrected" in run("in -n 4 --series 1 --overwrite")


def test_the_files_spacing_and_colour_reach_the_method():
    channels = np.moveaxis(SCENE, -1, 0)
    metadata = {"axes": "CYX", "unit": "um"}
    tifffile.imwrite("in/a.tif", channels, imagej=True, resolution=(1, 4), metadata=metadata)
    run("in -n 12")
    expected = wavecut.superpixels(SCENE, 12, color=False, spacing=(0.25, 1))
    assert np.array_equal(wavecut.read_labels("out/labels/a.tif"), expected)


def test_each_band_may_have_its_own_value_range():
    geotiff("in/a.tif", scene := SCENE * np.uint16([1, 10, 100]))
    run("in -n 12 --bands --value-range 0 255,900,25500")
    ranges = [[0, 255], [0, 900], [0, 25500]]
    expected = wavecut.superpixels(scene, 12, color=False, value_range=ranges)
    assert np.array_equal(wavecut.read_labels("out/labels/a.tif"), expected)
    assert "as many lows as highs" in run("in --value-range 0,0 1,1,1", status=2)


def test_a_mask_of_two_values_needs_a_zero():
    Image.fromarray(SCENE).save("in/a.png")
    wavecut.write_labels("masks/a.png", HALVES)
    assert "masks nothing" in run("in --mask masks", status=1)
