"""The superpixels of the coarsest level, and their means, in one launch."""

import math
from typing import NamedTuple

import numpy as np

from wavecut.core.jit import formula, read_only
from wavecut.core.pyramid import ALL_VALID, Level
from wavecut.superpixel.cuda.merging import BUCKETS, Merging, merge, number_trees
from wavecut.superpixel.cuda.pieces import Frame, find_pieces, piece_graph
from wavecut.superpixel.cuda.pyramid import Stack
from wavecut.superpixel.cuda.refinement import means_of_image
from wavecut.superpixel.cuda.runtime import cupy
from wavecut.superpixel.cuda.threads import Group, ImageKernel, group_range, image_range
from wavecut.superpixel.driver import Schedule
from wavecut.superpixel.lattice import Lattice, lattice_on
from wavecut.superpixel.merging import Regions
from wavecut.superpixel.piece_graph import (
    POSITION,
    TUNING,
    Graph,
    Task,
    describe,
    limits_of,
    pack_means,
)
from wavecut.superpixel.refinement import CORNER_STEPS, Means

_NO_PIXELS = read_only(np.empty((0, 0, 3), np.uint8))


class _Space(NamedTuple):
    """Working space for each image, in a few arrays, with room for a piece at each framed pixel."""

    times: np.ndarray  #: those of `Frame`
    floats: np.ndarray  #: its gaps, and the regions' sizes
    links: np.ndarray  #: its parents and labels, and the regions' parents and numbers
    bids: np.ndarray
    totals: np.ndarray
    features: np.ndarray  #: the regions' means and extras
    pairs: np.ndarray
    costs: np.ndarray
    counts: np.ndarray  #: of the bids in each bucket, and then of the contacts


def divide(
    levels: list[Stack], metrics: np.ndarray, schedule: Schedule
) -> tuple[np.ndarray, Means]:
    """As `Stages.divide`, with a first axis of images."""
    stack, count, depth = levels[-1], schedule.count, len(levels) - 1
    (images, height, width, bands), area = stack.pixels.shape, stack.area
    level, finer = _level(stack, depth), _level(levels[-2:][0], max(depth - 1, 0))
    roughness, side = min(schedule.color_weight, 1.0), math.sqrt(schedule.area / count)
    task = Task(level, finer, metrics, roughness, area / count, side, TUNING)
    cells = round(count * height * width / area)  # They cover what is masked too.
    *rows, across = lattice_on(
        level._replace(pixels=_NO_PIXELS, valid=ALL_VALID), schedule.shape, cells
    )
    lattice, size = Lattice._make([*map(cupy.asarray, rows), across]), (height + 2) * (width + 2)
    space = _Space(
        cupy.empty((images, 5, size), np.uint8),
        cupy.empty((images, 3, size), np.float32),
        cupy.empty((images, 4, size), np.int32),
        cupy.empty((images, 2, size), np.int64),
        cupy.empty((images, size, bands - POSITION), np.float32),
        cupy.empty((images, size, bands + 3), np.float32),
        cupy.empty((images, 2 * size, 2), np.int32),
        cupy.empty((images, 2 * size), np.float32),
        cupy.empty((images, BUCKETS + 1), np.int32),
    )
    labels = cupy.empty((images, height, width), np.int32)
    colors = cupy.empty((images, bands // 3, count + 1), np.int32)
    corners, roughnesses = (
        cupy.empty((images, count + 1), kind) for kind in (np.int32, np.float32)
    )
    means = Means(colors, corners, roughnesses, CORNER_STEPS / side)
    _divide(images, size, task, lattice, space, labels, means)
    return labels, means


def _level(stack: Stack, depth: int) -> Level:
    """Whose pixels keep their first axis of images."""
    factor, scale = min(depth + 1, 2), 2**depth
    return Level(stack.shape, *stack, (float(scale),) * 2, (factor,) * 2, (scale,) * 2)


@formula
def _level_of(batch: Level, image: int) -> Level:
    shape, pixels, valid, spacing, factors, scale = batch
    return Level(shape, pixels[image], valid, spacing, factors, scale)


@formula
def _task_of(batch: Task, image: int) -> Task:
    level, finer, metrics, roughness, size, width, tuning = batch
    level_own, finer_own = _level_of(level, image), _level_of(finer, image)
    return Task(level_own, finer_own, metrics[image], roughness, size, width, tuning)


@ImageKernel
def _divide(
    group: Group, batch: Task, lattice: Lattice, space: _Space, labels: np.ndarray, means: Means
) -> None:
    (images, height, width, bands), count = batch.level.pixels.shape, means.colors.shape[2] - 1
    for image in image_range(images):
        task, counts = _task_of(batch, image), space.counts[image]
        times, floats, links = space.times[image], space.floats[image], space.links[image]
        frame = Frame(times[0], times[1:3], times[3:], floats[:2], links[0], links[1])
        rows = find_pieces(group, task, lattice, count, frame) + 1

        room = Graph(space.totals[image][:rows], space.pairs[image], space.costs[image])
        graph = piece_graph(group, task, lattice, frame, room, counts[BUCKETS:])
        features, sizes = space.features[image], floats[2]
        regions = Regions(features[:, :bands], features[:, bands:], sizes, sizes[:0])
        for label in group_range(rows):
            describe(task, graph.totals, label, regions)

        parents, numbers = links[2][:rows], links[3]
        state = Merging(graph, regions, limits_of(task), parents, space.bids[image], counts)
        merge(group, state, count)
        number_trees(group, parents, numbers)
        for label in group_range(rows):
            if parents[label] == label:
                own = means_of_image(means, image)
                pack_means(graph.totals[label], numbers[label], task.size, task.roughness, own)
        for index in group_range(height * width):
            y, x = divmod(index, width)
            labels[image, y, x] = numbers[frame.labels[(y + 1) * (width + 2) + x + 1]]
