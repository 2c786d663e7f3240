"""Finding foods, and training a model for your own."""

import os
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from wavecut.base.checks import thread_count
from wavecut.base.devices import gpu_for
from wavecut.base.runs import runs_of
from wavecut.cues import dino
from wavecut.cues.edges import applies_to, learned_edges
from wavecut.cues.raster import Raster
from wavecut.inputs.counts import as_count
from wavecut.inputs.images import as_raster, as_values
from wavecut.inputs.labels import label_array
from wavecut.items.finding import SUPERPIXELS, Sight, find_items, look
from wavecut.items.model import FoodModel, shipped_food_model
from wavecut.partition.multiscale import multiscale_superpixels

ModelLike = FoodModel | str | os.PathLike[str] | None
_MOST_ISLANDS = 3000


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
    sight = sight_of(raster, chosen.projection, threads, gpu=gpu)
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
    from wavecut.learning.examples import truth_for
    from wavecut.learning.items import Example, refit

    examples, remaining = [], iter(masks)
    for index, image in enumerate(images):
        raster, mask = as_raster(as_values(image)), next(remaining, None)
        if mask is None:
            raise ValueError(f"image {index} has no mask")
        labels = label_array(mask, raster.shape, f"mask {index}")
        if labels.all():
            raise ValueError(f"mask {index} has no 0, which must mark the background")
        sight = sight_of(raster, first.projection, thread_count(None))
        examples.append(Example(sight, truth_for(sight.superpixels, labels[None], True)))
    if next(remaining, None) is not None:
        raise ValueError(f"there are more masks than the {len(examples)} images")
    return refit(examples, first)


def _as_model(model: ModelLike) -> FoodModel:
    if model is None:
        return shipped_food_model()
    return model if isinstance(model, FoodModel) else FoodModel.load(model)


def sight_of(
    raster: Raster,
    projection: np.ndarray,
    threads: int,
    patches: np.ndarray | None = None,
    gpu: int | None = None,
) -> Sight:
    """What a model is shown; `patches` are DINOv2's, if they are already known."""
    if not applies_to(raster):
        raise ValueError("foods are found in colour and grey photos, not in other bands or volumes")
    count = as_count(None, raster, SUPERPIXELS)
    if count > _MOST_ISLANDS:
        raise ValueError(f"the photo's mask has {count} islands, and the limit is {_MOST_ISLANDS}")
    patches = dino.patch_features(raster, gpu) if patches is None else patches
    edges = learned_edges(raster, threads)
    superpixels = runs_of(multiscale_superpixels(raster, count, threads, edges=edges), count)
    return look(superpixels, edges, patches, projection)
