"""CIELAB (D65), in which both papers and the colour hierarchy measure colour."""

import numpy as np

from wavecut.base.jit import at, formula, kernel, read_only
from wavecut.cues.metric import matrix_of, mixed

_levels = np.arange(256) / 255
_LINEAR = np.where(_levels > 0.04045, ((_levels + 0.055) / 1.055) ** 2.4, _levels / 12.92).astype(
    np.float32
)
_XYZ = np.array(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
)
_XYZ_OVER_WHITE = (_XYZ / _XYZ.sum(axis=1, keepdims=True)).astype(np.float32)[None]
#: A plain band spans as much as lightness does.
_PLAIN_SCALE = np.float32(100 / 255)
_BLOCK = 256


def lab_of(pixels: np.ndarray, color: bool) -> np.ndarray:
    """float32 L, a, b for the sRGB bands of `Raster.pixels`, and 0..100 for the plain ones."""
    if color and pixels.shape[-1] == 3:
        values = np.empty(pixels.shape, np.float32)
    else:
        values = np.multiply(pixels, _PLAIN_SCALE, order="C")
    if color:
        flat = values.reshape(-1, pixels.shape[-1])
        planes = np.zeros((3, _BLOCK), np.float32)
        _convert(read_only(pixels).reshape(flat.shape), _LINEAR, _XYZ_OVER_WHITE, planes, flat)
    return values


@formula
def _compress(value: np.float32) -> np.float32:
    """The cube root by Halley's method, which vectorises, and the line that replaces it near 0."""
    root = np.sqrt(np.sqrt(value * np.sqrt(np.sqrt(value))))
    cube = root * root * root
    root *= (cube + value + value) / (cube + cube + value)
    line = np.float32(7.787) * value + np.float32(16 / 116)
    return root if value > np.float32(0.008856) else line


@kernel
def _convert(
    pixels: np.ndarray, linear: np.ndarray, matrix: np.ndarray, planes: np.ndarray, out: np.ndarray
) -> None:
    to_xyz = matrix_of(matrix, 0)
    for start in range(0, len(pixels), _BLOCK):
        count = min(_BLOCK, len(pixels) - start)
        for index in range(count):
            for band in range(3):
                planes[band, index] = linear[pixels[at(start + index), band]]
        for index in range(_BLOCK):
            x, y, z = mixed(to_xyz, (planes[0, index], planes[1, index], planes[2, index]))
            x, y, z = _compress(x), _compress(y), _compress(z)
            planes[0, index] = np.float32(116) * y - np.float32(16)
            planes[1, index] = np.float32(500) * (x - y)
            planes[2, index] = np.float32(200) * (y - z)
        for index in range(count):
            for band in range(3):
                out[at(start + index), band] = planes[band, index]
