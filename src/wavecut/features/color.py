"""The spaces in which colour distances are measured: a metric fitted to the image, and CIELAB.

The default superpixels use a metric: a float32 array with a 3x3 matrix for each group of three
bands. sRGB values are already close to perceptually even, so opponent axes score as well as CIELAB.
Being linear, they commute with shrinking, and are paid for only at the pixels that a kernel reads.
Both papers and the hierarchies use CIELAB, with the D65 white.
"""

import functools
import math

import numpy as np
from numba.extending import register_jitable

from wavecut.core.formulas import Triple, difference, dot, root, squared_norm
from wavecut.core.jit import at, formula, kernel, read_only, routine
from wavecut.core.pyramid import Level

Matrix = tuple[Triple, Triple, Triple]

# Set by hand.
#: Lightness, red-green and yellow-blue. A step in hue marks a true border more often.
OPPONENT = np.array([[0.30, 0.59, 0.11], [1, -1, 0], [0.5, 0.5, -1]]) * [[0.018], [0.045], [0.035]]
#: Three equal plain bands weigh as their lightness would.
PLAIN = np.eye(3) * 0.0104
#: An image with less contrast counts as having this, so that its noise is not amplified.
FAINTEST_CONTRAST = 0.02
#: See `most_gain`. About the least that leaves dim nuclei all their gain.
_STRUCTURE_POWER = 4

# Tuned on BSDS500 train by `training/tune.py superpixels`.
#: The share of the mean variance added to each direction's, so that a faint one stays faint.
VARIANCE_FLOOR = 0.45
#: How fully an image's contrast is brought to the usual: 0 not at all, 1 exactly.
ADAPTATION = 0.8
USUAL_CONTRAST = 0.47
#: How many pairs of pixels the fit needs, and how many can still change it.
_FEWEST_SAMPLES, _MOST_SAMPLES = 400, 2**13

#: The bands of `lab_of`, for a colour image.
LIGHTNESS, AB = 0, slice(1, 3)
# The numbers of sRGB and CIELAB are those of their standards, IEC 61966-2-1 and CIE 15.
_SRGB = np.arange(256) / 255
_LINEAR = np.where(_SRGB > 0.04045, ((_SRGB + 0.055) / 1.055) ** 2.4, _SRGB / 12.92).astype("f4")
_XYZ = np.array(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
)
_XYZ_OVER_WHITE = (_XYZ / _XYZ.sum(axis=1, keepdims=True)).astype(np.float32)[None]
#: A third of a float's bits, plus two thirds of those of 1, are its cube root to within 6%.
_CUBE_ROOT_BIAS = 2 * (127 << 23) // 3
#: The steps to a unit of `fill_lab_planes`, which are far finer than those of 8-bit sRGB.
LAB_STEPS = 64
#: A plain band spans as much as lightness does.
_PLAIN_SCALE = np.float32(100 / 255)
#: Pixels are converted this many at a time, in planes that vectorise.
_BLOCK = 64


def fit_metric(level: Level, color: bool, weight: float, thorough: bool = False) -> np.ndarray:
    """A metric under which the nearby pixels of a small image differ evenly in each direction.

    A `thorough` fit samples every other row and column, unless the level is large.
    """
    axes, stride = axes_for(level.pixels.shape[-1] // 3, color), sample_stride(level.area)
    if thorough:
        stride = 2 * (math.ceil(math.sqrt(level.area / (4 * _MOST_SAMPLES))) | 1)
    return fitted(level.pixels, level.valid, stride, axes, weight, VARIANCE_FLOOR)


@register_jitable
def sample_stride(area: int) -> int:
    """The distance between sampled rows and columns. With no multiple of 4, `partner_of` turns evenly."""
    if area < 9 * _FEWEST_SAMPLES:
        return 2
    return max(math.ceil(math.sqrt(area / _MOST_SAMPLES)) | 1, 3)


@routine
def fitted(
    pixels: np.ndarray,
    valid: np.ndarray,
    stride: int,
    axes: np.ndarray,
    weight: float,
    floor: float,
) -> np.ndarray:
    """`fit_metric`, as kernels call it."""
    metric, scatter = axes.copy(), np.zeros(axes.shape)
    _add_scatter(pixels, valid, stride, axes, scatter)
    whiten(scatter, floor, metric)
    mean_step = _mean_step(pixels, valid, stride, metric)
    gain = contrast_gain(mean_step)
    if gain > 1:
        gain = min(gain, most_gain(_variance(pixels, valid, stride, metric), mean_step))
    values = metric.reshape(metric.size)
    for index in range(values.size):
        values[index] *= np.float32(weight * gain)
    return metric


@register_jitable
def contrast_gain(mean_step: float) -> float:
    return (USUAL_CONTRAST / max(mean_step, FAINTEST_CONTRAST)) ** ADAPTATION


@register_jitable
def most_gain(variance: float, mean_step: float) -> float:
    """An image is not amplified if it is only noise, whose steps account for all its variance."""
    noise = math.pi / 4 * max(mean_step, FAINTEST_CONTRAST / 3) ** 2
    return max(variance / noise, 1.0) ** _STRUCTURE_POWER


@functools.cache
def axes_for(groups: int, color: bool) -> np.ndarray:
    return np.array([OPPONENT if color else PLAIN] + [PLAIN] * (groups - 1), np.float32)


def features_of(level: Level, metric: np.ndarray) -> np.ndarray:
    """Every pixel's features, on the framed grid."""
    features = np.zeros((level.grid.size, level.pixels.shape[-1]), np.float32)
    _project(metric, level.pixels, level.grid.starts, features)
    return features


@formula
def matrix_of(metric: np.ndarray, group: int) -> Matrix:
    """One group's matrix as values, which stay in registers through a loop."""
    m = metric[group]
    return (m[0, 0], m[0, 1], m[0, 2]), (m[1, 0], m[1, 1], m[1, 2]), (m[2, 0], m[2, 1], m[2, 2])


@formula
def mixed(matrix: Matrix, bands: Triple) -> Triple:
    """The features of three bands."""
    return dot(matrix[0], bands), dot(matrix[1], bands), dot(matrix[2], bands)


@formula
def partner_of(
    pixels: np.ndarray, valid: np.ndarray, row: int, x: int
) -> tuple[tuple[int, int], bool]:
    """A pixel two away, across and down in turn, and whether the two are valid."""
    turn = (row + x) & 2
    place = min(row + turn, len(pixels) - 1), min(x + 2 - turn, pixels.shape[1] - 1)
    return place, valid.size == 0 or valid[row, x] & valid[place]


@formula
def step_between(
    pixels: np.ndarray, row: int, x: int, other: tuple[int, int], metric: np.ndarray, group: int
) -> Triple:
    """In one group's features."""
    step = difference(pixels[row, x, 3 * group :], pixels[other][3 * group :])
    return mixed(matrix_of(metric, group), step)


@formula
def step_length(
    pixels: np.ndarray, row: int, x: int, other: tuple[int, int], metric: np.ndarray
) -> np.float32:
    """In all the groups' features."""
    square = np.float32(0)
    for group in range(len(metric)):
        square += squared_norm(step_between(pixels, row, x, other, metric, group))
    return root(square)


@formula
def _add_scatter(
    pixels: np.ndarray, valid: np.ndarray, stride: int, axes: np.ndarray, out: np.ndarray
) -> None:
    for group in range(len(axes)):
        aa = ab = ac = bb = bc = cc = 0.0
        for row in range(0, len(pixels), stride):
            for x in range(0, pixels.shape[1], stride):
                partner, usable = partner_of(pixels, valid, row, x)
                if usable:
                    step = step_between(pixels, row, x, partner, axes, group)
                    a, b, c = float(step[0]), float(step[1]), float(step[2])
                    aa, ab, ac = aa + a * a, ab + a * b, ac + a * c
                    bb, bc, cc = bb + b * b, bc + b * c, cc + c * c
        for entry, total in enumerate((aa, ab, ac, ab, bb, bc, ac, bc, cc)):
            out[group, entry // 3, entry % 3] = total


@formula
def whiten(scatter: np.ndarray, floor: float, axes: np.ndarray) -> None:
    """Multiply `axes` by the inverse Cholesky factor of the steps' relative covariance."""
    mean, bands = 1e-12, 3 * len(axes)
    for band in range(bands):
        mean += scatter[band // 3, band % 3, band % 3] / bands
    for band in range(bands):
        covariance, rows, axis = scatter[band // 3], axes[band // 3], band % 3
        variance = covariance[axis, axis] + floor * mean
        for later in range(axis + 1, 3):
            share = covariance[later, axis] / variance
            for column in range(3):
                covariance[later, column] -= share * covariance[axis, column]
                rows[later, column] -= share * rows[axis, column]
        for column in range(3):
            rows[axis, column] *= math.sqrt(mean / variance)


@formula
def _mean_step(pixels: np.ndarray, valid: np.ndarray, stride: int, metric: np.ndarray) -> float:
    total, count = 0.0, 0
    for row in range(0, len(pixels), stride):
        for x in range(0, pixels.shape[1], stride):
            partner, usable = partner_of(pixels, valid, row, x)
            if usable:
                total += np.float64(step_length(pixels, row, x, partner, metric))
                count += 1
    return total / max(count, 1)


@formula
def _variance(pixels: np.ndarray, valid: np.ndarray, stride: int, metric: np.ndarray) -> float:
    """Of the features, which are measured from the first pixel's."""
    variance = 0.0
    for group in range(len(metric)):
        a = b = c = squares = count = 0.0
        for row in range(0, len(pixels), stride):
            for x in range(0, pixels.shape[1], stride):
                if valid.size == 0 or valid[row, x]:
                    own = step_between(pixels, row, x, (0, 0), metric, group)
                    a, b, c = a + float(own[0]), b + float(own[1]), c + float(own[2])
                    squares, count = squares + float(squared_norm(own)), count + 1
        variance += (squares - (a * a + b * b + c * c) / max(count, 1)) / max(count, 1)
    return variance


@kernel
def _project(metric: np.ndarray, pixels: np.ndarray, starts: np.ndarray, out: np.ndarray) -> None:
    for group in range(len(metric)):
        matrix, band = matrix_of(metric, group), 3 * group
        for row, start in enumerate(starts):
            for x in range(pixels.shape[1]):
                pixel, feature = pixels[row, x, band:], out[at(start + x), band:]
                values = np.float32(pixel[0]), np.float32(pixel[1]), np.float32(pixel[2])
                feature[0], feature[1], feature[2] = mixed(matrix, values)


def lab_of(pixels: np.ndarray, color: bool) -> np.ndarray:
    """float32 L, a, b for the sRGB bands of `Raster.pixels`, and 0..100 for the plain ones."""
    if color and pixels.shape[-1] == 3:
        values = np.empty(pixels.shape, np.float32)
    else:
        values = np.multiply(pixels, _PLAIN_SCALE, order="C")
    if color:
        flat = values.reshape(-1, pixels.shape[-1])
        _to_lab(read_only(pixels).reshape(flat.shape), np.zeros(3 * _BLOCK, np.float32), flat)
    return values


def fill_lab_planes(pixels: np.ndarray, color: bool, planes: np.ndarray) -> None:
    """Write `lab_of` (rows, width, bands) pixels to int16 (rows, bands, width), in `LAB_STEPS`."""
    _to_planes(read_only(pixels), color, np.zeros(3 * _BLOCK, np.float32), planes)


@formula
def _compress(value: np.float32) -> np.float32:
    """The cube root by Halley's method, which vectorises, and the line that replaces it near 0."""
    third = np.int32(np.float32(np.float32(value).view(np.int32)) * np.float32(1 / 3))
    root = np.int32(third + _CUBE_ROOT_BIAS).view(np.float32)
    cube = root * root * root
    root *= (cube + value + value) / (cube + cube + value)
    line = np.float32(7.787) * value + np.float32(16 / 116)
    return root if value > np.float32(0.008856) else line


@formula
def _convert(pixels: np.ndarray, lab: np.ndarray) -> None:
    """Up to `_BLOCK` pixels, to as many values of L, then of a, then of b."""
    for index in range(len(pixels)):
        for band in range(3):
            lab[band * _BLOCK + index] = _LINEAR[pixels[index, band]]
    for at_l in range(_BLOCK):
        at_a, at_b = at_l + _BLOCK, at_l + 2 * _BLOCK
        x, y, z = mixed(matrix_of(_XYZ_OVER_WHITE, 0), (lab[at_l], lab[at_a], lab[at_b]))
        x, y, z = _compress(x), _compress(y), _compress(z)
        lab[at_l] = np.float32(116) * y - np.float32(16)
        lab[at_a], lab[at_b] = np.float32(500) * (x - y), np.float32(200) * (y - z)


@kernel
def _to_lab(pixels: np.ndarray, lab: np.ndarray, out: np.ndarray) -> None:
    for start in range(0, len(pixels), _BLOCK):
        _convert(pixels[start : start + _BLOCK], lab)
        for x in range(min(_BLOCK, len(pixels) - start)):
            for band in range(3):
                out[at(start + x), band] = lab[band * _BLOCK + x]


@kernel
def _to_planes(pixels: np.ndarray, color: bool, lab: np.ndarray, out: np.ndarray) -> None:
    rows, width, bands = pixels.shape
    for row in range(rows):
        for start in range(0, width * color, _BLOCK):
            _convert(pixels[row, start : start + _BLOCK], lab)
            for band in range(3):
                for x in range(min(_BLOCK, width - start)):
                    out[row, band, at(start + x)] = _in_steps(lab[band * _BLOCK + x])
        for band in range(3 * color, bands):
            for x in range(width):
                out[row, at(band), x] = _in_steps(pixels[row, x, at(band)] * _PLAIN_SCALE)


@formula
def _in_steps(value: np.float32) -> np.int32:
    return np.int32(np.rint(value * np.float32(LAB_STEPS)))
