"""The table: which columns each group has, and their names and order."""

import dataclasses
from collections.abc import Iterable

import numpy as np

from wavecut.core.description import Description
from wavecut.measure.context import context_columns
from wavecut.measure.groups import with_parts
from wavecut.measure.quantiles import QUANTILES
from wavecut.measure.shape import physical_columns, position_columns, shape_columns
from wavecut.measure.totals import Table, Totals, means_of

#: These have no context: with it, classes from marks were worse on aerial views and on nuclei.
_SPREADS = ("std", "min", "max")


@np.errstate(all="ignore")
def table_of(
    totals: Totals,
    groups: Iterable[str],
    shape: tuple[int, ...],
    description: Description,
    spacing: np.ndarray | None = None,
) -> Table:
    """The columns of these groups, from the totals of an image of `shape`."""
    if spacing is not None:
        description = dataclasses.replace(description, spacing=None)
    groups, table = with_parts(groups), {"label": totals["ids"]}
    statistics = _statistics(totals, groups)
    names = band_names(
        description.band_names, max((s.shape[1] for s in statistics.values()), default=0)
    )

    def by_band(keys: Iterable[str]) -> Table:
        return {
            f"{key}_{name}": statistics[key][:, band]
            for key in keys
            for band, name in enumerate(names)
        }

    if "position" in groups:
        table |= position_columns(totals["position"], shape, spacing)
    if "means" in groups:
        table |= {f"mean_{band}": means for band, means in enumerate(statistics["mean"].T, 1)}
    if "position" in groups:
        table |= physical_columns(totals, description)
    shapes = shape_columns(totals, description, spacing) if "shape" in groups else {}
    table |= by_band(statistics) | shapes
    if "context" in groups:
        sizes = {"area": table["area"]} if shapes else {}
        sizes |= {name: column for name, column in shapes.items() if name != "orientation"}
        averaged = by_band(key for key in statistics if key not in _SPREADS)
        table |= context_columns(averaged | sizes, totals["borders"])
    return table


def _statistics(totals: Totals, groups: set[str]) -> dict[str, np.ndarray]:
    """Each as an array of (regions, bands), with NaN where a region has no value in a band."""
    found = {"mean": means_of(totals)} if "means" in groups else {}
    if "intensity" in groups:
        values, means = totals["values"], found["mean"]
        found["std"] = np.sqrt(values.covariance()[..., 0, 0].clip(0))
        found["min"] = np.where(values.number, values.least[..., 0], np.nan)
        found["max"] = np.where(values.number, values.greatest[..., 0], np.nan)
        if (bands := means.shape[1]) > 1:
            whole = np.abs(means).sum(axis=1, keepdims=True)
            found["ratio"] = np.where(whole == 0, 1 / bands, means / whole)
    if "quantiles" in groups:
        found |= zip(QUANTILES, np.moveaxis(totals["quantiles"], -1, 0), strict=True)
    if "texture" in groups:
        pairs, total = np.moveaxis(totals["differences"], -1, 0)
        pairs = np.where(totals["counts"], np.maximum(pairs, 1), np.nan)
        found["dissimilarity"] = total / pairs
    return found


def band_names(given: tuple[str, ...], bands: int) -> list[str]:
    """What ends each band's columns: its name in the file, or else its number.

    If a name could be taken for another band's, or for an axis, the numbers stand before the names.
    """
    numbers = [str(band + 1) for band in range(bands)]
    if len(given) != bands:
        return numbers
    names = [name or number for name, number in zip(given, numbers, strict=True)]
    others = [
        name.casefold() for name, number in zip(names, numbers, strict=True) if name != number
    ]
    if len({*others, *numbers, *"xyz"}) == len(others) + bands + 3:
        return names
    return [
        f"{number}_{name}" if name else number for name, number in zip(given, numbers, strict=True)
    ]
