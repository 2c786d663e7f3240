"""Nested regions, stored as the order in which superpixels merge."""

from functools import cached_property

import numpy as np

from wavecut.base.checks import real_number, whole_number
from wavecut.base.forest import joined
from wavecut.base.jit import kernel, read_only
from wavecut.base.runs import Runs

#: Every method spreads its levels so that this one suits most photos.
DEFAULT_THRESHOLD = 0.5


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
        _mark(labels.reshape(volume), forest, self.levels, saliency.reshape(volume))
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


@kernel
def _mark(labels: np.ndarray, forest: np.ndarray, levels: np.ndarray, out: np.ndarray) -> None:
    parents, times = forest[0], forest[1]
    for z, y, x in np.ndindex(labels.shape):
        for beside in ((z, y, max(x - 1, 0)), (z, max(y - 1, 0), x), (max(z - 1, 0), y, x)):
            one, other, time = labels[z, y, x], labels[beside], 0
            if one != other and one and other:
                while one != other:  # Climb the older link, until the two paths meet.
                    if times[one] > times[other]:
                        one, other = other, one
                    one, time = parents[one], times[one]
                out[z, y, x] = max(out[z, y, x], levels[time])
                out[beside] = max(out[beside], levels[time])
