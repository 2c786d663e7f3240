"""The superpixels of a `LargeImage`."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from wavecut.base.limits import check_size
from wavecut.tiling.engines import FileEngine
from wavecut.tiling.flow import tile_tasks
from wavecut.tiling.plan import Plan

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
