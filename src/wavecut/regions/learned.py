"""The learned hierarchies: a small network decides which two regions merge next."""

import functools
import os
from importlib import resources
from typing import NamedTuple

import numpy as np

from wavecut.core.contingency import match_pairs
from wavecut.core.image import Raster
from wavecut.core.runs import Runs
from wavecut.features import dino
from wavecut.features.edges import Edges
from wavecut.features.pooling import Pooler
from wavecut.regions.agglomeration import MLP, GraphFeatures, agglomerate
from wavecut.regions.graph_features import graph_features
from wavecut.regions.tree import Hierarchy, coarsen

#: A merge's level is the logistic function of its logit over this, which spreads the levels evenly.
TEMPERATURE = 1.5
#: No region under this share of the image is left at level 0.5.
MIN_AREA = 0.002


class Model(NamedTuple):
    network: MLP
    #: For a deep model, the map from DINOv2's features to those in which a region is most alike.
    projection: np.ndarray | None = None

    def save(self, path: os.PathLike[str]) -> None:
        extra = {} if self.projection is None else {"projection": self.projection}
        np.savez(path, allow_pickle=False, **self.network._asdict(), **extra)


@functools.cache
def shipped_model(name: str) -> Model:
    """ "learned" or "deep"."""
    with resources.files("wavecut").joinpath(f"models/{name}.npz").open("rb") as file:
        arrays = dict(np.load(file))
    return Model(MLP(*(arrays[layer] for layer in MLP._fields)), arrays.get("projection"))


def deep_means(pool: Pooler, patches: np.ndarray) -> np.ndarray:
    """Each superpixel's DINOv2 features, of about unit length."""
    return (pool(patches) / dino.USUAL_NORM).astype(np.float32)


def features_for(
    superpixels: Runs, edges: Edges, patches: np.ndarray | None, projection: np.ndarray | None
) -> GraphFeatures:
    """With DINOv2's `patches`, their means and the projection of those are cues too."""
    pool = Pooler(superpixels, edges)
    if patches is None:
        return graph_features(superpixels, edges, pool)
    deep = deep_means(pool, patches)
    return graph_features(superpixels, edges, pool, [deep, deep @ projection])


def learned_hierarchy(
    raster: Raster, superpixels: Runs, edges: Edges, model: Model, gpu: int | None = None
) -> Hierarchy:
    """Nested regions over connected superpixels."""
    pairs = superpixels.borders().pairs
    coarse = coarsen(superpixels, lambda: Pooler(superpixels, edges)(edges.level.pixels), pairs)
    patches = None if model.projection is None else dino.patch_features(raster, gpu)
    scene = features_for(superpixels.relabelled(coarse.nodes), edges, patches, model.projection)
    history, _ = agglomerate(scene, model.network, MIN_AREA)
    weights = np.ones(len(pairs))
    here, there = match_pairs(np.sort(coarse.nodes[pairs]), scene.pairs)
    weights[here] = logistic(-history.initial[there])
    levels = logistic(np.maximum.accumulate(history.logits) / TEMPERATURE)
    return coarse.hierarchy(history.merges, levels, weights)


def logistic(logits: np.ndarray) -> np.ndarray:
    """Always above 0."""
    return 1 / (1 + np.exp(-logits.astype(float).clip(-30, 30)))
