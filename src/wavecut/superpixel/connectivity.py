"""Keeping labels connected: the simple-point test, and merging stray pieces into their neighbours."""

import math

import numpy as np

from wavecut.core.contingency import tally
from wavecut.core.jit import Whole, at, formula, routine
from wavecut.core.pyramid import Steps
from wavecut.core.runs import Runs
from wavecut.superpixel.merging import Regions, extras_of, merge

#: Position only breaks ties here; pieces under this share of the mean size go first.
_POSITION_WEIGHT = 0.1
_SMALL = 0.25


@formula
def is_simple_point(labels: np.ndarray, pixel: int, steps: Steps, candidate: Whole) -> bool:
    """Whether the pixel touches `candidate`, and its own neighbours stay joined around it.

    In the plane, its own 4-neighbours are one arc if they outnumber by one the corners that
    link them. In a volume, one above or below must also link to that arc.
    """
    own, down = labels[at(pixel)], steps[-2]
    ring = (-down, 1, down, -1, -down)
    arcs, touches = 0, False
    for side in range(4):
        here, beside = labels[at(pixel + ring[side])], labels[at(pixel + ring[side + 1])]
        corner = labels[at(pixel + ring[side] + ring[side + 1])]
        arcs += (here == own) & ((corner != own) | (beside != own))
        touches |= here == candidate
    joined = arcs == 1
    if len(steps) == 3:
        for layer in (pixel - steps[0], pixel + steps[0]):
            linked = labels[at(layer)] != own
            for step in ring:
                linked |= (labels[at(pixel + step)] == own) & (labels[at(layer + step)] == own)
            joined &= linked
            touches |= labels[at(layer)] == candidate
    return joined & touches


def enforce_connectivity(
    runs: Runs, means: np.ndarray, spacing: tuple[float, ...], seeds: np.ndarray | None
) -> Runs | None:
    """As many connected labels as a mask has cut, where seeds keep theirs; None if it has cut none."""
    pieces, count = runs.pieces(), runs.highest
    if pieces.highest == count:
        return None
    seeded = np.zeros(pieces.highest + 1, bool)
    if seeds is not None:
        seeded[pieces.label_at(seeds)] = True
    pieces = _merged(pieces, means[origins_of(runs, pieces)], spacing, seeded, count)
    if seeds is not None:
        pieces = pieces.relabelled(np.argsort(np.r_[0, pieces.label_at(seeds)]).astype(np.int32))
    return pieces


def absorb_strays(runs: Runs, features: np.ndarray, means: np.ndarray) -> Runs:
    """Each label keeps its largest piece. A piece alone on an island becomes a label of its own.

    `means` has each label's mean features, so that only the strays' pixels are read. A label beyond
    them keeps no piece.
    """
    pieces, rows = runs.pieces(), features.reshape(-1, *features.shape[-2:])
    sizes, contacts = pieces.sizes().astype(np.float32), pieces.contacts(alike=False)
    regions = Regions(
        np.zeros((len(sizes), rows.shape[2]), np.float32),
        np.zeros((len(sizes), 3), np.float32),
        sizes,
        np.zeros(len(sizes), bool),
    )
    found = _find_strays(runs, pieces.labels, rows, np.array(means, np.float32), regions, contacts)
    small = _SMALL * (math.prod(runs.shape) - sizes[0]) / runs.highest
    return pieces.relabelled(merge(regions, tally(contacts[:found]).pairs, 1, small).numbers)


@routine
def _find_strays(
    runs: Runs,
    pieces: np.ndarray,
    features: np.ndarray,
    means: np.ndarray,
    regions: Regions,
    contacts: np.ndarray,
) -> int:
    """Fill in `regions`, move the contacts of strays to the front, and count those."""
    bounds, labels, (out, _, sizes, seeded) = runs.bounds, runs.labels, regions
    largest, width = np.zeros(runs.highest + 1, np.int32), features.shape[1]
    origins = np.zeros(len(sizes), np.int32)
    for run in range(len(pieces)):
        origins[at(pieces[run])] = labels[run]
    for piece in range(1, len(sizes)):
        rival = largest[origins[piece]]
        if rival == 0 or sizes[piece] > sizes[rival]:
            largest[origins[piece]] = piece
    for label, piece in enumerate(largest[: len(means)]):
        seeded[piece] = True
        for band in range(means.shape[1]):
            out[piece, band] = means[label, band]
    for run in range(len(pieces)):
        piece = pieces[run]
        if not seeded[piece]:
            row, start = divmod(np.int64(bounds[run]), width)
            for x in range(start, start + np.int64(bounds[run + 1] - bounds[run])):
                for band in range(means.shape[1]):
                    out[piece, band] += features[at(row), at(x), band] / sizes[piece]
    for piece in range(len(sizes)):
        label = origins[piece]
        if not seeded[piece] and label < len(means):
            share = sizes[piece] / sizes[largest[label]]
            for band in range(means.shape[1]):
                out[largest[label], band] += (means[label, band] - out[piece, band]) * share
    found = 0
    for index in range(len(contacts)):
        one, other = contacts[index, 0], contacts[index, 1]
        contacts[at(found), 0], contacts[at(found), 1] = one, other
        found += not seeded[at(one)] & seeded[at(other)]
    return found


def origins_of(runs: Runs, pieces: Runs) -> np.ndarray:
    """The label that each piece is a part of."""
    origins = np.zeros(pieces.highest + 1, np.intp)
    origins[pieces.labels] = runs.labels
    return origins


def _merged(
    pieces: Runs, means: np.ndarray, spacing: tuple[float, ...], seeded: np.ndarray, count: int
) -> Runs:
    shapes = pieces.sizes(), pieces.centroids(), pieces.borders().pairs
    return pieces.relabelled(merge_pieces(*shapes, means, spacing, seeded, count))


def merge_pieces(
    sizes: np.ndarray,
    centroids: np.ndarray,
    pairs: np.ndarray,
    means: np.ndarray,
    spacing: tuple[float, ...],
    seeded: np.ndarray,
    count: int,
) -> np.ndarray:
    """Each piece's label, once they are merged down to `count` or to the seeded ones."""
    mean_size = float(sizes[1:].sum()) / max(count, int(seeded[1:].sum()))
    places = extras_of(centroids, spacing, mean_size, _POSITION_WEIGHT)
    regions = Regions(means.astype(np.float32), places, sizes.astype(np.float32), seeded)
    return merge(regions, pairs, count, _SMALL * mean_size).numbers
