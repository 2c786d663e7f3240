"""The graph of an image's pieces, and merging them into its superpixels.

A piece's position is the first corner of the lattice cell that it started in. So in a flat area, the
pieces of a cell cost nothing to merge, and become that cell.
"""

import math
from typing import NamedTuple

import numpy as np

from wavecut.core.formulas import list_flagged, new_flags
from wavecut.core.jit import Whole, at, formula, routine
from wavecut.core.pyramid import Level, in_3d, rows_per_slab, source_rows, steps_of
from wavecut.features.color import matrix_of, mixed
from wavecut.features.texture import mixed_difference
from wavecut.superpixel.lattice import TINY_CELL, Lattice, cell_corner
from wavecut.superpixel.merging import Limits, Regions, merge_pairs
from wavecut.superpixel.pieces import Pieces, Timing, find_pieces, is_new_contact, row_start
from wavecut.superpixel.refinement import CORNER_STEPS, NO_CORNER, Means, packed_corner, packed_mean

#: The columns of `Graph.totals`, from the end: three of position, one of roughness, and the size.
POSITION, ROUGHNESS, SIZE = -5, -2, -1
#: One cell, rounded to the pixels of the coarsest level, has a size between these shares of the mean.
_CELL_SIZES = 0.4, 1.75


class Tuning(NamedTuple):
    """Set on BSDS500 train at several sizes, the train nuclei, aerial views and neurons, and generated
    scenes with dim parts and spots. `training/tune.py` searches the weights on BSDS500.
    """

    #: See `Timing`.
    gain: float = 300.0
    early: float = 40.0
    late: float = 126.0
    roomy: float = 68.0  #: the pixels of a cell whose seeds are not close
    #: What merging weighs beside colour: position, in superpixel widths; roughness; and the squared
    #: distance across the border.
    position_weight: float = 0.16
    roughness_weight: float = 0.55
    roughness_floor: float = 5.0
    edge_weight: float = 0.8
    #: See `Limits`. Sizes are shares of the mean superpixel.
    small: float = 0.2
    salient: float = 2.0
    large: float = 0.7
    smooth: float = 1.6  #: the mean `mixed_difference`, in grey levels
    penalty: float = 24.0


TUNING = Tuning()


class Task(NamedTuple):
    """An image whose coarsest level is to be divided."""

    level: Level
    finer: Level  #: the one before, or the same if there is none
    metric: np.ndarray
    roughness: float  #: scales `Tuning.roughness_weight`
    size: float  #: the mean pixels of `level` in a superpixel
    width: float  #: that of such a superpixel, in the unit of `spacing`
    tuning: Tuning


class Graph(NamedTuple):
    totals: np.ndarray  #: float32, for each label: sums over its pixels of each band, and see above
    pairs: np.ndarray  #: the labels that touch, some more than once
    costs: np.ndarray  #: what each pair adds to the squared distance of its regions


@formula
def timing_of(task: Task) -> Timing:
    """Other fronts start later where seeds lie close, and sooner in tiny cells, which have few seeds."""
    tuning = task.tuning
    delay = 0.5 if task.size < TINY_CELL else min(max(tuning.roomy / task.size, 1.0), 1.75)
    early = delay * tuning.early
    return Timing(tuning.gain, int(early), int(min(1.5 * early, tuning.late)), int(tuning.late))


@formula
def limits_of(task: Task) -> Limits:
    tuning = task.tuning
    return Limits(
        np.float32(tuning.small * task.size),
        np.float32(tuning.salient**2),
        np.float32(tuning.large * task.size),
        np.float32(
            tuning.roughness_weight
            * task.roughness
            * math.log(tuning.roughness_floor + tuning.smooth)
        ),
        np.float32(tuning.penalty),
    )


@formula
def _add_pixels(task: Task, rows: range, labels: np.ndarray, totals: np.ndarray) -> None:
    level, finer = task.level, task.finer
    (_, width, bands), wide, by_x = level.pixels.shape, finer.shape[-1], level.factors[-1]
    for row in rows:
        own, pixels = labels[row_start(level, row - rows.start) :], level.pixels[row]
        sources = source_rows(finer.shape, level.shape, row)
        # At full size a pixel has no finer ones, and its block takes in the next.
        top, bottom = (
            at(sources[0]),
            at(min(max(sources[-1], sources[0] + 1), len(finer.pixels) - 1)),
        )
        for x in range(width):
            total, left = totals[at(own[x])], x * by_x
            steps = mixed_difference(
                finer.pixels, finer.valid, top, bottom, at(left), at(min(left + 1, wide - 1))
            )
            for band in range(3):
                total[band] += np.float32(pixels[x, band])
            total[at(total.size + ROUGHNESS)] += np.float32(steps)
            total[at(total.size + SIZE)] += np.float32(1)
        for band in range(3, bands):
            for x in range(width):
                totals[at(own[x]), at(band)] += np.float32(pixels[x, at(band)])


@formula
def place_piece(task: Task, corner: tuple[float, float, float], total: np.ndarray) -> None:
    """Complete the sums over a piece's pixels, given the corner of its cell."""
    spacing, floor = in_3d(task.level.spacing, 0.0), np.float32(task.tuning.roughness_floor)
    for axis in range(3):
        total[POSITION + axis] = total[SIZE] * corner[axis] * (spacing[axis] / task.width)
    total[ROUGHNESS] = total[SIZE] * math.log(total[ROUGHNESS] / total[SIZE] + floor)


@formula
def _place_pieces(
    task: Task, rows: range, lattice: Lattice, roots: np.ndarray, totals: np.ndarray
) -> None:
    """Roots come in the order of their rows."""
    label = 1
    for row in rows:
        start = row_start(task.level, row - rows.start)
        while label <= len(roots) and roots[label - 1] < start + task.level.shape[-1]:
            place_piece(task, cell_corner(lattice, row, roots[label - 1] - start), totals[label])
            label += 1


@formula
def _flag_contacts(
    labels: np.ndarray, step: int, across: tuple[int, ...], margin: int, flags: np.ndarray
) -> None:
    for index in range(labels.size - 2 * margin):
        flags[at(index + margin)] = is_new_contact(labels, index + margin, step, across)


@routine
def _contacts(
    pieces: Pieces, steps: tuple[int, ...], weight: float
) -> tuple[np.ndarray, np.ndarray]:
    labels, _, gaps = pieces
    flags, places = new_flags(labels.size), np.empty(labels.size, np.int32)
    pairs, costs = np.empty((gaps.size, 2), np.int32), np.empty(gaps.size, np.float32)
    found, margin = 0, steps[0] + steps[1]
    for axis in range(len(steps)):
        _flag_contacts(labels, steps[0], steps[1:], margin, flags)
        for index in range(list_flagged(flags, 0, places, 0)):
            pixel, pair = at(places[index]), at(found)
            pairs[pair, 0], pairs[pair, 1] = labels[pixel], labels[at(places[index] + steps[0])]
            costs[pair], found = np.float32(weight) * gaps[axis, pixel], found + 1
        steps = steps[1:] + steps[:1]
    return pairs[:found], costs[:found]


@routine
def piece_graph(
    task: Task, lattice: Lattice, first: int, stop: int, least: int, out: np.ndarray
) -> Graph:
    """Divide slabs `first..stop` into at least `least` pieces, and label their pixels in `out`."""
    level, tuning = task.level, task.tuning
    rows = range(first * rows_per_slab(level.shape), stop * rows_per_slab(level.shape))
    pieces = find_pieces(level, rows, task.metric, lattice, timing_of(task), least)
    totals = np.zeros((len(pieces.roots) + 1, level.pixels.shape[2] - POSITION), np.float32)
    _add_pixels(task, rows, pieces.labels, totals)
    _place_pieces(task, rows, lattice, pieces.roots, totals)
    for row in rows:
        source, target = (
            pieces.labels[row_start(level, row - rows.start) :],
            out[row * level.shape[-1] :],
        )
        for x in range(level.shape[-1]):
            target[x] = source[x]
    return Graph(totals, *_contacts(pieces, steps_of(level.shape), tuning.edge_weight))


@formula
def describe(task: Task, totals: np.ndarray, label: int, regions: Regions) -> None:
    """Fill in a label's row of `regions`."""
    position, bands = np.float32(task.tuning.position_weight), regions.means.shape[1]
    roughness = np.float32(task.tuning.roughness_weight * task.roughness)
    total, extras = totals[label], regions.extras[label]
    regions.sizes[label] = size = total[at(total.size + SIZE)]
    share = np.float32(1) / max(size, np.float32(1))
    for group in range(bands // 3):
        band, mean = 3 * group, regions.means[label]
        sums = total[at(band)] * share, total[at(band + 1)] * share, total[at(band + 2)] * share
        mean[at(band)], mean[at(band + 1)], mean[at(band + 2)] = mixed(
            matrix_of(task.metric, group), sums
        )
    for axis in range(extras.size - 1):
        extras[axis] = position * share * total[at(total.size + SIZE - extras.size + axis)]
    extras[at(extras.size - 1)] = roughness * share * total[at(total.size + ROUGHNESS)]


@routine
def merged(task: Task, graph: Graph, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each label's new number once `count` are left, and their `Graph.totals`."""
    labels, columns = graph.totals.shape
    regions = Regions(
        np.empty((labels, columns + POSITION), np.float32),
        np.empty((labels, len(task.level.shape) + 1), np.float32),
        np.empty(labels, np.float32),
        np.zeros(labels, np.bool_),
    )
    for label in range(labels):
        describe(task, graph.totals, label, regions)
    numbers, history = merge_pairs(regions, graph.pairs, graph.costs, count, limits_of(task))
    totals = np.zeros((labels - len(history), columns), np.float32)
    _add_rows(graph.totals, numbers, totals)
    return numbers, totals


@formula
def _add_rows(rows: np.ndarray, numbers: np.ndarray, out: np.ndarray) -> None:
    for label in range(len(rows)):
        row, total = rows[label], out[at(numbers[label])]
        for column in range(3 - POSITION):  # All that a photo has, in a loop that is unrolled.
            total[column] += row[column]
        for column in range(3 - POSITION, row.size):
            total[at(column)] += row[at(column)]


@formula
def pack_means(total: np.ndarray, label: Whole, size: float, roughness: float, out: Means) -> None:
    """Fill in a label's `Means`, where the mean superpixel has this `size`; see `Task`."""
    for group in range(len(out.colors)):
        out.colors[group, label] = packed_mean(total, group)
    share = 1 / max(total[SIZE], 1)
    corner = packed_corner(
        total[POSITION] * share, total[POSITION + 1] * share, total[POSITION + 2] * share
    )
    out.corners[label] = (
        corner if _CELL_SIZES[0] < total[SIZE] / size < _CELL_SIZES[1] else NO_CORNER
    )
    out.roughness[label] = total[ROUGHNESS] * share * roughness


@routine
def means_of(totals: np.ndarray, size: float, width: float, roughness: float) -> Means:
    """For refinement, from `Graph.totals`. See `Task` for the rest."""
    labels, groups = len(totals), (totals.shape[1] + POSITION) // 3
    colors, corners = np.empty((groups, labels), np.int32), np.empty(labels, np.int32)
    means = Means(colors, corners, np.empty(labels, np.float32), CORNER_STEPS / width)
    for label in range(labels):
        pack_means(totals[label], label, size, roughness, means)
    return means
