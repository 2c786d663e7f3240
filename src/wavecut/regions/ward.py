"""The hierarchy for maps, many bands and volumes: small superpixels, merged by Ward's criterion.

Nothing here is fitted to the image. The superpixels are evenly spread and have one metric, and a level
stands for one cost, so a scene has the same regions whatever lies around it.
"""

import math

import numpy as np

from wavecut.core.borders import border_areas
from wavecut.core.image import Raster
from wavecut.core.runs import Runs, runs_of
from wavecut.features.color import OPPONENT, axes_for
from wavecut.regions.leaves import Request, enough_for
from wavecut.regions.tree import Hierarchy, MergeTree
from wavecut.regions.ward_merging import Graph, costs_of, merge_by_variance
from wavecut.superpixel.driver import Metric
from wavecut.superpixel.multiscale import multiscale_superpixels

# Set on the train aerial tiles and nuclei, and on generated volumes of nuclei.
#: The pixels in a superpixel, by the number of axes.
LEAF_SIZE = {2: 50, 3: 100}
#: The weight of colour against shape in those superpixels.
COLOR_WEIGHT = {2: 1.5, 3: 0.8}
#: The cost at level 0.5, in squared grey levels: about the highest that keeps houses apart.
MIDDLE_COST = 2.0**15
#: Grey and plain bands have no hue to add to their contrast, so they weigh this much more. In a volume,
#: it is the least that keeps dim nuclei out of the blur around bright ones.
PLAIN_WEIGHT = {2: 2.0, 3: 9.0}


def ward_hierarchy(request: Request) -> Hierarchy:
    raster = request.raster
    if request.labels or request.n_segments:
        superpixels = request.superpixels()
    else:
        superpixels = even_superpixels(raster, request.n_regions, request.threads)
    color = raster.color and not request.grey
    axes = feature_axes(raster.pixels.shape[-1], color, len(raster.shape))
    graph = graph_of(superpixels, raster.pixels, axes, raster.spacing)
    tree, weights = tree_of(graph)
    return Hierarchy(superpixels, tree, graph.borders.pairs, weights)


def even_superpixels(raster: Raster, n_regions: int, threads: int) -> Runs:
    islands = 1 if raster.valid is None else runs_of(raster.valid, 1).pieces().highest
    count = leaf_count(raster.area, islands, n_regions, len(raster.shape))
    metric = leaf_metric(raster.pixels.shape[-1], raster.color, len(raster.shape))
    return runs_of(multiscale_superpixels(raster, count, threads, metric=metric, even=True), count)


def leaf_count(area: int, islands: int, n_regions: int, ndim: int) -> int:
    """Each island has one of its own, so that specks take none from the rest."""
    return enough_for(n_regions, min(area // LEAF_SIZE[ndim] + islands, area), area)


def leaf_metric(bands: int, color: bool, ndim: int) -> Metric:
    return Metric(COLOR_WEIGHT[ndim] * axes_for(bands // 3, color), 1)


def feature_axes(bands: int, color: bool, ndim: int) -> np.ndarray:
    """A matrix for each three bands, in grey levels. Plain bands weigh as their mean, not their sum."""
    axes = axes_for(bands // 3, color) / OPPONENT[0].sum()
    axes[int(color) :] *= PLAIN_WEIGHT[ndim] / math.sqrt(len(axes))
    return axes


def graph_of(
    labels: Runs, pixels: np.ndarray, axes: np.ndarray, spacing: tuple[float, ...] = (1, 1)
) -> Graph:
    means = labels.means(pixels).reshape(-1, len(axes), 3).swapaxes(0, 1)
    features = np.hstack(list(means @ axes.mT), dtype=np.float32)
    borders = (labels.borders(), 1) if max(spacing) == 1 else border_areas(labels.paint(), spacing)
    return Graph(features, labels.sizes(), *borders)


def tree_of(graph: Graph) -> tuple[MergeTree, np.ndarray]:
    """The tree, and each pair's affinity: one less the level at which it would merge alone."""
    merges, costs = merge_by_variance(graph)
    tree = MergeTree(len(graph.sizes) - 1, merges, 1 / (1 + np.sqrt(MIDDLE_COST / costs)))
    return tree, 1 / (1 + np.sqrt(costs_of(graph) / MIDDLE_COST))


def cost_at(level: float) -> float:
    """The inverse of the levels in `tree_of`."""
    return math.inf if level == 1 else MIDDLE_COST * (level / (1 - level)) ** 2
