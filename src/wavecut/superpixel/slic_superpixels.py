"""SLIC (Achanta et al., 2012): k-means on colour and position, within a window around each centre."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wavecut.core.arrays import ImageLike
from wavecut.core.axes import ChannelAxis
from wavecut.core.checks import real_number
from wavecut.core.image import Raster, as_raster, as_values
from wavecut.core.runs import Runs, runs_of
from wavecut.core.threads import share, thread_count
from wavecut.features.color import LAB_STEPS, fill_lab_planes
from wavecut.superpixel.connectivity import absorb_strays
from wavecut.superpixel.kmeans import COLOUR, MASKED, cluster, new_planes
from wavecut.superpixel.seeds import as_count, cell_width, lowest_gradient, spread_seeds

ITERATIONS = 10


def slic_superpixels(raster: Raster, count: int, compactness: float, threads: int) -> Runs:
    """About `count` connected superpixels."""
    shape, (width, bands) = raster.shape, raster.pixels.shape[-2:]
    pixels = raster.pixels.reshape(-1, width, bands)
    planes = new_planes(*pixels.shape)
    share(
        lambda rows: fill_lab_planes(pixels[rows], raster.color, planes[rows]),
        len(pixels),
        width,
        threads,
    )
    lab = planes.transpose(0, 2, 1)[:, :width].reshape(*shape, bands)
    seeds = spread_seeds(shape, raster.valid, raster.spacing, count)
    seeds = lowest_gradient(seeds, lab, raster.valid)
    centres = np.zeros((count + 1, COLOUR + bands), np.float32)
    centres[1:, COLOUR - len(shape) : COLOUR], centres[1:, COLOUR:] = seeds, lab[tuple(seeds.T)]
    if raster.valid is not None:
        np.copyto(lab[..., 0], MASKED, where=~raster.valid)
    extents = [length * step for length, step in zip(shape, raster.spacing, strict=True)]
    interval = cell_width(extents, count * math.prod(shape) / raster.area)
    steps, weight = (1.0, *raster.spacing)[-3:], LAB_STEPS * compactness / interval
    window = [max(interval / step, 1) for step in steps], [step * weight for step in steps]
    labels = cluster(planes, shape, centres, np.array(window, np.float32), ITERATIONS, threads)
    runs = runs_of(labels, count + 1)
    del labels  # The next step reuses its memory.
    return absorb_strays(runs, lab, centres[:, COLOUR:])


def slic(
    image: ImageLike,
    n_segments: int | None = None,
    *,
    compactness: float = 10.0,
    mask: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    color: bool | None = None,
    value_range: ArrayLike | None = None,
    spacing: Sequence[float] | None = None,
    threads: int | None = None,
) -> NDArray[np.int32]:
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

    Examples
    --------
    >>> import numpy as np, wavecut
    >>> int(wavecut.slic(np.zeros((60, 80)), 12).max())
    12
    """
    compactness, threads = real_number("compactness", compactness, 1e-3, 1e6), thread_count(threads)
    raster = as_raster(as_values(image, channel_axis, mask), color, value_range, spacing)
    return slic_superpixels(raster, as_count(n_segments, raster), compactness, threads).paint(
        threads
    )
