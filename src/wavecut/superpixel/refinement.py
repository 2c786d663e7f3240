"""Boundary refinement: a border pixel joins the neighbouring region that suits it better.

A pixel moves only if its region stays connected without it, so the number of regions and
their connectivity never need repair. Rows that do not touch are refined independently, which
makes the result the same on any number of threads. A row's even columns move before its odd ones,
so a pixel's fate depends on nothing beyond `REACH`, and windows that overlap agree.

The region means are packed, so that one load looks one up: they are (groups, labels) words, each of
three bands in quarters of a grey level.
"""

import functools
from typing import NamedTuple

import numpy as np

from wavecut.core.formulas import Triple, list_flagged, new_flags, pick, root, squared_norm
from wavecut.core.jit import Whole, at, formula, kernel
from wavecut.core.pyramid import Grid, Level, Steps
from wavecut.core.threads import share, share_in_turn
from wavecut.features.color import Matrix, matrix_of, mixed
from wavecut.superpixel.connectivity import is_simple_point

#: Pixels move in four turns, by the parity of row and column, and each turn sees one pixel further.
REACH = 4
NO_EDGE_WEIGHTS = np.empty(0, np.uint8)
#: Vector loops run over a whole number of these, so that they have no slow remainder.
_LANES = 16
#: A packed word has this many bits for each band, and this many steps to a grey level.
_BITS, _QUARTERS = 10, 4
_BAND = 2**_BITS - 1


class Energy(NamedTuple):
    """What draws a pixel to a region: the region's mean, and its share of the neighbours."""

    metric: np.ndarray
    means: np.ndarray  #: packed
    smoothness: float  #: the distance in features that one neighbour outweighs
    pins: np.ndarray  #: for each label, the position of a pixel that may not leave it, or 0
    weights: (
        np.ndarray
    )  #: framed uint8 or empty; a neighbour counts as its weight times the pixel's


def refine_boundaries(level: Level, labels: np.ndarray, energy: Energy, threads: int) -> None:
    """Give each border pixel of the framed `labels` one chance to move."""
    grid = level.grid

    def work(rows: np.ndarray) -> None:
        scratch = (
            new_flags(grid.width),
            np.zeros((len(_Row._fields) - 1, grid.width + _LANES), np.int32),
        )
        _refine(level.pixels, labels, grid.starts, grid.steps, rows, *energy, *scratch)

    share_in_turn(work, grid.phases, grid.width, threads)


class _Row(NamedTuple):
    """Working space for one row. The first three are by column; the rest, by border pixel."""

    flags: np.ndarray
    candidates: np.ndarray
    margins: np.ndarray
    columns: np.ndarray
    listed_margins: np.ndarray
    bands: np.ndarray  #: a group of three, packed
    own_means: np.ndarray
    other_means: np.ndarray
    to_own: np.ndarray  #: float32 squared distances
    to_other: np.ndarray
    wants_to_move: np.ndarray
    movers: np.ndarray  #: the columns of those that do, the even ones first
    odd_movers: np.ndarray


@formula
def candidate_of(labels: np.ndarray, pixel: int, steps: Steps) -> Whole:
    """Another region beside the pixel, or 0. Nearly all border pixels have only one."""
    own, candidate = labels[at(pixel)], np.int32(0)
    for step in steps:
        for other in (labels[at(pixel + step)], labels[at(pixel - step)]):
            candidate = other if (other != own) & (other != 0) else candidate
    return candidate if own else np.int32(0)


@formula
def neighbour_margin(labels: np.ndarray, pixel: int, steps: Steps, candidate: Whole) -> Whole:
    """By how many neighbours the candidate leads: of 8 in the plane, and 2 more in a volume."""
    own, margin, down = labels[at(pixel)], np.int32(0), steps[-2]
    for step in (down - 1, down + 1) + steps:  # noqa: RUF005 (Numba cannot unpack it)
        for other in (labels[at(pixel + step)], labels[at(pixel - step)]):
            margin = np.int32(margin + (other == candidate) - (other == own))
    return margin


@formula
def _weighted_margin(
    labels: np.ndarray, weights: np.ndarray, pixel: int, steps: Steps, candidate: Whole
) -> Whole:
    """As `neighbour_margin`, but a neighbour across an edge counts for little."""
    own, margin, down = labels[at(pixel)], np.int32(0), steps[-2]
    for step in (down - 1, down + 1) + steps:  # noqa: RUF005
        for other in (at(pixel + step), at(pixel - step)):
            weight, label = weights[other], labels[other]
            margin = np.int32(margin + weight * (label == candidate) - weight * (label == own))
    return np.int32(margin * weights[at(pixel)])


@formula
def prefers_candidate(
    to_own: np.float32, to_other: np.float32, margin: Whole, smoothness: float
) -> np.bool:
    """Whether `distance - smoothness * neighbours` is less for the candidate."""
    return root(to_other) - root(to_own) < np.float32(smoothness) * np.float32(margin)


@formula
def _find_borders(
    row: _Row, labels: np.ndarray, start: int, width: int, steps: Steps, weights: np.ndarray
) -> int:
    for x in range(width):
        candidate = candidate_of(labels, start + x, steps)
        row.candidates[x], row.margins[x] = (
            candidate,
            neighbour_margin(labels, start + x, steps, candidate),
        )
    for x in range(width if weights.size else 0):
        row.margins[x] = _weighted_margin(labels, weights, start + x, steps, row.candidates[x])
    for x in range(width):
        row.flags[x] = row.candidates[x] != 0
    return list_flagged(row.flags, 0, row.columns, 0)


@formula
def _weigh(row: _Row, found: int, labels: np.ndarray, pixels: np.ndarray, energy: Energy) -> None:
    """Look-ups have a loop of their own, because LLVM vectorises arithmetic only without them."""
    lanes = (found + _LANES - 1) // _LANES * _LANES
    for index in range(lanes):
        row.to_own[index] = row.to_other[index] = 0
    for group in range(pixels.shape[1] // 3):
        means, matrix = energy.means[group], matrix_of(energy.metric, group)
        for index in range(found):
            x = at(np.uint32(row.columns[index]))
            row.listed_margins[index] = row.margins[x]
            row.own_means[index] = means[np.uint32(labels[x])]
            row.other_means[index] = means[np.uint32(row.candidates[x])]
            row.bands[index] = packed(
                pixels[x, 3 * group], pixels[x, 3 * group + 1], pixels[x, 3 * group + 2]
            )
        for index in range(lanes):
            row.to_own[index] += squared_gap(matrix, row.bands[index], row.own_means[index])
            row.to_other[index] += squared_gap(matrix, row.bands[index], row.other_means[index])
    for index in range(lanes):
        row.wants_to_move[index] = prefers_candidate(
            row.to_own[index], row.to_other[index], row.listed_margins[index], energy.smoothness
        )


@formula
def _move(
    row: _Row, found: int, labels: np.ndarray, start: int, steps: Steps, pins: np.ndarray
) -> None:
    evens, odds, columns, later = 0, 0, row.movers, row.odd_movers
    for index in range(found):
        x = columns[at(evens)] = later[at(odds)] = row.columns[index]
        evens += row.wants_to_move[index] & ~x
        odds += row.wants_to_move[index] & x
    for index in range(odds):
        columns[at(evens + index)] = later[index]
    for index in range(evens + odds):
        pixel, candidate = start + columns[index], row.candidates[at(columns[index])]
        own = labels[at(pixel)]
        moves = is_simple_point(labels, pixel, steps, candidate) & (pins[at(own)] != pixel)
        labels[at(pixel)] = pick(moves, candidate, own)


@kernel
def _refine(
    pixels: np.ndarray,
    labels: np.ndarray,
    starts: np.ndarray,
    steps: Steps,
    rows: np.ndarray,
    metric: np.ndarray,
    means: np.ndarray,
    smoothness: float,
    pins: np.ndarray,
    weights: np.ndarray,
    flags: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Each loop is free of branches, and hands the next only the pixels that are still in play."""
    energy, s = Energy(metric, means, smoothness, pins, weights), scratch
    to_own, to_other = s[7].view(np.float32), s[8].view(np.float32)
    row = _Row(
        flags, s[0], s[1], s[2], s[3], s[4], s[5], s[6], to_own, to_other, s[9], s[10], s[11]
    )
    for index in rows:
        start = starts[index]
        found = _find_borders(row, labels, start, pixels.shape[1], steps, weights)
        _weigh(row, found, labels[start:], pixels[index], energy)
        _move(row, found, labels, start, steps, pins)


def packed_means(level: Level, labels: np.ndarray, count: int) -> np.ndarray:
    """The region means of framed labels."""
    totals = np.zeros((count + 1, level.pixels.shape[-1] + 1), np.int64)
    _add_up(level.pixels, labels, level.grid.starts, totals)
    return pack_totals(totals)


def pack_totals(totals: np.ndarray) -> np.ndarray:
    """Region means from int64 rows of a label's sum in each band, and then its size."""
    means = np.empty((totals.shape[1] // 3, len(totals)), np.int32)
    _pack(totals, means)
    return means


def mean_features(means: np.ndarray, metric: np.ndarray) -> np.ndarray:
    """Each label's mean features."""
    bands = (means[..., None] >> _BITS * np.arange(3) & _BAND).astype(np.float32) / _QUARTERS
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
def _pack(totals: np.ndarray, means: np.ndarray) -> None:
    for group, label in np.ndindex(means.shape):
        means[group, label] = packed_mean(totals[label], group)


@formula
def packed(first: Whole, second: Whole, third: Whole) -> Whole:
    return np.int64(first) | np.int64(second) << _BITS | np.int64(third) << 2 * _BITS


@formula
def packed_mean(total: np.ndarray, group: int) -> Whole:
    """The packed word for one row of totals."""
    scale, band = _QUARTERS / max(total[total.size - 1], 1), 3 * group
    return packed(
        int(total[band] * scale + 0.5),
        int(total[band + 1] * scale + 0.5),
        int(total[band + 2] * scale + 0.5),
    )


@formula
def _unpack(word: Whole) -> Triple:
    return (
        np.float32(np.int32(word & _BAND)),
        np.float32(np.int32(word >> _BITS & _BAND)),
        np.float32(np.int32(word >> 2 * _BITS)),
    )


@formula
def squared_gap(matrix: Matrix, bands: Whole, mean: Whole) -> np.float32:
    """The squared distance between a group of packed bands and its packed mean."""
    pixel, quarters, quarter = _unpack(bands), _unpack(mean), np.float32(1 / _QUARTERS)
    gap = (
        pixel[0] - quarter * quarters[0],
        pixel[1] - quarter * quarters[1],
        pixel[2] - quarter * quarters[2],
    )
    return squared_norm(mixed(matrix, gap))


def upsample(labels: np.ndarray, coarse: Level, fine: Level, threads: int) -> np.ndarray:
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
