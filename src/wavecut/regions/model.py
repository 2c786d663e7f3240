"""The small networks that merge and classify regions, and the file that holds them."""

from __future__ import annotations

import functools
import os
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wavecut.core.atomic import replacing
from wavecut.core.checks import check_archive
from wavecut.features.dino import CHANNELS

FORMAT = 1
#: The shipped models take under a fiftieth of this.
_MOST_BYTES = 1 << 24
#: Three layers of larger weights could overflow a float32.
_LARGEST_WEIGHT = 1e8


class MLP(NamedTuple):
    """Two hidden layers that give a logit. Each has a row for each input, then one of biases."""

    first: np.ndarray
    second: np.ndarray
    last: np.ndarray

    def check_inputs(self, count: int) -> None:
        if count != len(self.first) - 1:
            raise ValueError(f"the model takes {len(self.first) - 1} features, not {count}")

    def logits(self, features: np.ndarray) -> np.ndarray:
        """For many rows of features at once."""
        self.check_inputs(features.shape[1])
        for depth, layer in enumerate(self):
            features = (np.maximum(features, 0) if depth else features) @ layer[:-1] + layer[-1]
        return features[:, 0]


def logistic(logits: np.ndarray) -> np.ndarray:
    """Clipped so that it never rounds to 0 or 1."""
    return 1 / (1 + np.exp(-logits.astype(float).clip(-30, 30)))


class Model(NamedTuple):
    """All that a model file can hold. It is a NumPy `.npz` archive of plain arrays."""

    merger: MLP  #: gives the logit that two regions are different
    #: From DINOv2's features to those in which a region varies least.
    projection: np.ndarray | None = None
    classifier: MLP | None = None  #: gives the logit that a superpixel is food

    def save(self, path: str | os.PathLike[str]) -> None:
        arrays = {"format": np.array(FORMAT)}
        for name, part in self._asdict().items():
            if isinstance(part, MLP):
                arrays |= {f"{name}_{layer}": weights for layer, weights in part._asdict().items()}
            elif part is not None:
                arrays[name] = part
        with replacing(Path(path)) as unfinished, unfinished.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Model:
        try:
            check_archive(path, _MOST_BYTES)
            with np.load(path) as arrays:
                if arrays["format"] > FORMAT:
                    raise ValueError("it is from a newer wavecut: upgrade to use it")
                return cls(
                    _mlp(arrays, "merger"),
                    _matrix(arrays["projection"], CHANNELS) if "projection" in arrays else None,
                    _mlp(arrays, "classifier") if "classifier_first" in arrays else None,
                )
        except (FileNotFoundError, IsADirectoryError, PermissionError):
            raise
        except (
            Exception
        ) as error:  # A damaged archive makes zipfile, zlib and NumPy raise many kinds.
            raise ValueError(f"cannot use {path} as a model from wavecut train: {error}") from error


@functools.cache
def shipped_model(name: str) -> Model:
    """The one called "learned", "deep" or "foods"."""
    with resources.as_file(resources.files("wavecut") / f"models/{name}.npz") as path:
        return Model.load(path)


def _matrix(array: np.ndarray, rows: int | None) -> np.ndarray:
    has_shape = array.ndim == 2 and array.size and rows in (None, len(array))
    if not (has_shape and array.dtype.kind == "f" and np.abs(array).max() < _LARGEST_WEIGHT):
        raise ValueError("its weights are damaged")
    return np.ascontiguousarray(array, np.float32)


def _mlp(arrays: Mapping[str, np.ndarray], name: str) -> MLP:
    layers, rows = [], None
    for layer in MLP._fields:
        layers.append(_matrix(arrays[f"{name}_{layer}"], rows))
        rows = layers[-1].shape[1] + 1
    return MLP(*layers)
