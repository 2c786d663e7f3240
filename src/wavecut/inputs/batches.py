"""Several images of one size, along the first axis of an array."""

from typing import Any

import numpy as np

from wavecut.base.checks import whole_number
from wavecut.base.limits import FEW, check_size
from wavecut.inputs.images import Values, as_array, as_mask, with_masks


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
    elif shape[channel_axis] > FEW and (
        shape[-1] <= FEW or (channel_axis == -1 and shape[1] <= FEW)
    ):
        raise ValueError(
            f"shape {shape} does not look as if its channels were on axis {channel_axis}: pass "
            f"channel_axis={-1 if shape[-1] <= FEW else 1}"
        )
    else:
        array = np.moveaxis(array, channel_axis, -1)
    check_size(array.shape[1:3], array.shape[3])
    return array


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
