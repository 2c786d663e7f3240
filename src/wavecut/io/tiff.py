"""TIFF files through tifffile: reading their series, stacks and voxel sizes."""

import logging
import math
import re
import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPageSeries

from wavecut.core.description import Description
from wavecut.core.pillow import masked, upright, upright_shape
from wavecut.core.units import voxel_size
from wavecut.core.windows import Window, blocks_under
from wavecut.io.formats import renamed, side_cars
from wavecut.io.reader import Layout, Reader, Selection, chosen

if TYPE_CHECKING:
    from wavecut.io.rasters import RasterReader

#: tifffile's letters for axes, as kinds. Its others count positions, tiles, angles and the like.
_KINDS = dict(zip("XYZCSEHTQ", "xyzcccct?", strict=True))
#: Pixel scale, tie points, transformation, GeoKeys and their values, RPCs, GDAL's metadata and nodata.
_TAGS_FOR_GDAL = (33550, 33922, 34264, 34735, 34736, 34737, 50844, 42112, 42113)
_UNKNOWN_TO_GDAL = [
    each for each in COMPRESSION if re.search("JPEGX[LR]|JPEG_?2000|JP2", each.name)
]
_PREVIEW_NAME = re.compile(r"(?i)(thumbnail|label|macro|overview|map)( image)?")
_PLAIN = (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE)
_LOSSLESS = (COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE, COMPRESSION.LZW, COMPRESSION.ZSTD)
_ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)

# tifffile warns of the usual nodata of floats, which is GDAL's to read.
logging.getLogger("tifffile").addFilter(lambda record: "GDAL_NODATA" not in record.getMessage())


def open_tiff(path: Path, selection: Selection) -> Reader:
    """GDAL's reader for a map, Pillow's for a print in CMYK or the like, and otherwise tifffile's."""
    with TiffFile(path) as tiff:
        images = _images_of(tiff)
        parts = images[chosen("series", selection.series, len(images))] if images[1:] else images[0]
        selection = selection._replace(series=None) if images[1:] else selection
        page: Any = parts[0].keyframe
        has_mask = any(each.keyframe.is_mask for each in tiff.series)
        is_map = has_mask or any(code in page.tags for code in _TAGS_FOR_GDAL)
        _check_complete(tiff, parts, may_be_sparse=is_map or page.is_svs or page.is_philips)
        is_single = len(parts) == 1 and parts[0].size == page.size and page.imagedepth == 1
        raster = None
        if is_map or side_cars(path):
            from wavecut.io.rasters import RasterReader

            if page.compression in _UNKNOWN_TO_GDAL and not has_mask:
                return TiffReader(path, tiff, parts, selection, _tags_through_gdal(path, page))
            raster = RasterReader(path, "GTiff", selection if is_single else None)
            is_first = page.offset == tiff.pages.first.offset
            if raster.says_more and is_single and is_first and not (tiff.is_imagej or tiff.is_ome):
                _speed_up(raster, page)
                return raster
        if (
            page.photometric not in _PLAIN
            and not _is_rgb_jpeg(page)
            and is_single
            and not images[1:]
        ):
            from wavecut.io.photos import PhotoReader

            return PhotoReader(path, selection)
        return TiffReader(path, tiff, parts, selection, raster)


def _is_rgb_jpeg(page: Any) -> bool:
    return (page.photometric, page.compression) == (PHOTOMETRIC.YCBCR, COMPRESSION.JPEG)


def _tags_through_gdal(path: Path, page: Any) -> "RasterReader":
    """Of one pixel with the page's tags and side-cars, since GDAL opens no file that it cannot decode."""
    from wavecut.io.rasters import RasterReader

    if any(each.suffix.lower() == ".msk" for each in side_cars(path)):
        raise ValueError(f"GDAL cannot apply a mask to {page.compression.name} compression")
    with tempfile.TemporaryDirectory() as folder:
        pixel = Path(folder, f"pixel{path.suffix}")
        for side_car in side_cars(path):
            shutil.copyfile(side_car, pixel.with_name(renamed(side_car, path, pixel.stem)))
        tifffile.imwrite(
            pixel,
            np.zeros((1, 1, page.samplesperpixel), page.dtype),
            photometric="minisblack",
            planarconfig="contig" if page.samplesperpixel > 1 else None,
            extratags=[page.tags[code].astuple() for code in _TAGS_FOR_GDAL if code in page.tags],
        )
        return RasterReader(pixel, "GTiff")


def _speed_up(raster: "RasterReader", page: Any) -> None:
    if page.compression == COMPRESSION.NONE:
        return
    planes = _Planes([page])
    # GDAL offers a lone strip by rows, but would decode it from the top for each of them.
    raster.chunks = planes.blocks
    # It splits a tile into bands and joins them again, which for bytes takes a third more time.
    has_bytes = page.photometric in _PLAIN and page.bitspersample == 8
    # With JPEG in YCbCr it takes three times as long.
    is_faster = (has_bytes and page.compression in _LOSSLESS) or _is_rgb_jpeg(page)
    if is_faster and all(page.databytecounts):
        raster.decode = planes.read_into


def _images_of(tiff: TiffFile) -> list[list[TiffPageSeries]]:
    """The file's images, less masks and previews. Slices that were written one by one are one image."""
    first, *rest = tiff.series
    kept = [first, *(each for each in rest if not _is_preview(each, first))]
    is_stack = first.kind in ("shaped", "generic") and first.size == first.keyframe.size
    if is_stack and all((each.shape, each.dtype) == (first.shape, first.dtype) for each in kept):
        return [kept]
    return [[each] for each in kept]


def _is_preview(series: TiffPageSeries, main: TiffPageSeries) -> bool:
    page, full = series.keyframe, main.keyframe
    shrink = full.imagewidth / page.imagewidth
    is_small_copy = shrink >= 2 and abs(full.imagelength / shrink - page.imagelength) <= 1
    is_marked = page.is_mask or page.is_reduced or _PREVIEW_NAME.fullmatch(series.name)
    return bool(is_marked or (is_small_copy and series.kind == "generic"))


def _check_complete(tiff: TiffFile, parts: list[TiffPageSeries], may_be_sparse: bool) -> None:
    """tifffile and GDAL would put zeros for what is missing. A sparse file marks what it leaves out."""
    stated = (tiff.imagej_metadata or {}).get("images", 0) * parts[0].keyframe.size
    if parts[0].kind != "imagej" and stated > sum(each.size for each in tiff.series):
        raise ValueError("it is cut short")
    for series in parts:
        start, needed = series.dataoffset, math.prod(series.keyframe.chunked)
        if start is not None and start + series.nbytes <= tiff.filehandle.size:
            continue
        for page in series.pages:
            if page is None:
                raise ValueError("some of its planes are missing, or the files that hold them")
            offsets, lengths = np.array(page.dataoffsets), np.array(page.databytecounts)
            if min(len(offsets), len(lengths)) < needed:
                raise ValueError("some of its tiles or strips are missing")
            offsets, lengths = offsets[:needed], lengths[:needed]
            if (offsets + lengths).max() > page.parent.filehandle.size:
                raise ValueError("it is cut short")
            is_marked = (offsets == 0) & (lengths == 0) & may_be_sparse
            if (((offsets == 0) | (lengths == 0)) & ~is_marked).any():
                raise ValueError("some of its tiles or strips are missing")


class TiffReader(Reader):
    """`raster` is GDAL's view of the first page, if the file has tags or side-cars for it."""

    def __init__(
        self,
        path: Path,
        tiff: TiffFile,
        parts: list[TiffPageSeries],
        selection: Selection,
        raster: "RasterReader | None",
    ) -> None:
        series, place = parts[0], raster.description.georeference if raster else None
        page: Any = series.keyframe
        axes, stored = series.axes, series.shape
        if parts[1:]:
            axes, stored = f"I{axes}", (len(parts), *stored)
        kinds = _kinds_of(axes, selection, is_map=place is not None)
        layout = self._layout = Layout.of(kinds, stored, selection)
        self._path, self._series = path, [tiff.series.index(each) for each in parts]
        self._nodata = raster.nodata[0] if raster else None
        self.bands, self.dtype = layout.band_count, series.dtype
        self.lossy = page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG)
        self.maskable, self.profile = self._nodata is not None, page.iccprofile
        if raster and raster.bands == self.bands:
            self.scaling = raster.scaling

        color: bool | None = False
        if not kinds.strip("?") and layout.bands == [len(kinds) - 1]:
            color = None  # A bare array with its bands last is taken as it would be in memory.
        elif self.bands == page.samplesperpixel:
            color = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
            self._note_alpha_and_palette(tiff, page)

        spatial = "".join(axes[axis] for axis in layout.spatial).replace("I", "Z")
        sizes, names = (
            _ome_facts(tiff, series) if series.kind == "ome" else _imagej_facts(tiff, page)
        )
        stated = [sizes.get(axis, (None, None)) for axis in spatial]
        spacing, unit = voxel_size(*zip(*stated, strict=True))
        # GDAL ignores the orientation, and so must whatever keeps its georeferencing.
        may_turn = len(spatial) == 2 and not place
        self._orientation = int(page.tags.valueof("Orientation", 1)) if may_turn else 1
        names = names or (raster.description.band_names if raster else ())
        self.description = Description(
            upright_shape(layout.shape, self._orientation),
            layout.axes,
            spacing and upright_shape(spacing, self._orientation),
            unit,
            color,
            names if len(names) == self.bands else (),
            place if len(spatial) == 2 else None,
            (path,),
            {"ome": "OME-TIFF", "imagej": "ImageJ"}.get(series.kind, "TIFF"),
        )

        self._numbers, self._planes = _page_numbers(layout, parts), None
        if spatial == "YX" and self._numbers is not None:
            pages = [each for part in parts for each in part.pages]
            self._planes = _Planes([pages[number] for number in self._numbers.flat])
            self.chunks = self._planes.blocks if self._orientation == 1 else None

    def _note_alpha_and_palette(self, tiff: TiffFile, page: Any) -> None:
        for band, kind in enumerate(page.extrasamples, self.bands - len(page.extrasamples)):
            if kind in _ALPHAS and self.alpha is None:
                self.alpha, self.doubts_alpha = band, kind == EXTRASAMPLE.UNASSALPHA
        # In microscopy, a palette only says how to display a channel.
        is_microscopy = tiff.is_imagej or tiff.is_ome or tiff.is_lsm or tiff.is_stk
        if page.photometric == PHOTOMETRIC.PALETTE and not is_microscopy:
            self.palette = _palette_of(page.colormap)

    def read(self, window: Window | None = None) -> np.ndarray:
        if self._planes and (window or self._planes.needs_gdal):
            window = window or Window.of(self._layout.shape)
            self._planes.read_into(
                window, values := np.empty((*window.shape, self.bands), self.dtype)
            )
        else:
            values = self._layout.arranged(self._read_pages())
        if self._nodata is not None:
            from wavecut.io.rasters import flag_nodata

            flag_nodata(values, [self._nodata], hidden := np.empty(values.shape, bool))
            values = masked(values, hidden)
        return upright(values, self._orientation)

    def _read_pages(self) -> np.ndarray:
        key = self._layout.key()
        with TiffFile(self._path) as tiff:
            parts = [tiff.series[number] for number in self._series]
            if parts[1:]:
                return np.stack([each.asarray() for each in parts[key[0]]])[:, *key[1:]]
            if not self._layout.picks:
                return parts[0].asarray()
            if self._numbers is None:
                return parts[0].asarray(out="memmap")[key]
            pages = tiff.asarray(self._numbers.ravel().tolist(), series=parts[0])
            pages = pages.reshape(*self._numbers.shape, *parts[0].keyframe.shape)
            return pages[(slice(None),) * self._numbers.ndim + key[self._numbers.ndim :]]


def _kinds_of(axes: str, selection: Selection, is_map: bool) -> str:
    if set(axes) == set("QYX"):  # tifffile names the last two even of a bare array.
        return "?" * len(axes)
    # Pages that the file does not explain are slices, but a map has none.
    pages = "?" if selection.channel_axis != "auto" else "p" if is_map else "z"
    return "".join(pages if axis == "I" else _KINDS.get(axis, "p") for axis in axes)


def _page_numbers(layout: Layout, parts: list[TiffPageSeries]) -> np.ndarray | None:
    """Those that hold the image, on the axes that come before a page's own; None if unclear."""
    inner = parts[0].keyframe.shape
    outer = layout.stored[: len(layout.stored) - len(inner)]
    if layout.stored[len(outer) :] != inner or any(each.is_truncated for each in parts):
        return None
    return np.asarray(np.arange(math.prod(outer)).reshape(outer)[layout.key()[: len(outer)]])


class _Planes:
    """The pages that hold the bands of a flat image, by windows.

    GDAL could read most of them, but it lacks the codecs of many slides, such as JPEG 2000.
    """

    def __init__(self, pages: list[Any]) -> None:
        key = self._key = pages[0].keyframe
        self._pages = [(Path(page.parent.filehandle.path), page) for page in pages]
        self._decode = key.decode
        tiles, strips = (key.tilelength, key.tilewidth), (key.rowsperstrip, key.imagewidth)
        self.blocks = tiles if key.is_tiled else strips
        # tifffile takes a JPEG of one band for a colour picture, and drops LERC's NaN.
        is_planar_jpeg = key.compression == COMPRESSION.JPEG and key.shaped[0] > 1
        self.needs_gdal = is_planar_jpeg or key.compression == COMPRESSION.LERC

    def read_into(self, window: Window, out: np.ndarray) -> None:
        read = self._read_with_gdal if self.needs_gdal else self._read_segments
        parts = np.split(out, len(self._pages), -1)
        for (path, page), bands in zip(self._pages, parts, strict=True):
            read(path, page, window, bands)

    def _read_with_gdal(self, path: Path, page: Any, window: Window, out: np.ndarray) -> None:
        from wavecut.io.rasters import Source, read_into

        with Source(f"GTIFF_DIR:off:{page.offset}:{path}", "GTiff").open() as dataset:
            read_into(dataset, window, out)

    def _read_segments(self, path: Path, page: Any, window: Window, out: np.ndarray) -> None:
        planes, _, height, width, _ = self._key.shaped
        down, across = -(-height // self.blocks[0]), -(-width // self.blocks[1])
        with path.open("rb") as file:
            for plane, bands in enumerate(np.split(out, planes, -1)):
                for (row, column), block in blocks_under(window, self.blocks):
                    index = (plane * down + row) * across + column
                    file.seek(page.dataoffsets[index])
                    data = file.read(page.databytecounts[index]) or None
                    segment = self._decode(data, index, jpegtables=page.jpegtables)[0]
                    shared = window & block
                    part = self._key.nodata if segment is None else segment[0][shared.within(block)]
                    bands[shared.within(window)] = part


def _palette_of(colormap: np.ndarray) -> np.ndarray:
    """It should have 16 bits, but some writers give 8."""
    colors = colormap.T >> 8 if colormap.max() > 255 else colormap.T
    return np.column_stack([colors, np.full(len(colors), 255)]).astype(np.uint8)


#: The size and its unit along each axis, by tifffile's letter; and the names of the channels.
_Facts = tuple[dict[str, tuple[float | None, str | None]], tuple[str, ...]]


def _ome_facts(tiff: TiffFile, series: TiffPageSeries) -> _Facts:
    images = ElementTree.fromstring(tiff.ome_metadata or "").findall("{*}Image/{*}Pixels")
    if len(images) != len(tiff.series):  # The metadata is in a companion file, or fits no series.
        return {}, ()
    pixels = images[tiff.series.index(series)]
    sizes = {
        axis: (
            float(pixels.get(f"PhysicalSize{axis}", "nan")),
            pixels.get(f"PhysicalSize{axis}Unit", "um"),
        )
        for axis in "ZYX"
    }
    return dict(sizes), tuple(each.get("Name", "") for each in pixels.findall("{*}Channel"))


def _imagej_facts(tiff: TiffFile, page: Any) -> _Facts:
    """Without ImageJ's unit, a resolution is for printing. ImageJ leaves out a spacing of 1."""
    facts = tiff.imagej_metadata or {}
    labels = facts.get("Labels", ())
    names = tuple(labels) if isinstance(labels, list) else ()
    if "unit" not in facts and "spacing" not in facts:
        return {}, names
    across, down = (1 / each if each else None for each in page.resolution)
    sizes = {"Z": abs(facts.get("spacing", 1)), "Y": down, "X": across}
    return {
        axis: (size, facts.get(f"{axis.lower()}unit", facts.get("unit")))
        for axis, size in sizes.items()
    }, names
