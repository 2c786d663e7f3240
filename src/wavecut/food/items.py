"""From a photo to its items: which superpixels are food, and which of those belong together."""

from __future__ import annotations

import dataclasses
import os
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wavecut.core.arrays import Device, ImageLike, gpu_for
from wavecut.core.axes import ChannelAxis
from wavecut.core.image import Raster, as_raster, as_values
from wavecut.core.runs import Runs
from wavecut.core.threads import thread_count
from wavecut.core.union_find import joined
from wavecut.features import dino
from wavecut.features.edges import applies_to, learned_edges
from wavecut.regions.agglomeration import History, agglomerate
from wavecut.regions.graph_features import (
    HUE_STEP,
    LENGTH,
    LIGHTNESS_STEP,
    STRENGTH,
    GraphFeatures,
    describe,
    table_of,
)
from wavecut.regions.leaves import Request
from wavecut.regions.model import MLP, Model, logistic, shipped_model
from wavecut.superpixel.seeds import as_count

SUPERPIXELS = 1000
#: Each island of a mask needs a superpixel, and the affinities grow with the square of those.
_MOST_ISLANDS = 3000
#: No item is under this share of the image.
MIN_AREA = 0.001

# Set by hand. Every trained model depends on them.
#: How fast the affinity of two neighbours falls with the edge and the colour step between them.
_STRENGTH_DECAY, _HUE_DECAY = 4, 2
#: A superpixel's affinity with itself, for each unit of its outline.
_OWN_AFFINITY = 0.02
#: Each piece of food may merge with this many of the nearest others, as if across a short border.
_NEAREST_PIECES, _GAP_BORDER_LENGTH = 4, 1e-4

# Set on photos left out of the train folders.
#: An item is kept if its mean probability of food is this; under `SURE_AREA` it must be more.
MIN_PROBABILITY = 0.67
SURE_AREA = 0.02


@dataclasses.dataclass(frozen=True, eq=False)
class FoodModel:
    """What `wavecut.train` returns and `wavecut.foods` takes.

    Attributes
    ----------
    classifier, merger, projection
        The weights, whose form may change.
    before, after : float or None
        If it was trained from another model: the object F on the photos that were held out, of
        that model and of one trained without them.

    Examples
    --------
    >>> import wavecut
    >>> from importlib import resources
    >>> wavecut.FoodModel.load(resources.files("wavecut") / "models/foods.npz").save("copy.npz")
    """

    classifier: MLP
    merger: MLP
    projection: np.ndarray
    before: float | None = None
    after: float | None = None

    def __repr__(self) -> str:
        return f"<FoodModel before={self.before} after={self.after}>"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a NumPy `.npz` archive of plain arrays, whatever the file's name."""
        Model(self.merger, self.projection, self.classifier).save(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> FoodModel:
        """Read what `save` wrote. No code in the file is ever run."""
        return as_food_model(path)


ModelLike = FoodModel | str | os.PathLike[str] | None


def as_food_model(model: ModelLike) -> FoodModel:
    """The shipped one for None."""
    if isinstance(model, FoodModel):
        return model
    merger, projection, classifier = shipped_model("foods") if model is None else Model.load(model)
    if projection is None or classifier is None:
        raise ValueError(f"cannot use {model} as a model from wavecut train: a part is missing")
    return FoodModel(classifier, merger, projection)


class Meal(NamedTuple):
    """The foods of one photo.

    Attributes
    ----------
    labels : int32 array
        `1..K` from the largest item down, and 0 for what is not food. An item may be in pieces.
    confidence : (K,) array
        For each item, from 0 to 1: that it is food, and another food than its neighbours.
    shares : (K,) array
        Each item's share of the photo's food area.

    Examples
    --------
    >>> import numpy as np, wavecut
    >>> labels, confidence, shares = wavecut.foods(np.zeros((60, 80, 3), np.uint8))
    >>> labels.shape
    (60, 80)
    """

    labels: NDArray[np.int32]
    confidence: NDArray[np.float64]
    shares: NDArray[np.float64]


def foods(
    image: ImageLike,
    *,
    model: ModelLike = None,
    mask: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    device: Device = None,
    threads: int | None = None,
) -> Meal:
    """Mark each food in a photo, and leave out plates, trays and cutlery.

    It does not name dishes or estimate calories.

    Parameters
    ----------
    image : array-like or PIL image
        A colour or grey photo.
    model : FoodModel or path, optional
        One from `train`, in place of the shipped one.
    mask, channel_axis, threads
        As for `superpixels`.
    device : "cpu", "cuda" or "cuda:N", optional
        Where DINOv2 runs; by default, where the image is.

    Returns
    -------
    meal : Meal
        The items' labels, with a confidence and a share of the food area for each.

    References
    ----------
    .. [1] Oquab et al., "DINOv2: Learning robust visual features without supervision", TMLR 2024.

    Examples
    --------
    >>> import numpy as np, wavecut
    >>> empty_plate = np.full((60, 80, 3), 240, np.uint8)
    >>> len(wavecut.foods(empty_plate).shares)
    0
    """
    chosen, threads = as_food_model(model), thread_count(threads)
    raster, gpu = as_raster(as_values(image, channel_axis, mask)), gpu_for(device, image)
    photo = extract_features(raster, chosen.projection, threads, gpu=gpu)
    assignment, confidence = find_items(photo, chosen)
    items = photo.superpixels.relabelled(assignment)
    areas = items.sizes()[1:]
    return Meal(items.paint(), confidence, areas / max(areas.sum(), 1))


class PhotoFeatures(NamedTuple):
    """All that a model takes of a photo, by superpixel."""

    superpixels: Runs
    graph: GraphFeatures  #: for the merger
    features: np.ndarray  #: for the classifier
    centres: np.ndarray


def extract_features(
    raster: Raster,
    projection: np.ndarray,
    threads: int,
    patches: np.ndarray | None = None,
    gpu: int | None = None,
) -> PhotoFeatures:
    """`patches` are DINOv2's features, if they are already known."""
    if not applies_to(raster):
        raise ValueError("foods are found in colour and grey photos, not in other bands or volumes")
    count = as_count(None, raster, SUPERPIXELS)
    if count > _MOST_ISLANDS:
        raise ValueError(f"the photo's mask has {count} islands, and the limit is {_MOST_ISLANDS}")
    patches = dino.patch_features(raster, gpu, threads) if patches is None else patches
    edges = learned_edges(raster, threads)
    superpixels = Request(raster, threads, count).superpixels(edges)
    means, graph = describe(superpixels, edges, patches, projection)
    assert means.deep is not None
    # DINOv2's patches straddle borders; neighbours on the same side of an edge make up for it.
    deep = (means.deep + _affinities(graph) @ means.deep) / 2
    own = means.lightness, means.hue, means.texture, means.chroma, means.roughness, means.strength
    return PhotoFeatures(superpixels, graph, table_of([deep, *own]), means.centres)


def _affinities(graph: GraphFeatures) -> np.ndarray:
    """Between each two superpixels, in rows that sum to 1."""
    length, strength, lightness, hue = graph.borders.T[[LENGTH, STRENGTH, LIGHTNESS_STEP, HUE_STEP]]
    contrast = (_STRENGTH_DECAY * strength + lightness + _HUE_DECAY * hue) / length
    matrix = np.zeros((len(graph.sizes),) * 2, np.float32)
    matrix[tuple(graph.pairs.T)] = length * np.exp(-contrast)
    matrix += matrix.T + np.diag(_OWN_AFFINITY * graph.outlines[:, LENGTH] + 1e-9)
    return matrix / matrix.sum(axis=1, keepdims=True)


def find_items(photo: PhotoFeatures, model: FoodModel) -> tuple[np.ndarray, np.ndarray]:
    """Each superpixel's item or 0, with the largest as 1; and each item's confidence."""
    probabilities = logistic(model.classifier.logits(photo.features))
    probabilities[0] = 0
    sizes, is_food = photo.graph.sizes, probabilities > 0.5
    history, _ = agglomerate(food_graph(photo, is_food), model.merger, MIN_AREA)
    made = int(np.searchsorted(np.maximum.accumulate(history.logits), 0))
    groups = joined(len(is_food), history.merges[:made]) * is_food
    areas = np.bincount(groups, sizes)
    means = np.bincount(groups, sizes * probabilities) / np.maximum(areas, 1e-12)
    needed = np.interp(areas, (0, SURE_AREA), (0.5 + MIN_PROBABILITY / 2, MIN_PROBABILITY))
    kept = (areas >= MIN_AREA) & (means >= needed)
    order = [group for group in np.argsort(-areas, kind="stable") if group and kept[group]]
    numbers = np.zeros(len(areas), np.int32)
    numbers[order] = np.arange(1, len(order) + 1)
    return numbers[groups], (means * _distinctness(history, made, groups))[order]


def food_graph(photo: PhotoFeatures, is_food: np.ndarray) -> GraphFeatures:
    """With only the borders within the food, and a short, strong one between its near pieces."""
    graph = photo.graph
    inner = is_food[graph.pairs].all(axis=1)
    pieces = joined(len(is_food), graph.pairs[inner])
    across = _nearest_pairs(photo.centres, np.flatnonzero(is_food), pieces)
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
