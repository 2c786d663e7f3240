"""The rows of `regions.csv`: which columns of the library's table a batch has, and their text."""

import dataclasses
import functools
import re
from collections.abc import Iterator, Sequence

import numpy as np

from wavecut.app.batch.settings import Settings
from wavecut.core.description import description_of
from wavecut.core.image import as_values
from wavecut.core.labels import as_labels
from wavecut.measure.columns import table_of
from wavecut.measure.groups import BASIC_GROUPS, totals_for
from wavecut.measure.totals import Table, Totals, measure

#: Some rows of the table: for each column, its cells with commas between.
Block = dict[str, str]
#: The columns that every table starts with. Records of 0.1.0 are read by them, so they never change.
PLANE = ("label", "area", "share", "min_y", "min_x", "max_y", "max_x", "centroid_y", "centroid_x")

_CELLS_IN_BLOCK = 600_000
#: The format of a cell that is not an integer, by the first of these that its column's name matches.
_FORMATS = {
    "share": "%.6g",
    "centroid_": "%.2f",
    "map_[xy]": "%.11g",
    "map_area|area_": "%.8g",
    "min_|max_": "%.10g",
    "": "%.7g",
}


def groups_of(settings: Settings) -> list[str]:
    return [*BASIC_GROUPS, *(settings.columns or ())]


def measure_photo(image: np.ndarray, labels: np.ndarray, settings: Settings) -> Table:
    """The table of an image in memory."""
    values, keys = as_values(image, image.ndim - 1), totals_for(groups_of(settings))
    totals = measure(values, as_labels(labels, values.shape), keys, description_of(image))
    return table_from(totals, image, values.shape, settings)


def table_from(totals: Totals, image: object, shape: tuple[int, ...], settings: Settings) -> Table:
    """`--spacing` takes the place of the file's own, so `area` is always in pixels."""
    description = description_of(image)
    if settings.spacing:
        description = dataclasses.replace(description, spacing=tuple(settings.spacing), unit=None)
    return table_of(totals, groups_of(settings), shape, description)


def blocks(table: Table) -> Iterator[Block]:
    """One `%` formats a whole column, which is several times as fast as a call for each cell."""
    formats = {name: _format_of(name, values.dtype.kind) for name, values in table.items()}
    rows = max(_CELLS_IN_BLOCK // len(table), 1)
    for start in range(0, len(table["label"]), rows):
        block = {}
        for name, values in table.items():
            cells = tuple(values[start : start + rows].tolist())
            block[name] = ",".join([formats[name]] * len(cells)) % cells
        yield block


@functools.lru_cache(maxsize=4096)
def _format_of(name: str, kind: str) -> str:
    if kind in "iu":
        return "%d"
    return next(text for start, text in _FORMATS.items() if re.match(start, name))


def header(tables: Sequence[Sequence[str]]) -> list[str]:
    """The columns of any of these tables, each before the one that follows it in its own."""
    names = list(PLANE)
    for columns in dict.fromkeys(map(tuple, tables)):
        place = len(names)
        for name in reversed(columns):
            if name not in names:
                names.insert(place, name)
            place = names.index(name)
    return names


def released_columns(ndim: int, bands: int, mapped: bool) -> list[str]:
    """The columns of a record from version 0.1.0, which does not name them."""
    depth = ["min_z", "max_z", "centroid_z"] * (ndim == 3)
    means = [f"mean_{band + 1}" for band in range(bands)]
    return [*PLANE, *depth, *means, *["map_x", "map_y", "map_area"] * mapped]


def released_block(groups: list[list[str]], columns: Sequence[str]) -> Block:
    """Version 0.1.0 stored groups of columns, as a text for each row with a comma before each cell."""
    rows = ("".join(row).split(",")[1:] for row in zip(*filter(None, groups), strict=True))
    return dict(zip(columns, map(",".join, zip(*rows, strict=True)), strict=True))
