"""A small convolutional network on DINOv2's patches, which says what is food and which food.

For each quarter of a patch it gives the logit of food, and then an embedding that varies little
within one food. The same code runs on NumPy's arrays, and on PyTorch's for training.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wavecut.features import dino

if TYPE_CHECKING:
    import torch

Array = TypeVar("Array", np.ndarray, "torch.Tensor")

# Chosen on sources that were left out of training.
_INPUTS, _WIDTH, _BLOCKS, _KERNEL, _EMBEDDING = len(dino.LAYERS) * dino.CHANNELS, 96, 2, 5, 16
#: The outputs along each side of a patch.
UPSAMPLING = 2
EPSILON = 1e-5


class Decoder(NamedTuple):
    """Each matrix has a row for each input, then one of biases."""

    scaling: np.ndarray  #: the mean and the deviation of each input, which are not trained
    first: np.ndarray
    kernels: np.ndarray  #: for each block, one for each channel
    widening: np.ndarray
    narrowing: np.ndarray
    last: np.ndarray

    def __call__(self, patches: np.ndarray) -> np.ndarray:
        """The map of one photo."""
        mean, deviation = self.scaling
        return decode((patches - mean) / deviation, self[1:], _convolve, _rectify, _normalise)


SHAPES = {
    "scaling": (2, _INPUTS),
    "first": (_INPUTS + 1, _WIDTH),
    "kernels": (_BLOCKS, _WIDTH, _KERNEL, _KERNEL),
    "widening": (_BLOCKS, _WIDTH + 1, 2 * _WIDTH),
    "narrowing": (_BLOCKS, 2 * _WIDTH + 1, _WIDTH),
    "last": (_WIDTH + 1, UPSAMPLING**2 * (1 + _EMBEDDING)),
}


def decode(
    inputs: Array,
    layers: Sequence[Array],
    convolve: Callable[[Array, Array], Array],
    rectify: Callable[[Array], Array],
    normalise: Callable[[Array], Array],
) -> Array:
    """From standardised (..., rows, columns, channels), with the layers of a `Decoder`."""
    first, *blocks, last = layers
    hidden = _affine(inputs, first)
    for kernel, widening, narrowing in zip(*blocks, strict=True):
        wide = _affine(normalise(hidden + convolve(hidden, kernel)), widening)
        hidden = hidden + _affine(rectify(wide), narrowing)
    *batch, rows, columns, _ = inputs.shape
    outputs = _affine(normalise(hidden), last)
    quarters = outputs.reshape(-1, columns, UPSAMPLING, outputs.shape[-1] // UPSAMPLING)
    return quarters.swapaxes(1, 2).reshape(*batch, UPSAMPLING * rows, UPSAMPLING * columns, -1)


def _affine(values: Array, layer: Array) -> Array:
    product = values.reshape(-1, values.shape[-1]) @ layer[:-1]
    return product.reshape(*values.shape[:-1], -1) + layer[-1]


def _convolve(values: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    padded = np.pad(values, [(_KERNEL // 2,) * 2] * 2 + [(0, 0)])
    return np.einsum("yxcij,cij->yxc", sliding_window_view(padded, (_KERNEL,) * 2, (0, 1)), kernel)


def _rectify(values: np.ndarray) -> np.ndarray:
    return np.maximum(values, 0)


def _normalise(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean(axis=-1, keepdims=True)
    return centred / np.sqrt(np.square(centred).mean(axis=-1, keepdims=True) + EPSILON)
