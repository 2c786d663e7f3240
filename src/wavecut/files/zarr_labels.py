"""Zarr stores for labels."""

import itertools
from pathlib import Path
from typing import Any

from wavecut.files.kinds import is_zarr
from wavecut.files.zarr import BAND_NAMES, coordinates_of, main_array, names_of, zarr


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
