"""An image at sizes that halve, and the framed grid that holds the labels of each size.

A frame of zeros surrounds the pixels, so a kernel reaches every neighbour by adding a fixed
step, and treats the image's edge and its masked-out pixels alike: as label 0.
"""

import functools
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wavecut.core.image import Raster
from wavecut.core.jit import at, kernel, read_only
from wavecut.core.threads import share

Steps = tuple[int, ...]

_ALL_VALID = read_only(np.empty((0, 0), bool))


class Grid:
    """Where the pixels of an array of `shape` lie in its framed, flat copy."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape
        self.width = shape[-1]
        self.framed_shape = tuple(length + 2 for length in shape)
        self.size = math.prod(self.framed_shape)
        #: The distance to the next pixel along each axis.
        self.steps = tuple(math.prod(self.framed_shape[axis + 1 :]) for axis in range(len(shape)))
        rows = np.indices(shape[:-1]).reshape(len(shape) - 1, -1)
        #: The position of each row's first pixel.
        self.starts = self.locate(np.column_stack([*rows, np.zeros_like(rows[0])]))
        #: The rows in groups, such that no two rows of a group touch, even at a corner.
        self.phases = [
            np.flatnonzero(np.equal(rows.T % 2, parity).all(axis=1))
            for parity in itertools.product((0, 1), repeat=len(rows))
        ]

    def locate(self, points: np.ndarray) -> np.ndarray:
        """The flat positions of (N, ndim) points."""
        return (points + 1) @ np.array(self.steps)

    def inside(self, framed: np.ndarray) -> np.ndarray:
        """A view of the pixels of a framed array."""
        view = framed.reshape(self.framed_shape + framed.shape[1:])
        return view[(slice(1, -1),) * len(self.shape)]

    def frame(self, values: np.ndarray | float, dtype: type) -> np.ndarray:
        """A framed copy of `values`: a number, or an array that may have a last axis of bands."""
        framed: np.ndarray = np.zeros((self.size, *np.shape(values)[len(self.shape) :]), dtype)
        self.inside(framed)[...] = values
        return framed

    def unframe(self, labels: np.ndarray) -> np.ndarray:
        """The labels without their frame. It reuses their memory, which ends the framed array."""
        _close_up(labels, self.starts, self.width)
        return labels[: math.prod(self.shape)].reshape(self.shape)


grid_of = functools.lru_cache(maxsize=32)(Grid)


@kernel
def _close_up(labels: np.ndarray, starts: np.ndarray, width: int) -> None:
    for row, start in enumerate(starts):
        for x in range(width):
            labels[at(row * width + x)] = labels[at(start + x)]


class Level(NamedTuple):
    """One size of an image or a volume, as a stack of rows."""

    grid: Grid
    pixels: np.ndarray  #: uint8, (rows, width, bands)
    valid: np.ndarray  #: (rows, width), true where any full-size pixel is; empty if all are
    spacing: tuple[float, ...]
    factors: tuple[int, ...]  #: by how much each axis shrank from the level before: 1 or 2
    scale: tuple[int, ...]  #: and from the full size

    @property
    def area(self) -> int:
        """The number of valid pixels."""
        return int(np.count_nonzero(self.valid)) if self.valid.size else math.prod(self.grid.shape)

    @property
    def mask(self) -> np.ndarray | None:
        """`valid` in the grid's shape, or None if all pixels are."""
        return self.valid.reshape(self.grid.shape) if self.valid.size else None


def full_size(raster: Raster) -> Level:
    """The level that a pyramid starts from."""
    width, ones = raster.shape[-1], (1,) * len(raster.shape)
    pixels = read_only(raster.pixels).reshape(-1, *raster.pixels.shape[-2:])
    valid = _ALL_VALID if raster.valid is None else read_only(raster.valid).reshape(-1, width)
    return Level(grid_of(raster.shape), pixels, valid, raster.spacing, ones, ones)


def pyramid(raster: Raster, fewest: float, threads: int) -> Iterator[Level]:
    """Levels from the full size down to the smallest that still has `fewest` valid pixels."""
    level = full_size(raster)
    while True:
        yield level
        grid, spacing, factors, scale = _halving(level.grid, level.spacing, level.scale)
        if grid is level.grid or math.prod(grid.shape) < fewest:
            return
        level = Level(grid, *_shrink(level, grid, factors, threads), spacing, factors, scale)
        if level.area < fewest:
            return


@functools.lru_cache(maxsize=32)
def _halving(
    grid: Grid, spacing: tuple[float, ...], scale: tuple[int, ...]
) -> tuple[Grid, tuple[float, ...], tuple[int, ...], tuple[int, ...]]:
    """Only the most finely sampled axes are halved, so pixels tend towards squares or cubes."""
    shape, steps = np.array(grid.shape), np.array(spacing)
    finest = steps.min(where=shape > 1, initial=np.inf)
    factors = 1 + ((shape > 1) & (steps < math.sqrt(2) * finest))
    return (
        grid_of(tuple((-(-shape // factors)).tolist())) if factors.max() > 1 else grid,
        tuple((steps * factors).tolist()),
        tuple(factors.tolist()),
        tuple((factors * scale).tolist()),
    )


@functools.lru_cache(maxsize=32)
def source_rows(shape: tuple[int, ...], factors: tuple[int, ...]) -> np.ndarray:
    """For each shrunk row, the 2 rows (4 in a volume) that it averages; they may repeat."""
    rows = np.arange(math.prod(shape[:-1])).reshape(shape[:-1])
    picks = []
    for length, factor in zip(shape[:-1], factors, strict=False):
        first = np.arange(0, length, factor)
        picks.append((first, np.minimum(first + factor, length) - 1))
    return np.column_stack([rows[np.ix_(*pick)].ravel() for pick in itertools.product(*picks)])


def _shrink(
    level: Level, grid: Grid, factors: tuple[int, ...], threads: int
) -> tuple[np.ndarray, np.ndarray]:
    sources, factor = source_rows(level.grid.shape, factors), factors[-1]
    _, width, bands = level.pixels.shape
    fine = level.pixels.reshape(-1, width * bands)
    shrunk = np.empty((len(sources), grid.width, bands), np.uint8)
    valid = np.empty(shrunk.shape[:2] if level.valid.size else (0, 0), bool)

    def work(rows: slice) -> None:
        sums, means = np.empty((width + 1) * bands, np.uint16), np.empty(width * bands, np.uint8)
        _average(fine, sources[rows], factor, sums, means, shrunk[rows])
        if valid.size:
            _discount_masked(level.valid, sources[rows], factor, sums, shrunk[rows], valid[rows])

    share(work, len(sources), width, threads)
    return read_only(shrunk), read_only(valid)


@kernel
def _average(
    fine: np.ndarray,
    sources: np.ndarray,
    factor: int,
    sums: np.ndarray,
    means: np.ndarray,
    coarse: np.ndarray,
) -> None:
    """Averaging at every column, then keeping half, vectorises for any number of bands."""
    length, (_, width, bands) = fine.shape[1], coarse.shape
    depth, beside = sources.shape[1], sums[(factor - 1) * bands :]
    for row in range(len(sources)):
        upper, lower = fine[sources[row, 0]], fine[sources[row, 1]]
        for index in range(length):
            sums[index] = upper[index] + lower[index]
        for source in sources[row, 2:]:
            for index in range(length):
                sums[index] += fine[at(source), index]
        for band in range(bands):  # An odd width repeats its last pixel.
            sums[length + band] = sums[length - bands + band]
        for index in range(length):
            total = np.uint16(sums[index] + beside[index] + depth)
            means[index] = total >> 2 if depth == 2 else total >> 3
        if bands == 3 and factor == 2:  # With its strides known, a photo's loop is vectorised.
            kept = coarse[row].reshape(3 * width)
            for x in range(width):
                for band in range(3):
                    kept[3 * x + band] = means[6 * x + band]
        else:
            for x in range(width):
                for band in range(bands):
                    coarse[row, x, band] = means[at(x * factor * bands + band)]


@kernel
def _discount_masked(
    fine: np.ndarray,
    sources: np.ndarray,
    factor: int,
    counts: np.ndarray,
    coarse: np.ndarray,
    valid: np.ndarray,
) -> None:
    """Masked pixels are 0, so scaling an average up leaves the mean of the valid ones."""
    width, full = fine.shape[1], 2 * sources.shape[1]
    for row in range(len(sources)):
        counts[:width] = 0
        for source in sources[row]:
            for x in range(width):
                counts[x] += fine[at(source), x]
        counts[width] = counts[width - 1]
        for x in range(valid.shape[1]):
            count = counts[at(x * factor)] + counts[at(x * factor + factor - 1)]
            valid[row, x] = count > 0
            if 0 < count < full:
                for band in range(coarse.shape[2]):
                    coarse[row, x, band] = min(coarse[row, x, band] * full / count + 0.5, 255.0)
