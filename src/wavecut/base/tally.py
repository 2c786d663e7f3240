"""Counting pairs of labels: the borders between regions, or the overlaps of two label arrays."""

from typing import NamedTuple

import numpy as np

from wavecut.base.jit import at, kernel


class Tally(NamedTuple):
    """Distinct pairs in the order of their first appearance, and the total of each."""

    pairs: np.ndarray
    totals: np.ndarray


def tally(entries: np.ndarray) -> Tally:
    """Sum int32 rows of (one, other, amount) by pair."""
    pairs, totals = np.empty((len(entries), 2), np.int32), np.empty(len(entries), np.int32)
    found = _tally(entries, np.zeros(2 << len(entries).bit_length(), np.uint32), pairs, totals)
    return Tally(pairs[:found].copy(), totals[:found].copy())


def match_pairs(wanted: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of `wanted` that are among the distinct pairs `known`, and where."""
    keys, queries = (pairs[:, 0].astype(np.int64) << 32 | pairs[:, 1] for pairs in (known, wanted))
    order = np.argsort(keys)
    places = keys.searchsorted(queries, sorter=order)
    found = np.flatnonzero(np.r_[keys[order], -1][places] == queries)
    return found, order[places[found]]


@kernel
def _tally(entries: np.ndarray, slots: np.ndarray, pairs: np.ndarray, totals: np.ndarray) -> int:
    """`slots` is a hash table of row numbers plus one, with linear probing."""
    found = 0
    for index in range(len(entries)):
        one, other, amount = entries[index, 0], entries[index, 1], entries[index, 2]
        slot = (one * 0x2545F4914F6CDD1D + other) * 0x5851F42D4C957F2D >> 32
        while True:
            slot &= slots.size - 1
            row = slots[at(slot)] - 1
            if row < 0:
                pairs[found, 0], pairs[found, 1], totals[found] = one, other, amount
                found += 1
                slots[at(slot)] = found
                break
            if (pairs[at(row), 0] == one) & (pairs[at(row), 1] == other):
                totals[at(row)] += amount
                break
            slot += 1
    return found
