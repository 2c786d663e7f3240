"""Scaling to 8 bits never erases the picture, and a value that some bands lack draws no border."""

import dask.array as da
import numpy as np
import pytest
from helpers import assert_partition, painted, patches
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage
from skimage import data, segmentation

import wavecut
from wavecut.core.image import as_raster, as_values
from wavecut.metrics import explained_variation
from wavecut.superpixel.tiled import plan


@pytest.fixture(params=["in memory", "by tiles"])
def divide(request, monkeypatch):
    monkeypatch.setattr(plan, "SIDE", 256)
    if request.param == "in memory":
        return wavecut.superpixels
    return lambda image, *given, **options: wavecut.superpixels(
        da.from_array(image, 200), *given, **options
    ).compute()


def best_iou(labels, inside):
    """Of the union of the labels that lie mostly inside."""
    chosen = (np.bincount(labels.ravel(), inside.ravel()) > np.bincount(labels.ravel()) / 2)[labels]
    return (chosen & inside).sum() / (chosen | inside).sum()


def as_bytes(image, **options):
    return as_raster(as_values(image), **options).pixels


@given(
    st.sampled_from(["u2", "i2", "i8", "f2", "f4", "f8"]).flatmap(
        lambda kind: arrays(kind, (9, 11))
    )
)
def test_the_curve_rises_from_black_to_white(image):
    finite = np.isfinite(image)
    if finite.any():
        levels = as_bytes(image)[..., 0][finite][np.argsort(image[finite])].astype(int)
        assert (np.diff(levels) >= 0).all()
        if image.dtype.itemsize < 8 and image[finite].min() < image[finite].max():
            assert (levels[0], levels[-1]) == (0, 255)


def test_floats_of_a_photo_come_back_as_its_bytes():
    assert np.array_equal(as_bytes(data.camera() / 255), as_bytes(data.camera()))


@pytest.mark.parametrize(
    ("place", "value"), [((9, 9), 1e9), (np.s_[:, 9], 70), (np.s_[:99], -3e38)]
)
def test_far_values_leave_the_photo_most_levels(place, value):
    image = data.camera() / np.float32(255)
    image[place] = value
    assert len(np.unique(as_bytes(image)[image != np.float32(value)])) > 200


@pytest.mark.parametrize("level", [100, 60_000])
def test_a_photo_beside_a_wider_margin_keeps_its_detail(divide, level):
    photo = data.camera().astype(np.uint16) * 12 + 1000
    margin = np.random.default_rng(1).normal(level, 2, (512, 700)).astype(np.uint16)
    labels = divide(np.hstack([photo, margin]), 1000)[:, :512]
    alone = wavecut.superpixels(photo, np.unique(labels).size)
    assert explained_variation(labels, photo) > explained_variation(alone, photo) - 0.015


@pytest.mark.parametrize("hot", [False, True])
def test_sparse_spots_stand_out(divide, hot):
    rng, spots = np.random.default_rng(1), np.zeros((512, 512), bool)
    for y, x in rng.integers(10, 500, (15, 2)):
        spots[y : y + 4, x : x + 4] = True
    image = rng.normal(500, 20, spots.shape) + 4000 * spots
    image[3, 3] += 1e7 * hot
    assert best_iou(divide(image, 1000), spots) > 0.6


@pytest.mark.parametrize("sign", [1, -1])
def test_dim_objects_survive_beside_bright_ones(divide, sign):
    rng = np.random.default_rng(0)
    blobs = ndimage.gaussian_filter(rng.normal(size=(400, 600)), 6) > 0.045
    image = rng.poisson(15 + 70 * blobs) * np.repeat([300.0, 1.0], 300)
    assert best_iou(divide(sign * image, size=250)[:, 310:], blobs[:, 310:]) > 0.85


def test_a_dim_fifth_of_an_image_survives(divide):
    rng = np.random.default_rng(0)
    blobs = ndimage.gaussian_filter(rng.normal(size=(400, 600)), 6) > 0.03
    light = np.linspace(0.3, 1, 400)[:, None] * np.repeat([60.0, 1.0], [480, 120])
    image = rng.poisson(20 + 100 * blobs) * light
    assert best_iou(divide(image, size=250)[:, 490:], blobs[:, 490:]) > 0.6


@pytest.mark.parametrize("fill", [False, True])
def test_a_small_lake_shows_in_linear_radar(divide, fill):
    rng, lake = np.random.default_rng(0), np.hypot(*(np.indices((400, 400)) - 230)) < 45
    power = np.where(lake, 0.004, 0.1) * rng.gamma(6, 1 / 6, lake.shape)
    towns = ~lake & (rng.random(lake.shape) < 0.02)
    power[towns] = rng.lognormal(0, 1.3, towns.sum())
    power[: 30 * fill] = -9999
    assert best_iou(divide(power, 150), lake) > 0.95


def test_each_band_may_have_its_own_range(divide, photo):
    ranges = [(0, 255), (100, 610), (-2550, 0)]
    values = photo * [1.0, 2, 10] + [0, 100, -2550]
    assert np.array_equal(divide(values, value_range=ranges), divide(photo))
    with pytest.raises(ValueError, match="each of the 3 band"):
        divide(values, value_range=ranges[:2])


def cloudy(image, bands):
    cloud = np.hypot(*(np.indices(image.shape[:2]) - [[[190]], [[270]]])) < 130
    return np.where(cloud[..., None] & np.isin(range(image.shape[2]), bands), np.nan, image), cloud


@pytest.mark.parametrize("bands", [[0], [1, 2]])
@pytest.mark.parametrize(
    "scene", [data.coffee(), painted(patches((400, 600), 12), 20)], ids=["photo", "series"]
)
def test_a_hole_in_some_bands_draws_no_border(divide, scene, bands):
    image, cloud = cloudy(scene * 1.0, bands)
    labels, clear = (divide(each, 300, channel_axis=2) for each in (image, scene * 1.0))
    assert_partition(labels, 300)
    outline = segmentation.find_boundaries(cloud)
    followed, by_chance = (
        segmentation.find_boundaries(each)[outline].mean() for each in (labels, clear)
    )
    assert followed < by_chance + 0.08
    assert explained_variation(labels, scene) > explained_variation(clear, scene) - 0.03


def test_what_lies_in_a_hole_changes_nothing(photo):
    missing = np.isnan(cloudy(photo * 1.0, [1])[0])
    forms = [np.ma.MaskedArray(np.where(missing, value, photo), missing) for value in (0, 255)]
    assert np.array_equal(*map(wavecut.superpixels, forms))
    assert np.array_equal(
        wavecut.superpixels(np.ma.stack(forms), batch=True)[1], wavecut.superpixels(forms[0])
    )


def test_a_hole_stays_out_of_its_bands_statistics(photo):
    image, labels = cloudy(photo * 1.0, [2])[0], patches(photo.shape[:2], 3)
    means = np.array([np.nanmean(image[labels == label], axis=0) for label in (1, 2, 3)])
    assert wavecut.region_graph(image, labels).means == pytest.approx(means)
    total = np.nansum((image - np.nanmean(image, axis=(0, 1))) ** 2)
    left = np.nansum((image - means[labels - 1]) ** 2)
    assert explained_variation(labels, image) == pytest.approx(1 - left / total)
