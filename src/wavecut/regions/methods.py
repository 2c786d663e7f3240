"""`hierarchy` and `segment`, and the table of their methods."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wavecut.core.arrays import Device, ImageLike, gpu_for
from wavecut.core.axes import ChannelAxis
from wavecut.core.checks import one_of
from wavecut.core.image import Raster, as_raster, as_values
from wavecut.core.labels import as_labels
from wavecut.core.runs import Runs
from wavecut.core.threads import thread_count
from wavecut.features.edges import applies_to
from wavecut.regions.color import color_hierarchy
from wavecut.regions.learned import Learned
from wavecut.regions.leaves import Request
from wavecut.regions.sncut import SNcut
from wavecut.regions.tree import Hierarchy, check_cut
from wavecut.superpixel.seeds import as_count

#: A method that has settings is an object which holds them. A new method needs only a line here.
METHODS: dict[str, Callable[[Request], Hierarchy]] = {
    "learned": Learned("learned"),
    "deep": Learned("deep"),
    "color": color_hierarchy,
    "sncut": SNcut(),
}


def hierarchy(
    image: ImageLike,
    method: str | SNcut | None = None,
    *,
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
        "learned", the default for colour and grey photos: a small shipped network finds edges,
        and another decides which regions merge.
        "deep": the same with DINOv2's features; slower and better.
        "color", the default for other images: normalized cuts on colour and texture, untrained.
        "sncut": the SNcut paper's method; an `SNcut` sets its parameters.
    labels : array-like, optional
        Your own superpixels. Each connected piece is one leaf, and label 0 is left out.
    n_segments : int, optional
        How many superpixels to make, if `labels` is not given: by default 400, or 200 for SNcut.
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

    Examples
    --------
    >>> import numpy as np, wavecut
    >>> tree = wavecut.hierarchy(np.random.default_rng(0).random((60, 80, 3)))
    >>> int(tree.cut(n_regions=8).max())
    8
    """
    raster = as_raster(as_values(image, channel_axis, mask), color, value_range, spacing)
    return _build(raster, method, labels, n_segments, 1, _gpu(device, image, method), threads)


def segment(
    image: ImageLike,
    method: str | SNcut | None = None,
    *,
    n_regions: int | None = None,
    threshold: float | None = None,
    labels: ArrayLike | None = None,
    n_segments: int | None = None,
    mask: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    color: bool | None = None,
    value_range: ArrayLike | None = None,
    spacing: Sequence[float] | None = None,
    device: Device = None,
    threads: int | None = None,
) -> NDArray[np.int32]:
    """Divide an image into connected regions: `hierarchy` and its `cut` in one call.

    Parameters
    ----------
    image, method
        As for `hierarchy`.
    n_regions : int, optional
        Exactly this many regions.
    threshold : float, optional
        Or a scale, from 0 (the superpixels) to 1 (one region). The default is 0.5.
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
    check_cut(n_regions, threshold)
    raster = as_raster(as_values(image, channel_axis, mask), color, value_range, spacing)
    fewest = 1 if n_regions is None else as_count(n_regions, raster, name="n_regions")
    tree = _build(raster, method, labels, n_segments, fewest, _gpu(device, image, method), threads)
    return tree.cut(n_regions, threshold=threshold)


def _gpu(device: Device, image: ImageLike, method: str | SNcut | None) -> int | None:
    gpu = gpu_for(device, image)
    if gpu is not None and device is not None and method != "deep":
        raise ValueError('only method="deep" uses a GPU: leave the device out')
    return gpu


def _build(
    raster: Raster,
    method: str | SNcut | None,
    labels: ArrayLike | None,
    n_segments: int | None,
    fewest: int,
    gpu: int | None,
    threads: int | None,
) -> Hierarchy:
    """`fewest` is the least that the default number of superpixels may be."""
    if labels is not None and n_segments is not None:
        raise ValueError("give labels or n_segments, not both")
    own = None if labels is None else _own_superpixels(labels, raster)
    if method is None:
        method = "learned" if applies_to(raster) else "color"
    build = method if isinstance(method, SNcut) else METHODS[one_of("method", method, (*METHODS,))]
    return build(Request(raster, thread_count(threads), n_segments, own, fewest, gpu))


def _own_superpixels(labels: ArrayLike, raster: Raster) -> Runs:
    """The labels in their own order if each is connected, or else their pieces."""
    runs = as_labels(labels, raster.shape).runs
    if raster.valid is not None:
        runs = as_labels(runs.paint() * raster.valid).runs
    if runs.highest == 0:
        raise ValueError("labels holds no region: every valid pixel is 0")
    pieces = runs.pieces()
    return runs if pieces.highest == runs.highest else pieces
