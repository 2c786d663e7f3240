"""Settling borders: a border pixel joins the neighbouring region that suits it better.

A pixel moves only if its region stays connected without it, so the number of regions and
their connectivity never need repair. Rows that do not touch are settled independently, which
makes the result the same on any number of threads. A row's even columns move before its odd ones,
so a pixel's fate depends on nothing beyond `REACH`, and windows that overlap agree.
"""

from typing import NamedTuple

import numpy as np

from wavecut.base.flags import list_flagged, new_flags
from wavecut.base.grid import Steps
from wavecut.base.jit import Whole, at, formula, kernel, pick
from wavecut.base.threads import share_in_turn
from wavecut.cues.metric import matrix_of
from wavecut.cues.pyramid import Level
from wavecut.cues.vectors import root
from wavecut.partition.palette import packed, squared_gap

REACH = 4
NO_GATES = np.empty(0, np.uint8)
#: Vector loops run over a whole number of these, so that they have no slow remainder.
_LANES = 16


class Appeal(NamedTuple):
    """What draws a pixel to a region: the region's mean, and its share of the neighbours."""

    metric: np.ndarray
    palette: np.ndarray  #: see `palette_of`
    smoothness: float  #: the distance in features that one neighbour outweighs
    pins: np.ndarray  #: for each label, the position of a pixel that may not leave it, or 0
    gates: np.ndarray  #: framed uint8 or empty; a neighbour counts as its gate times the pixel's


def settle(level: Level, labels: np.ndarray, appeal: Appeal, threads: int) -> None:
    """Give each border pixel of the framed `labels` one chance to move."""
    grid = level.grid

    def work(rows: np.ndarray) -> None:
        scratch = (
            new_flags(grid.width),
            np.zeros((len(_Row._fields) - 1, grid.width + _LANES), np.int32),
        )
        _settle(level.pixels, labels, grid.starts, grid.steps, rows, *appeal, *scratch)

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
def rival_of(labels: np.ndarray, pixel: int, steps: Steps) -> Whole:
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
def _gated_lead(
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
def can_move(labels: np.ndarray, pixel: int, steps: Steps, rival: Whole) -> bool:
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
def prefers_rival(
    to_own: np.float32, to_rival: np.float32, lead: Whole, smoothness: float
) -> np.bool:
    """Whether `distance - smoothness * neighbours` is less for the rival."""
    return root(to_rival) - root(to_own) < np.float32(smoothness) * np.float32(lead)


@formula
def _find_borders(
    row: _Row, labels: np.ndarray, start: int, width: int, steps: Steps, gates: np.ndarray
) -> int:
    for x in range(width):
        rival = rival_of(labels, start + x, steps)
        row.rivals[x], row.leads[x] = rival, lead_of(labels, start + x, steps, rival)
    for x in range(width if gates.size else 0):
        row.leads[x] = _gated_lead(labels, gates, start + x, steps, row.rivals[x])
    for x in range(width):
        row.flags[x] = row.rivals[x] != 0
    return list_flagged(row.flags, 0, row.columns, 0)


@formula
def _weigh(row: _Row, found: int, labels: np.ndarray, pixels: np.ndarray, appeal: Appeal) -> None:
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
        row.margins[index] = prefers_rival(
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
        moves = can_move(labels, pixel, steps, rival) & (pins[at(own)] != pixel)
        labels[at(pixel)] = pick(moves, rival, own)


@kernel
def _settle(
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
    appeal, s = Appeal(metric, palette, smoothness, pins, gates), scratch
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
