"""Georeferenced rasters, through rasterio. GDAL's rules decide their place, nodata and side-cars."""

import base64
import contextlib
import html
import math
import os
import re
import shutil
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rasterio
import rasterio.shutil
from numpy.typing import NDArray
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioIOError
from rasterio.io import DatasetReader, DatasetWriter, MemoryFile

from wavecut.core.description import Description, Georeference
from wavecut.core.pillow import masked
from wavecut.core.threads import available_cores, share
from wavecut.core.windows import Window
from wavecut.io.formats import RASTER_DRIVERS, format_of, renamed, side_cars
from wavecut.io.reader import Reader, Selection
from wavecut.io.vrt import safe_vrt

_SETTINGS = {
    # GDAL then looks for side-cars by the names that `side_cars` tries, and lists no folder.
    "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE",
    "GDAL_VRT_ENABLE_PYTHON": "NO",
    "GDAL_VRT_RAWRASTERBAND_ALLOWED_SOURCE": "ALL",  # `safe_vrt` has applied GDAL's rule.
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE",  # Or a file that is cut short ends in grey.
    "GTIFF_VIRTUAL_MEM_IO": "IF_ENOUGH_RAM",  # Several times faster on an uncompressed file.
    "GDAL_NUM_THREADS": "1",  # GDAL's own threads do not survive a fork.
}
_WITHOUT_PLACE = {"GEOREF_SOURCES": "NONE"}
_RGB = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
_BLACK_AND_WHITE = {0: (0, 0, 0, 255), 1: (255, 255, 255, 255)}

warnings.filterwarnings("ignore", category=NotGeoreferencedWarning, module=re.escape(__name__))


class Source(NamedTuple):
    """Something that GDAL may open, since all that it leads to is on this machine."""

    name: str
    driver: str
    blocks: tuple[int, ...] = ()  #: the tiles or strips that hold its pixels

    @classmethod
    def of(cls, path: Path, driver: str) -> "Source":
        source = cls.unopened(path, driver)
        if driver == "VRT":
            return source
        # Without the CRS, which may not be decodable.
        with source.open(**(_WITHOUT_PLACE if driver == "GTiff" else {})) as dataset:
            _check_header(path, driver, dataset)
            return source._replace(blocks=dataset.block_shapes[0] if dataset.count else ())

    @classmethod
    def unopened(cls, path: Path, driver: str) -> "Source":
        """Whoever opens it first must `_check_header`."""
        if driver == "VRT":
            vrt = safe_vrt(path)
            files = [cls.of(*each) for each in vrt.sources.items() if each[1] not in ("", "VRT")]
            return cls(vrt.xml, driver, files[0].blocks if files else ())
        _check_side_cars(path)
        return cls(str(path.absolute()), driver)

    def in_utf_8(self) -> "Source":
        """A VRT of it. rasterio decodes only UTF-8, but older programs write names in Latin-1."""
        with rasterio.Env(**_SETTINGS), MemoryFile(ext="vrt") as copy:
            rasterio.shutil.copy(f"vrt://{self.name}?if={self.driver}", copy.name, driver="VRT")
            xml = copy.read().decode(errors="surrogateescape")
        latin_1 = {0xDC00 + byte: byte for byte in range(128, 256)}
        return self._replace(name=xml.translate(latin_1), driver="VRT")

    @contextlib.contextmanager
    def open(self, **options: str) -> Iterator[DatasetReader]:
        """A handle for one thread. Closing it frees what GDAL has cached."""
        try:
            with (
                rasterio.Env(**_SETTINGS),
                _named_in_utf_8(self.name) as name,
                DatasetReader(name, driver=[self.driver], **options) as dataset,
            ):
                yield dataset
        except RasterioIOError as error:
            raise ValueError(str(error.__cause__ or error).replace(self.name, "it")) from error


@contextlib.contextmanager
def _named_in_utf_8(name: str) -> Iterator[str]:
    """rasterio takes no other names, so a file with one is reached through links, as are its side-cars."""
    if not (re.search("[\udc80-\udcff]", name) and os.path.isfile(name)):  # noqa: PTH113 (or XML)
        yield name
        return
    path = Path(name)
    with tempfile.TemporaryDirectory() as folder:
        for each in dict.fromkeys([path, *side_cars(path)]):
            Path(folder, renamed(each, path, "link")).symlink_to(each)
        yield str(link := Path(folder, renamed(path, path, "link")))
        if (written := Path(f"{link}.aux.xml")).is_file() and not written.is_symlink():
            shutil.move(written, f"{path}.aux.xml")


def _check_side_cars(path: Path) -> None:
    """GDAL opens these, or what they name, with whatever driver their content asks for."""
    for side_car in side_cars(path):
        match side_car.suffix.lower():
            case ".msk" | ".ovr":
                if format_of(side_car) != "GTiff":
                    raise ValueError(f"its side-car {side_car.name} is not a TIFF: remove it")
                Source.of(side_car, "GTiff")
            case ".aux":
                with side_car.open("rb") as file:
                    if re.match(rb"(?i)EHFA_HEADER_TAG[^\0]", file.read(16)):
                        raise ValueError(f"its side-car {side_car.name} is damaged: remove it")
            case ".xml":
                if "overview_file" in html.unescape(side_car.read_text("latin-1")).lower():
                    raise ValueError(
                        f"{side_car.name} names an OVERVIEW_FILE, which is never followed"
                    )


def _check_header(path: Path, driver: str, dataset: DatasetReader) -> None:
    if "overview_file" in map(str.lower, dataset.tags(ns="OVERVIEWS")):
        raise ValueError(f"{path.name} names an OVERVIEW_FILE, which is never followed")
    if driver == "ENVI":
        _check_length(path, dataset)


def _check_length(path: Path, dataset: DatasetReader) -> None:
    """GDAL reads zeros past the end of an ENVI file."""
    header = dataset.tags(ns="ENVI")
    size = dataset.count * math.prod(dataset.shape) * np.dtype(dataset.dtypes[0]).itemsize
    is_compressed = header.get("file_compression", "0") != "0"
    if not is_compressed and path.stat().st_size < int(header.get("header_offset", 0)) + size:
        raise ValueError(f"{path.name} is cut short")


def read_into(dataset: DatasetReader, window: Window, out: np.ndarray) -> None:
    """Fill an array whose bands are last."""
    bounds = tuple((span.start, span.stop) for span in window)
    if len(set(dataset.dtypes)) == 1:
        dataset.read(out=out.transpose(2, 0, 1), window=bounds)
    else:
        for band in dataset.indexes:
            out[..., band - 1] = dataset.read(band, window=bounds)


class RasterReader(Reader):
    #: Fills an array with a window's stored numbers, if something does that faster than GDAL.
    decode: Callable[[Window, np.ndarray], None] | None = None

    def __init__(self, path: Path, driver: str, selection: Selection | None = None) -> None:
        self._source = Source.unopened(path, driver)
        try:
            self._read_header(path, driver)
        except UnicodeDecodeError:
            self._source = Source.of(path, driver).in_utf_8()
            self._read_header(path, driver)
        if selection:
            selection.check_single()

    def _read_header(self, path: Path, driver: str) -> None:
        with self._source.open() as dataset:
            if self._source.driver != "VRT":
                _check_header(path, driver, dataset)
            if not dataset.count or "complex" in str(dataset.dtypes):
                raise ValueError("it holds no bands of real numbers")
            self.description = Description(
                dataset.shape,
                ("y", "x"),
                color=dataset.colorinterp[:3] == _RGB,
                band_names=tuple(name or "" for name in dataset.descriptions),
                georeference=_georeference_of(dataset),
                paths=(path,),
                format=driver,
            )
            if driver in RASTER_DRIVERS:
                self.chunks = self._source.blocks or dataset.block_shapes[0]
            self._note_encoding(dataset, driver)
            self._note_masks(dataset)
            note = dataset.tags().get("TIFFTAG_IMAGEDESCRIPTION", "")
            self.holds_our_labels = self.nodata == [0] and note.endswith('"axes": "YX"}')

    def _note_encoding(self, dataset: DatasetReader, driver: str) -> None:
        kinds, structure = dataset.colorinterp, dataset.tags(ns="IMAGE_STRUCTURE")
        self.bands = dataset.count
        self.dtype = self._stored_type = np.result_type(*dataset.dtypes)
        self.lossy = driver == "JPEG" or "JPEG" in structure.get("COMPRESSION", "").split()
        if ColorInterp.alpha in kinds[1:]:
            self.alpha, self.doubts_alpha = kinds.index(ColorInterp.alpha, 1), driver != "PNG"
        if kinds[0] == ColorInterp.palette and self.bands == 1 + (self.alpha is not None):
            self.palette = None if "MINISWHITE" in structure else _palette_of(dataset)
        if dataset.tags(1, ns="IMAGE_STRUCTURE").get("NBITS") == "1" and self.palette is None:
            self.dtype = np.dtype(bool)
        if set(dataset.scales) != {1} or set(dataset.offsets) != {0}:
            self.scaling = dataset.scales, dataset.offsets
        if profile := dataset.tags(ns="COLOR_PROFILE").get("SOURCE_ICC_PROFILE"):
            self.profile = base64.b64decode(profile)

    def _note_masks(self, dataset: DatasetReader) -> None:
        """Each band has nodata, a mask or neither. Alpha is left to the `Decoder`."""
        self.nodata: list[float | None] = [None] * self.bands
        self._mask_bands = []
        for band, flags in enumerate(map(set, dataset.mask_flag_enums)):
            if flags == {MaskFlags.nodata}:
                self.nodata[band], self.maskable = dataset.nodatavals[band], True
            elif not flags & {MaskFlags.all_valid, MaskFlags.alpha}:
                self._mask_bands.append(band)
                self._shares_mask, self.maskable = MaskFlags.per_dataset in flags, True

    @property
    def says_more(self) -> bool:
        """Whether GDAL has found more than the pixels."""
        description = self.description
        named = any(description.band_names)
        return bool(description.georeference or named or self.maskable or self.scaling)

    def read(self, window: Window | None = None) -> np.ndarray:
        whole = window or Window.of(self.description.shape)
        values = np.empty((*whole.shape, self.bands), self._stored_type)
        hidden = np.zeros(values.shape, bool) if self.maskable else None
        step = self.chunks[0] if self.chunks else len(values)
        # Looking up the CRS takes most of the time of opening a file.
        options = _WITHOUT_PLACE if self._source.driver == "GTiff" else {}

        def read_blocks(blocks: slice) -> None:
            rows = slice(blocks.start * step, blocks.stop * step)
            part = Window(whole.rows[rows], whole.columns)
            if self.decode:
                self.decode(part, values[rows])
            else:
                with self._source.open(**options) as dataset:
                    read_into(dataset, part, values[rows])
            if hidden is not None:
                flag_nodata(values[rows], self.nodata, hidden[rows])
                if self._mask_bands:
                    self._flag_masks(part, hidden[rows])

        threads = 1 if window else available_cores()
        share(read_blocks, -(-len(values) // step), step * len(whole.columns), threads)
        return masked(values.astype(self.dtype, copy=False), hidden)

    def _flag_masks(self, window: Window, hidden: np.ndarray) -> None:
        bounds = tuple((span.start, span.stop) for span in window)
        with self._source.open() as dataset:
            for band in self._mask_bands:
                if band == self._mask_bands[0] or not self._shares_mask:
                    flags = dataset.read_masks(band + 1, window=bounds) == 0
                hidden[..., band] = flags


def flag_nodata(values: np.ndarray, nodata: Sequence[float | None], out: np.ndarray) -> None:
    """What GDAL's masks say of each band's nodata, without decoding the file again as they would."""
    is_uniform = len({str(value) for value in nodata}) == 1
    for band, value in [(slice(None), nodata[0])] if is_uniform else enumerate(nodata):
        part, flags = values[..., band], out[..., band]
        if value is None:
            continue
        if math.isnan(value):
            np.isnan(part, out=flags)
        elif values.dtype.kind != "f":
            np.equal(part, int(value), out=flags)
        elif value == 0 or math.isinf(value):
            np.equal(part, value, out=flags)
        else:  # GDAL allows for the rounding of the value as text, by this much.
            margin = 4 * float(np.finfo("f4").eps) * abs(value)
            with np.errstate(over="ignore"):
                np.logical_and(part > value - margin, part < value + margin, out=flags)
                if abs(value) > np.finfo(values.dtype).max / 2:  # Its margin overflows there.
                    flags |= np.isinf(part + value)


def _palette_of(dataset: DatasetReader) -> NDArray[np.uint8] | None:
    """GDAL makes one up for a file of one bit."""
    try:
        colors = dataset.colormap(1)
    except ValueError:
        return None
    return None if colors == _BLACK_AND_WHITE else np.array(list(colors.values()), np.uint8)


def describe_dataset(dataset: DatasetReader) -> Description:
    """Of a file that the caller has opened."""
    return Description(
        dataset.shape,
        ("y", "x"),
        georeference=_georeference_of(dataset),
        paths=tuple(map(Path, dataset.files[:1])),
    )


def _georeference_of(dataset: DatasetReader) -> Georeference | None:
    points, points_crs = dataset.gcps
    transform = None if dataset.transform.is_identity else tuple(dataset.transform)[:6]
    crs = dataset.crs if transform or not points else points_crs
    gcps = () if transform else tuple((p.row, p.col, p.x, p.y, p.z) for p in points)
    place = Georeference(transform, _wkt(crs), gcps, dataset.tags(ns="RPC") or None)
    return place if any(place) else None


def _wkt(crs: CRS | None) -> str | None:
    return crs.to_wkt() if crs else None


def is_same_crs(one: str | None, other: str | None) -> bool:
    """One CRS can be written in many ways."""
    return bool(CRS.from_wkt(one) == CRS.from_wkt(other)) if one and other else one == other


def add_georeference(path: Path, place: Georeference) -> None:
    """Make a TIFF of labels a GeoTIFF, with 0 as nodata.

    A CRS that GeoTIFF cannot hold goes into an `.aux.xml` beside it.
    """
    crs = CRS.from_wkt(place.crs) if place.crs else CRS()
    with (
        rasterio.Env(**_SETTINGS),
        _named_in_utf_8(str(path.absolute())) as name,
        DatasetWriter(Path(name), "r+", driver="GTiff") as dataset,
    ):
        dataset.nodata = 0
        if place.gcps:
            dataset.gcps = [GroundControlPoint(*point) for point in place.gcps], crs
        elif crs:
            dataset.crs = crs
        if place.transform:
            dataset.transform = rasterio.Affine(*place.transform)
        if place.rpcs:
            dataset.update_tags(ns="RPC", **place.rpcs)
