"""Superpixels on a GPU, with the data already there, beside the same call on all the CPU's cores."""

from functools import partial

import numpy as np
from PIL import Image
from timing import bsds, mean_scores, race, table

import wavecut


def gpu(data):
    import cupy

    card = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
    images, ground_truths = bsds(data, "val")
    rows = []
    for name, given, count, keywords in _cases(data, images):
        run = partial(wavecut.superpixels, n_segments=count, batch=True, **keywords)
        gpu, cpu = (race({"": run}, [each], 15)[0][""] for each in (cupy.asarray(given), given))
        case = {"input": name, "images": len(given), "count": count}
        rows.append(
            case | {"GPU ms": gpu, "images/s": round(1000 * len(given) / gpu), "CPU ms": cpu}
        )
    table(f"Speed on {card}", rows)
    rows = []
    for count in (100, 400, 1000):
        for device in ("cuda", "cpu"):
            labels = [wavecut.superpixels(image, count, device=device) for image in images]
            scores = mean_scores(labels, ground_truths, ["asa", "density"])
            rows.append({"count": count, "device": device, **scores})
    table("Accuracy on BSDS500 val", rows)


def _cases(data, images):
    photo = Image.fromarray(wavecut.read_image(min((data / "large").glob("*.jpg"))))
    hd, large = (np.array([photo.resize(size)]) for size in [(1920, 1080), (4000, 3000)])
    wide = np.stack([image for image in images if len(image) == 321])[:64]
    small = np.array([Image.fromarray(image).resize((32, 32)) for image in images] * 10)
    planar = {"channel_axis": 1}
    return [
        ("1920x1080", hd, 1000, {}),
        ("1920x1080", hd, 20_000, {}),
        ("1920x1080, masked", hd, 1000, {"mask": np.tri(1080, 1920, 900, bool)}),
        ("1920x1080, float32", _planes(hd), 1000, planar),
        ("4000x3000", large, 120_000, {}),
        ("481x321", wide[:1], 400, {}),
        ("481x321", wide, 400, {}),
        ("481x321, float32 with value_range", _planes(wide), 400, planar | {"value_range": (0, 1)}),
        ("481x321, float32", _planes(wide), 400, planar),
        ("481x321, float32, normalized", _normalized(_planes(wide)), 400, planar),
        ("32x32", small, 75, {}),
        ("32x32, float32", _planes(small), 75, planar),
    ]


def _planes(images):
    """As PyTorch has them."""
    return images.transpose(0, 3, 1, 2).copy() / np.float32(255)


def _normalized(planes):
    """Each channel by its own mean and deviation, as for a network."""
    return (planes - planes.mean((0, 2, 3), keepdims=True)) / planes.std((0, 2, 3), keepdims=True)
