"""Fitting a `FoodModel` to photos and their masks."""

import dataclasses
import math
import statistics
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from wavecut.core.arrays import ImageLike
from wavecut.core.checks import needs
from wavecut.core.contingency import ContingencyTable, match_objects
from wavecut.core.image import as_raster, as_values
from wavecut.core.labels import as_ground_truth
from wavecut.core.threads import thread_count
from wavecut.food import items
from wavecut.food.items import FoodModel, ModelLike, PhotoFeatures
from wavecut.regions.training import GroundTruth, fit_merger, fit_mlp, ground_truth_for

#: One photo in this many is held out.
_HELD_OUT = 4
# These three were set by hand.
_CLASSIFIER_STEPS = 2000
_MERGER_ROUNDS = 3
_MERGER_STEPS, _MERGER_STEPS_FROM_SCRATCH = 750, 4000
#: Most features are dropped at random, or a few dishes would be learned by heart. It was set by
#: training on the trays and scoring on the meals, and the other way round.
_DROPOUT = 0.75


class Example(NamedTuple):
    photo: PhotoFeatures
    ground_truth: GroundTruth

    @property
    def counts(self) -> np.ndarray:
        """Each superpixel's pixels on the background, and then on each object."""
        return self.ground_truth.counts.squeeze(axis=1)


def train(
    images: Iterable[ImageLike], masks: Iterable[ArrayLike], *, start: ModelLike = None
) -> FoodModel:
    """Fit the model of `foods` to your own masks, of food or any other objects. Needs the `deep` extra.

    Parameters
    ----------
    images : iterable of photos
        At least two. They are read one at a time, so a generator saves memory.
    masks : iterable of label arrays
        One for each photo: 0 for the background, and another value for each object. Masked
        pixels are not learned from.
    start : FoodModel or path, optional
        The model to go on from; by default the shipped one.

    Returns
    -------
    model : FoodModel
        Fitted to all the photos. Its `before` and `after` are scores on a quarter of them.

    Examples
    --------
    >>> import numpy as np, wavecut
    >>> masks = [np.pad(np.ones((side, side), np.uint8), 10) for side in (12, 16)]
    >>> photos = [mask * 200 for mask in masks]
    >>> model = wavecut.train(photos, masks)
    >>> len(wavecut.foods(photos[0], model=model).shares)
    1
    """
    first = items.as_food_model(start)
    with needs("training", "deep"):
        import torch  # noqa: F401
    examples, remaining = [], iter(masks)
    for index, image in enumerate(images):
        raster, mask = as_raster(as_values(image)), next(remaining, None)
        if mask is None:
            raise ValueError(f"image {index} has no mask")
        labels = as_ground_truth(mask, raster.shape, f"mask {index}")
        if labels.all():
            raise ValueError(f"mask {index} has no 0, which must mark the background")
        photo = items.extract_features(raster, first.projection, thread_count(None))
        examples.append(Example(photo, ground_truth_for(photo.superpixels, labels[None], True)))
    if next(remaining, None) is not None:
        raise ValueError(f"there are more masks than the {len(examples)} images")
    before, after = _validate(examples, first)
    model = fit_model(examples, first.projection, first)
    return dataclasses.replace(model, before=before, after=after)


def _validate(examples: Sequence[Example], start: FoodModel) -> tuple[float, float]:
    """The object F on held-out photos, before and after training on the others."""
    with_objects = [index for index, each in enumerate(examples) if each.counts.shape[1] > 1]
    if len(with_objects) < 2:
        raise ValueError("training needs at least two photos whose masks hold an object")
    held = with_objects[1::_HELD_OUT]
    others = [each for index, each in enumerate(examples) if index not in held]
    before, after = (
        statistics.fmean(_object_f(examples[index], model) for index in held)
        for model in (start, fit_model(others, start.projection, start))
    )
    return before, after


def _object_f(example: Example, model: FoodModel) -> float:
    """As `food_scores` gives it."""
    counts = example.counts.astype(np.int32)
    cells = np.argwhere(counts).astype(np.int32)
    table = ContingencyTable(cells, counts[counts > 0], *counts.shape)
    assignment, _ = items.find_items(example.photo, model)
    return match_objects(table.regrouped(assignment), first_row=1)["f"]


def fit_model(
    examples: Sequence[Example], projection: np.ndarray, start: FoodModel | None
) -> FoodModel:
    """From `start`, or with more steps from nothing."""
    rows, graphs = [], []
    for example in examples:
        photo, counts = example.photo, example.counts[1:]
        known = counts.sum(axis=1)
        food_shares = counts[:, 1:].sum(axis=1) / np.maximum(known, 1)
        weights = known / math.prod(photo.superpixels.shape)
        rows.append(tuple(each[known > 0] for each in (photo.features[1:], food_shares, weights)))
        graph = items.food_graph(photo, np.r_[False, food_shares > 0.5])
        if len(graph.pairs):
            graphs.append((graph, example.ground_truth))
    features, targets, weights = map(np.concatenate, zip(*rows, strict=True))
    classifier, merger = (start.classifier, start.merger) if start else (None, None)
    classifier = fit_mlp(features, targets, weights, classifier, _CLASSIFIER_STEPS, _DROPOUT)
    if graphs or merger is None:
        steps = _MERGER_STEPS if start else _MERGER_STEPS_FROM_SCRATCH
        merger = fit_merger(graphs, items.MIN_AREA, merger, _MERGER_ROUNDS, steps)
    return FoodModel(classifier, merger, projection)
