"""SLIC (Achanta et al., 2012): k-means on colour and position, within a window around each centre."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wavecut.core.arrays import ImageLike
from wavecut.core.axes import ChannelAxis
from wavecut.core.checks import real_number
from wavecut.core.formulas import list_flagged, new_flags
from wavecut.core.image import Raster, as_raster, as_values
from wavecut.core.jit import at, formula, kernel
from wavecut.core.runs import Runs, runs_of
from wavecut.core.threads import share, thread_count
from wavecut.features.color import lab_of
from wavecut.superpixel.connectivity import absorb_strays
from wavecut.superpixel.seeds import (
    as_count,
    cell_width,
    lowest_gradient,
    spread_seeds,
)

ITERATIONS = 10
#: Windows are widened to a whole number of vectors, so that their loops have no slow remainder.
_LANES = 8
#: Colours are summed in whole steps of 1/16, so sums are exact and any threads agree on them.
_STEPS = 16
#: A centre is its z, y and x, and from this column on its colour. A row of sums has a size first.
_COLOUR = 3
_FAR = np.float32(np.inf)


class _Image(NamedTuple):
    """Rows with `_LANES` spare columns."""

    planes: np.ndarray  #: (rows, bands, width) CIELAB
    totals: np.ndarray  #: the same, as running sums along each row
    labels: np.ndarray  #: 0 where masked or out of reach
    nearest: np.ndarray  #: the squared distance to the best centre so far; negative where masked
    height: int


def slic_superpixels(raster: Raster, count: int, compactness: float, threads: int) -> Runs:
    """About `count` connected superpixels."""
    lab, shape = lab_of(raster.pixels, raster.color), raster.shape
    width, bands = lab.shape[-2:]
    seeds = lowest_gradient(
        spread_seeds(shape, raster.valid, raster.spacing, count), lab, raster.valid
    )
    centres = np.zeros((count + 1, _COLOUR + bands), np.float32)
    centres[1:, _COLOUR - len(shape) : _COLOUR] = seeds
    centres[1:, _COLOUR:] = lab[tuple(seeds.T)]
    extents = [length * step for length, step in zip(shape, raster.spacing, strict=True)]
    interval = cell_width(extents, count * math.prod(shape) / raster.area)
    steps = np.array((1.0, *raster.spacing)[-3:], np.float32)
    reaches, scales = np.maximum(interval / steps, 1), steps * (compactness / interval)
    image = _prepare(lab, raster.valid)
    parts: list[np.ndarray] = []

    def iterate(rows: slice) -> None:
        lines = np.empty((2, width + _LANES), np.float32)
        _assign(image, rows.start, rows.stop, centres, reaches, scales, lines)
        sums = np.zeros((count + 1, 1 + _COLOUR + bands), np.int64)
        flags, ends = new_flags(width + 1), np.empty(width + 1, np.uint32)
        _add_up(image, rows.start, rows.stop, flags, ends, sums)
        parts.append(sums)

    for _ in range(ITERATIONS):
        share(iterate, len(image.labels), 4 * width, threads)
        _move_centres(np.sum(parts, axis=0) if len(parts) > 1 else parts[0], centres)
        parts.clear()
    image.labels[image.nearest == _FAR] = count + 1  # No window covered these.
    return absorb_strays(
        runs_of(image.labels[:, :width].reshape(shape), count + 1), lab, raster.spacing
    )


def _prepare(lab: np.ndarray, valid: np.ndarray | None) -> _Image:
    rows = lab.reshape(-1, *lab.shape[-2:])
    count, width, bands = rows.shape
    planes = np.zeros((count, bands, width + _LANES), np.float32)
    totals = np.zeros(planes.shape, np.int32)
    _split_planes(rows, planes, totals)
    nearest = np.full((count, width + _LANES), -_FAR)
    nearest[:, :width] = (
        _FAR if valid is None else np.where(valid.reshape(count, width), _FAR, -_FAR)
    )
    return _Image(planes, totals, np.empty(nearest.shape, np.int32), nearest, lab.shape[-3])


@kernel
def _split_planes(rows: np.ndarray, planes: np.ndarray, totals: np.ndarray) -> None:
    for row, band in np.ndindex(len(rows), rows.shape[2]):
        total = 0
        for x in range(rows.shape[1]):
            planes[row, band, x] = rows[row, x, band]
            total += int(np.rint(rows[row, x, band] * np.float32(_STEPS)))
            totals[row, band, x + 1] = total


@formula
def _window(centre: np.float32, reach: np.float32, length: int) -> range:
    return range(max(math.ceil(centre - reach), 0), min(math.floor(centre + reach) + 1, length))


@kernel
def _assign(
    image: _Image,
    first: int,
    stop: int,
    centres: np.ndarray,
    reaches: np.ndarray,
    scales: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Give each pixel of rows `first..stop` to the nearest centre whose window covers it."""
    planes, _, labels, nearest, height = image
    across, extra = scratch[0], scratch[1]
    (reach_z, reach_y, reach_x), (scale_z, scale_y, scale_x) = reaches, scales
    for row in range(first, stop):
        for x in range(labels.shape[1]):
            nearest[row, x], labels[row, x] = math.copysign(_FAR, nearest[row, x]), 0
    for label in range(1, len(centres)):
        place, colour = centres[label, :_COLOUR], centres[label, _COLOUR:]
        (mean_z, mean_y, mean_x), (lightness, a, b) = place, colour[:3]
        columns = _window(mean_x, reach_x, labels.shape[1] - _LANES)
        left, lanes = columns.start, (len(columns) + _LANES - 1) // _LANES * _LANES
        for x in range(lanes):
            offset = (np.float32(left + x) - mean_x) * scale_x
            across[x] = offset**2 if x < len(columns) else _FAR
        for z in _window(mean_z, reach_z, len(labels) // height):
            for y in _window(mean_y, reach_y, height):
                line, base = at(z * height + y), across
                if not first <= z * height + y < stop:
                    continue
                deep, low = (np.float32(z) - mean_z) * scale_z, (np.float32(y) - mean_y) * scale_y
                down = deep**2 + low**2
                for band in range(3, planes.shape[1]):
                    for x in range(lanes):
                        gap = planes[line, at(band), at(left + x)] - colour[at(band)]
                        extra[x] = base[x] + gap**2
                    base = extra
                for x in range(lanes):
                    column = at(left + x)
                    gap_a, gap_b = planes[line, 1, column] - a, planes[line, 2, column] - b
                    distance = base[x] + down + (planes[line, 0, column] - lightness) ** 2
                    distance += gap_a**2 + gap_b**2
                    old = nearest[line, column]
                    # Labels come in order, so a maximum serves; a conditional store is far slower.
                    claim = np.int32(label * (distance < old))
                    labels[line, column] = max(claim, labels[line, column])
                    nearest[line, column] = min(old, distance)


@kernel
def _add_up(
    image: _Image, first: int, stop: int, flags: np.ndarray, ends: np.ndarray, sums: np.ndarray
) -> None:
    """Add each run to its label's size, twice its position, and its colour."""
    _, totals, labels, _, height = image
    width = labels.shape[1] - _LANES
    for row in range(first, stop):
        (z, y), own, running, start = divmod(row, height), labels[row], totals[row], at(0)
        for x in range(width):
            flags[x + 1] = own[x] != own[x + 1]
        for index in range(list_flagged(flags, 0, ends, 0)):
            end, total = at(ends[index]), sums[at(own[start])]
            size = np.int64(end - start)
            moments = 1, 2 * z, 2 * y, np.int64(start + end) - 1
            for column in range(len(moments)):
                total[column] += size * moments[column]
            for group in range(len(running) // 3):
                for band in range(3 * group, 3 * group + 3):
                    run = np.int32(running[at(band), end] - running[at(band), start])
                    total[at(1 + _COLOUR + band)] += run
            start = end


@kernel
def _move_centres(sums: np.ndarray, centres: np.ndarray) -> None:
    for label in range(1, len(centres)):
        for column in range(centres.shape[1] if sums[label, 0] else 0):
            centres[label, column] = (
                sums[label, column + 1] / sums[label, 0] / (2 if column < _COLOUR else _STEPS)
            )


def slic(
    image: ImageLike,
    n_segments: int | None = None,
    *,
    compactness: float = 10.0,
    mask: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    color: bool | None = None,
    value_range: ArrayLike | None = None,
    spacing: Sequence[float] | None = None,
    threads: int | None = None,
) -> NDArray[np.int32]:
    """SLIC as published: ten rounds of local k-means, after which stray pieces join a neighbour.

    Parameters
    ----------
    image, n_segments, mask, channel_axis, color, value_range, spacing, threads
        As for `superpixels`, except that a cluster may die out, so the count can differ a little.
    compactness : float
        The paper's m: the CIELAB distance that weighs as much as one grid interval.

    Returns
    -------
    labels : int32 array
        `1..K`, each connected, and 0 where masked.

    References
    ----------
    Achanta et al., "SLIC superpixels compared to state-of-the-art superpixel methods", 2012.

    Examples
    --------
    >>> import numpy as np, wavecut
    >>> int(wavecut.slic(np.zeros((60, 80)), 12).max())
    12
    """
    compactness, threads = real_number("compactness", compactness, 1e-3, 1e6), thread_count(threads)
    raster = as_raster(as_values(image, channel_axis, mask), color, value_range, spacing)
    return slic_superpixels(raster, as_count(n_segments, raster), compactness, threads).paint()
