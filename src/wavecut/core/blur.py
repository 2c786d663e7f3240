"""Gaussian blur for rasters; many times faster than SciPy's on bytes with interleaved bands."""

import math

import numpy as np

from wavecut.core.jit import at, kernel, read_only
from wavecut.core.threads import share

#: The kernel is cut off at this many deviations.
_TRUNCATE = 3


def gaussian_blur(values: np.ndarray, deviation: float, threads: int = 1) -> np.ndarray:
    """Blur (height, width, bands) uint8 or float32 values, repeating the edge pixels."""
    radius = math.ceil(_TRUNCATE * deviation)
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / max(deviation, 1e-9)) ** 2)
    taps = (taps / taps.sum()).astype(np.float32)
    height, width, bands = values.shape
    source, blurred = read_only(values).reshape(height, -1), np.empty(values.shape, values.dtype)
    rounding = np.float32(0.5 if values.dtype == np.uint8 else 0)

    def work(rows: slice) -> None:
        padded, total = np.empty((2, (width + 2 * radius) * bands), np.float32)
        out = blurred.reshape(height, -1)[rows]
        _blur(source, taps, bands, rounding, rows.start, padded, total, out)

    share(work, height, width, threads)
    return blurred


@kernel
def _blur(
    source: np.ndarray,
    taps: np.ndarray,
    bands: int,
    rounding: np.float32,
    first: int,
    padded: np.ndarray,
    total: np.ndarray,
    out: np.ndarray,
) -> None:
    radius, length = len(taps) // 2, source.shape[1]
    margin = radius * bands
    line = padded[margin:]
    for y in range(len(out)):
        padded[:], total[:] = 0, rounding
        for tap, weight in enumerate(taps):
            row = source[min(max(first + y + tap - radius, 0), len(source) - 1)]
            for index in range(length):
                line[index] += weight * np.float32(row[index])
        for index in range(margin):
            padded[index] = line[index % bands]
            line[length + index] = line[length - bands + index % bands]
        for tap, weight in enumerate(taps):
            for index in range(length):
                total[index] += weight * padded[at(tap * bands + index)]
        for index in range(length):
            out[y, index] = total[index]
