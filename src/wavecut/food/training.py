"""Fitting a `FoodModel` to photos and their masks."""

import contextlib
import dataclasses
import statistics
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from wavecut.core.contingency import ContingencyTable, match_objects
from wavecut.food.items import MIN_AREA, PhotoFeatures, among, find_items
from wavecut.food.model import FoodModel
from wavecut.regions.training import GroundTruth, fit_network, fit_to

#: One photo in this many is held out.
_HELD_OUT = 4
_CLASSIFIER_STEPS = 2000
#: Most features are dropped at random, or a few dishes would be learned by heart. It was set by
#: training on the trays and scoring on the meals, and the other way round.
_DROPOUT = 0.75


class Example(NamedTuple):
    sight: PhotoFeatures
    truth: GroundTruth


def fit_model(
    examples: Sequence[Example], projection: np.ndarray, start: FoodModel | None
) -> FoodModel:
    """From `start`, or with more steps from nothing."""
    counts = [example.truth.counts[1:, 0] for example in examples]
    shares = [1 - each[:, 0] / each.sum(axis=1) for each in counts]
    features = np.concatenate([example.sight.features[1:] for example in examples])
    sizes = np.concatenate([example.sight.scene.sizes[1:] for example in examples])
    steps = 1500 if start else 8000
    classifier = fit_to(
        features,
        np.concatenate(shares),
        sizes,
        start.classifier if start else None,
        _CLASSIFIER_STEPS,
        _DROPOUT,
    )
    scenes = [
        (among(sight, np.r_[False, share > 0.5]), truth)
        for (sight, truth), share in zip(examples, shares, strict=True)
    ]
    scenes = [(scene, truth) for scene, truth in scenes if len(scene.pairs)]
    if not scenes and start:
        return FoodModel(classifier, start.merger, projection)
    merger = fit_network(
        scenes, MIN_AREA, start.merger if start else None, rounds=3, steps=steps // 2
    )
    return FoodModel(classifier, merger, projection)


def object_f(examples: Sequence[Example], model: FoodModel) -> float:
    """The mean of `food_scores`' F."""
    scores = []
    for sight, truth in examples:
        counts = truth.counts[:, 0].astype(np.int32)
        table = ContingencyTable(
            np.argwhere(counts).astype(np.int32),
            counts[counts > 0],
            len(counts),
            np.flatnonzero(counts.any(axis=0))[-1] + 1,
        )
        scores.append(
            match_objects(table.regrouped(find_items(sight, model).assignment), first_row=1)["f"]
        )
    return statistics.fmean(scores)


def refit(examples: Sequence[Example], start: FoodModel) -> FoodModel:
    """Measure on photos that are held out, then fit to them all."""
    with_objects = [
        index for index, example in enumerate(examples) if example.truth.counts.shape[-1] > 1
    ]
    if len(with_objects) < 2:
        raise ValueError("training needs at least two photos whose masks hold an object")
    with _one_thread():
        return _refit(examples, with_objects[1::_HELD_OUT], start)


@contextlib.contextmanager
def _one_thread() -> Iterator[None]:
    """The networks are too small for more, whose waiting stalls a busy machine."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _refit(examples: Sequence[Example], held: list[int], start: FoodModel) -> FoodModel:
    trial = fit_model(
        [each for index, each in enumerate(examples) if index not in held], start.projection, start
    )
    before, after = (
        object_f([examples[index] for index in held], model) for model in (start, trial)
    )
    return dataclasses.replace(
        fit_model(examples, start.projection, start), before=before, after=after
    )
