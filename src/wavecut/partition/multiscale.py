"""The default superpixels: march on a small copy, merge to the count, and settle up to full size."""

import itertools

import numpy as np

from wavecut.base.jit import read_only
from wavecut.base.runs import runs_of
from wavecut.cues.edges import Edges, strength_on
from wavecut.cues.metric import fit_metric
from wavecut.cues.pyramid import Level, pyramid
from wavecut.cues.raster import Raster
from wavecut.cues.texture import Texture, with_texture
from wavecut.partition.enlarging import enlarge
from wavecut.partition.growing import Guides, grow
from wavecut.partition.mending import mended
from wavecut.partition.palette import means_of, palette_of
from wavecut.partition.settling import NO_GATES, Appeal, settle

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
    labels = grow(levels, guides._replace(edges=strengths[-1]), count, seeds)
    metric = guides.metric
    palette = palette_of(coarsest, labels, count)
    for depth, level in reversed(list(enumerate(levels))):
        if level is not coarsest:
            labels = enlarge(labels, levels[depth + 1], level, threads)
        pins = np.zeros(count + 1, np.int64)
        if seeds is not None:
            pins[1:] = level.grid.locate(seeds // level.scale)
        smoothness, gates = smoothness_at(depth), NO_GATES
        if (strength := strengths[depth]) is not None:
            smoothness, gates = EDGE_SMOOTHNESS / 255**2, _gates(level, strength)
        for _ in range(1 if strength is None else EDGE_PASSES):
            settle(level, labels, Appeal(metric, palette, smoothness, pins, gates), threads)
    labels = levels[0].grid.unframe(labels)
    if raster.valid is None or len(levels) == 1:
        return labels
    pieces = mended(runs_of(labels, count), means_of(palette, metric), raster.spacing, seeds)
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
