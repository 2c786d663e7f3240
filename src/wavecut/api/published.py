"""Superpixel methods as their papers describe them."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from wavecut.base.checks import one_of, real_number, thread_count
from wavecut.cues.raster import Raster
from wavecut.inputs.counts import as_count, count_and_seeds
from wavecut.inputs.images import as_array, as_raster, as_values
from wavecut.partition.clustering import slic_superpixels
from wavecut.partition.eikonal import Settings, eikonal_superpixels


def fms(
    image: Any,
    n_segments: int | None = None,
    *,
    color_weight: float = 3.0,
    texture_weight: float = 0.0,
    texture: Any = "textons",
    velocity: Literal["fms", "ergc"] = "fms",
    seeding: Literal["entropy", "grid"] = "entropy",
    centers: Literal["running", "fixed"] = "running",
    refine: bool = True,
    return_times: bool = False,
    mask: Any = None,
    seeds: Any = None,
    channel_axis: int | None = -1,
    color: bool | None = None,
    value_range: Sequence[float] | None = None,
    spacing: Sequence[float] | None = None,
) -> Any:
    """Fast-marching superpixels as published; the defaults are the paper's BSDS500 set-up.

    Parameters
    ----------
    image, n_segments, mask, seeds, channel_axis, color, value_range, spacing
        As for `superpixels`. With `seeds` there is no seeding and no refinement.
    color_weight, texture_weight : float
        w0 and w1 of Eq. 11. Colour is CIELAB, each channel scaled to a deviation of 1.
    texture : "textons", "gabor" or array-like
        Histograms of 8 textons, compared by chi-squared; or the 16 Gabor responses, or your own
        features with their bands last, compared by Euclidean distance.
    velocity : "fms" or "ergc"
        Eq. 11, or ERGC's Eq. 14, which has no weights.
    seeding : "entropy" or "grid"
        Section 2.4. Either way a seed moves to the lowest gradient in its 3x3.
    centers : "running" or "fixed"
        Whether a region is compared by its mean so far (Eq. 7), or by its seed.
    refine : bool
        Whether up to 100 of the seeds are put where the fronts arrived last (section 2.5).
    return_times : bool
        Whether to return the arrival times too.

    Returns
    -------
    labels : int32 array
        `1..n_segments`, each connected, and 0 where masked.
    times : float32 array
        Only with `return_times`. In pixels at full speed, and infinite where masked.

    Examples
    --------
    >>> import numpy as np, wavecut
    >>> labels, times = wavecut.fms(np.zeros((1, 4)), seeds=[[0, 0]], return_times=True)
    >>> times.tolist()
    [[0.0, 1.0, 2.0, 3.0]]
    """
    raster = as_raster(as_values(image, channel_axis, mask), color, value_range, spacing)
    settings = Settings(
        real_number("color_weight", color_weight, 0, 1e6),
        real_number("texture_weight", texture_weight, 0, 1e6),
        _as_texture(texture, texture_weight, raster),
        one_of("velocity", velocity, ("fms", "ergc")),
        one_of("seeding", seeding, ("entropy", "grid")),
        one_of("centers", centers, ("running", "fixed")) == "running",
        bool(refine),
    )
    if velocity == "ergc" and texture_weight:
        raise ValueError("ERGC's velocity has no texture term: leave texture_weight at 0")
    count, points = count_and_seeds(raster, n_segments, None, seeds)
    labels, times = eikonal_superpixels(raster, count, points, settings)
    return (labels, times.copy()) if return_times else labels


def _as_texture(texture: Any, weight: float, raster: Raster) -> Any:
    if not weight and not (isinstance(texture, str) and texture == "textons"):
        raise ValueError("texture has no effect unless texture_weight is above 0")
    if isinstance(texture, str):
        if weight and len(raster.shape) != 2:
            raise ValueError(
                "the Gabor bank is for images: give a volume your own texture features"
            )
        return one_of("texture", texture, ("textons", "gabor"))
    features = np.ma.filled(as_array("texture", texture).astype(np.float32), np.nan)
    if raster.shape not in (features.shape, features.shape[:-1]) or not features.size:
        raise ValueError(
            f"texture has shape {features.shape}, but the image's pixels have shape {raster.shape}"
        )
    features = features.reshape(*raster.shape, -1)
    if not (np.abs(features if raster.valid is None else features[raster.valid]) < 1e15).all():
        raise ValueError("texture must be finite on every valid pixel")
    return features


def slic(
    image: Any,
    n_segments: int | None = None,
    *,
    compactness: float = 10.0,
    mask: Any = None,
    channel_axis: int | None = -1,
    color: bool | None = None,
    value_range: Sequence[float] | None = None,
    spacing: Sequence[float] | None = None,
    threads: int | None = None,
) -> np.ndarray:
    """SLIC as published: ten rounds of local k-means, after which stray pieces join a neighbour.

    Parameters
    ----------
    image, n_segments, mask, channel_axis, color, value_range, spacing, threads
        As for `superpixels`, except that a cluster may die out, so the count can differ a little.
    compactness : float
        The paper's m: the CIELAB distance that weighs as much as one grid interval.

    Returns
    -------
    labels : int32 array
        `1..K`, each connected, and 0 where masked.

    References
    ----------
    Achanta et al., "SLIC superpixels compared to state-of-the-art superpixel methods", 2012.
    """
    compactness, threads = real_number("compactness", compactness, 1e-3, 1e6), thread_count(threads)
    raster = as_raster(as_values(image, channel_axis, mask), color, value_range, spacing)
    return slic_superpixels(raster, as_count(n_segments, raster), compactness, threads).paint()
