"""The promises, on images small enough for the simulator."""

import cupy
import numpy as np
import pytest
from helpers import asa, assert_partition, command, islands, painted, patches
from PIL import Image

import wavecut
from wavecut.superpixel.cuda import metric, pyramid, runtime, scaling, threads

RUNS_ON = None, "simulator", "one-thread"
pytestmark = pytest.mark.usefixtures("small_pyramids")
TRUTH = patches((21, 26), 5)
IMAGE = painted(TRUTH)


def divide(image, *arguments, **keywords):
    held = cupy.asarray(image)
    labels = wavecut.superpixels(held, *arguments, **keywords)
    assert isinstance(labels, cupy.ndarray)
    assert np.array_equal(cupy.asnumpy(held), image, equal_nan=True)
    return cupy.asnumpy(labels)


@pytest.mark.parametrize(
    ("shape", "count"),
    [
        ((1, 1), 1),
        ((1, 90), 7),
        ((90, 1), 3),
        ((5, 6), 30),
        ((5, 6), 29),
        ((13, 17), 1),
        ((4, 131), 6),
    ],
)
@pytest.mark.parametrize("spread", [1, 256])
def test_the_count_is_exact_on_flat_images_and_noise(shape, count, spread):
    image = np.random.default_rng(0).integers(spread, size=(*shape, 3), dtype=np.uint8)
    assert_partition(divide(image, count), count)


@pytest.mark.parametrize(
    "image",
    [
        IMAGE,
        IMAGE / np.float32(255),
        IMAGE.astype(np.uint16) * 16,
        IMAGE.astype(np.float16),
        (40 * TRUTH + IMAGE[..., 0] % 5).astype(np.uint8),
        painted(TRUTH, 4),
    ],
    ids=["uint8", "float32", "12 bits", "float16", "grey", "4 bands"],
)
def test_borders_follow_the_picture_in_any_type(image):
    labels = divide(image, 12)
    assert_partition(labels, 12)
    assert asa(labels, TRUTH) > asa(wavecut.superpixels(image, 12), TRUTH) - 0.01


def test_each_size_is_the_cpus_own():
    from wavecut.core.image import as_raster, as_values
    from wavecut.core.pyramid import pyramid as on_cpu
    from wavecut.features.color import fit_metric

    values = painted(TRUTH, 5).astype(np.float32)
    expected = list(on_cpu(as_raster(as_values(values)), 30, 1))
    pixels = scaling.to_pixels(cupy.asarray(values[None]), None, False, None)
    found = list(pyramid.pyramid(pyramid.Stack(pixels, cupy.empty((0, 0), bool)), 30))
    assert len(found) == 3
    for stack, level in zip(found, expected, strict=True):
        assert np.abs(cupy.asnumpy(stack.pixels[0]).astype(int) - level.pixels).max() <= 1
    fitted = cupy.asnumpy(metric.fit_metrics(found[1], False, 2))[0]
    assert np.allclose(fitted, fit_metric(expected[1], False, 2), rtol=0.01, atol=1e-4)


@pytest.mark.parametrize("few", [0, 10**6])
def test_each_image_of_a_batch_gets_the_cpus_curve(monkeypatch, few):
    from wavecut.core.image import batch_pixels

    for module in ("core.scaling", "superpixel.cuda.scaling"):
        monkeypatch.setattr(f"wavecut.{module}.FEW_VALUES", few)
    values = np.stack([IMAGE / 255, IMAGE - 300.0, np.exp(IMAGE / 16), IMAGE / 3]).astype("f4")
    values[3, 0, 0] = 1e6
    planes = cupy.asarray(values.transpose(0, 3, 1, 2), order="C").transpose(0, 2, 3, 1)
    pixels = cupy.asnumpy(scaling.to_pixels(planes, None, True, None))
    assert np.abs(pixels.astype(int) - batch_pixels(values, None)).max() <= 1


@pytest.mark.parametrize("seed", range(3))
def test_a_mask_that_cuts_superpixels_keeps_the_count(seed):
    mask = np.random.default_rng(seed).random(TRUTH.shape) > 0.1
    mask[:, 12] = False
    count = islands(mask) + 4
    assert_partition(divide(IMAGE, count, mask=cupy.asarray(mask)), count, mask)
    assert_partition(divide(np.where(mask[..., None], IMAGE, np.nan), count), count, mask)


def test_each_seed_stays_in_its_label():
    seeds, mask = (
        np.array([[20, 25], [0, 0], [10, 11], [10, 13], [3, 20]]),
        np.ones(TRUTH.shape, bool),
    )
    mask[2:, 12] = False
    for valid in (None, mask):
        labels = divide(IMAGE, seeds=seeds, mask=valid)
        assert_partition(labels, 5, valid)
        assert labels[tuple(seeds.T)].tolist() == [1, 2, 3, 4, 5]


def test_a_batch_gives_what_its_images_give_alone():
    images = np.stack([painted(patches((13, 14), 3, n), seed=n) / (n + 1) for n in range(4)])
    alone = [divide(image, 5) for image in images]
    assert np.array_equal(
        divide(images.transpose(0, 3, 1, 2), 5, batch=True, channel_axis=1), alone
    )
    masks = np.ones((4, 13, 14), bool)
    masks[1, :4] = False
    labels = wavecut.superpixels(images, 5, batch=True, mask=masks, device="cuda")
    assert np.array_equal(labels[[0, 2, 3]], np.take(alone, [0, 2, 3], 0))
    assert_partition(labels[1], 5, masks[1])


def test_the_number_of_threads_changes_nothing(monkeypatch):
    expected = divide(IMAGE, 9)
    monkeypatch.setattr(threads, "PIXELS_PER_BLOCK", IMAGE.size)
    monkeypatch.setattr(runtime, "MOST_BLOCKS", 1)
    for kind in (runtime.Kernel, threads.ImageKernel):
        monkeypatch.setattr(kind, "threads", 1)
    assert np.array_equal(divide(IMAGE, 9), expected)


def test_the_command_gives_the_librarys_labels(tmp_path):
    Image.fromarray(IMAGE).save(tmp_path / "a.png")
    command("superpixels", tmp_path / "a.png", "-n", 6, "--device", "cuda", "-o", tmp_path / "out")
    assert np.array_equal(wavecut.read_labels(tmp_path / "out/labels/a.png"), divide(IMAGE, 6))


@pytest.mark.parametrize(
    ("image", "keywords", "cause"),
    [
        (IMAGE, {"edges": True}, "edges needs"),
        (IMAGE, {"n_segments": 547}, "from 1 to 546"),
        (IMAGE, {"mask": TRUTH < 0}, "no pixel is left"),
        (IMAGE, {"device": "cuda:1"}, "is on cuda:0"),
        (IMAGE[None].repeat(9, 0), {}, "batch=True"),
        (np.zeros((40, 50, 17)), {"channel_axis": 2}, "over 16 bands"),
    ],
)
def test_what_a_gpu_cannot_do_is_named(image, keywords, cause):
    with pytest.raises(ValueError, match=cause):
        divide(image, **keywords)
