"""The extremes and the first two moments of each region's positions, or of its values."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from wavecut.core.jit import at, kernel
from wavecut.core.runs import Runs


class Moments(NamedTuple):
    """Of sets of vectors, whose axis comes last.

    The sums are of offsets from `least`. That keeps them small, so a variance loses no digits to a
    large mean, and whole numbers have the same sums however they were split among tiles.
    """

    number: np.ndarray  #: of vectors; if it is 0, `least` is infinity and `greatest` its negative
    least: np.ndarray
    greatest: np.ndarray
    first: np.ndarray  #: the sum of the offsets
    second: np.ndarray  #: the sum of their outer products

    def about(self, origin: np.ndarray) -> Moments:
        """With the offsets taken from `origin`, which takes the place of `least`."""
        number = self.number[..., None]
        shift = np.subtract(self.least, origin, out=np.zeros(origin.shape), where=number > 0)
        first = self.first + number * shift
        second = self.second + _outer(shift, first) + _outer(self.first, shift)
        return Moments(self.number, origin, self.greatest, first, second)

    def mean(self) -> np.ndarray:
        number = self.number[..., None]
        return (self.least * number + self.first) / number

    def covariance(self) -> np.ndarray:
        number = self.number[..., None, None]
        return (self.second * number - _outer(self.first, self.first)) / number**2


def _outer(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return one[..., :, None] * other[..., None, :]


def position_moments(runs: Runs, corner: tuple[int, ...]) -> Moments:
    """Of the positions of labels 1, 2, 3..., in an image where the runs start at `corner`."""
    ndim, boxes = len(runs.shape), runs.boxes()
    origins = np.zeros((len(boxes), 3), np.int64)
    origins[:, -ndim:] = boxes[:, :ndim]
    first, second = np.zeros((len(boxes), 3)), np.zeros((len(boxes), 3, 3))
    _add_positions(runs.bounds, runs.rows, runs.labels, runs.shape[-2], origins, first, second)
    least, beyond = boxes[1:, :ndim], boxes[1:, ndim:]
    first, second = first[1:, -ndim:].copy(), second[1:, -ndim:, -ndim:].copy()
    return Moments(runs.sizes()[1:], least + corner, beyond + corner - 1, first, second)


@kernel
def _add_positions(
    bounds: np.ndarray,
    rows: np.ndarray,
    labels: np.ndarray,
    height: int,
    origins: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
) -> None:
    for row in range(len(rows) - 1):
        (z, y), row_start = divmod(row, height), np.int64(bounds[rows[row]])
        for run in range(rows[row], rows[row + 1]):
            label, length = at(labels[run]), float(np.int64(bounds[run + 1]) - bounds[run])
            x, origin = bounds[run] - row_start + (length - 1) / 2, origins[label]
            middle = float(z - origin[0]), float(y - origin[1]), x - origin[2]
            for one in range(3):
                first[label, one] += length * middle[one]
                for other in range(3):
                    second[label, one, other] += length * middle[one] * middle[other]
            second[label, 2, 2] += length * (length * length - 1) / 12  # About its own middle.


def value_moments(runs: Runs, values: np.ndarray, bands: range) -> Moments:
    """Of labels 1, 2, 3... in some bands of (pixels, bands) values. A value is a vector of one."""
    found = np.zeros((runs.highest + 1, len(bands), 5))
    found[...] = np.nan, np.inf, -np.inf, 0, 0
    _add_values(runs.bounds, runs.labels, values, bands.start, found)
    origin, least, greatest, first, second = np.moveaxis(found[1:, ..., None], 2, 0)
    number = runs.sizes()[1:, None].repeat(len(bands), axis=1)
    return Moments(number, origin, greatest, first, second[..., None]).about(least)


@kernel
def _add_values(
    bounds: np.ndarray, labels: np.ndarray, values: np.ndarray, first_band: int, out: np.ndarray
) -> None:
    """The least value is not yet known, so offsets are from each region's first value."""
    for run in range(len(labels)):
        for index in range(out.shape[1] if labels[run] else 0):
            row, band = out[at(labels[run]), index], at(first_band + index)
            origin = np.float64(values[bounds[run], band]) if np.isnan(row[0]) else row[0]
            least, greatest, first, second = row[1], row[2], 0.0, 0.0
            for pixel in range(bounds[run], bounds[run + 1]):
                value = np.float64(values[at(pixel), band])
                least = value if value < least else least
                greatest = value if value > greatest else greatest
                first += value - origin
                second += (value - origin) ** 2
            row[0], row[1], row[2] = origin, least, greatest
            row[3], row[4] = row[3] + first, row[4] + second
