"""A bucket queue: items leave in the order of their keys, rounded to a few significant bits.

The leading bits of a positive float32 grow with its value, so they number the buckets on a
logarithmic scale with no arithmetic. Pushing and popping take constant time.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from wavecut.core.jit import Real, Whole, at, formula

_MANTISSA_BITS = 23
_EXPONENT_BIAS = 127


class Queue(NamedTuple):
    """A linked list for each bucket. Entry 0 is unused, so that 0 can end a list."""

    heads: np.ndarray
    entries: np.ndarray  #: (item, next entry) for each push
    shift: int
    lowest: int


@register_jitable
def new_queue(capacity: int, bits: int, octaves: tuple[int, int]) -> Queue:
    """An empty queue of `capacity` entries, that tells keys apart to `bits` binary places.

    Keys outside `2 ** octaves` share the first or the last bucket.
    """
    return Queue(
        np.zeros(octaves[1] - octaves[0] << bits, np.uint32),
        np.empty((capacity + 1, 2), np.uint32),
        _MANTISSA_BITS - bits,
        (_EXPONENT_BIAS + octaves[0]) << bits,
    )


@formula
def bucket_of(queue: Queue, key: Real, current: int) -> int:
    """The bucket for `key`, or the `current` one if that has been passed."""
    bucket = (int(np.float32(key).view(np.int32)) >> (queue.shift & 31)) - queue.lowest
    return min(max(bucket, current), queue.heads.size - 1)


@formula
def push(queue: Queue, bucket: Whole, entry: Whole, item: Whole) -> None:
    """Put `item` in a bucket, as the unused `entry`."""
    queue.entries[at(entry), 0] = item
    queue.entries[at(entry), 1] = queue.heads[at(bucket)]
    queue.heads[at(bucket)] = entry


@formula
def pop(queue: Queue, bucket: int) -> int:
    """Take an item from a bucket that is not empty."""
    entry = queue.heads[at(bucket)]
    queue.heads[at(bucket)] = queue.entries[entry, 1]
    return queue.entries[entry, 0]
