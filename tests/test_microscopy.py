"""Axes and voxel sizes. tifffile, NiBabel, Zarr and xarray write the inputs, and read the results."""

from pathlib import Path

import nibabel
import numpy as np
import pytest
import tifffile
import xarray
import zarr
from PIL import Image

import wavecut

#: Time, depth, channel, height and width.
STACK = np.random.default_rng(0).integers(0, 255, (4, 5, 3, 20, 30), np.uint8)
VOLUME = STACK[0, :, 0]
LABELS = np.arange(5 * 20 * 30).reshape(5, 20, 30) // 70
LOOK_UP = np.arange(256, dtype="u2")[::-1] * np.uint16([[257], [0], [90]])


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def ome_zarr(path, values, axes, scale=None, version=2, **more):
    pyramid = {
        "axes": [
            {"name": name} | ({"unit": "micrometer"} if scale and name in "zyx" else {})
            for name in axes
        ],
        "datasets": [
            {
                "path": "0",
                "coordinateTransformations": [{"type": "scale", "scale": scale or [1] * len(axes)}],
            }
        ],
    }
    attributes = {"multiscales": [pyramid], **more}
    group = zarr.create_group(
        path, zarr_format=version, attributes=attributes if version == 2 else {"ome": attributes}
    )
    group.create_array("0", data=values)
    return path


def save(kind, values, axes):
    if kind == "OME-Zarr":
        return ome_zarr("a.zarr", values, axes.lower())
    options = {"ImageJ": {"imagej": True}, "OME": {"ome": True, "compression": "zlib"}, "TIFF": {}}[
        kind
    ]
    tifffile.imwrite("a.tif", values, photometric="minisblack", metadata={"axes": axes}, **options)
    return "a.tif"


KINDS = pytest.mark.parametrize("kind", ["ImageJ", "OME", "TIFF", "OME-Zarr"])


@KINDS
def test_channels_are_not_srgb(kind):
    image = wavecut.read_image(path := save(kind, STACK[0, 0], "CYX"))
    assert np.array_equal(image, np.moveaxis(STACK[0, 0], 0, -1))
    assert np.array_equal(wavecut.open_image(path).read(slice(3, 9), slice(None)), image[3:9])
    plain = wavecut.superpixels(np.asarray(image), 12, color=False)
    assert np.array_equal(wavecut.superpixels(image, 12), plain)
    assert not np.array_equal(wavecut.superpixels(np.asarray(image), 12), plain)


@KINDS
@pytest.mark.parametrize("axes", ["TYX", "TCYX", "TZYX", "TZCYX"])
def test_a_time_point_must_be_chosen(kind, axes):
    values = STACK[tuple(slice(None) if axis in axes else 0 for axis in "TZC")]
    path = save(kind, values, axes)
    with pytest.raises(ValueError, match=r"4 time points.*time=0 to 3"):
        wavecut.read_image(path)
    with pytest.raises(ValueError, match="time must be from 0 to 3"):
        wavecut.read_image(path, time=4)
    expected = np.moveaxis(values[2], -3, -1) if "C" in axes else values[2]
    assert np.array_equal(wavecut.read_image(path, time=2).squeeze(), expected)
    if "Z" not in axes:
        window = wavecut.open_image(path, time=2).read(slice(None), slice(None))
        assert np.array_equal(window.squeeze(), expected)


@KINDS
def test_time_may_be_taken_as_bands_or_depth(kind):
    path = save(kind, values := STACK[:3, 0, 0], "TYX")
    assert np.array_equal(wavecut.read_image(path, channel_axis=None), values[..., None])
    bands = wavecut.read_image(path, channel_axis=0)
    assert np.array_equal(bands, np.moveaxis(values, 0, -1))
    assert bands.description.color is False
    for labels in (LABELS[0], LABELS[:3]):
        wavecut.write_labels("labels.tif", labels, like=path)


@pytest.mark.parametrize("kind", ["OME", "sizes", "bioformats2raw", "plate"])
def test_a_series_must_be_chosen(kind):
    images = [STACK[n, 0, :, : 20 - n * (kind == "sizes")] for n in range(3)]
    if kind in ("OME", "sizes"):
        with tifffile.TiffWriter(path := "a.tif", ome=kind == "OME") as file:
            for image in images:
                file.write(image, photometric="minisblack", metadata={"axes": "CYX"})
    else:
        wells = {"plate": {"wells": [{"path": "A/1"}]}} if kind == "plate" else {}
        root = zarr.create_group(
            path := "a.zarr", zarr_format=2, attributes={"bioformats2raw.layout": 3, **wells}
        )
        root.create_group("OME")
        well = root.create_group(
            "A/1", attributes={"well": {"images": [{"path": n} for n in "012"]}}
        )
        for n, image in enumerate(images):
            ome_zarr(f"a.zarr/{well.path if wells else ''}/{n}", image[None, :, None], "tczyx")
    with pytest.raises(ValueError, match=r"3 series.*series=0 to 2"):
        wavecut.read_image(path)
    expected = np.moveaxis(images[1], 0, -1)
    assert np.array_equal(wavecut.read_image(path, series=1), expected)
    assert np.array_equal(
        wavecut.open_image(path, series=1).read(slice(None), slice(None)), expected
    )


def test_a_lone_series_and_previews_need_no_choice():
    zarr.create_group("a.zarr", zarr_format=2, attributes={"bioformats2raw.layout": 3})
    ome_zarr("a.zarr/0", VOLUME[None, None], "tczyx")
    assert np.array_equal(wavecut.read_image("a.zarr")[..., 0], VOLUME)
    with tifffile.TiffWriter("a.ome.tif") as file:
        file.write(VOLUME[0], subifds=1)
        file.write(VOLUME[0, ::2, ::2], subfiletype=1)
        file.write(VOLUME[0, :7, :7], metadata={"Name": "thumbnail"})
    assert np.array_equal(wavecut.read_image("a.ome.tif"), VOLUME[0])


@pytest.mark.parametrize("suffix", [".gif", ".png", ".webp"])
def test_the_frames_of_an_animation_are_time_points(suffix):
    first, *rest = map(Image.fromarray, VOLUME)
    first.save(f"a{suffix}", save_all=True, append_images=rest, lossless=True)
    with pytest.raises(ValueError, match="5 time points"):
        wavecut.read_image(f"a{suffix}")
    assert np.array_equal(
        np.atleast_3d(wavecut.read_image(f"a{suffix}", time=3))[..., 0], VOLUME[3]
    )


@pytest.mark.parametrize("kind", ["imagej", "ome"])
@pytest.mark.parametrize("axes", ["YX", "CYX", "ZYX"])
def test_a_display_palette_is_ignored(kind, axes):
    values = VOLUME if axes[2:] else VOLUME[0]
    tifffile.imwrite("a.tif", values, colormap=LOOK_UP, metadata={"axes": axes}, **{kind: True})
    expected = np.moveaxis(values, 0, -1) if axes == "CYX" else values
    assert np.array_equal(wavecut.read_image("a.tif").squeeze(), expected)


@pytest.mark.parametrize("planes", ["contig", "separate"])
@pytest.mark.parametrize(
    "options",
    [
        {"compression": "jpeg2000", "tile": (16, 16)},
        {"compression": "lzw", "predictor": True, "rowsperstrip": 3, "byteorder": ">"},
    ],
    ids=str,
)
def test_a_slide_is_read_by_windows(planes, options, monkeypatch):
    monkeypatch.setattr("wavecut.core.windows._CHUNK_BYTES", 1000)
    expected = np.moveaxis(values := STACK[0, 0] * np.uint16(16), 0, -1)
    stored = values if planes == "separate" else expected
    tifffile.imwrite("a.tif", stored, photometric="rgb", planarconfig=planes, **options)
    assert np.array_equal(
        wavecut.open_image("a.tif").read(slice(2, 20), slice(9, 30)), expected[2:, 9:]
    )


def test_real_files(data):
    expected = tifffile.imread(path := data / "science/insitu7545.tif")
    assert np.array_equal(wavecut.read_image(path), np.moveaxis(expected, 0, -1))
    image = wavecut.read_image(path := data / "science/anatomical.nii")
    assert np.array_equal(image[..., 0].T, nibabel.load(path).get_fdata())


def test_missing_planes_fail():
    tifffile.imwrite("a.tif", VOLUME, imagej=True, metadata={"axes": "ZYX"})
    Path("a.tif").write_bytes(Path("a.tif").read_bytes()[:2000])
    tifffile.imwrite("b.tif", VOLUME, ome=True, metadata={"axes": "ZYX"})
    tifffile.tiffcomment("b.tif", tifffile.tiffcomment("b.tif").replace('SizeZ="5"', 'SizeZ="7"'))
    for name in ("a.tif", "b.tif"):
        with pytest.raises(ValueError, match=r"cut short|missing"):
            wavecut.read_image(name)


def calibrated(kind):
    """A file of voxels of 2 by 0.25 by 0.5 micrometres."""
    if kind == "ImageJ":
        sizes = {"axes": "ZYX", "spacing": 2, "unit": "\\u00B5m"}
        tifffile.imwrite("a.tif", VOLUME, imagej=True, resolution=(2, 4), metadata=sizes)
    elif kind == "OME":
        sizes = {
            "PhysicalSizeX": 0.5,
            "PhysicalSizeY": 0.25,
            "PhysicalSizeZ": 2000,
            "PhysicalSizeZUnit": "nm",
        }
        tifffile.imwrite("a.tif", VOLUME, ome=True, metadata={"axes": "ZYX", **sizes})
    elif kind == "NIfTI":
        image = nibabel.Nifti1Image(
            VOLUME.T, [[0, 0.25, 0, 7], [-0.5, 0, 0, 8], [0, 0, 2, 9], [0, 0, 0, 1]]
        )
        image.header.set_xyzt_units("micron")
        image.to_filename("a.nii.gz")
        return "a.nii.gz"
    elif kind == "xarray":
        steps = zip("zyx", VOLUME.shape, (2, 0.25, 0.5), strict=True)
        coordinates = {
            axis: (axis, np.arange(n) * step, {"units": "micron"}) for axis, n, step in steps
        }
        xarray.Dataset({"a": (list("zyx"), VOLUME)}, coordinates).to_zarr(
            "a.zarr", consolidated=False
        )
        return "a.zarr"
    else:
        return ome_zarr("a.zarr", VOLUME[None], "czyx", [1, 2, 0.25, 0.5], int(kind[-1]))
    return "a.tif"


@pytest.mark.parametrize("kind", ["ImageJ", "OME", "NIfTI", "xarray", "OME-Zarr 2", "OME-Zarr 3"])
def test_voxel_sizes_are_used_and_kept(kind):
    image = wavecut.read_image(path := calibrated(kind))
    assert (image.description.spacing, image.description.unit) == ((2, 0.25, 0.5), "um")
    told = wavecut.superpixels(VOLUME, 12, channel_axis=None, spacing=(2, 0.25, 0.5))
    assert np.array_equal(wavecut.superpixels(image, 12), told)
    for name in ("labels.tif", "labels.zarr", "labels.nii", "labels.zarr"):
        for labels, like in ((LABELS, path), (LABELS * 10_000, image)):
            wavecut.write_labels(name, labels, like=like)
            assert np.array_equal(wavecut.read_labels(name), labels)
            found = wavecut.read_image(name).description
            assert (found.spacing, found.unit) == ((2, 0.25, 0.5), "um")


def test_other_programs_find_the_voxel_size():
    wavecut.write_labels("labels.tif", LABELS, like=calibrated("ImageJ"))
    with tifffile.TiffFile("labels.tif") as tiff:
        assert (tiff.pages.first.resolution, tiff.imagej_metadata["spacing"]) == ((2, 4), 2)
    wavecut.write_labels("labels.tif", LABELS, like=calibrated("OME"))
    assert 'PhysicalSizeZ="2.0"' in tifffile.tiffcomment("labels.tif")
    wavecut.write_labels("labels.nii.gz", LABELS, like=calibrated("NIfTI"))
    labels = nibabel.load("labels.nii.gz")
    assert np.array_equal(labels.affine, nibabel.load("a.nii.gz").affine)
    assert np.array_equal(labels.get_fdata(), LABELS.T)


def test_tiled_labels_keep_the_pixel_size():
    tifffile.imwrite("a.tif", VOLUME[0], imagej=True, resolution=(2, 2), metadata={"unit": "nm"})
    image = wavecut.open_image("a.tif")
    wavecut.write_labels("labels.tif", wavecut.superpixels(image, 5), like=image)
    assert wavecut.read_image("labels.tif").description.spacing == (0.5, 0.5)


def test_a_resolution_for_printing_is_no_voxel_size():
    Image.fromarray(VOLUME[0]).save("a.tif", dpi=(300, 150))
    assert wavecut.read_image("a.tif").description.spacing is None


def test_nifti_scales_and_time_points():
    image = nibabel.Nifti1Image(STACK[:, :, 0].T / 7 - 3, np.eye(4), dtype="i2")
    image.to_filename("a.nii")
    with pytest.raises(ValueError, match="4 time points"):
        wavecut.read_image("a.nii")
    expected = nibabel.load("a.nii").get_fdata()[..., 1].T
    assert wavecut.read_image("a.nii", time=1)[..., 0] == pytest.approx(expected, abs=1e-4)
    wavecut.write_labels("labels.nii", LABELS, like="a.nii")
    assert nibabel.load("labels.nii").shape == (30, 20, 5)


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize(
    "encoding",
    [
        {"dtype": "i2", "scale_factor": 0.5, "add_offset": 100.0, "_FillValue": -1},
        {"dtype": "u1", "missing_value": 255, "_FillValue": None},
        {"dtype": "f4", "_FillValue": -9999.9},
        {"dtype": "i1", "_Unsigned": "true", "_FillValue": -1},
        {},
    ],
    ids=str,
)
def test_a_store_has_the_values_that_xarray_reads(version, encoding):
    dates = STACK[:3, 0, 0].astype(float)
    dates[1, :5] = np.nan
    times = np.array(["2020-01", "2020-02", "2020-03"], "M8[ns]")
    dataset = xarray.Dataset(
        {"ndvi": (("time", "lat", "lon"), dates)},
        {"time": times, "lat": np.arange(20.0), "lon": np.arange(30.0)},
    )
    dataset.ndvi.encoding = encoding
    dataset.to_zarr("a.zarr", zarr_format=version, consolidated=False)
    expected = xarray.open_zarr("a.zarr", consolidated=False).ndvi.transpose(..., "time")
    image = wavecut.read_image("a.zarr")
    assert image.tolist() == expected.to_masked_array().tolist()
    assert (image.description.color, image.description.size_unit) == (False, "m2")
    assert wavecut.read_image("a.zarr/ndvi", time=1).tolist() == image[..., 1].tolist()
