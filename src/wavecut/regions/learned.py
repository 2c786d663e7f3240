"""The learned hierarchies: a small network decides which two regions merge next."""

import dataclasses

import numpy as np

from wavecut.core.contingency import match_pairs
from wavecut.features import dino
from wavecut.features.edges import applies_to, learned_edges
from wavecut.features.pooling import Pooler
from wavecut.regions.agglomeration import agglomerate
from wavecut.regions.graph_features import describe
from wavecut.regions.leaves import Request, coarsen
from wavecut.regions.model import logistic, shipped_model
from wavecut.regions.tree import Hierarchy

#: A merge's level is the logistic function of its logit over this, which spreads the levels evenly.
TEMPERATURE = 1.5
#: No region under this share of the image is left at level 0.5.
MIN_AREA = 0.002


@dataclasses.dataclass(frozen=True)
class Learned:
    """The method that merges by one of the shipped models."""

    name: str

    def __call__(self, request: Request) -> Hierarchy:
        raster, model = request.raster, shipped_model(self.name)
        if not applies_to(raster):
            raise ValueError(
                f'method="{self.name}" is for colour and grey photos: give other images method="ward"'
            )
        edges = learned_edges(raster, request.threads)
        superpixels, level = request.superpixels(edges), edges.level
        pairs = superpixels.borders().pairs
        coarse = coarsen(superpixels, lambda: Pooler(superpixels, level.scale)(level.pixels), pairs)
        patches = None
        if model.projection is not None:
            patches = dino.patch_features(raster, request.gpu, request.threads)
        _, graph = describe(superpixels.relabelled(coarse.nodes), edges, patches, model.projection)
        history, _ = agglomerate(graph, model.merger, MIN_AREA)
        affinities = np.ones(len(pairs))
        here, there = match_pairs(np.sort(coarse.nodes[pairs]), graph.pairs)
        affinities[here] = logistic(-history.initial[there])
        levels = logistic(np.maximum.accumulate(history.logits) / TEMPERATURE)
        return coarse.hierarchy(history.merges, levels, affinities)
