"""What is summed over each region's pixels. Every column is computed from these totals."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple, TypedDict, TypeVar

import numpy as np

from wavecut.core.description import Description
from wavecut.core.image import Values
from wavecut.core.labels import Labels
from wavecut.core.runs import Runs, runs_of, summable
from wavecut.measure.moments import Moments, position_moments, value_moments
from wavecut.measure.outline import outline_counts
from wavecut.measure.quantiles import quantiles
from wavecut.measure.texture import differences

#: A column for each name, with a row for each region.
Table = dict[str, np.ndarray]
Found = TypeVar("Found")


class Borders(NamedTuple):
    """The pairs of regions that touch."""

    edges: np.ndarray  #: (E, 2) row numbers: lower first, each pair once, sorted
    lengths: np.ndarray  #: the pixel sides that each pair shares


class Totals(TypedDict, total=False):
    """Arrays have a row for each region. Only those that were asked for are there."""

    ids: np.ndarray  #: the labels, ascending
    sums: np.ndarray  #: of each band's values
    counts: np.ndarray  #: of each band's values; they come with `sums`
    areas: np.ndarray  #: in pixels; they come with `sums` too
    borders: Borders
    position: Moments
    ground_areas: np.ndarray  #: they come with `position` on a map in degrees
    values: Moments
    outline: np.ndarray
    differences: np.ndarray
    quantiles: np.ndarray


def measure(
    image: Values,
    labels: Labels,
    keys: Collection[str],
    description: Description,
    corner: tuple[int, ...] = (0,),
) -> Totals:
    """The totals with these keys, of an image or of the tile of one that starts at `corner`."""
    runs = labels.runs
    totals = Totals(ids=labels.ids)
    if "sums" in keys:
        totals["areas"] = runs.sizes()[1:]
        totals["sums"], totals["counts"] = _sums(image, runs, totals["areas"])
    if "borders" in keys:
        pairs, lengths = runs.borders()
        order = np.argsort(pairs[:, 0].astype(np.int64) << 32 | pairs[:, 1])
        edges = pairs.take(order, axis=0).astype(np.int64) - 1
        totals["borders"] = Borders(edges, lengths[order].astype(np.int64))
    if "position" in keys:
        totals["position"] = position_moments(runs, corner)
        if description.is_geographic:
            totals["ground_areas"] = _ground_areas(runs, description, corner)
    if "outline" in keys:
        totals["outline"] = outline_counts(runs)
    if "values" in keys:
        parts = zip(*_by_bands(value_moments, image, runs), strict=True)
        totals["values"] = Moments(*(np.concatenate(each, axis=1) for each in parts))
    if "differences" in keys:
        totals["differences"] = np.concatenate([*_by_bands(differences, image, runs)], axis=1)
    if "quantiles" in keys:
        totals["quantiles"] = np.concatenate([*_by_bands(quantiles, image, runs)], axis=1)
    return totals


def means_of(totals: Totals) -> np.ndarray:
    """NaN where a region has no value in a band."""
    with np.errstate(invalid="ignore"):
        return totals["sums"] / totals["counts"]


def _ground_areas(runs: Runs, description: Description, corner: tuple[int, ...]) -> np.ndarray:
    """A pixel's area changes with its latitude, so it is summed by runs."""
    lengths, (rows, columns) = np.diff(runs.bounds), np.divmod(runs.bounds[:-1], runs.shape[-1])
    middles = np.column_stack([rows % runs.shape[-2], columns + (lengths - 1) / 2]) + corner
    return np.bincount(runs.labels, description.pixel_sizes(middles) * lengths)[1:]


def _within(runs: Runs, shown: np.ndarray | None) -> Runs:
    return runs if shown is None else runs_of(runs.paint() * shown, runs.highest)


def _sums(image: Values, runs: Runs, areas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    seen, values = _within(runs, image.valid), image.values
    counts = (areas if seen is runs else seen.sizes()[1:])[:, None].repeat(values.shape[-1], axis=1)
    if image.missing is not None:
        values = np.where(image.missing, 0, values)
        counts -= seen.sums(image.missing.view(np.uint8))[1:].astype(np.int64)
    return seen.sums(values)[1:], counts


def _by_bands(
    function: Callable[[Runs, np.ndarray, range], Found], image: Values, runs: Runs
) -> Iterator[Found]:
    """Measure all the bands at once, or one by one if they have values at different pixels."""
    seen, bands = _within(runs, image.valid), image.values.shape[-1]
    values = summable(image.values)
    if image.missing is None:
        yield function(seen, values, range(bands))
        return
    for band in range(bands):
        holes = image.missing[..., band]
        own = _within(seen, ~holes if holes.any() else None)
        yield function(own, values, range(band, band + 1))
