"""Georeferenced rasters. GDAL writes the inputs, and says what is right."""

import contextlib
import pickle
import socket
import subprocess
import sys
from pathlib import Path

import dask.array
import numpy as np
import pytest
import rasterio
import rasterio.shutil
import tifffile
import xarray
from helpers import command
from PIL import Image
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from rasterio.vrt import WarpedVRT

import wavecut
from wavecut.core.description import description_of
from wavecut.io.formats import is_image
from wavecut.io.images import files_of

TRANSFORM = rasterio.Affine(10, 0, 500_000, 0, -10, 4_000_000)
SHAPE = (70, 90)
LABELS = np.arange(70 * 90).reshape(SHAPE) // 900 + 1


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("wavecut.core.windows._CHUNK_BYTES", 2000)


def noise(bands=3, dtype="u1"):
    return np.random.default_rng(0).integers(1, 100, (bands, *SHAPE)).astype(dtype)


@contextlib.contextmanager
def writing(bands, name="a.tif", driver="GTiff", **options):
    options = {"crs": "EPSG:32633", "transform": TRANSFORM} | options
    count, height, width = bands.shape
    with rasterio.open(
        name, "w", driver, width, height, count, dtype=bands.dtype, **options
    ) as file:
        file.write(bands)
        yield file


def write(bands, name="a.tif", driver="GTiff", **options):
    with writing(bands, name, driver, **options):
        return name


def read(path):
    """With its bands first, once its windows have been found to agree."""
    whole = np.ma.atleast_3d(wavecut.read_image(path))
    if Path(path[0] if isinstance(path, list) else path).suffix not in (".png", ".jpg"):
        image = pickle.loads(pickle.dumps(wavecut.open_image(path)))
        assert (image.shape, image.dtype) == (whole.shape, whole.dtype)
        assert image.maskable or not np.ma.is_masked(whole)
        for window in (np.s_[:, :], np.s_[13:41, 30:89]):
            assert image.read(*window).tolist() == whole[window].tolist()
    return np.ma.MaskedArray(whole).transpose(2, 0, 1)


def assert_as_gdal(path, missing=True):
    with rasterio.open(path) as file:
        expected = file.read(masked=True)
    assert np.ma.is_masked(expected) == missing
    assert read(path).tolist() == expected.tolist()


def placed_labels(like):
    wavecut.write_labels("labels.tif", LABELS, like=like)
    assert np.array_equal(wavecut.read_labels("labels.tif"), LABELS)
    return rasterio.open("labels.tif")


def test_real_rasters(data):
    for name in ("L7_ETMs", "aerial_rgbn_uint8_lzw", "olinda_dem_utm25s"):
        assert_as_gdal(data / f"science/{name}.tif", missing=False)
    for name in ("satellite_uint16_nodata", "inverted_lat"):
        assert_as_gdal(data / f"science/{name}.tif")
    assert_as_gdal(data / "science/white-gemini-iv.vrt", missing=False)
    with rasterio.open(path := data / "science/cog_scale.tif") as file:
        stored = file.read(masked=True).T
        assert np.ma.allclose(read(path).T, stored * file.scales + file.offsets, rtol=1e-12)


@pytest.mark.parametrize(
    ("dtype", "nodata", "stored"),
    [
        ("u1", 0, 0),
        ("u1", 255, 255),
        ("i2", -9999, -9999),
        ("i8", -(2**40), -(2**40)),
        ("f4", np.nan, np.nan),
        ("f4", -np.inf, -np.inf),
        ("f4", -9999.9, -9999.9),
        ("f4", -3.40282e38, np.finfo("f4").min),
        ("f4", -3.402823e38, np.finfo("f4").min),
        ("f4", 9.96921e36, 9.969209968386869e36),
        ("f4", 1e20, np.nextafter(np.float32(1e20), np.float32(0))),
        ("f8", -3.40282346638529e38, np.finfo("f4").min),
        ("f8", -1.79769313486231e308, np.finfo("f8").min),
    ],
)
@pytest.mark.parametrize(
    "options", [{}, {"tiled": True, "blockxsize": 16, "blockysize": 16, "sparse_ok": True}]
)
def test_nodata_is_masked_band_by_band(dtype, nodata, stored, options):
    bands = noise(3, dtype)
    bands[:, :32, :32] = bands[1, 50:] = stored
    assert_as_gdal(write(bands, nodata=nodata, **options))


@pytest.mark.parametrize("compress", ["deflate", "lzw", "zstd", "webp", "lerc", "packbits"])
@pytest.mark.parametrize("tiles", [{}, {"tiled": True, "blockxsize": 32, "blockysize": 16}])
def test_compressed_colour(compress, tiles):
    bands = noise()
    bands[:, :32, :32] = 7
    options = {"compress": compress, "predictor": 2, "webp_lossless": True, **tiles}
    assert_as_gdal(write(bands, nodata=7, sparse_ok=compress == "lzw", **options))


@pytest.mark.parametrize("compress", ["deflate", "lzw"])
@pytest.mark.parametrize("interleave", ["band", "pixel"])
@pytest.mark.parametrize(("count", "dtype"), [(1, "u1"), (2, "i1"), (5, "u1")])
def test_compressed_bytes(compress, interleave, count, dtype):
    options = {"compress": compress, "interleave": interleave, "predictor": 2, "blockysize": 16}
    assert_as_gdal(write(noise(count, dtype), nodata=7, **options))


@pytest.mark.parametrize("compression", ["jpegxl", "jpeg2000"])
@pytest.mark.parametrize("count", [1, 3])
def test_a_compression_that_gdal_lacks(compression, count):
    with writing(bands := noise(count, "u2"), "plain.tif", nodata=7) as file:
        file.scales, file.descriptions = [0.5] * count, "abc"[:count]
    with tifffile.TiffFile("plain.tif") as file:
        tags = [tag.astuple() for tag in file.pages[0].tags if tag.code > 33000]
    options = {"photometric": "minisblack", "planarconfig": "contig" if count > 1 else None}
    values = bands.transpose(1, 2, 0).squeeze()
    tifffile.imwrite("a.tif", values, compression=compression, extratags=tags, **options)
    assert read("a.tif").tolist() == read("plain.tif").tolist()
    assert wavecut.read_image("a.tif").description.band_names == tuple("abc"[:count])
    with placed_labels("a.tif") as labels:
        assert (labels.transform, labels.crs.to_epsg()) == (TRANSFORM, 32633)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have only Unicode names")
def test_names_that_are_not_utf_8():
    crs = rasterio.CRS.from_proj4("+proj=eqearth +datum=WGS84")  # It needs an .aux.xml.
    Path("in").mkdir()
    expected = read(write(noise(), "in/a.tif", crs=crs, nodata=7))
    folder = Path("in").rename("\udce9t\udce9")
    for path in list(folder.iterdir()):
        path.rename(folder / f"\udce0{path.name}")
    assert read(folder / "\udce0a.tif").tolist() == expected.tolist()
    command("superpixels", folder, "-n", 4, "-o", folder / "out")
    place = wavecut.read_image(folder / "out/labels/\udce0a.tif").description.georeference
    assert rasterio.CRS.from_wkt(place.crs) == crs


@pytest.mark.parametrize("inside", [True, False])
def test_a_mask_inside_or_beside_the_file(inside):
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=inside),
        writing(noise(), crs=None, transform=None) as file,
    ):
        file.write_mask(LABELS > 2)
    assert Path("a.tif.msk").exists() != inside
    assert_as_gdal("a.tif")


@pytest.mark.parametrize("name", ["a.tif", "a.png"])
def test_nodata_in_an_aux_xml(name):
    Image.fromarray(noise()[0]).save(name)
    side_car = Path(f"{name}.aux.xml")
    band = '<PAMDataset><PAMRasterBand band="1">{}</PAMRasterBand></PAMDataset>'
    side_car.write_text(band.format("<NoDataValue>7</NoDataValue>"))
    assert_as_gdal(name)
    assert files_of(Path(name)) == [Path(name), side_car]
    side_car.write_text(band.format('<Metadata><MDI key="STATISTICS_MEAN">50</MDI></Metadata>'))
    assert files_of(Path(name)) == [Path(name)]


def test_a_palette_gives_colours_and_keeps_its_nodata():
    with writing(LABELS[None].astype("u1"), nodata=2) as file:
        file.write_colormap(1, {label: (label, 9, 200 - label) for label in range(9)})
    colors = np.ma.masked_where([LABELS == 2] * 3, [LABELS, 0 * LABELS + 9, 200 - LABELS])
    assert read("a.tif").tolist() == colors.tolist()


@pytest.mark.parametrize("placed", [True, False])
@pytest.mark.parametrize(
    "options",
    [{}, {"nbits": 1}, {"photometric": "miniswhite"}, {"nbits": 1, "photometric": "miniswhite"}],
)
def test_white_is_zero_and_one_bit_are_not_inverted(placed, options):
    mask = (LABELS[None] == 2).astype("u1")
    write(mask, **options, **({} if placed else {"crs": None, "transform": None}))
    assert np.array_equal(read("a.tif"), mask)
    assert np.array_equal(wavecut.read_labels("a.tif"), mask[0])


@pytest.mark.parametrize("place", [{}, {"crs": None, "transform": None}])
def test_a_fourth_band_is_alpha_only_if_it_is_opacity(place):
    bands = noise(4)
    bands[3, :45] = 0
    with rasterio.open(write(bands, **place)) as file:
        assert file.colorinterp[3].name == "alpha"
    assert read("a.tif").tolist() == bands.tolist()
    bands[3, 47:] = 255
    assert (
        read(write(bands, **place)).tolist()
        == np.ma.masked_where([bands[3] == 0] * 3, bands[:3]).tolist()
    )


def test_scales_names_and_colour():
    with writing(bands := noise(3, "u2"), nodata=7) as file:
        file.scales, file.offsets, file.descriptions = (
            (2.75e-5, 1, 2),
            (-0.2, 0, 5),
            ("nir", "", "été"),
        )
    expected = np.ma.masked_equal(bands, 7).T * [2.75e-5, 1, 2] + [-0.2, 0, 5]
    assert np.array_equal(read("a.tif").T.mask, expected.mask)
    assert np.ma.allclose(read("a.tif").T, expected)
    description = wavecut.read_image("a.tif").description
    assert (description.band_names, description.color) == (("nir", "", "été"), False)
    assert wavecut.read_image(write(noise())).description.color


@pytest.mark.parametrize("place", [{}, {"crs": None, "transform": None}])
@pytest.mark.parametrize("count", [3, 5])
def test_band_interleaved_jpeg(place, count):
    options = {
        "compress": "jpeg",
        "interleave": "band",
        "tiled": True,
        "blockxsize": 32,
        "blockysize": 32,
    }
    assert_as_gdal(write(noise(count), **options, **place), missing=False)


@pytest.mark.parametrize(
    ("name", "driver", "options"),
    [
        ("a.jp2", "JP2OpenJPEG", {"reversible": True, "quality": 100}),
        ("a.dat", "ENVI", {"interleave": "bil"}),
        ("a", "ENVI", {"interleave": "bip"}),
        ("a.tif", "COG", {"blocksize": 32}),
        ("a.png", "PNG", {}),
    ],
)
def test_other_formats(name, driver, options):
    bands = noise(3, "u2")
    bands[:, :9] = 7
    assert_as_gdal(write(bands, name, driver, nodata=7, **options))
    assert is_image(Path(name))
    with placed_labels(name) as file:
        assert (file.crs, file.transform) == ("EPSG:32633", TRANSFORM)
    if driver == "ENVI":
        assert read("a.hdr").tolist() == read(name).tolist()
    Path(name).write_bytes(Path(name).read_bytes()[:-3000])
    with pytest.raises(ValueError, match=f"cannot read {name}"):
        wavecut.read_image(name)


@pytest.mark.parametrize(
    ("name", "world"),
    [
        ("a.tif", "a.tfw"),
        ("A.JPG", "A.JGW"),
        ("a.png", "a.wld"),
        ("a.bmp", "a.bpw"),
        ("a.jpg", "a.jpgw"),
    ],
)
def test_world_files(name, world):
    Image.fromarray(noise().transpose(1, 2, 0)).save(name)
    plain = wavecut.read_image(name)
    Path(world).write_text("10\n0\n0\n-10\n500005\n3999995\n")
    assert np.abs(wavecut.read_image(name).astype(int) - plain).mean() < 3
    with placed_labels(name) as file:
        assert (file.crs, file.transform) == (None, TRANSFORM)


def test_statistics_beside_a_photo_do_not_stop_it_being_turned():
    exif = Image.Exif()
    exif[274] = 6
    for name in ("a.jpg", "a.tif"):
        Image.fromarray(noise()[0]).save(name, exif=exif.tobytes())
        Path(f"{name}.aux.xml").write_text("<PAMDataset/>")
        assert wavecut.read_image(name).shape == SHAPE[::-1]


def test_a_jpeg_never_loads_gdal():
    Image.fromarray(noise().transpose(1, 2, 0)).save("a.jpg")
    program = (
        "import sys, wavecut, numpy; image = wavecut.read_image('a.jpg');"
        "wavecut.write_labels('a.tif', numpy.ones(image.shape[:2], int), like='a.jpg');"
        "wavecut.read_labels('a.tif'); sys.exit('rasterio' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


ACCENTED = (
    rasterio.CRS.from_proj4("+proj=tmerc +lon_0=3.3 +ellps=GRS80")
    .to_wkt()
    .replace("unknown", "Réseau géodésique")
)


@pytest.mark.parametrize(
    "crs",
    [
        "EPSG:4326",
        "EPSG:2263",
        "ESRI:54009",
        "EPSG:7415",
        "IAU_2015:49900",
        ACCENTED,
        "+proj=ob_tran +o_proj=longlat +o_lat_p=40 +lon_0=10 +R=6371000",
    ],
)
@pytest.mark.parametrize(
    "transform",
    [rasterio.Affine(0.1, 0, 5, 0, 0.1, 40), rasterio.Affine(0.1, 0.02, 5, 0.02, -0.1, 40)],
)
def test_any_crs_and_transform_reach_the_labels(crs, transform):
    with (
        rasterio.open(write(noise(), crs=crs, transform=transform)) as source,
        placed_labels("a.tif") as file,
    ):
        assert (file.crs, file.transform, file.nodata) == (source.crs, transform, 0)
    with placed_labels(write(noise(), "b.tif")) as file:
        assert file.crs == "EPSG:32633"
    assert not list(Path().glob(".*"))


def test_a_crs_named_in_latin_1():
    path = Path(write(noise(), crs=ACCENTED.replace("é", "~")))
    with rasterio.open(path) as file:
        expected = file.crs.to_proj4()
    path.write_bytes(path.read_bytes().replace(b"R~seau g~od~", "Réseau géodé".encode("latin-1")))
    assert np.array_equal(read(path), noise())
    with placed_labels(path) as file:
        assert (file.crs.to_proj4(), file.transform) == (expected, TRANSFORM)


def test_control_points_and_rpcs_reach_the_labels():
    points = [
        GroundControlPoint(row, col, 5e5 + col, 4e6 - row, 3)
        for row, col in [(0, 0), (0, 90), (70, 9)]
    ]
    terms = {
        f"{axis}_{part}_coeff": [1.0, 0.5] + [0.0] * 18
        for axis in ("line", "samp")
        for part in ("num", "den")
    }
    terms |= {
        f"{axis}_{part}": 2.0
        for axis in ("height", "lat", "long", "line", "samp")
        for part in ("off", "scale")
    }
    with (
        rasterio.open(write(noise(), transform=None, gcps=points, rpcs=RPC(**terms))) as source,
        placed_labels("a.tif") as file,
    ):
        assert [point.asdict() for point in file.gcps[0]] == [
            point.asdict() for point in source.gcps[0]
        ]
        assert (file.gcps[1], file.rpcs) == ("EPSG:32633", source.rpcs)
        assert file.rpcs.lat_off == 2


def test_areas_are_in_square_metres():
    def size(**place):
        description = wavecut.read_image(write(noise(), **place)).description
        sizes = description.pixel_sizes(np.argwhere(LABELS))
        return None if sizes is None else sizes.sum(), description.size_unit

    globe = rasterio.Affine(4, 0, -180, 0, -180 / 70, 90)
    assert size(crs="EPSG:4326", transform=globe) == (pytest.approx(510_065_622e6, rel=2e-4), "m2")
    assert size(crs="EPSG:2263") == (pytest.approx(LABELS.size * (10 * 1200 / 3937) ** 2), "m2")
    assert size(crs=None) == (LABELS.size * 100, "")
    assert size(crs=None, transform=rasterio.Affine(0.1, 0, 5, 0, -0.1, 40)) == (None, "")


def test_a_crop_keeps_its_place():
    image = wavecut.read_image(write(noise(), nodata=7))
    with rasterio.open("a.tif") as file:
        for crop, pixel in ((image[10:, 20:], (11, 22)), (image[::-1, 3::2].astype("f4"), (68, 7))):
            found = pickle.loads(pickle.dumps(crop)).description.map_positions([(1, 2)])
            assert found[0].tolist() == pytest.approx(file.xy(*pixel))
    assert image.swapaxes(0, 1).description.georeference is None


@pytest.mark.parametrize("nodata", [None, 7])
@pytest.mark.parametrize(
    ("compute", "names"),
    [
        (lambda image: image / 10_000, ()),
        (lambda image: 1 - np.log1p(image) ** 2, ()),
        (lambda image: (image[..., 2] - image[:, :, 0]) / (image[..., 2] + image[..., 0]), ()),
        (lambda image: image[..., -1], ("c",)),
        (lambda image: image[..., [2, 0]], ("c", "a")),
        (lambda image: image[..., ::-1], ("c", "b", "a")),
    ],
)
def test_what_is_computed_from_a_map_keeps_its_place(nodata, compute, names):
    with writing(noise(3, "f4"), nodata=nodata) as file:
        file.descriptions = "abc"
    found = compute(image := wavecut.read_image("a.tif"))
    plain = image.view(np.ndarray if nodata is None else np.ma.MaskedArray)
    assert found.tolist() == compute(plain).tolist()
    assert (found.description.band_names, found.description.color) == (names, False)
    with placed_labels(found) as labels:
        assert labels.transform == TRANSFORM


@pytest.mark.parametrize("nodata", [None, 7])
def test_what_moves_pixels_has_no_place(nodata):
    image = wavecut.read_image(write(noise(1)[..., :70], nodata=nodata))
    moved = image.T, image.T + 1, np.rot90(image), image[3], image[:, 3], image[:, [3, 1]]
    for each in (*moved, image[None], image[image > 3], image.sum(axis=0), image.cumsum(0)):
        assert description_of(each).georeference is None


def test_dask_keeps_the_mask_after_an_image_without_one():
    for nodata in (None, 7):
        image = wavecut.read_image(write(noise(), nodata=nodata))
        lazy = dask.array.from_array(image, 32)
        assert lazy.mean().compute() == pytest.approx(image.mean())
        assert lazy.compute().tolist() == image.tolist()


def test_like_must_have_the_labels_size():
    image = wavecut.read_image(write(noise()))
    Image.fromarray(noise()[0]).save("a.png")
    for like in (
        "a.tif",
        "a.png",
        image,
        wavecut.open_image("a.tif"),
        noise(),
        xarray.DataArray(noise()),
    ):
        wavecut.write_labels("fits.tif", LABELS, like=like)
        with pytest.raises(ValueError, match=r"shape \(90, 70\), but"):
            wavecut.write_labels("labels.tif", LABELS.T, like=like)
    assert not Path("labels.tif").exists()


def test_like_takes_a_data_array_and_a_store_keeps_the_place():
    mapping = {"crs_wkt": rasterio.CRS.from_epsg(32633).to_wkt(), "GeoTransform": "0 1 0 0 0 1"}
    coordinates = {"y": 3_999_995 - 10.0 * np.arange(70), "x": 500_005 + 10.0 * np.arange(90)}
    array = xarray.DataArray(
        noise(), coordinates | {"spatial_ref": ((), 0, mapping)}, ("band", "y", "x")
    )
    for like in (array, write(noise())):
        wavecut.write_labels("labels.zarr", LABELS, like=like)
        found = xarray.open_zarr("labels.zarr", consolidated=False).labels
        assert found.equals(array[0].copy(data=LABELS))
        for each in (like, found, "labels.zarr"):
            with placed_labels(each) as file:
                assert (file.crs, file.transform) == ("EPSG:32633", TRANSFORM)


def test_bands_in_separate_files():
    bands = noise(3, "u2")
    paths = [write(bands[:1], "red.tif", nodata=7), write(bands[1:].astype("f4"), "ir.dat", "ENVI")]
    assert (
        read(paths).tolist()
        == np.ma.masked_where((bands == 7) & [[[1]], [[0]], [[0]]], bands).tolist()
    )
    description = wavecut.read_image(paths).description
    assert (description.band_names[0], description.color) == ("red", False)
    with placed_labels(description) as file:
        assert file.transform == TRANSFORM
    for values, place, fault in (
        (bands[:, ::2], {}, "has shape"),
        (bands, {"crs": "EPSG:32634"}, "lies elsewhere"),
        (bands, {"transform": TRANSFORM @ rasterio.Affine.translation(1, 0)}, "lies elsewhere"),
    ):
        with pytest.raises(ValueError, match=f"other.tif cannot be stacked.*{fault}"):
            wavecut.read_image([*paths, write(values, "other.tif", **place)])


@pytest.mark.parametrize("placed", [True, False])
@pytest.mark.parametrize("damage", ["lengths", "offsets", "table", "end"])
def test_missing_tiles_fail(placed, damage):
    tags = [(33550, "d", 3, (5, 5, 0))] * placed
    tifffile.imwrite("a.tif", noise()[0], tile=(16, 16), compression="zlib", extratags=tags)
    with tifffile.TiffFile("a.tif", mode="r+") as tiff:
        offsets, lengths = (
            tiff.pages.first.tags[name] for name in ("TileOffsets", "TileByteCounts")
        )
        if damage == "table":
            offsets.overwrite(offsets.value[:-3]), lengths.overwrite(lengths.value[:-3])
        elif damage == "end":
            tiff.filehandle._fh.truncate(offsets.value[-2])
        else:
            tag = lengths if damage == "lengths" else offsets
            tag.overwrite((0, *tag.value[1:]))
    for function in (wavecut.read_image, wavecut.open_image):
        with pytest.raises(ValueError, match=r"missing|cut short"):
            function("a.tif")


def test_only_a_map_may_be_sparse():
    bands = noise()
    bands[:, :32] = 0
    assert_as_gdal(
        write(bands, tiled=True, blockxsize=16, blockysize=16, sparse_ok=True), missing=False
    )
    tiles = (None if n == 2 else np.ones((16, 16), "u1") for n in range(4))
    tifffile.imwrite("b.tif", tiles, shape=(32, 32), dtype="u1", tile=(16, 16))
    with pytest.raises(ValueError, match="missing"):
        wavecut.read_image("b.tif")


def vrt(source="", band="", rest="", attributes=""):
    """A VRT of one band."""
    name = (
        f'<SimpleSource><SourceFilename relativeToVRT="1">{source}</SourceFilename></SimpleSource>'
    )
    return (
        f'<VRTDataset rasterXSize="90" rasterYSize="70">{rest}'
        f'<VRTRasterBand dataType="Byte" band="1" {attributes}>{name * bool(source)}{band}'
        "</VRTRasterBand></VRTDataset>"
    )


def test_vrts_as_gdal_writes_them():
    Path("sub folder").mkdir()
    with writing(noise(), "sub folder/é&a.tif", nodata=7) as file:
        file.descriptions = "x", "y", "z"
    rasterio.shutil.copy("sub folder/é&a.tif", "sub folder/copy.vrt", driver="VRT")
    with rasterio.open("sub folder/copy.vrt") as file, WarpedVRT(file, crs="EPSG:32634") as warped:
        rasterio.shutil.copy(warped, "warped.vrt", driver="VRT")
    with writing(noise(), "masked.tif") as file:
        file.write_mask(LABELS > 2)
    rasterio.shutil.copy("masked.tif", "masked.vrt", driver="VRT")
    Path("nested.vrt").write_text(vrt("sub folder/copy.vrt", "<NoDataValue>7</NoDataValue>"))
    noise().tofile("numbers.raw")
    raw = (
        '<SourceFilename relativeToVRT="1">numbers.raw</SourceFilename><NoDataValue>7</NoDataValue>'
    )
    Path("raw.vrt").write_text(vrt(band=raw, attributes='subClass="VRTRawRasterBand"'))
    real = "<PixelFunctionType>real</PixelFunctionType><NoDataValue>7</NoDataValue>"
    Path("derived.vrt").write_text(
        vrt(
            "masked.tif",
            real,
            attributes='subClass="VRTDerivedRasterBand"',
        )
    )
    for name in ("sub folder/copy", "masked", "nested", "raw", "derived"):
        assert_as_gdal(f"{name}.vrt")
    with rasterio.open("warped.vrt") as file:
        assert (
            np.moveaxis(wavecut.read_image("warped.vrt"), -1, 0).tolist()
            == file.read(masked=True).tolist()
        )
    assert [path.name for path in files_of(Path("nested.vrt"))] == [
        "nested.vrt",
        "copy.vrt",
        "é&a.tif",
    ]


@pytest.mark.parametrize(
    ("source", "message"), [("a.vrt", "in itself"), ("gone.tif", "gone.tif is not a local file")]
)
def test_a_broken_vrt_is_named(source, message):
    Path("a.vrt").write_text(vrt(source))
    with pytest.raises(ValueError, match=message):
        wavecut.read_image("a.vrt")


def test_raw_numbers_must_lie_in_the_vrts_folder():
    noise().tofile("private")
    Path("in").mkdir()
    source = '<SourceFilename relativeToVRT="1">../private</SourceFilename>'
    Path("in/a.vrt").write_text(vrt(band=source, attributes='subClass="VRTRawRasterBand"'))
    with pytest.raises(ValueError, match="must lie in its folder"):
        wavecut.read_image("in/a.vrt")


@pytest.fixture
def listener(monkeypatch):
    """A socket of this test's own, which never answers."""
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "127.0.0.1")
    monkeypatch.setenv("GDAL_HTTP_TIMEOUT", "1")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield server


def was_called(listener):
    with contextlib.suppress(BlockingIOError), listener.accept()[0]:
        return True
    return False


WMS = (
    '<GDAL_WMS><Service name="TMS"><ServerUrl>URL/${z}</ServerUrl></Service><DataWindow>'
    "<UpperLeftX>0</UpperLeftX><UpperLeftY>1</UpperLeftY><LowerRightX>1</LowerRightX>"
    "<LowerRightY>0</LowerRightY><TileLevel>0</TileLevel></DataWindow><Timeout>1</Timeout></GDAL_WMS>"
)
ENVI = "ENVI\nsamples = 9\nlines = 7\nbands = 1\ndata type = 1\ninterleave = bsq\n"
OVERVIEW = '<Metadata domain="OVERVIEWS"><MDI key="OVERVIEW_FILE">/vsicurl/URL</MDI></Metadata>'
REMOTE = {
    "vsicurl": {"a.vrt": vrt("/vsicurl/URL")},
    "http": {"a.vrt": vrt("URL")},
    "in an archive": {"a.vrt": vrt("/vsizip//vsicurl/URL.zip/a.tif")},
    "nested": {"a.vrt": vrt("b.vrt"), "b.vrt": vrt("/vsicurl/URL")},
    "misnamed": {"a.png": vrt("b.png"), "b.png": vrt("/vsicurl/URL")},
    "lower case": {"a.vrt": vrt("/vsicurl/URL").replace("SourceFilename", "sourcefilename")},
    "attribute": {"a.vrt": vrt(band='<SimpleSource SourceFilename="/vsicurl/URL"/>')},
    "raw": {
        "a.vrt": vrt(
            band="<SourceFilename>/vsicurl/URL</SourceFilename>",
            attributes='subClass="VRTRawRasterBand"',
        )
    },
    "crs": {"a.vrt": vrt("a.tif", rest="<SRS>URL</SRS>")},
    "overviews": {"a.vrt": vrt("a.tif", rest=OVERVIEW)},
    "service": {"a.vrt": vrt("b.xml"), "b.xml": WMS},
    "service as numbers": {"a.vrt": vrt("b.dat"), "b.dat": WMS, "b.hdr": ENVI},
    "misnamed service": {"a.jp2": WMS},
    "mask": {
        "a.tif.msk": vrt(
            "/vsicurl/URL", rest='<Metadata><MDI key="INTERNAL_MASK_FLAGS_1">2</MDI></Metadata>'
        )
    },
    "mask of a source": {"a.vrt": vrt("a.tif"), "a.tif.MSK": vrt("/vsicurl/URL")},
    "aux.xml": {"a.tif.aux.xml": f"<PAMDataset>{OVERVIEW}</PAMDataset>"},
}


def lay_out(files, listener):
    """The name of the image to read."""
    write(noise(1))
    for name, text in files.items():
        Path(name).write_text(text.replace("URL", "http://{}:{}/a".format(*listener.getsockname())))
    return "a.tif" if "a.tif" in (first := next(iter(files))) else first


@pytest.mark.parametrize("case", REMOTE)
def test_no_file_leads_to_the_network(listener, case):
    path = lay_out(REMOTE[case], listener)
    for function in (read, wavecut.read_labels, placed_labels):
        with contextlib.suppress(ValueError):
            function(path)
    assert not was_called(listener)


@pytest.mark.parametrize("case", ["http", "service as numbers"])
def test_gdal_alone_would_have_gone_there(listener, case):
    with contextlib.suppress(OSError), rasterio.open(lay_out(REMOTE[case], listener)) as file:
        file.read(masked=True)
    assert was_called(listener)


def test_code_in_a_vrt_is_never_run(monkeypatch):
    monkeypatch.setenv("GDAL_VRT_ENABLE_PYTHON", "YES")
    code = (
        "<PixelFunctionType>f</PixelFunctionType><PixelFunctionLanguage>Python</PixelFunctionLanguage>"
        "<PixelFunctionCode>def f(*a, **k): open('ran', 'w').close()</PixelFunctionCode>"
    )
    Path("b.vrt").write_text(vrt(band=code, attributes='subClass="VRTDerivedRasterBand"'))
    Path("a.vrt").write_text(vrt("b.vrt"))
    with pytest.raises(ValueError, match="code to run"):
        wavecut.read_image("a.vrt")
    assert not Path("ran").exists()
