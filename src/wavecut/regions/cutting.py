"""A hierarchy of normalized cuts over any number of superpixels."""

from typing import NamedTuple

import numpy as np

from wavecut.base.runs import Runs
from wavecut.regions.coarsening import coarsen
from wavecut.regions.ncut import normalized_cuts
from wavecut.regions.tree import Hierarchy


class Scale(NamedTuple):
    """A cut of value `v` goes at level `1 / (1 + (v / middle) ** spread)`."""

    middle: float
    spread: float
    size_power: float  #: see `normalized_cuts`


def cut_hierarchy(
    superpixels: Runs,
    features: np.ndarray,
    pairs: np.ndarray,
    weights: np.ndarray,
    loops: np.ndarray,
    scale: Scale,
) -> Hierarchy:
    """Cut the graph of `pairs`; `features` and `loops` have a row for each label, 0 included."""
    coarse = coarsen(superpixels, lambda: features, pairs)
    nodes = coarse.nodes[pairs]
    apart = nodes[:, 0] != nodes[:, 1]
    volumes = np.bincount(coarse.nodes, loops)
    splits = normalized_cuts(nodes[apart], weights[apart], volumes, scale.size_power)
    levels = 1 / (1 + (splits.values[::-1] / scale.middle) ** scale.spread)
    return coarse.hierarchy(splits.pairs[::-1], levels, weights)
