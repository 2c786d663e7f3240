"""The lazy labels of a Dask array or a `LargeImage`."""

import functools
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from wavecut.core.arrays import check_real, is_instance
from wavecut.core.axes import bands_last, stated_axes
from wavecut.core.checks import check_covers, check_size
from wavecut.core.image import as_mask, declared_nodata
from wavecut.core.windows import LargeImage
from wavecut.superpixel.driver import Request
from wavecut.superpixel.tiled.engines import FileEngine
from wavecut.superpixel.tiled.plan import Plan, make_plan
from wavecut.superpixel.tiled.tasks import tile_tasks

if TYPE_CHECKING:
    import dask.array as da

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

    Examples
    --------
    >>> import numpy as np, tifffile, wavecut
    >>> tifffile.imwrite("scene.tif", np.zeros((300, 400), np.uint8), tile=(128, 128))
    >>> labels = wavecut.superpixels(wavecut.open_image("scene.tif"), 12)
    >>> labels.count, int(max(labels.map(lambda place, tile: tile.max())))
    (12, 12)
    """

    dtype = np.dtype(np.int32)

    def __init__(self, engine: Callable[[], FileEngine], plan: Plan, source: Path) -> None:
        self._engine, self._plan, self.source = engine, plan, source
        self.shape, self.count, self.side = (
            plan.settings.image.shape,
            plan.schedule.count,
            plan.side,
        )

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


def tiled_superpixels(image: Any, request: Request, threads: int) -> "TiledLabels | da.Array":
    """Lazy labels for a `LargeImage`, a Dask array, or an xarray that holds one."""
    check_real("image", image.dtype, image)
    image, channel_axis, color = stated_axes(image, request.channel_axis)
    mask, request = (
        request.mask,
        request._replace(color=color if request.color is None else request.color),
    )
    if isinstance(image, LargeImage):
        if request.channel_axis not in ("auto", -1, 2):
            raise ValueError("a LargeImage has its bands last: give channel_axis to open_image")
        valid = None if mask is None else as_mask(mask, image.shape[:2])
        new_engine = functools.partial(FileEngine, image, valid, threads)
        return TiledLabels(new_engine, make_plan(new_engine(), request), image.path)
    from wavecut.superpixel.tiled.dask_engine import DaskEngine

    array: Any = image.data if is_instance(image, "xarray", "DataArray") else image
    if math.isnan(array.size):
        raise ValueError("the Dask array's shape is unknown: call its compute_chunk_sizes()")
    array = bands_last(array, channel_axis)
    if array.ndim > 3:
        raise ValueError("a volume cannot be tiled: pass image.compute(), or one slice")
    if mask is not None and hasattr(mask, "shape"):  # It may be lazy too.
        check_covers("mask", tuple(mask.shape), array.shape[:2])
    elif mask is not None:
        mask = as_mask(mask, array.shape[:2])
    engine = DaskEngine(array, mask, declared_nodata(image))
    plan = make_plan(engine, request)
    return engine.array(plan.tiles, tile_tasks(engine, plan))
