"""Which axis of an array holds its channels. Where its shape leaves doubt, the caller must say."""

from typing import Any, Literal

import numpy as np

from wavecut.core.arrays import is_instance
from wavecut.core.checks import check_size, whole_number
from wavecut.core.description import axis_kind, description_of
from wavecut.core.runs import Runs

#: An axis; None for a grey volume; or "auto" for what the array's names or shape make plain.
ChannelAxis = int | Literal["auto"] | None

#: No camera has more channels than this, and hardly an image is as narrow.
FEW_CHANNELS = 4
#: An axis longer than this may be space.
MANY_CHANNELS = 16
#: Volumes are seldom thinner than this share of their width.
_THIN = 1 / 4
#: In a thin volume, the gradients of neighbouring slices correlate by more than the first, and those
#: of distant slices by less than the second share of that. Bands all show the same edges.
_NEAR_SLICES, _FAR_SLICES = 0.25, 0.2
_SAMPLED_SIDE = 64


def likely_channel_axis(shape: tuple[int, ...]) -> int | None:
    """-1 or 0, if one end of a shape of three axes or more is too short to be space."""
    if shape[-1] <= FEW_CHANNELS or shape[-1] <= MANY_CHANNELS < min(shape[:-1]):
        return -1
    return 0 if shape[0] <= FEW_CHANNELS else None


def band_axis(shape: tuple[int, ...], channel_axis: ChannelAxis) -> int | None:
    """Where a file's bare array of three axes or more has its channels; None for a grey volume."""
    if not isinstance(channel_axis, str):
        return channel_axis
    if (axis := likely_channel_axis(shape)) is None:
        raise ValueError(
            f"it does not say whether shape {shape} is a volume or has bands: give channel_axis, "
            "as None, 0 or -1 (on the command line, --volume or --channel-axis)"
        )
    return axis


def stated_axes(image: Any, channel_axis: ChannelAxis) -> tuple[Any, ChannelAxis, bool | None]:
    """The image, its channel axis and whether it is sRGB, as far as its file or xarray's names say.

    An xarray loses its axes of length 1 that are not space, and a series of dates becomes plain bands.
    """
    description, is_auto = description_of(image), channel_axis == "auto"
    if description.shape and is_auto:
        has_bands = len(image.shape) > len(description.shape)
        return image, len(description.shape) if has_bands else None, description.color
    if not is_instance(image, "xarray", "DataArray"):
        return image, channel_axis, description.color
    if is_auto:
        image = image.squeeze(
            [name for name, n in image.sizes.items() if n == 1 and axis_kind(name) in "ctp"]
        )
    kinds = "".join(map(axis_kind, image.dims))
    if is_auto and (
        "p" in kinds or kinds.count("c") + kinds.count("t") > 1 or {"t", "z"} <= {*kinds}
    ):
        raise ValueError(
            f"the axes {image.dims} hold more than one image: choose one with isel, or stack some "
            "into an axis named band"
        )
    if is_auto and {"c", "t", "z"} & {*kinds}:
        axis = max(kinds.find("c"), kinds.find("t"))
        if axis < 0 and image.ndim == 3:  # Its names say that it is a volume, however thin.
            return image.expand_dims("band", 3), 3, None
        channel_axis = axis if axis >= 0 else "auto"
    is_series = isinstance(channel_axis, int) and kinds[channel_axis:][:1] == "t"
    return image, channel_axis, False if is_series else None


def bands_last(array: np.ndarray, channel_axis: ChannelAxis) -> np.ndarray:
    """A NumPy, Dask or CuPy array with a last axis of bands, if its shape agrees with the call."""
    shape = array.shape
    if 0 in shape:
        raise ValueError(f"the image is empty: its shape is {shape}")
    if not 2 <= array.ndim <= (3 if channel_axis is None else 4):
        raise ValueError(
            f"the image has shape {shape}: expected (height, width) or (depth, height, width), "
            "with an axis of channels unless channel_axis is None"
        )
    if channel_axis is None and shape[2:] in ((3,), (4,)) and min(shape[:2]) > MANY_CHANNELS:
        raise ValueError(
            f"shape {shape} looks like a colour image, not a volume: leave channel_axis out"
        )
    if array.ndim == 2 or channel_axis is None:
        return array[..., None]
    axis = _axis_number(channel_axis, array.ndim)
    if axis == -1 and (
        looks_band_first(shape) or (channel_axis == "auto" and _may_be_volume(array))
    ):
        raise ValueError(
            f"shape {shape} does not look as if its channels were last: pass channel_axis=None for a "
            f"volume, channel_axis=0 if they are first, or channel_axis={array.ndim - 1} if there "
            f"really are {shape[-1]}; for a batch, superpixels has batch=True"
        )
    if shape[axis] > MANY_CHANNELS and shape[-1] <= FEW_CHANNELS:
        raise ValueError(
            f"shape {shape} looks as if its channels were last: leave channel_axis out"
        )
    return np.moveaxis(array, axis, -1) if axis % array.ndim < array.ndim - 1 else array


def batch_bands_last(array: np.ndarray, channel_axis: ChannelAxis) -> np.ndarray:
    """The batch as (images, height, width, bands), if its shape agrees with the call."""
    shape = array.shape
    if array.ndim not in (3, 4) or 0 in shape or shape[2:] in ((3,), (4,)):
        raise ValueError(
            f"the batch has shape {shape}: expected (images, height, width), and an axis of "
            "channels unless they are grey"
        )
    if array.ndim == 3:
        array = array[..., None]
    elif channel_axis is None or not (axis := _axis_number(channel_axis, 4)) % 4:
        raise ValueError("a batch has its images on axis 0: channel_axis is 1 or -1, as a rule")
    else:
        likely = 1 if axis == -1 and likely_channel_axis(shape[1:]) == 0 else -1
        if shape[axis] > FEW_CHANNELS >= shape[likely]:
            raise ValueError(
                f"shape {shape} does not look as if its channels were on axis {axis}: pass "
                f"channel_axis={likely}"
            )
        array = np.moveaxis(array, axis, -1)
    check_size(array.shape[1:3], array.shape[3])
    return array


def check_not_batch(labels: Runs) -> None:
    """Refuse the labels of a batch, each of whose images has a whole `1..K` of its own, as a volume's."""
    if len(labels.shape) == 3 and labels.shape[0] > 1 and labels.highest > 1:
        parts = np.split(labels.labels, labels.rows[:: labels.shape[1]][1:-1])
        if all(1 < np.count_nonzero(np.unique(part)) == part.max() for part in parts):
            raise ValueError(
                f"each of the {len(parts)} slices is labelled from 1 without gaps, so this looks like a "
                "batch: make a graph for each image, or if it is one volume, pass spacing=(1, 1, 1)"
            )


def _axis_number(channel_axis: int | str, ndim: int) -> int:
    return (
        -1
        if channel_axis == "auto"
        else whole_number("channel_axis", channel_axis, -ndim, ndim - 1)
    )


def looks_band_first(shape: tuple[int, ...], spanned: tuple[int, ...] = ()) -> bool:
    """Whether the last axes of a shape are more like an image than its first.

    For a map that is stretched over an image, `spanned` is that image's shape.
    """
    first, (height, width) = min(shape[:-2]), shape[-2:]
    is_square = first != height == width > FEW_CHANNELS
    if spanned:
        leading, trailing = (
            np.ptp(np.log(np.divide(part, spanned))) for part in (shape[:-1], shape[1:])
        )
        return shape[:-1] != spanned and (
            is_square or trailing < leading - 0.2 or shape[1:] == spanned
        )
    is_wide = width > MANY_CHANNELS and (is_square or 2 * first <= min(height, width))
    return min(height, width) > FEW_CHANNELS and (first <= FEW_CHANNELS or is_wide)


def _may_be_volume(array: np.ndarray) -> bool:
    """Whether the last of three axes could well be space."""
    *plane, depth = array.shape
    if array.ndim > 3 or min(array.shape) <= MANY_CHANNELS:
        return False
    if depth >= _THIN * min(plane) or not isinstance(array, np.ndarray):  # A lazy one is not read.
        return depth >= _THIN * min(plane)
    down, across = (length // _SAMPLED_SIDE + 1 for length in plane)
    with np.errstate(all="ignore"):
        steps = np.subtract(array[::down, 1::across], array[::down, :-1:across], dtype=float)
        steps = np.nan_to_num(np.ma.filled(steps, 0), posinf=0, neginf=0).reshape(-1, depth)
        alike = np.abs(np.nan_to_num(np.corrcoef(steps.T)))
    near, far = np.median(alike.diagonal(1)), np.median(alike.diagonal(depth // 2))
    return bool(near > _NEAR_SLICES and far < _FAR_SLICES * near)
