"""Inputs that nothing was tuned to."""

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage import data as samples

import wavecut


def resized(image, width, height):
    return np.array(Image.fromarray(image).resize((width, height), Image.Resampling.LANCZOS))


def untuned(data):
    """Each input by name, with the keywords that say what it is."""
    rng = np.random.default_rng(0)
    phone = wavecut.read_image(data / "large/meal_12mp.jpg")
    vga, cells = resized(samples.stereo_motorcycle()[0], 640, 480), samples.immunohistochemistry()
    y, x = np.ogrid[:480, :640]
    scene = resized(cells, 1024, 1024) @ rng.random((3, 8)) * 10 + rng.normal(
        200, 30, (1024, 1024, 8)
    )
    blobs = ndimage.zoom(rng.random((8, 24, 24)), 8, order=1).round(1)
    return {
        "28x28": (resized(samples.astronaut(), 28, 28), {}),
        "224x224": (resized(samples.astronaut(), 224, 224), {}),
        "VGA": (vga, {}),
        "12 MP": (phone, {}),
        "panorama": (np.hstack(np.split(phone[:3000, :3000], 3)), {}),
        "noise": (rng.integers(256, size=vga.shape, dtype=np.uint8), {}),
        "flat": (np.full_like(vga, 90), {}),
        "grey": (vga[..., 1].copy(), {}),
        "float": (vga / np.float32(255), {}),
        "mask": (vga, {"mask": np.hypot(y - 240, x - 320) < 230}),
        "8 bands": (scene.astype(np.uint16), {}),
        "volume": (np.uint8(200 * blobs + 20 * rng.random(blobs.shape)), {"channel_axis": None}),
    }
