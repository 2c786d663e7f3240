"""The methods that use trained weights."""

import statistics
from functools import partial

import numpy as np
import peers
from skimage.segmentation import felzenszwalb
from timing import bsds, mean_scores, race, region_rows, table

import wavecut
from wavecut import metrics

METHODS = ["learned", "deep"]


def food_set(data, name):
    paths = sorted(data.glob(f"food/{name}/images/*"))
    masks = (path.parents[1] / f"masks/{path.stem}.png" for path in paths)
    return list(map(wavecut.read_image, paths)), list(map(wavecut.read_labels, masks))


def learned_speed(data):
    """On one thread."""
    images, ground_truths = bsds(data, "val")
    methods = {
        "edges=True": partial(wavecut.superpixels, edges=True, threads=1),
        "skimage_slic": partial(peers.skimage_slic, count=400),
        "segment": partial(wavecut.segment, threads=1),
        "felzenszwalb": partial(felzenszwalb, scale=500, min_size=400),
    }
    times, results = race(methods, images)
    scores = mean_scores(results["edges=True"], ground_truths, ("asa", "br", "density", "specks"))
    table(
        "edges=True, BSDS500 val, K = 400",
        [scores | {"ms": times["edges=True"], "scikit-image slic ms": times["skimage_slic"]}],
    )
    large, _ = race(
        {"segment": methods["segment"], "superpixels": partial(wavecut.superpixels, threads=1)},
        [wavecut.read_image(data / "large/meal_12mp.jpg")],
        rounds=7,
    )
    table(
        "segment, in ms",
        [
            {
                "481x321": times["segment"],
                "felzenszwalb": times["felzenszwalb"],
                "12 MP": large["segment"],
                "superpixels at 12 MP": large["superpixels"],
            }
        ],
    )


def learned_accuracy(data):
    """On BSDS500 val, and at the default cut on food."""
    rows = region_rows({method: method for method in METHODS}, *bsds(data, "val"))
    for name in ("trays/val", "canteen"):
        images, masks = food_set(data, name)
        for row in rows:
            cuts = (wavecut.segment(image, row["method"]) for image in images)
            row[f"F on {name}"] = statistics.fmean(
                scores["f"] for scores in map(metrics.object_scores, cuts, masks)
            )
    table("Learned regions", rows)


def boundaries(data):
    """The BSDS500 boundary score on val, over 12 thresholds."""
    rows = []
    for method in METHODS:
        counts = []
        for image, ground_truths in zip(*bsds(data, "val"), strict=True):
            tree = wavecut.hierarchy(image, method)
            counts.append(
                metrics.boundary_counts(
                    [tree.cut(threshold=each) for each in np.linspace(0.15, 0.7, 12)], ground_truths
                )
            )
        rows.append({"method": method, **metrics.boundary_summary(counts)})
    table("Boundaries", rows)
