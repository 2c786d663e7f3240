"""The tasks that make the superpixels of a large image, and what each needs.

1. Each tile is shrunk to the *base*, where superpixels are a few pixels wide.
2. The base is cut into blocks, and each is divided into its share of the count.
3. In windows that lie across the blocks' edges, the superpixels on those edges are made anew.
4. Each tile is settled up to full size. Its window is so wide that its neighbours agree exactly.
5. If a mask has cut superpixels, their pieces are merged back to the count, on one graph.

Only labels as runs and a few numbers for each superpixel outlive a stage; the pixels are read again.
"""

import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from wavecut.core.runs import Runs, runs_of
from wavecut.core.windows import TileGrid, Window, overlap
from wavecut.superpixel.multiscale import Guides
from wavecut.superpixel.refinement import REACH, mean_features
from wavecut.superpixel.tiled import stages
from wavecut.superpixel.tiled.engines import Engine, Handle, Task
from wavecut.superpixel.tiled.plan import PADDING, Plan
from wavecut.superpixel.tiled.stitching import connected_labels, shapes_of

#: The metric is fitted to this many pixels, from this many tiles.
_SAMPLED_PIXELS = 2**21
_SAMPLED_TILES = 16


def tile_tasks(engine: Engine, plan: Plan) -> Iterator[Task]:
    """Submit the earlier stages, and give the task that makes each tile's labels, row by row."""
    recipe = plan.recipe
    guides, lattice, healed, palette = _base_superpixels(engine, plan)
    halo = REACH << recipe.levels  # Beyond all the levels' reaches together, and the padding.
    windows = plan.tiles.each(
        lambda span, axis: overlap(
            range(span.start - halo, span.stop + halo), range(recipe.image[axis].stop)
        )
    )
    read = engine.reader(plan.unpadded(windows), after=palette)
    tasks = (
        (
            stages.refine,
            *(read(place), window, plan.tiles.window(place).moved(PADDING), recipe),
            [healed[each] for each in lattice.under(window.shrunk(recipe.levels))],
            *(guides, palette),
        )
        for place, window in windows.items()
    )
    if not recipe.masked and plan.room.sum() == plan.count:
        return tasks
    runs = [engine.submit(_as_runs, *task) for task in tasks]
    shapes = [
        engine.submit(shapes_of, each, tile)
        for each, (_, tile) in zip(runs, plan.tiles.items(), strict=True)
    ]
    numbers = engine.submit(_connect, shapes, plan.tiles.shape[1], guides, palette, plan.count)
    return (
        (_paint, each, engine.submit(operator.getitem, numbers, tile))
        for tile, each in enumerate(runs)
    )


def _as_runs(refine: Callable[..., np.ndarray], *arguments: Any) -> Runs:
    labels = refine(*arguments)
    return runs_of(labels, int(labels.max()))


def _connect(
    shapes: list[Any], across: int, guides: Guides, palette: np.ndarray, count: int
) -> list[np.ndarray]:
    return connected_labels(shapes, across, mean_features(palette, guides.metric), count)


def _paint(runs: Runs, numbers: np.ndarray) -> np.ndarray:
    return runs.pieces().relabelled(numbers).paint()


def _base_superpixels(
    engine: Engine, plan: Plan
) -> tuple[Handle, TileGrid, dict[Any, Handle], Handle]:
    """Stages 1 to 3, row by row, with no handle kept once its last use is submitted."""
    recipe, blocks, read = plan.recipe, plan.blocks, engine.reader(plan.unpadded(plan.padded))
    small, base = plan.padded.shrunk(recipe.levels), Window.of([spans[-1].stop for spans in blocks])
    shrunk: dict[Any, Handle] = {}

    def patches(window: Window) -> list[Handle]:
        places = small.under(window)
        for place in places:
            if place not in shrunk:
                shrunk[place] = engine.submit(
                    stages.shrink, read(place), plan.padded.window(place), recipe
                )
        return [shrunk[place] for place in places]

    guides = _fit(
        engine, plan, [base] if blocks.shape == (1, 1) else _spread(small, plan.areas), patches
    )
    firsts = (plan.room.cumsum() - plan.room.ravel() + 1).reshape(blocks.shape)

    def divide(place: tuple[int, ...]) -> Handle:
        window, numbers = (
            blocks.window(place),
            range(firsts[place], firsts[place] + plan.room[place]),
        )
        handle = engine.submit(
            stages.divide, patches(window), window, recipe, guides, int(plan.shares[place]), numbers
        )
        for used in small.under(window):
            del shrunk[used]
        return handle

    across = TileGrid.at(
        *(
            [0, *(span[len(span) // 2] for span in spans if len(span) > 1), spans[-1].stop]
            for spans in blocks
        )
    )
    divided: dict[Any, Handle] = {}
    healed, totals = {}, []
    for place, window in across.items():
        needed = blocks.under(window)
        divided = {each: handle for each, handle in divided.items() if each[0] >= needed[0][0]}
        for row in {each[0] for each in needed if each not in divided}:
            divided |= {(row, column): divide((row, column)) for column in range(blocks.shape[1])}
        both = engine.submit(
            stages.stitch_seams, [divided[each] for each in needed], window, base, recipe, guides
        )
        healed[place] = engine.submit(operator.getitem, both, 0)
        totals.append(engine.submit(operator.getitem, both, 1))
    return (
        guides,
        across,
        healed,
        engine.submit(stages.gather_means, totals, int(plan.room.sum())),
    )


def _spread(tiles: TileGrid, areas: np.ndarray) -> list[Window]:
    """A few tiles, picked evenly by the valid pixels."""
    # Steps of the golden ratio, since a fixed stride could pick from one column alone.
    marks = np.arange(1, _SAMPLED_TILES + 1) * 0.618034 % 1 * areas.sum()
    picks = np.unique(areas.cumsum().searchsorted(marks))
    return [tiles.window(divmod(int(pick), tiles.shape[1])) for pick in picks]


def _fit(
    engine: Engine, plan: Plan, windows: list[Window], patches: Callable[[Window], list[Handle]]
) -> Handle:
    halvings, most = plan.depth - plan.recipe.levels, _SAMPLED_PIXELS // len(windows)
    samples = [
        engine.submit(stages.sample, patches(window), window, plan.recipe, halvings, most)
        for window in windows
    ]
    return engine.submit(stages.fit, samples, plan.recipe, plan.weight)
