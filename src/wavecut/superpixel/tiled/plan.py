"""How a large image is cut up. It depends on the image and the call, never on chunks or workers."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wavecut.core.checks import MOST_TILED_PIXELS, MOST_TILED_SUPERPIXELS
from wavecut.core.image import NOTHING_LEFT, Values, as_color, as_ranges
from wavecut.core.runs import runs_of
from wavecut.core.scaling import (
    SAMPLE,
    Sample,
    Scaling,
    joined_samples,
    needs_sample,
    outermost,
    sample_of,
)
from wavecut.core.windows import TileGrid, Window, moved, overlap
from wavecut.superpixel.driver import Request, Schedule
from wavecut.superpixel.seeds import count_for
from wavecut.superpixel.tiled.engines import Engine
from wavecut.superpixel.tiled.stitching import Rim, rim_of, stitch

#: Of a tile. It is halved until a tile has no more than `_TILE_BYTES`.
SIDE = 2048
_TILE_BYTES = 2**28
_LEAST_SIDE = 256
#: Pairs of pixels that are sampled in a tile.
_LEAST_SAMPLE = 64
#: Each level that is refined by tiles doubles their overlap.
_MOST_LEVELS = 4
#: Borders favour the lines of the pyramid's grid in flat areas, two to one. This many masked rows
#: and columns before the image keep those lines off the edges of tiles and chunks.
PADDING = 3


@dataclass(frozen=True)
class Settings:
    """What every task knows."""

    image: Window  #: the image's own pixels, after the padding
    scaling: Scaling
    color: bool
    masked: bool
    levels: int  #: how many halvings lead to the base
    even: bool  #: see `Schedule`


@dataclass(frozen=True)
class Plan:
    settings: Settings
    schedule: Schedule
    depth: int  #: how many halvings lead to the coarsest level
    side: int
    tiles: TileGrid  #: of the image's own pixels, and of the labels
    padded: TileGrid  #: the same, but of the padded image
    areas: np.ndarray  #: the valid pixels of each padded tile
    blocks: TileGrid  #: of the base
    shares: np.ndarray  #: each block's part of the count
    room: np.ndarray  #: the labels that each block may use: more, if its islands could need them

    def unpadded(self, tiles: TileGrid) -> TileGrid:
        """What there is to read for windows of the padded image."""
        return _unpadded(tiles, self.settings.image)


def _unpadded(tiles: TileGrid, image: Window) -> TileGrid:
    return tiles.each(lambda span, axis: moved(overlap(span, image[axis]), -PADDING))


def side_for(bands: int, dtype: np.dtype) -> int:
    side = SIDE
    while side**2 * bands * dtype.itemsize > _TILE_BYTES and side > _LEAST_SIDE:
        side //= 2
    return side


def make_plan(
    engine: Engine, request: Request, even_count: Callable[[int, int], int] | None = None
) -> Plan:
    """Check the call, survey the image, and share the count out.

    If the request is for regions, `even_count` gives the number of their even superpixels, from the
    valid pixels and the islands.
    """
    shape, (n_segments, size, *_) = engine.shape[:2], request
    color, ranges = (
        as_color(request.color, engine.shape[2]),
        as_ranges(request.value_range, engine.shape[2]),
    )
    if math.prod(shape) > MOST_TILED_PIXELS:
        raise ValueError(
            f"the image has {math.prod(shape):,} pixels, and the limit is {MOST_TILED_PIXELS:,}"
        )
    # A plain mistake need not wait for the survey.
    name = "n_regions" if even_count else "n_segments"
    count_for(math.prod(shape), None, n_segments, size, name=name)
    side = side_for(engine.shape[2], engine.dtype)
    image, tiles = Window.of(shape).moved(PADDING), TileGrid.cover(shape, side)
    padded = TileGrid.at(
        *(
            [*(span.start for span in spans), own.stop]
            for spans, own in zip(tiles, image, strict=True)
        )
    )
    areas, pieces, islands, scaling = survey(engine, _unpadded(padded, image), color, ranges)
    area = int(areas.sum())
    count = count_for(area, islands, n_segments, size, name=name)
    if count > MOST_TILED_SUPERPIXELS:
        raise ValueError(
            f"that makes {count:,} labels, and the limit is {MOST_TILED_SUPERPIXELS:,}"
        )
    count = even_count(area, islands or 1) if even_count else count
    schedule = Schedule(shape, area, count, None, request.weight, even_count is not None)
    depth = max(int(math.log(area / schedule.fewest_pixels, 4)), 0)
    # The base lies above the coarsest level, since roughness is measured there.
    levels = min(max(depth - 1, 0), _MOST_LEVELS)
    groups = TileGrid.cover(tiles.shape, 2 ** max(depth - 1, 0))
    blocks = groups.each(
        lambda span, axis: range(padded[axis][span[0]].start, padded[axis][span[-1]].stop)
    )
    totals = itertools.accumulate(
        (int(areas[group.slices].sum()) for _, group in groups.items()), initial=0
    )
    shares = np.diff([count * total // area for total in totals]).reshape(groups.shape)
    least = [pieces[group.slices].sum() if islands else 1 for _, group in groups.items()]
    return Plan(
        Settings(image, scaling, color, islands is not None, levels, schedule.even),
        schedule,
        depth,
        side,
        tiles,
        padded,
        areas,
        blocks.shrunk(levels),
        shares,
        np.maximum(shares, np.reshape(least, groups.shape)),
    )


class Survey(NamedTuple):
    areas: np.ndarray  #: each tile's valid pixels
    pieces: np.ndarray  #: how many islands each tile would have alone
    islands: int | None  #: None if every pixel is valid
    scaling: Scaling


class _Findings(NamedTuple):
    area: int
    rim: Rim
    sample: Sample | None


def survey(engine: Engine, tiles: TileGrid, color: bool, ranges: np.ndarray | None) -> Survey:
    """Read the image, unless its type says all that there is to know."""
    areas = np.outer(list(map(len, tiles.rows)), list(map(len, tiles.columns)))
    may_have_gaps = engine.maskable or engine.dtype.kind == "f"
    if not may_have_gaps and not needs_sample(engine.dtype, engine.shape[2], ranges):
        return Survey(areas, np.ones_like(areas), None, Scaling.fit(None, color, ranges))
    read, most = engine.reader(tiles), max(2 * SAMPLE // areas.size, _LEAST_SAMPLE)
    found = list(engine.results((_inspect, read(place), most) for place, _ in tiles.items()))
    valid = np.reshape([tile.area for tile in found], tiles.shape)
    if not valid.any():
        raise ValueError(NOTHING_LEFT)
    whole = stitch([tile.rim for tile in found], tiles.shape[1])
    sample = joined_samples([tile.sample for tile in found if tile.sample], valid[valid > 0])
    return Survey(
        valid,
        np.diff(whole.starts).reshape(tiles.shape) - 1,
        None if np.array_equal(valid, areas) else int(whole.numbers.max()),
        Scaling.fit(sample, color, ranges),
    )


def _inspect(image: Values, most: int) -> _Findings:
    runs = runs_of(np.ones(image.shape, bool) if image.valid is None else image.valid, 1)
    area, rim = int(runs.sizes()[1]), rim_of(runs, runs.pieces())
    if not area:
        return _Findings(0, rim, None)
    sample = sample_of(image.values, image.valid, image.missing, most)
    return _Findings(area, rim, sample._replace(extremes=outermost(sample.extremes)))
