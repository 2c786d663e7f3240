"""The methods that use trained weights."""

import statistics
from functools import partial

import numpy as np
import peers
from skimage.measure import label
from skimage.segmentation import felzenszwalb
from timing import bsds, mean_scores, race, region_rows, table

import wavecut
from wavecut import metrics

METHODS = ["learned", "deep"]
FIELDS = ["photos", "nuclei", "aerial", "neurons"]
#: Felzenszwalb's scale, blur and least size.
PEER_SETTINGS = [
    (50, 0.8, 20), (100, 0.8, 50), (200, 0.8, 100), (300, 0.8, 200),
    (500, 0.8, 400), (1000, 0.8, 1000), (100, 2, 200), (300, 2, 50),
]  # fmt: skip


def marked_set(folder):
    paths = sorted(folder.glob("images/*"))
    masks = (folder / f"masks/{path.stem}.png" for path in paths)
    return list(map(wavecut.read_image, paths)), list(map(wavecut.read_labels, masks))


def food_set(data, name):
    return marked_set(data / "food" / name)


def field_set(data, field):
    return bsds(data, "val") if field == "photos" else marked_set(data / field / "val")


def field_score(field, method, images, ground_truths):
    """The object F for nuclei, and otherwise the covering, as a mean over the images."""
    scores = []
    for image, true in zip(images, ground_truths, strict=True):
        labels = method(image)
        if field == "aerial":  # A true region is a piece of one class, and 0 is unmarked.
            labels, true = (each[true > 0][None] for each in (labels, label(true, connectivity=1)))
        if field == "nuclei":
            scores.append(metrics.object_scores(labels, true)["f"])
        else:
            scores.append(metrics.region_scores(labels, true)["covering"])
    return statistics.fmean(scores)


def _felzenszwalb(setting, image):
    return felzenszwalb(image, *setting) + 1


def fields(data):
    """Each val folder at the default cut, beside Felzenszwalb at its best setting for that folder."""
    rows = []
    for field in FIELDS:
        images, ground_truths = field_set(data, field)
        score = partial(field_score, field, images=images, ground_truths=ground_truths)
        ours = {method: score(partial(wavecut.segment, method=method)) for method in METHODS}
        peer = max(score(partial(_felzenszwalb, setting)) for setting in PEER_SETTINGS)
        rows.append({"field": field, **ours, "felzenszwalb": peer})
    table("Regions in each field", rows)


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
