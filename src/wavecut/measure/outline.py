"""Perimeters and surface areas. Each is first a few counts, which hold for pixels of any size."""

import itertools

import numpy as np

from wavecut.core.borders import contours
from wavecut.core.jit import at, kernel
from wavecut.core.runs import Runs

#: A pixel's part of a perimeter depends on no label further away than this.
REACH = 2
#: Steps along a perimeter are counted in sixths, which makes halves and thirds whole.
_SIXTHS = 6
#: From a voxel to one of each opposite pair of its 26 neighbours.
_DIRECTIONS = np.array(list(itertools.product((-1, 0, 1), repeat=3))[14:])


def _step_table() -> np.ndarray:
    """A border pixel's steps down, across and diagonally, by its numbers of such border neighbours.

    For square pixels this is scikit-image's `perimeter`, after Benkrid and Crookes. That refuses
    other pixels; here a straight step is shared among the directions that its neighbours lie in.
    """
    table = np.zeros((3, 3, 5, 3), np.int64)
    for down, across, diagonal in np.ndindex(3, 3, 5):
        straight = down + across
        if straight in (2, 3) and diagonal < 3:
            table[down, across, diagonal, :2] = np.array([down, across]) * _SIXTHS // straight
        elif (straight, diagonal) in ((0, 2), (1, 3)):
            table[down, across, diagonal, 2] = _SIXTHS
        elif straight == 1 and diagonal in (1, 2):
            table[down, across, diagonal] = np.array([down, across, 1]) * _SIXTHS // 2
    return table


_STEPS = _step_table()


def outline_counts(runs: Runs) -> np.ndarray:
    """What `perimeters` or `surface_areas` takes, for labels 1, 2, 3..."""
    padded = np.pad(runs.paint(), 1)
    counts = np.zeros((runs.highest + 1, 3 if padded.ndim == 2 else len(_DIRECTIONS)), np.int64)
    if padded.ndim == 2:
        border = contours(padded).ravel()
        _count_steps(padded.ravel(), border, np.flatnonzero(border), padded.shape[1], counts)
    else:
        _count_exits(runs.bounds, runs.rows, runs.labels, padded, counts)
    return counts[1:]


@kernel
def _count_steps(
    labels: np.ndarray, border: np.ndarray, pixels: np.ndarray, width: int, out: np.ndarray
) -> None:
    offsets = -width, width, -1, 1, -width - 1, -width + 1, width - 1, width + 1
    for place in range(len(pixels)):
        pixel = pixels[place]
        label = labels[at(pixel)]
        if label:
            down = across = diagonal = 0
            for index in range(8):
                beside = at(pixel + offsets[index])
                joined = (labels[beside] == label) & border[beside]
                down += joined & (index < 2)
                across += joined & (2 <= index < 4)
                diagonal += joined & (index >= 4)
            for kind in range(3):
                out[at(label), kind] += _STEPS[at(down), at(across), at(diagonal), kind]


@kernel
def _count_exits(
    bounds: np.ndarray, rows: np.ndarray, labels: np.ndarray, padded: np.ndarray, out: np.ndarray
) -> None:
    """Count the voxels whose neighbour in each direction has another label."""
    for row in range(len(rows) - 1):
        (z, y), row_start = divmod(row, padded.shape[1] - 2), np.int64(bounds[rows[row]])
        for direction in range(len(_DIRECTIONS)):
            step = _DIRECTIONS[direction]
            beside = padded[z + 1 + step[0], y + 1 + step[1], 1 + step[2] :]
            for run in range(rows[row], rows[row + 1]):
                exits = 0
                for x in range(bounds[run] - row_start, bounds[run + 1] - row_start):
                    exits += beside[at(x)] != labels[run]
                out[at(labels[run]), direction] += exits


def perimeters(counts: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """`steps` is a pixel's height and width: one pair, or one for each region."""
    height, width = steps.T
    down, across, diagonal = counts.T
    return (down * height + across * width + diagonal * np.hypot(height, width)) / _SIXTHS


def surface_areas(counts: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Crofton's formula: twice the mean number of crossings by lines of unit density.

    Each direction stands for the part of the sphere that is nearest to it.
    """
    from scipy.spatial import SphericalVoronoi

    vectors = _DIRECTIONS * steps
    lengths = np.linalg.norm(vectors, axis=1)
    units = vectors / lengths[:, None]
    parts = SphericalVoronoi(np.concatenate([units, -units]), threshold=1e-12).calculate_areas()
    weights = parts[: len(units)] / (2 * np.pi)
    return np.asarray(4 * steps.prod() * counts @ (weights / lengths))
