"""`superpixels` on a GPU."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from wavecut.base.devices import gpu_holding, plain_tensor
from wavecut.base.limits import check_size
from wavecut.cues.raster import Raster
from wavecut.cues.scaling import MOST_PLAIN_BANDS
from wavecut.gpu.multiscale import multiscale_superpixels
from wavecut.gpu.pyramid import stack_of
from wavecut.gpu.runtime import cupy, working_on
from wavecut.inputs.batches import as_batch, batch_bands_last, batch_mask
from wavecut.inputs.counts import count_and_seeds
from wavecut.inputs.images import (
    NOTHING_LEFT,
    as_color,
    as_mask,
    as_range,
    as_values,
    bands_last,
    check_real,
)


def gpu_superpixels(
    index: int,
    image: Any,
    batch: bool,
    counting: tuple[Any, Any, Any],
    weight: float,
    mask: Any,
    channel_axis: int | None,
    color: bool | None,
    value_range: Sequence[float] | None,
) -> Any:
    """Labels where the image is, and of its kind. `counting` is for `count_and_seeds`."""

    def divide(values: np.ndarray, valid: np.ndarray | None) -> np.ndarray:
        if valid is not None and not valid.any():
            raise ValueError(NOTHING_LEFT)
        valid = None if valid is None or valid.all() else valid
        blank = np.broadcast_to(np.uint8(0), values.shape[1:])
        count, seeds = count_and_seeds(Raster(blank, valid, False, (1.0, 1.0)), *counting)
        is_color = as_color(color, values.shape[3])
        held = None if valid is None else cupy.asarray(valid)
        stack = stack_of(values, held, is_color, as_range(value_range))
        return multiscale_superpixels(stack, count, seeds, weight, is_color)

    from_host = gpu_holding(image) is None
    with working_on(index):
        values, valid = (_uploaded if from_host else _checked)(image, batch, channel_axis, mask)
        if values.ndim > 4:
            raise ValueError('a volume needs device="cpu"; for several images, pass batch=True')
        if values.shape[3] > MOST_PLAIN_BANDS:
            raise ValueError(f'an image of over {MOST_PLAIN_BANDS} bands needs device="cpu"')
        if valid is None:
            labels = divide(values, None)
        else:  # Each mask has its own pyramid and seeds.
            labels = cupy.concatenate(
                [divide(values[n : n + 1], valid[n]) for n in range(len(valid))]
            )
        labels = labels if batch else labels[0]
        return cupy.asnumpy(labels) if from_host else _like(image, labels)


def _uploaded(
    image: Any, batch: bool, channel_axis: int | None, mask: Any
) -> tuple[np.ndarray, np.ndarray | None]:
    """Values on the device and masks on the host, both with a first axis of images."""
    values, valid = (as_batch if batch else as_values)(image, channel_axis, mask)
    if not batch:
        values, valid = values[None], None if valid is None else valid[None]
    return _computable(cupy.asarray(values)), valid


def _checked(
    image: Any, batch: bool, channel_axis: int | None, mask: Any
) -> tuple[np.ndarray, np.ndarray | None]:
    """As `_uploaded`, for an array that is there already."""
    array = cupy.from_dlpack(plain_tensor(image) if hasattr(image, "detach") else image)
    check_real("image", array.dtype, image)
    if batch:
        values = batch_bands_last(array, channel_axis)
        valid = batch_mask(mask, values.shape[:-1])
    else:
        values = bands_last(array, channel_axis)[None]
        check_size(values.shape[1:-1], values.shape[-1])
        valid = None if mask is None else as_mask(mask, values.shape[1:-1])[None]
    if values.dtype.kind == "f" and not (finite := cupy.isfinite(values)).all():
        valid = cupy.asnumpy(finite.all(axis=-1)) & (True if valid is None else valid)
    return _computable(values), valid


def _computable(values: np.ndarray) -> np.ndarray:
    if values.dtype == bool:
        return values.astype(np.uint8) * np.uint8(255)
    return values.astype(np.float32) if values.dtype == np.float16 else values


def _like(image: Any, labels: np.ndarray) -> Any:
    """PyTorch gets memory of its own, since CuPy would reuse its own without heeding Torch's streams."""
    if not hasattr(image, "detach"):
        return labels
    tensor = image.new_empty(labels.shape, dtype=sys.modules["torch"].int32)
    cupy.from_dlpack(tensor)[...] = labels
    return tensor
