"""Fit the model of `wavecut.foods`, into the package, and score it on each source left out."""

import argparse
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import meals
import numpy as np
from scipy import optimize

from wavecut.core.image import Raster
from wavecut.food.confidence import item_features, photo_features
from wavecut.food.decoder_training import fit_decoder, untrained_decoder
from wavecut.food.grouping import Grouping, find_items, predict
from wavecut.food.model import FoodModel, Weights
from wavecut.food.photo import extract_features
from wavecut.food.training import Example
from wavecut.regions.model import logistic

#: The confidence is fitted on each of these, with a decoder that has not seen it.
LEFT_OUT = ("unimib",), ("trays",), ("plates", "meals")

# These were set by hand, and checked on the sources left out.
#: How often a source's photos are drawn, and its variations; and `Targets.trust` in its masks.
SOURCES = {
    "trays": (1, 2.5, 1),
    "unimib": (2, 2, 0.3),
    "plates": (2, 1, 0),
    "meals": (1, 2, 1),
    "dishes": (1.2, 1.2, 0),
    "bsds500": (0.4, 0, 1),
    "everyday": (0.8, 0, 0.2),
    "unlabelled": (1.5, 0, 0),
}
#: Among the variations, these are drawn so many times as often: no real photo shows them.
RARE_KINDS = {"porridge": 2.5, "eaten": 2.5, "soup": 1.5, "smear": 1.5}
#: Steps and learning rate: on the masks, and then also on the decoder's own labels of the rest.
SUPERVISED, SELF_TRAINING = (800, 4e-3), (2200, 3e-3)
#: Its own labels count where their logit is beyond this.
SURE_LOGIT = 1
GROUPING = Grouping(distance=1.12, connected=False)


class Sample(NamedTuple):
    source: str
    kind: str
    example: Example


def samples(data, cache):
    """DINOv2's features take several gigabytes, so they are kept on disk."""
    cache.mkdir(exist_ok=True)
    for index, view in enumerate(meals.views(data)):
        raster = Raster(np.ascontiguousarray(view.image), None, True, (1.0, 1.0))
        photo, targets, table = Example.of(extract_features(raster, 1), view.mask)
        np.save(path := cache / f"{index}.npy", photo.patches)
        patches = np.load(path, "r")
        example = Example(photo._replace(patches=patches), targets._replace(patches=patches), table)
        yield Sample(view.source, view.kind, example)


def self_labelled(targets, decoder):
    """With the decoder's own labels wherever the mask has none."""
    logits, marked = decoder(targets.patches[:])[..., 0], targets.food > 0
    food = np.where(marked, targets.food, logits > 0)
    weights = np.where(marked, targets.weights, abs(logits) > SURE_LOGIT)
    return targets._replace(food=food, weights=weights, trust=1)


def trust_in(sample):
    """A smear that was drawn is surely no food."""
    return 1 if sample.kind in ("eaten", "smear") else SOURCES[sample.source][2]


def decoder_for(samples):
    kinds = [(each.source, each.kind != "photo") for each in samples]
    weights, totals = [RARE_KINDS.get(each.kind, 1) for each in samples], Counter()
    for kind, weight in zip(kinds, weights, strict=True):
        totals[kind] += weight
    chances = np.multiply(weights, [SOURCES[kind[0]][kind[1]] / totals[kind] for kind in kinds])
    photos = [each.example.targets._replace(trust=trust_in(each)) for each in samples]
    has_mask = np.array([each.source != "unlabelled" for each in samples])
    decoder = fit_decoder(photos, untrained_decoder(photos[::10]), *SUPERVISED, chances * has_mask)
    photos = [each if each.trust else self_labelled(each, decoder) for each in photos]
    return fit_decoder(photos, decoder, *SELF_TRAINING, chances)


def outcomes(sample, decoder):
    """(features, whether it is so) for "the item matches a food", and for "a food was missed"."""
    photo, _, table = sample.example
    prediction = predict(photo, decoder)
    items = find_items(photo, prediction, GROUPING)
    shared = np.zeros((items.max() + 1, table.columns))
    np.add.at(shared, (items[table.pairs[:, 0]], table.pairs[:, 1]), table.counts)
    sizes, areas = shared.sum(axis=1, keepdims=True), shared.sum(axis=0)
    matches = (3 * shared > sizes + areas)[1:, 1:].any(axis=1)
    # Where much food is unmarked, an item on the background may well be right.
    known = (2 * shared[1:, 0] < sizes[1:, 0]) | (trust_in(sample) > 0)
    features = item_features(items, photo, prediction, GROUPING)
    missed = (2 * shared[0] > areas)[1:].any()
    return (features[known], matches[known]), ([photo_features(items, photo, prediction)], [missed])


def logistic_regression(parts):
    features, truths = map(np.concatenate, zip(*parts, strict=True))
    signed = features * np.where(truths, 1, -1)[:, None]

    def loss(weights):
        return np.logaddexp(0, -signed @ weights).sum() + weights[1:] @ weights[1:] / 2

    return optimize.minimize(loss, np.zeros(features.shape[1])).x


def calibration_error(chances, truths):
    """The expected one, in ten equal bins."""
    return abs(np.bincount((10 * chances).astype(int), chances - truths)).sum() / len(chances)


def report(sources, tested, decoder, gathered):
    """Scores on the photos of `sources`, with the confidence fitted on the others."""
    for source in sources:
        examples = [each.example for each in tested if each.source == source]
        scores = [
            each.object_f(predict(each.photo, decoder), GROUPING)
            for each in examples
            if each.table.columns > 1
        ]
        print(f"{source} left out: F {np.mean(scores):.3f}", end="")
        for which, name in enumerate(("items", "missed food")):
            others = [each[which] for other, each in gathered if other not in sources]
            own = [each[which] for other, each in gathered if other == source]
            features, truths = map(np.concatenate, zip(*own, strict=True))
            error = calibration_error(logistic(features @ logistic_regression(others)), truths)
            print(f", calibration error of {name} {error:.3f}", end="")
        print()


def fit(samples):
    folds, gathered = [], []
    for sources in LEFT_OUT:
        decoder = decoder_for([each for each in samples if each.source not in sources])
        tested = [each for each in samples if each.source in sources and each.kind == "photo"]
        folds.append((sources, tested, decoder))
        gathered += [(each.source, outcomes(each, decoder)) for each in tested]
    for fold in folds:
        report(*fold, gathered)
    items, photos = zip(*(each for _, each in gathered), strict=True)
    return Weights(decoder_for(samples), GROUPING, *map(logistic_regression, (items, photos)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with bsds500/, everyday/ and food/")
    parser.add_argument(
        "--cache", type=Path, default=Path(".dino_cache"), help="for DINOv2's features"
    )
    arguments = parser.parse_args()
    weights = fit(list(samples(arguments.data, arguments.cache)))
    FoodModel(weights).save(Path(__file__).parents[1] / "src/wavecut/models/foods.npz")
