"""Settling borders: a border pixel joins the neighbouring region that suits it better.

A pixel moves only if its region stays connected without it, so the number of regions and
their connectivity never need repair. Rows that do not touch are settled independently, which
makes the result the same on any number of threads. A row's even columns move before its odd ones,
so a pixel's fate depends on nothing beyond `REACH`, and windows that overlap agree.
"""

import functools
from typing import NamedTuple

import numpy as np

from wavecut.core.formulas import Triple, list_flagged, new_flags, pick, root, squared_norm
from wavecut.core.jit import Whole, at, formula, kernel
from wavecut.core.pyramid import Grid, Level, Steps
from wavecut.core.threads import share, share_in_turn
from wavecut.features.color import Matrix, matrix_of, mixed

REACH = 4
NO_EDGE_WEIGHTS = np.empty(0, np.uint8)
#: Vector loops run over a whole number of these, so that they have no slow remainder.
_LANES = 16


class Energy(NamedTuple):
    """What draws a pixel to a region: the region's mean, and its share of the neighbours."""

    metric: np.ndarray
    palette: np.ndarray  #: see `palette_of`
    smoothness: float  #: the distance in features that one neighbour outweighs
    pins: np.ndarray  #: for each label, the position of a pixel that may not leave it, or 0
    gates: np.ndarray  #: framed uint8 or empty; a neighbour counts as its gate times the pixel's


def refine_boundaries(level: Level, labels: np.ndarray, appeal: Energy, threads: int) -> None:
    """Give each border pixel of the framed `labels` one chance to move."""
    grid = level.grid

    def work(rows: np.ndarray) -> None:
        scratch = (
            new_flags(grid.width),
            np.zeros((len(_Row._fields) - 1, grid.width + _LANES), np.int32),
        )
        _refine(level.pixels, labels, grid.starts, grid.steps, rows, *appeal, *scratch)

    share_in_turn(work, grid.phases, grid.width, threads)


class _Row(NamedTuple):
    """Working space for one row. The first three are by column; the rest, by border pixel."""

    flags: np.ndarray
    rivals: np.ndarray
    leads: np.ndarray
    columns: np.ndarray
    margins: np.ndarray  #: the leads, and then whether the pixel would move
    bands: np.ndarray  #: a group of three, packed
    own_means: np.ndarray
    rival_means: np.ndarray
    to_own: np.ndarray  #: float32 squared distances
    to_rival: np.ndarray


@formula
def candidate_of(labels: np.ndarray, pixel: int, steps: Steps) -> Whole:
    """Another region beside the pixel, or 0. Nearly all border pixels have only one."""
    own, rival = labels[at(pixel)], np.int32(0)
    for step in steps:
        for other in (labels[at(pixel + step)], labels[at(pixel - step)]):
            rival = other if (other != own) & (other != 0) else rival
    return rival if own else np.int32(0)


@formula
def lead_of(labels: np.ndarray, pixel: int, steps: Steps, rival: Whole) -> Whole:
    """By how many neighbours the rival leads: of 8 in the plane, and 2 more in a volume."""
    own, lead, down = labels[at(pixel)], np.int32(0), steps[-2]
    for step in (down - 1, down + 1) + steps:  # noqa: RUF005 (Numba cannot unpack it)
        for other in (labels[at(pixel + step)], labels[at(pixel - step)]):
            lead = np.int32(lead + (other == rival) - (other == own))
    return lead


@formula
def _weighted_lead(
    labels: np.ndarray, gates: np.ndarray, pixel: int, steps: Steps, rival: Whole
) -> Whole:
    """As `lead_of`, but a neighbour across an edge counts for little."""
    own, lead, down = labels[at(pixel)], np.int32(0), steps[-2]
    for step in (down - 1, down + 1) + steps:  # noqa: RUF005
        for other in (at(pixel + step), at(pixel - step)):
            lead = np.int32(
                lead
                + gates[other] * (labels[other] == rival)
                - gates[other] * (labels[other] == own)
            )
    return np.int32(lead * gates[at(pixel)])


@formula
def is_simple_point(labels: np.ndarray, pixel: int, steps: Steps, rival: Whole) -> bool:
    """Whether the pixel touches `rival`, and its own neighbours stay joined around it.

    In the plane, its own 4-neighbours are one arc if they outnumber by one the corners that
    link them. In a volume, one above or below must also link to that arc.
    """
    own, down = labels[at(pixel)], steps[-2]
    ring = (-down, 1, down, -1, -down)
    arcs, touches = 0, False
    for side in range(4):
        here, beside = labels[at(pixel + ring[side])], labels[at(pixel + ring[side + 1])]
        corner = labels[at(pixel + ring[side] + ring[side + 1])]
        arcs += (here == own) & ((corner != own) | (beside != own))
        touches |= here == rival
    joined = arcs == 1
    if len(steps) == 3:
        for layer in (pixel - steps[0], pixel + steps[0]):
            linked = labels[at(layer)] != own
            for step in ring:
                linked |= (labels[at(pixel + step)] == own) & (labels[at(layer + step)] == own)
            joined &= linked
            touches |= labels[at(layer)] == rival
    return joined & touches


@formula
def prefers_candidate(
    to_own: np.float32, to_rival: np.float32, lead: Whole, smoothness: float
) -> np.bool:
    """Whether `distance - smoothness * neighbours` is less for the rival."""
    return root(to_rival) - root(to_own) < np.float32(smoothness) * np.float32(lead)


@formula
def _find_borders(
    row: _Row, labels: np.ndarray, start: int, width: int, steps: Steps, gates: np.ndarray
) -> int:
    for x in range(width):
        rival = candidate_of(labels, start + x, steps)
        row.rivals[x], row.leads[x] = rival, lead_of(labels, start + x, steps, rival)
    for x in range(width if gates.size else 0):
        row.leads[x] = _weighted_lead(labels, gates, start + x, steps, row.rivals[x])
    for x in range(width):
        row.flags[x] = row.rivals[x] != 0
    return list_flagged(row.flags, 0, row.columns, 0)


@formula
def _weigh(row: _Row, found: int, labels: np.ndarray, pixels: np.ndarray, appeal: Energy) -> None:
    """Look-ups have a loop of their own, because LLVM vectorises arithmetic only without them."""
    lanes = (found + _LANES - 1) // _LANES * _LANES
    for index in range(lanes):
        row.to_own[index] = row.to_rival[index] = 0
    for group in range(pixels.shape[1] // 3):
        palette, matrix = appeal.palette[group], matrix_of(appeal.metric, group)
        for index in range(found):
            x = at(np.uint32(row.columns[index]))
            row.margins[index] = row.leads[x]
            row.own_means[index] = palette[np.uint32(labels[x])]
            row.rival_means[index] = palette[np.uint32(row.rivals[x])]
            row.bands[index] = packed(
                pixels[x, 3 * group], pixels[x, 3 * group + 1], pixels[x, 3 * group + 2]
            )
        for index in range(lanes):
            row.to_own[index] += squared_gap(matrix, row.bands[index], row.own_means[index])
            row.to_rival[index] += squared_gap(matrix, row.bands[index], row.rival_means[index])
    for index in range(lanes):
        row.margins[index] = prefers_candidate(
            row.to_own[index], row.to_rival[index], row.margins[index], appeal.smoothness
        )


@formula
def _move(
    row: _Row, found: int, labels: np.ndarray, start: int, steps: Steps, pins: np.ndarray
) -> None:
    evens, odds, columns, later = 0, 0, row.bands, row.own_means
    for index in range(found):
        x = columns[at(evens)] = later[at(odds)] = row.columns[index]
        evens += row.margins[index] & ~x
        odds += row.margins[index] & x
    for index in range(odds):
        columns[at(evens + index)] = later[index]
    for index in range(evens + odds):
        pixel, rival = start + columns[index], row.rivals[at(columns[index])]
        own = labels[at(pixel)]
        moves = is_simple_point(labels, pixel, steps, rival) & (pins[at(own)] != pixel)
        labels[at(pixel)] = pick(moves, rival, own)


@kernel
def _refine(
    pixels: np.ndarray,
    labels: np.ndarray,
    starts: np.ndarray,
    steps: Steps,
    rows: np.ndarray,
    metric: np.ndarray,
    palette: np.ndarray,
    smoothness: float,
    pins: np.ndarray,
    gates: np.ndarray,
    flags: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Each loop is free of branches, and hands the next only the pixels that are still in play."""
    appeal, s = Energy(metric, palette, smoothness, pins, gates), scratch
    row = _Row(
        flags,
        s[0],
        s[1],
        s[2],
        s[3],
        s[4],
        s[5],
        s[6],
        s[7].view(np.float32),
        s[8].view(np.float32),
    )
    for index in rows:
        start = starts[index]
        found = _find_borders(row, labels, start, pixels.shape[1], steps, gates)
        _weigh(row, found, labels[start:], pixels[index], appeal)
        _move(row, found, labels, start, steps, pins)


def packed_means(level: Level, labels: np.ndarray, count: int) -> np.ndarray:
    """The palette of framed labels."""
    totals = np.zeros((count + 1, level.pixels.shape[-1] + 1), np.int64)
    _add_up(level.pixels, labels, level.grid.starts, totals)
    return pack_totals(totals)


def pack_totals(totals: np.ndarray) -> np.ndarray:
    """The palette for int64 rows of a label's sum in each band, and then its size."""
    palette = np.empty((totals.shape[1] // 3, len(totals)), np.int32)
    _pack(totals, palette)
    return palette


def mean_features(palette: np.ndarray, metric: np.ndarray) -> np.ndarray:
    """Each label's mean features."""
    bands = (palette[..., None] >> np.array([0, 10, 20], np.int32) & 1023).astype(np.float32) / 4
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
def _pack(totals: np.ndarray, palette: np.ndarray) -> None:
    for group, label in np.ndindex(palette.shape):
        palette[group, label] = packed_mean(totals[label], group)


@formula
def packed(first: Whole, second: Whole, third: Whole) -> Whole:
    return np.int64(first) | np.int64(second) << 10 | np.int64(third) << 20


@formula
def packed_mean(total: np.ndarray, group: int) -> Whole:
    """A palette's word for one row of totals."""
    scale, band = 4 / max(total[total.size - 1], 1), 3 * group
    return packed(
        int(total[band] * scale + 0.5),
        int(total[band + 1] * scale + 0.5),
        int(total[band + 2] * scale + 0.5),
    )


@formula
def _unpack(word: Whole) -> Triple:
    return (
        np.float32(np.int32(word & 1023)),
        np.float32(np.int32(word >> 10 & 1023)),
        np.float32(np.int32(word >> 20)),
    )


@formula
def squared_gap(matrix: Matrix, bands: Whole, mean: Whole) -> np.float32:
    """The squared distance between a group of packed bands and its packed mean."""
    pixel, quarters, quarter = _unpack(bands), _unpack(mean), np.float32(0.25)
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
