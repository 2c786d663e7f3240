"""Nested regions, stored as the order in which superpixels merge."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wavecut.core.checks import real_number, whole_number
from wavecut.core.formulas import list_flagged, new_flags
from wavecut.core.jit import formula, kernel, read_only
from wavecut.core.runs import Runs
from wavecut.core.union_find import joined
from wavecut.superpixel.merging import Regions, merge, traits_of

#: Every method spreads its levels so that this one suits most photos.
DEFAULT_THRESHOLD = 0.5

#: The methods' costs grow with the square of the nodes.
MOST_NODES = 1500


class Hierarchy:
    """Superpixels that merge, two touching regions at a time, into one region for each island.

    Make one with `wavecut.hierarchy`.

    Attributes
    ----------
    merges : (M, 2) array
        For each merge in order, a superpixel label from each of its two regions.
    levels : (M,) array
        The threshold at which each merge happens: ascending, above 0 and at most 1.
    edges, weights : (E, 2) and (E,) arrays
        The pairs of superpixel labels that touch, and how alike the method found each pair.
    """

    def __init__(
        self,
        superpixels: Runs,
        merges: np.ndarray,
        levels: np.ndarray,
        edges: np.ndarray,
        weights: np.ndarray,
    ) -> None:
        self.edges, self.weights = edges, weights
        self._superpixels = superpixels
        self.merges, self.levels = read_only(merges.astype(np.int32)), read_only(levels)

    def __repr__(self) -> str:
        return f"<Hierarchy of {self._superpixels.highest} superpixels>"

    @cached_property
    def labels(self) -> np.ndarray:
        """The superpixels: int32, `1..K`, and 0 where masked."""
        return self._superpixels.paint()

    def cut(self, n_regions: int | None = None, *, threshold: float | None = None) -> np.ndarray:
        """Label exactly `n_regions` connected regions, or those at a `threshold` in 0..1.

        Threshold 0 gives the superpixels, 1 a region for each island, and the default is 0.5.
        """
        return self._superpixels.relabelled(self.assignment(n_regions, threshold=threshold)).paint()

    def assignment(
        self, n_regions: int | None = None, *, threshold: float | None = None
    ) -> np.ndarray:
        """The region of each superpixel label: `cut(...)` is `assignment(...)[labels]`."""
        count = self._superpixels.highest
        threshold = check_cut(n_regions, threshold)
        if n_regions is None:
            made = int(np.searchsorted(self.levels, threshold, side="right"))
        else:
            why = " (the hierarchy's islands and superpixels)"
            made = count - whole_number(
                "n_regions", n_regions, count - len(self.merges), count, why
            )
        return joined(count + 1, self.merges[:made])

    def saliency(self) -> np.ndarray:
        """A map of the level at which each border goes, marked on both of its sides; 0 elsewhere.

        `saliency() > t` are the pixels that touch another region in `cut(threshold=t)`.
        """
        forest = np.zeros((3, self._superpixels.highest + 1), np.int32)
        _link(self.merges, forest)
        labels = self._superpixels.paint()
        saliency = np.zeros(labels.shape)
        volume = (-1, *labels.shape[-2:])
        scratch = new_flags(volume[-1]), np.empty(volume[-1], np.uint32)
        _mark(labels.reshape(volume), forest, self.levels, *scratch, saliency.reshape(volume))
        return saliency


def check_cut(n_regions: int | None, threshold: float | None) -> float:
    """Check the arguments of a cut, and return its threshold."""
    if n_regions is not None:
        if threshold is not None:
            raise ValueError("give n_regions or threshold, not both")
        whole_number("n_regions", n_regions, 1)
    return DEFAULT_THRESHOLD if threshold is None else real_number("threshold", threshold, 0, 1)


@kernel
def _link(merges: np.ndarray, forest: np.ndarray) -> None:
    """Union by size with no shortcuts: paths stay short, and each link keeps its merge's number."""
    parents, times, sizes = forest[0], forest[1], forest[2]
    for label in range(parents.size):
        parents[label], times[label], sizes[label] = label, len(merges), 1
    for time in range(len(merges)):
        one, other = merges[time, 0], merges[time, 1]
        while parents[one] != one or parents[other] != other:
            one, other = parents[one], parents[other]
        if sizes[one] < sizes[other]:
            one, other = other, one
        parents[other], times[other] = one, time
        sizes[one] += sizes[other]


@formula
def _meeting(forest: np.ndarray, one: int, other: int) -> int:
    """The merge that joins two labels: climb the older link, until the two paths meet."""
    parents, times, time = forest[0], forest[1], 0
    while one != other:
        if times[one] > times[other]:
            one, other = other, one
        one, time = parents[one], times[one]
    return time


@kernel
def _mark(
    labels: np.ndarray,
    forest: np.ndarray,
    levels: np.ndarray,
    flags: np.ndarray,
    columns: np.ndarray,
    out: np.ndarray,
) -> None:
    depth, height, width = labels.shape
    for z, y in np.ndindex(depth, height):
        for v, u, shift in ((z, y, 1), (z, y + 1, 0), (z + 1, y, 0)):
            if v == depth or u == height:
                continue
            row, beside, marks, other_marks = (
                labels[z, y],
                labels[v, u, shift:],
                out[z, y],
                out[v, u, shift:],
            )
            flags[width - 1], pair, level = 0, (row[0], row[0]), 0.0
            for x in range(width - shift):
                flags[x] = (row[x] != beside[x]) & (row[x] != 0) & (beside[x] != 0)
            for x in columns[: list_flagged(flags, 0, columns, 0)]:
                if pair != (row[x], beside[x]):
                    pair, level = (row[x], beside[x]), levels[_meeting(forest, row[x], beside[x])]
                marks[x], other_marks[x] = max(marks[x], level), max(other_marks[x], level)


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
    places = traits_of(
        superpixels.centroids(), (1.0,) * len(superpixels.shape), float(sizes.sum()), 1
    )
    regions = Regions(features().astype(np.float32), places, sizes, np.zeros(len(sizes), bool))
    islands = joined(len(sizes), pairs).max()
    return Coarsening(superpixels, pairs, *merge(regions, pairs, MOST_NODES + islands, 1))
