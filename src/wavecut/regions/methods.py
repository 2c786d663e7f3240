"""The region functions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from wavecut.core.arrays import gpu_for
from wavecut.core.checks import one_of
from wavecut.core.image import Raster, as_raster, as_values
from wavecut.core.labels import as_labels
from wavecut.core.runs import Runs, runs_of
from wavecut.core.threads import thread_count
from wavecut.features.edges import Edges, applies_to, learned_edges
from wavecut.regions import sncut
from wavecut.regions.color import color_hierarchy
from wavecut.regions.learned import learned_hierarchy, shipped_model
from wavecut.regions.sncut import SNcut
from wavecut.regions.tree import Hierarchy, check_cut
from wavecut.superpixel.multiscale import multiscale_superpixels
from wavecut.superpixel.seeds import as_count

METHODS = ("learned", "deep", "color", "sncut")


def hierarchy(
    image: Any,
    method: str | SNcut | None = None,
    *,
    labels: Any = None,
    n_segments: int | None = None,
    mask: Any = None,
    channel_axis: int | None = -1,
    color: bool | None = None,
    value_range: Sequence[float] | None = None,
    spacing: Sequence[float] | None = None,
    device: Any = None,
    threads: int | None = None,
) -> Hierarchy:
    """Group an image's superpixels into nested regions, to be cut at any scale.

    Parameters
    ----------
    image, mask, channel_axis, color, value_range, spacing, threads
        As for `superpixels`.
    method : str or SNcut, optional
        "learned", the default for colour and grey photos: a small shipped network finds edges,
        and another decides which regions merge.
        "deep": the same with DINOv2's features; slower, better, and needs the `deep` extra.
        "color", the default for other images: normalized cuts on colour and texture, untrained.
        "sncut": the SNcut paper's method; an `SNcut` sets its parameters.
    labels : array-like, optional
        Your own superpixels. Each connected piece is one leaf, and label 0 is left out.
    n_segments : int, optional
        How many superpixels to make, if `labels` is not given: by default 400, or 200 for SNcut.
    device : "cpu", "cuda" or "cuda:N", optional
        Where "deep" runs DINOv2; by default, where the image is.

    Examples
    --------
    >>> import numpy as np, wavecut
    >>> tree = wavecut.hierarchy(np.random.default_rng(0).random((60, 80, 3)))
    >>> int(tree.cut(n_regions=8).max())
    8
    """
    raster = as_raster(as_values(image, channel_axis, mask), color, value_range, spacing)
    return _build(
        raster, method, labels, n_segments, 1, thread_count(threads), _gpu(device, image, method)
    )


def segment(
    image: Any,
    method: str | SNcut | None = None,
    *,
    n_regions: int | None = None,
    threshold: float | None = None,
    labels: Any = None,
    n_segments: int | None = None,
    mask: Any = None,
    channel_axis: int | None = -1,
    color: bool | None = None,
    value_range: Sequence[float] | None = None,
    spacing: Sequence[float] | None = None,
    device: Any = None,
    threads: int | None = None,
) -> np.ndarray:
    """Divide an image into connected regions: `hierarchy` and its `cut` in one call.

    Parameters
    ----------
    n_regions : int, optional
        Exactly this many regions.
    threshold : float, optional
        Or a scale, from 0 (the superpixels) to 1 (one region). The default is 0.5.

    The other parameters are those of `hierarchy`.

    Returns
    -------
    labels : int32 array
        `1..K`, and 0 where masked.
    """
    check_cut(n_regions, threshold)
    raster = as_raster(as_values(image, channel_axis, mask), color, value_range, spacing)
    fewest = 1 if n_regions is None else as_count(n_regions, raster, name="n_regions")
    tree = _build(
        raster,
        method,
        labels,
        n_segments,
        fewest,
        thread_count(threads),
        _gpu(device, image, method),
    )
    return tree.cut(n_regions, threshold=threshold)


def _gpu(device: Any, image: Any, method: str | SNcut | None) -> int | None:
    gpu = gpu_for(device, image)
    if gpu is not None and device is not None and method != "deep":
        raise ValueError('only method="deep" uses a GPU: leave the device out')
    return gpu


def _build(
    raster: Raster,
    method: str | SNcut | None,
    labels: Any,
    n_segments: int | None,
    fewest: int,
    threads: int,
    gpu: int | None,
) -> Hierarchy:
    """`fewest` is the least that the default number of superpixels may be."""
    if labels is not None and n_segments is not None:
        raise ValueError("give labels or n_segments, not both")
    own = None if labels is None else _own_superpixels(labels, raster)
    if method is None:
        method = "learned" if applies_to(raster) else "color"
    if isinstance(method, SNcut) or one_of("method", method, METHODS) == "sncut":
        return _sncut(
            raster,
            method if isinstance(method, SNcut) else SNcut(),
            own,
            n_segments,
            fewest,
            threads,
        )
    count = as_count(n_segments, raster)
    count = count if n_segments else max(count, fewest)
    if method == "color":
        return color_hierarchy(raster, own or _leaves(raster, count, None, threads), threads)
    if not applies_to(raster):
        raise ValueError(
            f'method="{method}" is for colour and grey photos: give other images method="color"'
        )
    edges = learned_edges(raster, threads)
    return learned_hierarchy(
        raster, own or _leaves(raster, count, edges, threads), edges, shipped_model(method), gpu
    )


def _leaves(raster: Raster, count: int, edges: Edges | None, threads: int) -> Runs:
    return runs_of(multiscale_superpixels(raster, count, threads, edges=edges), count)


def _sncut(
    raster: Raster,
    settings: SNcut,
    own: Runs | None,
    n_segments: int | None,
    fewest: int,
    threads: int,
) -> Hierarchy:
    if len(raster.shape) != 2:
        raise ValueError('SNcut is for images: give a volume method="color"')
    count = as_count(n_segments, raster, sncut.SUPERPIXELS)
    # SLIC's count is not exact, so it needs room above the number of regions.
    count = count if n_segments else min(max(count, 2 * fewest), raster.area)
    raster = sncut.blurred(raster, settings, threads)
    return sncut.sncut_hierarchy(
        raster, own or sncut.denoised_superpixels(raster, count, settings, threads), settings
    )


def _own_superpixels(labels: Any, raster: Raster) -> Runs:
    """The labels in their own order if each is connected, or else their pieces."""
    runs = as_labels(labels, raster.shape).runs
    if raster.valid is not None:
        runs = as_labels(runs.paint() * raster.valid).runs
    if runs.highest == 0:
        raise ValueError("labels holds no region: every valid pixel is 0")
    pieces = runs.pieces()
    return runs if pieces.highest == runs.highest else pieces
