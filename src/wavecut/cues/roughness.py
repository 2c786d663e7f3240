"""The detail that halving an image loses: a cue to texture that costs almost nothing."""

import numpy as np

from wavecut.base.jit import Whole, at, formula, kernel
from wavecut.cues.pyramid import Level, source_rows


def log_roughness(levels: list[Level], labels: np.ndarray, count: int, floor: float) -> np.ndarray:
    """A column of `log(floor + mean step)` for the framed labels of the last level.

    It is 0 if that is the only level.
    """
    if len(levels) == 1:
        return np.zeros((count + 1, 1))
    finer, coarse = levels[-2:]
    sums = np.zeros((2, count + 1), np.int64)
    sources = source_rows(finer.grid.shape, coarse.factors)
    _add_steps(
        finer.pixels, finer.valid, sources, coarse.factors[-1], labels, coarse.grid.starts, sums
    )
    return np.log(sums[0] / np.maximum(sums[1], 1) + floor)[:, None]


@kernel
def _add_steps(
    pixels: np.ndarray,
    valid: np.ndarray,
    sources: np.ndarray,
    factor: int,
    labels: np.ndarray,
    starts: np.ndarray,
    sums: np.ndarray,
) -> None:
    width = pixels.shape[1]
    for row, start in enumerate(starts):
        top, bottom = at(sources[row, 0]), at(sources[row, -1])
        for x in range((width + factor - 1) // factor):
            left, right = at(x * factor), at(min(x * factor + factor, width) - 1)
            steps = diagonal_steps(pixels, valid, top, bottom, left, right)
            if steps >= 0:
                sums[0, at(labels[at(start + x)])] += steps
                sums[1, at(labels[at(start + x)])] += 2


@formula
def diagonal_steps(
    pixels: np.ndarray, valid: np.ndarray, top: Whole, bottom: Whole, left: Whole, right: Whole
) -> int:
    """The sum of a block's two, in the second band: a photo's green. -1 if any of it is masked."""
    if valid.size and not (
        valid[top, left] & valid[top, right] & valid[bottom, left] & valid[bottom, right]
    ):
        return -1
    falling = abs(np.int64(pixels[top, left, 1]) - np.int64(pixels[bottom, right, 1]))
    return int(falling + abs(np.int64(pixels[top, right, 1]) - np.int64(pixels[bottom, left, 1])))
