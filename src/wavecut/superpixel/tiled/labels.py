"""The lazy labels of a Dask array or a `LargeImage`."""

import functools
import math
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from wavecut.core.arrays import check_real, is_instance
from wavecut.core.axes import ChannelAxis, bands_last, stated_axes
from wavecut.core.checks import check_covers, check_size
from wavecut.core.image import as_mask, declared_nodata
from wavecut.core.threads import Output
from wavecut.core.windows import LargeImage
from wavecut.superpixel.driver import Request
from wavecut.superpixel.tiled.engines import Engine, FileEngine, Handle, Task
from wavecut.superpixel.tiled.plan import Plan, make_plan
from wavecut.superpixel.tiled.tasks import tile_tasks

if TYPE_CHECKING:
    import dask.array as da

    from wavecut.superpixel.tiled.dask_engine import DaskEngine

Place = tuple[slice, slice]
#: Gives the task that makes each tile's labels, row by row.
Tasks = Callable[[Engine], Iterable[Task]]


class TiledLabels:
    """Labels that are made tile by tile, each time that they are used.

    `write_labels` writes them, `map` visits them, and `numpy.asarray` gathers them if they fit.

    Attributes
    ----------
    shape : (height, width)
    count : int
        The number of superpixels or regions.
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

    def __init__(
        self, engine: Callable[[], FileEngine], plan: Plan, count: int, tasks: Tasks, source: Path
    ) -> None:
        self._engine, self._tiles, self._tasks = engine, plan.tiles, tasks
        self.shape, self.side = plan.settings.image.shape, plan.side
        self.count, self.source = count, source

    def __repr__(self) -> str:
        return f"<TiledLabels of shape {self.shape}, with {self.count} labels>"

    def map(self, function: Callable[[Place, NDArray[np.int32]], Output]) -> Iterator[Output]:
        """The results of `function((rows, columns), labels)` on each tile, row by row.

        It runs where the tile was made: on a thread, or on a worker of the image's cluster.
        """
        engine = self._engine()
        pairs = zip(self._tiles.items(), self._tasks(engine), strict=True)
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


def lazy_array(image: Any, channel_axis: ChannelAxis) -> tuple[Any, list[float], bool | None]:
    """A `LargeImage` or an array with its bands last, its nodata, and whether it says that it is sRGB."""
    check_real("image", image.dtype, image)
    if isinstance(image, LargeImage):
        if channel_axis not in ("auto", -1, 2):
            raise ValueError("a LargeImage has its bands last: give channel_axis to open_image")
        return image, [], image.description.color
    image, channel_axis, color = stated_axes(image, channel_axis)
    array = image.data if is_instance(image, "xarray", "DataArray") else image
    if math.isnan(array.size):
        raise ValueError("the Dask array's shape is unknown: call its compute_chunk_sizes()")
    return bands_last(array, channel_axis), declared_nodata(image), color


class Source:
    """A `LargeImage`, a Dask array or an xarray that holds one, and the engine for its tasks."""

    def __init__(self, image: Any, request: Request, threads: int) -> None:
        array, nodata, color = lazy_array(image, request.channel_axis)
        mask, self._image = request.mask, array
        self.request = request._replace(color=color if request.color is None else request.color)
        if isinstance(array, LargeImage):
            valid = None if mask is None else as_mask(mask, array.shape[:2])
            self._new_engine = functools.partial(FileEngine, array, valid, threads)
            self.engine: FileEngine | DaskEngine = self._new_engine()
            return
        from wavecut.superpixel.tiled import dask_engine

        if array.ndim > 3:
            raise ValueError("a volume cannot be tiled: pass image.compute(), or one slice")
        if mask is not None and hasattr(mask, "shape"):  # It may be lazy too.
            check_covers("mask", tuple(mask.shape), array.shape[:2])
        elif mask is not None:
            mask = as_mask(mask, array.shape[:2])
        self.engine = dask_engine.DaskEngine(array, mask, nodata)

    def labels(self, plan: Plan, count: Handle, tasks: Tasks) -> "TiledLabels | da.Array":
        """The lazy labels `1..count`, of the image's kind."""
        if not isinstance(self.engine, FileEngine):
            return self.engine.array(plan.tiles, tasks(self.engine))
        (count,) = self.engine.results([(int, count)])
        return TiledLabels(self._new_engine, plan, count, tasks, self._image.path)


def tiled_superpixels(image: Any, request: Request, threads: int) -> "TiledLabels | da.Array":
    source = Source(image, request, threads)
    plan = make_plan(source.engine, source.request)
    return source.labels(plan, plan.schedule.count, functools.partial(tile_tasks, plan=plan))
