"""The work on a raster that is read and written by windows."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

import wavecut
from wavecut.app.batch.settings import Multiscale, Segment, Settings
from wavecut.app.batch.table import groups_of, table_from
from wavecut.core.checks import fits
from wavecut.core.image import as_values
from wavecut.io.formats import is_windowed, is_zarr
from wavecut.io.images import open_files
from wavecut.io.labels import write_tiled
from wavecut.io.reader import Selection
from wavecut.measure.groups import adds_up, totals_for
from wavecut.measure.tiles import Gatherer, MeasuredTile, measure_tile
from wavecut.measure.totals import Table

if TYPE_CHECKING:
    from distributed import Client

#: A smaller raster is read whole, which is faster.
LEAST_PIXELS = 2**24
_PREVIEW_SIDE = 4096
#: In a preview, narrower superpixels would be all border.
_LEAST_SHOWN_WIDTH = 12


def open_photo(
    paths: Sequence[Path], settings: Settings, client: Client | None = None
) -> np.ndarray | wavecut.LargeImage:
    """Its values, unless it is to be worked on by windows. A small file's header is read only once."""
    files = open_files(paths, Selection(**settings.selection()))
    shape = files.readers[0].description.shape if files.readers else ()
    bands = sum(max(reader.bands, 3) for reader in files.readers)  # A palette gives three.
    is_small = math.prod(shape) <= LEAST_PIXELS and fits(shape, bands)
    return (None if is_small else open_large(paths, settings, client)) or files.read()


def open_large(
    paths: Sequence[Path], settings: Settings, client: Client | None = None
) -> wavecut.LargeImage | None:
    """The raster, if it is to be worked on by windows. A fault is left for `read_image` to name."""
    try:
        if not isinstance(settings, Multiscale | Segment) or not all(map(is_windowed, paths)):
            return None
        image = wavecut.open_image(paths, **settings.selection(), client=client)
    except (ValueError, OSError):
        return None
    height, width, bands = image.shape
    is_tiled = is_zarr(paths[0]) or image.chunks[1] < width
    suits = is_tiled and height * width > LEAST_PIXELS and not _needs_whole(image, settings)
    suits &= adds_up(groups_of(settings))
    return image if suits or not fits((height, width), bands) else None


def _needs_whole(image: wavecut.LargeImage, settings: Multiscale | Segment) -> bool:
    if settings.given().keys() & {"texture", "edges", "spacing", "device", "labels", "graph"}:
        return True
    if isinstance(settings, Multiscale):
        return False
    # The library's own default for what may be a photo needs all of it.
    bands, description = image.shape[2], image.description
    color = description.color if settings.color is None else settings.color
    may_be_photo = bands == 1 or (bands in (3, 4) and color is not False)
    is_ward = settings.method == "ward" or not (
        settings.method or (may_be_photo and not description.georeference)
    )
    return not is_ward or settings.n_segments is not None


class _Part(NamedTuple):
    """What one tile adds to the table and the preview."""

    tile: MeasuredTile
    place: tuple[slice, ...]  #: in the preview
    pixels: np.ndarray
    labels: np.ndarray


def write_and_measure(
    image: wavecut.LargeImage, labels: wavecut.TiledLabels, path: Path, settings: Settings
) -> tuple[Table, np.ndarray]:
    """Write the labels, and give their table and an overlay, all from one pass."""
    view = _view(labels.shape, labels.count)
    shape = [len(span) for span in view]
    pixels = np.ma.masked_all((*shape, min(image.shape[2], 3)), image.dtype)
    shown = np.zeros(shape, np.int32)
    keys = totals_for(groups_of(settings))
    gatherer = Gatherer(keys)

    def take(part: _Part) -> None:
        gatherer.add(part.tile)
        pixels[part.place], shown[part.place] = part.pixels, part.labels

    write_tiled(path, labels, image, functools.partial(_measure, image, keys, view), take)
    table = table_from(gatherer.totals(), image, labels.shape, settings)
    return table, wavecut.overlay(pixels, shown, channel_axis=2)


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
    image: wavecut.LargeImage,
    keys: set[str],
    view: list[range],
    place: tuple[slice, slice],
    labels: np.ndarray,
) -> _Part:
    values, corner = image.read(*place), (place[0].start, place[1].start)
    inside, picks = [], []
    for span, own in zip(view, place, strict=True):
        inside.append(slice(*np.searchsorted(span, (own.start, own.stop))))
        picks.append(np.array(span[inside[-1]], int) - own.start)
    tile = measure_tile(as_values(values, 2), labels, keys, image.description, corner)
    grid = np.ix_(*picks)
    return _Part(tile, tuple(inside), values[grid][..., :3], labels[grid])
