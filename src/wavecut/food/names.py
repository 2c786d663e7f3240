"""Naming items after a few examples: linear discriminant analysis of DINOv2's features."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wavecut.features.dino import CHANNELS
from wavecut.food.photo import PhotoFeatures
from wavecut.regions.model import logistic

# These were set on UNIMIB2016, with five examples of some dishes and none of the others.
#: Added to the scatter within names, which a few examples cannot show.
_PRIOR_SCATTER = 0.1
#: The logit that a name is right: a bias, and the weights of its similarity and of its lead.
_BIAS, _SIMILARITY_WEIGHT, _LEAD_WEIGHT = -12.0, 13.4, 35.0
#: A greater lead says no more, and a lone name has this one.
_CLEAR_LEAD = 0.1
#: Under either, the name is left blank.
_LEAST_SIMILARITY, _LEAST_CONFIDENCE = 0.65, 0.15


class Names(NamedTuple):
    """What has been shown of each name."""

    texts: np.ndarray
    counts: np.ndarray
    means: np.ndarray
    precision: np.ndarray  #: the inverse of the scatter within names

    def suggest(self, descriptors: np.ndarray) -> tuple[list[str], np.ndarray]:
        """Each item's name, and the chance that it is right; "" and 0 for one unlike any shown."""
        whitening = np.linalg.cholesky(self.precision)
        scores = _unit(descriptors @ whitening) @ _unit(self.means @ whitening).T
        best, ranked = scores.argmax(axis=1), np.sort(scores, axis=1)
        lead = ranked[:, -1] - ranked[:, :-1].max(axis=1, initial=-np.inf)
        similarity = (descriptors * _unit(self.means)[best]).sum(axis=1)
        logits = _BIAS + _SIMILARITY_WEIGHT * similarity + _LEAD_WEIGHT * lead.clip(0, _CLEAR_LEAD)
        confidence = logistic(logits)
        known = (similarity >= _LEAST_SIMILARITY) & (confidence >= _LEAST_CONFIDENCE)
        return np.where(known, self.texts[best], "").tolist(), confidence * known


def describe_items(photo: PhotoFeatures, weights: np.ndarray) -> np.ndarray:
    """A unit vector for each column of `weights`, which has a row for each superpixel."""
    return _unit(weights.T @ photo.pool(photo.patches[..., -CHANNELS:]))


def fit_names(examples: Sequence[tuple[str, np.ndarray]], start: Names | None) -> Names | None:
    """From (name, descriptor) pairs, and from all that `start` was shown, by Welford's method."""
    if not examples:
        return start
    scatter, seen = _PRIOR_SCATTER * np.eye(CHANNELS), {}
    if start is not None:
        scatter = np.linalg.inv(start.precision.astype(float))
        seen = dict(zip(start.texts, zip(start.counts, start.means, strict=True), strict=True))
    for name, descriptor in examples:
        count, mean = seen.get(name, (0, descriptor))
        step = descriptor - mean
        scatter += np.outer(step, step) * (count / (count + 1))
        seen[name] = count + 1, mean + step / (count + 1)
    counts, means = zip(*seen.values(), strict=True)
    parts = counts, means, np.linalg.inv(scatter)
    return Names(np.array(list(seen)), *(np.array(part, np.float32) for part in parts))


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)
