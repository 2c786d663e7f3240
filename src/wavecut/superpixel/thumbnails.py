"""The default superpixels of small images in one kernel, since Python between stages would take longer."""

import functools
import math
from typing import NamedTuple

import numpy as np

from wavecut.core.jit import read_only, routine
from wavecut.core.pyramid import ALL_VALID, Level, shrink_rows
from wavecut.features import color as colors
from wavecut.features.color import axes_for, fitted, sample_stride
from wavecut.superpixel import driver, piece_graph
from wavecut.superpixel.driver import Schedule
from wavecut.superpixel.lattice import lattice_on
from wavecut.superpixel.piece_graph import Task, Tuning
from wavecut.superpixel.refinement import Energy, refine_slabs
from wavecut.superpixel.strips import divide_whole, strip_count

#: The most pixels of an image that a second thread gains less than handing it work costs.
THUMBNAIL = 100_000


class _Plan(NamedTuple):
    """What `Schedule` decides."""

    n_segments: int
    halvings: int
    color_weight: float


@functools.lru_cache(maxsize=256)
def plan_for(shape: tuple[int, ...], count: int, weight: float) -> _Plan | None:
    """None unless `divide_thumbnails` takes images of this shape."""
    if len(shape) != 2:
        return None
    schedule, halvings = Schedule(shape, math.prod(shape), count, None, weight), 0
    while math.prod(half := tuple((length + 1) // 2 for length in shape)) >= schedule.fewest_pixels:
        if min(shape) == 1:
            return None
        shape, halvings = half, halvings + 1
    return _Plan(count, halvings, schedule.color_weight) if strip_count(shape) == 1 else None


def divide_thumbnails(images: np.ndarray, color: bool, plan: _Plan, out: np.ndarray) -> None:
    """As `multiscale_superpixels` on each of (images, height, width, bands) pixels, with no mask."""
    axes = axes_for(images.shape[-1] // 3, color)
    constants = colors.VARIANCE_FLOOR, driver.SMOOTHNESS, driver.COARSE_SMOOTHNESS, driver.FLAT
    _divide_each(
        read_only(images), ALL_VALID, axes, plan[:], tuple(piece_graph.TUNING), constants, out
    )


@routine
def _divide_each(
    images: np.ndarray,
    valid: np.ndarray,
    axes: np.ndarray,
    plan: tuple[int, int, float],
    tuned: tuple[float, ...],
    constants: tuple[float, float, float, float],
    out: np.ndarray,
) -> None:
    """The stages of `coarse_to_fine`. `valid` is empty. Plain tuples are quicker to pass."""
    tuning = Tuning(*tuned)
    (count, halvings, weight), (floor, smoothness, coarse_smoothness, flat) = plan, constants
    shape, no_pins, no_weights = images.shape[1:3], np.empty(0, np.int64), np.empty(0, np.uint8)
    first = min(halvings, 0)  # A literal 0 would have its callees compiled again.
    for image in range(len(images)):
        levels = [Level(shape, images[image], valid, (1.0, 1.0), (1, 1), (1, 1))]
        for _ in range(halvings):
            levels.append(_halved(levels[-1]))
        level, finer = levels[-1], levels[max(halvings - 1, 0)]
        area = level.shape[0] * level.shape[1]
        metric = fitted(level.pixels, valid, sample_stride(area), axes, weight, floor)
        width = math.sqrt(shape[0] * shape[1] / count)
        task = Task(level, finer, metric, min(weight, 1.0), area / count, width, tuning)
        labels = np.empty(level.shape, np.int32)
        means = divide_whole(task, lattice_on(level, shape, count), count, labels.reshape(area))
        for depth in range(halvings, -1, -1):
            level, coarser = levels[depth], labels
            labels = np.empty(level.shape, np.int32) if depth else out[image]
            energy = Energy(
                metric,
                means,
                coarse_smoothness if depth else smoothness,
                flat,
                no_pins,
                no_weights,
                (0, 0),
            )
            refine_slabs(level, coarser, energy, first, len(labels), labels)


@routine
def _halved(level: Level) -> Level:
    shape, scale = ((level.shape[0] + 1) // 2, (level.shape[1] + 1) // 2), 2 * level.scale[0]
    pixels = np.empty((*shape, level.pixels.shape[2]), np.uint8)
    shrink_rows(level, shape, min(scale, 0), shape[0], pixels, np.empty((0, 0), np.bool_))
    like_full = pixels if pixels.size else level.pixels  # Makes it read-only, as kernels expect.
    return Level(
        shape, like_full, level.valid, (float(scale), float(scale)), (2, 2), (scale, scale)
    )
