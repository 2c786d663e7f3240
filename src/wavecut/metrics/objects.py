"""Scores that care for objects and not for the background (SNcut, section 2.3)."""

import numpy as np
from numpy.typing import ArrayLike

from wavecut.core.checks import real_number
from wavecut.core.contingency import match_objects
from wavecut.core.labels import as_labels, contingency_table


def object_scores(labels: ArrayLike, objects: ArrayLike, alpha: float = 0.5) -> dict[str, float]:
    """Score how well segments match objects, whatever they do on the background.

    A segment that lies more on the background than on any object is dropped. Each other goes to
    the object that it overlaps best. An object's segments are averaged, and then the objects,
    of which a missed one scores 0.

    Parameters
    ----------
    labels : array-like
        Non-negative integers, one for each pixel.
    objects : array-like
        The ground truth, which is 0 on the background.
    alpha : float
        The weight of precision in F (Eq. 5).

    Returns
    -------
    scores : dict
        `precision`, `recall`, `f` and `overlap`.

    References
    ----------
    .. [1] Wang, Liu, Zhu, Boushey and Delp, "Efficient superpixel based segmentation for food
       image analysis", ICIP 2016.

    Examples
    --------
    >>> from wavecut import metrics
    >>> metrics.object_scores([[1, 1, 2, 3]], [[0, 0, 7, 7]])["recall"]
    0.5
    """
    table = contingency_table(as_labels(labels).runs, objects)
    return match_objects(table, real_number("alpha", alpha, 0, 1))


def food_scores(items: ArrayLike, foods: ArrayLike) -> dict[str, float]:
    """Score a method that also says what is food.

    Parameters
    ----------
    items, foods : array-like
        The method's labels and the ground truth. Both are 0 where there is no food.

    Returns
    -------
    scores : dict
        The `object_scores`, which ignore false items; `true_items`, the share of items that lie
        mostly on food; and `food_iou`, the IoU of food against the rest.

    Examples
    --------
    >>> from wavecut import metrics
    >>> metrics.food_scores([[1, 0, 2, 0]], [[0, 0, 7, 0]])["true_items"]
    0.5
    """
    table = contingency_table(as_labels(items).runs, foods)
    is_item, is_food = (table.pairs != 0).T
    on_food = np.bincount(table.pairs[:, 0], table.counts * is_food, table.rows)[1:]
    sizes = table.totals(0)[1:]
    is_true = (2 * on_food > sizes)[sizes > 0]
    both, either = table.counts @ (is_item & is_food), table.counts @ (is_item | is_food)
    return match_objects(table, first_row=1) | {
        "true_items": float(is_true.mean()) if is_true.size else 1.0,
        "food_iou": float(both / either),
    }
