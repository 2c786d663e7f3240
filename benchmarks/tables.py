"""The table of measurements, and classes from a few marks. All on one thread."""

import statistics
from functools import partial

import numpy as np
from inputs import resized
from scipy import ndimage
from skimage.feature import multiscale_basic_features
from skimage.measure import regionprops_table
from timing import race, table

import wavecut

#: scikit-image's names for what the default table holds.
PROPERTIES = (
    *("label", "area", "bbox", "centroid", "perimeter", "equivalent_diameter_area"),
    *("axis_major_length", "axis_minor_length", "eccentricity", "orientation"),
    *("intensity_mean", "intensity_std", "intensity_min", "intensity_max"),
)
#: The sizes of superpixels in the manual's two recipes.
SIZES = {"aerial": 100, "nuclei": 10}
MARKS, MARK_SIDE = 10, 5


def measurements(data):
    """10,000 superpixels in 4 megapixels."""
    image = resized(wavecut.read_image(data / "large/meal_12mp.jpg"), 2000, 2000)
    labels = wavecut.superpixels(image, 10_000)
    graph = partial(wavecut.region_graph, labels=labels)
    methods = {
        "regionprops_table": partial(regionprops_table, labels, properties=PROPERTIES),
        "region_graph": graph,
        "with the default table": lambda image: graph(image).table(),
    }
    for group in ("intensity", "shape", "quantiles", "texture", "context"):
        methods[f"with {group}"] = lambda image, group=group: graph(image).table(group)
    times, _ = race(methods, [image], rounds=3)
    peer = times["regionprops_table"]
    rows = [{"call": name, "ms": ms, "speed": peer / ms} for name, ms in times.items()]
    table("Measuring 10,000 regions in 4 megapixels", rows)


def classes(data, split="val"):
    """The manual's recipe, and the same classifier on each pixel's `multiscale_basic_features`."""
    from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

    rows = []
    for name, size in SIZES.items():
        images, ground_truths = _classified(data / name / split, is_binary=name == "nuclei")
        marks = [_marks(each, seed) for seed, each in enumerate(ground_truths)]
        for forest in (ExtraTreesClassifier, RandomForestClassifier):
            classifier = forest(50, random_state=0)
            methods = {
                "superpixels": partial(_by_superpixels, classifier, size),
                "pixels": partial(_by_pixels, classifier),
            }
            times, maps = race(methods, list(zip(images, marks, strict=True)))
            row = {"set": name, "classifier": forest.__name__}
            for method in methods:
                scores = map(_mean_iou, maps[method], ground_truths)
                row |= {f"IoU, {method}": statistics.fmean(scores), f"ms, {method}": times[method]}
            rows.append(row | {"speed": times["pixels"] / times["superpixels"]})
    table(f"Classes from {MARKS} marks a class, on {split}", rows)


def _by_superpixels(classifier, size, marked):
    image, marks = marked
    graph = wavecut.region_graph(image, wavecut.superpixels(image, size=size, threads=1))
    _, *columns = graph.table(["intensity", "texture", "context"]).values()
    features, votes = np.column_stack(columns), graph.vote(marks)
    return graph.paint(classifier.fit(features[votes > 0], votes[votes > 0]).predict(features))


def _by_pixels(classifier, marked):
    image, marks = marked
    features = multiscale_basic_features(np.atleast_3d(image), channel_axis=-1, workers=1)
    classifier.fit(features[marks > 0], marks[marks > 0])
    return classifier.predict(features.reshape(marks.size, -1)).reshape(marks.shape)


def _classified(folder, is_binary):
    """Images, and each pixel's class or 0. If `is_binary`, the classes are background and object."""
    paths = sorted(folder.glob("images/*"))
    masks = (wavecut.read_labels(folder / f"masks/{path.stem}.png") for path in paths)
    masks = (np.ma.filled(mask, 0) for mask in masks)
    return [np.asarray(wavecut.read_image(path)) for path in paths], [
        (mask > 0) + 1 if is_binary else mask for mask in masks
    ]


def _marks(ground_truth, seed):
    """Squares at random places within each class, or cut to it where it is too narrow for any."""
    rng, marks = np.random.default_rng(seed), np.zeros_like(ground_truth)
    for number in np.unique(ground_truth[ground_truth > 0]):
        own = ground_truth == number
        inner = ndimage.minimum_filter(own, MARK_SIDE, mode="constant")
        centres = np.zeros_like(own)
        centres.flat[rng.choice(np.flatnonzero(inner if inner.any() else own), MARKS)] = True
        marks[ndimage.maximum_filter(centres, MARK_SIDE, mode="constant") & own] = number
    return marks


def _mean_iou(found, ground_truth):
    known = ground_truth > 0
    found, true = found[known], ground_truth[known]
    return statistics.fmean(
        np.sum((found == number) & (true == number)) / np.sum((found == number) | (true == number))
        for number in np.unique(true)
    )
