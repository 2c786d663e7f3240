"""Borders drawn over their image."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from wavecut.base.jit import at, kernel, read_only
from wavecut.inputs.images import Values, as_raster, as_values
from wavecut.inputs.labels import label_array

#: Lines grow by a pixel for each this many of the image's diagonal, so they show at any size.
_DIAGONAL_PER_PIXEL = 1000


def overlay(
    image: Any,
    labels: Any,
    *,
    line_color: Sequence[int] = (255, 235, 0),
    channel_axis: int | None = -1,
) -> np.ndarray:
    """Draw the borders of `labels` on a copy of an image.

    Parameters
    ----------
    image, channel_axis
        As for `superpixels`. Of many bands, the first three show. Masked pixels are black.
    labels : array-like
        Any non-negative integers, one for each pixel.
    line_color : (red, green, blue)
        From 0 to 255.

    Returns
    -------
    picture : uint8 array
        RGB, with the labels' shape. A volume is drawn slice by slice.
    """
    colour = np.asarray(line_color)
    if (
        colour.shape != (3,)
        or colour.dtype.kind not in "ui"
        or colour.min() < 0
        or colour.max() > 255
    ):
        raise ValueError(
            f"line_color must be three whole numbers from 0 to 255, not {line_color!r}"
        )
    picture = displayable(as_values(image, channel_axis))
    ids = label_array(labels, picture.shape[:-1])
    if ids.dtype != np.int32:
        ids = (
            ids.astype(np.int32)
            if ids.max() < 2**31
            else np.unique(ids, return_inverse=True)[1].astype(np.int32)
        )
    plane = ids.shape[-2:]
    thickness = 1 + int(np.hypot(*plane)) // _DIAGONAL_PER_PIXEL
    _draw(
        read_only(ids).reshape(-1, *plane),
        thickness,
        colour.astype(np.uint8),
        picture.reshape(-1, *plane, 3),
    )
    return picture


def displayable(image: Values) -> np.ndarray:
    """A new 8-bit RGB array that shows the image."""
    shown = image._replace(values=image.values[..., :3])
    if image.valid is not None and not image.valid.any():
        return np.zeros((*image.shape, 3), np.uint8)
    return as_raster(shown, color=image.values.shape[-1] in (3, 4)).pixels.copy()


@kernel
def _draw(labels: np.ndarray, thickness: int, colour: np.ndarray, out: np.ndarray) -> None:
    depth, height, width = labels.shape
    for z, y in np.ndindex(depth, height):
        row, below = labels[z, y], labels[z, min(y + 1, height - 1)]
        for x in range(width):
            if (row[x] != below[x]) | (row[x] != row[at(min(x + 1, width - 1))]):
                top, left = y - (thickness - 1) // 2, x - (thickness - 1) // 2
                for line in range(max(top, 0), min(top + thickness, height)):
                    for column in range(max(left, 0), min(left + thickness, width)):
                        for band in range(3):
                            out[z, at(line), at(column), band] = colour[band]
