"""Nested regions: the order in which leaves merge, and that tree over an image's superpixels."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wavecut.core.checks import real_number, whole_number
from wavecut.core.jit import read_only
from wavecut.core.runs import Runs
from wavecut.core.union_find import joined
from wavecut.regions.ancestors import border_levels, links_of, strongest_edges

#: Every method spreads its levels so that this one suits most images.
DEFAULT_THRESHOLD = 0.5


class Cut(NamedTuple):
    """The checked arguments of a cut. The threshold counts only if there is no count or size."""

    n_regions: int | None = None
    threshold: float = DEFAULT_THRESHOLD
    size: float | None = None
    min_size: int = 1

    def regions_in(self, area: int) -> int | None:
        """How many regions it asks for in `area` pixels; None if it goes by its threshold."""
        return self.n_regions if self.size is None else max(round(area / self.size), 1)


def as_cut(
    n_regions: int | None, threshold: float | None, size: float | None, min_size: int | None
) -> Cut:
    scales = {"n_regions": n_regions, "threshold": threshold, "size": size}
    if len(given := [name for name, value in scales.items() if value is not None]) > 1:
        raise ValueError(f"give {given[0]} or {given[1]}, not both")
    cut = Cut(
        None if n_regions is None else whole_number("n_regions", n_regions, 1),
        DEFAULT_THRESHOLD if threshold is None else real_number("threshold", threshold, 0, 1),
        None if size is None else real_number("size", size, 1, math.inf),
        1 if min_size is None else whole_number("min_size", min_size, 0),
    )
    if cut.size is not None and cut.min_size > cut.size:
        raise ValueError(f"min_size must be at most size, the mean: {min_size} is above {size}")
    return cut


class MergeTree(NamedTuple):
    """The merges of the leaves `1..leaves`, with their ascending levels. It holds no pixels."""

    leaves: int
    merges: np.ndarray  #: a leaf from each of the two regions
    levels: np.ndarray

    def without_small(
        self, min_size: int, sizes: np.ndarray, pairs: np.ndarray, weights: np.ndarray
    ) -> "MergeTree":
        """The tree in which each merge of a region under `min_size` comes first, at level 0.

        Each merge is made across the strongest of the `pairs` between its two regions, so that
        regions are connected in whatever order the merges come.
        """
        if min_size <= sizes[1:].min():
            return self
        links = links_of(self.merges, sizes)
        large = links.lesser >= min_size
        order = np.argsort(large, kind="stable")
        merges = strongest_edges(links, pairs, weights)
        return MergeTree(self.leaves, merges[order], (self.levels * large)[order])

    def merges_in(self, cut: Cut, area: int) -> int:
        """How many of the merges a cut makes, in a tree `without_small` regions."""
        if (count := cut.regions_in(area)) is None:
            return int(self.levels.searchsorted(cut.threshold, side="right"))
        islands = self.leaves - len(self.merges)
        most = self.leaves - int(self.levels.searchsorted(0, side="right")) * (cut.min_size > 1)
        if cut.size is None:
            finest = "superpixels" if most == self.leaves else "regions of min_size"
            why = f" (the hierarchy's islands and {finest})"
            return self.leaves - whole_number("n_regions", count, islands, most, why)
        if count > self.leaves:
            least = f"{area / self.leaves:g} (the mean of the hierarchy's superpixels)"
            raise ValueError(f"size must be at least {least}, not {cut.size:g}")
        return self.leaves - min(max(count, islands), most)

    def assignment(self, cut: Cut, area: int) -> NDArray[np.int32]:
        """The region of each leaf in a cut of `area` pixels; 0 stays 0."""
        return joined(self.leaves + 1, self.merges[: self.merges_in(cut, area)])


class Hierarchy:
    """Superpixels that merge, two touching regions at a time, into one region for each island.

    Make one with `wavecut.hierarchy`.

    Attributes
    ----------
    merges : (M, 2) array
        For each merge in order, a superpixel label from each of its two regions.
    levels : (M,) array
        The threshold at which each merge happens: ascending, above 0 and at most 1.
    edges : (E, 2) array
        The pairs of superpixel labels that touch.
    weights : (E,) array
        The affinity that the method found for each pair.

    Examples
    --------
    >>> import numpy as np, wavecut
    >>> image = np.uint8([[0, 9, 250]]).repeat(20, axis=0).repeat(20, axis=1)
    >>> tree = wavecut.hierarchy(image, "color")
    >>> tree.cut(n_regions=2)[0, ::20].tolist()
    [1, 1, 2]
    """

    def __init__(
        self, superpixels: Runs, tree: MergeTree, edges: np.ndarray, weights: np.ndarray
    ) -> None:
        self._superpixels, self._tree = superpixels, tree
        self.merges, self.levels = read_only(tree.merges.astype(np.int32)), read_only(tree.levels)
        self.edges, self.weights = edges, weights

    def __repr__(self) -> str:
        return f"<Hierarchy of {self._tree.leaves} superpixels>"

    @cached_property
    def labels(self) -> NDArray[np.int32]:
        """The superpixels: int32, `1..K`, and 0 where masked."""
        return self._superpixels.paint()

    @cached_property
    def _sizes(self) -> np.ndarray:
        return self._superpixels.sizes()

    def cut(
        self,
        n_regions: int | None = None,
        *,
        threshold: float | None = None,
        size: float | None = None,
        min_size: int | None = None,
    ) -> NDArray[np.int32]:
        """Label exactly `n_regions` connected regions, or those of a mean `size` or a `threshold`.

        Threshold 0 gives the superpixels, 1 a region for each island, and the default is 0.5.
        A region of under `min_size` pixels joins a neighbour, unless it is a whole island.
        """
        numbers = self.assignment(n_regions, threshold=threshold, size=size, min_size=min_size)
        return self._superpixels.relabelled(numbers).paint()

    def assignment(
        self,
        n_regions: int | None = None,
        *,
        threshold: float | None = None,
        size: float | None = None,
        min_size: int | None = None,
    ) -> NDArray[np.int32]:
        """The region of each superpixel label: `cut(...)` is `assignment(...)[labels]`."""
        cut = as_cut(n_regions, threshold, size, min_size)
        tree = self._tree.without_small(cut.min_size, self._sizes, self.edges, self.weights)
        return tree.assignment(cut, int(self._sizes[1:].sum()))

    def saliency(self) -> NDArray[np.float64]:
        """A map of the level at which each border goes, marked on both of its sides; 0 elsewhere.

        `saliency() > t` are the pixels that touch another region in `cut(threshold=t)`.
        """
        links = links_of(self.merges, self._sizes)
        return border_levels(self._superpixels.paint(), links, self.levels)
