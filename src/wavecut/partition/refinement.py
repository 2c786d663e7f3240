"""Fast-marching superpixels as published: a march, then new seeds where the fronts were slowest."""

from typing import NamedTuple

import numpy as np

from wavecut.base.contours import contours, near
from wavecut.base.grid import Grid, grid_of
from wavecut.base.jit import at, kernel
from wavecut.base.runs import runs_of
from wavecut.partition.marching import Fronts, march, open_fronts, plant
from wavecut.partition.velocities import Velocity

#: Arrival times are ordered to one part in 2 ** 8; finer changes no score.
PRECISION = 8
#: No new seed is put this near to a border (Eq. 13).
_MARGIN = 2
_STEPS = 2


class Medium(NamedTuple):
    """What the fronts cross, and how."""

    grid: Grid
    features: np.ndarray  #: framed
    velocity: Velocity
    spacing: tuple[float, ...]

    def march(self, fronts: Fronts, band: np.ndarray, running: bool) -> None:
        grid, features, velocity, spacing = self
        march(grid, features, fronts, band, velocity, spacing, running=running, precision=PRECISION)


def march_and_refine(
    features: np.ndarray,
    valid: np.ndarray | None,
    spacing: tuple[float, ...],
    velocity: Velocity,
    seeds: np.ndarray,
    count: int,
    running: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Labels and arrival times: from `seeds`, then refined in two steps up to `count` (section 2.5)."""
    grid = grid_of(features.shape[:-1])
    medium = Medium(grid, grid.frame(features, np.float32), velocity, spacing)
    fronts = open_fronts(grid, valid, features.shape[-1], count)
    planted = grid.locate(seeds)
    plant(fronts, medium.features, planted, 1)
    medium.march(fronts, planted, running)
    per_step = -(-(count - len(planted)) // _STEPS)
    while len(planted) < count:
        new = _latest_pixels(grid, fronts, len(planted), min(per_step, count - len(planted)))
        # Thawed pixels keep their times, so a new front spreads only where it arrives sooner.
        np.negative(fronts.labels, out=fronts.labels)
        plant(fronts, medium.features, new, len(planted) + 1)
        medium.march(fronts, new, running)
        np.abs(fronts.labels, out=fronts.labels)
        planted = np.concatenate([planted, new])
        _reclaim_strays(medium, fronts, planted)
    return grid.unframe(fronts.labels), grid.inside(fronts.arrival)


def _latest_pixels(grid: Grid, fronts: Fronts, regions: int, most: int) -> np.ndarray:
    """Up to `most` pixels: each region's latest away from the borders, the latest of those first."""
    borders = near(contours(grid.inside(fronts.labels), _MARGIN), _MARGIN)
    borders = grid.frame(borders[(slice(_MARGIN, -_MARGIN),) * borders.ndim], bool)
    times, places = np.zeros(regions + 1, np.float32), np.zeros(regions + 1, np.int64)
    _find_latest(fronts.labels, fronts.arrival, borders, times, places)
    if np.count_nonzero(times) < most:  # Tiny regions are all border.
        _find_latest(fronts.labels, fronts.arrival, np.zeros_like(borders), times, places)
    return places[np.argsort(-times, kind="stable")[: min(most, np.count_nonzero(times))]]


@kernel
def _find_latest(
    labels: np.ndarray,
    arrival: np.ndarray,
    barred: np.ndarray,
    times: np.ndarray,
    places: np.ndarray,
) -> None:
    for pixel in range(labels.size):
        label = at(labels[pixel])
        if (arrival[pixel] > times[label]) & (labels[pixel] > 0) & ~barred[pixel]:
            times[label], places[label] = arrival[pixel], pixel


def _reclaim_strays(medium: Medium, fronts: Fronts, planted: np.ndarray) -> None:
    """A new front can cut part of a region off from its seed: the neighbours march over that."""
    pieces = runs_of(fronts.labels.reshape(medium.grid.framed_shape), len(planted)).pieces()
    if pieces.highest == len(planted):
        return
    stray = np.ones(pieces.highest + 1, np.int32)
    stray[0] = stray[pieces.label_at(np.column_stack(np.unravel_index(planted, pieces.shape)))] = 0
    lost = np.flatnonzero(pieces.relabelled(stray).paint() != 0)
    fronts.labels[lost], fronts.arrival[lost] = -1, np.inf
    steps = np.array(medium.grid.steps)
    band = np.unique(lost[:, None] + np.r_[steps, -steps])
    band = band[fronts.labels[band] > 0]
    fronts.labels[band] *= -1
    medium.march(fronts, band, running=False)
