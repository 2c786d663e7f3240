"""Windows of an image that is stored in chunks."""

import functools
import itertools
import math
from collections.abc import Callable

import numpy as np

from wavecut.tiling.windows import Window, assemble

#: Windows overlap, so this many bytes of an image's chunks stay decoded.
CACHED_BYTES = 2**28
_LARGEST_CHUNK = 2**30


class Chunks:
    """`decode(row, column)` gives a chunk of `shape`, bands last; less or more at the image's edge."""

    def __init__(
        self,
        decode: Callable[[int, int], np.ndarray],
        shape: tuple[int, ...],
        dtype: np.dtype,
        cached_bytes: int = CACHED_BYTES,
    ) -> None:
        size, self._steps = math.prod(shape) * dtype.itemsize, shape[:2]
        if size > _LARGEST_CHUNK:
            raise ValueError("it is stored in pieces of over a gigabyte: save it in smaller tiles")
        self._decode = functools.lru_cache(max(cached_bytes // size, 1))(decode)

    def read(self, window: Window) -> np.ndarray:
        down, across = self._steps
        rows, columns = (
            range(span[0] // step, span[-1] // step + 1)
            for span, step in zip(window, self._steps, strict=True)
        )
        chunks = (
            (
                Window(range(y * down, (y + 1) * down), range(x * across, (x + 1) * across)),
                self._decode(y, x),
            )
            for y, x in itertools.product(rows, columns)
        )
        return assemble(window, chunks)
