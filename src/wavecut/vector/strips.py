"""Tracing labels that do not fit in memory.

A first pass over the tiles finds the rows that each label spans. The second keeps the runs of the
rows that unfinished labels span, and traces each label whole, so tiles leave no mark on it.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike

from wavecut.core.arrays import as_array, is_dask
from wavecut.core.checks import MOST_TILED_PIXELS, fits
from wavecut.core.labels import Labels, as_labels
from wavecut.core.runs import Runs, runs_of
from wavecut.core.windows import LargeImage, TileGrid, Window, assemble
from wavecut.superpixel.tiled.labels import Place, TiledLabels
from wavecut.vector.tracing import Outlines, trace

LabelsLike: TypeAlias = ArrayLike | TiledLabels | LargeImage
Tiles: TypeAlias = Iterable[tuple[Window, Labels]]

#: The side of a tile that is read at once. A strip has as many pixels as a tile.
SIDE = 2048


class Traced(NamedTuple):
    """Labels whose outlines are made as they are asked for."""

    shape: tuple[int, ...]
    ids: np.ndarray  #: all of them, ascending
    parts: Iterator[Outlines]  #: at least one, and each label in just one


def traced(labels: LabelsLike, tolerance: float) -> Traced:
    """Check labels, and trace them at once or by strips."""
    array = labels if hasattr(labels, "shape") else as_array("labels", labels)
    shape = tuple(array.shape)
    if isinstance(labels, LargeImage) and shape[2:] == (1,):
        shape = shape[:2]
    if len(shape) != 2:
        raise ValueError(f"polygons need labels with two axes, not shape {shape}: pass one slice")
    if not (isinstance(labels, TiledLabels | LargeImage) or is_dask(labels)) and fits(shape):
        whole = as_labels(cast(ArrayLike, array))
        return Traced(shape, whole.ids, iter([trace(whole, tolerance)]))
    if not math.prod(shape) <= MOST_TILED_PIXELS:
        raise ValueError(f"labels may have {MOST_TILED_PIXELS:,} pixels, and not shape {shape}")
    first, second = _two_passes(labels, shape)
    ids, spans = _spans(first, shape[0])
    strips = _strips(second, shape[1], ids)
    return Traced(shape, ids, _outlines(strips, shape[0], ids, spans, tolerance))


def _two_passes(labels: LabelsLike, shape: tuple[int, ...]) -> tuple[Tiles, Tiles]:
    """The tiles, row by row, twice."""
    if not is_dask(labels):
        return _tiles(labels, shape), _tiles(labels, shape)
    import dask
    import dask.array as da

    # Dask would repeat the work that chunks share in each `compute`, so all their runs are kept.
    array = da.asarray(labels)
    grid = TileGrid.at(*(itertools.accumulate(sizes, initial=0) for sizes in array.chunks))
    chunks, encode = array.to_delayed(), dask.delayed(_encoded)
    tiles = dask.compute(*(encode(w.slices, chunks[at]) for at, w in grid.items() if w.area))
    return tiles, tiles


def _tiles(labels: LabelsLike, shape: tuple[int, ...]) -> Tiles:
    if isinstance(labels, TiledLabels):
        yield from labels.map(_encoded)
        return
    for _, window in TileGrid.cover(shape, SIDE).items():
        if isinstance(labels, LargeImage):
            yield window, as_labels(labels.read(*window.slices)[..., 0])
        else:
            yield window, as_labels(cast(np.ndarray, labels)[window.slices])


def _encoded(place: Place, labels: np.ndarray) -> tuple[Window, Labels]:
    return Window(*(range(span.start, span.stop) for span in place)), as_labels(labels)


def _spans(tiles: Tiles, height: int) -> tuple[np.ndarray, np.ndarray]:
    """The labels in ascending order; and in two rows, where each starts and where it has ended."""
    seen, boxes = [], []
    for window, tile in tiles:
        seen.append(tile.ids.astype(np.uint64))
        boxes.append(tile.runs.boxes()[1:, ::2] + window.rows.start)
    ids, numbers = np.unique(np.concatenate(seen), return_inverse=True)
    tops, bottoms = np.concatenate(boxes).T
    spans = np.repeat([[height], [0]], len(ids), axis=1)
    np.minimum.at(spans[0], numbers, tops)
    np.maximum.at(spans[1], numbers, bottoms)
    return ids, spans


def _strips(tiles: Tiles, width: int, ids: np.ndarray) -> Iterator[Runs]:
    """Runs as wide as the image, from the top down. Label `ids[n]` has the number `n + 1`."""
    height = max(SIDE**2 // width, 1)
    for rows, row in itertools.groupby(tiles, lambda tile: tile[0].rows):
        parts = []
        for window, tile in row:
            numbers = np.append(0, ids.searchsorted(tile.ids.astype(ids.dtype)) + 1)
            parts.append((window, tile.runs.relabelled(numbers.astype(np.int32))))
        for start in range(0, len(rows), height):
            strip = Window(rows[start : start + height], range(width))
            yield runs_of(assemble(strip, parts), len(ids))


def _outlines(
    strips: Iterator[Runs],
    height: int,
    ids: np.ndarray,
    spans: np.ndarray,
    tolerance: float,
) -> Iterator[Outlines]:
    # A label's junctions depend on the row beside it, and its chords on those within the tolerance.
    margin = math.ceil(tolerance) + 2
    starts, ends = spans[0] - margin, np.minimum(spans[1] + margin, height)
    held: list[Runs] = []
    top = bottom = done = 0
    for strip in strips:
        held.append(strip)
        bottom += strip.shape[0]
        # Below a tall label the rows pile up. Waiting until they double keeps the time linear.
        if bottom - done < done - top and bottom < height:
            continue
        runs = _stacked(held)
        numbers, local = np.unique(np.append(0, runs.labels), return_inverse=True)
        present = numbers[1:] - 1
        window = runs._replace(labels=local[1:].astype(np.int32), highest=len(present))
        finished = (done < ends[present]) & (ends[present] <= bottom)
        outlines = trace(Labels(window, ids[present]), tolerance, finished)
        yield outlines._replace(points=outlines.points + np.array([0, top]))
        needed = max(starts[present][ends[present] > bottom].min(initial=bottom - margin), top)
        held, top, done = [_below(runs, needed - top)], needed, bottom


def _stacked(strips: list[Runs]) -> Runs:
    """Positions are 64 bits wide here, since the rows may have more pixels than an array can."""
    bounds, rows = [np.zeros(1, np.int64)], [np.zeros(1, np.int64)]
    for strip in strips:
        bounds.append(strip.bounds[1:] + bounds[-1][-1])
        rows.append(strip.rows[1:] + rows[-1][-1])
    shape = sum(strip.shape[0] for strip in strips), strips[0].shape[1]
    labels = np.concatenate([strip.labels for strip in strips])
    return Runs(shape, np.concatenate(bounds), np.concatenate(rows), labels, strips[0].highest)


def _below(runs: Runs, row: int) -> Runs:
    """The runs from this row on."""
    first, shape = runs.rows[row], (runs.shape[0] - row, runs.shape[1])
    bounds, rows = runs.bounds[first:] - runs.bounds[first], runs.rows[row:] - first
    return Runs(shape, bounds, rows, runs.labels[first:].copy(), runs.highest)
