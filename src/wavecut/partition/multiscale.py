"""The default superpixels: march on a small copy, merge to the count, and settle up to full size."""

import functools
import itertools

import numpy as np

from wavecut.base.forest import renumber
from wavecut.base.grid import Grid
from wavecut.base.jit import read_only
from wavecut.base.runs import runs_of
from wavecut.cues.metric import features_of, fit_metric
from wavecut.cues.pyramid import Level, pyramid
from wavecut.cues.raster import Raster
from wavecut.cues.roughness import log_roughness
from wavecut.cues.texture import Texture
from wavecut.partition.enlarging import enlarge
from wavecut.partition.marching import Fronts, march, open_fronts, plant
from wavecut.partition.mending import mend_count
from wavecut.partition.merging import Regions, merge, places_of
from wavecut.partition.seeding import grid_seeds, spread_seeds
from wavecut.partition.settling import Appeal, palette_of, settle
from wavecut.partition.velocities import Quadratic

# The constants are tuned on BSDS500 train; see `training/tune.py`.
#: The image is halved while a superpixel stays this wide, and this many pixels remain.
NARROWEST = 2.6
FEWEST_PIXELS = 5000
#: The march makes a piece for this many pixels, and at least this many for each superpixel.
PIXELS_PER_PIECE = 7
PIECES_PER_SUPERPIXEL = 3
#: Slowness is 1 + GAIN * distance ** 2.
GAIN = 40.0
#: What merging weighs beside colour: position, in superpixel widths, and roughness.
POSITION_WEIGHT = 0.25
ROUGHNESS_WEIGHT = 0.45
ROUGHNESS_FLOOR = 4.0
#: Pieces under this share of the mean superpixel merge first, which prevents specks.
SMALL = 0.17
#: The distance in features that one neighbour outweighs, at full size and below it.
SMOOTHNESS = 0.1
COARSE_SMOOTHNESS = 0.08
#: Colour counts for less in superpixels narrower than this, whose borders would turn ragged.
FULL_WIDTH = 19.0
NARROW_POWER = 0.4


def multiscale_superpixels(
    raster: Raster,
    count: int,
    threads: int,
    seeds: np.ndarray | None = None,
    weight: float = 1,
    texture: Texture | None = None,
) -> np.ndarray:
    """Exactly `count` connected superpixels, one for each of `seeds` if those are given.

    `weight` scales colour and texture against shape. Every island must have a seed, or room in
    the count.
    """
    ndim = len(raster.shape)
    if texture is not None:
        raster = raster.with_bands(texture.bands)
    every = pyramid(raster, max(FEWEST_PIXELS, count * NARROWEST**ndim), threads)
    levels = list(itertools.takewhile(lambda level: _keeps_apart(level, seeds), every))
    coarsest = levels[-1]
    weight *= min((levels[0].area / count) ** (1 / ndim) / FULL_WIDTH, 1) ** NARROW_POWER
    metric = _metric(coarsest, raster.color, weight, texture)
    roughness_weight = ROUGHNESS_WEIGHT * min(weight, 1) * (texture.color_weight if texture else 1)
    labels = coarse_labels = _grow(levels, metric, roughness_weight, count, seeds)
    palette = palette_of(coarsest, labels, count)
    for depth, level in reversed(list(enumerate(levels))):
        if level is not coarsest:
            labels = enlarge(labels, levels[depth + 1], level, threads)
        pins = np.zeros(count + 1, np.int64)
        if seeds is not None:
            pins[1:] = level.grid.locate(seeds // level.scale)
        appeal = Appeal(metric, palette, COARSE_SMOOTHNESS if depth else SMOOTHNESS, pins)
        settle(level, labels, appeal, threads)
    labels = levels[0].grid.unframe(labels)
    if raster.valid is None or len(levels) == 1:
        return labels
    inside = coarsest.grid.inside
    means = runs_of(inside(coarse_labels), count).means(inside(features_of(coarsest, metric)))
    return mend_count(labels, means, raster.spacing, count, seeds)


def _metric(level: Level, color: bool, weight: float, texture: Texture | None) -> np.ndarray:
    if texture is None:
        return fit_metric(level, color, weight)
    colours = level._replace(pixels=read_only(level.pixels[..., :-3]))
    groups = (
        *fit_metric(colours, color, weight * texture.color_weight),
        np.diag(weight * texture.weights),
    )
    return np.array(groups, np.float32)


def _keeps_apart(level: Level, seeds: np.ndarray | None) -> bool:
    return seeds is None or np.unique(level.grid.locate(seeds // level.scale)).size == len(seeds)


@functools.lru_cache(maxsize=8)
def _regular_starts(grid: Grid, spacing: tuple[float, ...], count: int) -> np.ndarray:
    return grid.locate(grid_seeds(grid.shape, spacing, count))


def _grow(
    levels: list[Level],
    metric: np.ndarray,
    roughness_weight: float,
    count: int,
    seeds: np.ndarray | None,
) -> np.ndarray:
    """The framed superpixels of the last level."""
    level = levels[-1]
    grid, area = level.grid, level.area
    wanted = min(max(PIECES_PER_SUPERPIXEL * count, int(area / PIXELS_PER_PIECE)), area)
    if seeds is not None:
        starts = grid.locate(seeds // level.scale)
    elif level.mask is None:
        starts = _regular_starts(grid, level.spacing, wanted)
    else:
        starts = grid.locate(spread_seeds(grid.shape, level.mask, level.spacing, wanted))
    fronts = _march_from(starts, level, metric)
    if len(starts) == count:
        return fronts.labels
    pieces = runs_of(grid.inside(fronts.labels), len(starts))
    traits = places_of(pieces, level.spacing, area / count, POSITION_WEIGHT)
    traits[:, -1:] = roughness_weight * log_roughness(
        levels, fronts.labels, len(starts), ROUGHNESS_FLOOR
    )
    regions = Regions(fronts.centres, traits, fronts.sizes, np.zeros(len(traits), bool))
    numbers = merge(regions, pieces.borders().pairs, count, SMALL * area / count).numbers
    renumber(fronts.labels, numbers)
    return fronts.labels


def _march_from(starts: np.ndarray, level: Level, metric: np.ndarray) -> Fronts:
    features = features_of(level, metric)
    fronts = open_fronts(level.grid, level.mask, features.shape[1], len(starts))
    plant(fronts, features, starts, 1)
    velocity = Quadratic(np.float32(1), np.float32(GAIN))
    march(level.grid, features, fronts, starts, velocity, level.spacing, running=True, precision=2)
    return fronts
