"""The lowest common ancestors of touching leaves: the merge at which each border goes."""

from typing import NamedTuple

import numpy as np

from wavecut.core.borders import STEPS, flag_sides
from wavecut.core.formulas import list_flagged, new_flags
from wavecut.core.jit import at, formula, kernel, read_only


class Links(NamedTuple):
    """A union-find without path compression, in which each link keeps the number of its merge."""

    parents: np.ndarray
    times: np.ndarray
    lesser: np.ndarray  #: for each merge, the size of the smaller of its two regions


def links_of(merges: np.ndarray, sizes: np.ndarray) -> Links:
    """`sizes` has an entry for each leaf, and one for label 0."""
    parents = np.arange(len(sizes), dtype=np.int32)
    links = Links(parents, np.full_like(parents, len(merges)), np.empty(len(merges), np.int64))
    _link(read_only(merges.astype(np.int32, copy=False)), sizes.astype(np.int64), links)
    return links


def strongest_edges(links: Links, pairs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each merge, the one of `pairs` with the greatest weight between its two regions."""
    chosen = np.full(len(links.lesser), -1)
    edges = read_only(pairs.astype(np.int32, copy=False))
    _choose(links, edges, read_only(weights.astype(np.float32, copy=False)), chosen)
    return pairs[chosen]


def border_levels(labels: np.ndarray, links: Links, levels: np.ndarray) -> np.ndarray:
    """At each pixel, the highest level among the borders that it lies on."""
    out = np.zeros(labels.shape)
    scratch = new_flags(labels.shape[-1]), np.empty(labels.shape[-1], np.uint32)
    _mark(labels.reshape(-1, *labels.shape[-2:]), links, levels, *scratch, out.ravel())
    return out


@kernel
def _link(merges: np.ndarray, sizes: np.ndarray, links: Links) -> None:
    """Union by size keeps the paths short."""
    parents, times, lesser = links
    for time in range(len(merges)):
        one, other = merges[time]
        while parents[one] != one or parents[other] != other:
            one, other = parents[one], parents[other]
        if sizes[one] < sizes[other]:
            one, other = other, one
        parents[other], times[other], lesser[time] = one, time, sizes[other]
        sizes[one] += sizes[other]


@formula
def _common_ancestor(links: Links, one: int, other: int) -> int:
    """The merge that joins two leaves: climb the older link, until the two paths meet."""
    time = 0
    while one != other:
        if links.times[one] > links.times[other]:
            one, other = other, one
        one, time = links.parents[one], links.times[one]
    return time


@kernel
def _choose(links: Links, pairs: np.ndarray, weights: np.ndarray, chosen: np.ndarray) -> None:
    for pair in range(len(pairs)):
        time = _common_ancestor(links, pairs[pair, 0], pairs[pair, 1])
        if chosen[time] < 0 or weights[pair] > weights[chosen[time]]:
            chosen[time] = pair


@kernel
def _mark(
    volume: np.ndarray,
    links: Links,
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
