"""Zarr stores: a bare array, an OME-Zarr image, or an xarray data set, whose conventions xarray reads."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from wavecut.core.checks import needs
from wavecut.core.coordinates import coordinates_for, describe_variable
from wavecut.core.description import Description, axis_kind, names_colors
from wavecut.core.image import declared_nodata
from wavecut.core.pillow import masked
from wavecut.core.units import voxel_size
from wavecut.core.windows import Window
from wavecut.io.formats import is_zarr
from wavecut.io.reader import Layout, Reader, Selection, chosen

with needs("Zarr", "dask"):
    import zarr

if TYPE_CHECKING:
    import xarray

_OME_KINDS = {"channel": "c", "time": "t"}
_OME_UNITS = {"A": "angstrom", "nm": "nanometer", "um": "micrometer", "mm": "millimeter"}
_OME_UNITS |= {"cm": "centimeter", "m": "meter", "inch": "inch"}


def open_store(path: Path, selection: Selection) -> Reader:
    node: Any = zarr.open(path, mode="r")
    if isinstance(node, zarr.Group) and (images := _ome_images(node)):
        if images[1:]:
            images = [images[chosen("series", selection.series, len(images))]]
            selection = selection._replace(series=None)
        return _ome_reader(path, images[0], selection)
    is_variable = isinstance(node, zarr.Array) and _names_of(node) and is_zarr(path.parent)
    if is_variable and not _ome_images(parent := zarr.open_group(path.parent, mode="r")):
        return _xarray_reader(path, parent, path.name, selection)
    if isinstance(node, zarr.Group):
        return _xarray_reader(path, node, None, selection)
    return _bare_reader(path, node, selection)


def _names_of(array: Any) -> tuple[str, ...]:
    names = getattr(array.metadata, "dimension_names", None)
    return tuple(names or array.attrs.get("_ARRAY_DIMENSIONS", ()))


class ZarrReader(Reader):
    """The `attrs` of `owner`, if there is one, say in CF's terms what is missing and how it is packed."""

    def __init__(self, array: Any, layout: Layout, owner: object, description: Description) -> None:
        self._array, self._layout, self.description = array, layout, description
        self.bands, self.dtype = layout.band_count, array.dtype
        self.chunks = tuple(array.chunks[axis] for axis in layout.spatial)
        self._missing = [float(value) for value in declared_nodata(owner)]
        attributes = getattr(owner, "attrs", {})
        self.maskable = bool(self._missing)
        if str(attributes.get("_Unsigned")).lower() == "true" and self.dtype.kind == "i":
            self.dtype = np.dtype(f"u{self.dtype.itemsize}")
        scale, offset = attributes.get("scale_factor", 1), attributes.get("add_offset", 0)
        if (scale, offset) != (1, 0):
            self.scaling = [scale] * self.bands, [offset] * self.bands

    def read(self, window: Window | None = None) -> np.ndarray:
        values = self._layout.arranged(self._array[self._layout.key(window)])
        hidden = np.zeros(values.shape, bool) if self._missing else None
        with np.errstate(over="ignore"):
            for value in self._missing:
                hidden |= np.isnan(values) if np.isnan(value) else values == value
        return masked(values.astype(self.dtype, copy=False), hidden)


def _bare_reader(path: Path, array: Any, selection: Selection) -> Reader:
    kinds = "".join(map(axis_kind, _names_of(array))) or "?" * array.ndim
    layout = Layout.of(kinds, array.shape, selection)
    description = Description(layout.shape, layout.axes, paths=(path,), format="Zarr")
    return ZarrReader(array, layout, array, description)


def _ome_attributes(node: Any) -> Mapping[str, Any]:
    return node.attrs.get("ome", node.attrs)


def _ome_images(group: Any) -> list[Any]:
    """The group itself, the series that bioformats2raw wrote in it, or the fields of its wells."""
    attributes = _ome_attributes(group)
    if "multiscales" in attributes:
        return [group]
    if "plate" in attributes:
        names = [well["path"] for well in attributes["plate"]["wells"]]
    elif "well" in attributes:
        names = [field["path"] for field in attributes["well"]["images"]]
    elif "bioformats2raw.layout" in attributes:
        names = sorted(filter(str.isdigit, group.group_keys()), key=int)
    else:
        return []
    images = [image for name in names for image in _ome_images(group[name])]
    # A slide's series include pictures of its label and of the whole glass.
    previews = ("label image", "macro image")
    kept = [
        each
        for each in images
        if _ome_attributes(each)["multiscales"][0].get("name") not in previews
    ]
    return kept or images


def _ome_reader(path: Path, group: Any, selection: Selection) -> Reader:
    attributes = _ome_attributes(group)
    pyramid = attributes["multiscales"][0]
    array = group[pyramid["datasets"][0]["path"]]
    # Early versions have always these five axes, and later ones only their names.
    axes = [
        each if isinstance(each, dict) else {"name": each} for each in pyramid.get("axes", "tczyx")
    ]
    kinds = "".join(_OME_KINDS.get(axis.get("type", ""), axis_kind(axis["name"])) for axis in axes)
    layout, scale = Layout.of(kinds, array.shape, selection), np.ones(array.ndim)
    for owner in (pyramid["datasets"][0], pyramid):
        for step in owner.get("coordinateTransformations", ()):
            scale = scale * step.get("scale", 1)
    spacing, unit = voxel_size(
        scale[layout.spatial].tolist(), [axes[axis].get("unit") for axis in layout.spatial]
    )
    channels = attributes.get("omero", {}).get("channels", ())
    channels = channels if len(channels) == layout.band_count else ()
    names = tuple(str(each.get("label", "")) for each in channels)
    is_rgb = names_colors(names)
    names_of_axes = tuple(axes[axis]["name"] for axis in layout.spatial)
    description = Description(
        layout.shape, names_of_axes, spacing, unit, is_rgb, names, paths=(path,), format="OME-Zarr"
    )
    return ZarrReader(array, layout, None, description)


def _open_dataset(path: Path) -> xarray.Dataset:
    with needs("A Zarr store with named axes", "dask"):
        import xarray

    return xarray.open_zarr(
        path,
        chunks=None,
        consolidated=False,
        mask_and_scale=False,
        decode_times=False,
        decode_coords="all",
    )


def _xarray_reader(path: Path, group: Any, name: str | None, selection: Selection) -> Reader:
    is_named = all(_names_of(each) or not each.ndim for each in group.array_values())
    dataset = _open_dataset(path.parent if name else path) if is_named else None
    if name is None:
        arrays = dict(group.arrays()) if dataset is None else dataset.data_vars
        names = sorted(str(key) for key, each in arrays.items() if each.ndim > 1)
        if len(names) != 1:
            example = path / min(names or group.group_keys(), default="0")
            raise ValueError(f"it holds {len(names)} images: name one, such as {example}")
        name = names[0]
    if dataset is None:
        return _bare_reader(path, group[name], selection)
    variable = dataset[name].assign_attrs(
        {key: value for key, value in dataset.attrs.items() if key == "crs"} | dataset[name].attrs
    )
    kinds = "".join(map(axis_kind, variable.dims))
    # As in remote sensing, the dates of one quantity are its bands.
    lengths = {kind for kind, length in zip(kinds, variable.shape, strict=True) if length > 1}
    has_dates = (
        lengths == set("tyx") and selection.time is None and selection.channel_axis == "auto"
    )
    layout = Layout.of(kinds.replace("t", "c") if has_dates else kinds, variable.shape, selection)
    description = describe_variable(variable, layout.spatial, layout.bands)
    description = dataclasses.replace(description, paths=(path,), format="xarray")
    return ZarrReader(group[name], layout, variable, description)


def check_replaceable(path: Path) -> None:
    """A store may hold much besides labels, none of which may be lost."""
    if not is_zarr(path):
        raise ValueError(f"{path} exists, and is not a Zarr store")
    node: Any = zarr.open(path, mode="r")
    if isinstance(node, zarr.Group):
        own = {"0"} if "image-label" in _ome_attributes(node) else set()
        if isinstance(labels := node.get("labels"), zarr.Array):
            own |= {"labels", *_names_of(labels), *str(labels.attrs.get("coordinates", "")).split()}
        others = [
            name for name, each in node.members() if getattr(each, "ndim", 1) and name not in own
        ]
        if others:
            raise ValueError(
                f"{path} holds {min(others)}, which would be lost: choose another name"
            )


def create_labels(path: Path, description: Description, chunk: int, dtype: type) -> Any:
    """An empty array for labels: in an xarray data set, in an OME-Zarr image, or else bare."""
    shape, source = description.shape, description.path
    axes = list(description.axes or ("z", "y", "x")[-len(shape) :])
    layout: dict[str, Any] = {"shape": shape, "dtype": dtype, "chunks": (chunk,) * len(shape)}
    is_old = source and is_zarr(source) and not (source / "zarr.json").exists()
    if (coordinates := coordinates_for(description)) is not None:
        coordinates.to_dataset().drop_encoding().to_zarr(
            path, zarr_format=2 if is_old else 3, consolidated=False
        )
        group = zarr.open_group(path)
        attributes = (
            {"coordinates": group.attrs.pop("coordinates")} if "coordinates" in group.attrs else {}
        )
        for name, each in coordinates.items():
            if {"crs_wkt", "spatial_ref", "grid_mapping_name"} & each.attrs.keys():
                attributes["grid_mapping"] = str(name)
        if not is_old:
            return group.create_array(
                "labels", attributes=attributes, dimension_names=axes, **layout
            )
        # With a fill value, xarray would read the labels as floats; without, every chunk must exist.
        layout |= {"fill_value": None, "config": {"write_empty_chunks": True}}
        return group.create_array(
            "labels", attributes=attributes | {"_ARRAY_DIMENSIONS": axes}, **layout
        )
    if description.spacing is None:
        return zarr.create_array(path, dimension_names=axes, **layout)
    unit = {"unit": _OME_UNITS[description.unit]} if description.unit in _OME_UNITS else {}
    scale = {"type": "scale", "scale": list(description.spacing)}
    pyramid = {
        "axes": [{"name": name, "type": "space", **unit} for name in axes],
        "datasets": [{"path": "0", "coordinateTransformations": [scale]}],
    }
    if is_old:
        ome = {"multiscales": [pyramid | {"version": "0.4"}], "image-label": {"version": "0.4"}}
        group = zarr.create_group(path, zarr_format=2, attributes=ome)
        return group.create_array(
            "0", chunk_key_encoding={"name": "v2", "separator": "/"}, **layout
        )
    group = zarr.create_group(
        path, attributes={"ome": {"version": "0.5", "multiscales": [pyramid], "image-label": {}}}
    )
    return group.create_array("0", dimension_names=axes, **layout)
