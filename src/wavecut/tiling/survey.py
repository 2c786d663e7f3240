"""The pass for statistics: where an image's valid pixels are, and how to scale their values."""

from typing import NamedTuple

import numpy as np

from wavecut.base.runs import runs_of
from wavecut.cues.scaling import MOST_PLAIN_BANDS, SAMPLE, WITNESSES, Step, extremes, scaled
from wavecut.inputs.images import NOTHING_LEFT, Values
from wavecut.tiling.engines import Engine
from wavecut.tiling.pieces import Rim, rim_of, stitch
from wavecut.tiling.windows import Lattice


class Survey(NamedTuple):
    areas: np.ndarray  #: each tile's valid pixels
    pieces: np.ndarray  #: how many islands each tile would have alone
    islands: int | None  #: None if every pixel is valid
    steps: list[Step]  #: from values to 8 bits


class _Findings(NamedTuple):
    area: int
    rim: Rim
    #: (N, WITNESSES, bands) valid pixels, most of them neighbours along the second axis.
    sample: np.ndarray
    ends: np.ndarray  #: (2, WITNESSES, bands): the lowest and the highest of its `extremes`


def survey(
    engine: Engine, tiles: Lattice, color: bool, value_range: tuple[float, float] | None
) -> Survey:
    """Read the image, unless its type says all that there is to know."""
    areas = np.outer(list(map(len, tiles.rows)), list(map(len, tiles.columns)))
    ranged = engine.dtype == np.uint8 or (engine.dtype.kind in "ui" and value_range is not None)
    if ranged and not engine.maskable and engine.shape[2] <= MOST_PLAIN_BANDS:
        varied = np.arange(2, dtype=engine.dtype)[:, None, None].repeat(engine.shape[2], 2)
        ends = varied if value_range is None else np.take(value_range, varied)
        return Survey(areas, np.ones_like(areas), None, scaled(ends, None, color, value_range)[1])
    read, most = engine.reader(tiles), max(4 * SAMPLE // areas.size, 64)
    found = list(engine.results((_inspect, read(place), most) for place, _ in tiles.items()))
    valid = np.reshape([tile.area for tile in found], tiles.shape)
    if not valid.any():
        raise ValueError(NOTHING_LEFT)
    whole = stitch([tile.rim for tile in found], tiles.shape[1])
    return Survey(
        valid,
        np.diff(whole.starts).reshape(tiles.shape) - 1,
        None if np.array_equal(valid, areas) else int(whole.numbers.max()),
        scaled(_digest([tile for tile in found if tile.area]), None, color, value_range)[1],
    )


def _inspect(image: Values, most: int) -> _Findings:
    values, valid = image
    runs = runs_of(np.ones(image.shape, bool) if valid is None else valid, 1)
    area, rim = int(runs.sizes()[1]), rim_of(runs, runs.pieces())
    if not area:
        return _Findings(0, rim, values[:0].copy(), values[:0].copy())
    ranks = (np.arange(0, area, area // most | 1)[:, None] + np.arange(WITNESSES)) % area
    places = ranks if valid is None else np.flatnonzero(valid)[ranks]
    sample = values[np.unravel_index(places, image.shape)]
    return _Findings(area, rim, sample, _outermost(extremes(values, valid, sample[:, 0])))


def _outermost(ends: np.ndarray) -> np.ndarray:
    (lows, highs), ranks = np.sort(ends, axis=1), np.arange(WITNESSES)
    return np.stack([lows.take(ranks, 0, mode="clip"), highs[::-1].take(ranks, 0, mode="clip")])


def _digest(found: list[_Findings]) -> np.ndarray:
    """A small image with the values of the large one: its extremes, and a sample of the rest."""
    sample = np.concatenate([tile.sample for tile in found])
    worth = np.concatenate([np.full(len(t.sample), t.area / len(t.sample)) for t in found]).cumsum()
    even = sample[worth.searchsorted((np.arange(SAMPLE) + 0.5) / SAMPLE * worth[-1])]
    return np.concatenate([even, _outermost(np.concatenate([tile.ends for tile in found], axis=1))])
