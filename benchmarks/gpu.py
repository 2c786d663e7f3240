"""Superpixels on a GPU, with the data already there."""

from functools import partial

import numpy as np
from PIL import Image
from timing import bsds, mean_scores, race, table

import wavecut


def gpu(data):
    import cupy

    images, ground_truths = bsds(data, "val")
    wide = [n for n, image in enumerate(images) if len(image) == 321]
    batch, ground_truths = np.stack([images[n] for n in wide]), [ground_truths[n] for n in wide]
    photo = Image.fromarray(wavecut.read_image(min((data / "large").glob("*.jpg"))))
    rows = []
    for name, given, count in [
        ("1920x1080", np.asarray(photo.resize((1920, 1080)))[None], 1000),
        ("BSDS500", np.tile(batch, (8, 1, 1, 1)), 400),
    ]:
        run, held = partial(wavecut.superpixels, n_segments=count, batch=True), cupy.asarray(given)
        methods = {"GPU": lambda _: run(held), "CPU": lambda _: run(given)}  # noqa: B023
        times, results = race(methods, [None], 20)
        for method, (labels,) in results.items():
            scored = name == "BSDS500" and cupy.asnumpy(labels[: len(ground_truths)])
            rows.append(
                {
                    "input": f"{len(given)} x {name}",
                    "on": method,
                    "ms": times[method],
                    "images/s": 1000 * len(given) / times[method],
                    "ASA": ""
                    if scored is False
                    else mean_scores(scored, ground_truths, ["asa"])["asa"],
                }
            )
    table(cupy.cuda.runtime.getDeviceProperties(0)["name"].decode(), rows)
