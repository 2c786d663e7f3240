"""Small formulas that many kernels share: arithmetic on feature vectors, and listing set flags.

A vector has at least three values, so that a photo needs no loop.
"""

import math

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import register_jitable

from wavecut.core.jit import (
    Whole,
    at,
    formula,
)

Triple = tuple[np.float32, np.float32, np.float32]

#: Multiplying eight bytes of 0 or 1 by this gathers them as the bits of the top byte.
_GATHER = np.uint64(0x0102040810204080)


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


@register_jitable
def new_flags(count: int) -> np.ndarray:
    """Room for `count` flags, all clear, in whole blocks."""
    return np.zeros(-(-count // 64) * 64, np.uint8)


@formula
def list_flagged(flags: np.ndarray, offset: int, out: np.ndarray, found: int) -> int:
    """Append `offset` plus each set flag's index to the first `found` of `out`; return their count."""
    words = flags.view(np.uint64)
    for block in range(words.size // 8):
        bits = np.uint64(0)
        for word in range(8):
            bits |= (words[8 * block + word] * _GATHER >> np.uint64(56)) << np.uint64(8 * word)
        while bits:
            out[at(found)] = offset + 64 * block + np.int64(trailing_zeros(bits))
            bits &= bits - np.uint64(1)
            found += 1
    return found


@formula
def pick(condition: bool, yes: Whole, no: Whole) -> Whole:
    """`yes if condition else no`, for a condition too random for the processor to predict."""
    return no ^ ((yes ^ no) & -np.int64(condition))
