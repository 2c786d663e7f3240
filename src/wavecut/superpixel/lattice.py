"""The lattice of even cells that superpixels become where the image is flat.

Cells lie like bricks: in layers along the first axis, and in rows within a layer. A layer is as thick
as its count needs, so all cells have one size, for any count.
"""

import math
from typing import NamedTuple

import numpy as np

from wavecut.core.jit import formula, routine
from wavecut.core.pyramid import Level, in_3d

#: Seeds lie at most this many pixels apart along each axis.
PITCH = 4.5
#: A cell of fewer pixels has one row of seeds: two would make nearly each pixel a piece.
TINY_CELL = 9.3
#: With this many cells in a layer, one more or less can make up for a thickness of whole pixels.
_MANY = 3


class Lattice(NamedTuple):
    """What each of a level's rows crosses. Positions are in its pixels, of which the first spans 0..1."""

    corners: np.ndarray  #: (rows, 2): the depth and height at which the cells start
    counts: np.ndarray  #: how many cells share the width
    seeded: np.ndarray  #: whether the row has seeds
    width: float


@formula
def seeds_across(length: float, least: int) -> int:
    """How many a cell has along an axis."""
    return max(math.ceil(length / PITCH), least)


@formula
def _fill_layers(
    length: int, scale: int, count: int, wanted: float, room: int, least: int, out: Lattice
) -> None:
    """Share `count` cells among about `wanted` layers, each with `room` pixels across."""
    layers = min(max(round(wanted), -(-count // room), 1), length, count)
    after = 0
    for layer in range(1, layers + 1):
        edge = round(layer * length / layers) / length if count > _MANY * layers else layer / layers
        before, after = after, max(round(count * edge), after)
        low, high = length / scale * before / count, length / scale * after / count
        for index in range(int(low + 0.5), len(out.counts) if after > before else 0):
            if index >= int(high + 0.5) and after < count:
                break
            out.corners[index, 0], out.counts[index] = low, after - before
        seeds = seeds_across(high - low, least) if after > before else 0
        for seed in range(seeds):
            out.seeded[int(low + (seed + 0.5) / seeds * (high - low))] = True


@routine
def _blank(rows: int, width: float) -> Lattice:
    return Lattice(np.empty((rows, 2)), np.empty(rows, np.int64), np.zeros(rows, np.bool_), width)


@routine
def lattice_on(level: Level, shape: tuple[int, ...], count: int) -> Lattice:
    """`count` cells in an image whose full size is `shape`."""
    (depth, height, width), scales = in_3d(shape, 1), in_3d(level.scale, 1)
    slices, rows, _ = in_3d(level.shape, 1)
    steps = in_3d(level.spacing, 1.0)
    deep = depth * steps[0] / scales[0]
    high, wide = height * steps[1] / scales[1], width * steps[2] / scales[2]
    # An axis that is thinner than a cell leaves more room along the others.
    side = max((deep * high * wide / count) ** (1 / 3), math.sqrt(deep * max(high, wide) / count))
    least = 1 if slices * rows * level.shape[-1] < TINY_CELL * count else 2
    layers, own = _blank(slices, 0.0), _blank(rows, 0.0)
    lattice = _blank(slices * rows, width / scales[2])
    _fill_layers(depth, scales[0], count, deep / side, height * width, least, layers)
    for z in range(slices):
        cells = layers.counts[z]
        for y in range(rows):
            own.seeded[y] = False
        _fill_layers(height, scales[1], cells, math.sqrt(cells * high / wide), width, least, own)
        for y in range(rows):
            row = z * rows + y
            lattice.corners[row, 0], lattice.corners[row, 1] = (
                layers.corners[z, 0],
                own.corners[y, 0],
            )
            lattice.counts[row], lattice.seeded[row] = (
                own.counts[y],
                layers.seeded[z] & own.seeded[y],
            )
    return lattice


@formula
def cell_corner(lattice: Lattice, row: int, x: int) -> tuple[float, float, float]:
    """The first corner of the cell that a pixel lies in."""
    cells = lattice.counts[row]
    cell = min(int((x + 0.5) * cells / lattice.width), cells - 1)
    return lattice.corners[row, 0], lattice.corners[row, 1], cell * lattice.width / cells
