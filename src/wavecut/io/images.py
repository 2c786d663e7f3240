"""Reading an image from its file, or from the files of its bands, whole or by windows."""

import dataclasses
import functools
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wavecut.core.axes import ChannelAxis
from wavecut.core.checks import check_size
from wavecut.core.description import Description, Georeference, described
from wavecut.core.windows import Chunks, LargeImage, Window
from wavecut.io.formats import data_file, format_of, is_photo, reading, side_cars, stem_of
from wavecut.io.photos import PhotoReader, read_photo
from wavecut.io.reader import Decoder, Layout, Reader, Selection, sample_of

if TYPE_CHECKING:
    from distributed import Client

PathLike = str | os.PathLike[str]

#: Bands lie on one grid if no corner of theirs is further apart than this share of a pixel.
_MISALIGNMENT = 0.01


def read_image(
    path: PathLike | Sequence[PathLike],
    *,
    channel_axis: ChannelAxis = "auto",
    series: int | None = None,
    time: int | None = None,
) -> NDArray[np.number | np.bool]:
    """Read a photo, a georeferenced raster, a micrograph, a scan or an array.

    `docs/formats.md` lists the formats. A photo comes upright and in sRGB.

    Parameters
    ----------
    path : str or path, or a list of them
        The file, or a Zarr store's folder. The files of a list are the bands of one image.
    channel_axis : int or None
        Only for a 3-D array whose file does not say what its axes are, or for a time series:
        where the channels are, or None for a volume.
    series : int, optional
        Which image to read, from 0, of a file that holds several, such as stage positions.
    time : int, optional
        Which time point to read, from 0.

    Returns
    -------
    image : array
        (height, width) if grey, (height, width, channels), or (depth, height, width, channels)
        for a volume, so that every function takes it as it is. It is a masked array if the file
        declares any value transparent or nodata. Unless it is a plain photo, it has a
        `description`, from which other functions take `spacing`, `color` and its place on the map.

    Raises
    ------
    ValueError
        If the file is damaged, too large, ambiguous or no image.

    Examples
    --------
    >>> import wavecut
    >>> from PIL import Image
    >>> Image.new("RGB", (80, 60), "orange").save("photo.png")
    >>> wavecut.read_image("photo.png").shape
    (60, 80, 3)
    """
    return open_files(_as_paths(path), Selection(channel_axis, series, time)).read()


class Files(NamedTuple):
    """An image's files, whose headers have been read, unless it is a lone photo."""

    paths: list[Path]
    selection: Selection
    readers: list[Reader]

    def read(self) -> np.ndarray:
        """As `read_image`."""
        if self.readers:
            return _read_bands(self.readers)
        with reading(self.paths[0]):
            return _owned(read_photo(self.paths[0], self.selection))


def open_files(paths: Sequence[Path], selection: Selection) -> Files:
    paths = list(map(data_file, paths))
    with reading(paths[0]):
        is_lone_photo = len(paths) == 1 and is_photo(paths[0])
    return Files(
        paths, selection, [] if is_lone_photo else [_open(each, selection) for each in paths]
    )


def _read_bands(readers: list[Reader]) -> np.ndarray:
    with reading(readers[0].description.paths[0]):
        check_size(readers[0].description.shape, sum(reader.bands for reader in readers))
        _check_aligned([reader.description for reader in readers])
    decoders, stored = zip(*map(_read_whole, readers), strict=True)
    values = _joined([decoder.values(each) for decoder, each in zip(decoders, stored, strict=True)])
    values = values[..., 0] if values.shape[2:] == (1,) else values
    return described(_owned(values), _description_of_stack(decoders))


def open_image(
    path: PathLike | Sequence[PathLike],
    *,
    channel_axis: ChannelAxis = "auto",
    series: int | None = None,
    time: int | None = None,
    client: "Client | None" = None,
) -> LargeImage:
    """Open a TIFF, JPEG 2000, VRT, ENVI or Zarr image of any size, to be read by windows.

    Parameters
    ----------
    path : str or path, or a list of them
        As for `read_image`.
    channel_axis : int or None
        As for `read_image`.
    series, time : int, optional
        As for `read_image`.
    client : distributed.Client, optional
        A cluster to work on, whose workers see the same files. By default, threads do the work.

    Returns
    -------
    image : LargeImage
        Its windows have the values that `read_image` gives.

    Examples
    --------
    >>> import numpy as np, tifffile, wavecut
    >>> tifffile.imwrite("scene.tif", np.zeros((600, 800), np.uint16), tile=(256, 256))
    >>> wavecut.open_image("scene.tif").read(slice(0, 100), slice(0, 50)).shape
    (100, 50, 1)
    """
    first, *others = (data_file(each).absolute() for each in _as_paths(path))
    image = _WindowedImage(first, tuple(others), Selection(channel_axis, series, time))
    image.client = client
    return image


def describe(path: Path, selection: Selection) -> Description:
    """From the header alone."""
    return _open(data_file(path), selection).description


class Stored(NamedTuple):
    """A file's own numbers, without its palette or scale."""

    values: np.ndarray  #: with a last axis of bands, and masked by nodata, a mask or alpha
    palette: NDArray[np.uint8] | None  #: RGBA for each number, unless it is only for display
    lossy: bool
    transparent: bool  #: whether alpha alone masks it
    description: Description


def read_stored(path: Path) -> Stored:
    """As labels are read. They have no channels, so any third axis but colour is depth."""
    reader = _open(data_file(path), Selection(channel_axis=None))
    with reading(path):
        check_size(reader.description.shape, reader.bands)
    decoder, stored = _read_whole(reader)
    stored = np.ma.getdata(stored) if reader.holds_our_labels else stored
    values, description = decoder.without_alpha(stored), decoder.description
    has_channels = description.format in ("ImageJ", "OME-TIFF") and description.color is False
    if has_channels and values.ndim == 3:
        values = np.moveaxis(values, -1, 0)[..., None]
    transparent = np.ma.isMaskedArray(values) and not np.ma.isMaskedArray(stored)
    return Stored(values, reader.palette, reader.lossy, transparent, description)


def files_of(path: Path) -> list[Path]:
    """The file, and all others that its values and its place depend on."""
    files = [path := data_file(path)]
    with reading(path):
        if (kind := format_of(path)) == "Zarr":
            return files
        if kind == "VRT":
            from wavecut.io.vrt import safe_vrt

            files += safe_vrt(path).sources
    beside = (each for file in files for each in side_cars(file) if _may_change_results(each))
    return list(dict.fromkeys([*files, *beside]))


def _may_change_results(side_car: Path) -> bool:
    """Merely viewing a raster in a GIS may write overviews, or an `.aux.xml` of statistics."""
    if side_car.suffix.lower() != ".xml":
        return side_car.suffix.lower() != ".ovr"
    tags = set(re.findall(rb"<(\w+)", side_car.read_bytes()))
    statistics = rb"PAM\w+|Metadata|MDI|Hist\w+|BucketCount|IncludeOutOfRange|Approximate"
    return not all(re.fullmatch(statistics, tag) for tag in tags)


def _as_paths(path: PathLike | Sequence[PathLike]) -> list[Path]:
    names = [path] if isinstance(path, str | os.PathLike) else list(path)
    if not names:
        raise ValueError("there is no file to read")
    return list(map(Path, names))


def _open(path: Path, selection: Selection) -> Reader:
    with reading(path):
        match "" if is_photo(path) else format_of(path):
            case "":
                return PhotoReader(path, selection)
            case "NumPy":
                return _ArrayReader(path, selection)
            case "Zarr":
                from wavecut.io.zarr import open_store

                return open_store(path, selection)
            case "NIfTI":
                from wavecut.io.nifti import NiftiReader

                return NiftiReader(path, selection)
            case "GTiff":
                from wavecut.io.tiff import open_tiff

                return open_tiff(path, selection)
            case driver:
                from wavecut.io.rasters import RasterReader

                raster = RasterReader(path, driver, selection)
                # GDAL does not turn a photo upright.
                is_plain = driver == "JPEG" and not raster.says_more
                return PhotoReader(path, selection) if is_plain else raster


class _ArrayReader(Reader):
    def __init__(self, path: Path, selection: Selection) -> None:
        self._array = array = np.load(path, mmap_mode="r")
        self._layout = layout = Layout.of("?" * array.ndim, array.shape, selection)
        self.bands, self.dtype = layout.band_count, array.dtype
        self.description = Description(layout.shape, layout.axes, paths=(path,), format="NumPy")

    def read(self, window: Window | None = None) -> np.ndarray:
        return np.array(self._layout.arranged(self._array), order="C")


def _read_whole(reader: Reader) -> tuple[Decoder, np.ndarray]:
    with reading(reader.description.paths[0]):
        stored = reader.read()

    @functools.cache
    def sample() -> np.ndarray:
        flat = stored.reshape(-1, *stored.shape[-2:])
        return sample_of(lambda window: flat[window.slices], flat.shape)

    return Decoder(reader, sample), stored


def _owned(values: np.ndarray) -> np.ndarray:
    """A decoder's array may be read-only, or a view in another order."""
    if values.flags.writeable and values.flags.c_contiguous and not isinstance(values, np.memmap):
        return values
    return np.array(values, order="C", subok=np.ma.isMaskedArray(values))


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    if len(parts) == 1:
        return parts[0]
    is_masked = any(map(np.ma.isMaskedArray, parts))
    return np.ma.concatenate(parts, axis=-1) if is_masked else np.concatenate(parts, axis=-1)


def _check_aligned(parts: list[Description]) -> None:
    first, *others = parts
    for other in others:
        if other.shape != first.shape:
            fault = f"has shape {other.shape}, not {first.shape}"
        elif not _same_place(first, other):
            fault = "lies elsewhere on the map"
        else:
            continue
        raise ValueError(
            f"{other.path} cannot be stacked on it, as it {fault}: bring them to one grid, "
            "for example with gdalbuildvrt -separate -resolution highest"
        )


def _same_place(one: Description, other: Description) -> bool:
    """A band that states no place is taken to lie with the others."""
    corners = [(0, 0), (0, one.shape[-1]), (one.shape[-2], 0), (1, 1)]
    ours, theirs = one.map_positions(corners), other.map_positions(corners)
    if ours is None or theirs is None:
        return True
    from wavecut.io.rasters import is_same_crs

    crs = [(each.georeference or Georeference(None)).crs for each in (one, other)]
    pixel = np.linalg.norm(ours[-1] - ours[0])
    is_aligned = bool(np.abs(ours - theirs).max() <= _MISALIGNMENT * pixel)
    return is_aligned and (not all(crs) or is_same_crs(*crs))


def _description_of_stack(decoders: Sequence[Decoder]) -> Description:
    """Each band is named after its file."""
    parts = [decoder.description for decoder in decoders]
    if len(parts) == 1:
        return parts[0]
    names = []
    for decoder, part in zip(decoders, parts, strict=True):
        stem, own = stem_of(part.paths[0]), part.band_names or ("",) * decoder.bands
        names += [f"{stem}_{name or n}" for n, name in enumerate(own, 1)] if own[1:] else [stem]
    placed = next((part for part in parts if part.georeference or part.spacing), parts[0])
    paths = (placed.paths[0], *(part.paths[0] for part in parts if part is not placed))
    return dataclasses.replace(placed, color=False, band_names=tuple(names), paths=paths)


class _WindowedImage(LargeImage):
    def __init__(self, path: Path, others: tuple[Path, ...], selection: Selection) -> None:
        super().__init__(path, others, selection)
        readers = [_open(each, selection) for each in (path, *others)]
        self._decoders = decoders = [_decoder_of_windows(reader) for reader in readers]
        self.description = _description_of_stack(decoders)
        self.shape = (*self.description.shape, sum(decoder.bands for decoder in decoders))
        self.dtype = np.result_type(*(decoder.dtype for decoder in decoders))
        self.maskable = any(decoder.maskable for decoder in decoders)
        self.chunks = readers[0].chunks or ()
        with reading(path):
            _check_aligned([reader.description for reader in readers])
            self._chunks = Chunks(self._decode, self.shape, self.chunks, self.dtype)

    def _decode(self, window: Window) -> np.ndarray:
        parts = []
        for decoder in self._decoders:
            with reading(decoder.description.paths[0]):
                parts.append(decoder.values(decoder.reader.read(window)))
        return _joined(parts)

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        return self._chunks.read(Window.of(self.shape).part(rows, columns))


def _decoder_of_windows(reader: Reader) -> Decoder:
    shape = reader.description.shape
    with reading(reader.description.paths[0]):
        if reader.chunks is None or len(shape) > 2:
            raise ValueError(
                "only a flat and upright raster or Zarr image, with a page for each plane if it "
                "is a TIFF, is read by windows: use read_image"
            )
        return Decoder(reader, functools.cache(lambda: sample_of(reader.read, shape)))
