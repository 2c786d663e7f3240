"""What tells whether an item is right, and whether a food was missed.

Each chance is a logistic regression on these few features, so that it carries over to other
kitchens. `training/foods.py` fits them on sources that the decoder has not seen.
"""

import numpy as np

from wavecut.food.grouping import MIN_AREA, Grouping, Groups, Prediction
from wavecut.food.photo import PhotoFeatures
from wavecut.regions.model import logistic

ITEM_FEATURES, PHOTO_FEATURES = 7, 5
#: A merge that costs more than this was never in question.
_CLEAR_COST = 3


def item_features(
    items: np.ndarray, photo: PhotoFeatures, prediction: Prediction, grouping: Grouping
) -> np.ndarray:
    """A row for each item, which starts with 1."""
    groups = Groups.of(items, photo, prediction)
    areas, borders = groups.areas[1:], groups.borders[1:]

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(items, photo.graph.sizes * values)[1:] / areas

    costs = groups.costs(grouping)
    cheapest = np.minimum(costs, costs.T).min(axis=1)[1:].clip(1, _CLEAR_COST)
    spread = mean(np.linalg.norm(prediction.embeddings - groups.means()[items], axis=1))
    on_others = borders[:, 1:].sum(axis=1) / np.maximum(borders.sum(axis=1), 1e-12)
    columns = mean(prediction.logits), np.log(areas), np.log(areas / areas.sum()), np.log(cheapest)
    return np.column_stack([np.ones(len(areas)), *columns, spread, on_others])


def photo_features(items: np.ndarray, photo: PhotoFeatures, prediction: Prediction) -> np.ndarray:
    """How much, and how surely, there seems to be food that is in no item and beside none."""
    pairs, sizes, logits = photo.graph.pairs, photo.graph.sizes, prediction.logits
    far = items == 0
    far[pairs[items[pairs].any(axis=1)]] = False
    chances, surest = logistic(logits), logits[far].max(initial=logits.min())
    least_sure = min(
        (logits[items == item].mean() for item in range(1, items.max() + 1)), default=0
    )
    area = np.log(sizes[far] @ np.square(chances[far]) + MIN_AREA / 10)
    return np.array([1, surest, area, least_sure, not items.any()], float)
