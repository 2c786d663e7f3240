"""The quantiles of each region's values."""

import itertools

import numpy as np

from wavecut.core.runs import Runs

QUANTILES = {"p10": 0.1, "p25": 0.25, "median": 0.5, "p75": 0.75, "p90": 0.9}


def quantiles(runs: Runs, values: np.ndarray, bands: range) -> np.ndarray:
    """`QUANTILES` as NumPy interpolates them, for labels 1, 2, 3... and some bands of the values."""
    sizes = runs.sizes()[1:]
    found, seen = np.full((len(sizes), len(bands), len(QUANTILES)), np.nan), sizes > 0
    pixels, starts = _pixels_by_label(runs), np.r_[0, sizes.cumsum()]
    ranks = (sizes[seen, None] - 1) * np.array([*QUANTILES.values()])
    below, above = (starts[:-1][seen, None] + way(ranks).astype(int) for way in (np.floor, np.ceil))
    spans = list(itertools.starmap(slice, itertools.pairwise(starts.tolist())))
    for index, band in enumerate(bands):
        # NumPy sorts floats with vector instructions on more processors than it does bytes.
        ordered = values[:, band][pixels].astype(np.result_type(values, np.float32), copy=False)
        for span in spans:
            ordered[span].sort()
        low, high = ordered[below].astype(np.float64), ordered[above]
        found[seen, index] = low + (high - low) * (ranks % 1)
    return found


def _pixels_by_label(runs: Runs) -> np.ndarray:
    """The flat positions of label 1, then those of 2, and so on."""
    order = np.argsort(runs.labels, kind="stable")[np.count_nonzero(runs.labels == 0) :]
    lengths = np.diff(runs.bounds)[order].astype(np.int64)
    pixels = (runs.bounds[order] - lengths.cumsum() + lengths).repeat(lengths)
    pixels += np.arange(len(pixels))
    return pixels
