"""Merging neighbouring regions, cheapest first, by Ward's criterion."""

import math
from typing import NamedTuple

import numpy as np

from wavecut.core.formulas import follow, squared_distance
from wavecut.core.jit import Whole, at, formula, kernel
from wavecut.core.union_find import find_root, number_sets
from wavecut.superpixel.queue import Queue, bucket_of, new_queue, pop, push

#: Costs are compared to 3 binary places; more does not change the scores.
_PRECISION = 3
#: Steep, so that a speck merges before any pair of full size. Set on BSDS500 train.
_DISCOUNT_POWER = 4
#: The costs that the queue tells apart, as powers of two.
_OCTAVES = range(-40, 56)


class Regions(NamedTuple):
    """A row for each label, which merging overwrites. Vectors have three values or more."""

    means: np.ndarray  #: float32 features
    extras: np.ndarray  #: float32 further features, such as position
    sizes: np.ndarray  #: float32
    seeded: np.ndarray  #: two seeded regions never merge


class Merges(NamedTuple):
    numbers: np.ndarray  #: each label's new number
    history: np.ndarray  #: the pairs that were joined, in order


def extras_of(
    centroids: np.ndarray,
    spacing: tuple[float, ...],
    mean_size: float,
    weight: float,
    roughness: np.ndarray | float = 0,
) -> np.ndarray:
    """`Regions.extras`: centroids in widths of a mean region, weighted, then a column of roughness."""
    width = (mean_size * math.prod(spacing)) ** (1 / len(spacing))
    extras = np.empty((len(centroids), len(spacing) + 1), np.float32)
    for axis, positions in enumerate(centroids.T):
        extras[:, axis] = positions * (weight * spacing[axis] / width)
    extras[:, len(spacing) :] = roughness
    return extras


def merge(
    regions: Regions,
    pairs: np.ndarray,
    count: int,
    small: float,
    edge_costs: np.ndarray | None = None,
) -> Merges:
    """Join touching `pairs` until `count` regions remain, or none can; `small` ones go sooner.

    A pair's entry in `edge_costs` is added to the squared distance between its regions.
    """
    costs = (
        np.zeros(len(pairs), np.float32) if edge_costs is None else edge_costs.astype(np.float32)
    )
    parents = np.arange(len(regions.sizes), dtype=np.int32)
    history = np.empty((max(len(parents) - 1 - count, 0), 2), np.int32)
    queue = new_queue(len(pairs), _PRECISION, _OCTAVES)
    made = _merge(regions, pairs, costs, np.float32(small), queue, parents, history)
    number_sets(parents)
    return Merges(parents, history[:made])


@formula
def merging_cost(
    regions: Regions, one: Whole, other: Whole, edge_cost: np.float32, small: np.float32
) -> np.float32:
    """The rise in the sum of squared deviations, discounted steeply for a small region."""
    means, extras, sizes, _ = regions
    apart = edge_cost + squared_distance(means[one], means[other])
    apart += squared_distance(extras[one], extras[other])
    discount = min(min(sizes[one], sizes[other]) / small, np.float32(1))
    return (
        apart * sizes[one] * sizes[other] / (sizes[one] + sizes[other]) * discount**_DISCOUNT_POWER
    )


@formula
def join(regions: Regions, kept: Whole, gone: Whole) -> None:
    means, extras, sizes, _ = regions
    sizes[kept] += sizes[gone]
    follow(means[kept], means[gone], sizes[gone] / sizes[kept])
    follow(extras[kept], extras[gone], sizes[gone] / sizes[kept])


@kernel
def _merge(
    regions: Regions,
    pairs: np.ndarray,
    edge_costs: np.ndarray,
    small: np.float32,
    queue: Queue,
    parents: np.ndarray,
    history: np.ndarray,
) -> int:
    """Merging mostly raises costs, so a pair is priced again only when its turn comes."""
    seeded = regions.seeded
    for pair in range(len(pairs)):
        one, other = at(pairs[pair, 0]), at(pairs[pair, 1])
        cost = merging_cost(regions, one, other, edge_costs[pair], small)
        push(queue, bucket_of(queue, cost, 0), pair + 1, pair)
    made = 0
    for bucket in range(queue.heads.size):
        while made < len(history) and queue.heads[bucket]:
            turn = pop(queue, bucket)
            one, other = find_root(parents, pairs[turn, 0]), find_root(parents, pairs[turn, 1])
            if one == other or seeded[one] & seeded[other]:
                continue
            cost = merging_cost(regions, one, other, edge_costs[turn], small)
            later = bucket_of(queue, cost, bucket)
            if later > bucket:
                push(queue, later, turn + 1, turn)
                continue
            kept, gone = min(one, other), max(one, other)
            join(regions, kept, gone)
            seeded[kept] |= seeded[gone]
            parents[gone], history[made, 0], history[made, 1] = kept, kept, gone
            made += 1
    return made
