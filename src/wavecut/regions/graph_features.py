"""Describing a photo's superpixels for a learned model, at the working size."""

import math
from collections.abc import Sequence

import numpy as np

from wavecut.core.borders import border_strengths
from wavecut.core.contingency import match_pairs
from wavecut.core.runs import Runs
from wavecut.features.color import lab_of
from wavecut.features.edges import Edges
from wavecut.features.pooling import Pooler
from wavecut.regions.agglomeration import GraphFeatures

#: A step between neighbouring pixels on a logarithmic scale, so that a border's counts for little.
_LOG_STEPS = np.rint(40 * np.log1p(np.arange(256))).astype(np.uint8)


def graph_features(
    superpixels: Runs,
    edges: Edges,
    pool: Pooler,
    vectors: Sequence[np.ndarray] = (),
    scalars: Sequence[np.ndarray] = (),
) -> GraphFeatures:
    """By colour, texture, place and the edge network, and by further columns of either kind."""
    assert edges.embedding is not None
    rgb, side = edges.level.pixels, math.sqrt(math.prod(superpixels.shape))
    lab = lab_of(np.rint(pool(rgb)).astype(np.uint8), True) / 20
    texture = pool(_texture_map(rgb, edges.strength)) / [40, 40, 64]
    places = pool.centres * superpixels.shape / side
    vectors = [lab[:, :1], lab[:, 1:], texture[:, :2], pool(edges.embedding) / 4, places, *vectors]
    off_centre = np.linalg.norm(pool.centres - 0.5, axis=1)
    scalars = [
        lab[:, 0],
        np.hypot(*lab[:, 1:].T),
        texture[:, :2].mean(axis=1),
        texture[:, 2],
        off_centre,
        *scalars,
    ]

    pairs, lengths = superpixels.borders()
    strengths = _strengths(pairs, pool.labels, edges.strength, texture[:, 2] * 64 / 255)
    steps = [np.linalg.norm(each[pairs[:, 0]] - each[pairs[:, 1]], axis=1) for each in vectors]
    borders = (
        np.column_stack([np.ones(len(pairs)), strengths, strengths**3, *steps])
        * (lengths / side)[:, None]
    )
    outlines = [np.bincount(pairs.ravel(), column.repeat(2), len(lab)) for column in borders.T[:2]]

    def table(columns: Sequence[np.ndarray]) -> np.ndarray:
        return np.column_stack(columns).astype(np.float32, order="C")

    return GraphFeatures(
        sizes=(superpixels.sizes() / side**2).astype(np.float32),
        outlines=table(outlines),
        scalars=table(scalars),
        vectors=table(vectors),
        groups=np.cumsum([0, *(each.shape[1] for each in vectors)]),
        spreads=np.zeros((len(lab), len(vectors)), np.float32),
        pairs=pairs,
        borders=table([borders]),
    )


def _texture_map(rgb: np.ndarray, strength: np.ndarray) -> np.ndarray:
    """The steps across and down, and the edge strength."""
    green, bands = rgb[..., 1].astype(np.int16), np.zeros(rgb.shape, np.uint8)
    bands[:, 1:, 0] = _LOG_STEPS.take(np.abs(np.diff(green, axis=1)))
    bands[1:, :, 1] = _LOG_STEPS.take(np.abs(np.diff(green, axis=0)))
    bands[..., 2] = strength
    return bands


def _strengths(
    pairs: np.ndarray, labels: np.ndarray, strength: np.ndarray, inside: np.ndarray
) -> np.ndarray:
    """Along each border; for one too short to show at the working size, inside its regions."""
    seen, measured = border_strengths(labels, strength)
    strengths = inside[pairs].max(axis=1, initial=0)
    here, there = match_pairs(pairs, seen.pairs)
    strengths[here] = measured[there]
    return strengths
