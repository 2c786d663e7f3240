"""Every public function and command, beside the fastest peer that does its job, on one thread."""

import itertools
import tempfile
import time
from functools import partial
from pathlib import Path

import cv2
import higra
import numpy as np
import peers
from commands import SCRIPT, WAVECUT, measure
from inputs import untuned
from matplotlib.figure import Figure
from PIL import Image
from scipy import ndimage
from skimage import graph, segmentation
from skimage import metrics as their_metrics
from timing import race, table

import wavecut
from wavecut import metrics

#: A row is timed again until this many seconds are spent.
_PATIENCE = 1.0
_COUNTS = {
    "28x28": (10, 75),
    "224x224": (10, 75, 400, 5000),
    "VGA": (10, 400, 2000, 10_000, 100_000),
    "12 MP": (10, 2000, 10_000, 100_000),
    "panorama": (2000,),
    "8 bands": (400, 10_000),
    "volume": (400, 10_000),
}


def row(call, name, ours, *others, score=None):
    """`others` are partial functions. With `score`, both results get it."""
    methods = {"wavecut": ours} | {other.func.__qualname__: other for other in others}
    methods = {key: lambda _, run=run: run() for key, run in methods.items()}
    start = time.perf_counter()
    times, results = race(methods, [None])
    if (rounds := min(int(2 * _PATIENCE / (time.perf_counter() - start)), 200)) > 1:
        times, _ = race(methods, [None], rounds)
    own = times.pop("wavecut")
    peer = min(times, key=times.get, default="")
    scores = (
        {"explained": ", ".join(f"{score(results[key][0]):.3f}" for key in ("wavecut", peer))}
        if score
        else {}
    )
    theirs = {"peer": peer, "peer ms": times.get(peer, ""), "ratio": peer and times[peer] / own}
    return {"call": call, "input": name, "ms": own, **theirs, **scores}


def _explained(image, keywords, labels):
    labels = labels.astype(np.int64) - min(labels.min(), 0)
    if "mask" in keywords:
        image = np.ma.MaskedArray(image, np.dstack([~keywords["mask"]] * 3))
    return metrics.explained_variation(labels, image, channel_axis=keywords.get("channel_axis", -1))


def _dividers(image, keywords, count):
    """fast-slic takes no mask, other bands, volume, or count above 65,534."""
    if "mask" in keywords:
        return [partial(peers.skimage_slic, image, count, **keywords)]
    if keywords:
        return [partial(peers.skimage_slic, image, count, 0.2, **keywords)]
    if image.ndim == 3 and image.shape[2] > 3:
        return [
            partial(peers.opencv_bands, image, count),
            partial(peers.skimage_slic, image, count, 0.3),
        ]
    return [partial(peers.fast_slic if count < 2**16 else peers.opencv_slic, image, count)]


def board_superpixels(data):
    rows, inputs = [], untuned(data)
    run = partial(wavecut.superpixels, threads=1)
    for name, (image, keywords) in inputs.items():
        for count in _COUNTS.get(name, (400,)):
            ours, others = partial(run, image, count, **keywords), _dividers(image, keywords, count)
            rows.append(
                row(f"K = {count}", name, ours, *others, score=partial(_explained, image, keywords))
            )
    for name in ("224x224", "VGA", "12 MP"):
        image = inputs[name][0]
        fastest, score = partial(peers.fast_slic, image, 400), partial(_explained, image, {})
        seeds = np.unique(np.random.default_rng(0).integers(image.shape[:2], size=(400, 2)), axis=0)
        flooding = partial(peers.opencv_watershed, image, seeds)
        for call, ours, peer in (
            ("compactness=30", partial(run, image, compactness=30), fastest),
            ('texture="auto"', partial(run, image, texture="auto"), fastest),
            ("edges=True", partial(run, image, edges=True), fastest),
            ("seeds", partial(run, image, seeds=seeds), flooding),
            ("slic", partial(wavecut.slic, image, threads=1), fastest),
            ("fms", partial(wavecut.fms, image), partial(peers.compact_watershed, image, 400)),
        ):
            rows.append(row(call, name, ours, peer, score=score))
    tiny = np.stack([np.roll(inputs["28x28"][0], n, 1) for n in range(256)])
    ours, peer = partial(run, tiny, 75, batch=True), partial(peers.fast_slic_each, tiny, 75)
    table(
        "Superpixels", [*rows, row("batch, K = 75", "256 x 28x28", ours, peer) | {"explained": ""}]
    )


def board_regions(data):
    rows = []
    for name, (image, keywords) in untuned(data).items():
        if name in ("grey", "float"):
            continue
        run = partial(wavecut.segment, image, threads=1, **keywords)
        if name == "volume":
            others = [partial(peers.higra_regions, image)]
        else:
            others = [partial(peers.opencv_felzenszwalb, image)]
        rows.append(row("segment", name, run, *others))
        if name in ("28x28", "224x224", "VGA", "12 MP"):
            rows.append(row('method="color"', name, partial(run, "color"), *others))
        if name in ("224x224", "VGA"):
            peer = partial(peers.skimage_ncut, image, 200)
            rows.append(row('method="sncut"', name, partial(run, "sncut"), peer))
    table("Regions", rows)


def _graph_rows(name, image, labels):
    tree, regions = (
        wavecut.hierarchy(image, "color", labels=labels),
        wavecut.region_graph(image, labels),
    )
    theirs, features = peers.higra_tree(image, labels), image.astype(np.float32)
    yield row(
        "region_graph",
        name,
        partial(wavecut.region_graph, image, labels),
        partial(peers.higra_graph, image, labels),
    )
    yield row(
        "pool", name, partial(regions.pool, features), partial(peers.numpy_pool, features, labels)
    )
    yield row(
        "paint",
        name,
        partial(regions.paint, regions.means),
        partial(np.take, regions.means, labels - 1, 0),
    )
    yield row(
        "cut",
        name,
        partial(tree.cut, 8),
        partial(higra.labelisation_horizontal_cut_from_num_regions, *theirs, 8),
    )
    yield row("saliency", name, tree.saliency, partial(higra.saliency, *theirs))
    yield row(
        "overlay",
        name,
        partial(wavecut.overlay, image, labels),
        partial(segmentation.mark_boundaries, image, labels),
        partial(peers.numpy_overlay, image, labels),
    )
    if name != "12 MP":
        yield row(
            "to_networkx",
            name,
            lambda: wavecut.region_graph(image, labels).to_networkx(),
            partial(graph.rag_mean_color, image, labels),
        )
        yield row(
            "draw_graph",
            name,
            partial(wavecut.draw_graph, image, tree),
            partial(graph.show_rag, labels, regions.to_networkx(), image, ax=Figure().subplots()),
        )


def _score_rows(name, image, labels):
    tree = wavecut.hierarchy(image, "color", labels=labels)
    ground_truth, cut, scales = (
        wavecut.segment(image, n_regions=12),
        tree.cut(),
        np.arange(1, 10) / 10,
    )
    voi = their_metrics.variation_of_information
    yield row(
        "region_scores",
        name,
        partial(metrics.region_scores, cut, ground_truth),
        partial(voi, ground_truth, cut),
    )
    yield row(
        "sweep, 9 scales",
        name,
        partial(metrics.sweep, tree, ground_truth, scales),
        partial(peers.skimage_sweep, [tree.cut(threshold=each) for each in scales], ground_truth),
    )
    overlaps = partial(their_metrics.contingency_table, ground_truth, labels)
    yield row(
        "superpixel_scores",
        name,
        partial(metrics.superpixel_scores, labels, ground_truth),
        partial(peers.skimage_scores, labels, ground_truth),
    )
    yield row("object_scores", name, partial(metrics.object_scores, labels, ground_truth), overlaps)
    yield row("food_scores", name, partial(metrics.food_scores, labels, ground_truth), overlaps)
    yield row(
        "explained_variation",
        name,
        partial(metrics.explained_variation, labels, image),
        partial(ndimage.variance, image, labels[..., None] - 1, np.arange(labels.max())),
    )
    yield row(
        "compactness",
        name,
        partial(metrics.compactness, labels),
        partial(peers.skimage_compactness, labels),
    )
    if name != "12 MP":
        yield row("boundary_counts", name, partial(metrics.boundary_counts, cut, ground_truth))


def _file_rows(name, image, labels):
    with tempfile.TemporaryDirectory() as folder:
        photo, ours, theirs = (f"{folder}/{each}" for each in ("a.jpg", "b.png", "c.png"))
        Image.fromarray(image).save(photo, quality=90)
        yield row(
            "read_image",
            name,
            partial(wavecut.read_image, photo),
            partial(cv2.imread, photo, cv2.IMREAD_COLOR_RGB),
        )
        yield row(
            "write_labels",
            name,
            partial(wavecut.write_labels, ours, labels),
            partial(peers.opencv_write, theirs, labels),
        )
        yield row(
            "read_labels",
            name,
            partial(wavecut.read_labels, ours),
            partial(cv2.imread, ours, cv2.IMREAD_UNCHANGED),
        )


def board_rest(data):
    inputs = untuned(data)
    cases = [
        (name, inputs[name][0], wavecut.superpixels(inputs[name][0], count))
        for name, count in (("28x28", 75), ("VGA", 400), ("12 MP", 10_000))
    ]
    for title, rows in (("Graphs", _graph_rows), ("Scores", _score_rows), ("Files", _file_rows)):
        table(title, [each for case in cases for each in rows(*case)])


def board_commands(data):
    """Whole runs on both cores, start-up included."""
    rows, inputs = [], untuned(data)
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        outs = (root / f"out{n}" for n in itertools.count())

        def median(*command):
            return float(np.median([measure(*command, next(outs))[0] for _ in range(3)]))

        for name, count in (
            ("224x224", 1),
            ("VGA", 1),
            ("12 MP", 1),
            ("28x28", 2000),
            ("VGA", 100),
        ):
            (photos := next(outs)).mkdir()
            for number in range(count):
                Image.fromarray(inputs[name][0]).save(photos / f"{number}.jpg", quality=90)
            for command in ("superpixels", "segment"):
                ours, theirs = (
                    median(*WAVECUT, command, photos, "-o"),
                    median(*SCRIPT, command, photos),
                )
                rows.append(
                    {
                        "command": command,
                        "input": f"{count} x {name}",
                        "s": ours,
                        "scikit-image s": theirs,
                        "ratio": theirs / ours,
                    }
                )
        (root / "images").symlink_to(photos)
        measure(*WAVECUT, "segment", photos, "-o", root / "truths")
        (root / "masks").symlink_to(root / "truths/labels")
        others = {
            "evaluate": measure(*WAVECUT, "evaluate", root / "truths", root / "masks")[0],
            "benchmark --limit 5": median(*WAVECUT, "benchmark", root, "--limit=5", "-o"),
        }
    table("Commands", rows)
    table("Commands without a peer, on 100 x VGA, in seconds", [others])
