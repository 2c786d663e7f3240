"""A hierarchy of normalized cuts over any number of superpixels."""

from typing import NamedTuple

import numpy as np

from wavecut.base.forest import joined
from wavecut.base.runs import Runs
from wavecut.partition.merging import Regions, merge, places_of
from wavecut.regions.ncut import normalized_cuts
from wavecut.regions.tree import Hierarchy

#: A cut's cost grows with the square of the nodes, so more than this many are merged first.
MOST_NODES = 1500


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
    sizes = superpixels.sizes().astype(np.float32)
    # Position breaks the ties of a flat image, whose regions would otherwise grow as snakes.
    traits = places_of(superpixels, (1.0,) * len(superpixels.shape), float(sizes.sum()), 1)
    regions = Regions(features.astype(np.float32), traits, sizes, np.zeros(len(sizes), bool))
    islands = joined(len(sizes), pairs).max()
    numbers, early = merge(regions, pairs, MOST_NODES + islands, 1)
    members = np.unique(numbers, return_index=True)[1]
    nodes = numbers[pairs]
    apart = nodes[:, 0] != nodes[:, 1]
    splits = normalized_cuts(
        nodes[apart], weights[apart], np.bincount(numbers, loops), scale.size_power
    )
    levels = 1 / (1 + (splits.values[::-1] / scale.middle) ** scale.spread)
    before = np.linspace(0, levels.min(initial=0.5), len(early) + 2)[1:-1]
    merges = np.concatenate([early, members[splits.pairs[::-1]]])
    return Hierarchy(superpixels, merges, np.r_[before, levels], pairs, weights)
