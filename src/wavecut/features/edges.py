"""Where the borders are likely to be: by the shipped network, or by the caller's own map."""

import math
from typing import NamedTuple

import numpy as np

from wavecut.core.image import Raster, blanked
from wavecut.core.pyramid import Level, pyramid
from wavecut.features.networks import Network

#: A photo is halved until it has at most this many pixels: near to the size that was trained on.
WORKING_PIXELS = 320_000
#: The network gives an embedding for each square of this side, and takes multiples of the next.
EMBEDDING_STRIDE = 8
_SIDE_MULTIPLE = 16
#: The network is too small to share among more.
_MOST_THREADS = 4


class Edges(NamedTuple):
    """An edge map, on one level of its image's pyramid."""

    level: Level
    strength: np.ndarray  #: uint8
    embedding: np.ndarray | None = None  #: the network's, which varies little within a region


def applies_to(raster: Raster) -> bool:
    """Whether it is a colour or grey photo."""
    return raster.color and raster.pixels.shape[2:] == (3,)


def learned_edges(raster: Raster, threads: int) -> Edges:
    """Run the network at its working size."""
    levels = pyramid(raster, 1, threads)
    level = next(each for each in levels if math.prod(each.grid.shape) <= WORKING_PIXELS)
    height, width, _ = level.pixels.shape
    padding = [(0, -height % _SIDE_MULTIPLE), (0, -width % _SIDE_MULTIPLE), (0, 0)]
    rgb = np.pad(level.pixels, padding, "symmetric")
    strength, embedding = Network("edges").run(min(threads, _MOST_THREADS), rgb=rgb)
    cells = (slice(math.ceil(length / EMBEDDING_STRIDE)) for length in (height, width))
    return Edges(level, np.ascontiguousarray(strength[:height, :width]), embedding[tuple(cells)])


def strength_on(edges: Edges, levels: list[Level]) -> list[np.ndarray | None]:
    """The map on each of its image's `levels`: None on finer ones than its own, but for the last."""
    own, maps = edges.level, dict.fromkeys(level.scale for level in levels)
    if math.prod(levels[-1].scale) < math.prod(own.scale):
        picks = zip(levels[-1].grid.shape, levels[-1].scale, own.scale, strict=True)
        nearest = (np.arange(n) * new // old for n, new, old in picks)
        maps[levels[-1].scale] = edges.strength[np.ix_(*nearest)]
    else:
        values = edges.strength[..., None]
        values = values if own.mask is None else blanked(values, own.mask)
        smaller = pyramid(Raster(values, own.mask, False, own.spacing), 1, 1)
        for scale, level in zip(list(maps)[list(maps).index(own.scale) :], smaller, strict=False):
            maps[scale] = level.pixels.reshape(level.grid.shape)
    return list(maps.values())
