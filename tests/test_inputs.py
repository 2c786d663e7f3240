from functools import partial

import numpy as np
import pytest
import xarray
from helpers import asa, assert_partition, mean_scores, painted, patches
from PIL import Image
from scipy import ndimage

import wavecut

METHODS = [
    wavecut.superpixels,
    wavecut.fms,
    wavecut.slic,
    wavecut.segment,
    partial(wavecut.segment, method="sncut"),
]


def with_hot_pixel(image, place=(100, 100), value=1e6):
    values = image / np.float32(255)
    values[place] = value
    return values


@pytest.mark.parametrize(
    "convert",
    [
        lambda image: image * np.uint16(16),
        lambda image: image * np.uint16(257),
        lambda image: image / 255,
        lambda image: image.astype(np.float16),
        lambda image: image * 1e-9 - 1e-3,
        lambda image: image.astype(np.int64) * 1000 + 10**12,
        with_hot_pixel,
        partial(with_hot_pixel, place=np.s_[100:130, 100:130], value=1e3),
        partial(with_hot_pixel, place=np.s_[:, 100], value=64),
        partial(with_hot_pixel, place=np.s_[:20, :60], value=-9999),
    ],
)
def test_every_type_is_as_accurate_as_bytes(bsds, convert):
    expected = mean_scores(wavecut.superpixels, bsds[::5])["asa"]
    assert mean_scores(lambda image: wavecut.superpixels(convert(image)), bsds[::5])[
        "asa"
    ] == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize("method", METHODS)
def test_every_form_of_one_picture_gives_the_same_labels(method, photo):
    expected = method(photo)
    for form in (
        np.asfortranarray(photo),
        photo.repeat(2, 1)[:, ::2],
        np.dstack([photo, np.zeros_like(photo[..., 0])]),
        Image.fromarray(photo),
        Image.fromarray(photo).convert("RGBA"),
        np.ma.MaskedArray(photo),
        xarray.DataArray(photo),
    ):
        assert np.array_equal(method(form), expected)
    assert np.array_equal(method(photo.transpose(2, 0, 1), channel_axis=0), expected)
    assert np.array_equal(method(photo.astype(">u2") * 4, value_range=(0, 1020)), expected)
    assert np.array_equal(method(photo[..., 1]), method(photo[..., [1, 1, 1]]))


def test_a_tensor_that_tracks_gradients(photo):
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(photo / 255, requires_grad=True).permute(2, 0, 1)
    assert np.array_equal(
        wavecut.superpixels(tensor, channel_axis=0), wavecut.superpixels(photo / 255)
    )


@pytest.mark.parametrize("method", METHODS)
def test_every_kind_of_mask_gives_the_same_labels(method, photo):
    mask = patches(photo.shape[:2], 9) % 3 > 0
    values, hidden = photo / np.float32(255), ~mask[..., None].repeat(3, 2)
    expected = method(values, mask=mask.astype(np.uint8) * 255)
    assert_partition(expected, mask=mask)
    for form in (
        np.ma.MaskedArray(values, hidden),
        np.where(hidden, np.float32("nan"), values),
        xarray.DataArray(
            np.where(hidden, np.float32(-3.4e38), values), attrs={"missing_value": [7, -3.4e38]}
        ),
        np.where(hidden, np.float32("inf"), values),
        xarray.DataArray(np.where(hidden, np.float32(-9999), values), attrs={"_FillValue": -9999}),
    ):
        assert np.array_equal(method(form), expected)
    transparent = Image.fromarray(np.dstack([photo, mask * np.uint8(255)]))
    assert np.array_equal(method(transparent), method(photo, mask=mask))


@pytest.mark.parametrize("method", [*METHODS[:3], partial(wavecut.segment, n_regions=12)])
@pytest.mark.parametrize("bands", [2, 4, 8, 200])
@pytest.mark.parametrize("others", ["noise", "scene"])
def test_a_border_in_one_band_is_found(method, bands, others):
    y, x = np.indices((128, 160))
    ground_truth = np.hypot(y - 61, x - 83) + 6 * np.sin(x / 5) < 45
    rng = np.random.default_rng(0)
    image = rng.normal(1000, 20, (*ground_truth.shape, bands))
    if others == "scene":
        image += 2.0 * painted(patches(ground_truth.shape, 4), bands, noise=0)
    image[..., -1] += 300 * ground_truth
    options = {} if isinstance(method, partial) else {"n_segments": 60}
    assert asa(method(image.astype(np.uint16), channel_axis=-1, **options), ground_truth) > 0.985


def test_rare_bright_spots_are_not_taken_for_outliers():
    ground_truth = np.zeros((400, 400), bool)
    ground_truth[100:108, 200:208] = ground_truth[300:308, 50:58] = True
    for noise in (0, 1):
        labels = wavecut.superpixels(
            np.random.default_rng(0).normal(100, noise, ground_truth.shape) + 50 * ground_truth
        )
        assert 1 - asa(labels, ground_truth) < ground_truth.mean() / 4


def test_the_default_count_adapts():
    assert wavecut.superpixels(np.zeros((28, 28))).max() == 49
    assert (
        wavecut.superpixels(np.zeros((60, 60)), mask=np.indices((60, 60)).sum(axis=0) % 2).max()
        == 1800
    )


IMAGE, TWO_ISLANDS = np.zeros((10, 12, 3)), np.arange(120).reshape(10, 12) % 12 != 5


@pytest.mark.parametrize("method", [wavecut.superpixels, wavecut.fms])
@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (IMAGE, {"n_segments": 0}, "from 1 to 120"),
        (IMAGE, {"n_segments": 121}, "from 1 to 120"),
        (IMAGE, {"n_segments": 2.5}, "whole number"),
        (IMAGE, {"n_segments": 1, "mask": TWO_ISLANDS}, "from 2 to 110"),
        (IMAGE, {"mask": TWO_ISLANDS.T}, "mask has shape"),
        (IMAGE, {"seeds": [[1, 1], [1, 1]]}, "seed 1 .* duplicate"),
        (IMAGE, {"seeds": [[1, 1], [10, 1]]}, "seed 1 .* outside"),
        (IMAGE, {"seeds": [[np.nan, 1]]}, "outside"),
        (IMAGE, {"seeds": [1, 1]}, r"shape \(K, 2\)"),
        (IMAGE, {"seeds": [[1, 1]], "n_segments": 4}, "replaces"),
        (IMAGE, {"seeds": [[1, 5]], "mask": TWO_ISLANDS}, "masked pixel"),
        (IMAGE, {"seeds": [[1, 1]], "mask": TWO_ISLANDS}, r"island at \[0, 6\] has no seed"),
        (IMAGE, {"spacing": (1, 0)}, "spacing"),
        (IMAGE, {"value_range": (1, 1)}, "low < high"),
        (IMAGE, {"channel_axis": 3}, "channel_axis"),
        (IMAGE * np.nan, {}, "no pixel is left"),
        (IMAGE.astype(complex), {}, "real numbers"),
        (np.zeros((0, 5)), {}, "empty"),
        (np.zeros(5), {}, "expected"),
        (np.zeros((8, 512, 512)), {}, "channel_axis=0"),
        (np.zeros((1, 3, 32, 32)), {}, "batch=True"),
        (np.zeros((64, 64, 3)), {"channel_axis": 0}, "channels were last"),
        (np.zeros((64, 64, 3)), {"channel_axis": None}, "not a volume"),
        (np.broadcast_to(0, (20_000, 20_000)), {}, "scale it down"),
        ("photo.jpg", {}, "not a path"),
    ],
)
def test_bad_input_gets_a_message(method, image, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        method(image, **options)


@pytest.mark.parametrize("shape", [(56, 67, 57), (200, 200, 24)])
def test_a_bare_array_that_may_be_a_volume_is_not_taken_for_bands(shape):
    volume = ndimage.gaussian_filter(np.random.default_rng(0).random(shape), 2)
    with pytest.raises(ValueError, match=r"channel_axis=None .* channel_axis=2"):
        wavecut.superpixels(volume, 20)
    assert wavecut.superpixels(volume, 20, channel_axis=None).shape == shape
    assert wavecut.superpixels(volume, 20, channel_axis=-1).shape == shape[:2]


def test_many_bands_of_one_scene_need_no_channel_axis(photo):
    cube = photo @ np.abs(np.sin(np.arange(31) / 9 + np.arange(3)[:, None]))
    assert wavecut.superpixels(cube, 20).shape == photo.shape[:2]


@pytest.mark.parametrize("chunked", [False, True])
def test_xarrays_names_give_the_axes(photo, chunked):
    def divide(values, dims, **options):
        array = xarray.DataArray(values, dims=dims.split())
        return np.asarray(wavecut.superpixels(array.chunk() if chunked else array, 50, **options))

    first, expected = photo.transpose(2, 0, 1), divide(photo, "a b d")
    assert np.array_equal(divide(first, "band y x"), expected)
    assert np.array_equal(divide(first[None], "time band lat lon"), expected)
    plain = divide(photo, "a b d", color=False)
    assert not np.array_equal(plain, expected)
    assert np.array_equal(divide(first, "time y x"), plain)
    assert np.array_equal(divide(first, "time y x", channel_axis=0), plain)
    for dims in ("time band y x", "time z y x", "position band y x"):
        with pytest.raises(ValueError, match="more than one image"):
            divide(np.stack([first, first]), dims)
    if not chunked:
        assert divide(first, "z y x").shape == first.shape


def test_a_batch_may_have_another_count_in_each_image(photo):
    images = np.stack([photo[:60, :70], photo[60:120, :70]])
    labels = np.stack([*map(wavecut.superpixels, images, (9, 14))])
    with pytest.raises(ValueError, match="looks like a batch"):
        wavecut.region_graph(images, labels)


def test_three_named_slices_are_no_colours():
    volume = xarray.DataArray(np.random.default_rng(0).random((30, 40, 3)), dims=("x", "y", "z"))
    labels = wavecut.superpixels(volume, 9)
    assert labels.shape == volume.shape
    assert wavecut.region_graph(volume, labels).means.shape == (9, 1)


@pytest.mark.parametrize("axis", [1, -1])
def test_a_batch_has_no_one_graph(photo, axis):
    images = np.moveaxis(np.stack([photo[:60, :70], photo[60:120, :70]]), -1, axis)
    labels = wavecut.superpixels(images, 9, batch=True, channel_axis=axis)
    with pytest.raises(ValueError, match="looks like a batch"):
        wavecut.region_graph(images, labels, channel_axis=axis)
    assert len(wavecut.region_graph(np.moveaxis(images, axis, 3), labels, channel_axis=3).ids) == 9
