"""`write_polygons`, and its choice of a format."""

import functools
import os
from collections.abc import Callable, Mapping
from pathlib import Path

from numpy.typing import ArrayLike

from wavecut.io.labels import Like
from wavecut.vector.geojson import write_geojson
from wavecut.vector.geometries import placed
from wavecut.vector.layer import Layer, as_layer
from wavecut.vector.strips import LabelsLike


def write_polygons(
    path: str | os.PathLike[str],
    labels: LabelsLike,
    *,
    like: Like = None,
    table: Mapping[str, ArrayLike] | None = None,
    simplify: float = 0,
    layer: str | None = None,
) -> None:
    """Write a polygon for each label, with its row of a table. The file is whole or untouched.

    Parameters
    ----------
    path : str or path
        A `.geojson` or `.json` file; or with the `geo` extra, a `.gpkg` or `.shp`.
    labels : array-like, TiledLabels or LargeImage
        As for `polygons`. Lazy labels are written as they are traced, from the top down.
    like : path, array, LargeImage, xarray.DataArray or rasterio dataset, optional
        As for `polygons`. It also gives the file its CRS.
    table : dict or pandas.DataFrame, optional
        Columns of numbers or text, with a row for each non-zero label. The rows are in ascending
        order of label, unless a column or the index is named `label`. The file always has that column.
    simplify : float
        As for `polygons`.
    layer : str, optional
        The layer to add to a GeoPackage, or to replace there; by default the file's name without
        its suffix. All else in the file stays.

    Examples
    --------
    >>> import json, pathlib, wavecut
    >>> wavecut.write_polygons("fields.geojson", [[1, 1, 2]], table={"crop": ["rye", "oats"]})
    >>> features = json.loads(pathlib.Path("fields.geojson").read_text())["features"]
    >>> [feature["properties"]["crop"] for feature in features]
    ['rye', 'oats']
    """
    write = writer_for(Path(path), layer)
    write(as_layer(placed(labels, like, simplify), table))


def writer_for(path: Path, layer: str | None = None) -> Callable[[Layer], None]:
    """What writes this file. A wrong suffix or a missing extra is refused before any work is done."""
    suffix = path.suffix.lower()
    if suffix not in (".geojson", ".json", ".gpkg", ".shp"):
        raise ValueError(f"polygons are written as .geojson, .gpkg or .shp, not as {path.name}")
    if layer is not None and (suffix != ".gpkg" or not isinstance(layer, str) or not layer):
        raise ValueError(f"layer is the name of a layer in a .gpkg, not {layer!r} in {path.name}")
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder, so polygons cannot be written to it")
    if suffix in (".geojson", ".json"):
        return functools.partial(write_geojson, path)
    from wavecut.vector import ogr

    if suffix == ".shp":
        return functools.partial(ogr.write_shapefile, path)
    return functools.partial(ogr.write_geopackage, path, name=layer or path.stem)
