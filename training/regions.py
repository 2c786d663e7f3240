"""Fit the merging MLP of `method="learned"` or `method="deep"`, into the package.

WORK is the folder of `edges.py`. Its first network has seen no micrograph or aerial view, so what
it makes of those shows the MLP how the edges of an unknown field look.
"""

import argparse
from pathlib import Path

import fields
import numpy as np
import teacher
import torch
import views
from merger import fit_merger, fit_projection, ground_truth_for

from wavecut.core.image import as_raster, as_values
from wavecut.features.dino import stacked_features
from wavecut.features.edges import learned_edges
from wavecut.features.pooling import Pooler
from wavecut.regions.graph_features import deep_means, describe
from wavecut.regions.learned import MIN_AREA, superpixel_count
from wavecut.regions.leaves import Request
from wavecut.regions.model import Model
from wavecut.superpixel.guided import FOR_REGIONS

MODELS = Path(__file__).parents[1] / "src/wavecut/models"
#: The logit that becomes level 0.5: the best over all fields on held-out train images.
MIDDLE = {"learned": 0.1, "deep": 0.1}
#: How many views of each source are seen through the final edge network, and through the first.
VIEWS = {"photos": 440, "trays": 100, "generated": 80, "nuclei": 100, "aerial": 30, "neurons": 20}
UNFAMILIAR_VIEWS = {"nuclei": 25, "aerial": 8, "neurons": 10}
SIDE = 288
#: A photo should have few objects, and a food no crumbs. A tray's background is mostly one region.
PHOTO, TRAY = {"least_size": 300}, {"least_size": 3000, "background_weight": 0.2}
#: Elsewhere, a region under this share of the objects' width squared is likelier a part of a rim.
SLIVER = 0.4


def views_of(examples, count, rng):
    """A photo is seen as it is, then mirrored, then zoomed; any other image, always in part."""
    for number in rng.permutation(max(count, len(examples)))[:count]:
        turn, example = number // len(examples), examples[number % len(examples)]
        if example.width is not None:
            yield views.view(example, (SIDE, SIDE), views.usual_zoom(example, rng), rng)
        elif turn < 2:
            yield views.mirrored(example, rng) if turn else example
        else:
            zoom = np.exp(rng.uniform(-0.3, 0.3))
            shape = [int(side * min(zoom, 1)) for side in example.image.shape[:2]]
            yield views.view(example, shape, zoom, rng)


def leaves_of(example, network, more=1):
    """What `describe` takes, and the ground truth, with `more` times the usual superpixels."""
    raster = as_raster(as_values(example.image))
    edges = learned_edges(raster, 1, network=network)
    superpixels = Request(raster).superpixels(
        edges, int(more * superpixel_count(edges)), FOR_REGIONS
    )
    ground_truth = ground_truth_for(superpixels, example.truths, example.partial)
    if example.width is None:
        ground_truth = ground_truth._replace(**(TRAY if example.partial else PHOTO))
    else:
        ground_truth = ground_truth._replace(least_size=SLIVER * example.width**2)
    return superpixels, edges, example.patches, ground_truth


def gather(sources, counts, network):
    rng = np.random.default_rng(0)
    return [
        leaves_of(view, network, np.exp(rng.normal(0.1, 0.35)))
        for source, count in counts.items()
        if source in sources
        for view in views_of(sources[source], count, rng)
    ]


def fit(method, leaves):
    projection = None
    if method == "deep":
        photos = []
        for superpixels, edges, patches, true in leaves[: VIEWS["photos"] + VIEWS["trays"]]:
            pool = Pooler(superpixels, edges.level.scale)
            photos.append((deep_means(pool, patches), pool.centres, true))
        projection = fit_projection(photos)
    graphs = [(describe(*each, projection)[1], true) for *each, true in leaves]
    merger = fit_merger(graphs, MIN_AREA)
    merger.last[-1] -= MIDDLE[method]
    return Model(merger, projection)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method", choices=MIDDLE)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    sources = fields.read_sources(arguments.data, VIEWS["generated"], seed=1)
    if arguments.method == "deep":
        sources = {
            name: list(teacher.with_patches(examples, arguments.work, stacked_features))
            for name, examples in sources.items()
        }
    leaves = gather(sources, VIEWS, MODELS / "edges.onnx")
    leaves += gather(sources, UNFAMILIAR_VIEWS, arguments.work / "first.onnx")
    fit(arguments.method, leaves).save(MODELS / f"{arguments.method}.npz")
