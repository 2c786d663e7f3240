"""From a photo to its items: which superpixels are food, and which of those belong together."""

import os
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from wavecut.core.arrays import gpu_for
from wavecut.core.image import Raster, as_raster, as_values
from wavecut.core.labels import label_array
from wavecut.core.runs import Runs, runs_of
from wavecut.core.threads import thread_count
from wavecut.core.union_find import joined
from wavecut.features import dino
from wavecut.features.edges import Edges, applies_to, learned_edges
from wavecut.features.pooling import Pooler
from wavecut.food.model import FoodModel, shipped_food_model
from wavecut.regions.agglomeration import GraphFeatures, History, agglomerate
from wavecut.regions.graph_features import graph_features
from wavecut.regions.learned import deep_means, logistic
from wavecut.superpixel.multiscale import multiscale_superpixels
from wavecut.superpixel.seeds import as_count

SUPERPIXELS = 1000
#: No item is under this share of the image.
MIN_AREA = 0.001
#: Each piece of food is offered to this many of the nearest others, across the gap.
BRIDGES = 4
_BRIDGE_LENGTH = 1e-4
# Set on photos left out of the train folders.
#: An item is kept if its mean chance of being food is this; under `SURE_SIZE` it must be more.
LEAST_CHANCE = 0.67
SURE_SIZE = 0.02

ModelLike = FoodModel | str | os.PathLike[str] | None
_MOST_ISLANDS = 3000


class PhotoFeatures(NamedTuple):
    """All that a model is shown of a photo, by superpixel."""

    superpixels: Runs
    scene: GraphFeatures
    centres: np.ndarray
    features: np.ndarray  #: what the classifier takes


class Items(NamedTuple):
    assignment: np.ndarray  #: each superpixel's item, or 0; the largest is 1
    confidence: np.ndarray
    chances: np.ndarray  #: that each superpixel is food


def extract_features(
    superpixels: Runs, edges: Edges, patches: np.ndarray, projection: np.ndarray
) -> PhotoFeatures:
    """Describe a photo. A superpixel is known by its own cues and those of its like neighbours."""
    pool = Pooler(superpixels, edges)
    deep = deep_means(pool, patches)
    scene = graph_features(superpixels, edges, pool, [deep, deep @ projection])
    # DINOv2's patches straddle borders; neighbours on the same side of an edge make up for it.
    length, strength, _, lightness, hue = scene.borders[:, :5].T
    weights = np.zeros((len(deep), len(deep)), np.float32)
    weights[tuple(scene.pairs.T)] = length * np.exp(-(4 * strength + lightness + 2 * hue) / length)
    weights += weights.T + np.diag(0.02 * scene.outlines[:, 0] + 1e-9)
    around = weights / weights.sum(axis=1, keepdims=True) @ deep
    colour = scene.vectors[:, : scene.groups[3]]
    features = np.hstack([(deep + around) / 2, colour, scene.scalars[:, 1:4]], dtype=np.float32)
    return PhotoFeatures(superpixels, scene, pool.centres, features)


def among(sight: PhotoFeatures, chosen: np.ndarray) -> GraphFeatures:
    """The scene with only the borders between `chosen` superpixels, and bridges between their pieces."""
    scene = sight.scene
    inner = chosen[scene.pairs].all(axis=1)
    bridges = _bridges(
        sight.centres, np.flatnonzero(chosen), joined(len(chosen), scene.pairs[inner])
    )
    gaps = np.square(scene.vectors[bridges[:, 0]] - scene.vectors[bridges[:, 1]])
    steps = np.sqrt(np.add.reduceat(gaps, scene.groups[:-1], axis=1))
    cues = np.hstack([np.ones((len(bridges), 3)), steps]) * _BRIDGE_LENGTH
    return scene._replace(
        pairs=np.vstack([scene.pairs[inner], bridges], dtype=np.int32),
        borders=np.vstack([scene.borders[inner], cues], dtype=np.float32),
    )


def _bridges(centres: np.ndarray, members: np.ndarray, pieces: np.ndarray) -> np.ndarray:
    """For near pairs of pieces, their two closest superpixels."""
    one, other = (members[side] for side in np.nonzero(pieces[members, None] != pieces[members]))
    order = np.argsort(np.square(centres[one] - centres[other]).sum(axis=1), kind="stable")
    keys = pieces[one[order]].astype(np.int64) * len(pieces) + pieces[other[order]]
    closest = order[np.sort(np.unique(keys, return_index=True)[1])]
    closest = closest[np.argsort(pieces[one[closest]], kind="stable")]
    starts = pieces[one[closest]]
    closest = closest[np.arange(len(starts)) - starts.searchsorted(starts) < BRIDGES]
    return np.unique(np.sort(np.column_stack([one[closest], other[closest]])), axis=0)


def find_items(sight: PhotoFeatures, model: FoodModel) -> Items:
    """Merge the superpixels that are food for as long as the model holds them to be one."""
    chances = logistic(model.classifier.logits(sight.features))
    chances[0] = 0
    sizes, chosen = sight.scene.sizes, chances > 0.5
    history, _ = agglomerate(among(sight, chosen), model.merger, MIN_AREA)
    made = int(np.searchsorted(np.maximum.accumulate(history.logits), 0))
    groups = joined(len(chosen), history.merges[:made]) * chosen
    areas = np.bincount(groups, sizes)
    means = np.bincount(groups, sizes * chances) / np.maximum(areas, 1e-12)
    kept = (areas >= MIN_AREA) & (
        means >= np.interp(areas, (0, SURE_SIZE), (0.5 + LEAST_CHANCE / 2, LEAST_CHANCE))
    )
    order = [group for group in np.argsort(-areas, kind="stable") if group and kept[group]]
    numbers = np.zeros(len(areas), np.int32)
    numbers[order] = np.arange(1, len(order) + 1)
    confidence = means * _distinctness(history, made, groups)
    return Items(numbers[groups], confidence[order], chances)


def _distinctness(history: History, made: int, groups: np.ndarray) -> np.ndarray:
    """For each group, the chance that the first merge which was refused it would have been wrong."""
    chances = np.ones(groups.max() + 1)
    refused = logistic(np.maximum(history.logits[made:], 0))
    np.minimum.at(chances, groups[history.merges[made:]].ravel(), refused.repeat(2))
    return chances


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
    """

    labels: np.ndarray
    confidence: np.ndarray
    shares: np.ndarray


def foods(
    image: Any,
    *,
    model: ModelLike = None,
    mask: Any = None,
    channel_axis: int | None = -1,
    device: Any = None,
    threads: int | None = None,
) -> Meal:
    """Mark each food in a photo, and leave out plates, trays and cutlery. Needs the `deep` extra.

    It does not name dishes or estimate calories.

    Parameters
    ----------
    image, mask, channel_axis
        As for `superpixels`; a colour or grey photo.
    model : FoodModel or path, optional
        One from `train`, in place of the shipped one.
    device : "cpu", "cuda" or "cuda:N", optional
        Where DINOv2 runs; by default, where the image is.
    threads : int, optional
        For all but DINOv2, which follows `torch.set_num_threads`.
    """
    chosen, threads = _as_model(model), thread_count(threads)
    raster, gpu = as_raster(as_values(image, channel_axis, mask)), gpu_for(device, image)
    sight = photo_features(raster, chosen.projection, threads, gpu=gpu)
    items = find_items(sight, chosen)
    regions = sight.superpixels.relabelled(items.assignment)
    areas = regions.sizes()[1:]
    return Meal(regions.paint(), items.confidence, areas / max(areas.sum(), 1))


def train(images: Iterable[Any], masks: Iterable[Any], *, start: ModelLike = None) -> FoodModel:
    """Fit the model of `foods` to your own masks, of food or any other objects.

    Parameters
    ----------
    images : iterable of photos
        At least two. They are read one at a time, so a generator saves memory.
    masks : iterable of label arrays
        One for each photo: 0 for the background, and another value for each object.
    start : FoodModel or path, optional
        The model to go on from; by default the shipped one.

    Returns
    -------
    model : FoodModel
        Fitted to all the photos. Its `before` and `after` are scores on a quarter of them.
    """
    first = _as_model(start)
    dino.load_model()
    from wavecut.food.training import Example, refit
    from wavecut.regions.training import ground_truth_for

    examples, remaining = [], iter(masks)
    for index, image in enumerate(images):
        raster, mask = as_raster(as_values(image)), next(remaining, None)
        if mask is None:
            raise ValueError(f"image {index} has no mask")
        labels = label_array(mask, raster.shape, f"mask {index}")
        if labels.all():
            raise ValueError(f"mask {index} has no 0, which must mark the background")
        sight = photo_features(raster, first.projection, thread_count(None))
        examples.append(Example(sight, ground_truth_for(sight.superpixels, labels[None], True)))
    if next(remaining, None) is not None:
        raise ValueError(f"there are more masks than the {len(examples)} images")
    return refit(examples, first)


def _as_model(model: ModelLike) -> FoodModel:
    if model is None:
        return shipped_food_model()
    return model if isinstance(model, FoodModel) else FoodModel.load(model)


def photo_features(
    raster: Raster,
    projection: np.ndarray,
    threads: int,
    patches: np.ndarray | None = None,
    gpu: int | None = None,
) -> PhotoFeatures:
    """What a model is shown; `patches` are DINOv2's, if they are already known."""
    if not applies_to(raster):
        raise ValueError("foods are found in colour and grey photos, not in other bands or volumes")
    count = as_count(None, raster, SUPERPIXELS)
    if count > _MOST_ISLANDS:
        raise ValueError(f"the photo's mask has {count} islands, and the limit is {_MOST_ISLANDS}")
    patches = dino.patch_features(raster, gpu) if patches is None else patches
    edges = learned_edges(raster, threads)
    superpixels = runs_of(multiscale_superpixels(raster, count, threads, edges=edges), count)
    return extract_features(superpixels, edges, patches, projection)
