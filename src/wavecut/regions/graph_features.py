"""The features of a photo's superpixels and of their borders, from which a model predicts.

The trained models depend on every column and scale here.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wavecut.core.borders import border_strengths
from wavecut.core.contingency import match_pairs
from wavecut.core.jit import at, kernel, read_only
from wavecut.core.runs import Runs
from wavecut.features import dino
from wavecut.features.color import lab_of
from wavecut.features.edges import Edges
from wavecut.features.pooling import Pooler

#: The first columns of `GraphFeatures.borders`. The steps in the other groups of vectors follow.
LENGTH, STRENGTH, STRENGTH_CUBED, LIGHTNESS_STEP, HUE_STEP = range(5)

#: Lengths are in this many pixels of the edge map, so that a tile is as it is in a mosaic.
LENGTH_UNIT = 400
#: These units bring each kind of mean near to 1.
_LAB_UNIT = 20
_TEXTURE_UNIT = 40
_STRENGTH_UNIT = 64
_EMBEDDING_UNIT = 4
#: A step between neighbouring pixels on a logarithmic scale, so that a border's counts for little.
_LOG_STEPS = np.rint(_TEXTURE_UNIT * np.log1p(np.arange(256))).astype(np.uint8)


class Appearance(NamedTuple):
    """Each superpixel's means, with a row for each label."""

    lightness: np.ndarray
    hue: np.ndarray  #: CIELAB's a and b
    chroma: np.ndarray
    texture: np.ndarray  #: the steps across and down
    roughness: np.ndarray  #: the mean of those two
    strength: np.ndarray  #: of the edge map
    embedding: np.ndarray  #: the edge network's
    centres: np.ndarray  #: as shares of each side
    deep: np.ndarray | None  #: the features of DINOv2's last layer, of up to unit length


class GraphFeatures(NamedTuple):
    """What is known of a graph of regions, as float32. Merging keeps it true, in place.

    Lengths are in `LENGTH_UNIT`; or for foods, in the square root of the photo's area.
    """

    sizes: np.ndarray
    outlines: np.ndarray  #: each region's `LENGTH` of border, and the `STRENGTH` summed along it
    scalars: np.ndarray  #: means that matter in themselves
    vectors: np.ndarray  #: means that matter by their distances, in groups of columns
    groups: np.ndarray  #: the column where each group starts, then where the last ends
    variances: np.ndarray  #: of each group, within the region
    pairs: np.ndarray  #: int32
    borders: np.ndarray  #: each pair's `LENGTH`, then the features summed along it


def describe(
    superpixels: Runs,
    edges: Edges,
    patches: np.ndarray | None = None,
    projection: np.ndarray | None = None,
) -> tuple[Appearance, GraphFeatures]:
    """Measure at the edge map's size. A `projection` adds DINOv2's `patches` to the graph."""
    pool = Pooler(superpixels, edges.level.scale)
    means = _appearance(pool, edges, None if patches is None else patches[..., -dino.CHANNELS :])
    scalars = [means.lightness, means.chroma, means.roughness, means.strength]
    if edges.sizes is None or edges.widths is None:  # Foods are seen in their photo's frame.
        side = math.sqrt(math.prod(superpixels.shape))
        scalars.append(np.linalg.norm(means.centres - 0.5, axis=1))
    else:
        side = LENGTH_UNIT * math.sqrt(math.prod(edges.level.scale))
        scalars += [pool(edges.sizes), pool(edges.widths)]
    position = means.centres * superpixels.shape / side
    vectors = [means.lightness[:, None], means.hue, means.texture, means.embedding, position]
    if projection is not None:
        assert patches is not None
        assert means.deep is not None
        vectors += [means.deep, deep_means(pool, patches @ projection)]

    pairs, lengths = superpixels.borders()
    # A border too short to show at the edge map's size takes the strength inside its regions.
    strengths = (means.strength * _STRENGTH_UNIT / 255)[pairs].max(axis=1, initial=0)
    visible, measured = border_strengths(pool.labels, edges.strength)
    here, there = match_pairs(pairs, visible.pairs)
    strengths[here] = measured[there]
    one, other = pairs.T
    steps = [np.linalg.norm(each[one] - each[other], axis=1) for each in vectors]
    borders = np.stack([np.ones(len(pairs)), strengths, strengths**3, *steps]) * (lengths / side)
    ends, count = pairs.ravel(), superpixels.highest + 1
    outlines = [np.bincount(ends, borders[each].repeat(2), count) for each in (LENGTH, STRENGTH)]

    return means, GraphFeatures(
        sizes=(superpixels.sizes() / side**2).astype(np.float32),
        outlines=table_of(outlines),
        scalars=table_of(scalars),
        vectors=table_of(vectors),
        groups=np.cumsum([0, *(each.shape[1] for each in vectors)]),
        variances=np.zeros((count, len(vectors)), np.float32),
        pairs=pairs,
        borders=table_of(list(borders)),
    )


def deep_means(pool: Pooler, patches: np.ndarray) -> np.ndarray:
    return (pool(patches) / dino.USUAL_NORM).astype(np.float32)


def table_of(columns: Sequence[np.ndarray]) -> np.ndarray:
    return np.column_stack(columns).astype(np.float32, order="C")


def _appearance(pool: Pooler, edges: Edges, patches: np.ndarray | None) -> Appearance:
    assert edges.embedding is not None
    rgb = edges.level.pixels
    lightness, a, b = (lab_of(np.rint(pool(rgb)).astype(np.uint8), True) / _LAB_UNIT).T
    across, down, strength = pool(_texture_map(rgb, edges.strength)).T
    texture = np.column_stack([across, down]) / _TEXTURE_UNIT
    return Appearance(
        lightness=lightness,
        hue=np.column_stack([a, b]),
        chroma=np.hypot(a, b),
        texture=texture,
        roughness=texture.mean(axis=1),
        strength=strength / _STRENGTH_UNIT,
        embedding=pool(edges.embedding) / _EMBEDDING_UNIT,
        centres=pool.centres,
        deep=None if patches is None else deep_means(pool, patches),
    )


def _texture_map(rgb: np.ndarray, strength: np.ndarray) -> np.ndarray:
    """The steps across and down, and the edge strength: three bands are pooled as fast as one."""
    bands = np.empty(rgb.shape, np.uint8)
    _fill_bands(read_only(rgb), read_only(strength), _LOG_STEPS, bands)
    return bands


@kernel
def _fill_bands(rgb: np.ndarray, strength: np.ndarray, steps: np.ndarray, out: np.ndarray) -> None:
    for y in range(len(rgb)):
        row, above, left = rgb[y], rgb[max(y - 1, 0)], np.int32(rgb[y, 0, 1])
        for x in range(len(row)):
            green = np.int32(row[x, 1])
            out[y, x, 0] = steps[at(abs(green - left))]
            out[y, x, 1] = steps[at(abs(green - np.int32(above[x, 1])))]
            out[y, x, 2], left = strength[y, x], green
