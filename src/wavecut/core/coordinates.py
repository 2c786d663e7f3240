"""From xarray's coordinates to a description and back, by CF's conventions as rioxarray writes them."""

from __future__ import annotations

import itertools
import re
from typing import TYPE_CHECKING, cast

import numpy as np

from wavecut.core.arrays import is_instance
from wavecut.core.checks import needs
from wavecut.core.description import (
    Description,
    Georeference,
    axis_kind,
    description_of,
    names_colors,
)
from wavecut.core.units import voxel_size

if TYPE_CHECKING:
    import xarray

#: Coordinates in single precision are evenly spaced only to about this share of a step.
_UNEVEN = 0.05


def description_for(image: object, shape: tuple[int, ...]) -> Description:
    """`description_of`, but also for an xarray whose pixels have this shape.

    Its spatial axes are the last that have these lengths, and are not named as bands or time.
    """
    if not is_instance(image, "xarray", "DataArray"):
        return description_of(image)
    variable = cast("xarray.DataArray", image)
    for kinds in ("xyz", "xyz?", "xyz?t"):
        axes = [axis for axis, name in enumerate(variable.dims) if axis_kind(name) in kinds]
        for spatial in reversed(list(itertools.combinations(axes, len(shape)))):
            if tuple(variable.shape[axis] for axis in spatial) == shape:
                others = [axis for axis in range(variable.ndim) if axis not in spatial]
                bands = [axis for axis in others if variable.shape[axis] > 1] or [
                    axis for axis in others if axis_kind(variable.dims[axis]) == "c"
                ]
                return describe_variable(variable, list(spatial), bands)
    return Description(variable.shape)


def describe_variable(
    variable: xarray.DataArray, spatial: list[int], bands: list[int]
) -> Description:
    """For these of its axes."""
    axes = tuple(str(variable.dims[axis]) for axis in spatial)
    others = [name for name, each in variable.coords.items() if not set(each.dims) <= set(axes)]
    steps = [_step_of(variable, name) for name in axes]
    place = _georeference_of(variable, axes, steps) if len(axes) == 2 else None
    units = [variable[name].attrs.get("units") for name in axes]
    spacing, unit = (
        (None, None) if place else voxel_size([step and abs(step) for step in steps], units)
    )
    if len(axes) == 3 and not unit and _crs_of(variable, axes):
        spacing = None  # Degrees and depths have no common unit.
    names: tuple[str, ...] = ()
    color = None
    if len(bands) == 1:
        dimension = variable.dims[bands[0]]
        names = _band_names(variable, dimension)
        if names or axis_kind(dimension) == "t":
            color = names_colors(names)
    return Description(
        tuple(variable.shape[axis] for axis in spatial),
        axes,
        spacing,
        unit,
        color,
        names,
        place,
        coordinates=variable.drop_vars(others).coords.to_dataset().compute().coords,
    )


def _band_names(variable: xarray.DataArray, dimension: object) -> tuple[str, ...]:
    names = variable[dimension].values
    if names.dtype.kind not in "UOT":
        names = np.array(variable.attrs.get("long_name", ()))
    return tuple(map(str, names)) if names.shape == variable[dimension].shape else ()


def _step_of(variable: xarray.DataArray, axis: str) -> float | None:
    """None unless the axis has evenly spaced numbers."""
    if (
        axis not in variable.coords
        or variable[axis].dtype.kind not in "uif"
        or variable[axis].size < 2
    ):
        return None
    values = variable[axis].values.astype(float)
    even, step = np.linspace(values[0], values[-1], len(values), retstep=True)
    return float(step) if np.abs(values - even).max() < _UNEVEN * abs(step) else None


def _crs_of(variable: xarray.DataArray, axes: tuple[str, ...]) -> str | None:
    stated = [
        *(
            each.attrs.get("crs_wkt", each.attrs.get("spatial_ref"))
            for each in variable.coords.values()
        ),
        variable.attrs.get("crs"),
        4326 if {"lat", "latitude"} & {name.lower() for name in axes} else None,
    ]
    return _parse_crs(str(next(filter(None, stated)))) if any(stated) else None


def _parse_crs(text: str) -> str | None:
    """WKT from WKT, a PROJ string or an EPSG code. GDAL's own parser would also fetch a URL."""
    import rasterio
    from rasterio.crs import CRS

    try:
        with rasterio.Env():
            if code := re.fullmatch(r"(?i)(?:(?:\+init=)?epsg:)?(\d+)", text):
                crs = CRS.from_epsg(code[1])
            else:
                crs = (CRS.from_proj4 if text[:1] == "+" else CRS.from_wkt)(text)
            return crs.to_wkt() or None
    except rasterio.errors.CRSError:
        return None


def _georeference_of(
    variable: xarray.DataArray, axes: tuple[str, ...], steps: list[float | None]
) -> Georeference | None:
    """Coordinates come before a stated transform, which a crop leaves stale."""
    crs, (down, across) = _crs_of(variable, axes), steps
    if down and across and (crs or (steps != [1, 1] and "units" not in variable[axes[0]].attrs)):
        top, left = (float(variable[name][0]) for name in axes)
        by_column, by_row = (across, 0.0, left - across / 2), (0.0, down, top - down / 2)
        is_x_first = axis_kind(axes[0]) == "x"
        return Georeference(by_row + by_column if is_x_first else by_column + by_row, crs)
    for each in () if set(axes) & set(variable.coords) else variable.coords.values():
        if "GeoTransform" in each.attrs:
            c, a, b, f, d, e = map(float, each.attrs["GeoTransform"].split())
            return Georeference((a, b, c, d, e, f), crs)
    return None


def coordinates_for(description: Description) -> xarray.Coordinates | None:
    """Those that it was read with, or else those of its place on the map."""
    place = description.georeference
    if description.coordinates is not None or not (place and place.transform):
        return description.coordinates
    with needs("Georeferencing in a Zarr store", "dask"):
        import xarray

    a, b, c, d, e, f = place.transform
    mapping = {"crs_wkt": place.crs or "", "GeoTransform": " ".join(map(repr, (c, a, b, f, d, e)))}
    rows, columns = (np.arange(length) + 0.5 for length in description.shape)
    along_axes = {} if b or d else {"y": f + e * rows, "x": c + a * columns}
    return xarray.Coordinates({**along_axes, "spatial_ref": ((), 0, mapping)})
