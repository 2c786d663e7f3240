"""Merging neighbouring regions, cheapest first, by Ward's criterion."""

import math
from typing import NamedTuple

import numpy as np

from wavecut.core.formulas import follow, pick, squared_distance
from wavecut.core.jit import Whole, at, formula, routine
from wavecut.core.union_find import find_root, number_sets
from wavecut.superpixel.queue import Queue, bucket_of, new_queue, push

#: Costs are compared to 3 binary places; more does not change the scores.
_PRECISION = 3
#: Steep, so that a speck merges before any pair of full size. Set on BSDS500 train.
_DISCOUNT_POWER = 4
#: The costs that the queue tells apart, as powers of two.
_OCTAVES = -40, 56


class Regions(NamedTuple):
    """A row for each label, which merging overwrites. Vectors have three values or more."""

    means: np.ndarray  #: float32 features
    extras: np.ndarray  #: float32 further features, such as position
    sizes: np.ndarray  #: float32
    seeded: np.ndarray  #: two seeded regions never merge


class Limits(NamedTuple):
    """Which sizes merging avoids. Distances are squared."""

    small: np.float32  #: a region under this size merges sooner, which prevents specks
    salient: np.float32 = np.float32(np.inf)  #: unless it stands out by more than this distance
    #: Between two regions that are over `large`, and whose last extra is under `smooth`, the extras
    #: weigh `penalty` times more. That keeps the cells of a flat area even. It must not depend on
    #: their colours, or a cell would rather merge across a faint edge.
    large: np.float32 = np.float32(np.inf)
    smooth: np.float32 = np.float32(0)
    penalty: np.float32 = np.float32(0)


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
    return merge_pairs(regions, pairs, costs, int(count), Limits(np.float32(small)))


@routine
def merge_pairs(
    regions: Regions, pairs: np.ndarray, costs: np.ndarray, count: int, limits: Limits
) -> Merges:
    """`merge`, as kernels call it."""
    parents = np.empty(len(regions.sizes), np.int32)
    for label in range(len(parents)):
        parents[label] = label
    history = np.empty((max(len(parents) - 1 - count, 0), 2), np.int32)
    queue = new_queue(len(pairs), _PRECISION, _OCTAVES)
    batch, due = np.empty(len(pairs), np.uint32), np.empty(len(pairs), np.uint32)
    made = _merge(_Merging(regions, pairs, costs, limits, queue, parents, batch, due), history)
    number_sets(parents)
    return Merges(parents, history[:made])


@formula
def merging_cost(
    regions: Regions, one: Whole, other: Whole, edge_cost: np.float32, limits: Limits
) -> np.float32:
    """The rise in the sum of squared deviations, discounted steeply for a small region."""
    means, extras, sizes, _ = regions
    contrast, smaller = squared_distance(means[one], means[other]), min(sizes[one], sizes[other])
    last = extras.shape[1] - 1
    are_cells = (smaller > limits.large) & (
        max(extras[one, last], extras[other, last]) < limits.smooth
    )
    weight = np.float32(1) + np.float32(are_cells) * limits.penalty
    apart = edge_cost + contrast + weight * squared_distance(extras[one], extras[other])
    discount = min(smaller / limits.small, np.float32(1)) ** _DISCOUNT_POWER
    apart = max(apart * discount, contrast - limits.salient)
    return apart * sizes[one] * sizes[other] / (sizes[one] + sizes[other])


@formula
def join(regions: Regions, kept: Whole, gone: Whole) -> None:
    means, extras, sizes, _ = regions
    sizes[kept] += sizes[gone]
    follow(means[kept], means[gone], sizes[gone] / sizes[kept])
    follow(extras[kept], extras[gone], sizes[gone] / sizes[kept])


class _Merging(NamedTuple):
    regions: Regions
    pairs: np.ndarray
    edge_costs: np.ndarray
    limits: Limits
    queue: Queue  #: pair `n` is its entry `n + 1`
    parents: np.ndarray
    batch: np.ndarray  #: some pairs
    due: np.ndarray  #: and the bucket of each


@formula
def _bucket(state: _Merging, pair: Whole, one: Whole, other: Whole, current: int) -> int:
    cost = merging_cost(state.regions, one, other, state.edge_costs[pair], state.limits)
    return min(bucket_of(state.queue, cost, current), state.queue.heads.size - 2)


@formula
def _sift(state: _Merging, bucket: int) -> int:
    """Move on the bucket's pairs that have grown dearer, drop those inside a region, and list the rest.

    They are most of its pairs, so this has no branch that depends on them.
    """
    _, pairs, _, _, queue, parents, batch, due = state
    entry, count, found, dropped = queue.heads[bucket], 0, 0, queue.heads.size - 1
    while entry:
        pair, entry = at(entry - 1), queue.entries[entry, 1]
        one, other = (
            at(parents[at(parents[at(pairs[pair, 0])])]),
            at(parents[at(parents[at(pairs[pair, 1])])]),
        )
        are_roots = (at(parents[one]) == one) & (at(parents[other]) == other)
        later = pick(are_roots, _bucket(state, pair, one, other, bucket), bucket)
        batch[at(count)], due[at(count)] = pair, pick(one == other, dropped, later)
        count += 1
    for index in range(count):
        pair = batch[at(found)] = batch[index]
        push(queue, due[index], np.int64(pair) + 1, pair)
        found += due[index] == bucket
    return found


@formula
def _merge(state: _Merging, history: np.ndarray) -> int:
    """Merging mostly raises costs, so a pair is priced again only when its turn comes."""
    regions, pairs, _, _, queue, parents, batch, due = state
    for pair in range(len(pairs)):
        due[pair] = _bucket(state, pair, at(pairs[pair, 0]), at(pairs[pair, 1]), 0)
    for pair in range(len(pairs)):
        push(queue, due[pair], pair + 1, pair)
    made, seeded = 0, regions.seeded
    for bucket in range(queue.heads.size - 1):
        if made == len(history):
            break
        for index in range(_sift(state, bucket) if queue.heads[bucket] else 0):
            turn = batch[index]
            one, other = find_root(parents, pairs[turn, 0]), find_root(parents, pairs[turn, 1])
            if one == other or seeded[one] & seeded[other] or made == len(history):
                continue
            later = _bucket(state, turn, one, other, bucket)
            if later > bucket:
                push(queue, later, np.int64(turn) + 1, turn)
                continue
            kept, gone = min(one, other), max(one, other)
            join(regions, kept, gone)
            seeded[kept] |= seeded[gone]
            parents[gone], history[made, 0], history[made, 1] = kept, kept, gone
            made += 1
    return made
