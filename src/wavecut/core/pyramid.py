"""An image at sizes that halve, and the framed grid that holds the labels of each size.

A frame of zeros surrounds the pixels, so a kernel reaches every neighbour by adding a fixed
step, and treats the image's edge and its masked-out pixels alike: as label 0.
"""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple, TypeVar

import numpy as np
from numba.extending import register_jitable

from wavecut.core.image import Raster
from wavecut.core.jit import at, formula, kernel, read_only, routine
from wavecut.core.threads import share

Steps = tuple[int, ...]
Number = TypeVar("Number", int, float)

ALL_VALID = read_only(np.empty((0, 0), bool))


@register_jitable
def steps_of(shape: tuple[int, ...]) -> Steps:
    """The distance to the next pixel along each axis, in a frame."""
    if len(shape) == 2:
        return shape[1] + 2, 1
    return (shape[1] + 2) * (shape[2] + 2), shape[2] + 2, 1


@formula
def rows_per_slab(shape: tuple[int, ...]) -> int:
    """A slab is what lies at one place on the first axis: an image's row, or a volume's slice."""
    return shape[1] if len(shape) == 3 else 1


@formula
def in_3d(values: tuple[Number, ...], depth: Number) -> tuple[Number, Number, Number]:
    """With a value for the first of three axes, if an image has none."""
    return values[0] if len(values) == 3 else depth, values[-2], values[-1]


class Grid:
    """Where the pixels of an array of `shape` lie in its framed, flat copy."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape
        self.width = shape[-1]
        self.framed_shape = tuple(length + 2 for length in shape)
        self.size = math.prod(self.framed_shape)
        self.steps = steps_of(shape)
        rows = np.indices(shape[:-1]).reshape(len(shape) - 1, -1)
        #: The position of each row's first pixel.
        self.starts = self.locate(np.column_stack([*rows, np.zeros_like(rows[0])]))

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

    shape: tuple[int, ...]
    pixels: np.ndarray  #: uint8, (rows, width, bands)
    valid: np.ndarray  #: (rows, width), true where any full-size pixel is; empty if all are
    spacing: tuple[float, ...]
    factors: tuple[int, ...]  #: by how much each axis shrank from the level before: 1 or 2
    scale: tuple[int, ...]  #: and from the full size

    @property
    def grid(self) -> Grid:
        return grid_of(self.shape)

    @property
    def area(self) -> int:
        """The number of valid pixels."""
        return int(np.count_nonzero(self.valid)) if self.valid.size else math.prod(self.shape)

    @property
    def mask(self) -> np.ndarray | None:
        """`valid` in the grid's shape, or None if all pixels are."""
        return self.valid.reshape(self.shape) if self.valid.size else None


def full_size(raster: Raster) -> Level:
    """The level that a pyramid starts from."""
    width, ones = raster.shape[-1], (1,) * len(raster.shape)
    pixels = read_only(raster.pixels).reshape(-1, *raster.pixels.shape[-2:])
    valid = ALL_VALID if raster.valid is None else read_only(raster.valid).reshape(-1, width)
    return Level(raster.shape, pixels, valid, raster.spacing, ones, ones)


def pyramid(raster: Raster, fewest: float, threads: int) -> Iterator[Level]:
    """Levels from the full size down to the smallest that still has `fewest` valid pixels."""
    level = full_size(raster)
    while True:
        yield level
        shape, spacing, factors, scale = _halving(level.shape, level.spacing, level.scale)
        if shape == level.shape or math.prod(shape) < fewest:
            return
        level = Level(shape, *_shrink(level, shape, threads), spacing, factors, scale)
        if level.area < fewest:
            return


@functools.lru_cache(maxsize=32)
def _halving(
    shape: tuple[int, ...], spacing: tuple[float, ...], scale: tuple[int, ...]
) -> tuple[tuple[int, ...], tuple[float, ...], tuple[int, ...], tuple[int, ...]]:
    """Only the most finely sampled axes are halved, so pixels tend towards squares or cubes."""
    lengths, steps = np.array(shape), np.array(spacing)
    finest = steps.min(where=lengths > 1, initial=np.inf)
    factors = 1 + ((lengths > 1) & (steps < math.sqrt(2) * finest))
    return (
        tuple((-(-lengths // factors)).tolist()),
        tuple((steps * factors).tolist()),
        tuple(factors.tolist()),
        tuple((factors * scale).tolist()),
    )


def _shrink(level: Level, shape: tuple[int, ...], threads: int) -> tuple[np.ndarray, np.ndarray]:
    shrunk = np.empty((math.prod(shape[:-1]), shape[-1], level.pixels.shape[2]), np.uint8)
    valid = np.empty(shrunk.shape[:2] if level.valid.size else (0, 0), bool)

    def work(rows: slice) -> None:
        shrink_rows(level, shape, rows.start, rows.stop, shrunk, valid)

    share(work, len(shrunk), shape[-1], threads)
    return read_only(shrunk), read_only(valid)


@formula
def source_rows(fine: tuple[int, ...], coarse: tuple[int, ...], row: int) -> tuple[int, ...]:
    """The four rows that a shrunk row averages. They may repeat, and an image's last two always do."""
    (depth, height, _), (slices, rows, _) = in_3d(fine, 1), in_3d(coarse, 1)
    (z, y), by_z, by_y = divmod(row, rows), 1 + (slices < depth), 1 + (rows < height)
    near, far = z * by_z * height, (min(z * by_z + by_z, depth) - 1) * height
    top, bottom = y * by_y, min(y * by_y + by_y, height) - 1
    return near + top, near + bottom, far + top, far + bottom


@routine
def shrink_rows(
    fine: Level,
    shape: tuple[int, ...],
    first: int,
    stop: int,
    pixels: np.ndarray,
    valid: np.ndarray,
) -> None:
    """Fill rows `first..stop` of the level of this `shape`."""
    _, width, bands = fine.pixels.shape
    sums, means = np.empty((width + 1) * bands, np.uint16), np.empty(width * bands, np.uint8)
    flat, factor = fine.pixels.reshape(len(fine.pixels), width * bands), 1 + (shape[-1] < width)
    for row in range(first, stop):
        sources = source_rows(fine.shape, shape, row)
        _average(flat, sources, 2 * len(shape) - 2, factor, sums, means, pixels[row])
        if valid.size:
            _discount_masked(
                fine.valid, sources, 2 * len(shape) - 2, factor, sums, pixels[row], valid[row]
            )


@formula
def _average(
    fine: np.ndarray,
    sources: tuple[int, ...],
    depth: int,
    factor: int,
    sums: np.ndarray,
    means: np.ndarray,
    coarse: np.ndarray,
) -> None:
    """Of `depth` rows. Averaging at every column, then keeping half, vectorises for any bands."""
    length, (width, bands) = fine.shape[1], coarse.shape
    upper, lower, beside = fine[sources[0]], fine[sources[1]], sums[(factor - 1) * bands :]
    for index in range(length):
        sums[index] = upper[index] + lower[index]
    for index in range(length if depth == 4 else 0):
        sums[index] += fine[at(sources[2]), index] + fine[at(sources[3]), index]
    for band in range(bands):  # An odd width repeats its last pixel.
        sums[length + band] = sums[length - bands + band]
    for index in range(length):
        total = np.uint16(sums[index] + beside[index] + depth)
        means[index] = total >> 2 if depth == 2 else total >> 3
    if bands == 3 and factor == 2:  # With its strides known, a photo's loop is vectorised.
        kept = coarse.reshape(3 * width)
        for x in range(width):
            for band in range(3):
                kept[3 * x + band] = means[6 * x + band]
    else:
        for x in range(width):
            for band in range(bands):
                coarse[x, band] = means[at(x * factor * bands + band)]


@formula
def _discount_masked(
    fine: np.ndarray,
    sources: tuple[int, ...],
    depth: int,
    factor: int,
    counts: np.ndarray,
    coarse: np.ndarray,
    valid: np.ndarray,
) -> None:
    """Masked pixels are 0, so scaling an average up leaves the mean of the valid ones."""
    width, full = fine.shape[1], 2 * depth
    for x in range(width):
        counts[x] = 0
    for source in range(depth):
        for x in range(width):
            counts[x] += fine[at(sources[source]), x]
    counts[width] = counts[width - 1]
    for x in range(len(valid)):
        count = counts[at(x * factor)] + counts[at(x * factor + factor - 1)]
        valid[x] = count > 0
        if 0 < count < full:
            for band in range(coarse.shape[1]):
                coarse[x, band] = min(coarse[x, band] * full / count + 0.5, 255.0)
