"""A hierarchy's weighted graph drawn over its photo, as in the SNcut paper's Figure 1."""

from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from wavecut.inputs.labels import as_labels
from wavecut.pictures.outlines import overlay
from wavecut.regions.tree import Hierarchy

_UNLIKE, _ALIKE = np.array([0, 60, 255]), np.array([255, 30, 0])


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
