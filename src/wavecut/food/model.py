"""The model behind `foods`, and its file."""

from __future__ import annotations

import dataclasses
import functools
import os
import zipfile
from collections.abc import Mapping
from importlib import resources
from pathlib import Path

import numpy as np

from wavecut.core.atomic import replacing
from wavecut.features.dino import CHANNELS
from wavecut.regions.agglomeration import MLP

FORMAT = 1
_MOST_BYTES = 1 << 24


@dataclasses.dataclass(frozen=True, eq=False)
class FoodModel:
    """What `wavecut.train` returns and `wavecut.foods` takes.

    Attributes
    ----------
    before, after : float or None
        If it was trained from another model: the object F on the photos that were held out, of
        that model and of one trained without them.
    """

    classifier: MLP  #: whether a superpixel is food
    merger: MLP
    projection: np.ndarray
    before: float | None = None
    after: float | None = None

    def __repr__(self) -> str:
        return f"<FoodModel before={self.before} after={self.after}>"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a NumPy `.npz` archive of plain arrays, whatever the file's name."""
        arrays = {"format": np.array(FORMAT), "projection": self.projection}
        for name, network in (("classifier", self.classifier), ("merger", self.merger)):
            arrays |= {f"{name}_{layer}": weights for layer, weights in network._asdict().items()}
        with replacing(Path(path)) as unfinished, unfinished.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> FoodModel:
        """Read what `save` wrote. No code in the file is ever run."""
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
                    raise ValueError("it is far too large")
            with np.load(path) as arrays:
                if arrays["format"] > FORMAT:
                    raise ValueError("it is from a newer wavecut: upgrade to use it")
                return cls(
                    _network(arrays, "classifier"),
                    _network(arrays, "merger"),
                    _matrix(arrays["projection"], CHANNELS),
                )
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise ValueError(f"cannot use {path} as a model from wavecut train: {error}") from error


def _matrix(array: np.ndarray, rows: int | None) -> np.ndarray:
    if (
        array.ndim != 2
        or not array.size
        or rows not in (None, len(array))
        or not np.isfinite(array).all()
    ):
        raise ValueError("its weights are damaged")
    return np.ascontiguousarray(array, np.float32)


def _network(arrays: Mapping[str, np.ndarray], name: str) -> MLP:
    layers: list[np.ndarray] = []
    for layer in MLP._fields:
        layers.append(
            _matrix(arrays[f"{name}_{layer}"], layers[-1].shape[1] + 1 if layers else None)
        )
    return MLP(*layers)


@functools.cache
def shipped_food_model() -> FoodModel:
    with resources.as_file(resources.files("wavecut").joinpath("models/foods.npz")) as path:
        return FoodModel.load(path)
