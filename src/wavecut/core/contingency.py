"""Counting pairs of labels: the borders between regions, and contingency tables of overlaps."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from wavecut.core.jit import at, kernel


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


def match_objects(
    table: ContingencyTable, alpha: float = 0.5, first_row: int = 0
) -> dict[str, float]:
    """`object_scores`, for the segments from `first_row` on."""
    if table.columns == 1:
        raise ValueError("the truth holds no object: it is 0 everywhere")
    sums = np.zeros((4, table.columns))
    sizes = table.totals(0), table.totals(1)
    _match(table.pairs, table.counts, *sizes, first_row, np.zeros((table.rows, 5)), sums)
    precision, recall, overlap = (sums[1:, 1:] / np.maximum(sums[0, 1:], 1)).mean(axis=1).tolist()
    f = precision * recall / max(alpha * recall + (1 - alpha) * precision, 1e-12)
    return {"precision": precision, "recall": recall, "f": f, "overlap": overlap}


@kernel
def _match(
    pairs: np.ndarray,
    counts: np.ndarray,
    sizes: np.ndarray,
    areas: np.ndarray,
    first_row: int,
    found: np.ndarray,
    sums: np.ndarray,
) -> None:
    """For each object, count its segments and sum their precision, recall and overlap."""
    background, most, best, partner, shared = (
        found[:, 0],
        found[:, 1],
        found[:, 2],
        found[:, 3],
        found[:, 4],
    )
    for cell in range(len(counts)):
        row, column, count = pairs[cell, 0], pairs[cell, 1], float(counts[cell])
        if column == 0:
            background[row] = count
            continue
        most[row] = max(most[row], count)
        overlap = count / (sizes[row] + areas[column] - count)
        if overlap > best[row] or (overlap == best[row] and column < partner[row]):
            best[row], partner[row], shared[row] = overlap, column, count
    for row in range(first_row, len(sizes)):
        if most[row] > 0 and most[row] >= background[row]:
            column = int(partner[row])
            for index, value in enumerate(
                (1.0, shared[row] / sizes[row], shared[row] / areas[column], best[row])
            ):
                sums[index, column] += value
