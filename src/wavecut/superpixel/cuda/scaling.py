"""Bringing a batch to 8 bits on the device, along the curves that the host fits to samples."""

from collections.abc import Iterator

import numpy as np

from wavecut.core.curves import Curve
from wavecut.core.image import batch_pixels, has_one_curve
from wavecut.core.scaling import FEW_VALUES, Sample, curves_for, gain_for, needs_sample, sample_of
from wavecut.superpixel.cuda.runtime import Kernel, cupy
from wavecut.superpixel.cuda.threads import block_range, thread_range

_BYTES = np.array([0.0, 255.0])


def to_pixels(
    values: np.ndarray, valid: np.ndarray | None, color: bool, ranges: np.ndarray | None
) -> np.ndarray:
    """`Stack.pixels`, for (images, height, width, bands) values with any strides, and the host's mask."""
    bands = values.shape[3]
    if values.dtype == np.uint8 and ranges is None and bands % 3 == 0:
        return cupy.ascontiguousarray(values)
    if not needs_sample(values.dtype, bands, ranges):
        return _stretched(values, _BYTES if ranges is None else ranges)
    if valid is None and has_one_curve(bands, color) and values[0].size <= FEW_VALUES:
        return cupy.asarray(batch_pixels(cupy.asnumpy(values), None))  # Quicker than sampling.
    curves = [curves_for(sample, color) for sample in _samples(values, valid)]
    ends = [[(curve.values[0], curve.values[-1]) for curve in each] for each in curves]
    pixels = _stretched(values, np.array(ends))
    for image, each in enumerate(curves):
        if any(len(curve.values) > 2 for curve in each):
            pixels[image] = _stretched(_bent(values[image], each)[None], _BYTES)[0]
    return pixels


def _samples(values: np.ndarray, valid: np.ndarray | None) -> Iterator[Sample]:
    """Each image's. They are taken at once, from one image that has the bands of all."""
    images, height, width, bands = values.shape

    def to_host(array: np.ndarray) -> np.ndarray:
        """With each band in one piece."""
        return np.moveaxis(cupy.asnumpy(np.moveaxis(array, -1, 0)), 0, -1)

    joined = values.transpose(1, 2, 0, 3).reshape(height, width, images * bands)
    sample = sample_of(joined, None if valid is None else cupy.asarray(valid), to_host=to_host)
    missing = np.zeros((len(sample.pairs), 2, bands), bool)
    for first in range(0, images * bands, bands):
        own = np.s_[..., first : first + bands]
        yield Sample(sample.pairs[own], missing, sample.extremes[own])


def _stretched(values: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Along the lines between `ends`, which broadcast to (images, bands, 2)."""
    images, height, width, bands = values.shape
    low, high = np.broadcast_to(ends, (images, bands, 2)).transpose(2, 0, 1)
    scales = cupy.asarray(np.array([low, gain_for(low, high)]))
    pixels = cupy.empty((images, height, width, -(-bands // 3) * 3), np.uint8)
    _scale(images * height, values, scales, pixels)
    return pixels


def _bent(image: np.ndarray, curves: list[Curve]) -> np.ndarray:
    bands = (cupy.ascontiguousarray(image[..., band]) for band in range(len(curves)))
    return cupy.stack(
        [
            cupy.interp(band, *map(cupy.asarray, curve))
            for band, curve in zip(bands, curves, strict=True)
        ],
        -1,
    )


@Kernel
def _scale(values: np.ndarray, scales: np.ndarray, pixels: np.ndarray) -> None:
    images, height, width, bands = values.shape
    for row in block_range(images * height):
        image, y = divmod(row, height)
        for x in thread_range(width):
            for band in range(pixels.shape[3]):
                own, byte = min(band, bands - 1), 0.0  # Grey is repeated; other bands are padded.
                if band < bands or bands == 1:
                    low, gain = scales[0, image, own], scales[1, image, own]
                    byte = (values[image, y, x, own] - low) * gain + 0.5
                pixels[image, y, x, band] = int(min(byte, 255.0)) if byte > 0 else 0
