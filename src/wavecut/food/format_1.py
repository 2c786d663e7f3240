"""Running the models that wavecut 0.1.0 trained.

One MLP says which superpixels are food, and another merges those, also across gaps. The models
depend on every constant here.
"""

import numpy as np

from wavecut.core.union_find import joined
from wavecut.food.grouping import MIN_AREA, mean_probabilities, numbered
from wavecut.food.photo import PhotoFeatures
from wavecut.regions.agglomeration import History, agglomerate
from wavecut.regions.graph_features import LIGHTNESS_STEP, GraphFeatures, table_of
from wavecut.regions.model import Model, logistic

#: Each piece of food may merge with this many of the nearest others, as if across a short border.
_NEAREST_PIECES, _GAP_BORDER_LENGTH = 4, 1e-4
#: An item is kept if its mean probability of food is this; under the area it must be more.
_MIN_PROBABILITY, _SURE_AREA = 0.67, 0.02


def find_items(photo: PhotoFeatures, model: Model) -> tuple[np.ndarray, np.ndarray]:
    """Each superpixel's item or 0, with the largest as 1; and each item's confidence."""
    own, sizes = photo.means, photo.graph.sizes
    assert model.classifier is not None and own.deep is not None
    plain = own.lightness, own.hue, own.texture, own.chroma, own.roughness, own.strength
    probabilities = logistic(model.classifier.logits(table_of([photo.smoothed(own.deep), *plain])))
    probabilities[0] = 0
    is_food = probabilities > 0.5
    history, _ = agglomerate(_food_graph(photo, is_food), model.merger, MIN_AREA)
    made = int(np.searchsorted(np.maximum.accumulate(history.logits), 0))
    groups = joined(len(is_food), history.merges[:made]) * is_food
    means = mean_probabilities(groups, sizes, probabilities)
    items = numbered(groups, sizes, means, _MIN_PROBABILITY, _SURE_AREA)
    confidence = np.zeros(items.max() + 1)
    confidence[items] = (means * _distinctness(history, made, groups))[groups]
    return items, confidence[1:]


def _food_graph(photo: PhotoFeatures, is_food: np.ndarray) -> GraphFeatures:
    """With only the borders within the food, and a short, strong one between its near pieces."""
    graph = photo.graph
    inner = is_food[graph.pairs].all(axis=1)
    pieces = joined(len(is_food), graph.pairs[inner])
    across = _nearest_pairs(photo.means.centres, np.flatnonzero(is_food), pieces)
    one, other = graph.vectors[across.T]
    borders = np.ones((len(across), graph.borders.shape[1]))
    squares = np.add.reduceat(np.square(one - other), graph.groups[:-1], axis=1)
    borders[:, LIGHTNESS_STEP:] = np.sqrt(squares)
    return graph._replace(
        pairs=np.vstack([graph.pairs[inner], across], dtype=np.int32),
        borders=np.vstack([graph.borders[inner], borders * _GAP_BORDER_LENGTH], dtype=np.float32),
    )


def _nearest_pairs(centres: np.ndarray, members: np.ndarray, pieces: np.ndarray) -> np.ndarray:
    """For near pairs of pieces, their two closest superpixels."""
    one, other = (members[side] for side in np.nonzero(pieces[members, None] != pieces[members]))
    order = np.argsort(np.square(centres[one] - centres[other]).sum(axis=1), kind="stable")
    keys = pieces[one[order]].astype(np.int64) * len(pieces) + pieces[other[order]]
    closest = order[np.sort(np.unique(keys, return_index=True)[1])]
    closest = closest[np.argsort(pieces[one[closest]], kind="stable")]
    starts = pieces[one[closest]]
    closest = closest[np.arange(len(starts)) - starts.searchsorted(starts) < _NEAREST_PIECES]
    return np.unique(np.sort(np.column_stack([one[closest], other[closest]])), axis=0)


def _distinctness(history: History, made: int, groups: np.ndarray) -> np.ndarray:
    """For each group, the probability that the first merge which it did not make is wrong."""
    probabilities = np.ones(groups.max() + 1)
    refused = logistic(np.maximum(history.logits[made:], 0))
    np.minimum.at(probabilities, groups[history.merges[made:]].ravel(), refused.repeat(2))
    return probabilities
