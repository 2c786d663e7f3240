"""A batch's 8-bit pixels, at sizes that halve."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wavecut.core.curves import Curve
from wavecut.core.jit import formula
from wavecut.core.scaling import curves_for, gain_for, sample_of
from wavecut.superpixel.cuda.runtime import block_range, cupy, pixel_kernel, thread_range


class Stack(NamedTuple):
    """One size of a batch. Only a batch of one may have a mask."""

    pixels: np.ndarray  #: uint8, (images, height, width, bands), with bands in threes
    valid: np.ndarray  #: (height, width); empty if all are

    @property
    def shape(self) -> tuple[int, ...]:
        return self.pixels.shape[1:3]

    @property
    def area(self) -> int:
        return int(cupy.count_nonzero(self.valid)) if self.valid.size else math.prod(self.shape)


def stack_of(
    values: np.ndarray, valid: np.ndarray | None, color: bool, ranges: np.ndarray | None
) -> Stack:
    """As `as_raster`, for (images, height, width, bands) values with any strides."""
    images, height, width, bands = values.shape
    mask = cupy.empty((0, 0), bool) if valid is None else cupy.ascontiguousarray(valid)
    if values.dtype == np.uint8 and ranges is None and bands % 3 == 0:
        return Stack(cupy.ascontiguousarray(values), mask)
    if values.dtype == np.uint8 or ranges is not None:
        low, high = np.broadcast_to(
            (0.0, 255.0) if ranges is None else ranges, (images, bands, 2)
        ).transpose(2, 0, 1)
    else:
        curves = [
            curves_for(sample_of(image, valid, to_host=cupy.asnumpy), color) for image in values
        ]
        if any(len(curve.values) > 2 for each in curves for curve in each):
            bent = cupy.stack(
                [_bent(image, each) for image, each in zip(values, curves, strict=True)]
            )
            return stack_of(bent, valid, color, np.array([0.0, 255.0]))
        low, high = np.array([[curve.values for curve in each] for each in curves]).transpose(
            2, 0, 1
        )
    pixels = cupy.empty((images, height, width, -(-bands // 3) * 3), np.uint8)
    _scale(images * height, values, cupy.asarray(np.stack([low, gain_for(low, high)])), pixels)
    return Stack(pixels, mask)


def _bent(image: np.ndarray, curves: list[Curve]) -> np.ndarray:
    bands = (cupy.ascontiguousarray(image[..., band]) for band in range(len(curves)))
    return cupy.stack(
        [
            cupy.interp(band, *map(cupy.asarray, curve))
            for band, curve in zip(bands, curves, strict=True)
        ],
        -1,
    )


@pixel_kernel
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


def pyramid(level: Stack, fewest: float) -> Iterator[Stack]:
    """Levels from this one down to the smallest that still has `fewest` valid pixels."""
    while True:
        yield level
        images, height, width, bands = level.pixels.shape
        shape = (height + 1) // 2, (width + 1) // 2
        if math.prod(shape) < fewest:
            return
        valid = cupy.empty(shape, bool) if level.valid.size else level.valid
        finer, level = level, Stack(cupy.empty((images, *shape, bands), np.uint8), valid)
        _halve(images * shape[0], finer, level)
        if level.area < fewest:
            return


@formula
def is_valid(stack: Stack, y: int, x: int) -> bool:
    return stack.valid.size == 0 or stack.valid[y, x]


@pixel_kernel
def _halve(fine: Stack, coarse: Stack) -> None:
    images, height, width, bands = coarse.pixels.shape
    for row in block_range(images * height):
        image, y = divmod(row, height)
        rows = 2 * y, min(2 * y + 1, fine.pixels.shape[1] - 1)
        for x in thread_range(width):
            columns = 2 * x, min(2 * x + 1, fine.pixels.shape[2] - 1)
            for band in range(bands):
                total, count = np.int64(0), 0
                for down in rows:
                    for across in columns:
                        if is_valid(fine, down, across):
                            total += np.int64(fine.pixels[image, down, across, band])
                            count += 1
                coarse.pixels[image, y, x, band] = (total + count // 2) // max(count, 1)
            if coarse.valid.size:
                coarse.valid[y, x] = count > 0
