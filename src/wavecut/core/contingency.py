"""Counting pairs of labels: borders, contingency tables, and the matching of objects on those."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from wavecut.core.jit import at, formula, kernel, routine

#: Odd multipliers with well-mixed bits, which scatter a pair of labels over a hash table.
_MIX_ONE, _MIX_BOTH = 0x2545F4914F6CDD1D, 0x5851F42D4C957F2D


class Tally(NamedTuple):
    """Distinct pairs in the order of their first appearance, and the total of each."""

    pairs: np.ndarray
    totals: np.ndarray


def tally(entries: np.ndarray, rows: int = 0, columns: int = 0) -> Tally:
    """Sum int32 rows of (one, other, amount) by pair.

    Bounds on `one` and `other` make it faster, if a table of `rows` by `columns` is small.
    """
    pairs, totals = np.empty((len(entries), 2), np.int32), np.empty(len(entries), np.int32)
    slots = np.zeros(2 << len(entries).bit_length(), np.uint32)
    found = _tally(entries, slots, columns if rows * columns <= len(slots) else 0, pairs, totals)
    return Tally(pairs[:found].copy(), totals[:found].copy())


@formula
def pair_hash(one: int, other: int) -> int:
    return (one * _MIX_ONE + other) * _MIX_BOTH >> 32


@kernel
def _tally(
    entries: np.ndarray, slots: np.ndarray, columns: int, pairs: np.ndarray, totals: np.ndarray
) -> int:
    """`slots` is a hash table of row numbers plus one, with linear probing; or has `columns`."""
    found = 0
    for index in range(len(entries)):
        one, other, amount = entries[index, 0], entries[index, 1], entries[index, 2]
        slot = one * columns + other if columns else pair_hash(one, other)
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


def match_pairs(wanted: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of `wanted` that are among the distinct pairs `known`, and where."""
    keys, queries = (pairs[:, 0].astype(np.int64) << 32 | pairs[:, 1] for pairs in (known, wanted))
    order = np.argsort(keys)
    places = keys.searchsorted(queries, sorter=order)
    found = np.flatnonzero(np.r_[keys[order], -1][places] == queries)
    return found, order[places[found]]


class ContingencyTable(NamedTuple):
    """The non-zero cells of a table with a row for each segment and a column for each true one."""

    pairs: np.ndarray  #: (row, column); 0 is label 0 in both
    counts: np.ndarray
    rows: int
    columns: int

    def regrouped(self, assignment: np.ndarray) -> ContingencyTable:
        """The table once each row has joined the one that `assignment` gives it."""
        entries = np.column_stack([assignment[self.pairs[:, 0]], self.pairs[:, 1], self.counts])
        return ContingencyTable(*tally(entries), int(assignment.max()) + 1, self.columns)

    def totals(self, axis: int) -> np.ndarray:
        """The size of each segment (axis 0) or true segment (axis 1)."""
        return np.bincount(self.pairs[:, axis], self.counts, (self.rows, self.columns)[axis])


def f_measure(precision: ArrayLike, recall: ArrayLike, alpha: float = 0.5) -> np.ndarray:
    """Their harmonic mean, in which precision has the weight `alpha`."""
    weighted = np.multiply(alpha, recall) + np.multiply(1 - alpha, precision)
    return np.multiply(precision, recall) / np.maximum(weighted, 1e-12)


def match_objects(
    table: ContingencyTable, alpha: float = 0.5, first_row: int = 0
) -> dict[str, float]:
    """`object_scores`, for the segments from `first_row` on."""
    if table.columns == 1:
        raise ValueError("the ground truth holds no object: it is 0 everywhere")
    precision, recall, overlap = _match(table, table.totals(0), table.totals(1), first_row)
    f = float(f_measure(precision, recall, alpha))
    return {"precision": precision, "recall": recall, "f": f, "overlap": overlap}


@routine
def _match(
    table: ContingencyTable, sizes: np.ndarray, areas: np.ndarray, first_row: int
) -> tuple[float, float, float]:
    """Precision, recall and overlap, averaged over each object's segments and then the objects."""
    background, most, best = np.zeros(table.rows), np.zeros(table.rows), np.zeros(table.rows)
    partners, shared = np.zeros(table.rows, np.int64), np.zeros(table.rows)
    for cell, count in enumerate(table.counts):
        row, column = table.pairs[cell]
        if column == 0:
            background[row] = count
            continue
        most[row] = max(most[row], count)
        overlap = count / (sizes[row] + areas[column] - count)
        if overlap > best[row] or (overlap == best[row] and column < partners[row]):
            best[row], partners[row], shared[row] = overlap, column, count
    segments = np.zeros(table.columns)
    for row in range(table.rows):
        partners[row] *= row >= first_row and most[row] >= background[row]
        segments[partners[row]] += 1
    precision = recall = overlap = 0.0
    for row, column in enumerate(partners):
        if column:
            precision += shared[row] / sizes[row] / segments[column]
            recall += shared[row] / areas[column] / segments[column]
            overlap += best[row] / segments[column]
    objects = table.columns - 1
    return precision / objects, recall / objects, overlap / objects
