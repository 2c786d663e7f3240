"""Scores that care for objects and not for the background (SNcut, section 2.3)."""

from typing import Any

import numpy as np

from wavecut.core.checks import real_number
from wavecut.core.contingency import match_objects
from wavecut.core.labels import as_labels, contingency_table


def object_scores(labels: Any, objects: Any, alpha: float = 0.5) -> dict[str, float]:
    """Object-based `precision`, `recall`, `f` and `overlap`; `objects` is 0 on the background.

    A segment that lies more on the background than on any object is dropped. Each other goes to
    the object that it overlaps best. An object's segments are averaged, and then the objects,
    of which a missed one scores 0. `alpha` is the weight of precision in F (Eq. 5).
    """
    return match_objects(
        contingency_table(as_labels(labels).runs, objects), real_number("alpha", alpha, 0, 1)
    )


def food_scores(items: Any, foods: Any) -> dict[str, float]:
    """Scores for a method that also says what is food, so that 0 in `items` is no segment.

    They are the object scores, which ignore false items; `true_items`, the share of items that
    lie mostly on food; and `food_iou`, the IoU of food against the rest.
    """
    table = contingency_table(as_labels(items).runs, foods)
    is_item, is_food = (table.pairs != 0).T
    on_food = np.bincount(table.pairs[:, 0], table.counts * is_food, table.rows)[1:]
    return {
        **match_objects(table, first_row=1),
        "true_items": float(np.mean(2 * on_food > table.totals(0)[1:])) if on_food.size else 1.0,
        "food_iou": float(
            table.counts[is_item & is_food].sum() / table.counts[is_item | is_food].sum()
        ),
    }
