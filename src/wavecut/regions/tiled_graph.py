"""The region graph of an image or labels that are read by tiles."""

from collections.abc import Collection, Sequence
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from wavecut.core.axes import ChannelAxis
from wavecut.core.checks import check_size
from wavecut.core.description import Description
from wavecut.core.labels import as_labels
from wavecut.core.runs import Runs
from wavecut.core.windows import LargeImage
from wavecut.measure.groups import check_adds_up
from wavecut.measure.tiles import Gatherer, MeasuredTile, measure_tile
from wavecut.measure.totals import Totals
from wavecut.regions.graph import Marked, RegionGraph, count_marks, scale_of
from wavecut.superpixel.tiled.visiting import LabelledTiles, Tile, is_lazy


def needs_tiles(image: object, labels: object) -> bool:
    """A volume cannot be tiled, so one in Dask is computed whole."""
    is_volume = getattr(labels, "ndim", 2) == 3 and not isinstance(labels, LargeImage)
    return (is_lazy(image) or is_lazy(labels)) and not is_volume


class TiledGraph(RegionGraph):
    """It goes through the tiles when it is made, and again for totals that it does not have."""

    def __init__(
        self,
        image: object,
        labels: object,
        spacing: Sequence[float] | None,
        channel_axis: ChannelAxis,
    ) -> None:
        self._tiles, self._given_labels = LabelledTiles(image, labels, channel_axis), labels
        self._start(self._tiles.shape, ["position"], *scale_of(image, self._tiles.shape, spacing))
        position = self._totals["position"]
        self.centroids = position.mean()
        self.boxes = np.hstack([position.least, position.greatest + 1])

    def _measure(self, keys: Collection[str]) -> Totals:
        check_adds_up(keys)
        gatherer = Gatherer(keys)
        self._tiles.visit(partial(_measure_tile, keys, self._description), gatherer.add)
        return gatherer.totals()

    def _marked(self, marks: ArrayLike) -> Marked:
        found: list[np.ndarray] = []
        band_axis = 0 if np.shape(marks)[1:] == self._shape else -1
        LabelledTiles(marks, self._given_labels, band_axis).visit(
            _count_marks_in_tile, found.append
        )
        rows = np.concatenate(found)
        pairs, which = np.unique(rows[:, :2], axis=0, return_inverse=True)
        nodes = self.ids.astype(np.uint64).searchsorted(pairs[:, 0])
        return Marked(nodes, pairs[:, 1], np.bincount(which.ravel(), rows[:, 2]))

    @cached_property
    def _runs(self) -> Runs:
        """Only painting and pooling need them, and those hold an image in memory anyway."""
        check_size(self._shape)
        labels = np.empty(self._shape, self.ids.dtype)
        self._tiles.visit(_labels_of, lambda placed: labels.__setitem__(*placed))
        return as_labels(labels).runs


def _measure_tile(keys: Collection[str], description: Description, tile: Tile) -> MeasuredTile:
    corner = tile.window.rows.start, tile.window.columns.start
    return measure_tile(tile.image, tile.labels, keys, description, corner)


def _labels_of(tile: Tile) -> tuple[tuple[slice, slice], np.ndarray]:
    return tile.window.slices, tile.labels


def _count_marks_in_tile(tile: Tile) -> np.ndarray:
    """Rows of a label, a mark, and the number of pixels that have both."""
    labels = as_labels(tile.labels)
    nodes, marks, pixels = count_marks(labels, tile.image)
    return np.array([labels.ids[nodes], marks, pixels], np.uint64).T
