"""The quantiles of each region's values."""

import itertools

import numpy as np

from wavecut.core.jit import at, kernel
from wavecut.core.runs import Runs

QUANTILES = {"p10": 0.1, "p25": 0.25, "median": 0.5, "p75": 0.75, "p90": 0.9}
#: So many bands are copied and sorted together, which bounds the memory.
_BANDS = 4


def quantiles(runs: Runs, values: np.ndarray, bands: range) -> np.ndarray:
    """`QUANTILES` as NumPy interpolates them, for labels 1, 2, 3... and some bands of the values.

    The regions' values are laid out in the order of their sizes. Those of one size are then the rows
    of one array, which NumPy sorts in one call, and there are few sizes however many regions.
    """
    sizes = runs.sizes()[1:]
    found = np.full((len(sizes), len(bands), len(QUANTILES)), np.nan)
    order = sizes.argsort()[np.count_nonzero(sizes == 0) :]
    sizes, stops = sizes[order], sizes[order].cumsum()
    firsts = np.flatnonzero(np.diff(sizes, prepend=0, append=0)).tolist()
    # NumPy sorts floats with vector instructions on more processors than it does bytes.
    kind, area = np.result_type(values, np.float32), int(sizes.sum())
    for start in range(0, len(bands), _BANDS):
        ordered = np.empty((len(bands[start:][:_BANDS]), area), kind)
        places = np.zeros(runs.highest + 1, np.int64)
        places[order + 1] = stops - sizes
        _lay_out(runs.bounds, runs.labels, values, bands[start], places, ordered)
        for first, stop in itertools.pairwise(firsts):
            alike = ordered[:, stops[first] - sizes[first] : stops[stop - 1]]
            alike.reshape(len(ordered), stop - first, -1).sort()
        _interpolate(ordered, order, sizes, (*QUANTILES.values(),), start, found)
    return found


@kernel
def _lay_out(
    bounds: np.ndarray,
    labels: np.ndarray,
    values: np.ndarray,
    first_band: int,
    places: np.ndarray,
    out: np.ndarray,
) -> None:
    """Append each run's values at its label's place, which moves on."""
    for run in range(len(labels)):
        label = labels[run]
        if label:
            place = places[at(label)]
            for pixel in range(bounds[run], bounds[run + 1]):
                for band in range(min(len(out), _BANDS)):
                    out[band, at(place)] = values[at(pixel), at(first_band + band)]
                place += 1
            places[at(label)] = place


@kernel
def _interpolate(
    ordered: np.ndarray,
    regions: np.ndarray,
    sizes: np.ndarray,
    shares: tuple[float, ...],
    first_band: int,
    out: np.ndarray,
) -> None:
    start = 0
    for region, size in zip(regions, sizes):  # noqa: B905
        for column, share in enumerate(shares):
            rank = (size - 1) * share
            below, above = at(start + int(rank)), at(start + int(np.ceil(rank)))
            for band in range(len(ordered)):
                low, high = np.float64(ordered[band, below]), ordered[band, above]
                out[region, first_band + band, column] = low + (high - low) * (rank - int(rank))
        start += size
