"""The stages of the default superpixels on the CPU, for an image that is whole in memory."""

import dataclasses
import functools
import itertools
import math
from typing import NamedTuple, Self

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
from wavecut.superpixel.driver import Schedule, coarse_to_fine, smoothness_at
from wavecut.superpixel.marching import (
    Fronts,
    Guided,
    Quadratic,
    Velocity,
    march,
    open_fronts,
    place_seeds,
)
from wavecut.superpixel.merging import Regions, extras_of, merge
from wavecut.superpixel.refinement import (
    NO_EDGE_WEIGHTS,
    Energy,
    mean_features,
    packed_means,
    refine_boundaries,
    upsample,
)
from wavecut.superpixel.seeds import grid_seeds, spread_seeds

# `training/tune.py` searches these on BSDS500 train.
#: Slowness is 1 + GAIN * distance ** 2.
GAIN = 40.0
#: What merging weighs beside colour: position, in superpixel widths, and roughness.
POSITION_WEIGHT = 0.25
ROUGHNESS_WEIGHT = 0.45
ROUGHNESS_FLOOR = 4.0
#: Pieces under this share of the mean superpixel merge first, which prevents specks.
SMALL = 0.17

# Set by hand on BSDS500 train, trading speed against ASA.
#: The march makes a piece for this many pixels, and this many for each superpixel if that is more.
PIXELS_PER_PIECE = 7
PIECES_PER_SUPERPIXEL = 3
#: Beside the cost of an edge map, more passes of refinement are cheap.
EDGE_PASSES = 2
#: Arrival times are compared to this many binary places: pieces of a few pixels need no more.
_PRECISION = 2


@dataclasses.dataclass(eq=False)
class Guidance:
    """How superpixels follow an edge map."""

    color_gain: float  #: in place of `GAIN`
    position_weight: float
    #: What an edge of full strength adds to the slowness, and to a squared distance in merging.
    gain: float
    cost: float
    cost_power: float  #: of the strength
    #: Refining along an edge map wears small pieces down, so this replaces `SMALL`.
    small: float
    #: With an edge map `e`, two neighbours count `exp(-cut * (e1 + e2))`, times the smoothness.
    smoothness: float
    cut: float
    narrowest: float  #: a superpixel's width on the level that is marched on
    pixels_per_piece: float = 4.5


#: For the caller's maps and those of `foods`, whose models depend on it.
BY_MAP = Guidance(40, 0.25, 28, 2.5, 2, 0.33, smoothness=0.3, cut=3, narrowest=0)
#: Chosen on BSDS500 train; `training/tune.py` searches it.
BY_NETWORK = Guidance(100, 0.15, 60, 4, 1, 0.17, smoothness=1, cut=3, narrowest=7)
#: Merged regions gain too little from the smallest pieces to pay for their time.
FOR_REGIONS = dataclasses.replace(BY_NETWORK, narrowest=5, pixels_per_piece=14)


class Metric(NamedTuple):
    """How far apart two pixels or pieces are."""

    matrices: np.ndarray  #: see `features.color`
    roughness: float  #: scales `ROUGHNESS_WEIGHT`

    @classmethod
    def fit(cls, level: Level, color: bool, weight: float, texture: Texture | None = None) -> Self:
        """For the level that is marched on, whose last three bands are those of any `texture`."""
        if texture is None:
            return cls(fit_metric(level, color, weight), min(weight, 1))
        colours = level._replace(pixels=read_only(level.pixels[..., :-3]))
        matrices = fit_metric(colours, color, weight * texture.color_weight)
        matrices = np.array([*matrices, np.diag(weight * texture.weights)], np.float32)
        return cls(matrices, min(weight, 1) * texture.color_weight)


def multiscale_superpixels(
    raster: Raster,
    count: int,
    threads: int,
    seeds: np.ndarray | None = None,
    weight: float = 1,
    texture: Texture | None = None,
    edges: Edges | None = None,
    metric: Metric | None = None,
    even: bool = False,
    guidance: Guidance = BY_MAP,
) -> np.ndarray:
    """Exactly `count` connected superpixels, one for each of `seeds` if those are given.

    `weight` scales colour and texture against shape. Every island must have a seed, or room in
    the count. The parts of a tiled image share a `metric`, which is otherwise fitted here.
    """
    schedule = Schedule(raster.shape, raster.area, count, seeds, weight, even)
    if texture is not None:
        raster = with_texture(raster, texture)
    fewest = max(schedule.fewest_pixels, count * guidance.narrowest**2)
    every = pyramid(raster, fewest, threads)
    levels = list(itertools.takewhile(lambda level: schedule.keeps_seeds_apart(level.scale), every))
    metric = metric or Metric.fit(levels[-1], raster.color, schedule.color_weight, texture)
    return coarse_to_fine(CpuStages(schedule, levels, metric, threads, edges, guidance))


class CpuStages:
    """See `Stages`. Labels are framed until the last stage."""

    def __init__(
        self,
        schedule: Schedule,
        levels: list[Level],
        metric: Metric,
        threads: int,
        edges: Edges | None = None,
        guidance: Guidance = BY_MAP,
    ) -> None:
        self.schedule, self.levels, self.metric, self.threads = schedule, levels, metric, threads
        self.depths, self.guidance = len(levels), guidance
        self.strengths = strength_on(edges, levels) if edges else [None] * len(levels)

    def march_and_merge(self) -> np.ndarray:
        level, strength, count = self.levels[-1], self.strengths[-1], self.schedule.count
        guidance = self.guidance
        if self.schedule.seeds is None:
            size = PIXELS_PER_PIECE if strength is None else guidance.pixels_per_piece
            starts = starts_for(level.grid, level.mask, level.spacing, self.schedule, size)
        else:
            starts = level.grid.locate(self.schedule.seeds // level.scale)
        fronts = _march_from(starts, level, self.metric, strength, guidance)
        if len(starts) == count:
            return fronts.labels
        labels, area = level.grid.inside(fronts.labels), level.area
        pieces = runs_of(labels, len(starts))
        roughness = log_roughness(self.levels, fronts.labels, len(starts), ROUGHNESS_FLOOR)
        roughness = ROUGHNESS_WEIGHT * self.metric.roughness * roughness
        weight = POSITION_WEIGHT if strength is None else guidance.position_weight
        extras = extras_of(pieces.centroids(), level.spacing, area / count, weight, roughness)
        if strength is None:
            borders, edge_costs, small = pieces.borders(), None, SMALL
        else:
            borders, strengths = border_strengths(labels, strength)
            edge_costs, small = guidance.cost * strengths**guidance.cost_power, guidance.small
        regions = Regions(fronts.centres, extras, fronts.sizes, np.zeros(len(extras), bool))
        merges = merge(regions, borders.pairs, count, small * area / count, edge_costs)
        renumber(fronts.labels, merges.numbers)
        return fronts.labels

    def region_means(self, labels: np.ndarray) -> np.ndarray:
        return packed_means(self.levels[-1], labels, self.schedule.count)

    def refine(self, labels: np.ndarray, means: np.ndarray, depth: int) -> np.ndarray:
        level, strength = self.levels[depth], self.strengths[depth]
        if depth + 1 < self.depths:
            labels = upsample(labels, self.levels[depth + 1], level, self.threads)
        pins = np.zeros(means.shape[1], np.int64)
        if self.schedule.seeds is not None:
            pins[1:] = level.grid.locate(self.schedule.seeds // level.scale)
        smoothness, weights = smoothness_at(depth), NO_EDGE_WEIGHTS
        if strength is not None:
            smoothness = self.guidance.smoothness / 255**2
            weights = _edge_weights(level, strength, self.guidance.cut)
        energy = Energy(self.metric.matrices, means, smoothness, pins, weights)
        for _ in range(1 if strength is None else EDGE_PASSES):
            refine_boundaries(level, labels, energy, self.threads)
        return labels

    def enforce_connectivity(self, labels: np.ndarray, means: np.ndarray) -> np.ndarray:
        full = self.levels[0]
        labels = full.grid.unframe(labels)
        if full.mask is None or self.depths == 1:
            return labels
        runs, features = (
            runs_of(labels, self.schedule.count),
            mean_features(means, self.metric.matrices),
        )
        pieces = enforce_connectivity(runs, features, full.spacing, self.schedule.seeds)
        return labels if pieces is None else pieces.paint()


def starts_for(
    grid: Grid, mask: np.ndarray | None, spacing: tuple[float, ...], schedule: Schedule, size: float
) -> np.ndarray:
    """Where pieces of at most about `size` pixels start, on the framed grid."""
    area = math.prod(grid.shape) if mask is None else int(np.count_nonzero(mask))
    wanted = min(int(max(PIECES_PER_SUPERPIXEL * schedule.thinned_count, area / size)), area)
    wanted = schedule.count if schedule.even else wanted
    if mask is None:
        return _regular_starts(grid, spacing, wanted)
    return grid.locate(spread_seeds(grid.shape, mask, spacing, wanted))


@functools.lru_cache(maxsize=8)
def _regular_starts(grid: Grid, spacing: tuple[float, ...], count: int) -> np.ndarray:
    return grid.locate(grid_seeds(grid.shape, spacing, count))


def _march_from(
    starts: np.ndarray,
    level: Level,
    metric: Metric,
    strength: np.ndarray | None,
    guidance: Guidance,
) -> Fronts:
    grid, features = level.grid, features_of(level, metric.matrices)
    velocity: Velocity = Quadratic(np.float32(1), np.float32(GAIN))
    if strength is not None:
        features = np.column_stack([features, grid.frame(strength / 255, np.float32)])
        velocity = Guided(np.float32(guidance.color_gain), np.float32(guidance.gain))
    fronts = open_fronts(grid, level.mask, features.shape[1], len(starts))
    place_seeds(fronts, features, starts, 1)
    march(
        grid, features, fronts, starts, velocity, level.spacing, running=True, precision=_PRECISION
    )
    return fronts


def _edge_weights(level: Level, strength: np.ndarray, cut: float) -> np.ndarray:
    weights = np.rint(255 * np.exp(-cut * np.arange(256) / 255)).astype(np.uint8)
    return level.grid.frame(weights.take(strength), np.uint8)
