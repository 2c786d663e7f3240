"""The scores of superpixels (FMS, section 3.1)."""

import math

import numpy as np
from numpy.typing import ArrayLike

from wavecut.core.arrays import ImageLike
from wavecut.core.axes import ChannelAxis
from wavecut.core.borders import contours, near
from wavecut.core.contingency import f_measure
from wavecut.core.description import Description
from wavecut.core.image import as_values
from wavecut.core.jit import at, kernel
from wavecut.core.labels import Labels, aligned, as_labels, contingency_table, known_pixels
from wavecut.core.runs import Runs
from wavecut.measure.totals import measure

#: A contour pixel is found if another lies within this many pixels.
TOLERANCE = 2
#: A segment this many times smaller than the mean is a speck.
SPECK_RATIO = 10
#: Counts of up to 255 fit in bytes, of which a vector holds the most.
_BLOCK = 128


def superpixel_scores(labels: ArrayLike, truths: ArrayLike) -> dict[str, float]:
    """Score one image's superpixels, as means over its annotators.

    Parameters
    ----------
    labels : array-like
        Non-negative integers, one for each pixel.
    truths : array-like
        The ground truth: one label array, or a sequence or stack with one for each annotator.
        Its masked pixels are left out.

    Returns
    -------
    scores : dict
        `count`; `specks`, the share of segments under a tenth of the mean size; `asa`, achievable
        segmentation accuracy; `ue`, undersegmentation error (Neubert and Protzel); `br`, `bp` and
        `bf`, boundary recall, precision and F within 2 pixels; `compactness`; and `density`, the
        share of pixels on a contour. Contours lie on both sides of a border.

    References
    ----------
    .. [1] Neubert and Protzel, "Superpixel benchmark and comparison", Forum Bildverarbeitung, 2012.

    Examples
    --------
    >>> from wavecut import metrics
    >>> metrics.superpixel_scores([[1, 1, 2, 2]], [[5, 5, 5, 6]])["asa"]
    0.75
    """
    array, truths = aligned(labels, truths)
    segments = as_labels(array).runs
    drawn, sizes = contours(array, TOLERANCE), segments.sizes()
    near_drawn = near(drawn, TOLERANCE)
    rows = []
    for each in truths:
        table, known = contingency_table(segments, each), known_pixels(each)
        true, own, near_own = contours(np.ma.getdata(each), TOLERANCE, known), drawn, near_drawn
        if known is not None:
            own = contours(array, TOLERANCE, known)
            near_own = near(own, TOLERANCE)
        recall, precision = _share(near_own, true), _share(near(true, TOLERANCE), own)
        areas = table.totals(0)
        largest = np.zeros(table.rows, table.counts.dtype)
        np.maximum.at(largest, table.pairs[:, 0], table.counts)
        leak = np.minimum(table.counts, areas[table.pairs[:, 0]] - table.counts).sum()
        f = float(f_measure(precision, recall))
        rows.append((largest.sum() / areas.sum(), leak / areas.sum(), recall, precision, f))
    present = sizes[sizes > 0]
    return {
        "count": float(present.size),
        "specks": float(np.mean(present < present.mean() / SPECK_RATIO)),
        **dict(zip(("asa", "ue", "br", "bp", "bf"), np.mean(rows, axis=0).tolist(), strict=True)),
        "compactness": _compactness(segments),
        "density": np.count_nonzero(drawn) / array.size,
    }


def _share(found: np.ndarray, wanted: np.ndarray) -> float:
    hits, total = _count(found.ravel().view(np.uint8), wanted.ravel().view(np.uint8))
    return hits / total if total else 1.0


@kernel
def _count(found: np.ndarray, wanted: np.ndarray) -> tuple[int, int]:
    hits = total = 0
    for start in range(0, wanted.size, _BLOCK):
        some_hits = some = np.uint8(0)
        for index in range(min(_BLOCK, wanted.size - start)):
            some_hits = np.uint8(some_hits + (found[at(start + index)] & wanted[at(start + index)]))
            some = np.uint8(some + wanted[at(start + index)])
        hits, total = hits + int(some_hits), total + int(some)
    return hits, total


def compactness(labels: ArrayLike) -> float:
    """How round the segments are, weighted by their areas.

    Parameters
    ----------
    labels : array-like
        Non-negative integers, one for each pixel.

    Returns
    -------
    compactness : float
        The mean of `4 pi A / P ** 2`, with the image's frame as part of the perimeter `P`. In a
        volume it is that of `36 pi V ** 2 / A ** 3`.

    References
    ----------
    .. [1] Schick, Fischer and Stiefelhagen, "Measuring and evaluating the compactness of
       superpixels", ICPR 2012.

    Examples
    --------
    >>> from wavecut import metrics
    >>> round(metrics.compactness([[1, 1], [1, 1]]), 3)
    0.785
    """
    return _compactness(as_labels(labels).runs)


def _compactness(segments: Runs) -> float:
    ndim, sizes = len(segments.shape), segments.sizes().astype(float)
    sides = np.maximum(segments.perimeters(), 1).astype(float)
    roundness = (4 if ndim == 2 else 36) * math.pi * sizes ** (ndim - 1) / sides**ndim
    return float(roundness @ sizes / sizes.sum())


def explained_variation(
    labels: ArrayLike, image: ImageLike, *, channel_axis: ChannelAxis = "auto"
) -> float:
    """How well the segments' means stand in for the image. It needs no ground truth.

    Parameters
    ----------
    labels : array-like
        Non-negative integers, one for each pixel.
    image, channel_axis
        As for `superpixels`.

    Returns
    -------
    share : float
        Of the variance of the image's valid pixels, which the means keep.

    References
    ----------
    .. [1] Moore, Prince, Warrell, Mohammed and Jones, "Superpixel lattices", CVPR 2008.

    Examples
    --------
    >>> from wavecut import metrics
    >>> metrics.explained_variation([[1, 1, 2, 2]], [[0, 2, 4, 6]])
    0.8
    """
    checked = as_values(image, channel_axis)
    runs, ids = as_labels(labels, checked.shape)
    with_zero = Labels(runs._replace(labels=runs.labels + 1, highest=runs.highest + 1), ids)
    moments = measure(checked, with_zero, ["values"], Description())["values"]
    sizes, first = moments.number, moments.first[..., 0]
    offsets = first / np.maximum(sizes, 1)
    means = np.where(sizes, moments.least[..., 0] + offsets, 0)
    mean = (sizes * means).sum(axis=0) / np.maximum(sizes.sum(axis=0), 1)
    kept = (sizes * (means - mean) ** 2).sum()
    total = kept + (moments.second[..., 0, 0] - first * offsets).sum()
    return float(kept / total) if total else 1.0
