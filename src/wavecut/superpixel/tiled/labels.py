"""The lazy labels of a Dask array or a `LargeImage`."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from wavecut.core.arrays import check_real
from wavecut.core.axes import bands_last
from wavecut.core.checks import check_covers, check_size
from wavecut.core.image import as_color, as_mask, as_range, declared_nodata
from wavecut.core.windows import LargeImage
from wavecut.superpixel.tiled.engines import Engine, FileEngine
from wavecut.superpixel.tiled.plan import Plan, make_plan
from wavecut.superpixel.tiled.tasks import tile_tasks

Place = tuple[slice, slice]


class TiledLabels:
    """Labels that are made tile by tile, each time that they are used.

    `write_labels` writes them, `map` visits them, and `numpy.asarray` gathers them if they fit.

    Attributes
    ----------
    shape : (height, width)
    count : int
        The number of superpixels.
    side : int
        Tiles start at multiples of it.
    source : path
        The image's file.
    """

    dtype = np.dtype(np.int32)

    def __init__(self, engine: Callable[[], FileEngine], plan: Plan, source: Path) -> None:
        self._engine, self._plan, self.source = engine, plan, source
        self.shape, self.count, self.side = plan.recipe.image.shape, plan.count, plan.side

    def __repr__(self) -> str:
        return f"<TiledLabels of shape {self.shape}, with {self.count} superpixels>"

    def map(self, function: Callable[[Place, np.ndarray], Any]) -> Iterator[Any]:
        """The results of `function((rows, columns), labels)` on each tile, row by row.

        It runs where the tile was made: on a thread, or on a worker of the image's cluster.
        """
        engine = self._engine()
        pairs = zip(self._plan.tiles.items(), tile_tasks(engine, self._plan), strict=True)
        return engine.results((_then, function, tile.slices, *task) for (_, tile), task in pairs)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        check_size(self.shape)
        whole = np.empty(self.shape, dtype or self.dtype)
        for place, labels in self.map(lambda *both: both):
            whole[place] = labels
        return whole


def _then(
    function: Callable[..., Any], place: Place, make: Callable[..., Any], *arguments: Any
) -> Any:
    return function(place, make(*arguments))


def tiled_superpixels(
    image: Any,
    n_segments: Any,
    size: Any,
    weight: float,
    mask: Any,
    channel_axis: int | None,
    color: bool | None,
    value_range: Sequence[float] | None,
    threads: int,
) -> Any:
    """Lazy labels of the image's own kind."""

    def plan_for(engine: Engine) -> Plan:
        check_real("image", engine.dtype, image)
        is_color = as_color(color, engine.shape[2])
        return make_plan(engine, n_segments, size, weight, is_color, as_range(value_range))

    if isinstance(image, LargeImage):
        if channel_axis not in (-1, 2):
            raise ValueError("a LargeImage has its bands last: give channel_axis to open_image")
        valid = None if mask is None else as_mask(mask, image.shape[:2])
        new_engine = functools.partial(FileEngine, image, valid, threads)
        return TiledLabels(new_engine, plan_for(new_engine()), image.path)
    from wavecut.superpixel.tiled.dask_engine import DaskEngine

    array = getattr(image, "data", image)  # An xarray holds its Dask array there.
    if math.isnan(array.size):
        raise ValueError("the Dask array's shape is unknown: call its compute_chunk_sizes()")
    array = bands_last(array, channel_axis)
    if array.ndim > 3:
        raise ValueError("a volume cannot be tiled: pass image.compute(), or one slice")
    if hasattr(mask, "shape"):
        check_covers("mask", tuple(mask.shape), array.shape[:2])
    elif mask is not None:
        mask = as_mask(mask, array.shape[:2])
    engine = DaskEngine(array, mask, declared_nodata(image))
    plan = plan_for(engine)
    return engine.array(plan.tiles, tile_tasks(engine, plan))
