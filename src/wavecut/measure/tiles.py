"""Adding up the totals of an image's tiles, which are measured with no overlap.

Borders, outlines and differences look at a pixel's neighbours, so each tile gets them wrong at its
rim. What two tiles miss is the totals of their two rims side by side, less those of each rim alone.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple, cast

import numpy as np

from wavecut.core.description import Description
from wavecut.core.image import Values
from wavecut.core.labels import as_labels, label_array
from wavecut.measure.moments import Moments
from wavecut.measure.outline import REACH
from wavecut.measure.totals import Borders, Totals, measure

#: It holds the pixels that reach a seam, and all that those reach.
_RIM = 2 * REACH
_FIRST, _LAST = slice(_RIM), slice(-_RIM, None)
_OF_NEIGHBOURS = {"borders", "outline", "differences"}


class _Strip(NamedTuple):
    """Some rows or columns of an image."""

    labels: np.ndarray
    values: np.ndarray  #: NaN where there is none

    def part(self, axis: int, span: slice) -> _Strip:
        return _Strip(*(each[(slice(None),) * axis + (span,)] for each in self))


def _joined(strips: Iterable[_Strip], axis: int) -> _Strip:
    return _Strip(*(np.concatenate(each, axis) for each in zip(*strips, strict=True)))


class MeasuredTile(NamedTuple):
    """What one tile adds."""

    totals: Totals
    corner: tuple[int, int]
    rims: list[_Strip]  #: top, bottom, left and right; none if no total needs them


def measure_tile(
    image: Values,
    labels: np.ndarray,
    keys: Collection[str],
    description: Description,
    corner: tuple[int, int],
) -> MeasuredTile:
    """This may run wherever the tile is."""
    labels, present = label_array(labels, image.shape), image.present()
    bands = slice(None if "differences" in keys else 0)

    def rim(*place: slice) -> _Strip:
        values = image.values[place][..., bands].astype(np.float64)
        if present is not None:
            values = np.where(present[place][..., bands], values, np.nan)
        return _Strip(labels[place].copy(), values)

    places = [(_FIRST,), (_LAST,), (slice(None), _FIRST), (slice(None), _LAST)]
    rims = [rim(*place) for place in places] if _OF_NEIGHBOURS & {*keys} else []
    return MeasuredTile(measure(image, as_labels(labels), keys, description, corner), corner, rims)


class Gatherer:
    """Give it the tiles of a grid, row by row, and then take their `totals`."""

    def __init__(self, keys: Collection[str]) -> None:
        self._at_seams = _OF_NEIGHBOURS & {*keys}
        self._parts: list[Totals] = []
        self._rows = self._distinct = 0
        self._tops: list[_Strip] = []
        self._bottoms: list[_Strip] = []
        #: For each axis, the last rows or columns of what the next tile or row of tiles follows.
        self._before: list[_Strip | None] = [None, None]

    def add(self, tile: MeasuredTile) -> None:
        self._keep(tile.totals)
        if tile.rims:
            top, bottom, left, right = tile.rims
            if tile.corner[1] == 0:
                self._end_row()
            self._join(1, left, right)
            self._tops.append(top)
            self._bottoms.append(bottom)

    def totals(self) -> Totals:
        self._end_row()
        return _added(self._parts)

    def _end_row(self) -> None:
        if self._tops:
            self._join(0, _joined(self._tops, 1), _joined(self._bottoms, 1))
        self._tops, self._bottoms, self._before[1] = [], [], None

    def _join(self, axis: int, first: _Strip, last: _Strip) -> None:
        """Correct the seam before a tile or a row of tiles, which has these two rims."""
        if (before := self._before[axis]) is not None:
            both = _joined([before, first], axis)
            for strip, sign in ((both, 1), (before, -1), (first, -1)):
                self._keep(self._measure(strip, sign))
            if first.labels.shape[axis] < _RIM:
                last = both.part(axis, _LAST)
        self._before[axis] = last

    def _measure(self, strip: _Strip, sign: int) -> Totals:
        image = Values(strip.values, None, np.isnan(strip.values))
        totals = measure(image, as_labels(strip.labels), self._at_seams, Description())
        for key, value in _items(totals).items():
            amounts = value.lengths if key == "borders" else value
            amounts *= 1 if key == "ids" else sign
        return totals

    def _keep(self, part: Totals) -> None:
        """Parts are added up early only if their labels repeat so much that it spares memory."""
        self._parts.append(part)
        self._rows += len(part["ids"])
        if self._rows > 2 * self._distinct:
            self._distinct = len(_all_ids(self._parts))
            if self._rows > 1.5 * self._distinct:
                self._parts, self._rows = [_added(self._parts)], self._distinct


def _items(totals: Totals) -> dict[str, Any]:
    return cast(dict[str, Any], totals)


def _all_ids(parts: list[Totals]) -> np.ndarray:
    """As uint64, since a mix of types would become floats."""
    ids = np.concatenate([part["ids"] for part in parts], dtype=np.uint64, casting="unsafe")
    ids.sort()  # `np.unique` hashes, which is many times slower on labels that are nearly in order.
    return ids[np.diff(ids, prepend=np.uint64(0)) != 0]


def _added(parts: list[Totals]) -> Totals:
    """The totals of several parts, which are emptied to spare memory. The first has every key."""
    ids = _all_ids(parts)
    rows = [ids.searchsorted(part.pop("ids").astype(np.uint64)) for part in parts]
    whole = Totals(ids=ids if ids.max(initial=0) >= 2**63 else ids.astype(np.int64))
    for key, kind in [(key, type(value)) for key, value in parts[0].items()]:
        add: Any = {Moments: _added_moments, Borders: _added_borders}.get(kind, _reduced)
        shares = zip(rows, parts, strict=True)
        found = [(own, _items(part).pop(key)) for own, part in shares if key in part]
        _items(whole)[key] = add(found, len(ids))
    return whole


def _reduced(
    parts: list[tuple[np.ndarray, np.ndarray]], count: int, join: np.ufunc = np.add
) -> np.ndarray:
    """Join arrays, each of which comes with its distinct rows in the whole."""
    whole = np.zeros((count, *parts[0][1].shape[1:]), parts[0][1].dtype)
    if join.identity is None:
        for rows, values in parts:
            whole[rows] = values
    for rows, values in parts:
        whole[rows] = join(whole[rows], values)
    return whole


def _added_moments(parts: list[tuple[np.ndarray, Moments]], count: int) -> Moments:
    number = _reduced([(rows, part.number) for rows, part in parts], count)
    least = _reduced([(rows, part.least) for rows, part in parts], count, np.minimum)
    greatest = _reduced([(rows, part.greatest) for rows, part in parts], count, np.maximum)
    first, second = np.zeros(least.shape), np.zeros((*least.shape, least.shape[-1]))
    for rows, part in parts:
        moved = part.about(least[rows])
        first[rows] += moved.first
        second[rows] += moved.second
    return Moments(number, least, greatest, first, second)


def _added_borders(parts: list[tuple[np.ndarray, Borders]], count: int) -> Borders:
    keys = np.concatenate([rows[part.edges] @ (count, 1) for rows, part in parts])
    keys, which = np.unique(keys, return_inverse=True)
    lengths = np.bincount(which, np.concatenate([part.lengths for _, part in parts]))
    return Borders(np.column_stack(divmod(keys, max(count, 1))), lengths.astype(np.int64))
