"""Grouping the superpixels that are food into items, by the decoder's embedding."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial import distance

from wavecut.core.union_find import joined
from wavecut.food.decoder import Decoder
from wavecut.food.photo import PhotoFeatures
from wavecut.regions.graph_features import LENGTH
from wavecut.regions.model import logistic

#: No item is under this share of the image.
MIN_AREA = 0.001

# These were chosen on sources that were left out of training.
#: One sure place must not outweigh the rest of its superpixel.
_SURE_LOGIT = 6
#: The distance between two places on opposite sides of the photo, with equal embeddings.
_POSITION_WEIGHT = 2
#: Average linkage goes up to this share of `Grouping.distance`.
_LINKAGE_SHARE = 0.8
#: The smaller of two groups merges from further off, by this power of its share of the food
#: below the usual, and by the exponential of this times the share of its outline on the other.
_SIZE_POWER, _USUAL_SHARE, _CONTACT_WEIGHT = 0.25, 0.2, 0.5
#: An item is kept if its mean probability of food is this, or under the area a little more; and
#: only in a photo whose surest item reaches the last.
_MIN_PROBABILITY, _SURE_AREA, _MEAL_PROBABILITY = 0.62, 0.01, 0.85


class Grouping(NamedTuple):
    distance: float  #: between the mean embeddings of two groups, under which they merge
    connected: bool  #: whether only groups that touch may merge


class Prediction(NamedTuple):
    """The decoder's output for each superpixel."""

    logits: np.ndarray
    embeddings: np.ndarray  #: with the position


class Groups(NamedTuple):
    """Sums over groups of superpixels. Group 0 is all that is not food."""

    labels: np.ndarray  #: each superpixel's group
    areas: np.ndarray
    sums: np.ndarray  #: of the embeddings, weighted by area
    borders: np.ndarray  #: the length between each two

    @classmethod
    def of(cls, labels: np.ndarray, photo: PhotoFeatures, prediction: Prediction) -> "Groups":
        graph, count = photo.graph, labels.max() + 1
        members = sparse.coo_array((graph.sizes, (labels, np.arange(len(labels)))), dtype=float)
        borders = np.zeros((count, count))
        np.add.at(borders, tuple(labels[graph.pairs.T]), graph.borders[:, LENGTH])
        np.fill_diagonal(borders, 0)
        areas = np.bincount(labels, graph.sizes)
        return cls(labels, areas, members @ prediction.embeddings, borders + borders.T)

    def means(self) -> np.ndarray:
        return self.sums / np.maximum(self.areas, 1e-12)[:, None]

    def costs(self, grouping: Grouping) -> np.ndarray:
        """Of merging each group (row) into a larger (column): they merge under 1."""
        areas, means = self.areas, self.means()
        shares = areas / max(areas[1:].sum(), 1e-12)
        contact = self.borders / np.maximum(self.borders.sum(axis=1, keepdims=True), 1e-12)
        costs = distance.cdist(means, means) * np.exp(-_CONTACT_WEIGHT * contact)
        costs *= (shares[:, None] / _USUAL_SHARE) ** _SIZE_POWER / grouping.distance
        allowed = (areas[:, None] > 0) & (areas[:, None] <= areas) & ~np.eye(len(areas), dtype=bool)
        allowed[0] = allowed[:, 0] = False
        return np.where(allowed & ((contact > 0) | (not grouping.connected)), costs, np.inf)

    def merge(self, small: int, large: int) -> None:
        self.labels[self.labels == small] = large
        for sums in (self.areas, self.sums, self.borders, self.borders.T):
            sums[large] += sums[small]
            sums[small] = 0
        self.borders[large, large] = 0


def predict(photo: PhotoFeatures, decoder: Decoder) -> Prediction:
    maps = decoder(photo.patches)
    maps[..., 0] = maps[..., 0].clip(-_SURE_LOGIT, _SURE_LOGIT)
    means = photo.smoothed(photo.pool(maps))
    means[0, 0] = -_SURE_LOGIT  # Label 0 is what a mask leaves out.
    return Prediction(
        means[:, 0], np.hstack([means[:, 1:], _POSITION_WEIGHT * photo.means.centres])
    )


def group(photo: PhotoFeatures, prediction: Prediction, grouping: Grouping) -> np.ndarray:
    """Each superpixel's group, or 0. Average linkage leaves slivers, which the `costs` take in."""
    is_food = prediction.logits > 0
    labels = is_food.astype(np.intp)
    if is_food.sum() > 1:
        tree = hierarchy.linkage(prediction.embeddings[is_food], "average")
        labels[is_food] = hierarchy.fcluster(tree, _LINKAGE_SHARE * grouping.distance, "distance")
    if grouping.connected:
        pairs = photo.graph.pairs
        pieces = joined(len(labels), pairs[np.equal(*labels[pairs.T])])
        labels = np.unique(pieces * is_food, return_inverse=True)[1]
    groups = Groups.of(labels, photo, prediction)
    while (costs := groups.costs(grouping)).min() < 1:
        groups.merge(*divmod(int(costs.argmin()), len(costs)))
    return groups.labels


def mean_probabilities(groups: np.ndarray, sizes: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """Of each group, from those of its superpixels."""
    return np.bincount(groups, sizes * chances) / np.maximum(np.bincount(groups, sizes), 1e-12)


def numbered(
    groups: np.ndarray, sizes: np.ndarray, means: np.ndarray, least: float, sure_area: float
) -> np.ndarray:
    """Each superpixel's item: the groups of enough area and mean probability, from the largest."""
    areas = np.bincount(groups, sizes)
    kept = (areas >= MIN_AREA) & (
        means >= np.interp(areas, (0, sure_area), (0.5 + least / 2, least))
    )
    order = [each for each in np.argsort(-areas, kind="stable") if each and kept[each]]
    numbers = np.zeros(len(areas), np.int32)
    numbers[order] = np.arange(1, len(order) + 1)
    return numbers[groups]


def find_items(photo: PhotoFeatures, prediction: Prediction, grouping: Grouping) -> np.ndarray:
    """Each superpixel's item or 0, with the largest as 1."""
    groups, sizes = group(photo, prediction, grouping), photo.graph.sizes
    means = mean_probabilities(groups, sizes, logistic(prediction.logits))
    items = numbered(groups, sizes, means, _MIN_PROBABILITY, _SURE_AREA)
    return items * (means[groups[items > 0]].max(initial=0) >= _MEAL_PROBABILITY)
