"""`fit_metric`, with a block for each image of a batch."""

import numpy as np

from wavecut.core.formulas import squared_norm
from wavecut.core.jit import Real, formula
from wavecut.features.color import (
    VARIANCE_FLOOR,
    axes_for,
    contrast_gain,
    most_gain,
    partner_of,
    sample_stride,
    step_between,
    step_length,
    whiten,
)
from wavecut.superpixel.cuda.pyramid import Stack
from wavecut.superpixel.cuda.runtime import Kernel, cuda, cupy
from wavecut.superpixel.cuda.threads import block_range, block_sums, thread_range

#: Sums are kept as whole numbers of this part of one.
_UNIT = 2.0**24
#: Those of `pixels`, `valid` and the stride between samples.
_Image = tuple[np.ndarray, np.ndarray, int]


def fit_metrics(level: Stack, color: bool, weight: float) -> np.ndarray:
    """(images, groups, 3, 3)."""
    images, groups = len(level.pixels), level.pixels.shape[3] // 3
    metrics = cupy.asarray(np.tile(axes_for(groups, color), (images, 1, 1, 1)))
    scatters = cupy.empty(metrics.shape, np.float64)
    _fit(images, level, sample_stride(level.area), float(weight), scatters, metrics)
    return metrics


@formula
def _samples(image: _Image) -> range:
    """This thread's."""
    (height, width, _), stride = image[0].shape, image[2]
    return thread_range(((height - 1) // stride + 1) * ((width - 1) // stride + 1))


@formula
def _sample(image: _Image, index: int) -> tuple[int, int, tuple[int, int], bool]:
    """A row and a column, their partner, and whether the two are valid."""
    pixels, valid, stride = image
    row, x = divmod(index, (pixels.shape[1] - 1) // stride + 1)
    partner, usable = partner_of(pixels, valid, stride * row, stride * x)
    return stride * row, stride * x, partner, usable


@formula
def _units(value: Real) -> int:
    return int(value * _UNIT)


@formula
def _sum(units: int) -> float:
    return block_sums(units)[1] / _UNIT


@formula
def _scatter(image: _Image, axes: np.ndarray, out: np.ndarray) -> None:
    for group in range(len(axes)):
        for axis in range(3):
            a = b = c = 0
            for index in _samples(image):
                row, x, partner, usable = _sample(image, index)
                if usable:
                    step = step_between(image[0], row, x, partner, axes, group)
                    a += _units(step[axis] * step[0])
                    b += _units(step[axis] * step[1])
                    c += _units(step[axis] * step[2])
            sums = _sum(a), _sum(b), _sum(c)
            for column in thread_range(3):
                out[group, axis, column] = sums[column]


@formula
def _gain(image: _Image, metric: np.ndarray) -> float:
    lengths = found = 0
    for index in _samples(image):
        row, x, partner, usable = _sample(image, index)
        if usable:
            lengths += _units(step_length(image[0], row, x, partner, metric))
            found += 1
    count = max(block_sums(found)[1], 1)
    mean_step = _sum(lengths) / count
    gain = contrast_gain(mean_step)
    return min(gain, most_gain(_variance(image, metric, count), mean_step)) if gain > 1 else gain


@formula
def _variance(image: _Image, metric: np.ndarray, count: int) -> float:
    variance = 0.0
    for group in range(len(metric)):
        a = b = c = squares = 0
        for index in _samples(image):
            row, x, _, usable = _sample(image, index)
            if usable:
                own = step_between(image[0], row, x, (0, 0), metric, group)
                a, b, c = a + _units(own[0]), b + _units(own[1]), c + _units(own[2])
                squares += _units(squared_norm(own))
        variance += _sum(squares) / count
        for total in (a, b, c):
            variance -= (_sum(total) / count) ** 2
    return variance


@Kernel
def _fit(
    level: Stack, stride: int, weight: float, scatters: np.ndarray, metrics: np.ndarray
) -> None:
    for index in block_range(len(metrics)):
        image, metric = (level.pixels[index], level.valid, stride), metrics[index]
        _scatter(image, metric, scatters[index])
        cuda.syncthreads()
        for _ in thread_range(1):
            whiten(scatters[index], VARIANCE_FLOOR, metric)
        cuda.syncthreads()
        gain = np.float32(weight * _gain(image, metric))
        for entry in thread_range(metric.size):
            metric[entry // 9, entry // 3 % 3, entry % 3] *= gain
