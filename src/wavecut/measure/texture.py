"""The differences between neighbouring pixels of one region."""

import numpy as np

from wavecut.core.jit import Whole, at, formula, kernel
from wavecut.core.runs import Runs


def differences(runs: Runs, values: np.ndarray, bands: range) -> np.ndarray:
    """For labels 1, 2, 3... and some bands of (pixels, bands) values, two numbers.

    They are the number of pairs of pixels that share a side, and the sum of their absolute differences.
    """
    found = np.zeros((runs.highest + 1, len(bands), 2))
    contacts = runs.contacts(alike=True)
    _add_all(runs.bounds, runs.labels, contacts, runs.shape[-1], values, bands.start, found)
    return found[1:]


@kernel
def _add_all(
    bounds: np.ndarray,
    labels: np.ndarray,
    contacts: np.ndarray,
    width: int,
    values: np.ndarray,
    first_band: int,
    out: np.ndarray,
) -> None:
    for run in range(len(labels)):
        if labels[run]:
            start = np.int64(bounds[run])
            length = bounds[run + 1] - start - 1
            _add_pairs(values, start, start + 1, length, first_band, out[at(labels[run])])
    for index in range(len(contacts)):
        upper, lower, length = contacts[index, 0], contacts[index, 1], np.int64(contacts[index, 2])
        one, other = np.int64(bounds[at(upper)]), np.int64(bounds[at(lower)])
        lead = int(other % width - one % width)
        one, other = one + max(lead, 0), other + max(-lead, 0)
        _add_pairs(values, one, other, length, first_band, out[at(labels[at(upper)])])


@formula
def _add_pairs(
    values: np.ndarray, one: Whole, other: Whole, length: Whole, first_band: int, out: np.ndarray
) -> None:
    for index in range(len(out)):
        band, total = at(first_band + index), 0.0
        for step in range(length):
            gap = np.float64(values[at(one + step), band]) - values[at(other + step), band]
            total += abs(gap)
        out[index, 0] += length
        out[index, 1] += total
