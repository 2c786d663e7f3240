"""A batch's pixels, at sizes that halve."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wavecut.core.jit import formula
from wavecut.superpixel.cuda.runtime import Kernel, cupy
from wavecut.superpixel.cuda.threads import block_range, thread_range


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


@Kernel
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
