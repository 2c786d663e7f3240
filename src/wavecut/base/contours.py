"""The pixels on the borders of regions."""

import numpy as np


def contours(labels: np.ndarray) -> np.ndarray:
    """True where a pixel shares a side with another label, so on both sides of each border."""
    marked = np.zeros(labels.shape, bool)
    for axis in range(labels.ndim):
        values, marks = labels.swapaxes(0, axis), marked.swapaxes(0, axis)
        differs = values[1:] != values[:-1]
        marks[1:] |= differs
        marks[:-1] |= differs
    return marked
