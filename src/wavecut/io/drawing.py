"""Borders and graphs drawn over their image."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from wavecut.core.formulas import list_flagged, new_flags
from wavecut.core.image import Values, as_raster, as_values
from wavecut.core.jit import kernel, read_only
from wavecut.core.labels import as_labels, label_array
from wavecut.regions.tree import Hierarchy

#: Lines grow by a pixel for each this many of the image's diagonal, so they show at any size.
_DIAGONAL_PER_PIXEL = 1000

_UNLIKE, _ALIKE = np.array([0, 60, 255]), np.array([255, 30, 0])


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
    scratch = np.tile(new_flags(plane[1]), (2, 1)), np.empty(plane[1], np.uint32)
    slices = read_only(ids).reshape(-1, *plane)
    _draw(slices, thickness, tuple(colour.tolist()), *scratch, picture.reshape(-1, *plane, 3))
    return picture


def displayable(image: Values) -> np.ndarray:
    """A new 8-bit RGB array that shows the image."""
    shown = image._replace(values=image.values[..., :3])
    if image.valid is not None and not image.valid.any():
        return np.zeros((*image.shape, 3), np.uint8)
    return as_raster(shown, color=image.values.shape[-1] in (3, 4)).pixels.copy()


@kernel
def _draw(
    labels: np.ndarray,
    thickness: int,
    colour: tuple[int, int, int],
    flags: np.ndarray,
    columns: np.ndarray,
    out: np.ndarray,
) -> None:
    depth, height, width = labels.shape
    before, border, thick = (thickness - 1) // 2, flags[0], flags[1]
    for z, y in np.ndindex(depth, height):
        row, below = labels[z, y], labels[z, min(y + 1, height - 1)]
        for x in range(width - 1):
            border[x], thick[x] = (row[x] != below[x]) | (row[x] != row[x + 1]), 0
        border[width - 1], thick[width - 1] = row[width - 1] != below[width - 1], 0
        for shift in range(-before, thickness - before):
            source, target = border[max(-shift, 0) :], thick[max(shift, 0) :]
            for x in range(width - abs(shift)):
                target[x] |= source[x]
        found = list_flagged(thick, 0, columns, 0)
        for line in range(max(y - before, 0), min(y - before + thickness, height)):
            for x in columns[:found]:
                out[z, line, x, 0], out[z, line, x, 1], out[z, line, x, 2] = colour


def draw_graph(image: Any, tree: Hierarchy, *, channel_axis: int | None = -1) -> np.ndarray:
    """Draw the superpixels in white, and a line between each pair: red if alike, blue if not.

    Returns an 8-bit RGB array. `image` and `channel_axis` are as for `superpixels`.
    """
    if tree.labels.ndim != 2:
        raise ValueError("a graph is drawn over an image, not a volume")
    picture = Image.fromarray(
        overlay(image, tree.labels, line_color=(255, 255, 255), channel_axis=channel_axis)
    )
    centres = as_labels(tree.labels).runs.centroids()[:, ::-1]
    colours = _UNLIKE + tree.weights.clip(0, 1)[:, None] * (_ALIKE - _UNLIKE)
    draw, width = ImageDraw.Draw(picture), 1 + max(picture.size) // 400
    for ends, colour in zip(centres[tree.edges], colours.astype(int).tolist(), strict=True):
        draw.line(ends.ravel().tolist(), tuple(colour), width)
    return np.array(picture)
