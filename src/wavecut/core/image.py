"""Whatever a caller calls an image: its checked values, and the 8-bit `Raster` that kernels take."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from wavecut.core.arrays import as_array, is_instance
from wavecut.core.axes import MANY_CHANNELS, bands_last, batch_bands_last
from wavecut.core.checks import check_covers, check_size, real_number
from wavecut.core.jit import kernel
from wavecut.core.runs import split_into_runs
from wavecut.core.scaling import scaled

NOTHING_LEFT = "no pixel is left to segment: all are masked, transparent, nodata or NaN"


class Raster(NamedTuple):
    """An image or a volume, ready for the kernels."""

    pixels: np.ndarray  #: C-ordered uint8, with a last axis of 3, 6, 9... bands; 0 where not valid
    valid: np.ndarray | None  #: None if every pixel is
    color: bool  #: whether the first three bands are sRGB
    spacing: tuple[float, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.pixels.shape[:-1]

    @property
    def area(self) -> int:
        """The number of valid pixels."""
        return self.pixels[..., 0].size if self.valid is None else int(np.count_nonzero(self.valid))


def to_pixels(values: np.ndarray, valid: np.ndarray | None) -> np.ndarray:
    """`Raster.pixels` for uint8 values with their bands last."""
    if valid is not None:
        values = blanked(values, valid)
    bands = values.shape[-1]
    if bands % 3 == 0:
        return np.ascontiguousarray(values)
    pixels = np.zeros((*values.shape[:-1], -(-bands // 3) * 3), np.uint8)
    if bands > 6:
        pixels[..., :bands] = values[..., :bands]
    else:  # NumPy copies a few bands several times faster one by one.
        for band in range(3 if bands == 1 else bands):
            pixels[..., band] = values[..., band % bands]
    return pixels


def blanked(pixels: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """A copy of uint8 bands with 0 where they are not valid."""
    bounds, _, kept = split_into_runs(valid)
    copy = pixels.copy()
    _blank(bounds, kept, pixels.shape[-1], copy.reshape(-1))
    return copy


@kernel
def _blank(bounds: np.ndarray, kept: np.ndarray, bands: int, values: np.ndarray) -> None:
    for run in range(len(kept)):
        if not kept[run]:
            values[bounds[run] * bands : bounds[run + 1] * bands] = 0


class Values(NamedTuple):
    """An image's own numbers, bands last, and which pixels count (None for all)."""

    values: np.ndarray
    valid: np.ndarray | None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[:-1]


def as_values(image: Any, channel_axis: int | None = -1, mask: Any = None) -> Values:
    """Check an image, and gather its masks: `mask`, its own, and values that are not finite."""
    if is_instance(image, "PIL.Image", "Image"):
        from wavecut.core.pillow import to_array

        check_size(image.size)
        image, channel_axis = to_array(image), -1
    array = bands_last(as_array("image", image), channel_axis)
    check_size(array.shape[:-1], array.shape[-1])
    return with_masks(array, mask, declared_nodata(image))


def with_masks(array: np.ndarray, mask: Any, nodata: float | None) -> Values:
    """`as_values` for an array whose bands are last."""
    values = np.ma.getdata(array)
    shown = [] if mask is None else [as_mask(mask, values.shape[:-1])]
    if np.ma.getmask(array) is not np.ma.nomask:
        shown.append(~_any_band(np.ma.getmaskarray(array)))
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        shown.append(~_any_band(~np.isfinite(values)))
    if nodata is not None:
        shown.append(~nodata_pixels(values, nodata))
    valid = functools.reduce(np.logical_and, shown) if shown else None
    if values.dtype == bool:
        values = (values.view(np.uint8) != 0) * np.uint8(255)
    return Values(values, None if valid is None or valid.all() else valid)


def declared_nodata(image: Any) -> Any:
    """As xarray carries it from a raster file."""
    attributes = getattr(image, "attrs", {})
    return attributes.get("_FillValue", attributes.get("nodata"))


def nodata_pixels(values: np.ndarray, nodata: float) -> np.ndarray:
    """Where any band has the nodata value; or every band, for 0 and 255, which colours hold too."""
    with np.errstate(over="ignore"):
        return ~_any_band(values != nodata) if nodata in (0, 255) else _any_band(values == nodata)


def _any_band(flags: np.ndarray) -> np.ndarray:
    if flags.shape[-1] > MANY_CHANNELS:
        return np.asarray(flags.any(axis=-1))
    found = flags[..., 0].copy()
    for band in range(1, flags.shape[-1]):  # Many times faster than reducing a short last axis.
        found |= flags[..., band]
    return found


def as_mask(mask: Any, shape: tuple[int, ...]) -> np.ndarray:
    """True where `mask` is non-zero."""
    array = np.ma.filled(as_array("mask", mask), 0)
    check_covers("mask", array.shape, shape)
    if array.dtype == bool:  # Pillow's booleans are 255, which kernels would count as such.
        array = array.view(np.uint8)
    return np.asarray((np.nan_to_num(array) if array.dtype.kind == "f" else array) != 0, order="C")


def as_raster(
    image: Values,
    color: bool | None = None,
    value_range: Sequence[float] | None = None,
    spacing: Sequence[float] | None = None,
) -> Raster:
    """Bring checked values to 8 bits."""
    values, valid = image
    if valid is not None and not valid.any():
        raise ValueError(NOTHING_LEFT)
    color = as_color(color, values.shape[-1])
    steps = (1.0,) * len(image.shape) if spacing is None else _as_spacing(spacing, len(image.shape))
    values, _ = scaled(values, valid, color, as_range(value_range))
    return Raster(to_pixels(values, valid), valid, color, steps)


def as_color(color: bool | None, bands: int) -> bool:
    """Whether the first three of `Raster.pixels` are sRGB."""
    if color and bands == 2:
        raise ValueError("color=True needs a grey image or at least three channels, not two")
    return bands == 1 or bool(bands in (3, 4) if color is None else color)


def _as_spacing(spacing: Sequence[float], ndim: int) -> tuple[float, ...]:
    if np.shape(spacing) != (ndim,):
        raise ValueError(f"spacing must have {ndim} numbers, one for each axis, not {spacing!r}")
    steps = [real_number("spacing", step, 1e-30, 1e30) for step in spacing]
    if max(steps) > 1e4 * min(steps):
        raise ValueError(f"spacing's steps may differ by a factor of 10,000 at most: {spacing!r}")
    return tuple(step / min(steps) for step in steps)


def as_range(value_range: Sequence[float] | None) -> tuple[float, float] | None:
    if value_range is None:
        return None
    if np.shape(value_range) != (2,) or not -np.inf < value_range[0] < value_range[1] < np.inf:
        raise ValueError(f"value_range must be (low, high) with low < high, not {value_range!r}")
    return float(value_range[0]), float(value_range[1])


def batch_mask(mask: Any, shape: tuple[int, ...]) -> np.ndarray | None:
    """One mask for each image, from that or from one for all."""
    if mask is None:
        return None
    array = as_array("mask", mask)
    return np.broadcast_to(as_mask(array, shape[1:] if array.ndim == 2 else shape), shape)


def as_batch(images: Any, channel_axis: int | None, mask: Any) -> Values:
    """As `as_values`, with a first axis of images."""
    if not hasattr(images, "shape"):
        raise TypeError(f"a batch is one array, not a {type(images).__name__}: stack the images")
    array = batch_bands_last(as_array("image", images), channel_axis)
    return with_masks(array, batch_mask(mask, array.shape[:3]), None)
