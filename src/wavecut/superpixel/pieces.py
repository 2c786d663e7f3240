"""Pieces of a few pixels: each pixel joins the seed whose front arrives first.

A step takes longer the more its two pixels differ. The fronts have only a few pixels to go, so a few
rounds over all pixels at once replace a queue, and times fit in a byte. Every pixel may start a front of
its own, but late: that gives a piece to what the seeds' fronts are slow to enter, or cannot reach.

Arrays here are flat copies of some of a level's slabs, in a frame of pixels that are not valid.
"""

import math
from typing import NamedTuple

import numpy as np

from wavecut.core.formulas import list_flagged, new_flags, squared_norm
from wavecut.core.jit import Whole, at, formula, routine
from wavecut.core.pyramid import Level, Steps, rows_per_slab, steps_of
from wavecut.features.color import matrix_of, mixed
from wavecut.superpixel.lattice import Lattice, seeds_across
from wavecut.superpixel.refinement import pack_row, unpack

#: A front goes one pixel further in each. Flat cells need as many as lie between a seed and a corner.
ROUNDS = 5
#: No time or step is longer, so that their sum fits in a byte. It marks what is not valid.
NEVER = 127
#: A step into another cell takes this much longer, which outweighs the rounding of the seeds' places.
_FENCE = 2


class Timing(NamedTuple):
    """Times, in steps through a flat area."""

    gain: float  #: a step takes this much longer for each unit of squared distance
    early: int  #: when pixels whose coordinates are all even start a front
    middle: int  #: and those whose coordinates are all odd
    late: int  #: and the rest


class Pieces(NamedTuple):
    labels: np.ndarray
    roots: np.ndarray  #: the pixel where each label from 1 on started
    gaps: np.ndarray  #: (axes, pixels): the squared distance from each pixel to the next


@formula
def row_start(level: Level, row: int) -> int:
    """Where a row starts in the frame, counting from the first row that is in it."""
    if len(level.shape) == 2:
        return (row + 1) * (level.shape[-1] + 2) + 1
    slab, y = divmod(row, level.shape[1])
    return ((slab + 1) * (level.shape[1] + 2) + y + 1) * (level.shape[-1] + 2) + 1


@formula
def start_time(timing: Timing, z: int, y: int, x: int) -> int:
    """Of a pixel that is no seed. In an image, `z` is `y`."""
    odd = (z & 1) + (y & 1) + (x & 1)
    return timing.early if odd == 0 else timing.middle if odd == 3 else timing.late


@formula
def step_time(length: np.float32, gain: np.float32, gap: np.float32) -> np.uint8:
    return np.uint8(np.int32(min(length + gain * gap + np.float32(0.5), np.float32(NEVER))))


@formula
def start_seeds(lattice: Lattice, row: int, starts: np.ndarray) -> None:
    """Set the time of the row's seeds, if it has any."""
    if lattice.seeded[row]:
        seeds = lattice.counts[row] * seeds_across(lattice.width / lattice.counts[row], 2)
        pitch = lattice.width / seeds
        for seed in range(seeds):
            starts[at(int((seed + 0.5) * pitch))] = 0


@formula
def _set_starts(
    level: Level, rows: range, lattice: Lattice, timing: Timing, out: np.ndarray
) -> None:
    width = level.shape[-1]
    for row in rows:
        (z, y), own = (
            divmod(row, rows_per_slab(level.shape)),
            out[row_start(level, row - rows.start) :],
        )
        y = y if len(level.shape) == 3 else z
        even, odd = np.uint8(start_time(timing, z, y, 0)), np.uint8(start_time(timing, z, y, 1))
        for x in range(width):
            own[x] = odd if x & 1 else even
        start_seeds(lattice, row, own)
        for x in range(level.valid.shape[1]):
            own[x] = own[x] if level.valid[row, x] else NEVER


@formula
def _measure_gaps(
    level: Level, rows: range, metric: np.ndarray, words: np.ndarray, gaps: np.ndarray
) -> None:
    steps = steps_of(level.shape)
    for group in range(len(metric)):
        matrix = matrix_of(metric, group)
        for row in rows:
            pack_row(level.pixels[row], group, words[row_start(level, row - rows.start) :])
        for axis in range(len(steps)):
            beside, total = words[steps[axis] :], gaps[axis]
            for pixel in range(beside.size):
                one, other = unpack(words[pixel]), unpack(beside[pixel])
                step = one[0] - other[0], one[1] - other[1], one[2] - other[2]
                total[pixel] += squared_norm(mixed(matrix, step))


@formula
def _time_steps(
    level: Level, gain: float, starts: np.ndarray, gaps: np.ndarray, out: np.ndarray
) -> None:
    steps = steps_of(level.shape)
    for axis in range(len(steps)):
        length, beside = np.float32(level.spacing[axis] / min(level.spacing)), starts[steps[axis] :]
        own, times = gaps[axis], out[axis]
        for pixel in range(beside.size):
            time = step_time(length, np.float32(gain), own[pixel])
            times[pixel] = np.uint8(NEVER) if max(starts[pixel], beside[pixel]) == NEVER else time


@formula
def fenced(time: np.uint8) -> np.uint8:
    """That of a step from one cell into the next."""
    return np.uint8(min(int(time) + _FENCE, NEVER))


@formula
def _fence_cells(level: Level, rows: range, lattice: Lattice, times: np.ndarray) -> None:
    width, last = level.shape[-1], len(level.shape) - 1
    for row in rows:
        start, cells = row_start(level, row - rows.start), lattice.counts[row]
        for axis in range(last):
            beyond, own = (
                row + (rows_per_slab(level.shape) if axis == 0 else 1),
                times[axis, start:],
            )
            column = axis + 2 - last
            if (
                beyond < rows.stop
                and lattice.corners[row, column] != lattice.corners[beyond, column]
            ):
                for x in range(width):
                    own[x] = fenced(own[x])
        for cell in range(1, min(cells, width)):
            pixel = at(start + math.ceil(cell * lattice.width / cells - 0.5) - 1)
            times[last, pixel] = fenced(times[last, pixel])


@formula
def _offers(
    arrival: np.ndarray, times: np.ndarray, pixel: int, axis: int, step: int
) -> tuple[np.uint8, np.uint8]:
    """When the fronts on the pixels before and after this one would reach it."""
    before, after = at(pixel - step), at(pixel + step)
    return (
        np.uint8(arrival[before] + times[axis, before]),
        np.uint8(arrival[after] + times[axis, at(pixel)]),
    )


@formula
def earliest(arrival: np.ndarray, times: np.ndarray, pixel: int, steps: Steps) -> np.uint8:
    """The pixel's arrival time after one more round."""
    best = arrival[at(pixel)]
    for axis in range(len(steps)):
        before, after = _offers(arrival, times, pixel, axis, steps[axis])
        best = min(best, before, after)
    return np.uint8(best)


@formula
def parent_of(
    starts: np.ndarray, arrival: np.ndarray, times: np.ndarray, pixel: int, steps: Steps
) -> Whole:
    """Where the pixel's front came from, or itself. That was reached sooner, so there is no cycle."""
    best, link = starts[at(pixel)], np.int32(0)
    for axis in range(len(steps) - 1, -1, -1):  # A tie stays in its row, and so in its cell.
        before, after = _offers(arrival, times, pixel, axis, steps[axis])
        step = np.int32(-steps[axis]) if before <= after else np.int32(steps[axis])
        link, best = step if min(before, after) < best else link, min(best, before, after)
    return pixel + link


@formula
def _advance(arrival: np.ndarray, times: np.ndarray, steps: Steps, out: np.ndarray) -> None:
    for index in range(arrival.size - 2 * steps[0]):
        out[at(index + steps[0])] = earliest(arrival, times, index + steps[0], steps)


@formula
def _link(
    starts: np.ndarray, arrival: np.ndarray, times: np.ndarray, steps: Steps, parents: np.ndarray
) -> None:
    for index in range(arrival.size - 2 * steps[0]):
        parents[at(index + steps[0])] = parent_of(starts, arrival, times, index + steps[0], steps)


@formula
def _list_roots(starts: np.ndarray, parents: np.ndarray, flags: np.ndarray, out: np.ndarray) -> int:
    for pixel in range(parents.size):
        flags[pixel] = (parents[pixel] == np.uint32(pixel)) & (starts[pixel] != NEVER)
    return list_flagged(flags, 0, out, 0)


@formula
def _label_trees(
    parents: np.ndarray, spare: np.ndarray, roots: np.ndarray, labels: np.ndarray
) -> None:
    """Doubling the links leaves few paths to follow, so the last loop's branch is well predicted."""
    for index in range(len(roots)):
        labels[at(roots[index])] = index + 1
    for pixel in range(parents.size):
        spare[pixel] = parents[parents[parents[pixel]]]
    for pixel in range(parents.size):
        root = spare[spare[pixel]]
        while parents[root] != root:
            root = parents[root]
        labels[pixel] = labels[root]


@routine
def find_pieces(
    level: Level, rows: range, metric: np.ndarray, lattice: Lattice, timing: Timing, least: int
) -> Pieces:
    """At least `least` of them, or one for each pixel, in the `rows` of some whole slabs."""
    steps = steps_of(level.shape)
    size = (len(rows) // rows_per_slab(level.shape) + 2) * steps[0]
    small = np.full((3 + len(steps), size), np.uint8(NEVER))
    starts, arrival, next_arrival, times = small[0], small[1], small[2], small[3:]
    labels, gaps = np.zeros(size, np.int32), np.zeros((len(steps), size), np.float32)
    parents, spare, roots = (
        np.zeros(size, np.uint32),
        np.zeros(size, np.uint32),
        np.empty(size, np.int32),
    )
    _set_starts(level, rows, lattice, timing, starts)
    _measure_gaps(level, rows, metric, spare.view(np.int32), gaps)
    _time_steps(level, timing.gain, starts, gaps, times)
    _fence_cells(level, rows, lattice, times)
    for turn in range(ROUNDS - 1):
        _advance(arrival if turn else starts, times, steps, next_arrival)
        arrival, next_arrival = next_arrival, arrival
    _link(starts, arrival, times, steps, parents)
    flags = new_flags(size)
    count = _list_roots(starts, parents, flags, roots)
    if count < least:
        for pixel in range(size):
            parents[pixel] = pixel
        count = _list_roots(starts, parents, flags, roots)
    _label_trees(parents, spare, roots[:count], labels)
    return Pieces(labels, roots[:count], gaps)


@formula
def is_new_contact(labels: np.ndarray, pixel: Whole, step: int, across: Steps) -> bool:
    """Whether a pixel and the next along `step` have two labels that no nearby contact stands for.

    `across` has the other axes' steps. A contact gives way to the one before it along the border, and
    at a corner, to the one with the shorter step.
    """
    own, other = labels[at(pixel)], labels[at(pixel + step)]
    is_new = (own != other) & (own != 0) & (other != 0)
    for side in across:
        before, beyond = labels[at(pixel - side)], labels[at(pixel + step - side)]
        turns = (before == other) | (beyond == own)
        turns |= (labels[at(pixel + side)] == other) | (labels[at(pixel + step + side)] == own)
        is_new &= ~((before == own) & (beyond == other) | turns & (side < step))
    return is_new
