"""What every method starts from: its superpixels, merged down to as many as it can afford."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from wavecut.core.image import Raster
from wavecut.core.runs import Runs, runs_of
from wavecut.core.union_find import joined
from wavecut.features.edges import Edges
from wavecut.regions.tree import DEFAULT_THRESHOLD, Hierarchy, MergeTree
from wavecut.superpixel.guided import Guidance
from wavecut.superpixel.merging import Regions, extras_of, merge
from wavecut.superpixel.multiscale import multiscale_superpixels
from wavecut.superpixel.seeds import DEFAULT_COUNT, as_count

#: The methods' costs grow with the square of the nodes.
MOST_NODES = 1500
#: A region that is asked for by its count or size is made of this many superpixels, or more.
CHOICE = 5


class Request(NamedTuple):
    """The checked arguments of `hierarchy`, from which a method makes one."""

    raster: Raster
    threads: int = 1
    n_segments: int | None = None
    labels: Runs | None = None  #: the caller's own superpixels
    n_regions: int = 1  #: the most that a cut is to have
    gpu: int | None = None
    grey: bool = False  #: whether the raster's three bands are copies of one

    def count(self, default: int = DEFAULT_COUNT) -> int:
        """The caller's number of superpixels, or else the method's, raised to suit `n_regions`."""
        count = as_count(self.n_segments, self.raster, default)
        return count if self.n_segments else enough_for(self.n_regions, count, self.raster.area)

    def superpixels(
        self,
        edges: Edges | None = None,
        default: int = DEFAULT_COUNT,
        guidance: Guidance | None = None,
    ) -> Runs:
        """The caller's own, or else the default method's."""
        if self.labels:
            return self.labels
        count = self.count(default)
        labels = multiscale_superpixels(
            self.raster, count, self.threads, edges=edges, guidance=guidance
        )
        return runs_of(labels, count)


def enough_for(n_regions: int, count: int, area: int) -> int:
    """`count` superpixels, or more if merging them into `n_regions` would leave little choice."""
    return max(count, min(CHOICE * n_regions, area)) if n_regions > 1 else count


class Coarsening(NamedTuple):
    """Superpixels, and the nodes that Ward's merging has made of them."""

    superpixels: Runs
    pairs: np.ndarray
    nodes: np.ndarray  #: each label's node
    merges: np.ndarray

    def hierarchy(
        self, merges: np.ndarray, levels: np.ndarray, affinities: np.ndarray
    ) -> Hierarchy:
        """Put the nodes' own `merges` and `levels` on top; `affinities` are those of `pairs`."""
        members = np.unique(self.nodes, return_index=True)[1]
        below = np.linspace(0, levels.min(initial=DEFAULT_THRESHOLD), len(self.merges) + 2)[1:-1]
        merges = np.concatenate([self.merges, members[merges]])
        tree = MergeTree(self.superpixels.highest, merges, np.r_[below, levels])
        return Hierarchy(self.superpixels, tree, self.pairs, affinities)


def coarsen(superpixels: Runs, features: Callable[[], np.ndarray], pairs: np.ndarray) -> Coarsening:
    """`features` gives a row for each label, 0 included; it is called only if they are too many."""
    count = superpixels.highest + 1
    if superpixels.highest <= MOST_NODES:
        return Coarsening(superpixels, pairs, np.arange(count, dtype=np.int32), pairs[:0])
    sizes, spacing = superpixels.sizes().astype(np.float32), (1.0,) * len(superpixels.shape)
    # Position breaks the ties of a flat image, whose regions would otherwise grow as snakes.
    extras = extras_of(superpixels.centroids(), spacing, float(sizes.sum()), 1)
    regions = Regions(features().astype(np.float32), extras, sizes, np.zeros(count, bool))
    islands = joined(count, pairs).max()
    return Coarsening(superpixels, pairs, *merge(regions, pairs, MOST_NODES + islands, 1))
