"""Boundary refinement: a border pixel joins the neighbouring region that suits it better.

A pixel moves only if its region stays connected without it, so the number of regions and
their connectivity never need repair. Rows that do not touch are refined independently, which
makes the result the same on any number of threads. A row's even columns move before its odd ones,
so a pixel's fate depends on nothing beyond `REACH`, and windows that overlap agree.

The region means are packed, so that one load looks one up: they are (groups, labels) words, each of
three bands in quarters of a grey level.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wavecut.core.formulas import Triple, list_flagged, new_flags, pick, root, squared_norm
from wavecut.core.jit import Whole, at, formula, kernel, routine
from wavecut.core.pyramid import Level, Steps, in_3d, rows_per_slab, steps_of
from wavecut.core.threads import share
from wavecut.features.color import Matrix, matrix_of, mixed
from wavecut.superpixel.connectivity import is_simple_point

#: Pixels move in four turns, by the parity of row and column, and each turn sees one pixel further.
REACH = 4
NO_EDGE_WEIGHTS, NO_PINS = np.empty(0, np.uint8), np.empty(0, np.int64)
#: Vector loops run over a whole number of these, so that they have no slow remainder.
_LANES = 16
#: A packed word has this many bits for each band, and this many steps to a grey level.
_BITS, _QUARTERS = 10, 4
_BAND = 2**_BITS - 1
#: A packed corner has this many steps to a superpixel's width. It wraps around, since only its offset
#: from a pixel of the region is needed.
CORNER_STEPS = 128
#: That of a region which is no cell.
NO_CORNER = -1
#: Corners that are fewer steps apart along an axis lie in one layer of cells.
_LEAST_APART = np.float32(0.4 * CORNER_STEPS)
#: Between the logarithms of two regions' roughness, if they are to count as alike.
_MOST_ROUGHER = np.float32(0.25)
#: Between two regions of one colour, being a pixel past their border outweighs this distance, up to 1.
_PULL = np.float32(8)


class Means(NamedTuple):
    """What refinement holds fixed for each label, packed."""

    colors: np.ndarray  #: (groups, labels)
    corners: np.ndarray  #: empty if borders are to follow colour alone
    roughness: np.ndarray  #: float32; as many as the corners
    unit: float  #: the corners' steps in a unit of `spacing`


def colors_alone(colors: np.ndarray) -> Means:
    return Means(colors, np.empty(0, np.int32), np.empty(0, np.float32), 1.0)


class Energy(NamedTuple):
    """What draws a pixel to a region: its mean, its corner, and its share of the neighbours."""

    metric: np.ndarray
    means: Means
    smoothness: float  #: the distance in features that one neighbour outweighs
    flat: float  #: between regions whose means are nearer than this, corners take over from colour
    pins: np.ndarray = NO_PINS  #: for each label, the flat index of a pixel that may not leave it
    #: Framed uint8; a neighbour counts as its weight times the pixel's.
    weights: np.ndarray = NO_EDGE_WEIGHTS
    origin: tuple[int, int] = (0, 0)  #: the first row and column, of the image that has the corners


def refine_boundaries(
    passes: Sequence[tuple[Level, Energy]], labels: np.ndarray, threads: int
) -> np.ndarray:
    """In each pass, every border pixel may move once. Its level is that of its labels, or the next finer.

    A thread takes its slabs through all the passes, with the margins that they depend on. Where
    margins overlap, threads write the same values.
    """
    results = [labels, *(np.empty(level.shape, np.int32) for level, _ in passes)]

    def work(pairs: slice) -> None:
        spans = [(2 * pairs.start, min(2 * pairs.stop, len(results[-1])))]
        for coarse, fine in zip(results[-2:0:-1], results[:1:-1], strict=True):
            shift, (first, stop) = int(len(coarse) < len(fine)), spans[0]
            first, stop = max(first - 2, 0) >> shift, (stop + 1 >> shift) + 1
            spans.insert(0, (first & ~1, min(stop + stop % 2, len(coarse))))
        for n, (level, energy) in enumerate(passes):
            refine_slabs(level, results[n], energy, *spans[n], results[n + 1])

    if passes:
        share(work, (len(results[-1]) + 1) // 2, 3 * results[-1][0].size, threads)
    return results[-1]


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
    wants_to_move: np.ndarray
    movers: np.ndarray  #: the columns of those that do, the even ones first
    odd_movers: np.ndarray
    to_own: np.ndarray  #: float32 squared distances
    to_other: np.ndarray
    between: np.ndarray  #: that of the two means
    leads: np.ndarray  #: see `lead_of`; in pixels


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
def squared_gaps(matrix: Matrix, bands: Whole, own: Whole, other: Whole) -> Triple:
    """From a group of packed bands to each of two packed means, and between those."""
    one, two = _gap(matrix, bands, own), _gap(matrix, bands, other)
    between = one[0] - two[0], one[1] - two[1], one[2] - two[2]
    return squared_norm(one), squared_norm(two), squared_norm(between)


@formula
def _gap(matrix: Matrix, bands: Whole, mean: Whole) -> Triple:
    pixel, quarters, quarter = unpack(bands), unpack(mean), np.float32(1 / _QUARTERS)
    gap = (
        pixel[0] - quarter * quarters[0],
        pixel[1] - quarter * quarters[1],
        pixel[2] - quarter * quarters[2],
    )
    return mixed(matrix, gap)


@formula
def _wrapped(offset: np.float32) -> np.float32:
    """CUDA has no `np.rint`. A float32 as large as this rounds a sum to whole periods."""
    large = np.float32(1.5 * 2 ** (23 + _BITS))
    return offset - (offset + large - large)


@formula
def lead_of(place: Triple, means: Means, own: Whole, other: Whole) -> np.float32:
    """How far a place is past the border between two cells, in steps; 0 if they are not alike.

    That lies across the first axis that parts them, where the later cell starts.
    """
    starts, ends, lead = unpack(means.corners[own]), unpack(means.corners[other]), np.float32(0)
    are_cells = min(means.corners[own], means.corners[other]) != NO_CORNER
    if not are_cells or abs(means.roughness[own] - means.roughness[other]) > _MOST_ROUGHER:
        return lead
    for axis in (2, 1, 0):
        apart = _wrapped(ends[axis] - starts[axis])
        past = _wrapped(place[axis] - starts[axis]) - max(apart, np.float32(0))
        if abs(apart) > _LEAST_APART:
            lead = past if apart > 0 else -past
    return lead


@formula
def flat_candidate(
    labels: np.ndarray,
    pixel: int,
    steps: Steps,
    place: Triple,
    metric: np.ndarray,
    means: Means,
    flat: float,
) -> tuple[Whole, np.float32]:
    """For a pixel whose `candidate_of` has its own region's colour: the candidate, and its `lead_of`.

    At a cell's corner, the neighbour on an earlier axis goes first if it has that colour too, and leads.
    """
    own, colors = at(labels[at(pixel)]), means.colors
    candidate, other = candidate_of(labels, pixel, steps), candidate_of(labels, pixel, steps[::-1])
    if other != candidate:
        lead, between = lead_of(place, means, own, at(other)), np.float32(0)
        for group in range(len(colors)):
            matrix, both = matrix_of(metric, group), colors[group]
            between += squared_gaps(matrix, np.int32(0), both[own], both[at(other)])[2]
        if lead > 0 and between < flat**2:
            return other, lead
    return candidate, lead_of(place, means, own, at(candidate))


@formula
def prefers_candidate(
    gaps: Triple, lead: np.float32, support: np.float32, steepness: np.float32
) -> np.bool:
    """Whether `distance - support` is less for the candidate, given the `squared_gaps`.

    As the two means come together, its `lead_of` in pixels takes the distance's
    place. `steepness` is one over the squared distance of the means at which that begins.
    """
    one, contrast = np.float32(1), min(gaps[2] * steepness, np.float32(1))
    pull = min(max(_PULL * lead, -one), one)
    return contrast * (root(gaps[1]) - root(gaps[0])) < support + (one - contrast) * pull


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
    for x in range(row.flags.size):
        row.flags[x] = row.candidates[x] != 0
    return list_flagged(row.flags, 0, row.columns, 0)


@formula
def _measure(row: _Row, found: int, labels: np.ndarray, pixels: np.ndarray, energy: Energy) -> None:
    """Look-ups have a loop of their own, because LLVM vectorises arithmetic only without them."""
    lanes, between = _in_lanes(found), np.float32(0 if energy.means.corners.size else np.inf)
    for index in range(lanes):
        row.to_own[index], row.to_other[index], row.between[index] = 0, 0, between
    for group in range(pixels.shape[1] // 3):
        means, matrix = energy.means.colors[group], matrix_of(energy.metric, group)
        for index in range(found):
            x = at(np.uint32(row.columns[index]))
            row.listed_margins[index] = row.margins[x]
            row.own_means[index] = means[np.uint32(labels[x])]
            row.other_means[index] = means[np.uint32(row.candidates[x])]
            row.bands[index] = packed(
                pixels[x, 3 * group], pixels[x, 3 * group + 1], pixels[x, 3 * group + 2]
            )
        for index in range(lanes):
            gaps = squared_gaps(
                matrix, row.bands[index], row.own_means[index], row.other_means[index]
            )
            row.to_own[index] += gaps[0]
            row.to_other[index] += gaps[1]
            row.between[index] += gaps[2]


@formula
def _in_lanes(count: int) -> int:
    return (count + _LANES - 1) // _LANES * _LANES


@formula
def _locate(
    row: _Row,
    found: int,
    labels: np.ndarray,
    start: int,
    level: Level,
    z: int,
    y: int,
    energy: Energy,
) -> None:
    """Set the `leads` where they count, which in a photo is at few pixels."""
    (deep, high, wide), unit = in_3d(level.spacing, 0.0), energy.means.unit
    steps = steps_of(level.shape)
    flags = row.flags[: (found + 63) // 64 * 64]
    for index in range(flags.size):
        flags[index] = (row.between[index] < np.float32(energy.flat**2)) & (index < found)
    depth = np.float32((z + 0.5) * deep * unit)
    height = np.float32((energy.origin[0] + y + 0.5) * high * unit)
    step, left = np.float32(wide * unit), np.float32(energy.origin[1] + 0.5)
    per_step = np.float32(1 / (unit * min(level.spacing)))
    for turn in range(list_flagged(flags, 0, row.movers, 0)):
        listed = at(row.movers[turn])
        x = at(row.columns[listed])
        place = depth, height, (np.float32(row.columns[listed]) + left) * step
        row.candidates[x], lead = flat_candidate(
            labels,
            start + row.columns[listed],
            steps,
            place,
            energy.metric,
            energy.means,
            energy.flat,
        )
        row.leads[listed] = lead * per_step


@formula
def _decide(row: _Row, found: int, energy: Energy) -> None:
    smoothness, steepness = np.float32(energy.smoothness), np.float32(1 / energy.flat**2)
    for index in range(_in_lanes(found)):
        gaps = row.to_own[index], row.to_other[index], row.between[index]
        support = smoothness * np.float32(row.listed_margins[index])
        row.wants_to_move[index] = prefers_candidate(gaps, row.leads[index], support, steepness)


@formula
def _move(
    row: _Row,
    found: int,
    labels: np.ndarray,
    start: int,
    steps: Steps,
    pins: np.ndarray,
    first: int,
) -> None:
    """`first` is the flat index of the row's first pixel."""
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
        moves = is_simple_point(labels, pixel, steps, candidate)
        if pins.size:
            moves &= pins[at(own)] != first + columns[index]
        labels[at(pixel)] = pick(moves, candidate, own)


@formula
def _refine_slab(row: _Row, level: Level, slab: int, window: np.ndarray, energy: Energy) -> None:
    """`window` starts with the slab before. Each loop is free of branches, and hands the next only
    the pixels that are still in play.
    """
    steps, rows, width = steps_of(level.shape), rows_per_slab(level.shape), level.shape[-1]
    weights, evens = energy.weights[slab * steps[0] :], (rows + 1) // 2
    for turn in range(rows):
        y = 2 * turn if turn < evens else 2 * (turn - evens) + 1
        index, start = slab * rows + y, steps[0] + _row_start(level, y)
        found = _find_borders(row, window, start, width, steps, weights)
        _measure(row, found, window[start:], level.pixels[index], energy)
        _locate(row, found, window, start, level, slab, y if len(steps) == 3 else slab, energy)
        _decide(row, found, energy)
        _move(row, found, window, start, steps, energy.pins, index * width)


@formula
def _row_start(level: Level, y: int) -> int:
    """Within a framed slab."""
    return (y + len(level.shape) - 2) * (level.shape[-1] + 2) + 1


@formula
def _upsample_slab(level: Level, labels: np.ndarray, slab: int, out: np.ndarray) -> None:
    """0 outside the level, and where it is not valid."""
    rows, width, narrow = rows_per_slab(level.shape), level.shape[-1], labels.shape[-1]
    flat, fewer = labels.reshape(labels.size), rows_per_slab(labels.shape)
    for y in range(rows):
        target, own = (
            out[_row_start(level, y) :],
            (slab >> (len(labels) < level.shape[0])) * fewer + (y >> (fewer < rows)),
        )
        if not 0 <= slab < level.shape[0]:
            for x in range(width):
                target[x] = 0
            continue
        source = flat[own * narrow :]
        if narrow == width:
            for x in range(width):
                target[x] = source[x]
        else:
            for x in range(width // 2):
                target[2 * x] = target[2 * x + 1] = source[x]
            target[width - 1] = source[narrow - 1]
        for x in range(level.valid.shape[1]):
            target[x] *= level.valid[slab * rows + y, x]


@formula
def _store_slab(level: Level, framed: np.ndarray, slab: int, out: np.ndarray) -> None:
    rows, width = rows_per_slab(level.shape), level.shape[-1]
    for y in range(rows):
        source, target = (
            framed[_row_start(level, y) :],
            out.reshape(out.size)[(slab * rows + y) * width :],
        )
        for x in range(width):
            target[x] = source[x]


@formula
def _slide(
    row: _Row,
    level: Level,
    labels: np.ndarray,
    energy: Energy,
    first: int,
    stop: int,
    window: np.ndarray,
    out: np.ndarray,
) -> None:
    """The window holds an even slab, the two before it and the one after, and so stays in the cache.

    The even slab moves, and then the odd one before it, whose neighbours have now both moved.
    """
    size = window.size // 4
    for even in range(first - 2, stop + 1, 2):
        ahead = window[2 * size :]
        for index in range(2 * size):
            window[index] = ahead[index]
        for slab in range(even, even + 2):
            _upsample_slab(level, labels, slab, ahead[(slab - even) * size :])
        for slab in range(even, even - 2, -1):
            own = window[(slab - even + 1) * size :]
            if first <= slab < level.shape[0]:
                _refine_slab(row, level, slab, own, energy)
            if first <= slab < stop:
                _store_slab(level, own[size:], slab, out)


@routine
def refine_slabs(
    level: Level, labels: np.ndarray, energy: Energy, first: int, stop: int, out: np.ndarray
) -> None:
    """Fill slabs `first..stop` of `refine_boundaries`, of which `first` is even."""
    flags = new_flags(level.shape[-1])
    w, f = np.zeros((10, flags.size), np.int32), np.zeros((4, flags.size), np.float32)
    row = _Row(
        flags, w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], f[0], f[1], f[2], f[3]
    )
    window = np.zeros(4 * steps_of(level.shape)[0], np.int32)
    _slide(row, level, labels, energy, first, stop, window, out)


def packed_means(level: Level, labels: np.ndarray, count: int) -> np.ndarray:
    """The region means of framed labels."""
    totals = np.zeros((count + 1, level.pixels.shape[-1] + 1), np.int64)
    _add_up(level.pixels, labels, level.grid.starts, totals)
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
def packed_corner(z: float, y: float, x: float) -> Whole:
    """Of a place in superpixel widths."""
    return packed(
        int(z * CORNER_STEPS + 0.5) & _BAND,
        int(y * CORNER_STEPS + 0.5) & _BAND,
        int(x * CORNER_STEPS + 0.5) & _BAND,
    )


@formula
def pack_row(pixels: np.ndarray, group: int, out: np.ndarray) -> None:
    """One group's bands, of each pixel in a row."""
    flat, (width, bands) = pixels.reshape(pixels.size), pixels.shape
    if bands == 3:  # With its strides known, a photo's loop is vectorised.
        for x in range(width):
            out[x] = packed(flat[3 * x], flat[3 * x + 1], flat[3 * x + 2])
    else:
        for x in range(width):
            out[x] = packed(
                pixels[x, 3 * group], pixels[x, 3 * group + 1], pixels[x, 3 * group + 2]
            )


@formula
def unpack(word: Whole) -> Triple:
    return (
        np.float32(np.int32(word & _BAND)),
        np.float32(np.int32(word >> _BITS & _BAND)),
        np.float32(np.int32(word >> 2 * _BITS)),
    )
