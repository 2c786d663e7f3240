"""Arithmetic on feature vectors. They have at least three values, so that a photo needs no loop."""

import math

import numpy as np

from wavecut.base.jit import formula

Triple = tuple[np.float32, np.float32, np.float32]


@formula
def dot(one: Triple, other: Triple) -> np.float32:
    return one[0] * other[0] + one[1] * other[1] + one[2] * other[2]


@formula
def squared_norm(triple: Triple) -> np.float32:
    return dot(triple, triple)


@formula
def root(value: np.float32) -> np.float32:
    """CUDA has no `np.sqrt`."""
    return np.float32(math.sqrt(value))


@formula
def difference(one: np.ndarray, other: np.ndarray) -> Triple:
    """Of the first three values."""
    return (
        np.float32(one[0]) - np.float32(other[0]),
        np.float32(one[1]) - np.float32(other[1]),
        np.float32(one[2]) - np.float32(other[2]),
    )


@formula
def squared_distance(one: np.ndarray, other: np.ndarray) -> np.float32:
    total = squared_norm(difference(one, other))
    for band in range(one.size - 3):
        total += (one[band + 3] - other[band + 3]) ** 2
    return total


@formula
def follow(mean: np.ndarray, other: np.ndarray, share: np.float32) -> None:
    """Move `mean` the given share of the way to `other`."""
    for band in range(3):
        mean[band] += share * (other[band] - mean[band])
    for band in range(mean.size - 3):
        mean[band + 3] += share * (other[band + 3] - mean[band + 3])
