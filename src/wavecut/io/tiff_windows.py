"""Reading and writing a TIFF file a window at a time."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np

from wavecut.core.pillow import deep_to_srgb, masked
from wavecut.core.windows import CACHED_BYTES, Chunks, LargeImage, TileGrid, Window
from wavecut.io.formats import reading
from wavecut.io.tiff import (
    TILE,
    Masking,
    Stack,
    holds_plain_values,
    open_tiff,
    orientation_of,
    write_tiff,
)


def _chunk_shape(page: Any) -> tuple[int, int]:
    return (
        (page.tilelength, page.tilewidth) if page.is_tiled else (page.rowsperstrip, page.imagewidth)
    )


def _chunks_of(path: Path, pages: list[Any], cached_bytes: int) -> Chunks:
    """The strips or tiles of pages that hold the bands of one image."""
    key = pages[0].keyframe
    (planes, _, height, width, samples), shape = key.shaped, _chunk_shape(key)
    down, across = -(-height // shape[0]), -(-width // shape[1])
    extents, decoder = (
        [(page.dataoffsets, page.databytecounts, page.jpegtables) for page in pages],
        key.decode,
    )

    def decode(row: int, column: int) -> np.ndarray:
        bands = []
        with path.open("rb") as file:
            for (offsets, lengths, tables), plane in itertools.product(extents, range(planes)):
                index = (plane * down + row) * across + column
                file.seek(offsets[index])
                if len(data := file.read(lengths[index])) < lengths[index]:
                    raise ValueError("it is cut short")
                # GDAL leaves out a tile that is all nodata.
                segment, _, full = decoder(data or None, index, jpegtables=tables)
                bands.append(
                    np.full(full[1:], key.nodata, key.dtype) if segment is None else segment[0]
                )
        return np.dstack(bands) if bands[1:] else bands[0]

    return Chunks(decode, (*shape, len(pages) * planes * samples), key.dtype, cached_bytes)


class TiffImage(LargeImage):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with open_tiff(path) as tiff:
            stack, page = Stack.of(tiff), tiff.series[0].keyframe
            if (
                set(stack.axes) - set("YXSC")
                or tiff.series[0].is_truncated
                or not holds_plain_values(page)
                or orientation_of(page) != 1
            ):
                raise ValueError(
                    "only an upright grey, RGB or multiband image, with a page for each plane, "
                    "can be read by windows"
                )
            pages, self._masking = tiff.series[0].pages, Masking.of(tiff)
            self._bands = _chunks_of(path, list(pages), CACHED_BYTES)
            self._masks = [
                _chunks_of(path, [each.keyframe], CACHED_BYTES // 8) for each in self._masking.pages
            ]
            bands = len(pages) * page.samplesperpixel - len(self._masking.alphas)
            self.shape, self.dtype = (
                (page.imagelength, page.imagewidth, bands),
                np.dtype(page.dtype),
            )
            # Whether deeper values are sensor data, to be left alone, no one window can tell.
            self._profile = page.iccprofile if page.dtype == np.uint8 else None
        self.chunks, self.maskable = _chunk_shape(page), self._masking.is_declared

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        window = Window.of(self.shape).part(rows, columns)
        with reading(self.path):
            shown = [mask.read(window)[..., 0] for mask in self._masks]
            values, hidden = self._masking.split(self._bands.read(window), shown)
        return masked(deep_to_srgb(values, self._profile), hidden)


def encode_tiles(
    dtype: np.dtype, place: tuple[slice, slice], labels: np.ndarray
) -> tuple[int, list[list[bytes]]]:
    """A window's top, and its rows of compressed TIFF tiles. Its corner is on their grid."""
    tiles = TileGrid.at(*([*range(0, length, TILE), length] for length in labels.shape))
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
