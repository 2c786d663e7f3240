"""The region functions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from wavecut.base.checks import one_of, thread_count
from wavecut.base.runs import Runs, runs_of
from wavecut.cues.raster import Raster
from wavecut.inputs.counts import as_count
from wavecut.inputs.images import as_raster, as_values
from wavecut.inputs.labels import as_labels
from wavecut.partition.multiscale import multiscale_superpixels
from wavecut.regions import sncut
from wavecut.regions.color import color_hierarchy
from wavecut.regions.sncut import SNcut
from wavecut.regions.tree import Hierarchy, check_cut

METHODS = ("color", "sncut")


def hierarchy(
    image: Any,
    method: str | SNcut = "color",
    *,
    labels: Any = None,
    n_segments: int | None = None,
    mask: Any = None,
    channel_axis: int | None = -1,
    color: bool | None = None,
    value_range: Sequence[float] | None = None,
    spacing: Sequence[float] | None = None,
    threads: int | None = None,
) -> Hierarchy:
    """Group an image's superpixels into nested regions, to be cut at any scale.

    Parameters
    ----------
    image, mask, channel_axis, color, value_range, spacing, threads
        As for `superpixels`.
    method : str or SNcut
        "color": recursive normalized cuts on colour and texture. It needs no trained weights.
        "sncut": the SNcut paper's method; an `SNcut` sets its parameters.
    labels : array-like, optional
        Your own superpixels. Each connected piece is one leaf, and label 0 is left out.
    n_segments : int, optional
        How many superpixels to make, if `labels` is not given: by default 400, or 200 for SNcut.

    Examples
    --------
    >>> import numpy as np, wavecut
    >>> tree = wavecut.hierarchy(np.random.default_rng(0).random((60, 80, 3)))
    >>> int(tree.cut(n_regions=8).max())
    8
    """
    raster = as_raster(as_values(image, channel_axis, mask), color, value_range, spacing)
    return _build(raster, method, labels, n_segments, 1, thread_count(threads))


def segment(
    image: Any,
    method: str | SNcut = "color",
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
    tree = _build(raster, method, labels, n_segments, fewest, thread_count(threads))
    return tree.cut(n_regions, threshold=threshold)


def _build(
    raster: Raster,
    method: str | SNcut,
    labels: Any,
    n_segments: int | None,
    fewest: int,
    threads: int,
) -> Hierarchy:
    """`fewest` is the least that the default number of superpixels may be."""
    if not isinstance(method, SNcut) and one_of("method", method, METHODS) == "sncut":
        method = SNcut()
    if isinstance(method, SNcut):
        if len(raster.shape) != 2:
            raise ValueError('SNcut is for images: give a volume method="color"')
        raster = sncut.blurred(raster, method, threads)
    if labels is None:
        leaves = _make_superpixels(raster, method, n_segments, fewest, threads)
    elif n_segments is None:
        leaves = _own_superpixels(labels, raster)
    else:
        raise ValueError("give labels or n_segments, not both")
    if isinstance(method, SNcut):
        return sncut.sncut_hierarchy(raster, leaves, method)
    return color_hierarchy(raster, leaves, threads)


def _make_superpixels(
    raster: Raster, method: str | SNcut, n_segments: int | None, fewest: int, threads: int
) -> Runs:
    if isinstance(method, SNcut):
        count = as_count(n_segments, raster, sncut.SUPERPIXELS)
        # SLIC's count is not exact, so it needs room above the number of regions.
        count = count if n_segments else min(max(count, 2 * fewest), raster.area)
        return sncut.denoised_superpixels(raster, count, method, threads)
    count = as_count(n_segments, raster)
    count = count if n_segments else max(count, fewest)
    return runs_of(multiscale_superpixels(raster, count, threads), count)


def _own_superpixels(labels: Any, raster: Raster) -> Runs:
    """The labels in their own order if each is connected, or else their pieces."""
    runs = as_labels(labels, raster.shape).runs
    if raster.valid is not None:
        runs = as_labels(runs.paint() * raster.valid).runs
    if runs.highest == 0:
        raise ValueError("labels holds no region: every valid pixel is 0")
    pieces = runs.pieces()
    return runs if pieces.highest == runs.highest else pieces
