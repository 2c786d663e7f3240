"""Polygons with their columns, as the writer of each format takes them."""

import sys
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from wavecut.core.arrays import is_instance, on_host
from wavecut.core.description import Description
from wavecut.vector.geometries import Placed
from wavecut.vector.tracing import Outlines

#: Each column is bool, int64, float64 with NaN where it is missing, or text as objects with None.
Columns = dict[str, np.ndarray]


class Layer(NamedTuple):
    parts: Iterable[tuple[Outlines, Columns]]  #: at least one, and all with the same columns
    crs: str | None  #: as WKT; empty on a map whose CRS is not known, and None in pixels


def crs_of(image: Description) -> str | None:
    """`Layer.crs` for an image's polygons."""
    place = image.georeference
    return (place.crs or "") if place and place.transform else None


def as_layer(labels: Placed, table: Mapping[str, ArrayLike] | None) -> Layer:
    """Check a table, and give each label its row."""
    ids = labels.ids.astype(np.int64)
    if (ids < 0).any():
        raise ValueError(f"a file of polygons holds labels below 2 ** 63, not {labels.ids.max()}")
    if not (table is None or hasattr(table, "items")) or is_instance(table, "pandas", "Series"):
        raise TypeError(f"table must map names to columns, and not be a {type(table).__name__}")
    given = [] if table is None else list(table.items())
    index: Any = getattr(table, "index", None)
    if "label" in getattr(
        index, "names", ()
    ):  # pandas; a column of that name comes later and wins.
        given.insert(0, ("label", index.get_level_values("label")))
    columns = {str(name): _column(name, values, len(ids)) for name, values in given}
    own = columns.pop("label", ids)
    if own.dtype == object or not np.array_equal(np.sort(own), ids):
        raise ValueError("the table's column 'label' must hold each non-zero label once")
    order = own.argsort()

    def rows_of(outlines: Outlines) -> Columns:
        places = labels.ids.searchsorted(outlines.ids)
        return {"label": ids[places]} | {
            name: all_[order[places]] for name, all_ in columns.items()
        }

    return Layer(((outlines, rows_of(outlines)) for outlines in labels.parts), crs_of(labels.image))


def _column(name: str, given: ArrayLike, count: int) -> np.ndarray:
    values = np.asanyarray(on_host(given))
    if values.shape != (count,):
        raise ValueError(
            f"column {name!r} must have a value for each of {count} labels, not shape {values.shape}"
        )
    if values.dtype.kind not in "buif":
        cells = _cells(values)
        known = [cell for cell in cells if cell is not None]
        if not (known and all(isinstance(cell, Real | np.bool_) for cell in known)):
            return np.array([None if cell is None else _text(cell) for cell in cells], object)
        values = np.array(cells, None if len(known) == count else np.float64)
    if values.dtype.kind == "f" or np.ma.is_masked(values) or int(values.max(initial=0)) >= 2**63:
        numbers = np.ma.filled(values.astype(np.float64), np.nan)
        return np.where(np.isfinite(numbers), numbers, np.nan)
    return np.asarray(values, bool if values.dtype == bool else np.int64)


def _cells(values: np.ndarray) -> list[object]:
    """Python's objects, with None for each way of saying that one is missing."""
    if values.dtype.kind in "Mm":
        values = np.ma.masked_where(np.isnat(values), values)
    pandas = sys.modules.get("pandas")
    na, nat = getattr(pandas, "NA", None), getattr(pandas, "NaT", None)
    cells = (values.astype(str) if values.dtype.kind in "SMm" else values).tolist()
    return [None if cell is na or cell is nat or _is_nan(cell) else cell for cell in cells]


def _is_nan(cell: object) -> bool:
    return isinstance(cell, float | np.floating) and bool(np.isnan(cell))


def _text(cell: object) -> str:
    """A file's name may hold bytes that are not UTF-8."""
    return str(cell).encode(errors="backslashreplace").decode()
