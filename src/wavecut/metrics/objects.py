"""Scores that care for objects and not for the background (SNcut, section 2.3)."""

from typing import Any

import numpy as np

from wavecut.base.checks import real_number
from wavecut.base.jit import kernel
from wavecut.inputs.labels import as_labels
from wavecut.metrics.table import Table, table_of


def object_scores(labels: Any, objects: Any, alpha: float = 0.5) -> dict[str, float]:
    """Object-based `precision`, `recall`, `f` and `overlap`; `objects` is 0 on the background.

    A segment that lies more on the background than on any object is dropped. Each other goes to
    the object that it overlaps best. An object's segments are averaged, and then the objects,
    of which a missed one scores 0. `alpha` is the weight of precision in F (Eq. 5).
    """
    return match_objects(
        table_of(as_labels(labels).runs, objects), real_number("alpha", alpha, 0, 1)
    )


def food_scores(items: Any, foods: Any) -> dict[str, float]:
    """Scores for a method that also says what is food, so that 0 in `items` is no segment.

    They are the object scores, which ignore false items; `true_items`, the share of items that
    lie mostly on food; and `food_iou`, the IoU of food against the rest.
    """
    table = table_of(as_labels(items).runs, foods)
    is_item, is_food = (table.pairs != 0).T
    on_food = np.bincount(table.pairs[:, 0], table.counts * is_food, table.rows)[1:]
    return {
        **match_objects(table, first_row=1),
        "true_items": float(np.mean(2 * on_food > table.totals(0)[1:])) if on_food.size else 1.0,
        "food_iou": float(
            table.counts[is_item & is_food].sum() / table.counts[is_item | is_food].sum()
        ),
    }


def match_objects(table: Table, alpha: float = 0.5, first_row: int = 0) -> dict[str, float]:
    """`object_scores`, for the segments from `first_row` on."""
    if table.columns == 1:
        raise ValueError("the truth holds no object: it is 0 everywhere")
    sums = np.zeros((4, table.columns))
    sizes = table.totals(0), table.totals(1)
    _match(table.pairs, table.counts, *sizes, first_row, np.zeros((table.rows, 5)), sums)
    precision, recall, overlap = (sums[1:, 1:] / np.maximum(sums[0, 1:], 1)).mean(axis=1).tolist()
    f = precision * recall / max(alpha * recall + (1 - alpha) * precision, 1e-12)
    return {"precision": precision, "recall": recall, "f": f, "overlap": overlap}


@kernel
def _match(
    pairs: np.ndarray,
    counts: np.ndarray,
    sizes: np.ndarray,
    areas: np.ndarray,
    first_row: int,
    found: np.ndarray,
    sums: np.ndarray,
) -> None:
    """For each object, count its segments and sum their precision, recall and overlap."""
    background, most, best, partner, shared = (
        found[:, 0],
        found[:, 1],
        found[:, 2],
        found[:, 3],
        found[:, 4],
    )
    for cell in range(len(counts)):
        row, column, count = pairs[cell, 0], pairs[cell, 1], float(counts[cell])
        if column == 0:
            background[row] = count
            continue
        most[row] = max(most[row], count)
        overlap = count / (sizes[row] + areas[column] - count)
        if overlap > best[row] or (overlap == best[row] and column < partner[row]):
            best[row], partner[row], shared[row] = overlap, column, count
    for row in range(first_row, len(sizes)):
        if most[row] > 0 and most[row] >= background[row]:
            column = int(partner[row])
            for index, value in enumerate(
                (1.0, shared[row] / sizes[row], shared[row] / areas[column], best[row])
            ):
                sums[index, column] += value
