"""Scanning labels for their borders: as a list of pixel sides, or as a map of contours."""

import functools
import math
from typing import NamedTuple

import numpy as np

from wavecut.core.contingency import Tally, tally
from wavecut.core.formulas import list_flagged, new_flags
from wavecut.core.jit import at, formula, kernel, read_only

#: Dilating this many pixels at a time keeps them in the fastest cache.
_BLOCK = 8192
#: Areas are tallied as whole numbers, of which the largest side has this many.
_AREA_STEPS = 32
#: From a pixel of a volume to the next one along each axis.
ACROSS, DOWN, BEHIND = STEPS = (0, 0, 1), (0, 1, 0), (1, 0, 0)


@formula
def flag_sides(
    labels: np.ndarray, z: int, y: int, step: tuple[int, int, int], out: np.ndarray
) -> int:
    """Flag the pixels of a row whose label differs a `step` on; return that step in flat positions."""
    (depth, height, width), (back, down, right) = labels.shape, step
    row, beside = labels[z, y], labels[min(z + back, depth - 1), min(y + down, height - 1), right:]
    out[width - 1] = 0
    for x in range(width - right):
        out[x] = row[x] != beside[x]
    return (back * height + down) * width + right


class Sides(NamedTuple):
    """The flat positions of the two pixels at each side where labels differ, row by row."""

    first: np.ndarray
    second: np.ndarray  #: the next pixel along one of the axes


def border_sides(labels: np.ndarray) -> Sides:
    """Label 0 counts as any other."""
    volume = read_only(labels).reshape(-1, *labels.shape[-2:])
    sides = Sides(*np.empty((2, labels.ndim * labels.size), np.uint32))
    found = _list_sides(volume.view(f"u{volume.itemsize}"), new_flags(labels.shape[-1]), sides)
    return Sides(sides.first[:found], sides.second[:found])


@kernel
def _list_sides(labels: np.ndarray, differs: np.ndarray, out: Sides) -> int:
    found, (depth, height, width) = 0, labels.shape
    for z, y in np.ndindex(depth, height):
        for axis in range(2 + (z + 1 < depth)):
            offset = flag_sides(labels, z, y, STEPS[axis], differs)
            start, found = found, list_flagged(differs, (z * height + y) * width, out.first, found)
            for side in range(start, found):
                out.second[at(side)] = out.first[at(side)] + offset
    return found


def border_areas(labels: np.ndarray, spacing: tuple[float, ...]) -> tuple[Tally, float]:
    """The borders between non-zero labels, with each side by its true area; and the unit of those.

    The unit is given in sides of a square or cube as large as a pixel.
    """
    areas = math.prod(spacing) ** (1 / len(spacing)) / np.array(spacing)
    unit = areas.max() / _AREA_STEPS
    first, second = border_sides(labels)
    strides = np.cumprod([1, *labels.shape[:0:-1]])
    axes = labels.ndim - strides.searchsorted(second - first, "right")
    one, other = labels.take(first), labels.take(second)
    amounts = np.rint(areas / unit).clip(1).astype(np.int32).take(axes)
    entries = np.column_stack([np.minimum(one, other), np.maximum(one, other), amounts])
    return tally(entries[entries[:, 0] > 0]), unit


def border_strengths(labels: np.ndarray, strength: np.ndarray) -> tuple[Tally, np.ndarray]:
    """The borders between non-zero labels, and the mean of uint8 `strength` along each, in 0..1."""
    sides = border_sides(labels)
    entries = np.empty((len(sides.first), 3), np.int32)
    found = _weigh_sides(read_only(labels).ravel(), read_only(strength).ravel(), sides, entries)
    sums = tally(entries[:found]).totals
    entries[:, -1] = 1
    borders = tally(entries[:found])
    return borders, sums / (255 * borders.totals)


@kernel
def _weigh_sides(labels: np.ndarray, strength: np.ndarray, sides: Sides, out: np.ndarray) -> int:
    """A side between two regions has the greater strength of its pixels."""
    found = 0
    for side in range(len(sides.first)):
        first, second = sides.first[side], sides.second[side]
        low, high = min(labels[first], labels[second]), max(labels[first], labels[second])
        entry = out[at(found)]
        entry[0], entry[1], entry[2] = low, high, max(strength[first], strength[second])
        found += low != 0
    return found


def contours(labels: np.ndarray, margin: int = 0, valid: np.ndarray | None = None) -> np.ndarray:
    """True where a pixel shares a side with another label, so on both sides of each border.

    The result has `margin` more pixels on every side, all false. Only a side between two `valid`
    pixels counts.
    """
    if valid is not None:
        sides, marked = np.array(border_sides(labels)), np.zeros(labels.shape, bool)
        marked.put(sides[:, valid.take(sides).all(axis=0)], True)
        return np.pad(marked, margin)
    volume = read_only(labels).reshape(-1, *labels.shape[-2:])
    marked = np.zeros([length + 2 * margin for length in labels.shape], bool)
    _mark(volume.view(f"u{volume.itemsize}"), margin, marked.reshape(-1, *marked.shape[-2:]))
    return marked


@kernel
def _mark(labels: np.ndarray, margin: int, out: np.ndarray) -> None:
    depth, height, width = labels.shape
    for z, y in np.ndindex(depth, height):
        row, marks = labels[z, y], out[z + (len(out) - depth) // 2, y + margin, margin:]
        above, below = labels[z, max(y - 1, 0)], labels[z, min(y + 1, height - 1)]
        before, behind = labels[max(z - 1, 0), y], labels[min(z + 1, depth - 1), y]
        for x in range(width - 2):
            own = row[x + 1]
            across = (own != row[x]) | (own != row[x + 2])
            marks[x + 1] = across | (own != above[x + 1]) | (own != below[x + 1])
        for x, beside in ((0, min(1, width - 1)), (width - 1, max(width - 2, 0))):
            marks[x] = (row[x] != row[beside]) | (row[x] != above[x]) | (row[x] != below[x])
        for x in range(width if depth > 1 else 0):
            marks[x] |= (row[x] != before[x]) | (row[x] != behind[x])


def near(padded: np.ndarray, radius: int) -> np.ndarray:
    """Dilate marks with a margin of `radius` by a disk or ball. The margin is left undefined."""
    reached = padded.copy()
    _dilate(padded.ravel(), _disk(padded.strides, radius), reached.ravel())
    return reached


@functools.lru_cache(maxsize=8)
def _disk(strides: tuple[int, ...], radius: int) -> np.ndarray:
    offsets = np.indices((2 * radius + 1,) * len(strides)).reshape(len(strides), -1).T - radius
    steps = offsets[(offsets**2).sum(axis=1) <= radius**2] @ strides
    return steps[steps > 0]


@kernel
def _dilate(marked: np.ndarray, steps: np.ndarray, out: np.ndarray) -> None:
    reach = steps[-1]
    for start in range(reach, marked.size - reach, _BLOCK):
        target = out[start : min(start + _BLOCK, marked.size - reach)]
        for step in steps:
            for index in range(target.size):
                target[index] |= marked[at(start + step + index)] | marked[at(start - step + index)]
