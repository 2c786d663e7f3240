"""Arrays of several images, and asking for a device. The GPU's own tests are in `gpu/`."""

import shutil

import numpy as np
import pytest
from helpers import assert_partition, command, painted, patches
from PIL import Image

import wavecut

IMAGES = np.stack([painted(patches((300, 260), 9, n), seed=n) * (n + 1.0) for n in range(4)])
needs_no_gpu = pytest.mark.skipif(bool(shutil.which("nvidia-smi")), reason="there is a GPU")


def test_each_image_gets_what_it_would_alone():
    alone = [wavecut.superpixels(image, 30) for image in IMAGES]
    assert np.array_equal(wavecut.superpixels(IMAGES, 30, batch=True), alone)
    planes = IMAGES.transpose(0, 3, 1, 2)
    assert np.array_equal(wavecut.superpixels(planes, 30, batch=True, channel_axis=1), alone)
    grey = wavecut.superpixels(IMAGES[..., 0], 30, batch=True, threads=1)
    assert np.array_equal(grey[3], wavecut.superpixels(IMAGES[3, ..., 0], 30))


def test_a_mask_is_for_all_or_for_each():
    masks = np.stack([patches((300, 260), 4, n) > 1 for n in range(4)])
    assert_partition(wavecut.superpixels(IMAGES, 9, batch=True, mask=masks)[2], 9, masks[2])
    assert_partition(wavecut.superpixels(IMAGES, 9, batch=True, mask=masks[0])[2], 9, masks[0])


@pytest.mark.parametrize(
    ("images", "keywords", "cause"),
    [
        (IMAGES[0], {}, "expected \\(images"),
        (IMAGES[:0], {}, "expected \\(images"),
        (list(IMAGES), {}, "stack the images"),
        (IMAGES.transpose(0, 3, 1, 2), {}, "channel_axis=1"),
        (IMAGES, {"channel_axis": 1}, "channel_axis=-1"),
        (IMAGES, {"channel_axis": 0}, "images on axis 0"),
        (IMAGES, {"device": "gpu"}, '"cuda"'),
    ],
)
def test_mistakes_are_named(images, keywords, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        wavecut.superpixels(images, batch=True, **keywords)


@needs_no_gpu
@pytest.mark.parametrize("call", [["superpixels"], ["segment", "--method=deep"], ["foods"]])
def test_a_missing_gpu_stops_the_command(tmp_path, photo, call):
    Image.fromarray(photo).save(tmp_path / "a.png")
    said = command(*call, tmp_path / "a.png", "--device=cuda", "-o", tmp_path / "out", status=2)
    assert "GPU 0 was not found" in said or "extra" in said


def test_only_deep_regions_take_a_gpu(photo):
    with pytest.raises(ValueError, match='only method="deep"'):
        wavecut.segment(photo, device="cuda")
