"""Upsampling and refining a level in one launch, a tile at a time in shared memory.

Pixels move in four turns, by the parity of their row and column. A tile's margin is as wide as
those turns can reach, so tiles agree exactly, and regions stay connected across them.
"""

from typing import NamedTuple

import numpy as np

from wavecut.core.jit import formula
from wavecut.features.color import matrix_of
from wavecut.superpixel.connectivity import is_simple_point
from wavecut.superpixel.cuda.pyramid import Stack, is_valid
from wavecut.superpixel.cuda.runtime import Kernel, cuda, cupy
from wavecut.superpixel.cuda.threads import block_range, thread_range
from wavecut.superpixel.driver import FLAT
from wavecut.superpixel.refinement import (
    REACH,
    Means,
    candidate_of,
    flat_candidate,
    neighbour_margin,
    packed,
    prefers_candidate,
    squared_gaps,
)

_SIDE = 64
_AREA, _INNER, _STEPS = _SIDE**2, _SIDE - 2 * REACH, (_SIDE, 1)


class Energy(NamedTuple):
    """As on the CPU, with a metric and region means for each image."""

    metrics: np.ndarray
    means: Means
    smoothness: float
    seeds: np.ndarray  #: (K, 2) pixels that keep their labels, or none
    depth: int  #: how often the image has been halved


def refine_boundaries(level: Stack, labels: np.ndarray, energy: Energy) -> np.ndarray:
    """The level's labels, from its own or from those of the next smaller level."""
    down, across = (-(-length // _INNER) for length in level.shape)
    shift, out = int(labels.shape[1:] != level.shape), cupy.empty(level.pixels.shape[:3], np.int32)
    _refine(len(out) * down * across, level, labels, shift, energy, (down, across), out)
    return out


@formula
def means_of_image(means: Means, image: int) -> Means:
    return Means(means.colors[image], means.corners[image], means.roughness[image], means.unit)


@formula
def _refine_pixel(
    tile: np.ndarray, pixel: int, level: Stack, image: int, y: int, x: int, energy: Energy
) -> None:
    own, candidate = tile[pixel], candidate_of(tile, pixel, _STEPS)
    if not candidate or not is_simple_point(tile, pixel, _STEPS, candidate):
        return
    if len(energy.seeds):
        seed = energy.seeds[own - 1]
        if seed[0] >> energy.depth == y and seed[1] >> energy.depth == x:
            return
    values, metric = level.pixels[image, y, x], energy.metrics[image]
    means = means_of_image(energy.means, image)
    to_own = to_other = lead = np.float32(0)
    between = np.float32(0 if means.corners.size else np.inf)
    for group in range(len(metric)):
        matrix, colors, band = matrix_of(metric, group), means.colors[group], 3 * group
        bands = packed(values[band], values[band + 1], values[band + 2])
        gaps = squared_gaps(matrix, bands, colors[own], colors[candidate])
        to_own, to_other, between = to_own + gaps[0], to_other + gaps[1], between + gaps[2]
    margin = neighbour_margin(tile, pixel, _STEPS, candidate)
    support = np.float32(energy.smoothness) * np.float32(margin)
    if between < np.float32(FLAT**2):
        step, half = np.float32(means.unit * (1 << energy.depth)), np.float32(0.5)
        place = np.float32(0), (np.float32(y) + half) * step, (np.float32(x) + half) * step
        candidate, lead = flat_candidate(tile, pixel, _STEPS, place, metric, means, FLAT)
        lead /= step
    if prefers_candidate((to_own, to_other, between), lead, support, np.float32(1 / FLAT**2)):
        tile[pixel] = candidate


@Kernel
def _refine(
    level: Stack,
    labels: np.ndarray,
    shift: int,
    energy: Energy,
    tiles: tuple[int, int],
    out: np.ndarray,
) -> None:
    tile = cuda.shared.array(_AREA, np.int32)
    (images, height, width), (down, across) = out.shape, tiles
    for block in block_range(images * down * across):
        image = block // (down * across)
        top, left = block // across % down * _INNER - REACH, block % across * _INNER - REACH
        for pixel in thread_range(_AREA):
            y, x = top + pixel // _SIDE, left + pixel % _SIDE
            shown = 0 <= y < height and 0 <= x < width and is_valid(level, y, x)
            tile[pixel] = labels[image, y >> shift, x >> shift] if shown else 0
        cuda.syncthreads()
        for turn in range(4):
            for index in thread_range(_AREA // 4):
                row = index // (_SIDE // 2) * 2 + turn // 2
                column = index % (_SIDE // 2) * 2 + turn % 2
                if 0 < row < _SIDE - 1 and 0 < column < _SIDE - 1:
                    pixel = row * _SIDE + column
                    _refine_pixel(tile, pixel, level, image, top + row, left + column, energy)
            cuda.syncthreads()
        for index in thread_range(_INNER * _INNER):
            row, column = index // _INNER + REACH, index % _INNER + REACH
            if top + row < height and left + column < width:
                out[image, top + row, left + column] = tile[row * _SIDE + column]
        cuda.syncthreads()
