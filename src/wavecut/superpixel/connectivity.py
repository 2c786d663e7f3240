"""Making labels connected again, by merging their stray pieces into the neighbours most like them."""

import numpy as np

from wavecut.core.runs import Runs
from wavecut.superpixel.merging import Regions, merge, places_of

#: Position only breaks ties here; pieces under this share of the mean size go first.
_POSITION_WEIGHT = 0.1
_SMALL = 0.25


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


def absorb_strays(runs: Runs, features: np.ndarray, spacing: tuple[float, ...]) -> Runs:
    """Each label keeps its largest piece. A piece alone on an island becomes a label of its own."""
    pieces = runs.pieces()
    origins = origins_of(runs, pieces)
    by_size = np.argsort(-pieces.sizes(), kind="stable")
    largest = np.zeros(pieces.highest + 1, bool)
    largest[by_size[np.unique(origins[by_size], return_index=True)[1]]] = True
    return _merged(pieces, pieces.means(features), spacing, largest, 1)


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
    places = places_of(centroids, spacing, mean_size, _POSITION_WEIGHT)
    regions = Regions(means.astype(np.float32), places, sizes.astype(np.float32), seeded)
    return merge(regions, pairs, count, _SMALL * mean_size).numbers
