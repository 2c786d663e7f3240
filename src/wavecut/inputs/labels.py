"""A caller's own label array."""

from typing import Any, NamedTuple

import numpy as np

from wavecut.base.limits import check_size
from wavecut.base.runs import Runs, runs_of
from wavecut.inputs.images import as_array


class Labels(NamedTuple):
    """Labels renumbered without gaps; 0 stays 0."""

    runs: Runs
    ids: np.ndarray  #: the caller's value for each of 1, 2, 3..., ascending


def label_array(
    labels: Any, shape: tuple[int, ...] | None = None, name: str = "labels"
) -> np.ndarray:
    """Non-negative integers on two or three axes, of the image's `shape` if that is given."""
    array: np.ndarray = np.ma.filled(as_array(name, labels), 0)
    if shape is not None and array.shape != shape:
        raise ValueError(
            f"{name} has shape {array.shape}, but the image's pixels have shape {shape}"
        )
    if array.ndim not in (2, 3) or array.size == 0:
        raise ValueError(f"{name} must have two or three axes, none empty, not shape {array.shape}")
    check_size(array.shape)
    if array.dtype.kind == "f":
        if not (np.isfinite(array).all() and (array == np.floor(array)).all()):
            raise ValueError(f"{name} must hold whole numbers")
        array = array.astype(np.int64)
    if array.dtype.kind == "i" and array.min() < 0:
        raise ValueError(f"{name} must not be negative, but holds {array.min()}; 0 means no region")
    return array


def as_labels(labels: Any, shape: tuple[int, ...] | None = None, name: str = "labels") -> Labels:
    """Check labels, and close their gaps."""
    array = label_array(labels, shape, name)
    highest = int(array.max())
    if highest > max(array.size, 1 << 16):  # Too sparse for a look-up table.
        ids = np.union1d(array, np.zeros(1, array.dtype))
        return Labels(runs_of(ids.searchsorted(array).astype(np.int32), len(ids) - 1), ids[1:])
    runs = runs_of(array.astype(np.int32, copy=False), highest)
    present = np.zeros(highest + 1, bool)
    present[runs.labels] = True
    present[0] = False
    ids = np.flatnonzero(present)
    return Labels(
        runs if len(ids) == highest else runs.relabelled(present.cumsum(dtype=np.int32)), ids
    )
