"""The connected pieces of labels, found tile by tile and joined across the tiles' edges."""

from typing import NamedTuple

import numpy as np

from wavecut.core.contingency import Tally, tally
from wavecut.core.runs import Runs
from wavecut.core.union_find import joined
from wavecut.core.windows import Window
from wavecut.superpixel.connectivity import merge_pieces, origins_of


class Rim(NamedTuple):
    """A tile's pieces, which count from 1."""

    origins: np.ndarray  #: the label that each is a part of
    sides: tuple[np.ndarray, ...]  #: the pieces along its top, bottom, left and right


class Shapes(NamedTuple):
    rim: Rim
    sizes: np.ndarray
    centroids: np.ndarray
    pairs: np.ndarray


def sides_of(runs: Runs) -> tuple[np.ndarray, ...]:
    """The labels along the top, bottom, left and right."""
    height, rows = runs.shape[0], runs.rows
    return (
        runs.paint_rows(0, 1)[0],
        runs.paint_rows(height - 1, height)[0],
        runs.labels[rows[:-1]],
        runs.labels[rows[1:] - 1],
    )


def rim_of(runs: Runs, pieces: Runs) -> Rim:
    return Rim(origins_of(runs, pieces).astype(np.int32), sides_of(pieces))


def shapes_of(runs: Runs, window: Window) -> Shapes:
    pieces = runs.pieces()
    centroids = pieces.centroids() + np.array([window.rows.start, window.columns.start])
    return Shapes(
        rim_of(runs, pieces), pieces.sizes(), centroids.astype(np.float32), pieces.borders().pairs
    )


class Whole(NamedTuple):
    """All the tiles' pieces in one list, in which each tile keeps an unused entry for label 0."""

    starts: np.ndarray  #: each tile's first entry, then the number of entries
    numbers: np.ndarray  #: each entry's piece of the whole image; 0 for the unused ones
    origins: np.ndarray  #: each entry's label
    crossings: Tally  #: the pairs of entries that touch across an edge, and along how many sides


def stitch(rims: list[Rim], across: int) -> Whole:
    """Join the pieces of tiles that come row by row, `across` in each."""
    starts = np.cumsum([0, *(len(rim.origins) for rim in rims)], dtype=np.int32)
    found = [Tally(np.empty((0, 2), np.int32), np.empty(0, np.int32))]
    for tile, rim in enumerate(rims):
        for side, other in (
            (1, tile + across),
            (3, tile + 1 if (tile + 1) % across else len(rims)),
        ):
            if other < len(rims):
                own, facing = rim.sides[side], rims[other].sides[side - 1]
                contacts = np.column_stack([own, facing, np.ones_like(own)])
                pairs, lengths = tally(contacts[(own > 0) & (facing > 0)])
                found.append(Tally(pairs + starts[[tile, other]], lengths))
    crossings = Tally(*map(np.concatenate, zip(*found, strict=True)))
    origins, pairs = np.concatenate([rim.origins for rim in rims]), crossings.pairs
    alike = pairs[origins[pairs[:, 0]] == origins[pairs[:, 1]]]
    unused = np.column_stack([starts[:-1], 0 * starts[:-1]])
    return Whole(starts, joined(starts[-1], np.concatenate([alike, unused])), origins, crossings)


def connected_labels(
    tiles: list[Shapes], across: int, means: np.ndarray, count: int
) -> list[np.ndarray]:
    """For each tile, its pieces' labels once the whole image has `count` connected ones."""
    starts, numbers, origins, crossings = stitch([tile.rim for tile in tiles], across)
    parts = np.concatenate([tile.sizes for tile in tiles])
    sizes = np.bincount(numbers, parts)
    moments = np.concatenate([tile.centroids for tile in tiles]).T * parts
    centroids = np.column_stack([np.bincount(numbers, each) / sizes.clip(1) for each in moments])
    inner = (numbers[tile.pairs + start] for tile, start in zip(tiles, starts, strict=False))
    pairs = np.concatenate([numbers[crossings.pairs], *inner])
    labels = np.zeros(len(sizes), np.int32)
    labels[numbers] = origins
    unseeded = np.zeros(len(sizes), bool)
    final = merge_pieces(sizes, centroids, pairs, means[labels], (1.0, 1.0), unseeded, count)
    return np.split(final[numbers], starts[1:-1])
