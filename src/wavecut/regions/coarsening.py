"""Bringing any number of superpixels down to as many as a method can afford."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from wavecut.base.forest import joined
from wavecut.base.runs import Runs
from wavecut.partition.merging import Regions, merge, places_of
from wavecut.regions.tree import Hierarchy

#: The methods' costs grow with the square of the nodes.
MOST_NODES = 1500


class Coarsening(NamedTuple):
    """Superpixels, and the nodes that Ward's merging has made of them."""

    superpixels: Runs
    pairs: np.ndarray
    nodes: np.ndarray  #: each label's node
    merges: np.ndarray

    def hierarchy(self, merges: np.ndarray, levels: np.ndarray, weights: np.ndarray) -> Hierarchy:
        """Put the nodes' own `merges` and `levels` on top; `weights` are those of `pairs`."""
        members = np.unique(self.nodes, return_index=True)[1]
        before = np.linspace(0, levels.min(initial=0.5), len(self.merges) + 2)[1:-1]
        merges = np.concatenate([self.merges, members[merges]])
        return Hierarchy(self.superpixels, merges, np.r_[before, levels], self.pairs, weights)


def coarsen(superpixels: Runs, features: Callable[[], np.ndarray], pairs: np.ndarray) -> Coarsening:
    """`features` gives a row for each label, 0 included; it is called only if they are too many."""
    if superpixels.highest <= MOST_NODES:
        return Coarsening(
            superpixels, pairs, np.arange(superpixels.highest + 1, dtype=np.int32), pairs[:0]
        )
    sizes = superpixels.sizes().astype(np.float32)
    # Position breaks the ties of a flat image, whose regions would otherwise grow as snakes.
    places = places_of(
        superpixels.centroids(), (1.0,) * len(superpixels.shape), float(sizes.sum()), 1
    )
    regions = Regions(features().astype(np.float32), places, sizes, np.zeros(len(sizes), bool))
    islands = joined(len(sizes), pairs).max()
    return Coarsening(superpixels, pairs, *merge(regions, pairs, MOST_NODES + islands, 1))
