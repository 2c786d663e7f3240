"""The default superpixels on the smallest level: march many pieces, then merge them to the count."""

import functools
import math
from typing import NamedTuple

import numpy as np

from wavecut.base.forest import renumber
from wavecut.base.grid import Grid
from wavecut.base.runs import runs_of
from wavecut.cues.edges import border_strengths
from wavecut.cues.metric import features_of
from wavecut.cues.pyramid import Level
from wavecut.cues.roughness import log_roughness
from wavecut.partition.marching import Fronts, march, open_fronts, plant
from wavecut.partition.merging import Regions, merge, places_of
from wavecut.partition.seeding import grid_seeds, spread_seeds
from wavecut.partition.velocities import Guided, Quadratic, Velocity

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


class Guides(NamedTuple):
    """What the pieces follow."""

    metric: np.ndarray
    roughness: float  #: scales `ROUGHNESS_WEIGHT`
    edges: np.ndarray | None  #: uint8, on the smallest level
    thinning: float = 1  #: scales `PIECES_PER_SUPERPIXEL`


def grow(levels: list[Level], guides: Guides, count: int, seeds: np.ndarray | None) -> np.ndarray:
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
