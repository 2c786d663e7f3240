"""Flat, framed storage for the labels of an image or a volume.

A frame of zeros surrounds the pixels, so a kernel reaches every neighbour by adding a fixed
step, and treats the image's edge and its masked-out pixels alike: as label 0.
"""

import functools
import itertools
import math

import numpy as np

from wavecut.base.jit import at, kernel

Steps = tuple[int, ...]


class Grid:
    """Where the pixels of an array of `shape` lie in its framed, flat copy."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape
        self.width = shape[-1]
        self.framed_shape = tuple(length + 2 for length in shape)
        self.size = math.prod(self.framed_shape)
        #: The distance to the next pixel along each axis.
        self.steps = tuple(math.prod(self.framed_shape[axis + 1 :]) for axis in range(len(shape)))
        rows = np.indices(shape[:-1]).reshape(len(shape) - 1, -1)
        #: The position of each row's first pixel.
        self.starts = self.locate(np.column_stack([*rows, np.zeros_like(rows[0])]))
        #: The rows in groups, such that no two rows of a group touch, even at a corner.
        self.phases = [
            np.flatnonzero(np.equal(rows.T % 2, parity).all(axis=1))
            for parity in itertools.product((0, 1), repeat=len(rows))
        ]

    def locate(self, points: np.ndarray) -> np.ndarray:
        """The flat positions of (N, ndim) points."""
        return (points + 1) @ np.array(self.steps)

    def inside(self, framed: np.ndarray) -> np.ndarray:
        """A view of the pixels of a framed array."""
        view = framed.reshape(self.framed_shape + framed.shape[1:])
        return view[(slice(1, -1),) * len(self.shape)]

    def frame(self, values: np.ndarray | float, dtype: type) -> np.ndarray:
        """A framed copy of `values`: a number, or an array that may have a last axis of bands."""
        framed: np.ndarray = np.zeros((self.size, *np.shape(values)[len(self.shape) :]), dtype)
        self.inside(framed)[...] = values
        return framed

    def unframe(self, labels: np.ndarray) -> np.ndarray:
        """The labels without their frame. It reuses their memory, which ends the framed array."""
        _close_up(labels, self.starts, self.width)
        return labels[: math.prod(self.shape)].reshape(self.shape)


grid_of = functools.lru_cache(maxsize=32)(Grid)


@kernel
def _close_up(labels: np.ndarray, starts: np.ndarray, width: int) -> None:
    for row, start in enumerate(starts):
        for x in range(width):
            labels[at(row * width + x)] = labels[at(start + x)]
