"""Scores of labels against their ground truth. All but `food_scores` treat 0 as a label.

A pixel where the ground truth is masked, -1 or NaN counts in no comparison.
"""

from wavecut.metrics.boundaries import boundary_counts, boundary_summary
from wavecut.metrics.objects import food_scores, object_scores
from wavecut.metrics.regions import region_scores, scale_summary, sweep
from wavecut.metrics.superpixel import compactness, explained_variation, superpixel_scores

__all__ = [
    "boundary_counts",
    "boundary_summary",
    "compactness",
    "explained_variation",
    "food_scores",
    "object_scores",
    "region_scores",
    "scale_summary",
    "superpixel_scores",
    "sweep",
]
