"""Superpixels by tiles. The tiles are made small, so that small images have many."""

import dask
import dask.array as da
import numpy as np
import pytest
import xarray
from helpers import asa, assert_partition, islands, painted, patches
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

import wavecut
from wavecut.superpixel.tiled import plan


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(plan, "SIDE", 128)


def tiled(image, *arguments, chunks=200, **options):
    return wavecut.superpixels(da.from_array(image, chunks), *arguments, **options).compute()


@pytest.fixture(scope="module")
def mosaic(bsds):
    """Twenty BSDS500 photos and their first ground truths."""
    photos = [(image, ground_truths[0]) for image, ground_truths in bsds if len(image) == 321][:20]
    rows = [photos[start : start + 4] for start in range(0, 20, 4)]
    image = np.vstack([np.hstack([image for image, _ in row]) for row in rows])
    return image, np.block(
        [
            [ground_truth + np.int32(1000 * (4 * y + x)) for x, (_, ground_truth) in enumerate(row)]
            for y, row in enumerate(rows)
        ]
    )


@settings(max_examples=30)
@given(st.data())
def test_the_count_is_exact_and_connected(data):
    shape = data.draw(
        st.sampled_from([(1, 1), (1, 3000), (700, 2), (129, 385), (400, 530), (700, 900)])
    )
    image, mask = painted(patches(shape, 30)), None
    if blur := data.draw(st.sampled_from([0, 0, 1, 4, 40])):
        field = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), blur)
        mask = field >= np.quantile(field, data.draw(st.sampled_from([0.02, 0.5, 0.97])))
    least, most = (1, image[..., 0].size) if mask is None else (islands(mask), mask.sum())
    count = round(least * (most / least) ** data.draw(st.sampled_from([0, 0.2, 0.5, 0.6, 0.8, 1])))
    assert_partition(tiled(image, count, mask=mask), count, mask)


@pytest.mark.parametrize("size", [40, 500, 5000])
def test_tiles_are_as_accurate_and_leave_no_seams(mosaic, size, monkeypatch):
    monkeypatch.setattr(plan, "SIDE", 512)
    image, ground_truth = mosaic
    gaps = []
    # Where the lattice meets the photos' edges is chance, which moves ASA more than tiles do.
    for shift in range(0, 1 if size < 500 else 40, 7):
        part, known = image[shift:, shift:], ground_truth[shift:, shift:]
        labels, whole = tiled(part, size=size), wavecut.superpixels(part, size=size)
        assert_partition(labels, whole.max())
        gaps.append(asa(whole, known) - asa(labels, known))
    assert np.mean(gaps) < (0.001 if size < 5000 else 0.004)
    for lines in (labels, labels.T):
        borders = (lines[1:] != lines[:-1]).mean(axis=1)
        assert borders[511::512].mean() < 1.2 * borders.mean()


def test_blocks_leave_no_seams():
    """On noise, a block's edge has no more borders than the lines 16 pixels to each side."""
    labels = tiled(np.random.default_rng(0).integers(0, 256, (1024, 1024, 3), np.uint8), size=20)
    for lines in (labels, labels.T):
        borders = (lines[1:] != lines[:-1]).mean(axis=1)
        seams = np.arange(128, 1024, 128) - plan.PADDING - 1
        assert borders[seams].mean() < 1.2 * borders[[seams - 16, seams + 16]].mean()


def test_tiles_are_as_accurate_on_a_generated_image():
    ground_truth = patches((600, 700), 300)
    image = painted(ground_truth, noise=30)
    whole = wavecut.superpixels(image, size=400)
    assert asa(tiled(image, size=400), ground_truth) > asa(whole, ground_truth) - 0.003


@pytest.mark.parametrize("masked", [False, True])
def test_overlapping_windows_agree_exactly(masked, monkeypatch):
    """With one block, the tiles only refine boundaries, and must give what a single tile does."""
    image = painted(patches((1605, 1924), 500), noise=30)
    mask = np.hypot(*np.indices(image.shape[:2])) > 700 if masked else None
    monkeypatch.setattr(plan, "SIDE", 256)
    many = tiled(image, 300, mask=mask)
    monkeypatch.setattr(plan, "SIDE", 4096)
    one = tiled(image, 300, mask=mask)
    assert len(np.unique(many.astype(np.int64) << 32 | one)) == 300 + masked


def test_chunks_and_schedulers_change_nothing(photo):
    image = np.tile(photo, (3, 2, 1)).astype(np.float32)
    image[100:180, 250:400] = np.nan
    expected = tiled(image, size=90)
    assert_partition(expected, mask=np.isfinite(image[..., 0]))
    for chunks, scheduler in (((97, 601, 1), "synchronous"), (-1, "threads")):
        with dask.config.set(scheduler=scheduler):
            assert np.array_equal(tiled(image, size=90, chunks=chunks), expected)
    first = xarray.DataArray(
        np.nan_to_num(image, nan=-9).transpose(2, 0, 1), attrs={"_FillValue": -9}
    ).chunk(150)
    assert np.array_equal(wavecut.superpixels(first, size=90, channel_axis=0).compute(), expected)
    assert np.array_equal(tiled(np.ma.masked_invalid(image), size=90), expected)


@pytest.mark.parametrize(("dtype", "passes"), [(np.uint8, 0), (np.float32, 1)])
def test_the_labels_are_lazy(photo, dtype, passes):
    reads = []
    source = da.from_array(photo.astype(dtype), (100, 100, 3))
    image = source.map_blocks(lambda block: reads.append(1) or block, meta=source._meta)
    labels = wavecut.superpixels(image, 50)
    assert len(reads) == passes * source.npartitions
    assert (labels.chunks, labels.dtype) == (source.chunks[:2], np.int32)
    labels.compute()
    assert len(reads) == (passes + 2) * source.npartitions


def test_colours_are_scaled_alike_in_every_tile():
    """Faint noise beside strong patches: a tile scaled by itself would follow the noise."""
    ground_truth = patches((512, 512), 40)
    image = np.hstack(
        [
            painted(ground_truth).astype(np.uint16) * 16,
            np.random.default_rng(0).integers(2000, 2004, (512, 512, 3), np.uint16),
        ]
    )
    image[5, 5] = 65_535
    labels = tiled(image, size=400)
    assert asa(labels[:, :512], ground_truth) > 0.99
    quiet = labels[:, 640:]
    assert (quiet[1:] != quiet[:-1]).mean() < 1.1 / 20 * 1.3


def test_many_bands_are_reduced_alike():
    ground_truth, rng = patches((300, 400), 20), np.random.default_rng(0)
    image = rng.normal(0, 1, (*ground_truth.shape, 40)).astype(np.float32)
    image[..., 7] += 4 * rng.permutation(21)[ground_truth]
    assert (
        asa(tiled(image, 200), ground_truth)
        > asa(wavecut.superpixels(image, 200), ground_truth) - 0.005
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"texture": "auto"}, "texture cannot be tiled"),
        ({"edges": True}, "edges cannot be tiled"),
        ({"seeds": [[0, 0]]}, "seeds cannot be tiled"),
        ({"spacing": (1, 2)}, "spacing cannot be tiled"),
        ({"n_segments": 5, "size": 5}, "not both"),
        ({"n_segments": 10**6}, "from 1 to 60000"),
        ({"n_segments": 1, "mask": np.arange(60_000).reshape(200, 300) % 300 != 150}, "from 2 to"),
        ({"mask": np.ones((3, 3))}, "mask has shape"),
        ({"mask": np.zeros((200, 300))}, "no pixel is left"),
    ],
)
def test_what_cannot_be_done_is_refused(photo, options, message):
    with pytest.raises(ValueError, match=message):
        wavecut.superpixels(da.from_array(photo), **options)


def test_limits_are_checked_before_anything_is_read():
    with pytest.raises(ValueError, match="volume cannot be tiled"):
        wavecut.superpixels(da.zeros((30, 40, 50)), channel_axis=None)
    with pytest.raises(ValueError, match="limit is 68,719,476,736"):
        wavecut.superpixels(da.zeros((10**6, 10**6), chunks=10**5))
    with pytest.raises(ValueError, match="limit is 268,435,456"):
        wavecut.segment(da.zeros((10**5, 10**5), chunks=10**4), "color")
