"""How time and memory follow the size and kind of the input."""

import math
from functools import partial

import numpy as np
import peers
from timing import peak_bytes, race, table

import wavecut


def sizes(data):
    """A tiled phone photo, on one thread."""
    photo, rows = wavecut.read_image(data / "large/meal_12mp.jpg"), []
    for megapixels, count in [
        (1, 1000),
        (12, 1000),
        (120, 1000),
        (12, 100),
        (12, 10_000),
        (12, 100_000),
    ]:
        side = round(math.sqrt(megapixels * 1e6))
        image = np.pad(
            photo[:side, :side],
            [(0, max(side - length, 0)) for length in photo.shape[:2]] + [(0, 0)],
            "symmetric",
        )
        run = partial(wavecut.superpixels, n_segments=count, threads=1)
        milliseconds = race({"ours": run}, [image], rounds=3)[0]["ours"]
        rows.append(
            {
                "MP": megapixels,
                "K": count,
                "ms": milliseconds,
                "ms per MP": milliseconds / megapixels,
                "bytes a pixel": peak_bytes(run, image) / side**2,
            }
        )
    table("Sizes", rows)


def kinds(data):
    """The same photo in other forms, and its region graph."""
    rows, graphs = [], []
    for path in (data / "bsds500/images/val/101085.jpg", data / "large/meal_3mp.jpg"):
        image, run = wavecut.read_image(path), partial(wavecut.superpixels, threads=1)
        y, x = np.indices(image.shape[:2]) / np.reshape(image.shape[:2], (2, 1, 1))
        disk = np.hypot(y - 0.5, x - 0.5) < 0.5
        forms = {
            "uint8": image,
            "grey": image[..., 1].copy(),
            "uint16": image * np.uint16(16),
            "float32": image / np.float32(255),
            "8 bands": np.tile(image, 3)[..., :8].copy(),
        }
        methods = {name: lambda _, form=form, run=run: run(form) for name, form in forms.items()}
        rows.append(
            {
                "size": image.shape[:2],
                **race(methods | {"mask": partial(run, mask=disk)}, [image], rounds=15)[0],
            }
        )
        labels = run(image)
        methods = {
            "ms": partial(wavecut.region_graph, labels=labels),
            "Higra ms": partial(peers.higra_graph, labels=labels),
        }
        times, _ = race(methods, [image], rounds=5)
        graphs.append({"size": image.shape[:2], **times, "ratio": times["Higra ms"] / times["ms"]})
    table("Kinds of input, in ms", rows)
    table("Region graph with mean colours", graphs)
