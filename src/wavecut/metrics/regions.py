"""The region scores of the BSDS500 benchmark."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from wavecut.core.contingency import ContingencyTable, match_objects
from wavecut.core.jit import at, kernel
from wavecut.core.labels import aligned, as_labels, contingency_table, truth_list
from wavecut.regions.tree import Hierarchy


def region_scores(labels: Any, truths: Any) -> dict[str, float]:
    """`covering` of the truths, probabilistic Rand index `pri`, and variation of information `voi`.

    Each is the mean over the truths; `voi` is in bits.

    Examples
    --------
    >>> region_scores([[1, 1, 2, 2]], [[5, 5, 5, 5]])["covering"]
    0.5
    """
    labels, truths = aligned(labels, truths)
    segments = as_labels(labels).runs
    return score_tables([contingency_table(segments, truth) for truth in truths])


def score_tables(tables: Sequence[ContingencyTable]) -> dict[str, float]:
    """`region_scores`, from a table for each truth."""
    scores = [
        _score(table.pairs, table.counts, np.zeros(table.rows), np.zeros((2, table.columns)))
        for table in tables
    ]
    means = (sum(column) / len(scores) for column in zip(*scores, strict=True))
    return dict(zip(("covering", "pri", "voi"), means, strict=True))


@kernel
def _score(
    pairs: np.ndarray, counts: np.ndarray, ours: np.ndarray, columns: np.ndarray
) -> tuple[float, float, float]:
    theirs, best, total = columns[0], columns[1], 0.0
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
    """Each score at its best single scale (`_ods`) and at each image's best (`_ois`).

    `scores[image][scale]` come from `region_scores` or `sweep`. As in the BSDS500 benchmark,
    covering weighs an image by its number of truths.
    """
    if not scores or len(scores) != len(n_truths) or len({len(image) for image in scores}) > 1:
        raise ValueError("every image needs its number of truths, and scores at the same scales")
    summary = {}
    for name, sign in (("covering", 1), ("pri", 1), ("voi", -1)):
        gains = sign * np.array([[scale[name] for scale in image] for image in scores])
        weights = np.array(n_truths if name == "covering" else [1] * len(scores), float)
        weights /= weights.sum()
        summary[f"{name}_ods"] = sign * float((weights @ gains).max())
        summary[f"{name}_ois"] = sign * float(weights @ gains.max(axis=1))
    return summary


def sweep(
    tree: Hierarchy, truths: Any, thresholds: Iterable[float], *, objects: bool = False
) -> list[dict[str, float]]:
    """`region_scores` and the `count` of regions, for the cut at each threshold.

    Pixels are counted once, by superpixel; each cut only adds up those counts. With `objects`
    there must be one truth, and the `object_scores` are given too.
    """
    leaves = as_labels(tree.labels).runs
    tables = [contingency_table(leaves, truth) for truth in truth_list(truths, len(leaves.shape))]
    if objects and len(tables) > 1:
        raise ValueError(f"object scores take one truth, not {len(tables)}")
    results = []
    for threshold in thresholds:
        assignment = tree.assignment(threshold=threshold)
        cut = [table.regrouped(assignment) for table in tables]
        scores = {"count": float(assignment.max()), **score_tables(cut)}
        results.append(scores | match_objects(cut[0]) if objects else scores)
    return results
