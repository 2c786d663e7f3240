"""Checking a caller's label arrays and ground truth."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from wavecut.core.arrays import as_array
from wavecut.core.checks import check_covers, check_size
from wavecut.core.contingency import ContingencyTable
from wavecut.core.runs import Runs, overlaps, runs_of, split_into_runs

#: In a ground truth, this says nothing about its pixel.
VOID = -1
#: Labels up to this are renumbered through a look-up table, however few they are.
_SMALL_TABLE = 1 << 12


class Labels(NamedTuple):
    """Labels renumbered without gaps; 0 stays 0."""

    runs: Runs
    ids: np.ndarray  #: the caller's value for each of 1, 2, 3..., ascending


def _shaped(labels: ArrayLike, shape: tuple[int, ...] | None, name: str) -> np.ndarray:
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
        if np.abs(values).max() >= np.float64(2**63):
            raise ValueError(f"{name} must hold whole numbers below 2 ** 63: mask any nodata")
        values = values.astype(np.int64)
    if values.dtype.kind == "i" and values.min() < 0:
        raise ValueError(
            f"{name} must not be negative, but holds {values.min()}; 0 means no region"
        )
    return values


def label_array(
    labels: ArrayLike, shape: tuple[int, ...] | None = None, name: str = "labels"
) -> np.ndarray:
    """Non-negative integers on two or three axes, of the image's `shape` if that is given."""
    return _whole(_shaped(labels, shape, name), name)


def as_labels(
    labels: ArrayLike, shape: tuple[int, ...] | None = None, name: str = "labels"
) -> Labels:
    """Check labels as `label_array` does, and close their gaps."""
    array = _shaped(labels, shape, name)
    array = _whole(array, name) if array.dtype.kind == "f" else array
    bounds, rows, values = split_into_runs(array)
    highest = int(_whole(values, name).max())
    if highest > max(len(values), _SMALL_TABLE):  # Too sparse for a look-up table.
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


def as_ground_truth(
    ground_truth: ArrayLike, shape: tuple[int, ...], name: str = "the ground truth"
) -> np.ndarray:
    """As `label_array`, but a masked array if any pixel is masked, -1 or NaN."""
    array = as_array(name, ground_truth)
    values, void = np.ma.getdata(array), np.ma.getmask(array)
    if values.dtype.kind in "if" and values.size and not values.min() >= 0:
        void = void | says_nothing(values)
    elif values.dtype.kind != "f" and not void.any():
        return _shaped(values, shape, name)  # This spares the usual case a second pass.
    if not void.any():
        return label_array(values, shape, name)
    if void.all():
        raise ValueError(f"{name} leaves out every pixel: all are masked, negative or NaN")
    return np.ma.MaskedArray(label_array(np.ma.MaskedArray(values, void), shape, name), void)


def says_nothing(values: np.ndarray) -> np.ndarray:
    return (values == VOID) | np.isnan(values)


def known_pixels(ground_truth: np.ndarray) -> np.ndarray | None:
    """Of what `as_ground_truth` returns; None for all."""
    return ~np.ma.getmaskarray(ground_truth) if np.ma.isMaskedArray(ground_truth) else None


def contingency_table(segments: Runs, ground_truth: ArrayLike) -> ContingencyTable:
    """Count the overlaps of the segments with a ground truth, wherever that says something."""
    array = as_ground_truth(ground_truth, segments.shape)
    true = as_labels(array).runs
    if (known := known_pixels(array)) is None:
        pairs, counts = overlaps(segments, true)
    else:
        void = true.highest + 1
        voided = runs_of(np.where(known, true.paint(), void), void)
        pairs, counts = overlaps(segments, voided, skipped=void)
    return ContingencyTable(pairs, counts, segments.highest + 1, true.highest + 1)


def aligned(labels: ArrayLike, ground_truths: ArrayLike) -> tuple[np.ndarray, list[np.ndarray]]:
    """Both checked, and transposed if the ground truths are stored by columns, as MATLAB's are.

    No score changes, and it spares a slow copy of each.
    """
    array = label_array(labels)
    arrays = [as_ground_truth(each, array.shape) for each in label_list(ground_truths, array.ndim)]
    if len(arrays) > 1 and arrays[0].flags.fnc:
        return np.ascontiguousarray(array.T), [each.T for each in arrays]
    return array, arrays


def label_list(labels: ArrayLike, ndim: int) -> list[ArrayLike]:
    """One label array, a sequence of them or a stack, as a list."""
    items = cast(Sequence[ArrayLike], labels)
    if len(items) == 0:
        raise ValueError("there is no ground truth to score against")
    return list(items) if np.ndim(items[0]) == ndim else [labels]
