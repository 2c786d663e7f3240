"""Merging pieces to the count, many pairs at once.

In each round every region names its cheapest neighbour, and two that name each other merge if they
are among the cheapest. The cheapest pair of all always does, so the count is always reached.
"""

import math
from typing import NamedTuple

import numpy as np

from wavecut.core.jit import Whole, formula
from wavecut.features.texture import diagonal_steps
from wavecut.superpixel.cuda.marching import Pieces
from wavecut.superpixel.cuda.pyramid import Stack
from wavecut.superpixel.cuda.runtime import (
    MOST_THREADS,
    block_range,
    cuda,
    cupy,
    image_kernel,
    sums_around,
    thread_chunk,
    thread_range,
)
from wavecut.superpixel.merging import Limits, Regions, join, merging_cost
from wavecut.superpixel.multiscale import POSITION_WEIGHT, ROUGHNESS_FLOOR, ROUGHNESS_WEIGHT, SMALL

#: A round is open to this many regions for each merge that is left. Chosen on BSDS500 train.
OPEN_PER_MERGE = 1.5
#: A bid is a cost's bucket, a hash that breaks ties evenly, and a label, from the highest bits down.
_BUCKET_SHIFT, _HASH_SHIFT = 48, 32
_HASH, _LABEL, _NO_BID = 2**16 - 1, 2**32 - 1, 2**62
#: A bucket is a float32 cost without this many low bits: its exponent, and 3 binary places.
_DROPPED_BITS = 20
_BUCKETS = 2 ** (31 - _DROPPED_BITS)
#: Arbitrary odd multipliers, and a prime that keeps the hash from being linear in the labels.
_MIX_ONE, _MIX_OTHER, _MIX_PRIME = 40503, 30011, 251
#: The columns of `_Merging.sums`.
_Y, _X, _STEPS, _STEP_COUNT = range(4)


class _Weights(NamedTuple):
    position: float  #: for a distance in pixels
    roughness: float
    small: np.float32


class _Merging(NamedTuple):
    """Working space for each image: by contact, and then by piece."""

    pairs: np.ndarray
    sums: np.ndarray  #: of rows, columns, diagonal steps, and their number
    extras: np.ndarray
    parents: np.ndarray
    bids: np.ndarray
    numbers: np.ndarray


def merge(levels: list[Stack], pieces: Pieces, count: int, roughness: float) -> np.ndarray:
    """(images, height, width) labels on the last level. Pieces keep their order."""
    level, (images, rows) = levels[-1], pieces.sizes.shape
    state = _Merging(
        cupy.empty((images, 2 * math.prod(level.shape), 2), np.int32),
        cupy.zeros((images, rows, 4), np.int64),
        cupy.empty((images, rows, 3), np.float32),
        cupy.empty((images, rows), np.int32),
        cupy.empty((images, rows), np.int64),
        cupy.empty((images, rows), np.int32),
    )
    size = level.area / count
    roughness *= ROUGHNESS_WEIGHT * (len(levels) > 1)
    weights = _Weights(POSITION_WEIGHT / size**0.5, roughness, np.float32(SMALL * size))
    labels = cupy.empty((images, *level.shape), np.int32)
    _merge(images, levels[-2:][0], pieces, count, weights, ROUGHNESS_FLOOR, state, labels)
    return labels


@formula
def _measure_pieces(
    framed: np.ndarray,
    shape: tuple[int, ...],
    finer: Stack,
    image: int,
    own: _Merging,
    found: np.ndarray,
) -> None:
    """Add up each piece's `sums`, and list the pairs that touch."""
    height, width = shape
    pixels = finer.pixels[image]
    for index in thread_range(height * width):
        y, x = divmod(index, width)
        pixel = (y + 1) * (width + 2) + x + 1
        label = framed[pixel]
        if not label:
            continue
        sums, steps = own.sums[label], -1
        cuda.atomic.add(sums, _Y, y)
        cuda.atomic.add(sums, _X, x)
        if pixels.shape[:2] != shape:
            bottom, right = min(2 * y + 1, len(pixels) - 1), min(2 * x + 1, pixels.shape[1] - 1)
            steps = diagonal_steps(pixels, finer.valid, 2 * y, bottom, 2 * x, right)
        if steps >= 0:
            cuda.atomic.add(sums, _STEPS, steps)
            cuda.atomic.add(sums, _STEP_COUNT, 2)
        for other in (framed[pixel + 1], framed[pixel + width + 2]):
            if other != 0 and other != label:
                pair = cuda.atomic.add(found, 0, 1)
                own.pairs[pair, 0], own.pairs[pair, 1] = label, other


@formula
def _bid(regions: Regions, own: _Merging, contacts: int, small: np.float32) -> None:
    zero = np.float32(0)
    for pair in thread_range(contacts):
        first, second = own.parents[own.pairs[pair, 0]], own.parents[own.pairs[pair, 1]]
        one, other = np.int64(min(first, second)), np.int64(max(first, second))
        own.pairs[pair, 0], own.pairs[pair, 1] = one, other
        if one != other:
            cost = np.float32(
                merging_cost(regions, one, other, zero, Limits(small, zero, zero, zero))
            )
            shuffled = (one * _MIX_ONE + other * _MIX_OTHER) * (one % _MIX_PRIME + 1) & _HASH
            bucket = np.int64(cost.view(np.int32)) >> _DROPPED_BITS
            bid = bucket << _BUCKET_SHIFT | shuffled << _HASH_SHIFT
            cuda.atomic.min(own.bids, one, bid | other)
            cuda.atomic.min(own.bids, other, bid | one)


@formula
def _cutoff(bids: np.ndarray, rank: int, histogram: np.ndarray, shared: np.ndarray) -> int:
    """The bucket of the bid of this rank, or the last one."""
    for region in thread_range(len(bids)):
        if bids[region] != _NO_BID:
            cuda.atomic.add(histogram, bids[region] >> _BUCKET_SHIFT, 1)
    cuda.syncthreads()
    held, passed = 0, 0
    for bucket in thread_chunk(_BUCKETS):
        held += histogram[bucket]
    cheaper, _ = sums_around(held, shared)
    for bucket in thread_chunk(_BUCKETS):
        cheaper, histogram[bucket] = cheaper + histogram[bucket], 0
        passed += 1 if cheaper < rank else 0
    return min(sums_around(passed, shared)[1], _BUCKETS - 1)


@formula
def _partner(bids: np.ndarray, region: int, cutoff: int) -> Whole:
    """The later region that this one merges with, or 0."""
    other = bids[region] & _LABEL
    agreed = bids[region] >> _BUCKET_SHIFT <= cutoff and bids[other] & _LABEL == region
    return other if agreed and other > region else 0


@formula
def _join_some(regions: Regions, own: _Merging, cutoff: int, most: int, shared: np.ndarray) -> int:
    agreed = 0
    for region in thread_chunk(len(own.bids)):
        agreed += 1 if _partner(own.bids, region, cutoff) else 0
    turn, total = sums_around(agreed, shared)
    for region in thread_chunk(len(own.bids)):
        other = _partner(own.bids, region, cutoff)
        if other and turn < most:
            join(regions, region, other)
            own.parents[other], turn = region, turn + 1
    return min(total, most)


@formula
def _renumber(framed: np.ndarray, own: _Merging, shared: np.ndarray, labels: np.ndarray) -> None:
    roots, numbers, (height, width) = 0, own.numbers, labels.shape
    for region in thread_chunk(len(numbers)):
        roots += 1 if own.parents[region] == region else 0
    number, _ = sums_around(roots, shared)
    for region in thread_chunk(len(numbers)):
        numbers[region] = number
        number += 1 if own.parents[region] == region else 0
    cuda.syncthreads()
    for index in thread_range(height * width):
        y, x = divmod(index, width)
        region = framed[(y + 1) * (width + 2) + x + 1]
        while own.parents[region] != region:
            region = own.parents[region]
        labels[y, x] = numbers[region]


@image_kernel
def _merge(
    finer: Stack,
    pieces: Pieces,
    count: int,
    weights: _Weights,
    floor: float,
    state: _Merging,
    labels: np.ndarray,
) -> None:
    found = cuda.shared.array(1, np.int32)
    histogram = cuda.shared.array(_BUCKETS, np.int32)
    shared = cuda.shared.array(MOST_THREADS, np.int64)
    for image in block_range(len(labels)):
        framed, sizes = pieces.labels[image], pieces.sizes[image]
        pairs, totals, further, parents, bids, numbers = state
        own = _Merging(
            pairs[image], totals[image], further[image], parents[image], bids[image], numbers[image]
        )
        regions = Regions(pieces.centres[image], own.extras, sizes, sizes[:0])
        for bucket in thread_range(_BUCKETS):
            histogram[bucket] = found[0] = 0
        cuda.syncthreads()
        _measure_pieces(framed, labels.shape[1:], finer, image, own, found)
        cuda.syncthreads()
        for region in thread_range(len(sizes)):
            sums, scale = own.sums[region], weights.position / max(sizes[region], 1)
            roughness = weights.roughness * math.log(
                sums[_STEPS] / max(sums[_STEP_COUNT], 1) + floor
            )
            extras = own.extras[region]
            extras[0], extras[1], extras[2] = sums[_Y] * scale, sums[_X] * scale, roughness
            own.parents[region], own.bids[region] = region, _NO_BID
        cuda.syncthreads()
        contacts, left, made = found[0], len(sizes) - 1 - count, 1
        while left > 0 and made:
            _bid(regions, own, contacts, weights.small)
            cuda.syncthreads()
            cutoff = _cutoff(own.bids, int(OPEN_PER_MERGE * left) + 1, histogram, shared)
            made = _join_some(regions, own, cutoff, left, shared)
            left -= made
            cuda.syncthreads()
            for region in thread_range(len(sizes)):
                own.bids[region] = _NO_BID
            cuda.syncthreads()
        _renumber(framed, own, shared, labels[image])
        cuda.syncthreads()
