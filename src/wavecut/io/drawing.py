"""Borders and graphs drawn over their image."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw

from wavecut.core.axes import ChannelAxis
from wavecut.core.borders import ACROSS, DOWN, flag_sides
from wavecut.core.formulas import list_flagged, new_flags
from wavecut.core.image import Values, as_ranges, as_raster, as_values
from wavecut.core.jit import at, kernel, read_only
from wavecut.core.labels import as_labels, label_array
from wavecut.regions.tree import Hierarchy

#: So that lines show at any size, a border grows by a pixel for each this many of the image's
#: diagonal, and a graph's edge for each this many of its longer side. Both were chosen by eye.
_DIAGONAL_PER_PIXEL = 1000
_SIDE_PER_PIXEL = 400

_LOW_AFFINITY, _HIGH_AFFINITY = np.array([0, 60, 255]), np.array([255, 30, 0])


def overlay(
    image: ArrayLike | Image.Image,
    labels: ArrayLike,
    *,
    line_color: Sequence[int] = (255, 235, 0),
    channel_axis: ChannelAxis = "auto",
) -> NDArray[np.uint8]:
    """Draw the borders of `labels` on a copy of an image.

    Parameters
    ----------
    image : array-like or PIL image
        As for `superpixels`. Of many bands, the first three show. Masked pixels are black.
    labels : array-like
        Any non-negative integers, one for each pixel.
    line_color : (red, green, blue)
        From 0 to 255.
    channel_axis : int or None
        As for `superpixels`.

    Returns
    -------
    picture : uint8 array
        RGB, with the labels' shape. A volume is drawn slice by slice.

    Examples
    --------
    >>> import numpy as np, wavecut
    >>> picture = wavecut.overlay(np.zeros((1, 4), np.uint8), [[1, 1, 2, 2]])
    >>> picture[0].tolist()
    [[0, 0, 0], [255, 235, 0], [0, 0, 0], [0, 0, 0]]
    """
    color = _as_rgb(line_color)
    picture = displayable(as_values(image, channel_axis))
    ids = _as_int32(label_array(labels, picture.shape[:-1]))
    height, width = ids.shape[-2:]
    _draw_borders(
        read_only(ids).reshape(-1, height, width),
        1 + int(np.hypot(height, width)) // _DIAGONAL_PER_PIXEL,
        color,
        new_flags(width),
        new_flags(width),
        new_flags(width),
        np.empty(width, np.uint32),
        picture.reshape(-1, height, width, 3),
    )
    return picture


def _as_rgb(line_color: Sequence[int]) -> tuple[int, int, int]:
    color = np.asarray(line_color)
    if color.shape != (3,) or color.dtype.kind not in "ui" or color.min() < 0 or color.max() > 255:
        raise ValueError(
            f"line_color must be three whole numbers from 0 to 255, not {line_color!r}"
        )
    return tuple(color.tolist())


def _as_int32(labels: np.ndarray) -> NDArray[np.int32]:
    """The same regions in one type, so that one compiled kernel serves all labels."""
    if labels.dtype != np.int32 and labels.max() >= 2**31:
        labels = np.unique(labels, return_inverse=True)[1]
    return labels.astype(np.int32, copy=False)


def displayable(image: Values, value_range: ArrayLike | None = None) -> NDArray[np.uint8]:
    """A new 8-bit RGB array that shows the image."""
    missing = None if image.missing is None else image.missing[..., :3]
    shown = Values(image.values[..., :3], image.valid, missing)
    if image.valid is not None and not image.valid.any():
        return np.zeros((*image.shape, 3), np.uint8)
    ranges = as_ranges(value_range, image.values.shape[-1])
    color = image.values.shape[-1] in (3, 4) and image.color is not False
    return as_raster(shown, color, None if ranges is None else ranges[:3]).pixels.copy()


@kernel
def _draw_borders(
    labels: np.ndarray,
    thickness: int,
    color: tuple[int, int, int],
    across: np.ndarray,
    down: np.ndarray,
    thick: np.ndarray,
    columns: np.ndarray,
    out: np.ndarray,
) -> None:
    """A row's border is widened into `thick`, whose `columns` are painted on the rows around."""
    depth, height, width = labels.shape
    before = (thickness - 1) // 2
    for z, y in np.ndindex(depth, height):
        flag_sides(labels, z, y, ACROSS, across)
        flag_sides(labels, z, y, DOWN, down)
        thick[:] = 0
        for shift in range(-before, thickness - before):
            source, target = max(-shift, 0), max(shift, 0)
            for x in range(width - abs(shift)):
                thick[at(target + x)] |= across[at(source + x)] | down[at(source + x)]
        found = list_flagged(thick, 0, columns, 0)
        for line in range(max(y - before, 0), min(y - before + thickness, height)):
            for x in columns[:found]:
                out[z, line, x, 0], out[z, line, x, 1], out[z, line, x, 2] = color


def draw_graph(
    image: ArrayLike | Image.Image, tree: Hierarchy, *, channel_axis: ChannelAxis = "auto"
) -> NDArray[np.uint8]:
    """Draw the superpixels in white, and their graph: red for high affinity, blue for low.

    Parameters
    ----------
    image : array-like or PIL image
        As for `superpixels`, but not a volume.
    tree : Hierarchy
        From `hierarchy` on that image.
    channel_axis : int or None
        As for `superpixels`.

    Returns
    -------
    picture : uint8 array
        RGB, with the image's height and width.

    Examples
    --------
    >>> import numpy as np, wavecut
    >>> image = np.random.default_rng(0).random((60, 80, 3))
    >>> wavecut.draw_graph(image, wavecut.hierarchy(image, "color")).shape
    (60, 80, 3)
    """
    if tree.labels.ndim != 2:
        raise ValueError("a graph is drawn over an image, not a volume")
    picture = Image.fromarray(
        overlay(image, tree.labels, line_color=(255, 255, 255), channel_axis=channel_axis)
    )
    centroids = as_labels(tree.labels).runs.centroids()[:, ::-1]
    colors = _LOW_AFFINITY + tree.weights.clip(0, 1)[:, None] * (_HIGH_AFFINITY - _LOW_AFFINITY)
    draw, width = ImageDraw.Draw(picture), 1 + max(picture.size) // _SIDE_PER_PIXEL
    for ends, color in zip(centroids[tree.edges], colors.astype(int).tolist(), strict=True):
        draw.line(ends.ravel().tolist(), tuple(color), width)
    return np.array(picture)
