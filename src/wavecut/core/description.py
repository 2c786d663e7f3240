"""What a file says of its image besides the values, and the array that carries it."""

from __future__ import annotations

import dataclasses
import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    import rasterio.crs
    import xarray

_AXIS_NAMES = {
    "x": "x lon long longitude easting col cols column columns width",
    "y": "y lat latitude northing row rows height",
    "z": "z depth slice slices plane level",
    "c": "c band bands channel channels rgb rgba wavelength variable",
    "t": "t time times valid_time date dates frame frames year month",
    "p": "p position positions series scene well field fov batch",
}
_AXIS_KINDS = {name: kind for kind, names in _AXIS_NAMES.items() for name in names.split()}


def axis_kind(name: object) -> str:
    """The letter x, y or z for space, c for bands, t for time, p for separate images, or else ?."""
    return _AXIS_KINDS.get(str(name).lower(), "?")


def names_colors(band_names: Sequence[str]) -> bool:
    """Whether the first three are red, green and blue."""
    return " ".join(band_names[:3]).lower() in ("r g b", "red green blue")


class Georeference(NamedTuple):
    """An image's place on a map, in GDAL's terms."""

    #: From a pixel's corner (column, row) to (x, y), in the order of rasterio's `Affine`.
    transform: tuple[float, ...] | None
    crs: str | None = None  #: as WKT
    gcps: tuple[tuple[float, ...], ...] = ()  #: ground control points: row, column, x, y, z
    rpcs: dict[str, str] | None = None  #: rational polynomial coefficients


@dataclasses.dataclass(frozen=True)
class Description:
    """What a file says of its image. `read_image` and `open_image` give it as `description`.

    Attributes
    ----------
    shape : tuple of int
        The lengths of the spatial axes. The bands come after them.
    axes : tuple of str
        Their names.
    spacing : tuple of float or None
        The size of a voxel along each. A map has a `georeference` instead.
    unit : str or None
        The unit of `spacing`, such as "um" or "mm".
    color : bool or None
        Whether the first three bands are sRGB, if the file says.
    band_names : tuple of str
        Empty if the file names none.
    georeference : (transform, crs, gcps, rpcs) or None
        The place on the map. `transform` has the six numbers of rasterio's `Affine`, and `crs` is WKT.
    paths : tuple of path
        The file, or the files of its bands.
    format : str
        Such as "GTiff", "OME-TIFF" or "NIfTI".
    coordinates : xarray.Coordinates or None
        Those of an xarray store, along the spatial axes.
    """

    shape: tuple[int, ...] = ()
    axes: tuple[str, ...] = ()
    spacing: tuple[float, ...] | None = None
    unit: str | None = None
    color: bool | None = None
    band_names: tuple[str, ...] = ()
    georeference: Georeference | None = None
    paths: tuple[Path, ...] = ()
    format: str = ""
    coordinates: xarray.Coordinates | None = dataclasses.field(
        default=None, compare=False, repr=False
    )

    @property
    def path(self) -> Path | None:
        """The first of `paths`."""
        return self.paths[0] if self.paths else None

    @property
    def size_unit(self) -> str:
        """The unit of `pixel_sizes`, such as "m2" or "um3". It is empty if the file states none."""
        if self.georeference and self.georeference.transform:
            return "m2" if self.georeference.crs else ""
        return f"{self.unit}{len(self.shape)}" if self.unit else ""

    def map_positions(self, points: ArrayLike) -> NDArray[np.float64] | None:
        """The map's (x, y) at each (row, column), where whole numbers are the centres of pixels."""
        if not (self.georeference and self.georeference.transform):
            return None
        matrix = np.reshape(self.georeference.transform, (2, 3))
        return (np.asarray(points, float)[:, [-1, -2]] + 0.5) @ matrix[:, :2].T + matrix[:, 2]

    @property
    def is_geographic(self) -> bool:
        """Whether `map_positions` are angles."""
        place = self.georeference
        return bool(place and place.transform and place.crs and _parsed(place.crs).is_geographic)

    def pixel_sizes(self, points: ArrayLike) -> NDArray[np.float64] | None:
        """The area of a pixel, or the volume of a voxel, at each point. None if it is not known."""
        if (sides := self._pixel_sides(points)) is not None:
            return np.abs(sides[:, 0, 0] * sides[:, 1, 1] - sides[:, 0, 1] * sides[:, 1, 0])
        ones = np.ones(len(np.asarray(points)))
        return None if self.spacing is None else ones * math.prod(self.spacing)

    def pixel_steps(self, points: ArrayLike) -> NDArray[np.float64] | None:
        """A pixel's length along each axis: `spacing`, or on a map a row for each point."""
        if (sides := self._pixel_sides(points)) is not None:
            return np.hypot(sides[:, 0], sides[:, 1])[:, ::-1]
        return None if self.spacing is None else np.array(self.spacing, float)

    def _pixel_sides(self, points: ArrayLike) -> NDArray[np.float64] | None:
        """At each point of a map, the matrix from steps (across, down) to lengths along (x, y)."""
        if (positions := self.map_positions(points)) is None:
            return None
        assert self.georeference and self.georeference.transform
        a, b, x, d, e, y = self.georeference.transform
        sides = np.tile(np.array([[a, b], [d, e]], float), (len(positions), 1, 1))
        if not self.georeference.crs:
            may_be_degrees = abs(a * e - b * d) < 1 and abs(x) <= 360 and abs(y) <= 91
            return None if may_be_degrees else sides
        crs = _parsed(self.georeference.crs)
        _, unit = crs.units_factor  # In radians if it is geographic, and otherwise in metres.
        if crs.is_geographic:
            sides *= _metres_in_radian(crs.to_wkt(), positions[:, 1] * unit)[..., None]
        return np.asarray(sides * unit)


def _parsed(wkt: str) -> rasterio.crs.CRS:
    from rasterio.crs import CRS

    return CRS.from_wkt(wkt)


def _metres_in_radian(wkt: str, latitudes: NDArray[np.float64]) -> NDArray[np.float64]:
    """Along the parallel and the meridian, from the ellipsoid's two radii of curvature."""
    ellipsoid = re.findall(r'(?:SPHEROID|ELLIPSOID)\[".*?",([^,]+),([^,\]]+)', wkt)[0]
    radius, inverse_flattening = map(float, ellipsoid)
    flattening = 1 / inverse_flattening if inverse_flattening else 0
    e2 = flattening * (2 - flattening)
    root = np.sqrt(1 - e2 * np.sin(latitudes) ** 2)
    return radius * np.column_stack([np.abs(np.cos(latitudes)) / root, (1 - e2) / root**3])


def _cropped(whole: Description, key: tuple[Any, ...]) -> Description:
    """For `image[key]`, where `key` has a slice for each spatial axis, and then may choose bands."""
    spans = [range(length)[part] for length, part in zip(whole.shape, key, strict=False)]
    bands = key[len(spans)] if key[len(spans) :] else slice(None)
    has_all_bands = isinstance(bands, slice) and bands == slice(None)
    names = np.ravel(np.array(whole.band_names)[bands]).tolist() if whole.band_names else ()
    place, coordinates = whole.georeference, whole.coordinates
    if place and spans != [range(length) for length in whole.shape]:
        place = _cropped_georeference(place, *spans[-2:])
    if coordinates is not None:
        picks = dict(zip(whole.axes, key, strict=False))
        coordinates = coordinates.to_dataset().isel(picks, missing_dims="ignore").coords
    steps = zip(whole.spacing or (), spans, strict=False)
    return dataclasses.replace(
        whole,
        shape=tuple(map(len, spans)),
        spacing=tuple(size * abs(span.step) for size, span in steps) or None,
        color=whole.color if has_all_bands or whole.color is False else None,
        band_names=tuple(names),
        georeference=place,
        coordinates=coordinates,
    )


def _cropped_georeference(place: Georeference, rows: range, columns: range) -> Georeference | None:
    if place.transform is None:
        return None
    # A pixel that is kept keeps its centre.
    top, left = (span.start + (1 - span.step) / 2 for span in (rows, columns))
    to_whole = [[columns.step, 0, left], [0, rows.step, top], [0, 0, 1]]
    matrix = np.reshape(place.transform, (2, 3)) @ to_whole
    return Georeference(tuple(matrix.ravel().tolist()), place.crs)


class Described:
    """Whatever has a `description`."""

    description = Description()


class _Image(Described, np.ndarray):
    """An image, bands last. Only what leaves its pixels in a known place keeps its description."""

    def __getitem__(self, key: Any) -> Any:
        part = super().__getitem__(key)
        if not (self.description.shape and isinstance(part, _Image)):
            return part
        parts = list(key) if isinstance(key, tuple) else [key]
        at = next((at for at, each in enumerate(parts) if each is ...), len(parts))
        parts[at : at + 1] = [slice(None)] * (self.ndim - len(parts) + (at < len(parts)))
        spatial = len(self.description.shape)
        is_crop = all(isinstance(each, slice) for each in parts[:spatial])
        if is_crop and len(parts) == self.ndim and spatial <= part.ndim <= self.ndim:
            part.description = _cropped(self.description, tuple(parts))
        return part

    def copy(self, *arguments: Any, **keywords: Any) -> Any:
        return described(super().copy(*arguments, **keywords), self.description)

    def astype(self, *arguments: Any, **keywords: Any) -> Any:
        return described(super().astype(*arguments, **keywords), self.description)

    def __reduce__(self) -> tuple[Any, ...]:
        return described, (_plain(self), self.description)

    def __deepcopy__(self, memo: object = None) -> Any:
        return self.copy()

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        if return_scalar:
            return array[()]
        result = _plain(self).__array_wrap__(_plain(array), context)
        return self._computed(result) if context else result

    def _computed(self, result: Any) -> Any:
        """Values that were computed pixel by pixel lie where these do, but are other bands."""
        if getattr(result, "shape", None) != self.shape or not self.description.shape:
            return result
        return described(result, dataclasses.replace(self.description, band_names=()))


class DescribedArray(_Image):
    """No base of the masked kind: Dask would then treat that as it last did this, without its mask."""


class MaskedDescribedArray(_Image, np.ma.MaskedArray):
    pass


def _operator(name: str) -> Callable[[_Image, Any], Any]:
    return lambda self, other: self._computed(getattr(_plain(self), name)(other))


# A masked array's arithmetic does not pass through `__array_wrap__`.
for _name in ("add", "sub", "mul", "truediv", "floordiv", "pow"):
    for _method in (f"__{_name}__", f"__r{_name}__"):
        setattr(MaskedDescribedArray, _method, _operator(_method))


def _plain(array: np.ndarray) -> np.ndarray:
    return array.view(np.ma.MaskedArray if np.ma.isMaskedArray(array) else np.ndarray)


def described(values: np.ndarray, description: Description) -> _Image:
    """A view of `values`, which stays masked if it was."""
    view = values.view(MaskedDescribedArray if np.ma.isMaskedArray(values) else DescribedArray)
    view.description = description
    return view


def description_of(image: object) -> Description:
    """An empty description for anything that has none."""
    return image.description if isinstance(image, Described) else Described.description
