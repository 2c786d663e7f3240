"""Which axis of an array holds its channels."""

from __future__ import annotations

from typing import Any

import numpy as np

from wavecut.core.checks import (
    check_size,
    whole_number,
)

#: No camera has more channels than this, and hardly an image is as narrow.
FEW_CHANNELS = 4
#: An axis longer than this is more likely space than bands, if another is far shorter.
MANY_CHANNELS = 16


def band_axis(shape: tuple[int, ...], channel_axis: int | str | None) -> int | None:
    """Where a bare array of three axes or more has its channels; None for a grey volume."""
    if not isinstance(channel_axis, str):
        return channel_axis
    if shape[-1] <= FEW_CHANNELS or shape[-1] <= MANY_CHANNELS < min(shape[:-1]):
        return -1
    if shape[0] <= FEW_CHANNELS:
        return 0
    raise ValueError(
        f"it does not say whether shape {shape} is a volume or has bands: give channel_axis, "
        "as None, 0 or -1 (on the command line, --volume or --channel-axis)"
    )


def looks_channel_first(features: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    """Whether its last axes are a square, or are more like the image in shape than its first."""
    if features[:-1] == shape:
        return False
    first, last = (np.ptp(np.log(np.divide(grid, shape))) for grid in (features[:-1], features[1:]))
    is_square = features[0] != features[-2] == features[-1] > FEW_CHANNELS
    return is_square or last < first - 0.2 or features[1:] == shape


def batch_bands_last(array: Any, channel_axis: int | None) -> Any:
    """A NumPy or CuPy array as (images, height, width, bands), if its shape agrees with the call."""
    shape = array.shape
    if array.ndim not in (3, 4) or 0 in shape or (array.ndim == 3 and shape[-1] in (3, 4)):
        raise ValueError(
            f"the batch has shape {shape}: expected (images, height, width), and an axis of "
            "channels unless they are grey"
        )
    if array.ndim == 3:
        array = array[..., None]
    elif channel_axis is None or not whole_number("channel_axis", channel_axis, -4, 3) % 4:
        raise ValueError("a batch has its images on axis 0: channel_axis is 1 or -1, as a rule")
    elif shape[channel_axis] > FEW_CHANNELS and (
        shape[-1] <= FEW_CHANNELS or (channel_axis == -1 and shape[1] <= FEW_CHANNELS)
    ):
        raise ValueError(
            f"shape {shape} does not look as if its channels were on axis {channel_axis}: pass "
            f"channel_axis={-1 if shape[-1] <= FEW_CHANNELS else 1}"
        )
    else:
        array = np.moveaxis(array, channel_axis, -1)
    check_size(array.shape[1:3], array.shape[3])
    return array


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
        if shape[-1] in (3, 4) and min(shape[:-1]) > MANY_CHANNELS:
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
    if shape[axis] > MANY_CHANNELS and shape[-1] <= FEW_CHANNELS:
        raise ValueError(
            f"shape {shape} looks as if its channels were last: leave channel_axis out"
        )
    return np.moveaxis(array, axis, -1) if axis % array.ndim < array.ndim - 1 else array


def _looks_band_first(shape: tuple[int, ...]) -> bool:
    first, (height, width) = min(shape[:-2]), shape[-2:]
    if min(height, width) <= FEW_CHANNELS:
        return False
    return first <= FEW_CHANNELS or (
        width > MANY_CHANNELS and (2 * first <= min(height, width) or height == width != first)
    )
