"""Nested regions: the order in which leaves merge, and that tree over an image's superpixels."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wavecut.core.borders import STEPS, flag_sides
from wavecut.core.checks import real_number, whole_number
from wavecut.core.formulas import list_flagged, new_flags
from wavecut.core.jit import at, formula, kernel, read_only
from wavecut.core.runs import Runs
from wavecut.core.union_find import joined

#: Every method spreads its levels so that this one suits most photos.
DEFAULT_THRESHOLD = 0.5


class MergeTree(NamedTuple):
    """The merges of the leaves `1..leaves`, with their ascending levels. It holds no pixels."""

    leaves: int
    merges: np.ndarray  #: a leaf from each of the two regions
    levels: np.ndarray

    def assignment(self, n_regions: int | None, threshold: float | None) -> NDArray[np.int32]:
        """The region of each leaf in a cut; 0 stays 0."""
        threshold = check_cut(n_regions, threshold)
        if n_regions is None:
            made = int(np.searchsorted(self.levels, threshold, side="right"))
        else:
            islands = self.leaves - len(self.merges)
            why = " (the hierarchy's islands and superpixels)"
            made = self.leaves - whole_number("n_regions", n_regions, islands, self.leaves, why)
        return joined(self.leaves + 1, self.merges[:made])


def check_cut(n_regions: int | None, threshold: float | None) -> float:
    """Check the arguments of a cut, and return its threshold."""
    if n_regions is not None:
        if threshold is not None:
            raise ValueError("give n_regions or threshold, not both")
        whole_number("n_regions", n_regions, 1)
    return DEFAULT_THRESHOLD if threshold is None else real_number("threshold", threshold, 0, 1)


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

    def cut(
        self, n_regions: int | None = None, *, threshold: float | None = None
    ) -> NDArray[np.int32]:
        """Label exactly `n_regions` connected regions, or those at a `threshold` in 0..1.

        Threshold 0 gives the superpixels, 1 a region for each island, and the default is 0.5.
        """
        return self._superpixels.relabelled(self._tree.assignment(n_regions, threshold)).paint()

    def assignment(
        self, n_regions: int | None = None, *, threshold: float | None = None
    ) -> NDArray[np.int32]:
        """The region of each superpixel label: `cut(...)` is `assignment(...)[labels]`."""
        return self._tree.assignment(n_regions, threshold)

    def saliency(self) -> NDArray[np.float64]:
        """A map of the level at which each border goes, marked on both of its sides; 0 elsewhere.

        `saliency() > t` are the pixels that touch another region in `cut(threshold=t)`.
        """
        parents = np.arange(self._tree.leaves + 1)
        links = _Links(parents, np.full_like(parents, len(self.merges)))
        _link(self.merges, np.ones_like(parents), links)
        labels = self._superpixels.paint()
        saliency = np.zeros(labels.shape)
        scratch = new_flags(labels.shape[-1]), np.empty(labels.shape[-1], np.uint32)
        _mark(
            labels.reshape(-1, *labels.shape[-2:]), links, self.levels, *scratch, saliency.ravel()
        )
        return saliency


class _Links(NamedTuple):
    """A union-find without path compression, in which each link keeps the number of its merge."""

    parents: np.ndarray
    times: np.ndarray


@kernel
def _link(merges: np.ndarray, sizes: np.ndarray, links: _Links) -> None:
    """Union by size keeps the paths short."""
    parents, times = links
    for time in range(len(merges)):
        one, other = merges[time]
        while parents[one] != one or parents[other] != other:
            one, other = parents[one], parents[other]
        if sizes[one] < sizes[other]:
            one, other = other, one
        parents[other], times[other] = one, time
        sizes[one] += sizes[other]


@formula
def _common_ancestor(links: _Links, one: int, other: int) -> int:
    """The merge that joins two leaves: climb the older link, until the two paths meet."""
    time = 0
    while one != other:
        if links.times[one] > links.times[other]:
            one, other = other, one
        one, time = links.parents[one], links.times[one]
    return time


@kernel
def _mark(
    volume: np.ndarray,
    links: _Links,
    levels: np.ndarray,
    differs: np.ndarray,
    pixels: np.ndarray,
    out: np.ndarray,
) -> None:
    labels, (depth, height, width) = volume.reshape(volume.size), volume.shape
    previous, level = (labels[0], labels[0]), 0.0
    for z, y in np.ndindex(depth, height):
        for axis in range(2 + (z + 1 < depth)):
            offset = flag_sides(volume, z, y, STEPS[axis], differs)
            for first in pixels[: list_flagged(differs, (z * height + y) * width, pixels, 0)]:
                second = at(first + offset)
                one, other = pair = labels[first], labels[second]
                if one and other:
                    if pair != previous:
                        previous, level = pair, levels[_common_ancestor(links, one, other)]
                    out[first], out[second] = max(out[first], level), max(out[second], level)
