"""Writing label files."""

import contextlib
import dataclasses
import functools
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import ArrayLike

from wavecut.core.arrays import is_dask, is_instance
from wavecut.core.atomic import replacing
from wavecut.core.checks import fits
from wavecut.core.coordinates import description_for
from wavecut.core.description import Description
from wavecut.core.labels import label_array
from wavecut.core.windows import LargeImage
from wavecut.io.formats import NIFTI_SUFFIXES, TIFF_SUFFIXES, is_zarr
from wavecut.io.images import PathLike, describe
from wavecut.io.reader import Selection
from wavecut.superpixel.tiled.labels import Place, TiledLabels

Like = PathLike | ArrayLike | LargeImage | Description | None

_DATASETS = (
    ("rasterio.io", "DatasetReader"),
    ("rasterio.io", "DatasetWriter"),
    ("rasterio.vrt", "WarpedVRT"),
)
_MOST_IN_PNG = 2**16 - 1
_CHUNK = 1024
#: The ways in which the caller may have read a file whose axes leave a choice.
_READINGS = (Selection(), Selection(time=0), Selection(None), Selection(-1), Selection(0))


def write_labels(path: PathLike, labels: ArrayLike | TiledLabels, *, like: Like = None) -> None:
    """Write labels without loss. The file is whole or untouched.

    Parameters
    ----------
    path : str or path
        A `.png` holds an image with labels up to 65,535. A `.tif`, `.zarr`, `.nii` or `.nii.gz`
        holds any, and volumes.
    labels : array-like or TiledLabels
        Non-negative integers.
    like : path, array, LargeImage, xarray.DataArray or rasterio dataset, optional
        The image that was segmented, or its file. The labels get its place on the map, its
        coordinates or its voxel size, so they must have its size.

    Examples
    --------
    >>> import wavecut
    >>> wavecut.write_labels("labels.png", [[1, 1, 2], [1, 300, 2]])
    >>> wavecut.read_labels("labels.png").tolist()
    [[1, 1, 2], [1, 300, 2]]
    """
    path = Path(path)
    suffix = ".nii.gz" if path.name.lower().endswith(".nii.gz") else path.suffix.lower()
    if suffix not in (".png", *TIFF_SUFFIXES, ".zarr", *NIFTI_SUFFIXES):
        raise ValueError(f"labels are written as .png, .tif, .zarr or .nii, not as {path.name}")
    if is_dask(labels) and not fits(np.shape(labels)):
        raise ValueError("these Dask labels do not fit in memory: write them with their to_zarr")
    if isinstance(labels, TiledLabels):
        _check_spares(path, labels.source)
        if suffix in (*TIFF_SUFFIXES, ".zarr"):
            write_tiled(path, labels, like)
            return
    array = label_array(labels)
    highest, description = int(array.max()), _target(path, like, array.shape)
    if suffix == ".png" and not _fits_png(array.ndim, highest, description):
        raise ValueError(
            f"{path.name} cannot hold a volume, labels above {_MOST_IN_PNG:,} or georeferencing: use .tif"
        )
    with _replacing(path) as unfinished:
        if suffix == ".zarr":
            chunk = _CHUNK if array.ndim == 2 else _CHUNK // 8
            _new_store(path, unfinished, description, chunk, highest)[...] = array
            return
        array = array.astype(_type_for(highest), order="C")
        if suffix in TIFF_SUFFIXES:
            from wavecut.io.tiff_labels import write_tiff

            write_tiff(unfinished, array, array.dtype, description)
        elif suffix in NIFTI_SUFFIXES:
            from wavecut.io.nifti import write_nifti

            write_nifti(unfinished, array, description, compress=suffix == ".nii.gz")
        else:
            # Rows of labels repeat the row above, so that filter alone compresses best and fastest.
            png = imagecodecs.PNG
            options = {"level": 1, "filter": png.FILTER.UP, "strategy": png.STRATEGY.RLE}
            unfinished.write_bytes(imagecodecs.png_encode(array, **options))


def write_tiled(
    path: Path,
    labels: TiledLabels,
    like: Like,
    measure: Callable[[Place, np.ndarray], Any] | None = None,
    take: Callable[[Any], object] = lambda _: None,
) -> None:
    """Write a TIFF or a Zarr store by windows, and `take` the `measure` of each on the way."""

    def visit(store: Callable[[Place, np.ndarray], Any]) -> Iterator[Any]:
        for stored, measured in labels.map(functools.partial(_both, store, measure)):
            take(measured)
            yield stored

    description = _target(path, like, labels.shape)
    with _replacing(path.absolute()) as unfinished:
        if path.suffix.lower() == ".zarr":
            chunk = min(labels.side, _CHUNK)
            list(visit(_new_store(path, unfinished, description, chunk, labels.count).__setitem__))
        else:
            from wavecut.io.tiff_labels import encode_tiles, in_file_order, write_tiff

            dtype = _type_for(labels.count)
            tiles = in_file_order(visit(functools.partial(encode_tiles, dtype)))
            write_tiff(unfinished, tiles, dtype, description)


def _both(store: Any, measure: Any, place: Place, labels: np.ndarray) -> tuple[Any, Any]:
    labels = np.ascontiguousarray(labels)
    return store(place, labels), measure and measure(place, labels)


def suffix_for(labels: np.ndarray | TiledLabels, image: Description) -> str:
    """That of the image's own field, or `.png` if that can hold all there is to keep."""
    if image.path and is_zarr(image.path):
        return ".zarr"
    if image.format == "NIfTI":
        return ".nii.gz"
    is_small = isinstance(labels, np.ndarray) and _fits_png(labels.ndim, labels.max(), image)
    return ".png" if is_small and image.spacing is None else ".tif"


def description_like(like: Like, shape: tuple[int, ...]) -> Description:
    """The description of the image that labels of this shape were made from."""
    if isinstance(like, str | os.PathLike):
        found = _describe_file(Path(like), shape)
    elif any(is_instance(like, *kind) for kind in _DATASETS):
        from wavecut.io.rasters import describe_dataset

        found = describe_dataset(like)
    elif isinstance(like, Description):
        found = like
    elif isinstance(like, Mapping) or is_instance(like, "affine", "Affine"):
        raise TypeError(
            "like takes an image, its path, one xarray variable or an open rasterio file, "
            f"not {type(like).__name__}"
        )
    else:
        found = description_for(like, shape)
    if not found.shape:  # A bare array has only its lengths, with its bands at either end.
        lengths = tuple(getattr(like, "shape", ())) or shape
        is_alike = shape in (lengths, lengths[:-1], lengths[1:])
        found = dataclasses.replace(found, shape=shape if is_alike else lengths)
    if found.shape != shape:
        raise ValueError(
            f"the labels have shape {shape}, but the image that they are to be like has {found.shape}"
        )
    return found


def _describe_file(path: Path, shape: tuple[int, ...]) -> Description:
    readings, errors = [], []
    for selection in _READINGS:
        try:
            readings.append(describe(path, selection))
        except ValueError as error:
            errors.append(error)
        if readings and readings[-1].shape == shape:
            return readings[-1]
    if not readings:
        raise ValueError(f"{errors[0]}; `like` also takes what read_image returns") from errors[0]
    return readings[0]


def _target(path: Path, like: Like, shape: tuple[int, ...]) -> Description:
    description = description_like(like, shape)
    _check_spares(path, *description.paths)
    return description


def _check_spares(path: Path, *images: Path) -> None:
    for image in images:
        places = filter(Path.exists, (image, *image.resolve().parents))
        if path.exists() and any(map(path.samefile, places)):
            raise ValueError(f"the labels would replace their image, {image}")


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """With the `.aux.xml`, which GDAL may write, and which would misplace new labels if it were old."""
    with replacing(path) as unfinished:
        yield unfinished
    if os.access(new := f"{unfinished}.aux.xml", os.F_OK):
        Path(new).replace(f"{path}.aux.xml")
    elif os.access(old := f"{path}.aux.xml", os.F_OK):
        Path(old).unlink()


def _new_store(
    path: Path, unfinished: Path, description: Description, chunk: int, highest: int
) -> Any:
    from wavecut.io.zarr import check_replaceable, create_labels

    if path.exists():
        check_replaceable(path)
    return create_labels(unfinished, description, chunk, np.int32 if highest < 2**31 else np.uint64)


def _type_for(highest: int) -> np.dtype:
    return np.promote_types(np.min_scalar_type(highest), np.uint16)


def _fits_png(ndim: int, highest: int, image: Description) -> bool:
    return ndim == 2 and highest <= _MOST_IN_PNG and not image.georeference
