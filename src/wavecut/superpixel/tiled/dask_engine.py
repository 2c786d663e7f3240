"""Tasks on a Dask array, as a Dask graph.

Dask keeps a chunk in memory from its first use to its last, so each pass over the image needs a
copy of the array's tasks that waits for the pass before. The public `graph_manipulation.bind` does
not follow the dependencies of slicing and rechunking, and its copies share the original's reads.
`_blocks` makes the copy itself, with the private `convert_legacy_graph`, so `pyproject.toml` bounds
Dask's version.
"""

import collections
import itertools
import operator
import uuid
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import dask.array as da
import numpy as np
from dask._task_spec import convert_legacy_graph
from dask.array.utils import meta_from_array
from dask.core import flatten, toposort
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, List, TaskRef
from dask.task_spec import Task as Node
from dask.utils import key_split

from wavecut.core.image import with_masks
from wavecut.core.windows import TileGrid, Window, assemble
from wavecut.superpixel.tiled.engines import Handle, Task


class DaskGraph:
    """Tasks on the windows of Dask arrays. Nothing runs but in `results`."""

    def __init__(self) -> None:
        self._token, self._numbers = uuid.uuid4().hex, itertools.count()
        self._graph: dict[Any, Any] = {}

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Handle:
        return self._add(
            (f"{function.__name__}-{self._token}", next(self._numbers)), function, *arguments
        )

    def _add(self, key: Any, function: Callable[..., Any], *arguments: Any) -> Handle:
        self._graph[key] = Node(key, function, *map(_as_node, arguments))
        return TaskRef(key)

    def windows(self, array: da.Array, grid: TileGrid, after: Handle = None) -> dict[Any, Node]:
        """A step that puts each window together, inside the task that uses it."""
        array = array.rechunk({2: -1}, method="tasks") if array.ndim > 2 else array
        chunks, blocks = _chunk_grid(array), self._blocks(array, after)
        parts = collections.defaultdict(list)
        for place, chunk in chunks.items():
            shared = {each: grid.window(each) & chunk for each in grid.under(chunk)}
            # Slivers are copied out, so that a chunk is neither kept nor sent for their sake.
            thin = {
                each: part
                for each, part in shared.items()
                if part.area / _SLIVER < min(chunk.area, grid.window(each).area)
            }
            slivers = self.submit(_slivers, blocks[place], chunk, thin) if thin else None
            for each, part in shared.items():
                sliver = Node(None, operator.getitem, slivers, each)
                parts[each].append([part, sliver] if each in thin else [chunk, blocks[place]])
        return {
            place: Node(None, _cut, window, _as_node(parts[place]))
            for place, window in grid.items()
        }

    def _blocks(self, array: da.Array, after: Handle) -> dict[tuple[int, ...], Handle]:
        """With `after`, a copy of the array's tasks that waits for it."""
        keys = list(flatten(array.__dask_keys__()))
        given = dict(array.dask.cull(set(keys)))
        # What is only data, such as a persisted chunk, is shared. Dask drops those from the nodes.
        nodes = dict.fromkeys(given, DataNode(None, None)) | convert_legacy_graph(given)
        copies: dict[Any, Any] = {}
        for key in toposort(nodes):
            node = nodes[key]
            sources = {each: copies[each] for each in node.dependencies if each in copies}
            if after is None or not (sources or isinstance(node, Node)):
                self._graph[key] = given[key]
                continue
            copy = copies[key] = f"{key_split(key)}-{self._token}", next(self._numbers)
            waiting = node.substitute(sources, copy) if sources else Node(copy, _first, node, after)
            self._graph[copy] = waiting
        return {key[1:3]: TaskRef(copies.get(key, key)) for key in keys}

    def results(self, tasks: Iterable[Task]) -> Iterator[Any]:
        key = self.submit(list, [self.submit(*task) for task in tasks]).key
        return iter(Delayed(key, dict(self._graph)).compute())


#: A part of under this share of both its chunk and its window is a sliver.
_SLIVER = 1 / 8


class DaskEngine(DaskGraph):
    """See `Engine`."""

    def __init__(self, image: da.Array, mask: Any, nodata: list[float]) -> None:
        super().__init__()
        self.shape, self.dtype, self._nodata = image.shape, image.dtype, tuple(nodata)
        self.maskable = (
            mask is not None or bool(nodata) or np.ma.isMaskedArray(meta_from_array(image))
        )
        self._arrays = [image] if mask is None else [image, da.asanyarray(mask)]

    def reader(self, grid: TileGrid, after: Handle = None) -> Callable[[tuple[int, ...]], Handle]:
        image, *mask = (self.windows(array, grid, after) for array in self._arrays)
        return lambda place: Node(
            None, with_masks, image[place], mask[0][place] if mask else None, self._nodata
        )

    def array(self, grid: TileGrid, tasks: Iterable[Task]) -> da.Array:
        """The lazy labels whose tiles these tasks make, in the image's chunks."""
        name = f"labels-{self._token}"
        places, chunks = np.ndindex(grid.shape), _chunk_grid(self._arrays[0])
        tiles = {place: self.submit(*task) for place, task in zip(places, tasks, strict=True)}
        for place, chunk in chunks.items():
            self._add(
                (name, *place),
                _cut,
                chunk,
                [[grid.window(each), tiles[each]] for each in grid.under(chunk)],
            )
        graph = HighLevelGraph.from_collections(name, self._graph)
        return da.Array(graph, name, self._arrays[0].chunks[:2], meta=np.empty((0, 0), np.int32))


def _as_node(argument: Any) -> Any:
    return List(*map(_as_node, argument)) if isinstance(argument, list) else argument


def _first(result: Any, _: Any) -> Any:
    return result


def _chunk_grid(array: da.Array) -> TileGrid:
    return TileGrid.at(*(itertools.accumulate(lengths, initial=0) for lengths in array.chunks[:2]))


def _slivers(values: np.ndarray, chunk: Window, parts: dict[Any, Window]) -> dict[Any, np.ndarray]:
    return {place: values[part.within(chunk)].copy() for place, part in parts.items()}


def _cut(window: Window, parts: list[Any]) -> np.ndarray:
    if not parts:  # Dask allows a chunk with no rows.
        return np.empty(window.shape, np.int32)
    if len(parts) == 1:
        return parts[0][1][window.within(parts[0][0])]
    values = assemble(window, ((place, np.ma.getdata(part)) for place, part in parts))
    if any(np.ma.is_masked(part) for _, part in parts):
        hidden = assemble(window, ((place, np.ma.getmaskarray(part)) for place, part in parts))
        return np.ma.MaskedArray(values, hidden)
    return values
