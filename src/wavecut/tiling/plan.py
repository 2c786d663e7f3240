"""How a large image is cut up. It depends on the image and the call, never on chunks or workers."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from wavecut.base.limits import MOST_TILED_PIXELS, MOST_TILED_SUPERPIXELS
from wavecut.cues.scaling import Step
from wavecut.inputs.counts import count_for
from wavecut.partition.multiscale import fewest_pixels, narrowed
from wavecut.tiling.engines import Engine
from wavecut.tiling.survey import survey
from wavecut.tiling.windows import Lattice, Window, moved, overlap

#: Of a tile. It is halved until a tile has no more than `_TILE_BYTES`.
SIDE = 2048
_TILE_BYTES = 2**28
#: Each level that is settled by tiles doubles their overlap.
_MOST_LEVELS = 4
#: Borders favour the lines of the pyramid's grid in flat areas, two to one. This many masked rows
#: and columns before the image keep those lines off the edges of tiles and chunks.
PADDING = 3


@dataclass(frozen=True)
class Recipe:
    """What every task knows."""

    image: Window  #: the image's own pixels, after the padding
    steps: tuple[Step, ...]
    color: bool
    masked: bool
    levels: int  #: how many halvings lead to the base


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    count: int
    weight: float
    depth: int  #: how many halvings lead to the level that is marched on
    side: int
    tiles: Lattice  #: of the image's own pixels, and of the labels
    padded: Lattice  #: the same, but of the padded image
    areas: np.ndarray  #: the valid pixels of each padded tile
    blocks: Lattice  #: of the base
    shares: np.ndarray  #: each block's part of the count
    room: np.ndarray  #: the labels that each block may use: more, if its islands could need them

    def unpadded(self, lattice: Lattice) -> Lattice:
        """What there is to read for windows of the padded image."""
        return _unpadded(lattice, self.recipe.image)


def _unpadded(lattice: Lattice, image: Window) -> Lattice:
    return lattice.each(lambda span, axis: moved(overlap(span, image[axis]), -PADDING))


def make_plan(
    engine: Engine,
    n_segments: Any,
    size: Any,
    weight: float,
    color: bool,
    value_range: tuple[float, float] | None,
) -> Plan:
    """Check the call, survey the image, and share the count out."""
    shape, side = engine.shape[:2], SIDE
    if math.prod(shape) > MOST_TILED_PIXELS:
        raise ValueError(
            f"the image has {math.prod(shape):,} pixels, and the limit is {MOST_TILED_PIXELS:,}"
        )
    # A plain mistake need not wait for the survey.
    count_for(math.prod(shape), None, n_segments, size)
    while side**2 * engine.shape[2] * engine.dtype.itemsize > _TILE_BYTES and side > 256:
        side //= 2
    image, tiles = Window.of(shape).moved(PADDING), Lattice.cover(shape, side)
    padded = Lattice.at(
        *(
            [*(span.start for span in spans), own.stop]
            for spans, own in zip(tiles, image, strict=True)
        )
    )
    areas, pieces, islands, steps = survey(engine, _unpadded(padded, image), color, value_range)
    area = int(areas.sum())
    count = count_for(area, islands, n_segments, size)
    if count > MOST_TILED_SUPERPIXELS:
        raise ValueError(
            f"that makes {count:,} superpixels, and the limit is {MOST_TILED_SUPERPIXELS:,}"
        )
    depth = max(int(math.log(area / fewest_pixels(area, count, 2), 4)), 0)
    # The base lies one level above the march at least, since roughness is measured there.
    levels = min(max(depth - 1, 0), _MOST_LEVELS)
    groups = Lattice.cover(tiles.shape, 2 ** max(depth - 1, 0))
    blocks = groups.each(
        lambda span, axis: range(padded[axis][span[0]].start, padded[axis][span[-1]].stop)
    )
    totals = itertools.accumulate(
        (int(areas[group.slices].sum()) for _, group in groups.items()), initial=0
    )
    shares = np.diff([count * total // area for total in totals]).reshape(groups.shape)
    least = [pieces[group.slices].sum() if islands else 1 for _, group in groups.items()]
    return Plan(
        Recipe(image, tuple(steps), color, islands is not None, levels),
        count,
        narrowed(weight, area / count, 2),
        depth,
        side,
        tiles,
        padded,
        areas,
        blocks.shrunk(levels),
        shares,
        np.maximum(shares, np.reshape(least, groups.shape)),
    )
