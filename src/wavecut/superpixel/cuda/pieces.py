"""An image's pieces and their graph, by the CPU's rules, with each loop shared among threads.

Arrays are flat and framed, as there. Their sums are of whole numbers that float32 holds exactly, so
their order does not matter.
"""

from typing import NamedTuple

import numpy as np

from wavecut.core.formulas import squared_norm
from wavecut.core.jit import formula
from wavecut.core.pyramid import Level
from wavecut.features.color import step_between
from wavecut.features.texture import mixed_difference
from wavecut.superpixel.cuda.runtime import cuda
from wavecut.superpixel.cuda.threads import Group, group_chunk, group_range, group_sums, wait_for
from wavecut.superpixel.lattice import Lattice, cell_corner
from wavecut.superpixel.piece_graph import ROUGHNESS, SIZE, Graph, Task, place_piece, timing_of
from wavecut.superpixel.pieces import (
    NEVER,
    ROUNDS,
    earliest,
    fenced,
    is_new_contact,
    parent_of,
    start_seeds,
    start_time,
    step_time,
)


class Frame(NamedTuple):
    """Working space, by pixel."""

    starts: np.ndarray
    arrivals: np.ndarray  #: one round's, and the next one's
    times: np.ndarray  #: of the steps down and across
    gaps: np.ndarray
    parents: np.ndarray
    labels: np.ndarray


@formula
def place_of(level: Level, pixel: int) -> tuple[int, int]:
    y, x = divmod(pixel, level.shape[1] + 2)
    return y - 1, x - 1


@formula
def _is_shown(level: Level, y: int, x: int) -> bool:
    inside = 0 <= y < level.shape[0] and 0 <= x < level.shape[1]
    return inside and (level.valid.size == 0 or level.valid[y, x])


@formula
def _set_times(group: Group, task: Task, lattice: Lattice, frame: Frame) -> None:
    level, timing = task.level, timing_of(task)
    for pixel in group_range(frame.starts.size):
        y, x = place_of(level, pixel)
        frame.starts[pixel] = start_time(timing, y, y, x)
    wait_for(group)
    for y in group_range(level.shape[0]):
        start_seeds(lattice, y, frame.starts[(y + 1) * (level.shape[1] + 2) + 1 :])
    wait_for(group)
    for pixel in group_range(frame.starts.size):
        y, x = place_of(level, pixel)
        if not _is_shown(level, y, x):
            frame.starts[pixel] = NEVER
        frame.arrivals[0, pixel] = frame.arrivals[1, pixel] = frame.starts[pixel]
        frame.parents[pixel], frame.labels[pixel] = pixel, 0
        for axis in range(2):
            beside, gap, time = (y + 1 - axis, x + axis), np.float32(0), np.uint8(NEVER)
            if frame.starts[pixel] != NEVER and _is_shown(level, beside[0], beside[1]):
                for bands in range(len(task.metric)):
                    gap += squared_norm(
                        step_between(level.pixels, y, x, beside, task.metric, bands)
                    )
                time = step_time(np.float32(1), np.float32(timing.gain), gap)
                corners = cell_corner(lattice, y, x), cell_corner(lattice, beside[0], beside[1])
                time = time if corners[0][1 + axis] == corners[1][1 + axis] else fenced(time)
            frame.gaps[axis, pixel], frame.times[axis, pixel] = gap, time
    wait_for(group)


@formula
def _is_root(frame: Frame, pixel: int) -> bool:
    return frame.parents[pixel] == pixel and frame.starts[pixel] != NEVER


@formula
def _number_roots(group: Group, frame: Frame) -> int:
    own = 0
    for pixel in group_chunk(frame.starts.size):
        own += 1 if _is_root(frame, pixel) else 0
    label, count = group_sums(group, own)
    for pixel in group_chunk(frame.starts.size):
        if _is_root(frame, pixel):
            frame.labels[pixel] = label = label + 1
    wait_for(group)
    return count


@formula
def find_pieces(group: Group, task: Task, lattice: Lattice, least: int, frame: Frame) -> int:
    """Fill in `frame`, and return the count: at least `least`, or one for each pixel."""
    starts, arrivals, times, _, parents, labels = frame
    steps = down, _ = task.level.shape[1] + 2, 1
    _set_times(group, task, lattice, frame)
    for turn in range(ROUNDS):
        arrival = arrivals[turn % 2]
        for index in group_range(starts.size - 2 * down):
            pixel = index + down
            if turn < ROUNDS - 1:
                arrivals[1 - turn % 2, pixel] = earliest(arrival, times, pixel, steps)
            else:
                parents[pixel] = parent_of(starts, arrival, times, pixel, steps)
        wait_for(group)
    count = _number_roots(group, frame)
    if count < least:
        for pixel in group_chunk(starts.size):
            parents[pixel] = pixel
        count = _number_roots(group, frame)
    for pixel in group_range(starts.size):
        root = pixel
        while parents[root] != root:
            root = parents[root]
        if root != pixel:
            labels[pixel] = labels[root]
    wait_for(group)
    return count


@formula
def _add_pixel(task: Task, y: int, x: int, total: np.ndarray) -> None:
    pixels, finer, factor = task.level.pixels, task.finer, task.level.factors[0]
    top, left = y * factor, x * factor
    bottom, right = min(top + 1, finer.shape[0] - 1), min(left + 1, finer.shape[1] - 1)
    steps = mixed_difference(finer.pixels, finer.valid, top, bottom, left, right)
    for band in range(pixels.shape[2]):
        cuda.atomic.add(total, band, np.float32(pixels[y, x, band]))
    cuda.atomic.add(total, total.size + ROUGHNESS, np.float32(steps))
    cuda.atomic.add(total, total.size + SIZE, np.float32(1))


@formula
def piece_graph(
    group: Group, task: Task, lattice: Lattice, frame: Frame, out: Graph, found: np.ndarray
) -> Graph:
    """The part of `out` that is needed, which has a row of totals for each label. `found` counts pairs."""
    labels, down = frame.labels, task.level.shape[1] + 2
    for label in group_range(len(out.totals)):
        for column in range(out.totals.shape[1]):
            out.totals[label, column] = 0
    for _ in group_range(1):
        found[0] = 0
    wait_for(group)
    for pixel in group_range(labels.size):
        if labels[pixel]:
            y, x = place_of(task.level, pixel)
            _add_pixel(task, y, x, out.totals[labels[pixel]])
            for axis in range(2):
                step, across = (1, down) if axis else (down, 1)
                if is_new_contact(labels, pixel, step, (across,)):
                    pair = cuda.atomic.add(found, 0, 1)
                    out.pairs[pair, 0], out.pairs[pair, 1] = labels[pixel], labels[pixel + step]
                    out.costs[pair] = np.float32(task.tuning.edge_weight) * frame.gaps[axis, pixel]
    wait_for(group)
    for pixel in group_range(labels.size):
        if _is_root(frame, pixel):
            y, x = place_of(task.level, pixel)
            place_piece(task, cell_corner(lattice, y, x), out.totals[labels[pixel]])
    wait_for(group)
    return Graph(out.totals, out.pairs[: found[0]], out.costs[: found[0]])
