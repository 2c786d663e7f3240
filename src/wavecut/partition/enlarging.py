"""Carrying labels from one level of a pyramid to the next finer one."""

import functools

import numpy as np

from wavecut.base.grid import Grid
from wavecut.base.jit import kernel
from wavecut.base.threads import share
from wavecut.cues.pyramid import Level


def enlarge(labels: np.ndarray, coarse: Level, fine: Level, threads: int) -> np.ndarray:
    """Framed labels for `fine`, from those for `coarse`; 0 where `fine` is not valid."""
    grid = fine.grid
    sources = _source_starts(coarse.grid, grid, coarse.factors)
    enlarged = np.zeros(grid.size, np.int32)

    def work(rows: slice) -> None:
        factor, valid = coarse.factors[-1], fine.valid[rows]
        _repeat(labels, sources[rows], factor, valid, grid.width, grid.starts[rows], enlarged)

    share(work, len(sources), grid.width, threads)
    return enlarged


@functools.lru_cache(maxsize=32)
def _source_starts(coarse: Grid, fine: Grid, factors: tuple[int, ...]) -> np.ndarray:
    picks = (np.arange(n) // factor for n, factor in zip(fine.shape[:-1], factors, strict=False))
    return coarse.starts.reshape(coarse.shape[:-1])[np.ix_(*picks)].ravel()


@kernel
def _repeat(
    labels: np.ndarray,
    sources: np.ndarray,
    factor: int,
    valid: np.ndarray,
    width: int,
    starts: np.ndarray,
    out: np.ndarray,
) -> None:
    for row, start in enumerate(starts):
        source, target = labels[sources[row] :], out[start : start + width]
        if factor == 1:
            for x in range(width):
                target[x] = source[x]
        else:
            for x in range(width // 2):
                target[2 * x] = target[2 * x + 1] = source[x]
            target[width - 1] = source[(width - 1) // 2]
        for x in range(valid.shape[1]):
            target[x] *= valid[row, x]
