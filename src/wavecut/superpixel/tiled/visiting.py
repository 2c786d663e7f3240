"""Going through an image and its labels tile by tile, when either is too large for memory."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from wavecut.core.arrays import as_array, is_dask, is_instance
from wavecut.core.axes import ChannelAxis
from wavecut.core.checks import check_covers
from wavecut.core.image import Values, with_masks
from wavecut.core.labels import label_array
from wavecut.core.threads import available_cores
from wavecut.core.windows import LargeImage, TileGrid, Window
from wavecut.superpixel.tiled import plan
from wavecut.superpixel.tiled.engines import FileEngine
from wavecut.superpixel.tiled.labels import Place, TiledLabels, lazy_array

Result = TypeVar("Result")


class Tile(NamedTuple):
    window: Window
    labels: np.ndarray  #: checked, and with the caller's own numbers
    image: Values


def is_lazy(thing: object) -> bool:
    return isinstance(thing, LargeImage | TiledLabels) or is_dask(thing)


class LabelledTiles:
    """An image and its labels, each of which may be lazy."""

    def __init__(self, image: Any, labels: Any, channel_axis: ChannelAxis = "auto") -> None:
        image = image if hasattr(image, "dtype") else as_array("image", image)
        self._image, self._nodata, _ = lazy_array(image, channel_axis)
        if len(self._image.shape) > 3:
            raise ValueError("a volume cannot be tiled: pass image.compute(), or one slice")
        if is_instance(labels, "xarray", "DataArray"):
            labels = labels.data
        self._labels: Any = labels if is_lazy(labels) else as_array("labels", labels)
        self.shape, shape = tuple(self._image.shape[:2]), tuple(self._labels.shape)
        is_band = isinstance(labels, LargeImage) and shape[2] == 1
        check_covers("labels", shape[:2] if is_band else shape, self.shape)

    def visit(self, measure: Callable[[Tile], Result], take: Callable[[Result], object]) -> None:
        """`take` what `measure` makes of each tile on a thread or a worker, row by row.

        The tiles never depend on the chunks.
        """
        for result in self._results(measure):
            take(result)

    def _results(self, measure: Callable[[Tile], Result]) -> Iterator[Result]:
        image, labels = self._image, self._labels
        how = measure, tuple(self._nodata)
        if isinstance(labels, TiledLabels):
            return labels.map(functools.partial(_visit, *how, image))
        grid = TileGrid.cover(self.shape, plan.side_for(image.shape[2], image.dtype))
        if is_dask(image) or is_dask(labels):
            from wavecut.superpixel.tiled.dask_engine import DaskGraph

            dask = DaskGraph()
            made = dask.windows(labels, grid) if is_dask(labels) else None
            # Labels that are made from the image must not keep its chunks in memory till they are.
            after = dask.submit(len, made[0, 0]) if made else None
            read = dask.windows(image, grid, after) if is_dask(image) else None
            return dask.results(
                (
                    _visit,
                    *how,
                    read[place] if read else _part(image, window),
                    window.slices,
                    made[place] if made else _part(labels, window),
                )
                for place, window in grid.items()
            )
        parts = ((_part(image, w), w.slices, _part(labels, w)) for _, w in grid.items())
        file = image if isinstance(image, LargeImage) else labels
        if not isinstance(file, LargeImage):
            return (_visit(*how, *part) for part in parts)
        engine = FileEngine(file, None, available_cores())
        return engine.results((_visit, *how, *part) for part in parts)


def _part(whole: Any, window: Window) -> Any:
    """What a task needs for a window: a file it reads itself."""
    return whole if isinstance(whole, LargeImage) else whole[window.slices]


def _visit(
    measure: Callable[[Tile], Result],
    nodata: Sequence[float],
    image: Any,
    place: Place,
    labels: Any,
) -> Result:
    window = Window(*(range(span.start, span.stop) for span in place))
    if isinstance(labels, LargeImage):
        labels = labels.read(*place)[..., 0]
    if isinstance(image, LargeImage):
        image = image.read(*place)
    elif image.shape[:2] != window.shape:
        image = image[place]
    if is_dask(image):
        image = image.compute(scheduler="synchronous")
    return measure(Tile(window, label_array(labels), with_masks(image, None, nodata)))
