"""`hierarchy` and `segment`, and the table of their methods."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wavecut.core.arrays import Device, ImageLike, gpu_for, is_dask
from wavecut.core.axes import ChannelAxis
from wavecut.core.checks import one_of
from wavecut.core.description import description_of
from wavecut.core.image import Raster, as_raster, as_values
from wavecut.core.labels import as_labels
from wavecut.core.runs import Runs
from wavecut.core.threads import thread_count
from wavecut.core.windows import LargeImage
from wavecut.features.edges import applies_to
from wavecut.regions.color import color_hierarchy
from wavecut.regions.learned import Learned
from wavecut.regions.leaves import Request
from wavecut.regions.sncut import SNcut
from wavecut.regions.tree import Hierarchy, as_cut
from wavecut.regions.ward import ward_hierarchy
from wavecut.superpixel import driver
from wavecut.superpixel.seeds import as_count

if TYPE_CHECKING:
    import dask.array as da

    from wavecut.superpixel.tiled.labels import TiledLabels

#: A method that has settings is an object which holds them. A new method needs only a line here.
METHODS: dict[str, Callable[[Request], Hierarchy]] = {
    "learned": Learned("learned"),
    "deep": Learned("deep"),
    "ward": ward_hierarchy,
    "color": color_hierarchy,
    "sncut": SNcut(),
}


def hierarchy(
    image: ImageLike,
    method: str | SNcut | None = None,
    *,
    n_regions: int | None = None,
    size: float | None = None,
    labels: ArrayLike | None = None,
    n_segments: int | None = None,
    mask: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    color: bool | None = None,
    value_range: ArrayLike | None = None,
    spacing: Sequence[float] | None = None,
    device: Device = None,
    threads: int | None = None,
) -> Hierarchy:
    """Group an image's superpixels into nested regions, to be cut at any scale.

    Parameters
    ----------
    image : array-like or PIL image
        As for `superpixels`.
    method : str or SNcut, optional
        "learned", the default for colour and grey images, from photos to micrographs: a small
        shipped network finds edges, and another decides which regions merge.
        "deep": the same with DINOv2's features; slower and better.
        "ward", the default for maps, many bands and volumes: small superpixels merge by the growth
        of their variance. It is untrained, and its threshold does not depend on the image's extent.
        "color": normalized cuts on colour and texture, untrained.
        "sncut": the SNcut paper's method; an `SNcut` sets its parameters.
    n_regions : int, optional
        The most regions that you will cut it into, so that it starts from enough superpixels.
    size : float, optional
        Or the least mean size that you will cut it at.
    labels : array-like, optional
        Your own superpixels. Each connected piece is one leaf, and label 0 is left out.
    n_segments : int, optional
        How many superpixels to make, if `labels` is not given: by default as many as suit the
        method and the image, and at least five for each region that is asked for.
    mask, channel_axis, color, value_range, spacing
        As for `superpixels`.
    device : "cpu", "cuda" or "cuda:N", optional
        Where "deep" runs DINOv2; by default, where the image is.
    threads : int, optional
        As for `superpixels`.

    Returns
    -------
    tree : Hierarchy
        Its `cut` gives the regions at one scale.

    References
    ----------
    .. [1] Shi and Malik, "Normalized cuts and image segmentation", IEEE TPAMI 22(8), 2000.
    .. [2] Nunez-Iglesias, Kennedy, Parag, Shi and Chklovskii, "Machine learning of hierarchical
       clustering to segment 2D and 3D images", PLoS ONE 8(8), 2013.
    .. [3] Ward, "Hierarchical grouping to optimize an objective function", JASA 58(301), 1963.

    Examples
    --------
    >>> import numpy as np, wavecut
    >>> tree = wavecut.hierarchy(np.random.default_rng(0).random((60, 80, 3)))
    >>> int(tree.cut(n_regions=8).max())
    8
    """
    cut = as_cut(n_regions, None, size, None)
    if labels is not None and n_segments is not None:
        raise ValueError("give labels or n_segments, not both")
    values = as_values(image, channel_axis, mask)
    raster, grey = as_raster(values, color, value_range, spacing), values.values.shape[-1] == 1
    if n_regions is not None:
        as_count(n_regions, raster, name="n_regions")
    own = None if labels is None else _own_superpixels(labels, raster)
    if method is None:
        method = "learned" if applies_to(raster) and not _is_map(image) else "ward"
    build = method if isinstance(method, SNcut) else METHODS[one_of("method", method, (*METHODS,))]
    wanted, gpu = cut.regions_in(raster.area) or 1, _gpu(device, image, method)
    return build(Request(raster, thread_count(threads), n_segments, own, wanted, gpu, grey))


class _TileOptions(TypedDict, total=False):
    n_regions: int | None
    threshold: float | None
    size: float | None
    min_size: int | None
    mask: ArrayLike | None
    channel_axis: ChannelAxis
    color: bool | None
    value_range: ArrayLike | None
    device: Device
    threads: int | None


class _Options(_TileOptions, total=False):
    labels: ArrayLike | None
    n_segments: int | None
    spacing: Sequence[float] | None


@overload
def segment(
    image: np.ndarray, method: str | SNcut | None = None, **options: Unpack[_Options]
) -> NDArray[np.int32]: ...
@overload
def segment(
    image: LargeImage, method: Literal["ward"] | None = None, **options: Unpack[_TileOptions]
) -> TiledLabels: ...
@overload
def segment(
    image: da.Array, method: Literal["ward"] | None = None, **options: Unpack[_TileOptions]
) -> da.Array: ...
@overload
def segment(
    image: ImageLike, method: str | SNcut | None = None, **options: Unpack[_Options]
) -> NDArray[np.int32]: ...
def segment(
    image: Any,  # The overloads above say what.
    method: str | SNcut | None = None,
    *,
    n_regions: int | None = None,
    threshold: float | None = None,
    size: float | None = None,
    min_size: int | None = None,
    labels: ArrayLike | None = None,
    n_segments: int | None = None,
    mask: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    color: bool | None = None,
    value_range: ArrayLike | None = None,
    spacing: Sequence[float] | None = None,
    device: Device = None,
    threads: int | None = None,
) -> NDArray[np.int32] | TiledLabels | da.Array:
    """Divide an image into connected regions: `hierarchy` and its `cut` in one call.

    Parameters
    ----------
    image, method
        As for `hierarchy`. A Dask array or a `LargeImage` is worked on by tiles, with "ward", and
        gives lazy labels. A Dask array is loaded whole if it is a volume, or for another method,
        `labels`, `n_segments` or `spacing`.
    n_regions : int, optional
        Exactly this many regions.
    threshold : float, optional
        Or a scale, from 0 (the superpixels) to 1 (one region). The default is 0.5.
    size : float, optional
        Or the mean number of pixels in a region.
    min_size : int, optional
        A region with fewer pixels joins a neighbour, unless it is a whole island of the mask.
    labels, n_segments, mask, channel_axis, color, value_range, spacing, device, threads
        As for `hierarchy`.

    Returns
    -------
    labels : int32 array
        `1..K`, and 0 where masked.

    Examples
    --------
    >>> import numpy as np, wavecut
    >>> image = np.zeros((60, 80, 3), np.uint8)
    >>> image[20:40, 30:60] = 200, 40, 40
    >>> labels = wavecut.segment(image, n_regions=2)
    >>> np.bincount(labels.ravel()).tolist()
    [0, 4200, 600]
    """
    cut = as_cut(n_regions, threshold, size, min_size)
    if _goes_by_tiles(
        image, channel_axis, method, labels=labels, n_segments=n_segments, spacing=spacing
    ):
        from wavecut.regions.ward_tiles import tiled_ward

        _gpu(device, image, method)
        request = driver.Request(n_regions, size, None, 1, mask, channel_axis, color, value_range)
        return tiled_ward(image, request, cut, thread_count(threads))
    tree = hierarchy(
        image,
        method,
        n_regions=n_regions,
        size=size,
        labels=labels,
        n_segments=n_segments,
        mask=mask,
        channel_axis=channel_axis,
        color=color,
        value_range=value_range,
        spacing=spacing,
        device=device,
        threads=threads,
    )
    return tree.cut(n_regions, threshold=threshold, size=size, min_size=min_size)


def _goes_by_tiles(
    image: ImageLike, channel_axis: ChannelAxis, method: str | SNcut | None, **untiled: object
) -> bool:
    """What cannot be tiled is an error for a `LargeImage`, which is never loaded whole."""
    given = [name for name, value in untiled.items() if value is not None]
    given += [] if method in (None, "ward") else [f"method={method!r}"]
    if isinstance(image, LargeImage):
        if given:
            raise ValueError(f"{given[0]} cannot be tiled: leave it out, or load the whole image")
        return True
    if given or not is_dask(image):
        return False
    from wavecut.superpixel.tiled.labels import lazy_array

    return len(lazy_array(image, channel_axis)[0].shape) == 3


def _is_map(image: ImageLike) -> bool:
    """Whether it is georeferenced: by its file, or as an xarray with a CF grid mapping."""
    coordinates = getattr(image, "coords", {}).values()
    is_mapped = any({"crs_wkt", "grid_mapping_name"} & each.attrs.keys() for each in coordinates)
    return is_mapped or description_of(image).georeference is not None


def _gpu(device: Device, image: ImageLike, method: str | SNcut | None) -> int | None:
    gpu = gpu_for(device, image)
    if gpu is not None and device is not None and method != "deep":
        raise ValueError('only method="deep" uses a GPU: leave the device out')
    return gpu


def _own_superpixels(labels: ArrayLike, raster: Raster) -> Runs:
    """The labels in their own order if each is connected, or else their pieces."""
    runs = as_labels(labels, raster.shape).runs
    if raster.valid is not None:
        runs = as_labels(runs.paint() * raster.valid).runs
    if runs.highest == 0:
        raise ValueError("labels holds no region: every valid pixel is 0")
    pieces = runs.pieces()
    return runs if pieces.highest == runs.highest else pieces
