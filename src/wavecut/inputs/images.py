"""Whatever a caller calls an image, as checked values or as a `Raster`."""

import functools
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from wavecut.base.checks import real_number, whole_number
from wavecut.base.devices import on_host
from wavecut.base.limits import FEW, MANY, check_size
from wavecut.cues.raster import Raster, to_pixels
from wavecut.cues.scaling import scaled

NOTHING_LEFT = "no pixel is left to segment: all are masked, transparent, nodata or NaN"


class Values(NamedTuple):
    """An image's own numbers, bands last, and which pixels count (None for all)."""

    values: np.ndarray
    valid: np.ndarray | None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[:-1]


def as_array(name: str, thing: Any) -> np.ndarray:
    """An array of real numbers, which stays masked if it was."""
    if isinstance(thing, str | bytes) or hasattr(thing, "__fspath__"):
        raise TypeError(f"{name} must be an array, not a path: read the file first")
    if hasattr(thing, "data_vars"):
        raise TypeError(f"{name} must be one variable of the data set, or its to_dataarray()")
    thing = on_host(thing)
    if hasattr(thing, "chunks"):  # A lazy array is refused before it is read.
        check_size(tuple(sorted(thing.shape)[-2:]))
    if hasattr(thing, "compute"):  # NumPy would drop the mask of a Dask array.
        thing = thing.compute()
    array = thing if isinstance(thing, np.ma.MaskedArray) else np.asarray(thing)
    check_real(name, array.dtype, thing)
    return array


def check_real(name: str, dtype: np.dtype, thing: Any) -> None:
    if dtype.kind not in "buif":
        raise TypeError(
            f"{name} must be an array of real numbers, not {dtype} ({type(thing).__name__})"
        )


def as_values(image: Any, channel_axis: int | None = -1, mask: Any = None) -> Values:
    """Check an image, and gather its masks: `mask`, its own, and values that are not finite."""
    pillow = sys.modules.get("PIL.Image")
    if pillow and isinstance(image, pillow.Image):
        from wavecut.inputs.pillow import to_array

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
    if flags.shape[-1] > MANY:
        return np.asarray(flags.any(axis=-1))
    found = flags[..., 0].copy()
    for band in range(1, flags.shape[-1]):  # Many times faster than reducing a short last axis.
        found |= flags[..., band]
    return found


def check_covers(name: str, shape: tuple[int, ...], pixels: tuple[int, ...]) -> None:
    if shape != pixels:
        raise ValueError(f"{name} has shape {shape}, but the image's pixels have shape {pixels}")


def as_mask(mask: Any, shape: tuple[int, ...]) -> np.ndarray:
    """True where `mask` is non-zero."""
    array = np.ma.filled(as_array("mask", mask), 0)
    check_covers("mask", array.shape, shape)
    if array.dtype == bool:  # Pillow's booleans are 255, which kernels would count as such.
        array = array.view(np.uint8)
    return np.asarray((np.nan_to_num(array) if array.dtype.kind == "f" else array) != 0, order="C")


def bands_last(array: Any, channel_axis: int | None) -> Any:
    """A NumPy, Dask or CuPy array with a last axis of bands, if its shape agrees with the call."""
    shape = array.shape
    if 0 in shape:
        raise ValueError(f"the image is empty: its shape is {shape}")
    if not 2 <= array.ndim <= (3 if channel_axis is None else 4):
        raise ValueError(
            f"the image has shape {shape}: expected (height, width) or (depth, height, width), "
            "with an axis of channels unless channel_axis is None"
        )
    if array.ndim == 2:
        return array[..., None]
    if channel_axis is None:
        if shape[-1] in (3, 4) and min(shape[:-1]) > MANY:
            raise ValueError(
                f"shape {shape} looks like a colour image, not a volume: leave channel_axis out"
            )
        return array[..., None]
    axis = whole_number("channel_axis", channel_axis, -array.ndim, array.ndim - 1)
    if axis == -1 and _looks_band_first(shape):
        raise ValueError(
            f"shape {shape} does not look as if its channels were last: pass channel_axis=0 if they "
            f"are first, channel_axis=None for a volume, or channel_axis={array.ndim - 1} if there "
            f"really are {shape[-1]}; for a batch, superpixels has batch=True"
        )
    if shape[axis] > MANY and shape[-1] <= FEW:
        raise ValueError(
            f"shape {shape} looks as if its channels were last: leave channel_axis out"
        )
    return np.moveaxis(array, axis, -1) if axis % array.ndim < array.ndim - 1 else array


def _looks_band_first(shape: tuple[int, ...]) -> bool:
    first, (height, width) = min(shape[:-2]), shape[-2:]
    if min(height, width) <= FEW:
        return False
    return first <= FEW or (
        width > MANY and (2 * first <= min(height, width) or height == width != first)
    )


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
