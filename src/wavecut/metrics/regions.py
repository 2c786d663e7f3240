"""The region scores of the BSDS500 benchmark, at one scale and across many."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from wavecut.core.contingency import ContingencyTable, match_objects
from wavecut.core.jit import at, routine
from wavecut.core.labels import aligned, as_labels, contingency_table, label_list
from wavecut.regions.tree import Hierarchy


def region_scores(labels: ArrayLike, truths: ArrayLike) -> dict[str, float]:
    """Score regions as the BSDS500 benchmark does.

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
        Means over the annotators: the `covering` of the ground truth, the probabilistic Rand index
        `pri`, and the variation of information `voi`, in bits.

    References
    ----------
    .. [1] Arbeláez, Maire, Fowlkes and Malik, "Contour detection and hierarchical image
       segmentation", IEEE TPAMI 33(5), 2011.

    Examples
    --------
    >>> from wavecut import metrics
    >>> metrics.region_scores([[1, 1, 2, 2]], [[5, 5, 5, 5]])["covering"]
    0.5
    """
    labels, truths = aligned(labels, truths)
    segments = as_labels(labels).runs
    return score_tables([contingency_table(segments, each) for each in truths])


def score_tables(tables: Sequence[ContingencyTable]) -> dict[str, float]:
    """`region_scores`, from a table for each annotator."""
    scores = [_score(table) for table in tables]
    means = (sum(column) / len(scores) for column in zip(*scores, strict=True))
    return dict(zip(("covering", "pri", "voi"), means, strict=True))


@routine
def _score(table: ContingencyTable) -> tuple[float, float, float]:
    pairs, counts, total = table.pairs, table.counts, 0.0
    ours, theirs, best = np.zeros(table.rows), np.zeros(table.columns), np.zeros(table.columns)
    for cell in range(len(counts)):
        ours[at(pairs[cell, 0])] += counts[cell]
        theirs[at(pairs[cell, 1])] += counts[cell]
        total += counts[cell]
    covered = disagreeing = information = 0.0
    for cell in range(len(counts)):
        shared, column = float(counts[cell]), at(pairs[cell, 1])
        own, true = ours[at(pairs[cell, 0])], theirs[column]
        best[column] = max(best[column], shared / (own + true - shared))
        disagreeing += shared * (own + true - 2 * shared)
        information += shared * np.log2(own * true / shared**2)
    for index in range(len(theirs)):
        covered += best[index] * theirs[index]
    return covered / total, 1 - disagreeing / max(total * (total - 1), 1.0), information / total


def scale_summary(
    scores: Sequence[Sequence[dict[str, float]]], n_truths: Sequence[int]
) -> dict[str, float]:
    """Each region score at its best single scale, and at each image's best.

    Parameters
    ----------
    scores : sequence of sequences of dict
        `scores[image][scale]`, from `region_scores` or `sweep`.
    n_truths : sequence of int
        Each image's number of annotators, by which covering weighs it, as in the benchmark.

    Returns
    -------
    summary : dict
        `covering`, `pri` and `voi`, each with `_ods` for the one scale and `_ois` for the other.

    References
    ----------
    .. [1] Arbeláez, Maire, Fowlkes and Malik, "Contour detection and hierarchical image
       segmentation", IEEE TPAMI 33(5), 2011.

    Examples
    --------
    >>> from wavecut import metrics
    >>> cuts = [[1, 2, 3, 4]], [[1, 1, 2, 2]]
    >>> scores = [metrics.region_scores(cut, [[5, 5, 6, 6]]) for cut in cuts]
    >>> metrics.scale_summary([scores], [1])["covering_ods"]
    1.0
    """
    if not scores or len(scores) != len(n_truths) or len({len(image) for image in scores}) > 1:
        raise ValueError(
            "every image needs its number of annotators, and scores at the same scales"
        )
    summary = {}
    for name, sign in (("covering", 1), ("pri", 1), ("voi", -1)):
        gains = sign * np.array([[scale[name] for scale in image] for image in scores])
        weights = np.array(n_truths if name == "covering" else [1] * len(scores), float)
        weights /= weights.sum()
        summary[f"{name}_ods"] = sign * float((weights @ gains).max())
        summary[f"{name}_ois"] = sign * float(weights @ gains.max(axis=1))
    return summary


def sweep(
    tree: Hierarchy, truths: ArrayLike, thresholds: Iterable[float], *, objects: bool = False
) -> list[dict[str, float]]:
    """Score a hierarchy's cut at each threshold.

    Pixels are counted once, by superpixel; each cut only adds up those counts.

    Parameters
    ----------
    tree : Hierarchy
        From `hierarchy` or `read_hierarchy`.
    truths : array-like
        The ground truth, as for `region_scores`.
    thresholds : iterable of float
        Each from 0 to 1.
    objects : bool
        Whether to give the `object_scores` too, which take the ground truth of one annotator.

    Returns
    -------
    scores : list of dict
        For each threshold, the `region_scores` and the `count` of regions.

    Examples
    --------
    >>> import wavecut
    >>> tree = wavecut.hierarchy([[0, 9, 250]], "color", labels=[[1, 2, 3]])
    >>> [each["count"] for each in wavecut.metrics.sweep(tree, [[1, 1, 2]], [0, 1])]
    [3.0, 1.0]
    """
    leaves = as_labels(tree.labels).runs
    tables = [contingency_table(leaves, each) for each in label_list(truths, len(leaves.shape))]
    if objects and len(tables) > 1:
        raise ValueError(f"object scores take one ground truth, not {len(tables)}")
    results = []
    for threshold in thresholds:
        assignment = tree.assignment(threshold=threshold)
        cut = [table.regrouped(assignment) for table in tables]
        scores = {"count": float(assignment.max()), **score_tables(cut)}
        results.append(scores | match_objects(cut[0]) if objects else scores)
    return results
