"""The default superpixels: march on a small copy, merge to the count, and refine up to full size."""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np

from wavecut.core.borders import border_strengths
from wavecut.core.image import Raster
from wavecut.core.jit import read_only
from wavecut.core.pyramid import Grid, Level, pyramid
from wavecut.core.runs import runs_of
from wavecut.core.union_find import renumber
from wavecut.features.color import features_of, fit_metric
from wavecut.features.edges import Edges, strength_on
from wavecut.features.texture import Texture, log_roughness, with_texture
from wavecut.superpixel.connectivity import enforce_connectivity
from wavecut.superpixel.marching import (
    Fronts,
    Guided,
    Quadratic,
    Velocity,
    march,
    open_fronts,
    plant,
)
from wavecut.superpixel.merging import Regions, merge, places_of
from wavecut.superpixel.refinement import (
    NO_EDGE_WEIGHTS,
    Energy,
    mean_features,
    packed_means,
    refine_boundaries,
    upsample,
)
from wavecut.superpixel.seeds import grid_seeds, spread_seeds

# The constants are tuned on BSDS500 train; see `training/tune.py`.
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
#: What an edge of full strength adds to the slowness, and to a squared distance in merging.
EDGE_GAIN = 28.0
EDGE_BARRIER = 2.5
#: Beside the cost of an edge map more pieces are cheap, and its settling wears small ones down.
EDGE_PIXELS_PER_PIECE = 4.5
EDGE_SMALL = 0.33

# The constants are tuned on BSDS500 train; see `training/tune.py`.
#: The image is halved while a superpixel stays this wide, and this many pixels remain.
NARROWEST = 2.6
FEWEST_PIXELS = 5000
#: Those of a small image may drop to this share of it, but not below this many.
FEWEST_SHARE = 0.05
FEWEST_OF_SMALL = 2000
#: Over this many superpixels, of under this many pixels, gain nothing from many pieces.
CROWD = 2000
CROWDED_SIZE = 8
#: The distance in features that one neighbour outweighs, at full size and below it.
SMOOTHNESS = 0.1
COARSE_SMOOTHNESS = 0.08
#: Colour counts for less in superpixels narrower than this, whose borders would turn ragged.
FULL_WIDTH = 19.0
NARROW_POWER = 0.4
#: With an edge map `e`, two neighbours count `exp(-EDGE_CUT * (e1 + e2))`, times this smoothness.
EDGE_SMOOTHNESS = 0.3
EDGE_CUT = 3.0
EDGE_PASSES = 2


class Guides(NamedTuple):
    """What the pieces follow."""

    metric: np.ndarray
    roughness: float  #: scales `ROUGHNESS_WEIGHT`
    edges: np.ndarray | None  #: uint8, on the smallest level
    thinning: float = 1  #: scales `PIECES_PER_SUPERPIXEL`


def march_and_merge(
    levels: list[Level], guides: Guides, count: int, seeds: np.ndarray | None
) -> np.ndarray:
    """The framed superpixels of the last level."""
    level = levels[-1]
    grid, area = level.grid, level.area
    if seeds is None:
        starts = starts_for(
            grid, level.mask, level.spacing, guides.thinning * count, guides.edges is not None
        )
    else:
        starts = grid.locate(seeds // level.scale)
    fronts = _march_from(starts, level, guides)
    if len(starts) == count:
        return fronts.labels
    labels = grid.inside(fronts.labels)
    pieces = runs_of(labels, len(starts))
    traits = places_of(pieces.centroids(), level.spacing, area / count, POSITION_WEIGHT)
    roughness = log_roughness(levels, fronts.labels, len(starts), ROUGHNESS_FLOOR)
    traits[:, -1:] = ROUGHNESS_WEIGHT * guides.roughness * roughness
    if guides.edges is None:
        borders, barriers, small = pieces.borders(), None, SMALL
    else:
        borders, strengths = border_strengths(labels, guides.edges)
        barriers, small = EDGE_BARRIER * strengths**2, EDGE_SMALL
    regions = Regions(fronts.centres, traits, fronts.sizes, np.zeros(len(traits), bool))
    merges = merge(regions, borders.pairs, count, small * area / count, barriers)
    renumber(fronts.labels, merges.numbers)
    return fronts.labels


def starts_for(
    grid: Grid,
    mask: np.ndarray | None,
    spacing: tuple[float, ...],
    count: float,
    edges: bool = False,
) -> np.ndarray:
    """Where the pieces of `count` superpixels start, on the framed grid."""
    area = math.prod(grid.shape) if mask is None else int(np.count_nonzero(mask))
    size = EDGE_PIXELS_PER_PIECE if edges else PIXELS_PER_PIECE
    wanted = min(int(max(PIECES_PER_SUPERPIXEL * count, area / size)), area)
    if mask is None:
        return _regular_starts(grid, spacing, wanted)
    return grid.locate(spread_seeds(grid.shape, mask, spacing, wanted))


@functools.lru_cache(maxsize=8)
def _regular_starts(grid: Grid, spacing: tuple[float, ...], count: int) -> np.ndarray:
    return grid.locate(grid_seeds(grid.shape, spacing, count))


def _march_from(starts: np.ndarray, level: Level, guides: Guides) -> Fronts:
    features = features_of(level, guides.metric)
    velocity: Velocity = Quadratic(np.float32(1), np.float32(GAIN))
    if guides.edges is not None:
        features = np.column_stack([features, level.grid.frame(guides.edges / 255, np.float32)])
        velocity = Guided(np.float32(GAIN), np.float32(EDGE_GAIN))
    fronts = open_fronts(level.grid, level.mask, features.shape[1], len(starts))
    plant(fronts, features, starts, 1)
    march(level.grid, features, fronts, starts, velocity, level.spacing, running=True, precision=2)
    return fronts


def multiscale_superpixels(
    raster: Raster,
    count: int,
    threads: int,
    seeds: np.ndarray | None = None,
    weight: float = 1,
    texture: Texture | None = None,
    edges: Edges | None = None,
    guides: Guides | None = None,
) -> np.ndarray:
    """Exactly `count` connected superpixels, one for each of `seeds` if those are given.

    `weight` scales colour and texture against shape. Every island must have a seed, or room in
    the count. The parts of a tiled image share `guides`, which are otherwise fitted here.
    """
    ndim, area = len(raster.shape), raster.area
    if texture is not None:
        raster = with_texture(raster, texture)
    every = pyramid(raster, fewest_pixels(area, count, ndim), threads)
    levels = list(itertools.takewhile(lambda level: _keeps_apart(level, seeds), every))
    coarsest = levels[-1]
    if guides is None:
        weight = narrowed(weight, area / count, ndim)
        guides = fit_guides(coarsest, raster.color, weight, texture)
        if count > CROWD and area < CROWDED_SIZE * count:
            guides = guides._replace(thinning=(1 + CROWD / count) / 2)
    strengths = strength_on(edges, levels) if edges else [None] * len(levels)
    labels = march_and_merge(levels, guides._replace(edges=strengths[-1]), count, seeds)
    metric = guides.metric
    palette = packed_means(coarsest, labels, count)
    for depth, level in reversed(list(enumerate(levels))):
        if level is not coarsest:
            labels = upsample(labels, levels[depth + 1], level, threads)
        pins = np.zeros(count + 1, np.int64)
        if seeds is not None:
            pins[1:] = level.grid.locate(seeds // level.scale)
        smoothness, gates = smoothness_at(depth), NO_EDGE_WEIGHTS
        if (strength := strengths[depth]) is not None:
            smoothness, gates = EDGE_SMOOTHNESS / 255**2, _gates(level, strength)
        for _ in range(1 if strength is None else EDGE_PASSES):
            refine_boundaries(
                level, labels, Energy(metric, palette, smoothness, pins, gates), threads
            )
    labels = levels[0].grid.unframe(labels)
    if raster.valid is None or len(levels) == 1:
        return labels
    pieces = enforce_connectivity(
        runs_of(labels, count), mean_features(palette, metric), raster.spacing, seeds
    )
    return labels if pieces is None else pieces.paint()


def fewest_pixels(area: int, count: int, ndim: int) -> float:
    """How many the level that is marched on must have."""
    enough = min(FEWEST_PIXELS, max(FEWEST_SHARE * area, FEWEST_OF_SMALL))
    return max(enough, count * NARROWEST**ndim)


def narrowed(weight: float, size: float, ndim: int) -> float:
    """The weight of colour in superpixels of `size` pixels."""
    return weight * min(size ** (1 / ndim) / FULL_WIDTH, 1) ** NARROW_POWER


def smoothness_at(depth: int) -> float:
    return COARSE_SMOOTHNESS if depth else SMOOTHNESS


def fit_guides(level: Level, color: bool, weight: float, texture: Texture | None = None) -> Guides:
    """Guides without edges, for the level that is marched on."""
    if texture is None:
        return Guides(fit_metric(level, color, weight), min(weight, 1), None)
    colours = level._replace(pixels=read_only(level.pixels[..., :-3]))
    groups = (
        *fit_metric(colours, color, weight * texture.color_weight),
        np.diag(weight * texture.weights),
    )
    return Guides(np.array(groups, np.float32), min(weight, 1) * texture.color_weight, None)


def _gates(level: Level, strength: np.ndarray) -> np.ndarray:
    openness = np.rint(255 * np.exp(-EDGE_CUT * np.arange(256) / 255)).astype(np.uint8)
    return level.grid.frame(openness.take(strength), np.uint8)


def _keeps_apart(level: Level, seeds: np.ndarray | None) -> bool:
    return seeds is None or np.unique(level.grid.locate(seeds // level.scale)).size == len(seeds)
