"""The columns of `regions.csv`: what they measure, how they add up across tiles, and their text."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

import wavecut
from wavecut.core.description import Description
from wavecut.core.runs import split_into_runs

#: Some rows of the table: for each column, its cells with commas between.
Block = dict[str, str]
#: The columns that every table has.
PLANE = ("label", "area", "share", "min_y", "min_x", "max_y", "max_x", "centroid_y", "centroid_x")

_ROWS_IN_BLOCK = 50_000


class Column(NamedTuple):
    values: np.ndarray  #: one for each region
    pattern: str  #: the format of a cell
    combine: np.ufunc | None = None  #: joins a region's values in two tiles; None for a mean


Table = dict[str, Column]


def measure(
    image: np.ndarray,
    labels: np.ndarray,
    shape: Sequence[int],
    description: Description,
    corner: Sequence[int] = (0,),
) -> Table:
    """Every column, in order, for the part at `corner` of an image of `shape`. Add new ones here."""
    graph = wavecut.region_graph(image, labels, channel_axis=image.ndim - 1)
    least, beyond = np.hsplit(graph.boxes, 2)
    least, greatest, centroids = least + corner, beyond + corner - 1, graph.centroids + corner
    table = {
        "label": Column(graph.ids, "%d", np.maximum),
        "area": Column(graph.areas, "%d", np.add),
        "share": Column(graph.areas / math.prod(shape), "%.6g", np.add),
        "min_y": Column(least[:, -2], "%d", np.minimum),
        "min_x": Column(least[:, -1], "%d", np.minimum),
        "max_y": Column(greatest[:, -2], "%d", np.maximum),
        "max_x": Column(greatest[:, -1], "%d", np.maximum),
        "centroid_y": Column(centroids[:, -2], "%.2f"),
        "centroid_x": Column(centroids[:, -1], "%.2f"),
    }
    if len(shape) == 3:
        table["min_z"] = Column(least[:, 0], "%d", np.minimum)
        table["max_z"] = Column(greatest[:, 0], "%d", np.maximum)
        table["centroid_z"] = Column(centroids[:, 0], "%.2f")
    for band, means in enumerate(graph.means.T, 1):
        table[f"mean_{band}"] = Column(means, "%.7g")
    if (positions := description.map_positions(centroids)) is not None:
        table["map_x"], table["map_y"] = (Column(each, "%.11g") for each in positions.T)
    if (sizes := _physical_sizes(labels, graph, description, corner)) is not None:
        if positions is not None:
            table["map_area"] = Column(sizes, "%.8g", np.add)
        if description.size_unit:
            table[f"area_{description.size_unit}"] = Column(sizes, "%.8g", np.add)
    return table


def _physical_sizes(
    labels: np.ndarray, graph: wavecut.RegionGraph, description: Description, corner: Sequence[int]
) -> np.ndarray | None:
    """On a map in degrees, a pixel's area changes with its row, so it is summed by runs."""
    sizes = description.pixel_sizes(
        np.vstack([np.zeros(labels.ndim), np.diag(labels.shape) / 3]) + corner
    )
    if sizes is None or not np.ptp(sizes):
        return None if sizes is None else graph.areas * sizes[0]
    bounds, _, values = split_into_runs(labels)
    lengths, (rows, columns) = np.diff(bounds), np.divmod(bounds[:-1], labels.shape[1])
    middles = np.column_stack([rows, columns + (lengths - 1) / 2]) + corner
    by_run = description.pixel_sizes(middles) * lengths
    return np.bincount(
        graph.ids.searchsorted(values[values > 0]), by_run[values > 0], len(graph.ids)
    )


def add_tile(whole: Table, tile: Table, count: int) -> None:
    """Add to the table of labels `1..count`, which is empty before the first tile."""
    for name in [name for name in tile if name not in whole]:
        whole[name] = tile[name]._replace(values=np.zeros(count, tile[name].values.dtype))
    rows = tile["label"].values.astype(np.int64) - 1
    seen, areas = whole["area"].values[rows], tile["area"].values
    for name, (values, _, combine) in tile.items():
        old = whole[name].values[rows]
        new = combine(old, values) if combine else old + (values - old) * (areas / (seen + areas))
        whole[name].values[rows] = np.where(seen, new, values)


def blocks(table: Table) -> Iterator[Block]:
    """One `%` formats a whole column, which is several times as fast as a call for each cell."""
    for start in range(0, len(table["label"].values), _ROWS_IN_BLOCK):
        block = {}
        for name, (values, pattern, _) in table.items():
            cells = tuple(values[start : start + _ROWS_IN_BLOCK].tolist())
            block[name] = ",".join([pattern] * len(cells)) % cells
        yield block


def header(tables: Sequence[Sequence[str]]) -> list[str]:
    """The columns of any of these tables, each before the one that follows it in its own."""
    names = list(PLANE)
    for columns in tables:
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
