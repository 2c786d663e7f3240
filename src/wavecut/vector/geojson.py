"""Writing GeoJSON, a feature a line."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from wavecut.core.atomic import replacing
from wavecut.vector.layer import Columns, Layer
from wavecut.vector.tracing import Outlines

_UNKNOWN_CRS = 'LOCAL_CS["unknown",UNIT["unknown",1]]'
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def write_geojson(path: Path, layer: Layer) -> None:
    with replacing(path) as unfinished, unfinished.open("w", encoding="ascii", newline="") as file:
        head = {"type": "FeatureCollection", **_crs_member(layer.crs)}
        file.write(f'{_encode(head).removesuffix("}")},"features":[')
        separator = "\n"
        for outlines, columns in layer.parts:
            rows = _rows(columns) if layer.crs is not None else _rows_for_qupath(columns)
            for geometry, row in zip(_geometries(outlines), rows, strict=True):
                feature = f'{{"type":"Feature","properties":{_encode(row)},"geometry":{geometry}}}'
                file.write(separator + feature)
                separator = ",\n"
        file.write("\n]}\n")


def _geometries(outlines: Outlines) -> Iterator[str]:
    """Turning numbers into text is most of the work, so each distinct one is turned once."""
    columns = []
    for numbers, form in zip(outlines.points.T, ("[{}", ",{}]"), strict=True):
        distinct, which = np.unique(numbers, return_inverse=True)
        columns.append(np.array([*map(form.format, distinct.tolist())], object).take(which))
    rings = list(map(",".join, outlines.along_rings(columns[0] + columns[1])))
    for pieces in outlines.nested(rings):
        text = "]],[[".join(map("],[".join, pieces))
        if len(pieces) == 1:
            yield f'{{"type":"Polygon","coordinates":[[{text}]]}}'
        else:
            yield f'{{"type":"MultiPolygon","coordinates":[[[{text}]]]}}'


def _crs_member(wkt: str | None) -> dict[str, object]:
    """RFC 7946 knows only WGS 84, and has no such member. GDAL reads it, as specified in 2008."""
    if wkt is None:
        return {}
    from rasterio.crs import CRS

    name = wkt or _UNKNOWN_CRS
    crs = CRS.from_wkt(name)
    # rasterio also names a code that is merely alike.
    if (code := crs.to_authority()) and CRS.from_authority(*code) == crs:
        if code in (("EPSG", "4326"), ("OGC", "CRS84")):
            return {}
        name = "urn:ogc:def:crs:{}::{}".format(*code)
    return {"crs": {"type": "name", "properties": {"name": name}}}


def _rows(columns: Columns) -> Iterator[dict[str, object]]:
    cells = (
        np.ma.masked_invalid(values) if values.dtype.kind == "f" else values
        for values in columns.values()
    )
    for row in zip(*(values.tolist() for values in cells), strict=True):
        yield dict(zip(columns, row, strict=True))


def _rows_for_qupath(columns: Columns) -> Iterator[dict[str, object]]:
    """QuPath takes numbers only from `measurements`, and fails on a null there or in `name`."""
    numbers = [name for name, values in columns.items() if values.dtype.kind in "if"]
    for row in _rows(columns):
        known = {name: cell for name, cell in row.items() if cell is not None}
        known.setdefault("measurements", {name: known[name] for name in numbers if name in known})
        yield known
