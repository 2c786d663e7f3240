"""All that a food model takes of a photo."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from wavecut.core.image import Raster
from wavecut.core.runs import Runs
from wavecut.features import dino
from wavecut.features.edges import applies_to, food_edges
from wavecut.features.pooling import Pooler
from wavecut.regions.graph_features import (
    HUE_STEP,
    LENGTH,
    LIGHTNESS_STEP,
    STRENGTH,
    Appearance,
    GraphFeatures,
    describe,
)
from wavecut.regions.leaves import Request
from wavecut.superpixel.seeds import as_count

#: What these features come from. A model file records it, and is refused beside other networks.
NETWORKS = f"{dino.MODEL} at {dino.REVISION}", "edges with SHA-256 828e9491bd0f192b"
SUPERPIXELS = 1000
#: Each island of a mask needs a superpixel, and the grouping grows with the square of those.
_MOST_ISLANDS = 3000

# Set by hand. Every trained model depends on them.
#: How fast the affinity of two neighbours falls with the edge and the colour step between them.
_STRENGTH_DECAY, _HUE_DECAY = 4, 2
#: A superpixel's affinity with itself, for each unit of its outline.
_OWN_AFFINITY = 0.02


class PhotoFeatures(NamedTuple):
    superpixels: Runs
    pool: Pooler
    means: Appearance
    graph: GraphFeatures
    patches: np.ndarray  #: (rows, columns, channels): DINOv2's layers, one after another

    def smoothed(self, values: np.ndarray) -> np.ndarray:
        """DINOv2's patches straddle borders; neighbours on the same side of an edge make up for it."""
        graph = self.graph
        length, edge, lightness, hue = graph.borders.T[[LENGTH, STRENGTH, LIGHTNESS_STEP, HUE_STEP]]
        contrast = (_STRENGTH_DECAY * edge + lightness + _HUE_DECAY * hue) / length
        half = sparse.coo_array((length * np.exp(-contrast), graph.pairs.T), (len(values),) * 2)
        own = sparse.diags_array(_OWN_AFFINITY * graph.outlines[:, LENGTH] + 1e-9)
        affinities = half + half.T + own
        return (values + affinities @ values / affinities.sum(axis=1)[:, None]) / 2


def extract_features(
    raster: Raster, threads: int, gpu: int | None = None, projection: np.ndarray | None = None
) -> PhotoFeatures:
    """A `projection` adds DINOv2's features to the means and the graph."""
    if not applies_to(raster):
        raise ValueError("foods are found in colour and grey photos, not in other bands or volumes")
    count = as_count(None, raster, SUPERPIXELS)
    if count > _MOST_ISLANDS:
        raise ValueError(f"the photo's mask has {count} islands, and the limit is {_MOST_ISLANDS}")
    layers = dino.layer_features(raster, gpu, threads)
    edges = food_edges(raster, threads)
    superpixels = Request(raster, threads, count).superpixels(edges)
    described = describe(superpixels, edges, None if projection is None else layers[-1], projection)
    pool = Pooler(superpixels, edges.level.scale)
    return PhotoFeatures(superpixels, pool, *described, np.concatenate(layers, axis=-1))
