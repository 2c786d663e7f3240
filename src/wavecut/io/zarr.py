"""Zarr stores: a bare array, an xarray data set of one variable, or an OME-Zarr image."""

import base64
import functools
import itertools
import struct
from pathlib import Path
from typing import Any, Literal

import numpy as np

from wavecut.core.axes import band_axis
from wavecut.core.checks import needs
from wavecut.core.image import nodata_pixels
from wavecut.core.pillow import masked
from wavecut.core.windows import Chunks, LargeImage, Window
from wavecut.io.formats import is_zarr, reading

with needs("Zarr", "dask"):
    import zarr

BAND_NAMES = ("band", "bands", "c", "channel", "channels", "rgb", "wavelength")


def names_of(array: Any) -> tuple[Any, ...]:
    return tuple(
        getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS", ())
    )


def coordinates_of(*nodes: Any) -> list[str]:
    """The arrays that place an image, but are not named for one of its axes."""
    return " ".join(str(node.attrs.get("coordinates", "")) for node in nodes).split()


def main_array(path: Path) -> tuple[Any, tuple[Any, ...]]:
    """The image, and the names of its axes if it has any."""
    node: Any = zarr.open(path, mode="r")
    if isinstance(node, zarr.Array):
        return node, names_of(node)
    if scales := node.attrs.get("ome", node.attrs).get("multiscales"):
        axes = scales[0].get("axes", "tczyx")  # Early versions have always these.
        return node[scales[0]["datasets"][0]["path"]], tuple(
            axis["name"] if isinstance(axis, dict) else axis for axis in axes
        )
    images = {name: array for name, array in node.arrays() if array.ndim > 1}
    for name in coordinates_of(node, *images.values()):
        images.pop(name, None)
    if len(images) != 1:
        raise ValueError(
            f"it holds {len(images)} images: name one, such as {path / min(images, default='0')}"
        )
    (array,) = images.values()
    return array, names_of(array)


def _nodata(array: Any) -> float | None:
    """xarray keeps it as the fill value in format 2, and in format 3 as an attribute."""
    value = array.attrs.get("_FillValue", array.attrs.get("nodata"))
    if isinstance(value, str):
        return float(struct.unpack("<d", base64.b64decode(value))[0] if "=" in value else value)
    return (
        array.metadata.fill_value if value is None and "_ARRAY_DIMENSIONS" in array.attrs else value
    )


class ZarrImage(LargeImage):
    """It may be a volume, which only `whole` can read."""

    def __init__(self, path: Path, channel_axis: int | Literal["auto"] | None) -> None:
        super().__init__(path, channel_axis)
        self._array, names = main_array(path)
        shape, self._nodata = self._array.shape, _nodata(self._array)
        bands = [axis for axis, name in enumerate(names) if str(name).lower() in BAND_NAMES]
        spare = [
            axis
            for axis in range(len(shape) - 2)
            if shape[axis] == 1 and axis not in bands and names
        ]
        rest = [axis for axis in range(len(shape)) if axis not in spare + bands]
        if not bands and len(rest) > 2 and not {"z", "Z"} & set(names):
            found = band_axis(tuple(shape[axis] for axis in rest), channel_axis)
            bands = [] if found is None else [rest.pop(found)]
        if len(rest) not in (2, 3):
            raise ValueError(f"its shape {shape} is neither an image nor a volume")
        self._axes, self._order = rest, rest + spare + bands
        self.shape = (*(shape[axis] for axis in rest), shape[bands[0]] if bands else 1)
        self.chunks = tuple(self._array.chunks[axis] for axis in rest)
        self.dtype, self.maskable = self._array.dtype, self._nodata is not None

    @functools.cached_property
    def _chunks(self) -> Chunks:
        def decode(*place: int) -> np.ndarray:
            return self._values(
                *(
                    slice(n * step, (n + 1) * step)
                    for n, step in zip(place, self.chunks, strict=True)
                )
            )

        return Chunks(decode, (*self.chunks, self.shape[-1]), self.dtype)

    def _values(self, *window: slice) -> np.ndarray:
        picks = dict(zip(self._axes, window, strict=False))
        values = self._array[
            tuple(picks.get(axis, slice(None)) for axis in range(self._array.ndim))
        ]
        values = values.transpose(self._order)
        return values.reshape(*values.shape[: len(self._axes)], -1)

    def _masked(self, values: np.ndarray) -> np.ndarray:
        return masked(values, None if self._nodata is None else nodata_pixels(values, self._nodata))

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        window = Window.of(self.shape).part(rows, columns)
        with reading(self.path):
            return self._masked(self._chunks.read(window))

    def whole(self) -> np.ndarray:
        """As `read_image` gives it."""
        values = self._masked(self._values())
        return values[..., 0] if self.shape[2:] == (1,) else values


def check_replaceable(path: Path) -> None:
    """A store may hold much besides labels, none of which may be lost."""
    if not is_zarr(path):
        raise ValueError(f"{path} exists, and is not a Zarr store")
    node: Any = zarr.open(path, mode="r")
    if isinstance(node, zarr.Group):
        labels = node.get("labels")
        own = (
            {"labels", *names_of(labels), *coordinates_of(labels)} if labels is not None else set()
        )
        others = [
            name for name, each in node.members() if getattr(each, "ndim", 1) and name not in own
        ]
        if others:
            raise ValueError(
                f"{path} holds {min(others)}, which would be lost: choose another name"
            )


def create_labels(
    path: Path, shape: tuple[int, ...], chunk: int, dtype: type, like: Path | None
) -> Any:
    """An empty array for labels. For an xarray data set it is `labels`, beside the coordinates."""
    layout: dict[str, Any] = {"shape": shape, "dtype": dtype, "chunks": (chunk,) * len(shape)}
    image: Any = main_array(like)[0] if like else None
    home = like.parent if like and isinstance(zarr.open(like, mode="r"), zarr.Array) else like
    source: Any = zarr.open(home, mode="r") if home and is_zarr(home) else None
    if (
        source is None
        or not names_of(image)
        or "multiscales" in source.attrs.get("ome", source.attrs)
    ):
        return zarr.create_array(path, dimension_names=["z", "y", "x"][-len(shape) :], **layout)
    names, placing = _spatial_names(image, shape), []
    group = zarr.create_group(path, zarr_format=source.metadata.zarr_format)
    for name, array in source.arrays():
        is_coordinate = name in (*names, *coordinates_of(source, image))
        if set(names_of(array)) <= set(names) and (is_coordinate or array.ndim == 0):
            fill = array.metadata.fill_value
            zarr.from_array(path / name, data=array, attributes=dict(array.attrs), fill_value=fill)
            placing += [] if name in names else [name]
    kept: dict[str, Any] = {"coordinates": " ".join(sorted(placing))} if placing else {}
    kept |= {key: value for key, value in image.attrs.items() if key == "grid_mapping"}
    if source.metadata.zarr_format == 3:
        return group.create_array("labels", attributes=kept, dimension_names=names, **layout)
    # With a fill value, xarray would read the labels as floats; without, every chunk must exist.
    layout |= {"fill_value": None, "config": {"write_empty_chunks": True}}
    return group.create_array("labels", attributes=kept | {"_ARRAY_DIMENSIONS": names}, **layout)


def _spatial_names(image: Any, shape: tuple[int, ...]) -> list[str]:
    """The last of the image's axes that have the labels' lengths, and are not named as bands."""
    axes = [
        each
        for each in zip(names_of(image), image.shape, strict=True)
        if each[0].lower() not in BAND_NAMES
    ]
    for chosen in reversed(list(itertools.combinations(axes, len(shape)))):
        if tuple(length for _, length in chosen) == shape:
            return [name for name, _ in chosen]
    raise ValueError(f"labels of shape {shape} do not fit an image of shape {image.shape}")
