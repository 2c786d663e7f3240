"""The regions' means, packed so that settling looks one up with a single load.

A palette is (groups, labels) words, each three bands of 10 bits, in quarters.
"""

import numpy as np

from wavecut.base.jit import Whole, at, formula, kernel
from wavecut.cues.metric import Matrix, mixed
from wavecut.cues.pyramid import Level
from wavecut.cues.vectors import Triple, squared_norm


def palette_of(level: Level, labels: np.ndarray, count: int) -> np.ndarray:
    """The palette of framed labels."""
    totals = np.zeros((count + 1, level.pixels.shape[-1] + 1), np.int64)
    _add_up(level.pixels, labels, level.grid.starts, totals)
    return palette_from(totals)


def palette_from(totals: np.ndarray) -> np.ndarray:
    """The palette for int64 rows of a label's sum in each band, and then its size."""
    palette = np.empty((totals.shape[1] // 3, len(totals)), np.int32)
    _pack(totals, palette)
    return palette


def means_of(palette: np.ndarray, metric: np.ndarray) -> np.ndarray:
    """Each label's mean features."""
    bands = (palette[..., None] >> np.array([0, 10, 20], np.int32) & 1023).astype(np.float32) / 4
    return np.hstack(list(bands @ metric.mT))


@kernel
def _add_up(pixels: np.ndarray, labels: np.ndarray, starts: np.ndarray, totals: np.ndarray) -> None:
    _, width, bands = pixels.shape
    for first in range(0, bands, 3):
        for row, start in enumerate(starts):
            for x in range(width):
                total = totals[at(labels[at(start + x)])]
                for band in range(3):
                    total[at(first + band)] += pixels[row, x, at(first + band)]
                total[at(bands)] += first == 0


@kernel
def _pack(totals: np.ndarray, palette: np.ndarray) -> None:
    for group, label in np.ndindex(palette.shape):
        palette[group, label] = packed_mean(totals[label], group)


@formula
def packed(first: Whole, second: Whole, third: Whole) -> Whole:
    return np.int64(first) | np.int64(second) << 10 | np.int64(third) << 20


@formula
def packed_mean(total: np.ndarray, group: int) -> Whole:
    """A palette's word for one row of totals."""
    scale, band = 4 / max(total[total.size - 1], 1), 3 * group
    return packed(
        int(total[band] * scale + 0.5),
        int(total[band + 1] * scale + 0.5),
        int(total[band + 2] * scale + 0.5),
    )


@formula
def _unpack(word: Whole) -> Triple:
    return (
        np.float32(np.int32(word & 1023)),
        np.float32(np.int32(word >> 10 & 1023)),
        np.float32(np.int32(word >> 20)),
    )


@formula
def squared_gap(matrix: Matrix, bands: Whole, mean: Whole) -> np.float32:
    """The squared distance between a group of packed bands and its packed mean."""
    pixel, quarters, quarter = _unpack(bands), _unpack(mean), np.float32(0.25)
    gap = (
        pixel[0] - quarter * quarters[0],
        pixel[1] - quarter * quarters[1],
        pixel[2] - quarter * quarters[2],
    )
    return squared_norm(mixed(matrix, gap))
