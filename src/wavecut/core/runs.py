"""A label array as runs of equal labels along its rows, and all that is measured from those.

Runs are far fewer than pixels, so after one pass over the labels everything else is cheap.
Tables have a row for each label in `0..count`. Label 0 is no region, and borders on nothing.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from wavecut.core.contingency import Tally, tally
from wavecut.core.formulas import list_flagged, new_flags, pick
from wavecut.core.jit import Whole, at, formula, kernel, read_only
from wavecut.core.threads import share
from wavecut.core.union_find import joined

#: Each type that a kernel sees is one more compilation.
_SUMMED_AS_THEY_ARE = (np.uint8, np.uint16, np.float32, np.float64)
_STROKE = 32


class Runs(NamedTuple):
    """The runs of an image's or a volume's labels, in array order."""

    shape: tuple[int, ...]
    bounds: np.ndarray  #: the flat position where each run starts, then where the last one ends
    rows: np.ndarray  #: each row's first run, then the number of runs
    labels: np.ndarray  #: int32
    highest: int  #: no label is above it

    def relabelled(self, numbers: np.ndarray) -> Runs:
        """With each label replaced by its entry in the int32 `numbers`."""
        return self._replace(labels=numbers.take(self.labels), highest=int(numbers.max()))

    def paint(self, threads: int = 1) -> np.ndarray:
        """The label array, of the labels' type."""
        painted = np.empty((len(self.rows) - 1, self.shape[-1]), self.labels.dtype)
        count, width = painted.shape
        share(lambda rows: self._paint(rows.start, painted[rows]), count, width, threads)
        return painted.reshape(self.shape)

    def paint_rows(self, start: int, stop: int) -> np.ndarray:
        """`paint()[start:stop]` of an image, without painting it whole."""
        return self._paint(start, np.empty((stop - start, self.shape[-1]), np.int32))

    def _paint(self, start: int, out: np.ndarray) -> np.ndarray:
        first, last = self.rows[start], self.rows[start + len(out)]
        _paint(self.bounds[first : last + 1], self.labels[first:last], out.ravel())
        return out

    def sample(self, steps: tuple[int, ...]) -> np.ndarray:
        """`paint()[::down, ::across]` of an image, without painting it whole."""
        (down, across), width = steps, self.shape[1]
        kept = (np.arange(self.shape[0]) % down == 0).repeat(np.diff(self.rows))
        starts, lengths = self.bounds[:-1][kept] % width, np.diff(self.bounds)[kept]
        counts = (starts + lengths + across - 1) // across - (starts + across - 1) // across
        return self.labels[kept].repeat(counts).reshape(-1, -(-width // across))

    def label_at(self, points: np.ndarray) -> np.ndarray:
        """The labels at (N, ndim) points."""
        flat = np.ravel_multi_index(tuple(points.T), self.shape)
        return self.labels[np.searchsorted(self.bounds, flat, side="right") - 1]

    def sizes(self) -> np.ndarray:
        """Each label's number of pixels."""
        sizes = np.zeros(self.highest + 1, np.int64)
        _sizes(self.bounds, self.labels, sizes)
        return sizes

    def centroids(self) -> np.ndarray:
        """Each label's mean position, in array order."""
        centroids = np.zeros((self.highest + 1, 4))
        _centroids(self.bounds, self.rows, self.labels, self.shape[-2], centroids)
        return centroids[:, -len(self.shape) :]

    def boxes(self) -> np.ndarray:
        """Each label's least position along each axis, then one past its greatest."""
        boxes = np.zeros((self.highest + 1, 2, 3), np.int64)
        boxes[:, 0] = max(self.shape)
        _boxes(self.bounds, self.rows, self.labels, self.shape[-2], boxes)
        return boxes[:, :, -len(self.shape) :].reshape(len(boxes), -1)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Each label's sum of `values`, which have the labels' shape and a last axis of bands."""
        sums = np.zeros((self.highest + 1, values.shape[-1]))
        _sums(self.bounds, self.labels, summable(values), sums)
        return sums

    def means(self, values: np.ndarray) -> np.ndarray:
        """Each label's mean of `values`; 0 for a label with no pixel."""
        return self.sums(values) / np.maximum(self.sizes(), 1)[:, None]

    def contacts(self, alike: bool) -> np.ndarray:
        """Rows of two runs of one label if `alike`, or else of two labels, and the sides they share."""
        contacts = np.empty((len(self.labels) * (2 * len(self.shape) - 1) + 1, 3), np.int32)
        return contacts[: _contacts(*self[1:4], self.shape[-2], alike, contacts)]

    def borders(self) -> Tally:
        """The pairs of labels that touch, lower first, and how many pixel sides they share."""
        return tally(self.contacts(alike=False))

    def perimeters(self) -> np.ndarray:
        """How many sides of each label's pixels face another label or the frame."""
        shifted = self._replace(labels=self.labels + 1)  # So that label 0 is measured too.
        sides = np.zeros(self.highest + 1, np.int64)
        _perimeters(self.bounds, self.labels, len(self.shape), shifted.contacts(alike=True), sides)
        return sides

    def pieces(self) -> Runs:
        """With a label of its own for each connected piece, counting from 1 in array order."""
        sets = joined(len(self.labels), self.contacts(alike=True))
        return self._replace(
            labels=sets, highest=_skip_zeros(self.labels, sets, np.zeros_like(sets))
        )


def summable(values: np.ndarray) -> np.ndarray:
    """An image's values as kernels take them: a row for each pixel, in one of a few types."""
    if values.dtype not in _SUMMED_AS_THEY_ARE:
        values = values.astype(np.float32 if values.itemsize <= 2 else np.float64, order="C")
    return read_only(values.reshape(-1, values.shape[-1]))


def runs_of(labels: np.ndarray, highest: int) -> Runs:
    """The runs of integer labels in `0..highest`, or of a boolean mask."""
    bounds, rows, values = split_into_runs(labels)
    return Runs(labels.shape, bounds, rows, values.astype(np.int32, copy=False), highest)


def split_into_runs(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`Runs.bounds`, `Runs.rows`, and each run's label in its own type."""
    rows = read_only(labels).reshape(-1, labels.shape[-1])
    bounds, firsts = np.empty(labels.size + 1, np.uint32), np.empty(len(rows) + 1, np.uint32)
    found = _find_runs(rows.view(f"u{rows.itemsize}"), new_flags(rows.shape[1]), bounds, firsts)
    return bounds[: found + 1].copy(), firsts, rows.ravel().take(bounds[:found])


def overlaps(one: Runs, other: Runs, skipped: int = -1) -> Tally:
    """The pairs of labels that share pixels in two arrays of one shape, and how many.

    Where `other` has the label `skipped`, pixels do not count, and take no time.
    """
    entries = np.empty((len(one.labels) + len(other.labels), 3), np.int32)
    latest = np.full(one.highest + 1, -1)
    found = _overlay(one.bounds, one.labels, other.bounds, other.labels, skipped, latest, entries)
    return tally(entries[:found], one.highest + 1, other.highest + 1)


@kernel
def _find_runs(labels: np.ndarray, starts: np.ndarray, bounds: np.ndarray, rows: np.ndarray) -> int:
    found, width = 0, labels.shape[1]
    starts[0] = 1
    for row in range(len(labels)):
        for x in range(width - 1):
            starts[x + 1] = labels[row, x] != labels[row, x + 1]
        rows[row] = found
        found = list_flagged(starts, row * width, bounds, found)
    rows[len(labels)], bounds[at(found)] = found, labels.size
    return found


@kernel
def _skip_zeros(labels: np.ndarray, sets: np.ndarray, numbers: np.ndarray) -> int:
    """Count the sets of runs from 1, and give 0 to those of label 0. Return the count."""
    count = 0
    for run in range(len(sets)):
        own = at(sets[run])
        is_new = (numbers[own] == 0) & (labels[run] != 0)
        count += is_new
        sets[run] = numbers[own] = pick(is_new, count, numbers[own])
    return count


@kernel
def _paint(bounds: np.ndarray, labels: np.ndarray, out: np.ndarray) -> None:
    """Whole strokes need no test of a run's end; the next run paints over what is too much."""
    for run in range(len(labels)):
        label, start = labels[run], np.int64(bounds[run]) - bounds[0]
        stop = np.int64(bounds[run + 1]) - bounds[0]
        while start < stop and start + _STROKE <= out.size:
            for pixel in range(_STROKE):
                out[at(start + pixel)] = label
            start += _STROKE
        for pixel in range(start, stop):
            out[at(pixel)] = label


@kernel
def _sizes(bounds: np.ndarray, labels: np.ndarray, out: np.ndarray) -> None:
    for run in range(len(labels)):
        out[at(labels[run])] += np.int64(bounds[run + 1]) - bounds[run]


@kernel
def _centroids(
    bounds: np.ndarray, rows: np.ndarray, labels: np.ndarray, height: int, out: np.ndarray
) -> None:
    for row in range(len(rows) - 1):
        (z, y), origin = divmod(row, height), np.int64(bounds[rows[row]])
        for run in range(rows[row], rows[row + 1]):
            start, stop, total = (
                bounds[run] - origin,
                bounds[run + 1] - origin,
                out[at(labels[run])],
            )
            for column, value in enumerate((1.0, float(z), float(y), (start + stop - 1) / 2)):
                total[column] += (stop - start) * value
    for label in range(len(out)):
        for column in range(1, 4):
            out[label, column] /= max(out[label, 0], 1.0)


@kernel
def _boxes(
    bounds: np.ndarray, rows: np.ndarray, labels: np.ndarray, height: int, out: np.ndarray
) -> None:
    for row in range(len(rows) - 1):
        (z, y), origin = divmod(row, height), np.int64(bounds[rows[row]])
        for run in range(rows[row], rows[row + 1]):
            box = out[at(labels[run])]
            least, past = (z, y, bounds[run] - origin), (z + 1, y + 1, bounds[run + 1] - origin)
            for axis in range(3):
                box[0, axis], box[1, axis] = (
                    min(box[0, axis], least[axis]),
                    max(box[1, axis], past[axis]),
                )


@kernel
def _sums(bounds: np.ndarray, labels: np.ndarray, values: np.ndarray, out: np.ndarray) -> None:
    bands = values.shape[1]
    for run in range(len(labels)):
        total = out[at(labels[run])]
        if bands == 3:  # A photo's three sums stay in registers.
            first = second = third = 0.0
            for pixel in range(bounds[run], bounds[run + 1]):
                first += values[at(pixel), 0]
                second += values[at(pixel), 1]
                third += values[at(pixel), 2]
            total[0], total[1], total[2] = total[0] + first, total[1] + second, total[2] + third
        else:
            for pixel in range(bounds[run], bounds[run + 1]):
                for band in range(bands):
                    total[band] += values[at(pixel), band]


@kernel
def _perimeters(
    bounds: np.ndarray, labels: np.ndarray, ndim: int, contacts: np.ndarray, out: np.ndarray
) -> None:
    """A run has two ends, and its pixels two sides on each other axis, less those of `contacts`."""
    for run in range(len(labels)):
        out[at(labels[run])] += 2 + 2 * (ndim - 1) * (np.int64(bounds[run + 1]) - bounds[run])
    for index in range(len(contacts)):
        out[at(labels[at(contacts[index, 0])])] -= 2 * contacts[index, 2]


@formula
def _note(
    labels: np.ndarray, one: Whole, other: Whole, length: Whole, alike: bool, entry: np.ndarray
) -> bool:
    """Write a contact between two runs, and say whether it is of the kind that is wanted."""
    low = min(labels[at(one)], labels[at(other)])
    high = max(labels[at(one)], labels[at(other)])
    entry[0], entry[1], entry[2] = one if alike else low, other if alike else high, length
    return (low != 0) & ((low == high) == alike)


@kernel
def _contacts(
    bounds: np.ndarray,
    rows: np.ndarray,
    labels: np.ndarray,
    height: int,
    alike: bool,
    out: np.ndarray,
) -> int:
    """List the touching runs of one label if `alike`, or else the labels of the other contacts."""
    found, count = 0, len(rows) - 1
    for row in range(count):
        for run in range(rows[row], rows[row + 1] - 1):
            found += _note(labels, run, run + 1, 1, alike, out[at(found)])
        for beside in (row + 1 if (row + 1) % height else count, row + height):
            if beside >= count:
                continue
            one, other = np.int64(rows[row]), np.int64(rows[beside])
            start = np.int64(bounds[one])
            shift = bounds[other] - start
            while one < rows[row + 1]:
                ends = np.int64(bounds[at(one + 1)]), bounds[at(other + 1)] - shift
                stop = min(ends[0], ends[1])
                found += _note(labels, one, other, stop - start, alike, out[at(found)])
                one, other, start = one + (ends[0] == stop), other + (ends[1] == stop), stop
    return found


@kernel
def _overlay(
    bounds: np.ndarray,
    labels: np.ndarray,
    other_bounds: np.ndarray,
    other_labels: np.ndarray,
    skipped: int,
    latest: np.ndarray,
    out: np.ndarray,
) -> int:
    """List the overlaps of runs. Most repeat their label's `latest` entry, and only add to it."""
    found = run = 0
    for other in range(len(other_labels)):
        partner, start, end = other_labels[other], other_bounds[other], other_bounds[other + 1]
        if partner == skipped:
            continue
        while bounds[at(run + 1)] <= start:
            run += 1
        while start < end:
            label, stop = labels[at(run)], min(end, bounds[at(run + 1)])
            entry = latest[at(label)]
            if entry < 0 or out[at(entry), 1] != partner:
                entry = latest[at(label)] = found
                out[found, 0], out[found, 1], out[found, 2] = label, partner, 0
                found += 1
            out[at(entry), 2] += stop - start
            start, run = stop, run + (bounds[at(run + 1)] == stop)
    return found
