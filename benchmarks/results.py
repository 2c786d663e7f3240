"""From labels to what users need next, beside the tools that they use for it today."""

import itertools
import re
from pathlib import Path

import numpy as np
import peers
import shapely
from inputs import resized
from scipy.optimize import linear_sum_assignment
from timing import bsds, race, table

import wavecut


def polygons(data):
    """Both sides build their Python geometries."""
    image = resized(wavecut.read_image(data / "large/meal_12mp.jpg"), 2000, 2000)
    methods = {
        "rasterio.features.shapes": peers.rasterio_polygons,
        "polygons": wavecut.polygons,
        "polygons, simplify=1": lambda labels: wavecut.polygons(labels, simplify=1),
    }
    times, results = race(methods, [wavecut.superpixels(image, 10_000)], rounds=7)
    rows = []
    for name, (geometries,) in results.items():
        shapes = np.array([shapely.geometry.shape(each) for each in geometries])
        rows.append(
            {
                "method": name,
                "ms": times[name],
                "speed-up": times["rasterio.features.shapes"] / times[name],
                "valid": int(shapely.is_valid(shapes).sum()),
                "vertices": int(shapely.get_num_coordinates(shapes).sum()),
            }
        )
    table("Polygons of 10,000 superpixels in 4 megapixels", rows)


def graphs(data):
    """It needs PyTorch Geometric. `ToSLIC` makes no edges, and seldom the count that is asked for."""
    import torch
    from torch_geometric.transforms import ToSLIC

    from wavecut.torch import ToSuperpixels

    rows, photos = [], bsds(data, "val", 50)[0]
    for side, count in ((32, 75), (96, 200), (224, 500)):
        images = [torch.from_numpy(resized(photo, side, side)).permute(2, 0, 1) for photo in photos]
        methods = {kind.__name__: kind(n_segments=count) for kind in (ToSLIC, ToSuperpixels)}
        tensors = [image.contiguous() / 255 for image in images]
        # A loader calls one transform again and again, so the turns are of all the images.
        epochs = {
            name: lambda all_, each=each: list(map(each, all_)) for name, each in methods.items()
        }
        times = {
            name: ms / len(tensors) for name, ms in race(epochs, [tensors], rounds=9)[0].items()
        }
        ratio = times["ToSLIC"] / times["ToSuperpixels"]
        rows.append({"side": side, "nodes": count, **times, "speed-up": ratio})
    table("Milliseconds from a tensor to a graph", rows)


def video(data, frames=30, count=200):
    """The manual's recipe, on pans over photos with fresh noise in each frame."""
    page, names = (Path(__file__).parents[1] / "docs/video.md").read_text(), {}
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[-1], names)
    methods = {
        "frame by frame": lambda clip, count: (wavecut.superpixels(each, count) for each in clip),
        "steady_superpixels": names["steady_superpixels"],
    }
    rows, photos = [], list(zip(*bsds(data, "val", 20), strict=True))
    for step, (name, method) in itertools.product((0, 1, 3), methods.items()):
        scores, rng = [], np.random.default_rng(0)
        for photo, ground_truths in photos:
            width = photo.shape[1] - step * frames
            views = [np.s_[:, step * n : step * n + width] for n in range(frames)]
            clip = [np.uint8(rng.normal(photo[view], 3).clip(0, 255)) for view in views]
            labels = list(method(clip, count))
            pairs = [(a[:, step:], b[:, : width - step]) for a, b in itertools.pairwise(labels)]
            last = [each[views[-1]] for each in ground_truths]
            asa = wavecut.metrics.superpixel_scores(labels[-1], last)["asa"]
            scores.append([*np.mean([_overlaps(*pair, count) for pair in pairs], axis=0), asa])
        means = zip(("same label", "best matching", "last ASA"), np.mean(scores, 0), strict=True)
        rows.append({"pixels a frame": step, "method": name, **dict(means)})
    table("Overlap of one frame's superpixels with the next one's", rows)


def _overlaps(one, other, count):
    """The share of pixels with the same label; and that share once labels are matched one to one."""
    counts = np.bincount(((one - 1) * count + other - 1).ravel(), minlength=count**2)
    shares = counts.reshape(count, count) / one.size
    return shares.trace(), shares[linear_sum_assignment(shares, maximize=True)].sum()
