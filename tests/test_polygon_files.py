"""Files of polygons, as GDAL reads them back."""

import contextlib
import json
import sqlite3
import sys
from pathlib import Path

import numpy as np
import pandas
import pyogrio
import pytest
import rasterio
import rasterio.features
import shapely
from helpers import contents, patches, read_features
from rasterio.crs import CRS

import wavecut
from wavecut.vector import strips

SUFFIXES = [".geojson", ".gpkg", ".shp"]
UTM = rasterio.Affine(10, 0, 500_000, 0, -10, 4_100_000)
DEGREES = rasterio.Affine(1e-5, 0, 11.1, 0, -1e-5, 48.3)
LOCAL = "+proj=tmerc +lat_0=3 +lon_0=17.25 +k=0.9991 +x_0=70000 +ellps=GRS80 +units=m"
LABELS = np.where(np.random.default_rng(0).random((30, 40)) < 0.1, 0, patches((30, 40), 9) * 3)
LABELS[np.random.default_rng(1).random((30, 40)) < 0.1] = 100
IDS = np.unique(LABELS)[1:]


def scene(path, crs, transform, driver="GTiff"):
    profile = {"height": 30, "width": 40, "count": 1, "dtype": "uint8"}
    with rasterio.open(path, "w", driver, crs=crs, transform=transform, **profile) as file:
        file.write(LABELS.astype(np.uint8), 1)
    return path


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    ("crs", "transform"),
    [("EPSG:32633", UTM), ("EPSG:4326", DEGREES), ("EPSG:4258", DEGREES), (LOCAL, UTM)],
)
def test_a_map_keeps_its_place_and_columns(tmp_path, suffix, crs, transform):
    table = {"mean_1": IDS / 7, "area": IDS * 2**33, "wet": IDS > 9, "crop": [f"é{n}" for n in IDS]}
    like, path = scene(tmp_path / "scene.tif", crs, transform), tmp_path / f"new/fields{suffix}"
    wavecut.write_polygons(path, LABELS, like=like, table=table)
    found, shapes, columns = read_features(path)
    assert CRS.from_user_input(found) == CRS.from_user_input(crs)
    assert shapely.is_valid(shapes).all()
    pairs = zip(shapes, columns["label"], strict=True)
    assert np.array_equal(rasterio.features.rasterize(pairs, (30, 40), transform=transform), LABELS)
    assert list(columns) == ["label", *table]
    assert np.allclose(columns["mean_1"], table["mean_1"], rtol=1e-14, atol=0)
    for name in ("area", "wet", "crop"):
        assert columns[name].tolist() == list(table[name])


def test_geojson_holds_the_very_polygons(tmp_path):
    labels = np.random.default_rng(0).choice(4, (30, 30), p=[0.1, 0.7, 0.1, 0.1])
    labels[:3, :3] = np.pad([[5]], 1, constant_values=4)
    wavecut.write_polygons(tmp_path / "a.geojson", labels)
    features = json.loads((tmp_path / "a.geojson").read_text())["features"]
    expected = json.loads(json.dumps(wavecut.polygons(labels)))
    assert [each["geometry"] for each in features] == expected


def test_geojson_names_a_crs_unless_it_is_that_of_rfc_7946(tmp_path):
    def member(crs, transform):
        like = scene(tmp_path / "scene.tif", crs, transform)
        wavecut.write_polygons(tmp_path / "a.geojson", LABELS, like=like)
        return json.loads((tmp_path / "a.geojson").read_text()).get("crs")

    assert member("EPSG:4326", DEGREES) is None
    assert member("EPSG:32633", UTM)["properties"] == {"name": "urn:ogc:def:crs:EPSG::32633"}
    assert member(None, UTM)
    assert not CRS.from_user_input(read_features(tmp_path / "a.geojson")[0]).is_geographic


def test_geojson_in_pixels_has_qupaths_measurements_and_needs_no_extra(tmp_path, monkeypatch):
    for name in ("pyogrio", "shapely"):
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.delitem(sys.modules, "wavecut.vector.ogr", raising=False)
    monkeypatch.delattr("wavecut.vector.ogr", raising=False)
    table = {"mean_1": [0.5, np.nan], "name": ["rice", None]}
    wavecut.write_polygons(tmp_path / "a.geojson", [[1, 4]], table=table)
    first, second = json.loads((tmp_path / "a.geojson").read_text())["features"]
    numbers = {"label": 1, "mean_1": 0.5}
    assert first["properties"] == {**numbers, "name": "rice", "measurements": numbers}
    assert second["properties"] == {"label": 4, "measurements": {"label": 4}}
    assert second["geometry"]["coordinates"] == [[[1, 0], [2, 0], [2, 1], [1, 1], [1, 0]]]
    with pytest.raises(ImportError, match="geo extra"):
        wavecut.write_polygons(tmp_path / "a.gpkg", [[1]])


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_rows_find_their_labels_by_tiles_too(tmp_path, suffix, monkeypatch):
    monkeypatch.setattr(strips, "fits", lambda _: False)
    monkeypatch.setattr(strips, "SIDE", 8)
    path, backwards = tmp_path / f"a!b {{c}}/a{suffix}", IDS[::-1]
    table = {"text": ["x" * 2 * n for n in backwards], "label": backwards}
    wavecut.write_polygons(path, LABELS, table=table)
    for part in path.parent.iterdir():
        part.rename(tmp_path / part.name)
    _, shapes, columns = read_features(tmp_path / path.name)
    assert sorted(columns["label"]) == IDS.tolist()
    assert [len(text) for text in columns["text"]] == (2 * columns["label"]).tolist()
    assert np.array_equal(shapely.area(shapes), np.bincount(LABELS.ravel())[columns["label"]])


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_missing_values_and_no_regions(tmp_path, suffix):
    table = {"a": [np.inf, 2], "b": np.ma.masked_equal([1, 2], 1), "c": [None, "t"]}
    like = scene(tmp_path / "scene.tif", "EPSG:32633", UTM)
    wavecut.write_polygons(tmp_path / f"a{suffix}", LABELS % 2 + 1, like=like, table=table)
    columns = read_features(tmp_path / f"a{suffix}")[2]
    assert np.array_equal([columns["a"], columns["b"]], [[np.nan, 2]] * 2, equal_nan=True)
    assert columns["c"].tolist() == [None, "t"]
    wavecut.write_polygons(tmp_path / f"a{suffix}", [[0]])
    assert len(read_features(tmp_path / f"a{suffix}")[1]) == 0


def test_the_region_graphs_table_as_a_data_frame(tmp_path):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(wavecut.region_graph([[1, 3, 8]], [[5, 5, 7]]).table())
    frame["crop"] = pandas.array([None, "rye"], "string")
    wavecut.write_polygons(tmp_path / "a.gpkg", [[5, 5, 7]], table=frame[::-1])
    columns = read_features(tmp_path / "a.gpkg")[2]
    assert list(columns) == list(frame)
    assert (columns["mean_1"].tolist(), columns["crop"].tolist()) == ([2, 8], [None, "rye"])


@pytest.mark.parametrize(
    ("suffix", "names"),
    [
        (".gpkg", {"fid": "fid_2", "geom": "geom_2", "Label": "Label_2", 'a "b"': 'a "b"'}),
        (
            ".shp",
            {
                "eccentricity": "eccentri_2",
                "eccentrici": "eccentrici",
                "axis_major_length": "axi_maj_le",
                "context_mean_112": "con_me_112",
                "größenmaß": "größenma",
            },
        ),
    ],
)
def test_names_fit_the_format_and_stay_distinct(tmp_path, suffix, names):
    table = {name: [number] for number, name in enumerate(names)}
    wavecut.write_polygons(tmp_path / f"a{suffix}", [[9]], table=table)
    columns = read_features(tmp_path / f"a{suffix}")[2]
    assert {name: columns[short].tolist() for name, short in names.items()} == table


def test_a_geopackage_keeps_its_other_layers_and_its_raster(tmp_path):
    path = scene(tmp_path / "scene.gpkg", "EPSG:32633", UTM, "GPKG")
    with pytest.raises(ValueError, match="already holds 'scene'"):
        wavecut.write_polygons(path, LABELS)
    wavecut.write_polygons(path, [[1, 2]], layer="roads")
    wavecut.write_polygons(path, LABELS, layer="fields")
    wavecut.write_polygons(path, [[5]], layer="fields")
    assert read_features(path, "roads")[2]["label"].tolist() == [1, 2]
    assert read_features(path, "fields")[2]["label"].tolist() == [5]
    with rasterio.open(path) as file:
        assert np.array_equal(file.read(1), LABELS)
    assert list(contents(tmp_path)) == ["scene.gpkg"]


def test_a_geopackage_that_is_open_keeps_the_edits_in_its_journal(tmp_path):
    wavecut.write_polygons(path := tmp_path / "a.gpkg", [[1]])
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as gis:
        gis.executescript("PRAGMA journal_mode=WAL; CREATE TABLE n(t); INSERT INTO n VALUES (3)")
        wavecut.write_polygons(path, [[1, 2]])
        assert gis.execute("SELECT t, (SELECT count(*) FROM a) FROM n").fetchall() == [(3, 2)]
    assert pyogrio.read_info(path, "a")["features"] == 2


def test_a_shapefile_leaves_no_old_part(tmp_path):
    like = scene(tmp_path / "a.tif", "EPSG:32633", UTM)
    wavecut.write_polygons(tmp_path / "a.shp", LABELS, like=like)
    (tmp_path / "a.qix").write_text("an index")
    (tmp_path / "a.qml").write_text("a style")
    wavecut.write_polygons(tmp_path / "a.shp", [[1]])
    assert {name[2:] for name in contents(tmp_path)} == {"tif", "qml", "shp", "shx", "dbf", "cpg"}


@pytest.mark.parametrize(("other", "name"), [("a.gpkg", "a.gpkg"), ("a.prj", "a.shp")])
def test_a_file_of_another_kind_is_spared(tmp_path, other, name):
    (tmp_path / other).write_text("mine " * 100)
    with pytest.raises((ValueError, OSError), match=other):
        wavecut.write_polygons(tmp_path / name, [[1]])
    assert contents(tmp_path) == {other: b"mine " * 100}


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_interruption_leaves_the_old_file(tmp_path, suffix, monkeypatch):
    wavecut.write_polygons(tmp_path / f"a{suffix}", [[1]])
    before, trace = contents(tmp_path), strips.trace
    calls = iter([trace])

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(strips, "fits", lambda _: False)
    monkeypatch.setattr(strips, "SIDE", 8)
    monkeypatch.setattr(strips, "trace", lambda *given: next(calls, interrupt)(*given))
    with pytest.raises(KeyboardInterrupt):
        wavecut.write_polygons(tmp_path / f"a{suffix}", LABELS)
    assert contents(tmp_path) == before


def test_a_locked_part_leaves_the_old_shapefile(tmp_path, monkeypatch):
    wavecut.write_polygons(tmp_path / "a.shp", [[1]])
    before, rename = contents(tmp_path), Path.rename

    def refuse(source, target):
        if source.name == "new.shp":
            raise PermissionError("locked")
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", refuse)
    with pytest.raises(PermissionError):
        wavecut.write_polygons(tmp_path / "a.shp", LABELS)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "keywords", "message"),
    [
        ("a.kml", {}, "written as"),
        ("a.shp", {"layer": "b"}, "layer is"),
        ("a.json", {"table": {"a": [1]}}, "each of 2 labels"),
        ("a.json", {"table": {"a": np.ones((2, 3))}}, "each of 2 labels"),
        ("a.json", {"table": {"label": [1, 3]}}, "each non-zero label once"),
        ("a.json", {"table": [1, 2]}, "map names"),
        ("a.shp", {"table": {"a": ["é" * 128, ""]}}, "use .gpkg"),
        ("a.shp", {"table": {f"c{n}": [1, 2] for n in range(255)}}, "use .gpkg"),
    ],
)
def test_bad_input_writes_nothing(tmp_path, name, keywords, message):
    with pytest.raises((ValueError, TypeError), match=message):
        wavecut.write_polygons(tmp_path / name, [[1, 2]], **keywords)
    assert not any(tmp_path.iterdir())


def test_a_frame_s_rows_follow_its_index_of_labels(tmp_path):
    frame = pandas.DataFrame({"label": IDS, "twice": 2 * IDS}).set_index("label")[::-1]
    wavecut.write_polygons(tmp_path / "a.gpkg", LABELS, table=frame)
    columns = read_features(tmp_path / "a.gpkg")[2]
    assert list(columns["twice"]) == [2 * label for label in columns["label"]]
    with pytest.raises(TypeError, match="not be a Series"):
        wavecut.write_polygons(tmp_path / "a.gpkg", LABELS, table=frame["twice"])


def test_numbers_stay_numbers_beside_missing_cells(tmp_path):
    table = {
        "listed": [2.5, None],
        "wet": pandas.array([True, None], "boolean"),
        "count": np.array([3, 4], object),
        "day": np.array(["2020-01-31", "NaT"], "M8[D]"),
        "zoned": pandas.to_datetime(["2020-01-31", None], utc=True),
    }
    wavecut.write_polygons(tmp_path / "a.geojson", [[1, 2]], table=table)
    features = json.loads((tmp_path / "a.geojson").read_text())["features"]
    first, second = (feature["properties"] for feature in features)
    assert first["measurements"] == {"label": 1, "listed": 2.5, "wet": 1, "count": 3}
    assert first["day"] == first["zoned"][:10] == "2020-01-31"
    assert second.keys() == {"label", "count", "measurements"}


def test_a_number_that_a_shapefile_would_cut_is_refused(tmp_path):
    wavecut.write_polygons(tmp_path / "a.shp", [[1]], table={"low": [-9e22]})
    assert read_features(tmp_path / "a.shp")[2]["low"][0] == -9e22
    with pytest.raises(ValueError, match="'low' has a number too large"):
        wavecut.write_polygons(tmp_path / "a.shp", [[1]], table={"low": [-3.4e38]})


def test_an_open_file_or_the_labels_themselves_give_the_map(tmp_path):
    path = scene(tmp_path / "scene.tif", "EPSG:32633", UTM)
    expected = wavecut.polygons(LABELS, like=path)
    assert expected != wavecut.polygons(LABELS)
    assert wavecut.polygons(wavecut.open_image(path)) == expected
    assert wavecut.polygons(wavecut.read_image(path)) == expected
    with rasterio.open(path) as dataset:
        assert wavecut.polygons(LABELS, like=dataset) == expected
        with pytest.raises(ValueError, match="would replace their image"):
            wavecut.write_labels(path, LABELS, like=dataset)
        for part in (dataset.transform, dataset.profile, dataset.meta):
            with pytest.raises(TypeError, match="like takes an image"):
                wavecut.polygons(LABELS, like=part)
