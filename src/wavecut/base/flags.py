"""Listing where a row of flags is set, 64 flags at a time."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from wavecut.base.jit import at, formula

#: Multiplying eight bytes of 0 or 1 by this gathers them as the bits of the top byte.
_GATHER = np.uint64(0x0102040810204080)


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
