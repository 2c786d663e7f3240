"""The learned hierarchies: a small network decides which two regions merge next."""

import dataclasses
import math
from pathlib import Path

import numpy as np

from wavecut.features import dino
from wavecut.features.edges import Edges, applies_to, learned_edges
from wavecut.regions.agglomeration import agglomerate
from wavecut.regions.graph_features import LENGTH_UNIT, describe
from wavecut.regions.leaves import Request
from wavecut.regions.model import Model, logistic, shipped_model
from wavecut.regions.tree import Hierarchy, MergeTree
from wavecut.superpixel.guided import FOR_REGIONS
from wavecut.superpixel.seeds import DEFAULT_COUNT

#: A merge's level is the logistic function of its logit over this, which spreads the levels evenly.
TEMPERATURE = 1.5
# Sizes are in pixels of the edge map. They were set by hand on the train folders.
#: No smaller region is left at level 0.5.
MIN_AREA = 12 / LENGTH_UNIT**2
#: Superpixels grow between these sizes as the objects do between these widths.
SUPERPIXEL_SIZES, OBJECT_WIDTHS = (50, 100, 400), (18, 36, 50)
#: The edge map is made large enough to give this much to each superpixel that is asked for.
LEAST_SIZE = 16


@dataclasses.dataclass(frozen=True)
class Learned:
    """The method that merges by one of the shipped models."""

    name: str

    def __call__(self, request: Request) -> Hierarchy:
        if not applies_to(request.raster):
            raise ValueError(
                f'method="{self.name}" is for colour and grey images: give other images method="ward"'
            )
        return learned_hierarchy(request, shipped_model(self.name))


def learned_hierarchy(request: Request, model: Model, network: str | Path = "edges") -> Hierarchy:
    """Merge by `model`, along the edges that `network` finds."""
    raster, threads, gpu = request.raster, request.threads, request.gpu
    asked = request.labels.highest if request.labels else request.count()
    edges = learned_edges(raster, threads, LEAST_SIZE * asked, network)
    superpixels = request.superpixels(edges, superpixel_count(edges), FOR_REGIONS)
    patches = None if model.projection is None else dino.stacked_features(raster, gpu, threads)
    _, graph = describe(superpixels, edges, patches, model.projection)
    history, _ = agglomerate(graph, model.merger, MIN_AREA)
    levels = logistic(np.maximum.accumulate(history.logits) / TEMPERATURE)
    tree = MergeTree(superpixels.highest, history.merges, levels)
    return Hierarchy(superpixels, tree, graph.pairs, logistic(-history.initial))


def superpixel_count(edges: Edges) -> int:
    """As many as keep the image's objects apart."""
    size = np.interp(edges.object_width, OBJECT_WIDTHS, SUPERPIXEL_SIZES)
    return max(math.ceil(edges.level.area / size), DEFAULT_COUNT)
