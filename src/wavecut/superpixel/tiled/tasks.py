"""The tasks that make the superpixels of a large image, and what each needs.

1. Each tile is shrunk to the *base*, where superpixels are a few pixels wide.
2. The base is cut into blocks, and each is divided into its share of the count.
3. In windows that lie across the blocks' edges, the superpixels on those edges are made anew.
4. Each tile is refined up to full size. Its window is so wide that its neighbours agree exactly.
5. If a mask has cut superpixels, their pieces are merged back to the count, on one graph.

Only labels as runs and a few numbers for each superpixel outlive a stage; the pixels are read again.
"""

import itertools
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from wavecut.core import missing
from wavecut.core.runs import Runs, runs_of
from wavecut.core.windows import TileGrid, Window, overlap
from wavecut.superpixel.driver import Metric, coarse_to_fine
from wavecut.superpixel.refinement import REACH, Means, mean_features
from wavecut.superpixel.tiled import stages
from wavecut.superpixel.tiled.engines import Engine, Handle, Task
from wavecut.superpixel.tiled.plan import PADDING, Plan
from wavecut.superpixel.tiled.stitching import Shapes, connected_labels, shapes_of

#: The metric is fitted to this many pixels, from this many tiles.
_SAMPLED_PIXELS = 2**21
_SAMPLED_TILES = 16
#: Steps of this pick the tiles, since a fixed stride could pick from one column alone.
_GOLDEN_RATIO = 0.618034


_Place = tuple[int, ...]


def tile_tasks(engine: Engine, plan: Plan) -> Iterator[Task]:
    """Submit the earlier stages, and give the task that makes each tile's labels, row by row."""
    return coarse_to_fine(TileStages(engine, plan))


class TileStages:
    """See `Stages`. No handle outlives its last use.

    Labels are the handles of each base window's runs and totals, and then a task for each tile.
    """

    def __init__(self, engine: Engine, plan: Plan, metric: Metric | None = None) -> None:
        self.engine, self.plan, self.settings = engine, plan, plan.settings
        self._read = engine.reader(plan.unpadded(plan.padded))
        self._small, self._shrunk = plan.padded.shrunk(plan.settings.levels), dict[_Place, Handle]()
        self._base = Window.of([spans[-1].stop for spans in plan.blocks])
        #: Windows of the base, from the middle of one block to that of the next.
        self.across = TileGrid.at(*map(_middles, plan.blocks))
        self.metric: Handle = metric or self._fit_metric()

    def _patches(self, window: Window) -> list[Handle]:
        places = self._small.under(window)
        for place in places:
            if place not in self._shrunk:
                own = self._read(place), self.plan.padded.window(place), self.settings
                self._shrunk[place] = self.engine.submit(stages.shrink, *own)
        return [self._shrunk[place] for place in places]

    def samples(self, halvings: int) -> list[Handle]:
        """Patches from all over the base, halved so many times more."""
        plan, submit = self.plan, self.engine.submit
        windows = [self._base] if plan.blocks.shape == (1, 1) else _spread(self._small, plan.areas)
        how = self.settings, halvings, _SAMPLED_PIXELS // len(windows)
        return [submit(stages.sample, self._patches(each), each, *how) for each in windows]

    def _fit_metric(self) -> Handle:
        samples = self.samples(self.plan.depth - self.settings.levels)
        return self.engine.submit(
            stages.fit, samples, self.settings, self.plan.schedule.color_weight
        )

    def _divide_block(self, block: _Place, last: int) -> Handle:
        window, share = self.plan.blocks.window(block), int(self.plan.shares[block])
        patches = self._patches(window)
        for used in self._small.under(window):
            del self._shrunk[used]
        how = self.settings, self.metric, share, int(last - self.plan.room[block] + 1)
        return self.engine.submit(stages.divide, patches, window, *how)

    def stitched(self, finish: Callable[..., tuple[Any, Any]], *arguments: Any) -> list[Task]:
        """For each window `across` the blocks, handles to the two results of `finish` on its `Block`."""
        blocks, submit = self.plan.blocks, self.engine.submit
        lasts = self.plan.room.cumsum().reshape(blocks.shape)
        divided: dict[_Place, Handle] = {}
        stitched: list[Task] = []
        for _, window in self.across.items():
            needed = blocks.under(window)
            divided = {each: handle for each, handle in divided.items() if each[0] >= needed[0][0]}
            for row in {each[0] for each in needed if each not in divided}:
                for block in itertools.product([row], range(blocks.shape[1])):
                    divided[block] = self._divide_block(block, lasts[block])
            how = [
                [divided[each] for each in needed],
                window,
                self._base,
                self.settings,
                self.metric,
            ]
            both = submit(stitch_and_finish, how, finish, *arguments)
            stitched.append((submit(operator.getitem, both, 0), submit(operator.getitem, both, 1)))
        return stitched

    def divide(self) -> tuple[Iterable[Task], Handle]:
        width = (self.plan.schedule.area / self.plan.schedule.count) ** 0.5
        scale = 2**self.settings.levels / width
        labels = self.stitched(stages.with_totals, scale)
        totals, highest = [totals for _, totals in labels], int(self.plan.room.sum())
        return labels, self.engine.submit(stages.gather_means, totals, highest, scale**-2, width)

    def refine(self, labels: Iterable[Task], means: Handle) -> Iterator[Task]:
        plan, (image, levels) = self.plan, (self.settings.image, self.settings.levels)
        base = dict(zip(np.ndindex(self.across.shape), (runs for runs, _ in labels), strict=True))
        halo = REACH << levels  # Beyond all the levels' reaches together, and the padding.
        halo += missing.REACH if self.settings.scaling.imputer else 0
        windows = plan.tiles.each(
            lambda span, axis: overlap(
                range(span.start - halo, span.stop + halo), range(image[axis].stop)
            )
        )
        read = self.engine.reader(plan.unpadded(windows), after=means)

        def task(place: _Place, window: Window) -> Task:
            under = [base[each] for each in self.across.under(window.shrunk(levels))]
            tile = plan.tiles.window(place).moved(PADDING)
            return (
                stages.refine,
                read(place),
                window,
                tile,
                self.settings,
                under,
                self.metric,
                means,
            )

        return itertools.starmap(task, windows.items())

    def enforce_connectivity(self, labels: Iterable[Task], means: Handle) -> Iterator[Task]:
        tiles, count, submit = self.plan.tiles, self.plan.schedule.count, self.engine.submit
        if not self.settings.masked and self.plan.room.sum() == count:
            return iter(labels)
        runs = [submit(_as_runs, *task) for task in labels]
        shapes = [
            submit(shapes_of, each, tile)
            for each, (_, tile) in zip(runs, tiles.items(), strict=True)
        ]
        numbers = submit(_connect, shapes, tiles.shape[1], self.metric, means, count)
        return ((_paint, each, submit(operator.getitem, numbers, n)) for n, each in enumerate(runs))


def stitch_and_finish(how: list[Any], finish: Callable[..., Any], *arguments: Any) -> Any:
    """One task for both, so that the window's pixels are never kept or sent."""
    return finish(stages.stitch_seams(*how), *arguments)


def _middles(spans: list[range]) -> list[int]:
    return [0, *(span[len(span) // 2] for span in spans if len(span) > 1), spans[-1].stop]


def _spread(tiles: TileGrid, areas: np.ndarray) -> list[Window]:
    """A few tiles, picked evenly by the valid pixels."""
    marks = np.arange(1, _SAMPLED_TILES + 1) * _GOLDEN_RATIO % 1 * areas.sum()
    picks = np.unique(areas.cumsum().searchsorted(marks))
    return [tiles.window(divmod(int(pick), tiles.shape[1])) for pick in picks]


def _as_runs(refine: Callable[..., np.ndarray], *arguments: Any) -> Runs:
    labels = refine(*arguments)
    return runs_of(labels, int(labels.max()))


def _connect(
    shapes: list[Shapes], across: int, metric: Metric, means: Means, count: int
) -> list[np.ndarray]:
    return connected_labels(shapes, across, mean_features(means.colors, metric.matrices), count)


def _paint(runs: Runs, numbers: np.ndarray) -> np.ndarray:
    return runs.pieces().relabelled(numbers).paint()
