"""Writing labels as TIFF files, whole or tile by tile."""

import itertools
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import tifffile

from wavecut.core.description import Description
from wavecut.core.windows import TileGrid, Window

_TILE = 256
#: Offsets have 32 bits, and some of the room is for tags.
_MOST_IN_CLASSIC = 2**32 - 2**25
_OME_UNITS = {None: "pixel", "um": "\N{MICRO SIGN}m", "A": "\xc5", "inch": "in"}


def write_tiff(
    path: Path, labels: np.ndarray | Iterator[bytes], dtype: np.dtype, description: Description
) -> None:
    """Write an array, or its compressed tiles, with the description's voxel size or place."""
    shape = description.shape
    is_big = math.prod(shape) * dtype.itemsize > _MOST_IN_CLASSIC
    options: dict[str, Any] = {
        "tile": (_TILE, _TILE) if len(shape) == 2 else None,
        "metadata": {"axes": "ZYX"[-len(shape) :]},
    }
    if spacing := description.spacing:
        options |= {"resolution": (1 / spacing[-1], 1 / spacing[-2]), "resolutionunit": "NONE"}
        # ImageJ's own format has neither tiles nor 32-bit integers.
        suits_imagej = dtype == np.uint16 and isinstance(labels, np.ndarray)
        if suits_imagej and description.format != "OME-TIFF":
            options |= {"imagej": True, "tile": None}
            options["metadata"] |= {"spacing": spacing[0]} if len(shape) == 3 else {}
            options["metadata"]["unit"] = description.unit or "pixel"
        else:
            unit = _OME_UNITS.get(description.unit, description.unit)
            options["ome"] = True
            for axis, size in zip("XYZ", spacing[::-1], strict=False):
                options["metadata"] |= {
                    f"PhysicalSize{axis}": size,
                    f"PhysicalSize{axis}Unit": unit,
                }
            # A random identifier would make the files of two runs differ.
            options["metadata"]["UUID"] = "00000000-0000-0000-0000-000000000000"
    tifffile.imwrite(
        path,
        labels,
        shape=shape,
        dtype=dtype,
        bigtiff=is_big,
        photometric="minisblack",
        compression="zlib",
        compressionargs={"level": 1},
        **options,
    )
    if description.georeference and len(shape) == 2:
        from wavecut.io.rasters import add_georeference

        add_georeference(path, description.georeference)


def encode_tiles(
    dtype: np.dtype, place: tuple[slice, slice], labels: np.ndarray
) -> tuple[int, list[list[bytes]]]:
    """A window's top, and its rows of compressed tiles. Its corner is on their grid."""
    tiles = TileGrid.at(*([*range(0, length, _TILE), length] for length in labels.shape))
    rows: list[list[bytes]] = [[] for _ in tiles.rows]
    for (row, _), window in tiles.items():
        tile = np.zeros((_TILE, _TILE), dtype)
        tile[Window.of(window.shape).slices] = labels[window.slices]
        rows[row].append(bytes(imagecodecs.deflate_encode(tile.tobytes(), level=1)))
    return place[0].start, rows


def in_file_order(windows: Iterable[tuple[int, list[list[bytes]]]]) -> Iterator[bytes]:
    """The tiles of windows that come row by row, from `encode_tiles`."""
    for _, beside in itertools.groupby(windows, lambda window: window[0]):
        for row in zip(*(tiles for _, tiles in beside), strict=True):
            yield from itertools.chain(*row)
