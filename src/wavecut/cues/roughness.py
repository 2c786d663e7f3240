"""The detail that halving an image loses: a cue to texture that costs almost nothing."""

import numpy as np

from wavecut.base.jit import at, kernel
from wavecut.base.runs import Runs
from wavecut.cues.pyramid import Level, source_rows


def log_roughness(levels: list[Level], regions: Runs, floor: float) -> np.ndarray:
    """A column of `log(floor + mean step)` for regions on the last level; 0 if it is the only one."""
    if len(levels) == 1:
        return np.zeros((regions.highest + 1, 1))
    finer, coarse = levels[-2:]
    steps = np.empty((*coarse.pixels.shape[:2], 1), np.uint8)
    sources = source_rows(finer.grid.shape, coarse.factors)
    _diagonal_steps(finer.pixels, finer.valid, sources, coarse.factors[-1], steps)
    return np.log(regions.means(steps) + floor)


@kernel
def _diagonal_steps(
    pixels: np.ndarray, valid: np.ndarray, sources: np.ndarray, factor: int, out: np.ndarray
) -> None:
    """The second band stands for all: in a photo it is green."""
    for row in range(len(sources)):
        top, bottom = at(sources[row, 0]), at(sources[row, -1])
        for x in range(out.shape[1]):
            left, right = at(x * factor), at(min(x * factor + factor, pixels.shape[1]) - 1)
            falling = abs(np.int32(pixels[top, left, 1]) - np.int32(pixels[bottom, right, 1]))
            rising = abs(np.int32(pixels[top, right, 1]) - np.int32(pixels[bottom, left, 1]))
            if valid.size:
                falling *= valid[top, left] & valid[bottom, right]
                rising *= valid[top, right] & valid[bottom, left]
            out[row, x, 0] = (falling + rising + 1) >> 1
