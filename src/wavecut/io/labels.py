"""Writing label files."""

import functools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import ArrayLike

from wavecut.core.atomic import replacing
from wavecut.core.checks import fits
from wavecut.core.labels import label_array
from wavecut.io.formats import TIFF_SUFFIXES, is_tiff, is_zarr
from wavecut.superpixel.tiled.labels import Place, TiledLabels

_MOST_IN_PNG = 2**16 - 1
_CHUNK = 1024


def write_labels(
    path: str | os.PathLike[str],
    labels: ArrayLike | TiledLabels,
    *,
    like: str | os.PathLike[str] | None = None,
) -> None:
    """Write labels without loss, as `.png`, `.tif` or `.zarr`. The file is whole or untouched.

    Parameters
    ----------
    path : str or path
        A PNG holds an image with labels up to 65,535. The others hold any, and volumes.
    labels : array-like or TiledLabels
        Non-negative integers.
    like : str or path, optional
        The file that was segmented. A GeoTIFF's georeferencing is kept in a `.tif`, and the
        coordinates of an xarray store in a `.zarr`.

    Examples
    --------
    >>> import wavecut
    >>> wavecut.write_labels("labels.png", [[1, 1, 2], [1, 300, 2]])
    >>> wavecut.read_labels("labels.png").tolist()
    [[1, 1, 2], [1, 300, 2]]
    """
    path, source = Path(path), None if like is None else Path(like)
    if path.suffix.lower() not in (".png", *TIFF_SUFFIXES, ".zarr"):
        raise ValueError(f"labels are written as .png, .tif or .zarr, not as {path.name}")
    for image in filter(None, (source, labels.source if isinstance(labels, TiledLabels) else None)):
        if path.exists() and any(map(path.samefile, (image, *image.resolve().parents))):
            raise ValueError(f"the labels would replace their image, {image}")
    if hasattr(labels, "to_zarr") and not fits(np.shape(labels)):
        raise ValueError("these Dask labels do not fit in memory: write them with their to_zarr")
    if isinstance(labels, TiledLabels) and path.suffix.lower() != ".png":
        write_tiled(path, labels, source)
        return
    array = label_array(labels)
    highest = int(array.max())
    with replacing(path) as unfinished:
        if path.suffix.lower() == ".zarr":
            chunk = _CHUNK if array.ndim == 2 else _CHUNK // 8
            _new_store(path, unfinished, array.shape, chunk, highest, source)[...] = array
            return
        array = array.astype(_type_for(highest), order="C")
        if path.suffix.lower() in TIFF_SUFFIXES:
            from wavecut.io.tiff import write_tiff

            write_tiff(unfinished, array, array.shape, array.dtype, _place_of(source))
        elif not _fits_png(array.ndim, highest, source):
            raise ValueError(
                f"{path.name} cannot hold a volume, labels above {_MOST_IN_PNG:,} or georeferencing: use .tif"
            )
        else:
            # Rows of labels repeat the row above, so that filter alone compresses best and fastest.
            png = imagecodecs.PNG
            unfinished.write_bytes(
                imagecodecs.png_encode(
                    array, level=1, filter=png.FILTER.UP, strategy=png.STRATEGY.RLE
                )
            )


def write_tiled(
    path: Path,
    labels: TiledLabels,
    like: Path | None,
    measure: Callable[[Place, np.ndarray], Any] | None = None,
    take: Callable[[Any], object] = lambda _: None,
) -> None:
    """Write a TIFF or a Zarr store by windows, and `take` the `measure` of each on the way."""

    def visit(store: Callable[[Place, np.ndarray], Any]) -> Iterator[Any]:
        for stored, measured in labels.map(functools.partial(_both, store, measure)):
            take(measured)
            yield stored

    with replacing(path.absolute()) as unfinished:
        if path.suffix.lower() == ".zarr":
            chunk = min(labels.side, _CHUNK)
            store = _new_store(path, unfinished, labels.shape, chunk, labels.count, like)
            list(visit(store.__setitem__))
        else:
            from wavecut.io.tiff_windows import encode_tiles, write_tiles

            dtype = _type_for(labels.count)
            windows = visit(functools.partial(encode_tiles, dtype))
            write_tiles(unfinished, windows, labels.shape, dtype, _place_of(like))


def _both(store: Any, measure: Any, place: Place, labels: np.ndarray) -> tuple[Any, Any]:
    labels = np.ascontiguousarray(labels)
    return store(place, labels), measure and measure(place, labels)


def _new_store(
    path: Path,
    unfinished: Path,
    shape: tuple[int, ...],
    chunk: int,
    highest: int,
    like: Path | None,
) -> Any:
    from wavecut.io.zarr import check_replaceable, create_labels

    if path.exists():
        check_replaceable(path)
    dtype = np.int32 if highest < 2**31 else np.uint64
    return create_labels(unfinished, shape, chunk, dtype, like if like and is_zarr(like) else None)


def _type_for(highest: int) -> np.dtype:
    return np.promote_types(np.min_scalar_type(highest), np.uint16)


def suffix_for(labels: np.ndarray | TiledLabels, like: Path) -> str:
    """`.zarr` for a Zarr store; `.png` if that can hold all there is to keep; or else `.tif`."""
    if is_zarr(like):
        return ".zarr"
    if isinstance(labels, np.ndarray) and _fits_png(labels.ndim, labels.max(), like):
        return ".png"
    return ".tif"


def _fits_png(ndim: int, highest: int, like: Path | None) -> bool:
    return ndim == 2 and highest <= _MOST_IN_PNG and not _place_of(like)


def _place_of(like: Path | None) -> list[tuple[Any, ...]]:
    if like is None or not is_tiff(like):
        return []
    from wavecut.io.tiff import georeferencing

    return georeferencing(like)
