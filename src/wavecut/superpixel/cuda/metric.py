"""`fit_metric`, for each image of a batch."""

import numpy as np

from wavecut.core.jit import formula
from wavecut.features.color import (
    VARIANCE_FLOOR,
    axes_for,
    contrast_gain,
    partner_of,
    step_between,
    step_length,
    whiten,
)
from wavecut.superpixel.cuda.pyramid import Stack
from wavecut.superpixel.cuda.runtime import block_range, cuda, cupy, image_kernel, thread_range

#: Sums are kept as whole numbers of this part of one.
_UNIT = 2.0**24
#: An image's sums are its scatter matrices, and after those the total length of its steps and their count.
_LENGTH, _COUNT, _STEP_SUMS = range(3)
_contrast_gain = formula(contrast_gain)


def fit_metrics(level: Stack, color: bool, weight: float) -> np.ndarray:
    """(images, groups, 3, 3)."""
    images, groups = len(level.pixels), level.pixels.shape[3] // 3
    metrics = cupy.asarray(np.tile(axes_for(groups, color), (images, 1, 1, 1)))
    sums = cupy.zeros((images, 9 * groups + _STEP_SUMS), np.int64)
    _fit(images, level, float(weight), sums, cupy.empty(metrics.shape, np.float64), metrics)
    return metrics


@formula
def _sample(level: Stack, index: int) -> tuple[int, int]:
    """Every other pixel of every other row."""
    row, x = divmod(index, (level.pixels.shape[2] + 1) // 2)
    return 2 * row, 2 * x


@formula
def _add_scatter(
    level: Stack, image: int, samples: int, axes: np.ndarray, sums: np.ndarray
) -> None:
    pixels = level.pixels[image]
    for entry in range(9 * len(axes)):
        total = 0
        for index in thread_range(samples):
            row, x = _sample(level, index)
            partner, usable = partner_of(pixels, level.valid, row, x)
            step = step_between(pixels, row, x, partner, axes, entry // 9)
            total += int(step[entry // 3 % 3] * step[entry % 3] * _UNIT) if usable else 0
        cuda.atomic.add(sums, entry, total)


@formula
def _add_steps(level: Stack, image: int, samples: int, axes: np.ndarray, sums: np.ndarray) -> None:
    pixels, total, count = level.pixels[image], 0, 0
    for index in thread_range(samples):
        row, x = _sample(level, index)
        partner, usable = partner_of(pixels, level.valid, row, x)
        if usable:
            length = step_length(pixels, row, x, partner, axes)
            total, count = total + int(length * _UNIT), count + 1
    cuda.atomic.add(sums, axes.size + _LENGTH, total)
    cuda.atomic.add(sums, axes.size + _COUNT, count)


@image_kernel
def _fit(
    level: Stack, weight: float, sums: np.ndarray, scatters: np.ndarray, metrics: np.ndarray
) -> None:
    images, height, width, _ = level.pixels.shape
    samples = ((height + 1) // 2) * ((width + 1) // 2)
    for image in block_range(images):
        axes, scatter, totals = metrics[image], scatters[image], sums[image]
        _add_scatter(level, image, samples, axes, totals)
        cuda.syncthreads()
        for _ in thread_range(1):
            for entry in range(axes.size):
                scatter[entry // 9, entry // 3 % 3, entry % 3] = totals[entry] / _UNIT
            whiten(scatter, VARIANCE_FLOOR, axes)
        cuda.syncthreads()
        _add_steps(level, image, samples, axes, totals)
        cuda.syncthreads()
        length, count = totals[axes.size + _LENGTH] / _UNIT, totals[axes.size + _COUNT]
        gain = weight * _contrast_gain(length / max(count, 1))
        for entry in thread_range(axes.size):
            axes[entry // 9, entry // 3 % 3, entry % 3] *= gain
