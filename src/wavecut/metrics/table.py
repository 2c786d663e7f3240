"""The overlap table, from which every region score is read."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from wavecut.base.runs import Runs, overlaps
from wavecut.base.tally import tally
from wavecut.inputs.labels import as_labels, label_array


class Table(NamedTuple):
    """The non-zero cells of a table with a row for each segment and a column for each true one."""

    pairs: np.ndarray  #: (row, column); 0 is label 0 in both
    counts: np.ndarray
    rows: int
    columns: int

    def regrouped(self, assignment: np.ndarray) -> Table:
        """The table once each row has joined the one that `assignment` gives it."""
        entries = np.column_stack([assignment[self.pairs[:, 0]], self.pairs[:, 1], self.counts])
        return Table(*tally(entries), int(assignment.max()) + 1, self.columns)

    def totals(self, axis: int) -> np.ndarray:
        """The size of each segment (axis 0) or true segment (axis 1)."""
        return np.bincount(self.pairs[:, axis], self.counts, (self.rows, self.columns)[axis])


def table_of(segments: Runs, truth: Any) -> Table:
    """Check a truth, and count its overlaps with the segments."""
    true = as_labels(truth, segments.shape, "the truth").runs
    return Table(*overlaps(segments, true), segments.highest + 1, true.highest + 1)


def aligned(labels: Any, truths: Any) -> tuple[np.ndarray, list[np.ndarray]]:
    """Checked labels and truths, all transposed if the truths are stored by columns, as MATLAB's are.

    No score changes, and it spares a slow copy of each truth.
    """
    array = label_array(labels)
    arrays = [
        label_array(truth, array.shape, "the truth") for truth in truth_list(truths, array.ndim)
    ]
    if len(arrays) > 1 and arrays[0].flags.fnc:
        return np.ascontiguousarray(array.T), [truth.T for truth in arrays]
    return array, arrays


def truth_list(truths: Any, ndim: int) -> list[Any]:
    """One truth, a sequence of them or a stack, as a list."""
    if len(truths) == 0:
        raise ValueError("there is no truth to score against")
    return list(truths) if np.ndim(truths[0]) == ndim else [truths]
