"""TIFF files, whose bands, stacks and georeferencing are beyond Pillow."""

import contextlib
import functools
import logging
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import imagecodecs
import numpy as np
import tifffile

from wavecut.core.checks import check_size
from wavecut.core.image import nodata_pixels
from wavecut.core.pillow import deep_to_srgb, masked, to_array, upright
from wavecut.io.formats import open_picture

TILE = 256
#: Offsets have 32 bits, and some of the room is for tags.
_MOST_IN_CLASSIC = 2**32 - 2**25
_GDAL_NODATA = 42113
#: Pixel scale, tie points, transformation, the three GeoKey tags, and RPC coefficients.
_GEO_TAGS = (33550, 33922, 34264, 34735, 34736, 34737, 50844)
_PIXEL_IS_POINT = 2
_ALPHAS = (tifffile.EXTRASAMPLE.ASSOCALPHA, tifffile.EXTRASAMPLE.UNASSALPHA)


# tifffile warns of the usual nodata of floats, and drops it; `open_tiff` puts it back.
logging.getLogger("tifffile").addFilter(lambda record: "not castable" not in record.getMessage())


@contextlib.contextmanager
def open_tiff(path: Path) -> Iterator[Any]:
    """The file, which decodes the gaps of a float image as GDAL does."""
    with tifffile.TiffFile(path) as tiff:
        page: Any = tiff.series[0].keyframe
        if tiff.series[0].dtype.kind == "f":
            page.nodata = _nodata_of(page) or 0  # For the tiles that a sparse file leaves out.
            if page.compression == tifffile.COMPRESSION.LERC:
                page.decode = functools.partial(_with_nans, page.decode)
        yield tiff


def _nodata_of(page: Any) -> float | None:
    return float(page.tags[_GDAL_NODATA].value) if _GDAL_NODATA in page.tags else None


def _with_nans(decode: Any, data: bytes | None, *arguments: Any, **keywords: Any) -> Any:
    """LERC keeps NaN in masks of its own, which tifffile does not ask for."""
    segment, *rest = decode(data, *arguments, **keywords)
    if data and (masks := imagecodecs.lerc_decode(data, masks=True)[1]) is not None:
        valid = masks.reshape(-1, *masks.shape[-2:]).transpose(1, 2, 0)
        segment = np.where(valid[: segment.shape[1], : segment.shape[2]], segment, np.nan)
    return segment, *rest


class Stack(NamedTuple):
    """A file's main image. Slices that were written one by one are each a series to tifffile."""

    series: list[Any]
    axes: str
    shape: tuple[int, ...]

    @classmethod
    def of(cls, tiff: Any) -> "Stack":
        first = tiff.series[0]
        alike = [
            each
            for each in tiff.series
            if (each.shape, each.dtype) == (first.shape, first.dtype) and not each.keyframe.is_mask
        ]
        if len(alike) > 1:
            return cls(alike, f"I{first.axes}", (len(alike), *first.shape))
        return cls([first], first.axes, first.shape)

    def read(self) -> np.ndarray:
        parts = [each.asarray() for each in self.series]
        return np.stack(parts) if len(parts) > 1 else parts[0]


def read_tiff(path: Path) -> tuple[np.ndarray, bool]:
    """The image, and whether the file says what its axes are. If so, bands come last."""
    with open_tiff(path) as tiff:
        stack, page = Stack.of(tiff), tiff.series[0].keyframe
        bands = [index for index, axis in enumerate(stack.axes) if axis in "SC"]
        shape = tuple(length for index, length in enumerate(stack.shape) if index not in bands)
        check_size(shape, math.prod(stack.shape) // math.prod(shape))
        if not holds_plain_values(page) and len(shape) == 2:
            with path.open("rb") as file:
                return to_array(open_picture(file)), True
        values = stack.read()
        if "Q" in stack.axes and not bands:
            return values, False
        if len(shape) > 3:
            raise ValueError(f"its axes are {stack.axes}, which is more than one volume")
        values = np.moveaxis(values, bands, range(-len(bands), 0)).reshape(*shape, -1)
        values, hidden = Masking.of(tiff).split(values)
        values = deep_to_srgb(values, page.iccprofile)
        values = masked(values[..., 0] if values.shape[2:] == (1,) else values, hidden)
        return upright(values, orientation_of(page)) if len(shape) == 2 else values, True


def orientation_of(page: Any) -> int:
    """GDAL ignores the orientation, and so must whatever keeps the georeferencing."""
    return 1 if _georeferencing(page) else int(page.tags.valueof("Orientation", 1))


def read_label_tiff(path: Path) -> np.ndarray | None:
    """The stored values, bands last, with nodata as 0. None for a picture that Pillow reads better."""
    with open_tiff(path) as tiff:
        stack, page = Stack.of(tiff), tiff.series[0].keyframe
        check_size((math.prod(stack.shape) // page.samplesperpixel,), page.samplesperpixel)
        if page.compression in (tifffile.COMPRESSION.JPEG, tifffile.COMPRESSION.OJPEG):
            raise ValueError("its JPEG compression changes labels: save it with zlib or LZW")
        is_flat = stack.axes.replace("S", "") == "YX"
        if (
            is_flat
            and page.bitspersample <= 8
            and (page.extrasamples or not holds_plain_values(page))
        ):
            return None
        values = stack.read()
        values = (
            np.moveaxis(values, stack.axes.index("S"), -1)
            if "S" in stack.axes
            else values[..., None]
        )
        values, hidden = Masking.of(tiff).split(values)
        values = np.where((hidden | np.isnan(values[..., 0]))[..., None], 0, values)
        return upright(values, orientation_of(page)) if is_flat else values


def holds_plain_values(page: Any) -> bool:
    kinds = tifffile.PHOTOMETRIC
    decoded_to_rgb = (
        page.photometric == kinds.YCBCR and page.compression == tifffile.COMPRESSION.JPEG
    )
    return page.photometric in (kinds.MINISBLACK, kinds.RGB) or decoded_to_rgb


class Masking(NamedTuple):
    """What hides pixels: alpha bands, a nodata value, and GDAL's mask pages."""

    alphas: list[int]  #: counted from the end
    nodata: float | None
    pages: list[Any]

    @classmethod
    def of(cls, tiff: Any) -> "Masking":
        page = tiff.series[0].keyframe
        extras = enumerate(page.extrasamples, -len(page.extrasamples))
        plane = page.imagelength, page.imagewidth
        return cls(
            [band for band, kind in extras if kind in _ALPHAS],
            _nodata_of(page),
            [each for each in tiff.series[1:] if each.keyframe.is_mask and each.shape == plane],
        )

    @property
    def is_declared(self) -> bool:
        return bool(self.alphas or self.pages) or self.nodata is not None

    def split(
        self, values: np.ndarray, shown: list[np.ndarray] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The bands but alpha, and what is hidden. `shown` are the pages' windows, if not whole."""
        hidden = np.zeros(values.shape[:-1], bool)
        if self.alphas:
            hidden |= values[..., self.alphas[0]] == 0
            values = np.delete(values, self.alphas, axis=-1)
        if self.nodata is not None:
            hidden |= nodata_pixels(values, self.nodata)
        for mask in [page.asarray() for page in self.pages] if shown is None else shown:
            hidden |= mask == 0
        return values, hidden


def _georeferencing(page: Any) -> list[tuple[Any, ...]]:
    tags = (page.tags[code] for code in _GEO_TAGS if code in page.tags)
    return [(tag.code, tag.dtype, tag.count, tag.value, True) for tag in tags]


def georeferencing(path: Path) -> list[tuple[Any, ...]]:
    """The tags that place a GeoTIFF on the Earth; none for any other TIFF."""
    with tifffile.TiffFile(path) as tiff:
        return _georeferencing(tiff.pages.first)


def map_transform(path: Path) -> np.ndarray | None:
    """The 2x3 matrix from a pixel's (column, row, 1) to its centre on the map, if there is one."""
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        scale, ties, matrix = (page.tags.valueof(code) for code in _GEO_TAGS[:3])
        is_point = (page.geotiff_tags or {}).get("GTRasterTypeGeoKey") == _PIXEL_IS_POINT
    if scale is not None and ties is not None:
        column, row, _, x, y = np.ravel(ties)[:5]
        transform = np.array(
            [[scale[0], 0, x - column * scale[0]], [0, -scale[1], y + row * scale[1]]]
        )
    elif matrix is not None:
        transform = np.reshape(matrix, (4, 4))[:2, [0, 1, 3]]
    else:
        return None
    transform[:, 2] += 0 if is_point else transform[:, :2].sum(axis=1) / 2
    return transform


def write_tiff(
    path: Path, labels: Any, shape: tuple[int, ...], dtype: np.dtype, place: list[tuple[Any, ...]]
) -> None:
    """Write an array, or its compressed tiles, with the tags from `georeferencing` and nodata 0."""
    tifffile.imwrite(
        path,
        labels,
        shape=shape,
        dtype=dtype,
        bigtiff=math.prod(shape) * dtype.itemsize > _MOST_IN_CLASSIC,
        tile=(TILE, TILE) if len(shape) == 2 else None,
        photometric="minisblack",
        compression="zlib",
        compressionargs={"level": 1},
        metadata={"axes": "ZYX"[-len(shape) :]},
        extratags=[*place, (_GDAL_NODATA, "s", 0, "0", True)] if place else [],
    )
