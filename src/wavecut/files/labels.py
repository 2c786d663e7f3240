"""Writing label files."""

import functools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import imagecodecs
import numpy as np

from wavecut.base.atomic import replacing
from wavecut.files.kinds import TIFF_SUFFIXES, is_tiff, is_zarr
from wavecut.inputs.labels import label_array

if TYPE_CHECKING:
    from wavecut.tiling.labels import Place, TiledLabels

_MOST_IN_PNG = 2**16 - 1


def write_labels(
    path: str | os.PathLike[str], labels: Any, *, like: str | os.PathLike[str] | None = None
) -> None:
    """Write labels without loss, as `.png`, `.tif` or `.zarr`. The file is whole or untouched.

    Parameters
    ----------
    path : str or path
        A PNG holds an image with labels up to 65,535. The others hold any, and volumes.
    labels : array-like or TiledLabels
    like : str or path, optional
        The file that was segmented. A GeoTIFF's georeferencing is kept in a `.tif`, and the
        coordinates of an xarray store in a `.zarr`.
    """
    path, source = Path(path), None if like is None else Path(like)
    if path.suffix.lower() not in (".png", *TIFF_SUFFIXES, ".zarr"):
        raise ValueError(f"labels are written as .png, .tif or .zarr, not as {path.name}")
    if source and path.exists() and path.samefile(source):
        raise ValueError(f"the labels would replace their image, {source}")
    if hasattr(labels, "map") and hasattr(labels, "count") and path.suffix.lower() != ".png":
        write_tiled(path, labels, source)
        return
    array = label_array(labels)
    highest = int(array.max())
    with replacing(path) as unfinished:
        if path.suffix.lower() == ".zarr":
            _new_store(
                path, unfinished, array.shape, 1024 if array.ndim == 2 else 128, highest, source
            )[...] = array
            return
        array = array.astype(_type_for(highest), order="C")
        if path.suffix.lower() in TIFF_SUFFIXES:
            from wavecut.files.tiff import write_tiff

            write_tiff(unfinished, array, array.shape, array.dtype, _place_of(source))
        elif array.ndim > 2 or highest > _MOST_IN_PNG or _place_of(source):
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
    labels: "TiledLabels",
    like: Path | None,
    measure: Callable[["Place", np.ndarray], Any] | None = None,
    take: Callable[[Any], object] = lambda _: None,
) -> None:
    """Write a TIFF or a Zarr store by windows, and `take` the `measure` of each on the way."""

    def visit(store: Callable[["Place", np.ndarray], Any]) -> Iterator[Any]:
        for stored, measured in labels.map(functools.partial(_both, store, measure)):
            take(measured)
            yield stored

    with replacing(path.absolute()) as unfinished:
        if path.suffix.lower() == ".zarr":
            list(
                visit(
                    _new_store(
                        path, unfinished, labels.shape, min(labels.side, 1024), labels.count, like
                    ).__setitem__
                )
            )
        else:
            from wavecut.files.tiff_windows import encode_tiles, write_tiles

            dtype = _type_for(labels.count)
            windows = visit(functools.partial(encode_tiles, dtype))
            write_tiles(unfinished, windows, labels.shape, dtype, _place_of(like))


def _both(store: Any, measure: Any, place: "Place", labels: np.ndarray) -> tuple[Any, Any]:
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
    from wavecut.files.zarr import create_labels

    if path.exists() and not is_zarr(path):
        raise ValueError(f"{path} exists, and is not a Zarr store")
    dtype = np.int32 if highest < 2**31 else np.uint64
    return create_labels(unfinished, shape, chunk, dtype, like if like and is_zarr(like) else None)


def _type_for(highest: int) -> np.dtype:
    return np.promote_types(np.min_scalar_type(highest), np.uint16)


def suffix_for(labels: Any, like: Path) -> str:
    """ ".zarr" for a Zarr store; ".png" if that can hold all there is to keep; or else ".tif"."""
    if is_zarr(like):
        return ".zarr"
    is_small = isinstance(labels, np.ndarray) and labels.ndim == 2 and labels.max() <= _MOST_IN_PNG
    return ".png" if is_small and not _place_of(like) else ".tif"


def _place_of(like: Path | None) -> list[tuple[Any, ...]]:
    if like is None or not is_tiff(like):
        return []
    from wavecut.files.tiff import georeferencing

    return georeferencing(like)
