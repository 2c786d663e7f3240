"""Ward's regions of an image that is too large for memory.

1. Its superpixels are made by tiles, with no seams.
2. In each window, they merge up to a limit. Those on its edge wait, and so does whatever would join
   them, so the others merge as they would in the whole image.
3. What is left of all the windows is one graph, small enough to be merged and cut in one task.

The image is read once. Only the runs of step 2 are kept, and each tile is painted from them.
"""

import math
import operator
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from wavecut.core.runs import Runs, runs_of
from wavecut.core.union_find import joined
from wavecut.core.windows import Window, assemble
from wavecut.regions import ward
from wavecut.regions.tree import Cut, MergeTree
from wavecut.regions.ward_merging import Graph, merge_by_variance
from wavecut.superpixel.driver import Request
from wavecut.superpixel.tiled.engines import Engine, Task
from wavecut.superpixel.tiled.labels import Source, TiledLabels
from wavecut.superpixel.tiled.plan import PADDING, Settings, make_plan
from wavecut.superpixel.tiled.stages import Block, Patch, band_count, stacked
from wavecut.superpixel.tiled.stitching import Rim, sides_of, stitch
from wavecut.superpixel.tiled.tasks import TileStages

if TYPE_CHECKING:
    import dask.array as da

#: For a count or a size, the windows stop where a sample of the image has this many times as many
#: regions, since the sample may err; and at this mean size at the latest, which it can still show.
_MARGIN = 1.5
_LARGEST_SAMPLED = 1000


class _Kept(NamedTuple):
    """A window's runs in half the memory, since those of the whole image wait for its cut."""

    window: Window
    rows: np.ndarray
    lengths: np.ndarray
    labels: np.ndarray

    @classmethod
    def of(cls, window: Window, runs: Runs) -> "_Kept":
        lengths = np.diff(runs.bounds).astype(np.min_scalar_type(len(window.columns)))
        return cls(window, runs.rows, lengths, runs.labels.astype(np.min_scalar_type(runs.highest)))

    def runs(self, numbers: np.ndarray) -> Runs:
        bounds = np.cumulative_sum(self.lengths, dtype=np.uint32, include_initial=True)
        return Runs(self.window.shape, bounds, self.rows, self.labels, 0).relabelled(numbers)


class _Remains(NamedTuple):
    """A window's regions, after its own merges."""

    graph: Graph
    rim: Rim  #: whose origins are the numbers of superpixels


def tiled_ward(image: Any, request: Request, cut: Cut, threads: int) -> "TiledLabels | da.Array":
    """The count or size in `request` is that of the regions, and is checked as such."""
    source = Source(image, request, threads)
    engine = source.engine

    def leaf_count(area: int, islands: int) -> int:
        return ward.leaf_count(area, islands, cut.regions_in(area) or 1, 2)

    plan = make_plan(engine, source.request, leaf_count)
    area, settings = plan.schedule.area, plan.settings
    bands = band_count(engine.shape[2], engine.dtype, settings)
    axes = ward.feature_axes(bands, settings.color and engine.shape[2] > 1, 2)
    stages = TileStages(engine, plan, ward.leaf_metric(bands, settings.color, 2))
    if (count := cut.regions_in(area)) is None:
        limit, density = ward.cost_at(cut.threshold), 0.0
    else:
        density = count / area
        limit = engine.submit(_sampled_limit, stages.samples(0), settings, axes, density, cut)
    windows = stages.across
    runs, remains = zip(*stages.stitched(_merge_window, axes, limit, density), strict=True)
    numbers = engine.submit(_cut_whole, list(remains), windows.shape[1], cut)
    parts = {
        place: [own, engine.submit(operator.getitem, numbers, index)]
        for index, (place, own) in enumerate(zip(np.ndindex(windows.shape), runs, strict=True))
    }

    def tasks(_: Engine) -> Iterator[Task]:
        for _place, tile in plan.tiles.items():
            padded = tile.moved(PADDING)
            yield _paint, padded, [parts[place] for place in windows.under(padded)]

    return source.labels(plan, engine.submit(_highest, numbers), tasks)


def _sampled_limit(
    samples: list[Patch], settings: Settings, axes: np.ndarray, density: float, cut: Cut
) -> float:
    """A cost that is safely below that of a cut with `density` regions a pixel."""
    raster = stacked(samples, settings)
    area, count = raster.area, max(_MARGIN * density, 1 / _LARGEST_SAMPLED) * raster.area
    leaves = ward.even_superpixels(raster, round(density * area), 1)
    graph = ward.graph_of(leaves, raster.pixels, axes)
    tree = _tree(graph, cut)
    made = tree.merges_in(Cut(size=area / min(count, tree.leaves), min_size=cut.min_size), area)
    return ward.cost_at(tree.levels[made - 1]) if made else 0


def _merge_window(
    block: Block, axes: np.ndarray, limit: float, density: float
) -> tuple[_Kept, _Remains]:
    """It keeps at least `density` regions a pixel, so that the whole has enough for its count."""
    graph = ward.graph_of(block.labels, block.pixels, axes)
    waiting = np.zeros(len(graph.sizes), bool)
    waiting[np.concatenate(sides_of(block.labels))] = True
    spare = np.count_nonzero(~waiting[1:]) - math.ceil(density * graph.sizes[1:].sum())
    merges = merge_by_variance(graph, limit, waiting).merges[: max(spare, 0)]
    regions = joined(len(waiting), merges)
    labels = runs_of(block.labels.relabelled(regions).paint(), int(regions.max()))
    origins = np.zeros(labels.highest + 1, np.int32)
    origins[regions] = block.numbers
    remains = _Remains(graph.regrouped(regions), Rim(origins, sides_of(labels)))
    return _Kept.of(block.window, labels), remains


def _cut_whole(windows: list[_Remains], across: int, cut: Cut) -> list[np.ndarray]:
    """For each window, its regions' labels in the whole image."""
    starts, numbers, _, crossings = stitch([window.rim for window in windows], across)
    graph = Graph.of_parts([window.graph for window in windows], crossings).regrouped(numbers)
    tree = _tree(graph, cut)
    return np.split(tree.assignment(cut, int(graph.sizes[1:].sum()))[numbers], starts[1:-1])


def _tree(graph: Graph, cut: Cut) -> MergeTree:
    tree, weights = ward.tree_of(graph)
    return tree.without_small(cut.min_size, graph.sizes, graph.borders.pairs, weights)


def _paint(tile: Window, parts: list[tuple[_Kept, np.ndarray]]) -> np.ndarray:
    return assemble(tile, ((kept.window, kept.runs(numbers)) for kept, numbers in parts))


def _highest(numbers: list[np.ndarray]) -> int:
    return max(int(each.max()) for each in numbers)
