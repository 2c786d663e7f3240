"""`superpixels`: its arguments, and the choice between memory, tiles and the GPU."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypedDict, TypeVar, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wavecut.core.arrays import Device, ImageLike, as_array, gpu_for, is_dask
from wavecut.core.axes import ChannelAxis
from wavecut.core.checks import check_covers, real_number
from wavecut.core.image import (
    Raster,
    Values,
    as_batch,
    as_color,
    as_ranges,
    as_raster,
    as_values,
    batch_pixels,
    has_one_curve,
)
from wavecut.core.pyramid import full_size
from wavecut.core.threads import share, thread_count
from wavecut.core.windows import LargeImage
from wavecut.features.edges import Edges, applies_to, learned_edges
from wavecut.features.texture import Texture, describe_texture
from wavecut.superpixel.driver import Request
from wavecut.superpixel.guided import BY_NETWORK
from wavecut.superpixel.multiscale import multiscale_superpixels
from wavecut.superpixel.seeds import count_and_seeds, count_for
from wavecut.superpixel.strips import EFFORT
from wavecut.superpixel.thumbnails import THUMBNAIL, divide_thumbnails, plan_for

if TYPE_CHECKING:
    import dask.array as da

    from wavecut.superpixel.tiled.labels import TiledLabels

DEFAULT_COMPACTNESS = 10.0
#: Above the default, shapes would grow round sooner than SLIC's do at the same compactness. This power
#: eases that, until the compactness nears this many times the default, where only cells are left.
_EASING, _CELLS_RISE = 0.83, 100
#: A batch is scaled and divided this many pixels at a time, which bounds the temporaries.
_CHUNK = 1 << 18


class _Options(TypedDict, total=False):
    size: float | None
    compactness: float
    texture: float | Literal["auto"]
    edges: ArrayLike
    mask: ArrayLike | None
    seeds: ArrayLike | None
    channel_axis: ChannelAxis
    color: bool | None
    value_range: ArrayLike | None
    spacing: Sequence[float] | None
    batch: bool
    device: Device
    threads: int | None


class _MayBeOnGpu(Protocol):
    @property
    def __cuda_array_interface__(self) -> dict[str, Any]: ...


_Gpu = TypeVar("_Gpu", bound=_MayBeOnGpu)
_Labels = NDArray[np.int32]


@overload
def superpixels(
    image: np.ndarray, n_segments: int | None = None, **options: Unpack[_Options]
) -> _Labels: ...
@overload
def superpixels(
    image: LargeImage, n_segments: int | None = None, **options: Unpack[_Options]
) -> TiledLabels: ...
@overload
def superpixels(
    image: da.Array, n_segments: int | None = None, **options: Unpack[_Options]
) -> da.Array: ...
@overload
def superpixels(
    image: _Gpu, n_segments: int | None = None, **options: Unpack[_Options]
) -> _Gpu | _Labels: ...
@overload
def superpixels(
    image: ImageLike, n_segments: int | None = None, **options: Unpack[_Options]
) -> _Labels: ...
def superpixels(
    image: Any,  # The overloads above say what.
    n_segments: int | None = None,
    *,
    size: float | None = None,
    compactness: float = DEFAULT_COMPACTNESS,
    texture: float | Literal["auto"] = 0,
    edges: ArrayLike = False,
    mask: ArrayLike | None = None,
    seeds: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    color: bool | None = None,
    value_range: ArrayLike | None = None,
    spacing: Sequence[float] | None = None,
    batch: bool = False,
    device: Device = None,
    threads: int | None = None,
) -> _Labels | TiledLabels | da.Array | _Gpu:
    """Divide an image into exactly `n_segments` connected superpixels.

    Fronts march over a small copy of the image, their regions merge down to the count, and the
    borders are then refined at each size up to the full one. Flat areas get even, convex cells.

    Parameters
    ----------
    image : array-like or PIL image
        Grey, colour or many bands, of any real type; or a volume. A pixel gets 0 if it is
        masked or NaN in all its bands; a value that only some bands lack draws no border.
        A Dask array or a `LargeImage` is worked on by tiles, and gives lazy labels.
    n_segments : int, optional
        The count. By default 400: fewer on a tiny image, more if the mask has more islands.
    size : float, optional
        Or the mean number of pixels in a superpixel.
    compactness : float
        Higher tends to even cells, and lower follows colour more closely. It means the same
        for every type and range of input.
    texture : float or "auto"
        The weight of texture beside colour; 1 suits photos. "auto" sets both weights from the
        image, and follows texture alone where the image is a pattern. Not for volumes.
    edges : bool or array-like
        True follows the edges that a small shipped network finds in a colour or grey photo: more
        accurate, and some ten times slower. Or give your own map, from 0 to 1 (to 255 if uint8).
    mask : array-like, optional
        Non-zero on the pixels to divide.
    seeds : (K, ndim) array-like, optional
        Points in array order, in place of `n_segments`. Seed `i` lies in label `i + 1`.
    channel_axis : int, None or "auto"
        Where the channels are; None for a grey volume. A 2-D array is always grey. By default, its
        file or xarray's names say; or else they are last, and a shape that leaves doubt is an error.
    color : bool, optional
        Whether the first three channels are sRGB. By default they are if there are 3 or 4.
    value_range : (low, high), or one such pair for each band, optional
        The values of black and white. By default uint8 spans 0 to 255, and any other type takes a
        rising curve over its valid values, which is straight unless that would erase the picture.
    spacing : sequence of float, optional
        The size of a pixel along each axis.
    batch : bool
        Whether the first axis counts images. `channel_axis` counts that axis too, so it is 1 for
        PyTorch's layout. `mask` is one for all the images, or one for each.
    device : "cpu", "cuda" or "cuda:N", optional
        By default, where the image is. A GPU needs the `gpu` extra, and takes no volume, `texture`,
        `edges` or `spacing`. A CuPy array or a CUDA tensor gets labels of its own kind there.
    threads : int, optional
        At most this many; by default every core. The result does not depend on it.

    Returns
    -------
    labels : int32 array
        `1..n_segments`, each 4-connected (6-connected in a volume), and 0 where masked.

    References
    ----------
    Chang and Figliuzzi, "Fast marching based superpixels", 2020, doi:10.1515/mathm-2020-0105.

    Examples
    --------
    >>> import numpy as np, wavecut
    >>> image = np.random.default_rng(0).random((60, 80, 3))
    >>> int(wavecut.superpixels(image, 75).max())
    75
    """
    weight = color_weight(compactness)
    threads = thread_count(threads)
    if seeds is not None and size is not None:
        raise ValueError("give seeds or size, not both")
    request = Request(n_segments, size, seeds, weight, mask, channel_axis, color, value_range)
    by_tiles = (isinstance(image, LargeImage) or is_dask(image)) and not batch
    if (gpu := gpu_for(device, image)) is not None:
        if by_tiles:
            raise ValueError(
                'tiles need device="cpu": leave the device out, or load the whole image'
            )
        _refuse('needs device="cpu"', texture=texture, edges=edges, spacing=spacing)
        from wavecut.superpixel.cuda.multiscale import gpu_superpixels

        return gpu_superpixels(gpu, image, batch, request)
    if by_tiles:
        from wavecut.superpixel.tiled.labels import tiled_superpixels

        why = "cannot be tiled: leave it out, or load the whole image"
        _refuse(why, texture=texture, edges=edges, seeds=seeds, spacing=spacing)
        return tiled_superpixels(image, request, threads)

    def divide(values: Values, threads: int) -> np.ndarray:
        raster = as_raster(values, color, value_range, spacing)
        count, points = count_and_seeds(raster, n_segments, size, seeds)
        found = _edges(edges, raster, threads)
        features = _texture(texture, raster, count, threads), found
        guidance = BY_NETWORK if found and found.embedding is not None else None
        return multiscale_superpixels(
            raster, count, threads, points, weight, *features, guidance=guidance
        )

    if not batch:
        return divide(as_values(image, channel_axis, mask), threads)
    images = as_batch(image, channel_axis, mask)
    has_options = any(map(_is_given, (seeds, spacing, texture, edges)))
    return _each(divide, images, None if has_options else request, threads)


def color_weight(compactness: float) -> float:
    """The weight of colour against shape, for a compactness that is checked here."""
    rise = real_number("compactness", compactness, 1e-3, 1e6) / DEFAULT_COMPACTNESS
    return 1 / min(rise, max(rise**_EASING, rise**2 / _CELLS_RISE))


def _each(
    divide: Callable[[Values, int], np.ndarray], images: Values, plain: Request | None, threads: int
) -> np.ndarray:
    """Images go through one kernel together, if the request is a `plain` one."""
    labels, plan = np.empty(images.shape, np.int32), None
    area, bands = labels[0].size, images.values.shape[-1]
    is_whole = images.valid is None and images.missing is None
    is_alone = area <= THUMBNAIL or len(labels) >= threads  # Whether an image gets one thread.
    if plain and is_whole and is_alone and has_one_curve(bands, as_color(plain.color, bands)):
        ranges, count = as_ranges(plain.value_range, bands), count_for(area, None, *plain[:2])
        plan = plan_for(labels.shape[1:], count, plain.weight)
    step = max(_CHUNK // area, 1) if plan else 1

    def work(part: slice) -> None:
        for first in range(part.start, part.stop, step):
            some = slice(first, min(first + step, part.stop))
            if plan:
                divide_thumbnails(
                    batch_pixels(images.values[some], ranges), True, plan, labels[some]
                )
            else:
                labels[first] = divide(images.item(first), max(threads // len(labels), 1))

    share(work, len(labels), EFFORT * area, threads)
    return labels


def _is_given(value: object) -> bool:
    return value is not None and not (np.isscalar(value) and not value)


def _refuse(why: str, **keywords: object) -> None:
    for name, value in keywords.items():
        if _is_given(value):
            raise ValueError(f"{name} {why}")


def _edges(edges: ArrayLike | None, raster: Raster, threads: int) -> Edges | None:
    if edges is None or isinstance(edges, bool | np.bool_):
        if edges and not applies_to(raster):
            raise ValueError("edges=True is for colour and grey photos: give other images a map")
        return learned_edges(raster, threads) if edges else None
    values = np.ma.filled(as_array("edges", edges), 0)
    check_covers("edges", values.shape, raster.shape)
    values = values if raster.valid is None else np.where(raster.valid, values, 0)
    top = 255 if values.dtype == np.uint8 and values.max() > 1 else 1
    if not 0 <= values.min() <= values.max() <= top:
        raise ValueError(f"edges must be from 0 to 1, not from {values.min()} to {values.max()}")
    return Edges(
        full_size(raster), (values * np.float32(255 / top) + 0.5).astype(np.uint8, order="C")
    )


def _texture(texture: float | str, raster: Raster, count: int, threads: int) -> Texture | None:
    if isinstance(texture, str | bool) and texture != "auto":
        raise ValueError(f'texture must be a weight or "auto", not {texture!r}')
    weight = None if isinstance(texture, str) else real_number("texture", texture, 0, 1e3)
    if weight == 0:
        return None
    if len(raster.shape) != 2:
        raise ValueError("texture is for images, not volumes")
    return describe_texture(raster, (raster.area / count) ** 0.5, weight, threads)
