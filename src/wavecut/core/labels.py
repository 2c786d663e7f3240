"""A caller's own label array."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from wavecut.core.arrays import as_array
from wavecut.core.checks import check_covers, check_size
from wavecut.core.contingency import ContingencyTable
from wavecut.core.runs import Runs, overlaps, split_into_runs


class Labels(NamedTuple):
    """Labels renumbered without gaps; 0 stays 0."""

    runs: Runs
    ids: np.ndarray  #: the caller's value for each of 1, 2, 3..., ascending


def _shaped(labels: Any, shape: tuple[int, ...] | None, name: str) -> np.ndarray:
    array: np.ndarray = np.ma.filled(as_array(name, labels), 0)
    check_covers(name, array.shape, shape or array.shape)
    if array.ndim not in (2, 3) or array.size == 0:
        raise ValueError(f"{name} must have two or three axes, none empty, not shape {array.shape}")
    check_size(array.shape)
    return np.sign(array.view(np.uint8)) if array.dtype == bool else array


def _whole(values: np.ndarray, name: str) -> np.ndarray:
    if values.dtype.kind == "f":
        if not (np.isfinite(values).all() and (values == np.floor(values)).all()):
            raise ValueError(f"{name} must hold whole numbers")
        values = values.astype(np.int64)
    if values.dtype.kind == "i" and values.min() < 0:
        raise ValueError(
            f"{name} must not be negative, but holds {values.min()}; 0 means no region"
        )
    return values


def label_array(
    labels: Any, shape: tuple[int, ...] | None = None, name: str = "labels"
) -> np.ndarray:
    """Non-negative integers on two or three axes, of the image's `shape` if that is given."""
    return _whole(_shaped(labels, shape, name), name)


def as_labels(labels: Any, shape: tuple[int, ...] | None = None, name: str = "labels") -> Labels:
    """Check labels as `label_array` does, and close their gaps."""
    array = _shaped(labels, shape, name)
    bounds, rows, values = split_into_runs(
        _whole(array, name) if array.dtype.kind == "f" else array
    )
    highest = int(_whole(values, name).max())
    if highest > max(len(values), 1 << 12):  # Too sparse for a look-up table.
        ids = np.unique(values[values != 0])
        numbers = ids.searchsorted(values, side="right").astype(np.int32)
    else:
        numbers, present = values.astype(np.int32), np.zeros(highest + 1, bool)
        present[numbers.astype(np.intp)] = True
        present[0] = False
        ids = present.nonzero()[0]
        if len(ids) < highest:
            numbers = present.cumsum(dtype=np.int32).take(numbers)
    return Labels(Runs(array.shape, bounds, rows, numbers, len(ids)), ids)


def contingency_table(segments: Runs, truth: Any) -> ContingencyTable:
    """Check a truth, and count its overlaps with the segments."""
    true = as_labels(truth, segments.shape, "the truth").runs
    return ContingencyTable(*overlaps(segments, true), segments.highest + 1, true.highest + 1)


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
