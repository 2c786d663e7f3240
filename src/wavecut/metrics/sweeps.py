"""Scoring a hierarchy at many scales."""

from collections.abc import Iterable
from typing import Any

from wavecut.inputs.labels import as_labels
from wavecut.metrics.objects import match_objects
from wavecut.metrics.regions import score_tables
from wavecut.metrics.table import table_of, truth_list
from wavecut.regions.tree import Hierarchy


def sweep(
    tree: Hierarchy, truths: Any, thresholds: Iterable[float], *, objects: bool = False
) -> list[dict[str, float]]:
    """`region_scores` and the `count` of regions, for the cut at each threshold.

    Pixels are counted once, by superpixel; each cut only adds up those counts. With `objects`
    there must be one truth, and the `object_scores` are given too.
    """
    leaves = as_labels(tree.labels).runs
    tables = [table_of(leaves, truth) for truth in truth_list(truths, len(leaves.shape))]
    if objects and len(tables) > 1:
        raise ValueError(f"object scores take one truth, not {len(tables)}")
    results = []
    for threshold in thresholds:
        assignment = tree.assignment(threshold=threshold)
        cut = [table.regrouped(assignment) for table in tables]
        scores = {"count": float(assignment.max()), **score_tables(cut)}
        results.append(scores | match_objects(cut[0]) if objects else scores)
    return results
