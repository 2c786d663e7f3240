"""Merging pieces to the count, many pairs at once.

In each round every region names its cheapest neighbour, and two that name each other merge if they
are among the cheapest: as many regions as there are merges left. The cheapest pair of all always
does, so the count is always reached.
"""

from typing import NamedTuple

import numpy as np

from wavecut.core.jit import Whole, formula
from wavecut.superpixel.cuda.runtime import cuda
from wavecut.superpixel.cuda.threads import (
    Group,
    block_sums,
    group_chunk,
    group_range,
    group_sums,
    thread_chunk,
    wait_for,
)
from wavecut.superpixel.merging import Limits, Regions, join, merging_cost
from wavecut.superpixel.piece_graph import Graph

#: A bid is a cost's bucket, a hash that breaks ties evenly, and a label, from the highest bits down.
_BUCKET_SHIFT, _HASH_SHIFT = 48, 32
_HASH, _LABEL, _NO_BID = 2**16 - 1, 2**32 - 1, 2**62
#: A bucket is a float32 cost without this many low bits: its exponent, and 3 binary places.
_DROPPED_BITS = 20
BUCKETS = 2 ** (31 - _DROPPED_BITS)
#: Arbitrary odd multipliers, and a prime that keeps the hash from being linear in the labels.
_MIX_ONE, _MIX_OTHER, _MIX_PRIME = 40503, 30011, 251


class Merging(NamedTuple):
    graph: Graph
    regions: Regions
    limits: Limits
    parents: np.ndarray  #: by label
    bids: np.ndarray  #: one round's, and the next one's
    histogram: np.ndarray  #: of the bids' buckets


@formula
def _bid(state: Merging, bids: np.ndarray) -> None:
    (_, pairs, costs), regions, limits, parents, _, _ = state
    for pair in group_range(len(pairs)):
        first, second = parents[pairs[pair, 0]], parents[pairs[pair, 1]]
        one, other = np.int64(min(first, second)), np.int64(max(first, second))
        pairs[pair, 0], pairs[pair, 1] = one, other
        if one != other:
            cost = np.float32(merging_cost(regions, one, other, costs[pair], limits))
            shuffled = (one * _MIX_ONE + other * _MIX_OTHER) * (one % _MIX_PRIME + 1) & _HASH
            bucket = np.int64(cost.view(np.int32)) >> _DROPPED_BITS
            bid = bucket << _BUCKET_SHIFT | shuffled << _HASH_SHIFT
            cuda.atomic.min(bids, one, bid | other)
            cuda.atomic.min(bids, other, bid | one)


@formula
def _cutoff(group: Group, bids: np.ndarray, rank: int, histogram: np.ndarray) -> int:
    """The bucket of the bid of this rank, or the last one."""
    for region in group_range(len(bids)):
        if bids[region] != _NO_BID:
            cuda.atomic.add(histogram, bids[region] >> _BUCKET_SHIFT, 1)
    wait_for(group)
    held, passed = 0, 0
    for bucket in thread_chunk(BUCKETS):
        held += histogram[bucket]
    cheaper, _ = block_sums(held)
    for bucket in thread_chunk(BUCKETS):
        cheaper += histogram[bucket]
        passed += 1 if cheaper < rank else 0
    return min(block_sums(passed)[1], BUCKETS - 1)


@formula
def _partner(bids: np.ndarray, region: int, cutoff: int) -> Whole:
    """The later region that this one merges with, or 0."""
    other = bids[region] & _LABEL
    agreed = bids[region] >> _BUCKET_SHIFT <= cutoff and bids[other] & _LABEL == region
    return other if agreed and other > region else 0


@formula
def _join_some(group: Group, state: Merging, bids: np.ndarray, cutoff: int, most: int) -> int:
    agreed, totals = 0, state.graph.totals
    for region in group_chunk(len(bids)):
        agreed += 1 if _partner(bids, region, cutoff) else 0
    turn, total = group_sums(group, agreed)
    for region in group_chunk(len(bids)):
        other = _partner(bids, region, cutoff)
        if other and turn < most:
            join(state.regions, region, other)
            for column in range(totals.shape[1]):
                totals[region, column] += totals[other, column]
            state.parents[other], turn = region, turn + 1
    return min(total, most)


@formula
def merge(group: Group, state: Merging, count: int) -> None:
    """Leave `count` trees in `parents` besides 0, whose roots have their totals."""
    labels = len(state.parents)
    for label in group_range(labels):
        state.parents[label], state.bids[0, label] = label, _NO_BID
    wait_for(group)
    left, made, turn = labels - 1 - count, 1, 0
    while left > 0 and made:
        bids, turn = state.bids[turn][:labels], 1 - turn
        _bid(state, bids)
        for bucket in group_range(BUCKETS):
            state.histogram[bucket] = 0
        for label in group_range(labels):
            state.bids[turn, label] = _NO_BID
        wait_for(group)
        cutoff = _cutoff(group, bids, left + 1, state.histogram)
        made = _join_some(group, state, bids, cutoff, left)
        left -= made
        wait_for(group)


@formula
def number_trees(group: Group, parents: np.ndarray, numbers: np.ndarray) -> None:
    """Give each label the rank of its root."""
    roots = 0
    for label in group_chunk(len(parents)):
        roots += 1 if parents[label] == label else 0
    number, _ = group_sums(group, roots)
    for label in group_chunk(len(parents)):
        if parents[label] == label:
            numbers[label], number = number, number + 1
    wait_for(group)
    for label in group_range(len(parents)):
        root = label
        while parents[root] != root:
            root = parents[root]
        if root != label:
            numbers[label] = numbers[root]
    wait_for(group)
