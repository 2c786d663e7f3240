"""The boundary score of the BSDS500 benchmark, which matches contour pixels one to one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from wavecut.core.checks import real_number
from wavecut.core.labels import label_array, truth_list

#: Distances are matched as whole numbers of these steps, as in the benchmark.
_STEPS_PER_PIXEL = 100


def boundary_counts(labels: Any, truths: Any, tolerance: float = 0.0075) -> np.ndarray:
    """Thin the contours, and match them with each truth's within `tolerance` of the diagonal.

    `labels` is one label image, or a sequence of them at several scales.

    Returns
    -------
    counts : (scales, 4) array
        True pixels matched, true pixels (both summed over the truths), drawn pixels that any
        truth matched, and drawn pixels. `boundary_summary` turns them into scores.
    """
    from scipy.spatial import KDTree

    if np.ndim(labels[0]) > 2:
        raise ValueError("the boundary score is for images, not volumes")
    scales = [label_array(each) for each in truth_list(labels, 2)]
    shape = scales[0].shape
    reach = real_number("tolerance", tolerance, 0, 0.1) * float(np.hypot(*shape[-2:]))
    trues = [
        KDTree(_thin_contours(label_array(each, shape, "the truth")))
        for each in truth_list(truths, 2)
    ]
    counts = np.zeros((len(scales), 4), np.int64)
    for index, scale in enumerate(scales):
        if index and np.array_equal(scale, scales[index - 1]):
            counts[index] = counts[index - 1]
            continue
        drawn = KDTree(_thin_contours(label_array(scale, shape)))
        matches = np.concatenate([_match(true, drawn, reach) for true in trues])
        counts[index] = (
            len(matches),
            sum(true.n for true in trues),
            len(np.unique(matches)),
            drawn.n,
        )
    return counts


def _thin_contours(labels: np.ndarray) -> np.ndarray:
    """As the benchmark draws them: the pixels whose lower right corner a border passes, thinned."""
    from skimage.morphology import thin

    padded = np.pad(labels, (0, 1), "edge")
    marked = (padded[1:, :-1] != labels) | (padded[:-1, 1:] != labels) | (padded[1:, 1:] != labels)
    return np.argwhere(thin(marked))


def _match(true: Any, drawn: Any, reach: float) -> np.ndarray:
    """The drawn pixels in a matching that has the most pairs, and among those the least distance."""
    from scipy.sparse import csgraph, csr_array

    near = true.sparse_distance_matrix(drawn, reach, output_type="ndarray")
    if not near.size:
        return np.empty(0, int)
    # Each true pixel may also take a dummy partner of its own, at a price above any detour.
    dummies = np.arange(true.n)
    costs = np.r_[near["v"], np.full(true.n, 100 * max(reach, 1))] * _STEPS_PER_PIXEL
    places = (
        np.r_[near["i"], dummies].astype(np.int32),
        np.r_[near["j"], drawn.n + dummies].astype(np.int32),
    )
    partners = csgraph.min_weight_full_bipartite_matching(csr_array((costs.round() + 1, places)))[1]
    return partners[partners < drawn.n]


def boundary_summary(counts: Sequence[np.ndarray]) -> dict[str, float]:
    """From each image's `boundary_counts`: F at the best single scale, and at each image's best.

    As in the benchmark, `boundary_ods` may lie between two scales; its `boundary_recall` and
    `boundary_precision` are given with it. The other key is `boundary_ois`.
    """
    table = np.array(counts, float)
    rates = _rates(table.sum(axis=0))
    between = np.linspace(0, len(rates) - 1, 99 * (len(rates) - 1) + 1)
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
    return counts[..., ::2] / np.maximum(counts[..., 1::2], 1)


def _f(rates: np.ndarray) -> np.ndarray:
    return 2 * rates.prod(axis=-1) / np.maximum(rates.sum(axis=-1), 1e-12)
