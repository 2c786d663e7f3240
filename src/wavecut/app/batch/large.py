"""The work on a raster that is read and written by windows."""

from __future__ import annotations

import functools
import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import wavecut
from wavecut.app.batch.table import Measures
from wavecut.core.checks import fits
from wavecut.io.formats import is_tiff, is_zarr
from wavecut.io.labels import write_tiled

#: A smaller raster is read whole, which is faster.
LEAST_PIXELS = 2**24
#: With any other setting, a raster is read whole if it can be.
_TILED_SETTINGS = {
    "function",
    "n_segments",
    "size",
    "compactness",
    "color",
    "value_range",
    "channel_axis",
    "mask",
}
_PREVIEW_SIDE = 4096
#: In a preview, narrower superpixels would be all border.
_LEAST_SHOWN_WIDTH = 12


def open_large(
    path: Path, settings: dict[str, Any], client: Any = None
) -> wavecut.LargeImage | None:
    """The raster, if it is to be worked on by windows. A fault is left for `read_image` to name."""
    try:
        if settings["function"] != "superpixels" or not (is_zarr(path) or is_tiff(path)):
            return None
        image = wavecut.open_image(
            path, channel_axis=settings.get("channel_axis", "auto"), client=client
        )
    except (ValueError, OSError):
        return None
    height, width, bands = image.shape
    is_tiled = is_zarr(path) or image.chunks[1] < width
    suits = is_tiled and height * width > LEAST_PIXELS and settings.keys() <= _TILED_SETTINGS
    return image if suits or not fits((height, width), bands) else None


class _Part(NamedTuple):
    """What one tile adds to the table and the preview."""

    measures: Measures
    corner: tuple[int, ...]
    pixels: np.ndarray
    labels: np.ndarray


def write_and_measure(
    image: wavecut.LargeImage, labels: wavecut.TiledLabels, path: Path, like: Path
) -> tuple[Measures, np.ndarray]:
    """Write the labels, and give their measures and an overlay, all from one pass."""
    view = _view(labels.shape, labels.count)
    shape = [len(span) for span in view]
    pixels = np.ma.masked_all((*shape, min(image.shape[2], 3)), image.dtype)
    shown = np.zeros(shape, np.int32)
    whole = Measures.empty(labels.count, labels.shape, image.shape[2])

    def take(part: _Part) -> None:
        whole.add(part.measures)
        place = tuple(
            slice(n, n + length) for n, length in zip(part.corner, part.labels.shape, strict=True)
        )
        pixels[place], shown[place] = part.pixels, part.labels

    write_tiled(path, labels, like, functools.partial(_measure, image, view), take)
    return whole, wavecut.overlay(pixels, shown, channel_axis=2)


def _view(shape: tuple[int, ...], count: int) -> list[range]:
    """The rows and columns of the preview: all over the image, or else about its middle."""
    width = math.sqrt(math.prod(shape) / count)
    step = max(min(-(-max(shape) // _PREVIEW_SIDE), int(width / _LEAST_SHOWN_WIDTH)), 1)
    margins = (max(length - step * _PREVIEW_SIDE, 0) // 2 for length in shape)
    return [
        range(margin, length, step)[:_PREVIEW_SIDE]
        for margin, length in zip(margins, shape, strict=True)
    ]


def _measure(
    image: wavecut.LargeImage, view: list[range], place: tuple[slice, slice], labels: np.ndarray
) -> _Part:
    values, corner = image.read(*place), [span.start for span in place]
    measures = Measures.of(wavecut.region_graph(values, labels, channel_axis=2), corner)
    inside = [
        np.searchsorted(span, (own.start, own.stop)) for span, own in zip(view, place, strict=True)
    ]
    picks = np.ix_(
        *(
            np.array(span[a:b], int) - start
            for span, (a, b), start in zip(view, inside, corner, strict=True)
        )
    )
    return _Part(
        measures, tuple(first for first, _ in inside), values[picks][..., :3], labels[picks]
    )
