"""Where the borders are likely to be: by the shipped network, or by the caller's own map."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wavecut.core.image import Raster, blanked
from wavecut.core.pyramid import Level, pyramid
from wavecut.core.windows import TileGrid, Window
from wavecut.features.networks import Network

#: An image is first halved to at most this many pixels: near to the size of the training photos.
WORKING_PIXELS = 320_000
#: While its objects seem narrower than this many pixels, it is taken at twice the size instead.
#: It lies between what the network says of train photos and of the other fields at half size.
NARROWEST_OBJECTS = 30
#: Shrunk further than a 12-megapixel photo is, a town blurs into a few wide objects. So the larger
#: sizes down to this one must agree that the objects are wide.
_MOST_TRUSTED_SCALE = 8
#: It gives a width for each square of this side, of which an image's sides must be multiples.
_SIDE_MULTIPLE = 16
#: A large image is run in tiles, which bounds the memory. The margin holds the context that counts.
_TILE, _MARGIN = 768, 64
#: The network is too small to share among more.
_MOST_THREADS = 4


class Edges(NamedTuple):
    """An edge map, on one level of its image's pyramid. A network's has coarser maps with it."""

    level: Level
    strength: np.ndarray  #: uint8
    embedding: np.ndarray | None = None  #: varies little within a region
    sizes: np.ndarray | None = None  #: the logarithm of the size of the region at each place
    widths: np.ndarray | None = None  #: and of the usual width of the objects around it

    @property
    def object_width(self) -> float:
        """In the level's pixels. A photo's is large, whatever its small details."""
        assert self.widths is not None
        values, mask = self.widths[..., 0], self.level.mask
        if mask is not None:
            rows, columns = mask.nonzero()
            values = values[rows // _SIDE_MULTIPLE, columns // _SIDE_MULTIPLE]
        return math.exp(values.mean())

    @property
    def width_at_edges(self) -> float:
        """The same where the edges are, so that a blank slide does not outweigh a few cells on it."""
        assert self.widths is not None
        weights = np.square(self.strength, dtype=np.float32) + 1
        if self.level.mask is not None:
            weights *= self.level.mask != 0
        for axis, length in enumerate(weights.shape):
            weights = np.add.reduceat(weights, range(0, length, _SIDE_MULTIPLE), axis)
        return math.exp(np.average(self.widths[..., 0], weights=weights))


def applies_to(raster: Raster) -> bool:
    """Whether it is a colour or grey image."""
    return raster.color and raster.pixels.shape[2:] == (3,)


def learned_edges(
    raster: Raster, threads: int, fewest: float = 0, network: str | Path = "edges"
) -> Edges:
    """At the smallest working size that shows the image's objects, and has `fewest` pixels."""
    full, *smaller = _working_levels(raster, threads, fewest)
    chosen = None
    for level in (*reversed(smaller), full):
        strength, blocks, widths = _run(network, level.pixels, threads)
        edges = Edges(level, strength, blocks[..., :-1], blocks[..., -1:], widths)
        is_wide = min(edges.object_width, edges.width_at_edges) >= NARROWEST_OBJECTS
        chosen = (chosen or edges) if is_wide else None
        if is_wide and max(level.scale) <= _MOST_TRUSTED_SCALE:
            break
    return chosen or edges


def food_edges(raster: Raster, threads: int) -> Edges:
    """By the network that every food model was trained on, which therefore never changes."""
    level = _working_levels(raster, threads, 0)[-1]
    return Edges(level, *_run("food_edges", level.pixels, threads))


def _working_levels(raster: Raster, threads: int, fewest: float) -> list[Level]:
    levels = []
    for level in pyramid(raster, max(fewest, 1), threads):
        levels.append(level)
        if math.prod(level.grid.shape) <= WORKING_PIXELS:
            break
    return levels


def _run(network: str | Path, rgb: np.ndarray, threads: int) -> list[np.ndarray]:
    """A network's maps, each with a value for every so many pixels."""
    whole, threads = Window.of(rgb.shape), min(threads, _MOST_THREADS)
    tiles = TileGrid.cover(rgb.shape[:2], _TILE if whole.area > WORKING_PIXELS else WORKING_PIXELS)
    maps: dict[int, np.ndarray] = {}
    for _, tile in tiles.items():
        wider = whole & Window(*(range(span.start - _MARGIN, span.stop + _MARGIN) for span in tile))
        padding = [(0, -length % _SIDE_MULTIPLE) for length in wider.shape]
        padded = np.pad(rgb[wider.slices], [*padding, (0, 0)], "symmetric")
        for index, part in enumerate(Network(network).run(threads, rgb=padded)):
            halvings = round(math.log2(len(padded) / len(part)))
            if index not in maps:
                maps[index] = np.empty(whole.shrunk(halvings).shape + part.shape[2:], part.dtype)
            inner = tile.shrunk(halvings)
            maps[index][inner.slices] = part[inner.within(wider.shrunk(halvings))]
    return list(maps.values())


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
