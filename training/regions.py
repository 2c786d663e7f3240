"""Fit the merging MLPs of `method="learned"` and `method="deep"`, into the package.

They learn from BSDS500 train, and from the food trays' train folder so that a dish is one region.
"""

import argparse
import itertools
from pathlib import Path
from typing import NamedTuple

import dishes
import numpy as np
import torch

import wavecut
from wavecut.core.image import Raster
from wavecut.features import dino
from wavecut.features.edges import learned_edges
from wavecut.regions.graph_features import describe
from wavecut.regions.learned import MIN_AREA
from wavecut.regions.leaves import Request
from wavecut.regions.model import Model
from wavecut.regions.training import fit_merger, fit_projection, ground_truth_for

#: The logit that becomes level 0.5: near the best for both covering and object F on train photos.
MIDDLE = {"learned": 0.5, "deep": 0.2}


class View(NamedTuple):
    """A training image. One that is `mirrored` shares DINOv2's features with the one of its name."""

    name: str
    image: np.ndarray
    ground_truth: np.ndarray
    has_background: bool = False
    mirrored: bool = False


def bsds_views(data):
    """Each photo, and its mirror image; a quarter of those are in grey."""
    for index, path in enumerate(sorted(data.glob("bsds500/images/train/*.jpg"))):
        name, image = name_of(path, data), wavecut.read_image(path)
        ground_truth = wavecut.read_labels(data / f"bsds500/groundTruth/train/{path.stem}.mat")
        yield View(name, image, ground_truth)
        image = image if index % 4 else image[..., [1, 1, 1]]
        yield View(name, image[:, ::-1], ground_truth[..., ::-1], mirrored=True)


def tray_views(data):
    trays, rng = dishes.read_set(data / "food/trays/train"), np.random.default_rng(0)
    for path, image, mask in trays:
        yield View(name_of(path, data), image, mask[None], True)
        image, mask = dishes.heaped(image, mask, trays, rng)
        yield View(f"{name_of(path, data)}_heaped", image, mask[None], True)


def name_of(path, data):
    return path.relative_to(data).as_posix().replace("/", "_")


def raster_of(view):
    return Raster(np.ascontiguousarray(view.image), None, True, (1.0, 1.0))


def patches_of(view, cache):
    if not (saved := cache / f"{view.name}.npy").exists():
        cache.mkdir(exist_ok=True)
        np.save(saved, dino.patch_features(raster_of(view)).astype(np.float16))
    return np.load(saved).astype(np.float32)[:, :: -1 if view.mirrored else 1]


def fit(method, data, cache):
    photos = []
    for view in itertools.chain(bsds_views(data), tray_views(data)):
        edges = learned_edges(raster := raster_of(view), 1)
        superpixels = Request(raster).superpixels(edges)
        patches = patches_of(view, cache) if method == "deep" else None
        ground_truth = ground_truth_for(superpixels, view.ground_truth, view.has_background)
        photos.append((superpixels, edges, patches, ground_truth))
    projection = None
    if method == "deep":
        projection = fit_projection([(describe(*photo)[0], true) for *photo, true in photos])
    graphs = [(describe(*photo, projection)[1], true) for *photo, true in photos]
    merger = fit_merger(graphs, MIN_AREA)
    merger.last[-1] -= MIDDLE[method]
    return Model(merger, projection)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method", choices=("learned", "deep"))
    parser.add_argument("data", type=Path, help="a folder with bsds500/ and food/trays/")
    parser.add_argument(
        "--cache", type=Path, default=Path(".dino_cache"), help="for DINOv2's features"
    )
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    target = Path(__file__).parents[1] / f"src/wavecut/models/{arguments.method}.npz"
    fit(arguments.method, arguments.data, arguments.cache).save(target)
