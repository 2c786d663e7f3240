"""A food model, and its file."""

from __future__ import annotations

import dataclasses
import functools
import os
from collections.abc import Mapping
from importlib import resources
from typing import NamedTuple

import numpy as np

from wavecut.features.dino import CHANNELS
from wavecut.food.confidence import ITEM_FEATURES, PHOTO_FEATURES
from wavecut.food.decoder import SHAPES, Decoder
from wavecut.food.grouping import Grouping
from wavecut.food.names import Names
from wavecut.food.photo import NETWORKS
from wavecut.regions.model import Model, checked_weights, read_archive, write_archive

FORMAT = 2


class Weights(NamedTuple):
    decoder: Decoder
    grouping: Grouping
    item_confidence: np.ndarray  #: the weights of `item_features`
    missed_food: np.ndarray  #: the weights of `photo_features`
    names: Names | None = None

    def arrays(self) -> dict[str, np.ndarray]:
        arrays = {"networks": np.array(NETWORKS)}
        for name, part in self._asdict().items():
            if isinstance(part, np.ndarray):
                arrays[name] = part
            elif part is not None:
                arrays |= {f"{name}_{key}": np.array(each) for key, each in part._asdict().items()}
        return arrays

    @classmethod
    def read(cls, arrays: Mapping[str, np.ndarray]) -> Weights:
        if others := sorted(set(arrays["networks"].tolist()) - set(NETWORKS)):
            raise ValueError(
                f"it was fitted on other networks ({', '.join(others)}): train it again"
            )
        layers = (checked_weights(arrays[f"decoder_{key}"], shape) for key, shape in SHAPES.items())
        distance = checked_weights(arrays["grouping_distance"], ()).item()
        weights = cls(
            Decoder(*layers),
            Grouping(distance, bool(arrays["grouping_connected"])),
            checked_weights(arrays["item_confidence"], (ITEM_FEATURES,)),
            checked_weights(arrays["missed_food"], (PHOTO_FEATURES,)),
            _read_names(arrays) if "names_texts" in arrays else None,
        )
        if min(distance, weights.decoder.scaling[1].min()) <= 0:
            raise ValueError("its weights are damaged")
        return weights


def _read_names(arrays: Mapping[str, np.ndarray]) -> Names:
    texts = arrays["names_texts"].astype(str).ravel()
    names = Names(
        texts,
        checked_weights(arrays["names_counts"], texts.shape),
        checked_weights(arrays["names_means"], (len(texts), CHANNELS)),
        checked_weights(arrays["names_precision"], (CHANNELS, CHANNELS)),
    )
    np.linalg.cholesky(names.precision)  # It refuses a matrix that no scatter could give.
    return names


@dataclasses.dataclass(frozen=True, eq=False)
class FoodModel:
    """What `wavecut.train` returns and `wavecut.foods` takes.

    Attributes
    ----------
    weights
        Their form may change.
    before, after : float or None
        If it was trained from another model: the object F on the photos that were held out, of
        that model and of one trained without them.

    Examples
    --------
    >>> import wavecut
    >>> from importlib import resources
    >>> wavecut.FoodModel.load(resources.files("wavecut") / "models/foods.npz").save("copy.npz")
    """

    weights: Weights | Model
    before: float | None = None
    after: float | None = None

    def __repr__(self) -> str:
        return f"<FoodModel before={self.before} after={self.after}>"

    @property
    def names(self) -> list[str]:
        """The names that it may suggest."""
        known = self.weights.names if isinstance(self.weights, Weights) else None
        return [] if known is None else sorted(known.texts.tolist())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a NumPy `.npz` archive of plain arrays, whatever the file's name."""
        if isinstance(self.weights, Model):
            self.weights.save(path)
        else:
            write_archive(path, FORMAT, self.weights.arrays())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> FoodModel:
        """Read what `save` wrote. No code in the file is ever run."""
        with read_archive(path, FORMAT) as arrays:
            if arrays["format"] == FORMAT:
                return cls(Weights.read(arrays))
            weights = Model.read(arrays)
            if weights.projection is None or weights.classifier is None:
                raise ValueError("a part is missing")
            return cls(weights)


ModelLike = FoodModel | str | os.PathLike[str] | None


def as_food_model(model: ModelLike) -> FoodModel:
    """The shipped one for None."""
    if model is None:
        return _shipped()
    return model if isinstance(model, FoodModel) else FoodModel.load(model)


@functools.cache
def _shipped() -> FoodModel:
    with resources.as_file(resources.files("wavecut") / "models/foods.npz") as path:
        return FoodModel.load(path)
