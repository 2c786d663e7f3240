"""Whatever a caller calls an image: its checked values, and the 8-bit `Raster` that kernels take."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from wavecut.core.arrays import ImageLike, as_array, is_instance
from wavecut.core.axes import MANY_CHANNELS, ChannelAxis, bands_last, batch_bands_last, stated_axes
from wavecut.core.checks import check_covers, check_size, real_number
from wavecut.core.description import description_of
from wavecut.core.jit import kernel
from wavecut.core.runs import split_into_runs
from wavecut.core.scaling import Scaling, each_to_bytes, has_odd_bands, needs_sample, sample_of

if TYPE_CHECKING:
    import PIL.Image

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
    if bands % 3 == 0 and (values.flags.c_contiguous or bands > 6):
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
    """An image's own numbers, bands last, and which of them count."""

    values: np.ndarray
    valid: np.ndarray | None  #: the pixels that are not masked and have a band; None for all
    missing: np.ndarray | None = None  #: the bands that valid pixels lack; None if they lack none
    color: bool | None = None  #: whether it is sRGB, if its file or its axes' names say
    spacing: tuple[float, ...] | None = None  #: if its file says

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[:-1]

    def present(self) -> np.ndarray | None:
        """Which values count, in a shape that broadcasts to theirs; None for all."""
        valid = None if self.valid is None else self.valid[..., None]
        return valid if self.missing is None else ~self.missing & (True if valid is None else valid)

    def item(self, index: int) -> "Values":
        """One image of a batch."""
        valid = None if self.valid is None or self.valid[index].all() else self.valid[index]
        missing = (
            None if self.missing is None or not self.missing[index].any() else self.missing[index]
        )
        return Values(self.values[index], valid, missing)


def as_values(
    image: ImageLike, channel_axis: ChannelAxis = "auto", mask: ArrayLike | None = None
) -> Values:
    """Check an image, and gather its masks: `mask`, its own, and values that are not finite."""
    if is_instance(image, "PIL.Image", "Image"):
        from wavecut.core.pillow import to_array

        picture = cast("PIL.Image.Image", image)
        check_size(picture.size)
        image, channel_axis = to_array(picture), -1
    image, channel_axis, color = stated_axes(image, channel_axis)
    array = bands_last(as_array("image", image), channel_axis)
    check_size(array.shape[:-1], array.shape[-1])
    spacing = description_of(image).spacing
    spacing = spacing if spacing and len(spacing) == array.ndim - 1 else None
    return Values(*with_masks(array, mask, declared_nodata(image))[:3], color, spacing)


def with_masks(array: np.ndarray, mask: ArrayLike | None, nodata: Sequence[float] = ()) -> Values:
    """`as_values` for an array whose bands are last. A pixel is masked if all its bands are missing."""
    values = np.asarray(np.ma.getdata(array))
    valid = None if mask is None else as_mask(mask, values.shape[:-1])
    holes = []
    for each in nodata:
        with np.errstate(over="ignore"):  # Nodata is compared in the values' own precision.
            holes.append(values == each)
    if np.ma.getmask(array) is not np.ma.nomask:
        holes.append(np.ma.getmaskarray(array))
    if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
        holes.append(~finite)
    missing = functools.reduce(np.logical_or, holes) if holes else None
    if missing is not None:
        empty = _all_bands(missing)
        valid = ~empty if valid is None else valid & ~empty
        has_holes = np.count_nonzero(missing) > values.shape[-1] * np.count_nonzero(empty)
        missing = missing & valid[..., None] if has_holes else None
    if values.dtype == bool:
        values = (values.view(np.uint8) != 0) * np.uint8(255)
    valid = None if valid is None or valid.all() else valid
    return Values(values, valid, missing if missing is not None and missing.any() else None)


def declared_nodata(image: object) -> list[float]:
    """As xarray carries it from a file: by the CF conventions, or as rioxarray's `nodata`."""
    if not (attributes := getattr(image, "attrs", None)):
        return []
    found = (attributes.get(name) for name in ("_FillValue", "missing_value", "nodata"))
    return [value for each in found if each is not None for value in np.ravel(each).tolist()]


def _all_bands(flags: np.ndarray) -> np.ndarray:
    if flags.shape[-1] > MANY_CHANNELS:
        return np.asarray(flags.all(axis=-1))
    found = flags[..., 0].copy()
    for band in range(1, flags.shape[-1]):  # Many times faster than reducing a short last axis.
        found &= flags[..., band]
    return found


def as_mask(mask: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    """True where `mask` is non-zero."""
    array = np.ma.filled(as_array("mask", mask), 0)
    check_covers("mask", array.shape, shape)
    if array.dtype == bool:  # Pillow's booleans are 255, which kernels would count as such.
        array = array.view(np.uint8)
    return np.asarray((np.nan_to_num(array) if array.dtype.kind == "f" else array) != 0, order="C")


def as_raster(
    image: Values,
    color: bool | None = None,
    value_range: ArrayLike | None = None,
    spacing: Sequence[float] | None = None,
) -> Raster:
    """Bring checked values to 8 bits."""
    values, valid, missing, *_ = image
    if valid is not None and not valid.any():
        raise ValueError(NOTHING_LEFT)
    bands, ndim = values.shape[-1], len(image.shape)
    color, ranges = (
        as_color(image.color if color is None else color, bands),
        as_ranges(value_range, bands),
    )
    spacing = image.spacing if spacing is None else spacing
    steps = (1.0,) * ndim
    if spacing is not None:
        sizes = as_spacing(spacing, ndim)
        steps = tuple((sizes / sizes.min()).tolist())
    if valid is None and missing is None and has_one_curve(bands, color):
        return Raster(batch_pixels(values[None], ranges)[0], None, color, steps)
    sampled = (
        missing is not None or has_odd_bands(bands) or needs_sample(values.dtype, bands, ranges)
    )
    scaling = Scaling.fit(sample_of(values, valid, missing) if sampled else None, color, ranges)
    return Raster(to_pixels(scaling.apply(values, valid, missing), valid), valid, color, steps)


def has_one_curve(bands: int, color: bool) -> bool:
    """Whether it is a grey or an sRGB image, whose bands are all scaled alike."""
    return color and bands in (1, 3)


def batch_pixels(images: np.ndarray, ranges: np.ndarray | None) -> np.ndarray:
    """`Raster.pixels` for a first axis of images that have one curve each, and no gaps."""
    if needs_sample(images.dtype, images.shape[-1], ranges):
        return to_pixels(each_to_bytes(images), None)
    return to_pixels(
        images if ranges is None else Scaling.fit(None, True, ranges).apply(images, None, None),
        None,
    )


def as_color(color: bool | None, bands: int) -> bool:
    """Whether the first three of `Raster.pixels` are sRGB."""
    if color and bands == 2:
        raise ValueError("color=True needs a grey image or at least three channels, not two")
    return bands == 1 or bool(bands in (3, 4) if color is None else color)


def as_spacing(spacing: Sequence[float], ndim: int) -> np.ndarray:
    """The size of a pixel along each axis."""
    if np.shape(spacing) != (ndim,):
        raise ValueError(f"spacing must have {ndim} numbers, one for each axis, not {spacing!r}")
    steps = [real_number("spacing", step, 1e-30, 1e30) for step in spacing]
    if max(steps) > 1e4 * min(steps):
        raise ValueError(f"spacing's steps may differ by a factor of 10,000 at most: {spacing!r}")
    return np.array(steps)


def as_ranges(value_range: ArrayLike | None, bands: int) -> np.ndarray | None:
    """(bands, 2), from that or from one range for all."""
    if value_range is None:
        return None
    try:
        ranges = np.broadcast_to(np.array(value_range, float), (bands, 2))
        if np.isfinite(ranges).all() and (ranges[:, 0] < ranges[:, 1]).all():
            return ranges
    except (TypeError, ValueError):
        pass
    raise ValueError(
        f"value_range must be (low, high) with low < high, or one such pair for each of the {bands} "
        f"band(s), not {value_range!r}"
    )


def batch_mask(mask: ArrayLike | None, shape: tuple[int, ...]) -> np.ndarray | None:
    """One mask for each image, from that or from one for all."""
    if mask is None:
        return None
    array = as_array("mask", mask)
    return np.broadcast_to(as_mask(array, shape[1:] if array.ndim == 2 else shape), shape)


def as_batch(images: ImageLike, channel_axis: ChannelAxis, mask: ArrayLike | None) -> Values:
    """As `as_values`, with a first axis of images."""
    if not hasattr(images, "shape"):
        raise TypeError(f"a batch is one array, not a {type(images).__name__}: stack the images")
    array = batch_bands_last(as_array("image", images), channel_axis)
    return with_masks(array, batch_mask(mask, array.shape[:3]))
