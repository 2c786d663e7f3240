"""Fitting a `FoodModel` to photos and their masks."""

from __future__ import annotations

import itertools
import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from wavecut.core.arrays import ImageLike
from wavecut.core.checks import needs
from wavecut.core.contingency import ContingencyTable, match_objects
from wavecut.core.image import as_raster, as_values
from wavecut.core.labels import as_ground_truth, contingency_table
from wavecut.core.threads import thread_count
from wavecut.food.grouping import Grouping, Prediction, find_items, predict
from wavecut.food.model import FoodModel, ModelLike, Weights, as_food_model
from wavecut.food.names import describe_items, fit_names
from wavecut.food.photo import PhotoFeatures, extract_features

if TYPE_CHECKING:
    from wavecut.food.decoder_training import Targets

#: One photo in this many is held out.
_HELD_OUT = 4
# These were set by hand, and checked on crops of nuclei.
_STEPS, _RATE = 300, 2e-3
#: The distances that are tried for the grouping, and the gain in F for which it is changed.
_DISTANCES, _CLEAR_GAIN = (0.3, 0.45, 0.65, 0.9, 1.2, 1.6), 0.02
#: So many photos are enough to choose the grouping on.
_MOST_TRIED = 30

LabelNames = Mapping[int, str]


class Example(NamedTuple):
    photo: PhotoFeatures
    targets: Targets
    table: ContingencyTable  #: of the superpixels against the mask

    @classmethod
    def of(cls, photo: PhotoFeatures, mask: np.ndarray) -> Example:
        """The patches are kept at half their size."""
        from wavecut.food.decoder_training import targets_for

        photo = photo._replace(patches=photo.patches.astype(np.float16))
        return cls(
            photo, targets_for(photo.patches, mask), contingency_table(photo.superpixels, mask)
        )

    def object_f(self, prediction: Prediction, grouping: Grouping) -> float:
        """As `food_scores` gives it."""
        items = find_items(self.photo, prediction, grouping)
        return match_objects(self.table.regrouped(items), first_row=1)["f"]


def train(
    images: Iterable[ImageLike],
    masks: Iterable[ArrayLike],
    *,
    names: LabelNames | Iterable[LabelNames] | None = None,
    start: ModelLike = None,
) -> FoodModel:
    """Fit the model of `foods` to your own masks, of food or any other objects.

    It needs the `deep` extra.

    Parameters
    ----------
    images : iterable of photos
        At least two. They are read one at a time, so a generator saves memory.
    masks : iterable of label arrays
        One for each photo: 0 for the background, and another value for each object. Masked
        pixels are not learned from.
    names : dict or iterable of dicts, optional
        The names of mask values, as `{value: name}`: one for all the masks, or one for each.
        Objects may go without. The model then suggests these names, and those that `start` knows.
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
    >>> model = wavecut.train(photos, masks, names={1: "tofu"})
    >>> wavecut.foods(photos[0], model=model).names
    ['tofu']
    """
    first = as_food_model(start).weights
    if not isinstance(first, Weights):
        raise ValueError(
            "training cannot go on from a model of wavecut 0.1.0, though foods still takes it: "
            "leave the start out, and train on that model's photos together with the new ones"
        )
    with needs("training", "deep"):
        import torch  # noqa: F401
    examples, named = [], []
    for index, (image, mask, own_names) in enumerate(_together(images, masks, names)):
        raster = as_raster(as_values(image))
        labels = as_ground_truth(mask, raster.shape, f"mask {index}")
        if labels.all():
            raise ValueError(f"mask {index} has no 0, which must mark the background")
        photo = extract_features(raster, thread_count(None))
        examples.append(Example.of(photo, labels))
        named += _named_objects(photo, labels, own_names)
    before, after = _validate(examples, first)
    weights = _fine_tuned(first, examples)._replace(names=fit_names(named, first.names))
    return FoodModel(weights, before, after)


def _together(
    images: Iterable[ImageLike],
    masks: Iterable[ArrayLike],
    names: LabelNames | Iterable[LabelNames] | None,
) -> Iterator[tuple[ImageLike, ArrayLike, LabelNames]]:
    each_names: Iterator[LabelNames]
    if for_all := names is None or isinstance(names, Mapping):
        each_names = itertools.repeat(names if isinstance(names, Mapping) else {})
    else:
        each_names = iter(names)
    remaining, count = iter(masks), 0
    for image in images:
        if (mask := next(remaining, None)) is None:
            raise ValueError(f"image {count} has no mask")
        own = next(each_names, None)
        if not isinstance(own, Mapping) or not all(
            isinstance(value, int | np.integer) and isinstance(name, str)
            for value, name in own.items()
        ):
            raise ValueError(f'the names of image {count} must be like {{1: "rice"}}, not {own!r}')
        yield image, mask, own
        count += 1
    if next(remaining, None) is not None:
        raise ValueError(f"there are more masks than the {count} images")
    if not for_all and next(each_names, None) is not None:
        raise ValueError(f"there are names for more than the {count} images")


def _named_objects(
    photo: PhotoFeatures, labels: np.ndarray, names: LabelNames
) -> list[tuple[str, np.ndarray]]:
    if not (
        named := {value: name.strip() for value, name in names.items() if value and name.strip()}
    ):
        return []
    superpixels, values = photo.superpixels.paint(), np.ma.filled(labels, 0)
    present = [value for value in np.unique(values) if value in named]
    pixels = np.zeros((len(photo.graph.sizes), len(present)))
    for column, value in enumerate(present):
        pixels[:, column] = np.bincount(superpixels[values == value], minlength=len(pixels))
    return list(zip(map(named.__getitem__, present), describe_items(photo, pixels), strict=True))


def _validate(examples: Sequence[Example], start: Weights) -> tuple[float, float]:
    """The object F on held-out photos, before and after training on the others."""
    with_objects = [index for index, each in enumerate(examples) if each.table.columns > 1]
    if len(with_objects) < 2:
        raise ValueError("training needs at least two photos whose masks hold an object")
    held = with_objects[1::_HELD_OUT]
    others = [each for index, each in enumerate(examples) if index not in held]
    before, after = (
        _scores([examples[index] for index in held], weights, [weights.grouping])[0]
        for weights in (start, _fine_tuned(start, others))
    )
    return before, after


def _scores(
    examples: Sequence[Example], weights: Weights, tried: Sequence[Grouping]
) -> list[float]:
    predicted = [(each, predict(each.photo, weights.decoder)) for each in examples]
    return [
        statistics.fmean(each.object_f(prediction, grouping) for each, prediction in predicted)
        for grouping in tried
    ]


def _fine_tuned(start: Weights, examples: Sequence[Example]) -> Weights:
    """Objects that are many and alike, such as cells, need another grouping than foods."""
    from wavecut.food.decoder_training import fit_decoder

    decoder = fit_decoder([each.targets for each in examples], start.decoder, _STEPS, _RATE)
    weights = start._replace(decoder=decoder)
    tried = [
        start.grouping,
        *itertools.starmap(Grouping, itertools.product(_DISTANCES, (False, True))),
    ]
    with_objects = [each for each in examples if each.table.columns > 1]
    scores = _scores(with_objects[:: len(with_objects) // _MOST_TRIED + 1], weights, tried)
    scores[0] += _CLEAR_GAIN
    return weights._replace(grouping=tried[int(np.argmax(scores))])
