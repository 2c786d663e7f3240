"""The pixels on the borders of regions, and those near them."""

import functools

import numpy as np

from wavecut.core.contingency import Tally, tally
from wavecut.core.jit import at, kernel, read_only

#: Dilating this many pixels at a time keeps them in the fastest cache.
_BLOCK = 8192


def contours(labels: np.ndarray, margin: int = 0) -> np.ndarray:
    """True where a pixel shares a side with another label, so on both sides of each border.

    The result has `margin` more pixels on every side, all false.
    """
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
            marks[x + 1] = (
                (own != row[x])
                | (own != row[x + 2])
                | (own != above[x + 1])
                | (own != below[x + 1])
            )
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


def border_strengths(labels: np.ndarray, strength: np.ndarray) -> tuple[Tally, np.ndarray]:
    """The borders between labels, and the mean strength along each, from 0 to 1."""
    volume = (-1, *labels.shape[-2:])
    entries = np.empty((labels.ndim * labels.size + 1, 3), np.int32)
    entries = entries[
        : _list_sides(
            read_only(labels).reshape(volume), read_only(strength).reshape(volume), entries
        )
    ]
    sums = tally(entries).totals
    entries[:, 2] = 1
    borders = tally(entries)
    return borders, sums / (255 * borders.totals)


@kernel
def _list_sides(labels: np.ndarray, strength: np.ndarray, out: np.ndarray) -> int:
    """Each pixel side between two regions, with the greater strength of its two pixels."""
    found, (depth, height, width) = 0, labels.shape
    for z, y in np.ndindex(depth, height):
        for v, u, shift in ((z, y, 1), (z, y + 1, 0), (z + 1, y, 0)):
            for x in range(width - shift if v < depth and u < height else 0):
                one, other = labels[z, y, x], labels[at(v), at(u), at(x + shift)]
                if one != other and one and other:
                    out[found, 0], out[found, 1] = min(one, other), max(one, other)
                    out[found, 2] = max(strength[z, y, x], strength[at(v), at(u), at(x + shift)])
                    found += 1
    return found
