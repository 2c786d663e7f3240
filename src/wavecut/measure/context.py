"""Columns averaged over each region's neighbours."""

import numpy as np

from wavecut.measure.totals import Borders, Table

#: The rounds of averaging for each scale, chosen by classifying aerial views and nuclei from marks.
ROUNDS = {"near": 2, "far": 16}


def context_columns(table: Table, borders: Borders) -> Table:
    """Each column's averages, and how far a region lies above them.

    In a round, a region takes the mean of its neighbours, weighted by the borders that it shares.
    One with no neighbour keeps its value, and NaN counts for nothing.
    """
    import scipy.sparse

    own = np.column_stack([*table.values()]).astype(np.float64, copy=False)
    count, (edges, lengths) = len(own), borders
    alone = np.flatnonzero(np.bincount(edges.ravel(), minlength=count) == 0)
    rows, columns = np.r_[edges[:, 0], edges[:, 1], alone], np.r_[edges[:, 1], edges[:, 0], alone]
    weights = np.r_[lengths, lengths, np.ones(len(alone))]
    weights /= np.bincount(rows, weights)[rows]
    averaging = scipy.sparse.csr_array((weights, (rows, columns)), (count, count))
    known = np.isfinite(own)
    sums, shares = np.where(known, own, 0), None if known.all() else known.astype(np.float64)
    context: Table = {}
    done = 0
    for scale, rounds in ROUNDS.items():
        for _ in range(rounds - done):
            sums, shares = averaging @ sums, None if shares is None else averaging @ shares
        means, done = sums if shares is None else sums / shares, rounds
        for prefix, values in ((scale, means), (f"above_{scale}", own - means)):
            context |= {
                f"{prefix}_{name}": each for name, each in zip(table, values.T, strict=True)
            }
    return context
