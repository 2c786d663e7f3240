"""SNcut's texture: local binary patterns, in nine bins (section 2.2)."""

import numpy as np

from wavecut.base.jit import at, kernel, read_only

BINS = 9


def pattern_histograms(lightness: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """For each label, the shares of its pixels that are brighter than 0, 1 ... 8 of their neighbours.

    Only pixels whose 3x3 lies in the superpixel count; one with no such pixel gets even shares.
    """
    counts = np.zeros((count + 1, BINS))
    _count(read_only(lightness), read_only(labels), np.empty(labels.shape[1], np.int32), counts)
    counts[~counts.any(axis=1)] = 1
    return counts / counts.sum(axis=1, keepdims=True)


@kernel
def _count(
    lightness: np.ndarray, labels: np.ndarray, cells: np.ndarray, counts: np.ndarray
) -> None:
    height, width = labels.shape
    flat = counts.reshape(counts.size)
    for y in range(height - 2):
        for x in range(width - 2):
            own, centre, darker, inside = labels[y + 1, x + 1], lightness[y + 1, x + 1], 0, True
            for down in range(3):
                for across in range(3):
                    darker += lightness[y + down, x + across] < centre
                    inside &= labels[y + down, x + across] == own
            cells[x] = own * inside * BINS + darker
        for x in range(width - 2):
            flat[at(cells[x])] += 1
