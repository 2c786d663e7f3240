"""The coarsest level's superpixels by a full march: from given or even seeds, or along an edge map."""

import dataclasses
import functools

import numpy as np

from wavecut.core.borders import border_strengths
from wavecut.core.pyramid import Grid, Level
from wavecut.core.runs import runs_of
from wavecut.core.union_find import renumber
from wavecut.features.color import features_of
from wavecut.features.texture import log_roughness
from wavecut.superpixel.driver import Metric, Schedule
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
from wavecut.superpixel.seeds import grid_seeds, spread_seeds

# Set on BSDS500 train.
#: Without an edge map, slowness is 1 + GAIN * distance ** 2.
GAIN = 40.0
#: What merging weighs beside colour and position.
ROUGHNESS_WEIGHT = 0.45
ROUGHNESS_FLOOR = 4.0
#: The march makes at least this many pieces for each superpixel.
PIECES_PER_SUPERPIXEL = 3
#: Arrival times are compared to this many binary places: pieces of a few pixels need no more.
_PRECISION = 2


@dataclasses.dataclass(eq=False)
class Guidance:
    """How superpixels follow an edge map."""

    color_gain: float  #: in place of `GAIN`
    position_weight: float  #: in merging, for a superpixel's width
    #: What an edge of full strength adds to the slowness, and to a squared distance in merging.
    gain: float
    cost: float
    cost_power: float  #: of the strength
    #: Pieces under this share of the mean superpixel merge first, which prevents specks.
    small: float
    #: With an edge map `e`, two neighbours count `exp(-cut * (e1 + e2))`, times the smoothness.
    smoothness: float
    cut: float
    narrowest: float  #: a superpixel's width on the coarsest level
    pixels_per_piece: float = 4.5


#: For the caller's maps and those of `foods`, whose models depend on it.
BY_MAP = Guidance(40, 0.25, 28, 2.5, 2, 0.33, smoothness=0.3, cut=3, narrowest=0)
#: Chosen on BSDS500 train; `training/tune.py` searches it.
BY_NETWORK = Guidance(100, 0.15, 60, 4, 1, 0.17, smoothness=1, cut=3, narrowest=7)
#: Merged regions gain too little from the smallest pieces to pay for their time.
FOR_REGIONS = dataclasses.replace(BY_NETWORK, narrowest=5, pixels_per_piece=14)
#: For no map, where the lines of a lattice would do harm.
UNGUIDED = Guidance(
    GAIN, 0.25, 0, 0, 1, 0.17, smoothness=0.08, cut=0, narrowest=0, pixels_per_piece=7
)


def march_and_merge(
    schedule: Schedule,
    levels: list[Level],
    metric: Metric,
    strength: np.ndarray | None,
    guidance: Guidance,
) -> np.ndarray:
    """Framed labels for the last level, on which the edge map has this `strength`."""
    level, count, area = levels[-1], schedule.count, levels[-1].area
    if schedule.seeds is not None:
        starts = level.grid.locate(schedule.seeds // level.scale)
    else:
        pieces = min(
            int(max(PIECES_PER_SUPERPIXEL * count, area / guidance.pixels_per_piece)), area
        )
        starts = _starts(level, count if schedule.even else pieces)
    fronts = _march_from(starts, level, metric, strength, guidance)
    if len(starts) == count:
        return fronts.labels
    labels = level.grid.inside(fronts.labels)
    roughness = log_roughness(levels, fronts.labels, len(starts), ROUGHNESS_FLOOR)
    roughness = ROUGHNESS_WEIGHT * metric.roughness * roughness
    centroids = runs_of(labels, len(starts)).centroids()
    extras = extras_of(centroids, level.spacing, area / count, guidance.position_weight, roughness)
    strength = np.zeros(level.shape, np.uint8) if strength is None else strength
    borders, strengths = border_strengths(labels, strength)
    regions = Regions(fronts.centres, extras, fronts.sizes, np.zeros(len(extras), bool))
    costs = guidance.cost * strengths**guidance.cost_power
    merges = merge(regions, borders.pairs, count, guidance.small * area / count, costs)
    renumber(fronts.labels, merges.numbers)
    return fronts.labels


def _starts(level: Level, count: int) -> np.ndarray:
    """Evenly spread positions on the framed grid."""
    if level.mask is None:
        return _regular_starts(level.grid, level.spacing, count)
    return level.grid.locate(spread_seeds(level.shape, level.mask, level.spacing, count))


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


def edge_weights(level: Level, strength: np.ndarray, cut: float) -> np.ndarray:
    """For `Energy.weights`."""
    weights = np.rint(255 * np.exp(-cut * np.arange(256) / 255)).astype(np.uint8)
    return level.grid.frame(weights.take(strength), np.uint8)
