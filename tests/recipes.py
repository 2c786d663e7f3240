"""The files that the manual's recipes read. Each maker returns a check of what its page made,
which takes the page's variables."""

from pathlib import Path

import numpy as np
import tifffile
from helpers import patches, read_features
from PIL import Image
from scipy import ndimage


def _marks(classes, count, rng):
    """Squares of five pixels a side, well within each class."""
    marks = np.zeros(classes.shape, np.uint8)
    for number in np.unique(classes[classes > 0]):
        for y, x in rng.choice(np.argwhere(ndimage.minimum_filter(classes == number, 7)), count):
            marks[max(y - 2, 0) : y + 3, max(x - 2, 0) : x + 3] = number
    return marks


def network():
    """Two classes of noisy pictures, of several sizes, that differ in colour."""
    rng = np.random.default_rng(0)
    for name, color in (("green", (60, 180, 60)), ("red", (180, 60, 60))):
        Path("images", name).mkdir(parents=True)
        for side in range(32, 40):
            pixels = rng.normal(color, 15, (side, 40, 3)).clip(0, 255).astype(np.uint8)
            Image.fromarray(pixels).save(f"images/{name}/{side}.jpg")

    def check(names):
        for path in names["paths"]:
            scores = names["predict"](names["to_graph"](names["load"](path)))
            assert names["classes"][scores.argmax()] == path.parent.name
        assert names["nodes"].shape == (4, 75, 16)
        assert names["smooth"].shape == (4, 16, 32, 32)

    return check


def landcover():
    """Fields of three kinds, two of which differ only in texture, beside a corner of nodata."""
    import geopandas
    import rasterio.features

    rng, truth = np.random.default_rng(0), patches((300, 400), 14) % 3 + 1
    means = np.array([[0] * 4, [500, 600, 700, 200], *[[900, 1200, 800, 3000]] * 2])
    scene = rng.normal(means[truth], np.array([0, 20, 30, 150])[truth, None]).astype(np.uint16)
    scene[:60, :80] = truth[:60, :80] = 0
    place = rasterio.Affine(10, 0, 500_000, 0, -10, 4_000_000)
    with rasterio.open(
        "scene.tif", "w", "GTiff", 400, 300, 4, "EPSG:32633", place, "uint16", 0
    ) as file:
        file.write(np.moveaxis(scene, 2, 0))
        file.descriptions = "blue", "green", "red", "nir"
    marks = _marks(truth, 10, rng)
    drawn = [
        {"geometry": geometry, "properties": {"class": int(number)}}
        for geometry, number in rasterio.features.shapes(marks, marks > 0, transform=place)
    ]
    geopandas.GeoDataFrame.from_features(drawn, "EPSG:32633").to_crs(4326).to_file("training.gpkg")

    def check(names):
        found = geopandas.read_file("cover.gpkg")
        shapes = zip(found.geometry, found["class"], strict=True)
        cover = rasterio.features.rasterize(shapes, truth.shape, transform=place)
        assert found.crs == "EPSG:32633"
        assert np.array_equal(cover, tifffile.imread("cover.tif"))
        assert np.array_equal(cover > 0, truth > 0)
        assert np.mean(cover == truth) > 0.93
        assert np.allclose(found["area_m2"], found.area)

    return check


def micrographs():
    """Twenty round nuclei, of which every other one has the second stain."""
    import pandas

    rng, (y, x) = np.random.default_rng(0), np.indices((200, 250))
    nuclei = (np.hypot(y % 50 - 25, x % 50 - 25) < 12) * (y // 50 * 5 + x // 50 + 1)
    kinds = (nuclei % 2 + 1) * (nuclei > 0)
    light = ndimage.gaussian_filter(100.0 + 900 * np.array([nuclei > 0, kinds == 2]), (0, 0.7, 0.7))
    metadata = {"axes": "CYX", "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
    metadata["Channel"] = {"Name": ["DAPI", "GFP"]}
    tifffile.imwrite("cells.tif", rng.poisson(light).astype(np.uint16), ome=True, metadata=metadata)
    tifffile.imwrite("scribbles.tif", _marks((nuclei > 0) + 1, 10, rng))
    tifffile.imwrite("kinds.tif", _marks(kinds, 4, rng))

    def check(names):
        table = pandas.read_csv("nuclei.csv")
        centres = tuple(table[f"centroid_{axis}"].round().astype(int) for axis in "yx")
        assert sorted(nuclei[centres]) == [*range(1, 21)]
        assert np.array_equal(table["kind"], kinds[centres])
        assert np.allclose(table["area_um2"], np.pi * 6**2, rtol=0.2)
        assert len(read_features("nuclei.geojson")[1]) == 20
        from_scribbles = names["labels"]
        assert len(pandas.read_csv("objects.csv")) == from_scribbles.max()
        assert sorted(from_scribbles[centres]) == [*range(1, from_scribbles.max() + 1)]

    return check
