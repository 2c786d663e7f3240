"""The small networks that merge and classify regions, and the file that holds them."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterator, Mapping
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wavecut.core.atomic import replacing
from wavecut.core.checks import check_archive
from wavecut.features.dino import CHANNELS, LAYERS

FORMAT = 1
#: The shipped models take under a tenth of this.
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
    """All that a model file of format 1 can hold. It is a NumPy `.npz` archive of plain arrays."""

    merger: MLP  #: gives the logit that two regions are different
    #: From DINOv2's features to those in which a region varies least.
    projection: np.ndarray | None = None
    classifier: MLP | None = None  #: gives the logit that a superpixel is food, in a 0.1.0 model

    def save(self, path: str | os.PathLike[str]) -> None:
        arrays: dict[str, np.ndarray] = {}
        for name, part in self._asdict().items():
            if isinstance(part, MLP):
                arrays |= {f"{name}_{layer}": weights for layer, weights in part._asdict().items()}
            elif part is not None:
                arrays[name] = part
        write_archive(path, FORMAT, arrays)

    @classmethod
    def read(cls, arrays: Mapping[str, np.ndarray], channels: int = CHANNELS) -> Model:
        """`channels` is how many of DINOv2's features a projection must take."""
        has_projection = "projection" in arrays
        return cls(
            _mlp(arrays, "merger"),
            checked_weights(arrays["projection"], (channels, None)) if has_projection else None,
            _mlp(arrays, "classifier") if "classifier_first" in arrays else None,
        )


def write_archive(
    path: str | os.PathLike[str], version: int, arrays: Mapping[str, np.ndarray]
) -> None:
    with replacing(Path(path)) as unfinished, unfinished.open("wb") as file:
        np.savez(file, allow_pickle=False, format=version, **arrays)


@contextlib.contextmanager
def read_archive(path: str | os.PathLike[str], newest: int) -> Iterator[Mapping[str, np.ndarray]]:
    """A model file's arrays. Whatever goes wrong in the block is put down to the file."""
    try:
        check_archive(path, _MOST_BYTES)
        with np.load(path) as arrays:
            if arrays["format"] > newest:
                raise ValueError("it is from a newer wavecut: upgrade to use it")
            yield arrays
    except (FileNotFoundError, IsADirectoryError, PermissionError):
        raise
    except Exception as error:  # A damaged archive makes zipfile, zlib and NumPy raise many kinds.
        raise ValueError(f"cannot use {path} as a model from wavecut train: {error}") from error


@functools.cache
def shipped_model(name: str) -> Model:
    """The one called "learned" or "deep"."""
    file = resources.files("wavecut") / f"models/{name}.npz"
    with resources.as_file(file) as path, read_archive(path, FORMAT) as arrays:
        return Model.read(arrays, len(LAYERS) * CHANNELS)


def checked_weights(array: np.ndarray, shape: tuple[int | None, ...]) -> np.ndarray:
    """As float32. None stands for any length."""
    fits = all(wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=False))
    has_shape = array.ndim == len(shape) and array.size and fits
    if not (has_shape and array.dtype.kind == "f" and np.abs(array).max() < _LARGEST_WEIGHT):
        raise ValueError("its weights are damaged")
    return np.ascontiguousarray(array, np.float32)


def _mlp(arrays: Mapping[str, np.ndarray], name: str) -> MLP:
    layers, rows = [], None
    for layer in MLP._fields:
        layers.append(checked_weights(arrays[f"{name}_{layer}"], (rows, None)))
        rows = layers[-1].shape[1] + 1
    return MLP(*layers)
