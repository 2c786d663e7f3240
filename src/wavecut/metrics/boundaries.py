"""The boundary score of the BSDS500 benchmark, which matches contour pixels one to one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wavecut.core.checks import real_number
from wavecut.core.contingency import f_measure
from wavecut.core.labels import as_ground_truth, label_array, label_list

if TYPE_CHECKING:
    from scipy.spatial import KDTree

#: Distances are matched as whole numbers of these steps, as in the benchmark.
_STEPS_PER_PIXEL = 100
#: An unmatched pixel costs this many times the tolerance, which is more than any detour.
_UNMATCHED = 100
#: The benchmark interpolates this many steps between two scales.
_STEPS_PER_SCALE = 99


def boundary_counts(
    labels: ArrayLike, truths: ArrayLike, tolerance: float = 0.0075
) -> NDArray[np.int64]:
    """Thin the contours, and match their pixels one to one with each annotator's.

    Parameters
    ----------
    labels : array-like
        One label image, or a sequence of them at several scales.
    truths : array-like
        The ground truth, as for `region_scores`.
    tolerance : float
        How far apart two matched pixels may be, as a share of the diagonal.

    Returns
    -------
    counts : (scales, 4) array
        True pixels matched, true pixels (both summed over the annotators), drawn pixels that any
        annotator's matched, and drawn pixels. `boundary_summary` turns them into scores.

    References
    ----------
    .. [1] Arbeláez, Maire, Fowlkes and Malik, "Contour detection and hierarchical image
       segmentation", IEEE TPAMI 33(5), 2011.

    Examples
    --------
    >>> from wavecut import metrics
    >>> metrics.boundary_counts([[1, 1, 2]] * 4, [[5, 5, 6]] * 4).tolist()
    [[4, 4, 4, 4]]
    """
    listed = label_list(labels, 2)
    if np.ndim(listed[0]) > 2:
        raise ValueError("the boundary score is for images, not volumes")
    scales = [label_array(each) for each in listed]
    shape = scales[0].shape
    reach = real_number("tolerance", tolerance, 0, 0.1) * float(np.hypot(*shape[-2:]))
    ground_truths = [as_ground_truth(each, shape) for each in label_list(truths, 2)]
    voids = [np.ma.getmaskarray(each) for each in ground_truths]
    trues = list(map(_thin_contours, map(np.ma.getdata, ground_truths), voids))
    void = np.all(voids, axis=0)
    counts = np.zeros((len(scales), 4), np.int64)
    for index, scale in enumerate(scales):
        if index and np.array_equal(scale, scales[index - 1]):
            counts[index] = counts[index - 1]
            continue
        drawn = _thin_contours(label_array(scale, shape), void)
        matches = np.concatenate([_match(true, drawn, reach) for true in trues])
        true_pixels = sum(true.n for true in trues)
        counts[index] = len(matches), true_pixels, len(np.unique(matches)), drawn.n
    return counts


def _thin_contours(labels: np.ndarray, void: np.ndarray) -> KDTree:
    """As the benchmark draws them: the pixels whose lower right corner a border passes, thinned."""
    from scipy.spatial import KDTree
    from skimage.morphology import thin

    padded, padded_void = (np.pad(each, (0, 1), "edge") for each in (labels, void))
    marked = np.zeros(labels.shape, bool)
    for beside in (np.s_[1:, :-1], np.s_[:-1, 1:], np.s_[1:, 1:]):
        marked |= (padded[beside] != labels) & ~padded_void[beside]
    return KDTree(np.argwhere(thin(marked & ~void)))


def _match(true: KDTree, drawn: KDTree, reach: float) -> np.ndarray:
    """The drawn pixels in a matching that has the most pairs, and among those the least distance."""
    from scipy.sparse import csgraph, csr_array

    near = true.sparse_distance_matrix(drawn, reach, output_type="ndarray")
    if not near.size:
        return np.empty(0, int)
    # Each true pixel may also take a dummy partner of its own.
    dummies = np.arange(true.n)
    costs = np.r_[near["v"], np.full(true.n, _UNMATCHED * max(reach, 1))] * _STEPS_PER_PIXEL
    places = tuple(np.array([np.r_[near["i"], dummies], np.r_[near["j"], drawn.n + dummies]], "i4"))
    partners = csgraph.min_weight_full_bipartite_matching(csr_array((costs.round() + 1, places)))[1]
    return partners[partners < drawn.n]


def boundary_summary(counts: Sequence[ArrayLike]) -> dict[str, float]:
    """The boundary F at the best single scale, and at each image's best.

    Parameters
    ----------
    counts : sequence of arrays
        Each image's `boundary_counts`.

    Returns
    -------
    summary : dict
        `boundary_ods`, which may lie between two scales as in the benchmark; its `boundary_recall`
        and `boundary_precision`; and `boundary_ois`.

    References
    ----------
    .. [1] Arbeláez, Maire, Fowlkes and Malik, "Contour detection and hierarchical image
       segmentation", IEEE TPAMI 33(5), 2011.

    Examples
    --------
    >>> from wavecut import metrics
    >>> counts = metrics.boundary_counts([[1, 1, 2]] * 4, [[5, 5, 6]] * 4)
    >>> metrics.boundary_summary([counts])["boundary_ods"]
    1.0
    """
    table = np.array(counts, float)
    rates = _rates(table.sum(axis=0))
    between = np.linspace(0, len(rates) - 1, _STEPS_PER_SCALE * (len(rates) - 1) + 1)
    curve = np.column_stack([np.interp(between, np.arange(len(rates)), rate) for rate in rates.T])
    recall, precision = best = curve[_f(curve).argmax()]
    each_best = table[np.arange(len(table)), _f(_rates(table)).argmax(axis=1)]
    return {
        "boundary_ods": float(_f(best)),
        "boundary_ois": float(_f(_rates(each_best.sum(axis=0)))),
        "boundary_recall": float(recall),
        "boundary_precision": float(precision),
    }


def _rates(counts: np.ndarray) -> np.ndarray:
    """Recall and precision. To draw nothing where there is nothing to draw is perfect."""
    matched, wanted = counts[..., ::2], counts[..., 1::2]
    return np.where(wanted.any(axis=-1, keepdims=True), matched / np.maximum(wanted, 1), 1)


def _f(rates: np.ndarray) -> np.ndarray:
    recall, precision = np.moveaxis(rates, -1, 0)
    return f_measure(precision, recall)
