"""Writing a TIFF file from tiles that workers have compressed."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np

from wavecut.files.tiff import (
    TILE,
    write_tiff,
)
from wavecut.tiling.windows import Lattice, Window


def encode_tiles(
    dtype: np.dtype, place: tuple[slice, slice], labels: np.ndarray
) -> tuple[int, list[list[bytes]]]:
    """A window's top, and its rows of compressed TIFF tiles. Its corner is on their grid."""
    tiles = Lattice.at(*([*range(0, length, TILE), length] for length in labels.shape))
    rows: list[list[bytes]] = [[] for _ in tiles.rows]
    for (row, _), window in tiles.items():
        tile = np.zeros((TILE, TILE), dtype)
        tile[Window.of(window.shape).slices] = labels[window.slices]
        rows[row].append(bytes(imagecodecs.deflate_encode(tile.tobytes(), level=1)))
    return place[0].start, rows


def write_tiles(
    path: Path,
    windows: Iterable[tuple[int, list[list[bytes]]]],
    shape: tuple[int, ...],
    dtype: np.dtype,
    place: list[tuple[Any, ...]],
) -> None:
    """Write windows that come row by row, from `encode_tiles`."""

    def in_file_order() -> Iterator[bytes]:
        for _, beside in itertools.groupby(windows, lambda window: window[0]):
            for row in zip(*(tiles for _, tiles in beside), strict=True):
                yield from itertools.chain(*row)

    write_tiff(path, in_file_order(), shape, dtype, place)
