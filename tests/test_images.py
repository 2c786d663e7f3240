import io
import itertools
import struct
import zlib

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from helpers import asa, assert_partition
from PIL import Image, ImageCms, ImageOps

import wavecut
from wavecut.core.pillow import to_array

pillow_heif.register_heif_opener()


def gap(one, other):
    return np.abs(one.astype(int) - other).mean()


@pytest.mark.parametrize("suffix", [".JPG", ".png", ".WebP", ".HEIC", ".tif", ".avif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_photos_are_turned_upright(tmp_path, photo, suffix, orientation):
    stored, path = Image.fromarray(photo[:64, :96]), tmp_path / f"a{suffix}"
    stored.getexif()[274] = orientation
    stored.save(
        path, exif=stored.getexif().tobytes(), **({} if suffix == ".tif" else {"quality": 95})
    )
    assert gap(wavecut.read_image(path), np.asarray(ImageOps.exif_transpose(stored))) < 3


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"keep_rgb": True}])
@pytest.mark.parametrize("trailer", [b"", b"a motion photo's film"])
def test_a_jpeg_has_pillows_pixels(tmp_path, photo, mode, options, trailer):
    Image.fromarray(photo[:61, :93]).convert(mode).save(path := tmp_path / "a.jpg", **options)
    path.write_bytes(path.read_bytes() + trailer)
    expected = Image.open(path).convert("L" if mode == "L" else "RGB")
    assert np.array_equal(wavecut.read_image(path), expected)


def test_a_png_has_pillows_pixels(data):
    for path in data.glob("formats/pngsuite/*.png"):
        if not ((picture := Image.open(path)).mode.startswith("RGB") and "16" in path.stem):
            assert wavecut.read_image(path).tolist() == to_array(picture).tolist(), path


def test_a_png_is_turned_by_exif_that_follows_its_pixels(tmp_path, photo):
    Image.fromarray(photo[..., 0] // 99).save(path := tmp_path / "a.png")
    exif = Image.Exif()
    exif[274] = 3
    body, content = b"eXIf" + exif.tobytes()[6:], path.read_bytes()
    chunk = struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))
    path.write_bytes(content[:-12] + chunk + content[-12:])
    assert np.array_equal(wavecut.read_image(path), photo[::-1, ::-1, 0] // 99)


def test_real_files(data):
    first, *rest = map(wavecut.read_image, sorted(data.glob("formats/exif/*")))
    assert all(gap(first, other) < 4 for other in rest)
    for path in (
        *data.glob("formats/*.*"),
        *data.glob("formats/pngsuite/*.png"),
        *data.glob("science/*.tif"),
    ):
        image = wavecut.read_image(path, channel_axis=None)
        shown = np.atleast_3d(np.isfinite(np.ma.filled(image.astype(float), np.nan))).any(axis=-1)
        if shown.any():
            assert_partition(wavecut.superpixels(image), mask=shown)
    assert wavecut.read_image(data / "science/aerial_rgbn_uint8_lzw.tif").shape[-1] == 4
    assert wavecut.read_image(data / "science/satellite_uint16_nodata.tif").mask[0, 0].all()
    assert_partition(
        wavecut.superpixels(wavecut.read_image(data / "science/mri_volume.npy", channel_axis=None)),
        400,
    )
    nuclei = wavecut.superpixels(wavecut.read_image(data / "science/nuclei_uint16.tif"), 1000)
    assert asa(nuclei, wavecut.read_labels(data / "science/nuclei_mask.tif")) > 0.95


def test_interlaced_deep_pngs_equal_plain_ones(data):
    for kind in ("2c16", "4a16", "6a16"):
        plain, interlaced = (
            wavecut.read_image(data / f"formats/pngsuite/bas{each}{kind}.png") for each in "ni"
        )
        assert plain.dtype == np.uint16
        assert np.array_equal(plain, interlaced)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".heic", ".jpg"])
def test_colour_profiles_are_applied(data, tmp_path, photo, suffix):
    profile = Image.open(data / "formats/icc_swaps_channels.jpg").info["icc_profile"]
    Image.fromarray(photo).save(tmp_path / f"a{suffix}", icc_profile=profile)
    expected = ImageCms.profileToProfile(
        Image.fromarray(photo), io.BytesIO(profile), ImageCms.createProfile("sRGB")
    )
    assert (
        gap(wavecut.read_image(tmp_path / f"a{suffix}"), np.asarray(expected))
        < 6
        < 20
        < gap(photo, np.asarray(expected))
    )


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [
        ("CMYK", ".jpg"),
        ("CMYK", ".tif"),
        ("P", ".png"),
        ("P", ".tif"),
        ("RGB", ".bmp"),
        ("RGBA", ".tif"),
    ],
)
def test_other_modes_become_rgb(tmp_path, photo, mode, suffix):
    Image.fromarray(photo).convert(mode, palette=Image.Palette.ADAPTIVE).save(
        tmp_path / f"a{suffix}"
    )
    assert gap(wavecut.read_image(tmp_path / f"a{suffix}"), photo) < 6


def test_twelve_bits_in_a_colour_file_are_kept(tmp_path, photo):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(photo * np.uint16(16)))
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    tifffile.imwrite(tmp_path / "a.tif", photo * np.uint16(16), iccprofile=profile)
    for path in tmp_path.iterdir():
        assert np.array_equal(wavecut.read_image(path), photo * np.uint16(16))


def test_tiff_bands_stacks_and_nodata(tmp_path):
    values, path = (
        np.random.default_rng(0).integers(1, 999, (8, 20, 30), np.int16),
        tmp_path / "a.tif",
    )
    values[2, 0, 0] = -9999
    tifffile.imwrite(
        path,
        values,
        photometric="minisblack",
        planarconfig="separate",
        extratags=[(42113, "s", 0, "-9999", True)],
    )
    image = wavecut.read_image(path)
    assert np.array_equal(image.data, np.moveaxis(values, 0, -1))
    assert np.argwhere(image.mask.any(axis=-1)).tolist() == [[0, 0]]
    tifffile.imwrite(path, values, metadata={"axes": "ZYX"})
    assert wavecut.read_image(path).shape == (8, 20, 30, 1)
    tifffile.imwrite(path, values)
    with pytest.raises(ValueError, match="volume or has bands"):
        wavecut.read_image(path)
    assert wavecut.read_image(path, channel_axis=0).shape == (20, 30, 8)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif", ".heic", ".bmp"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.7])
def test_a_truncated_file_is_named(tmp_path, photo, suffix, kept):
    Image.fromarray(photo).save(path := tmp_path / f"cut{suffix}")
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(ValueError, match=f"cannot read .*cut{suffix}"):
        wavecut.read_image(path)


def test_the_size_limit_is_ours_and_needs_only_the_header(tmp_path):
    Image.new("1", (16_320, 12_240)).save(path := tmp_path / "phone.png")
    assert wavecut.read_image(path).shape == (12_240, 16_320)
    header = b"IHDR" + struct.pack(">II", 90_000, 90_000) + path.read_bytes()[24:29]
    path.write_bytes(
        path.read_bytes()[:12]
        + header
        + struct.pack(">I", zlib.crc32(header))
        + path.read_bytes()[33:]
    )
    with pytest.raises(ValueError, match=r"8,100,000,000 pixels.*scale it down"):
        wavecut.read_image(path)


def test_a_profile_converts_windows_as_it_does_the_whole(tmp_path, photo):
    """The profile is sRGB's with its red and blue primaries exchanged."""
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    profile = srgb.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    sensor = photo * np.uint16(16)
    sensor[:100, :160] = 0
    deep = sensor * np.uint16(16)
    cases = (photo, photo[..., ::-1]), (deep, deep[..., ::-1] >> 8), (sensor, sensor)
    for (values, expected), nodata in itertools.product(cases, ([], [(42113, "s", 0, "65535")])):
        path = tmp_path / "a.tif"
        tifffile.imwrite(path, values, tile=(64, 64), iccprofile=profile, extratags=nodata)
        image, whole = wavecut.open_image(path), wavecut.read_image(path)
        assert np.abs(whole.astype(int) - expected).max() <= 1
        assert image.dtype == whole.dtype
        for window in (np.s_[10:90, 20:150], np.s_[50:, 100:]):
            assert np.array_equal(image.read(*window), whole[window])


@pytest.mark.parametrize(("kind", "shape"), [("P5", (6, 8)), ("P6", (6, 8, 3))])
@pytest.mark.parametrize("highest", [4095, 65535])
def test_a_deep_pnm_gives_its_stored_values(tmp_path, kind, shape, highest):
    values = np.random.default_rng(0).integers(0, highest, shape).astype(">u2")
    content = f"{kind} 8 6 {highest}\n".encode() + values.tobytes()
    (path := tmp_path / "a.pnm").write_bytes(content)
    assert np.array_equal(wavecut.read_image(path), values)
    path.write_bytes(content[:-9])
    with pytest.raises(ValueError, match="cannot read"):
        wavecut.read_image(path)
