"""The march, with the front advanced in parallel.

In each round every pixel beside a front takes its best offer, and all whose time is near the
soonest freeze at once, like a bucket of the CPU's queue.
"""

from typing import NamedTuple

import numpy as np

from wavecut.core.jit import Whole, formula
from wavecut.core.pyramid import grid_of
from wavecut.features.color import matrix_of, mixed
from wavecut.superpixel.cuda.pyramid import Stack, is_valid
from wavecut.superpixel.cuda.runtime import block_range, cuda, cupy, image_kernel, thread_range
from wavecut.superpixel.marching import Fronts, Quadratic, offer
from wavecut.superpixel.multiscale import GAIN

#: Times up to this many of the soonest freeze with it. Chosen on BSDS500 train: pieces of a few
#: pixels lose nothing to a wide bucket, but fronts from the caller's seeds go far.
WIDE_BUCKET = 2.0
NARROW_BUCKET = 1.15
_UNSEEN, _WAITING = -1, -2
_AXIS_WEIGHTS = np.float32(1), np.float32(1)
_slowness = formula(Quadratic.slowness)


class Pieces(NamedTuple):
    """For each image; see `Fronts`."""

    labels: np.ndarray
    centres: np.ndarray
    sizes: np.ndarray


class _March(NamedTuple):
    """The rest of a march's state, for each image."""

    arrival: np.ndarray
    claims: np.ndarray  #: the label of each pixel's best offer
    features: np.ndarray
    waiting: np.ndarray  #: two lists of pixels: this round's, and the next one's
    totals: np.ndarray  #: each label's sum in each band, and then its size


def march(level: Stack, metrics: np.ndarray, starts: np.ndarray, bucket: float) -> Pieces:
    """A piece for each of the `starts`, which are positions on the framed grid."""
    images, bands, size = len(level.pixels), level.pixels.shape[3], grid_of(level.shape).size
    pieces = Pieces(
        cupy.zeros((images, size), np.int32),
        cupy.empty((images, len(starts) + 1, bands), np.float32),
        cupy.empty((images, len(starts) + 1), np.float32),
    )
    state = _March(
        cupy.empty((images, size), np.float32),
        cupy.empty((images, size), np.int32),
        cupy.empty((images, size, bands), np.float32),
        cupy.empty((images, 2, size), np.int32),
        cupy.zeros((images, len(starts) + 1, bands + 1), np.int64),
    )
    velocity = Quadratic(np.float32(1), np.float32(GAIN))
    _march(images, level, metrics, cupy.asarray(starts), velocity, bucket, pieces, state)
    return pieces


@formula
def _project(metric: np.ndarray, sums: np.ndarray, count: Whole, out: np.ndarray) -> None:
    """The features of the mean of `count` pixels."""
    share = np.float32(1) / np.float32(max(count, 1))
    for group in range(len(metric)):
        band = 3 * group
        mean = (
            np.float32(sums[band]) * share,
            np.float32(sums[band + 1]) * share,
            np.float32(sums[band + 2]) * share,
        )
        out[band], out[band + 1], out[band + 2] = mixed(matrix_of(metric, group), mean)


@formula
def _freeze(
    labels: np.ndarray,
    own: _March,
    pixels: np.ndarray,
    pixel: int,
    later: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Its neighbours that no front had touched wait from now on."""
    label, down = own.claims[pixel], pixels.shape[1] + 2
    labels[pixel], total = label, own.totals[label]
    y, x = divmod(pixel, down)
    for band in range(pixels.shape[2]):
        cuda.atomic.add(total, band, np.int64(pixels[y - 1, x - 1, band]))
    cuda.atomic.add(total, pixels.shape[2], 1)
    for step in (-down, -1, 1, down):
        if cuda.atomic.cas(labels, pixel + step, _UNSEEN, _WAITING) == _UNSEEN:
            later[cuda.atomic.add(counts, 0, 1)] = pixel + step


@formula
def _take_offers(
    fronts: Fronts, own: _March, velocity: Quadratic, pixel: int, down: int
) -> np.float32:
    best = np.float32(np.inf)
    for steps in ((down, 1), (1, down)):
        for source in (pixel - steps[0], pixel + steps[0]):
            label = fronts.labels[source]
            if label > 0:
                slowness = _slowness(velocity, own.features[pixel], fronts.centres[label])
                time = offer(fronts, source, pixel, slowness, steps, _AXIS_WEIGHTS)
                if time < best:
                    best = time
                    own.claims[pixel] = label
    fronts.arrival[pixel] = best
    return best


@image_kernel
def _march(
    level: Stack,
    metrics: np.ndarray,
    starts: np.ndarray,
    velocity: Quadratic,
    bucket: float,
    pieces: Pieces,
    state: _March,
) -> None:
    images, height, width, bands = level.pixels.shape
    counts = cuda.shared.array(1, np.int32)
    soonest = cuda.shared.array(1, np.float32)
    for image in block_range(images):
        pixels, metric = level.pixels[image], metrics[image]
        arrival, claims, features, lists, totals = state
        own = _March(arrival[image], claims[image], features[image], lists[image], totals[image])
        fronts = Fronts(
            pieces.labels[image], own.arrival, pieces.centres[image], pieces.sizes[image]
        )
        for index in thread_range(height * width):
            y, x = divmod(index, width)
            pixel = (y + 1) * (width + 2) + x + 1
            fronts.labels[pixel] = _UNSEEN if is_valid(level, y, x) else 0
            _project(metric, pixels[y, x], 1, own.features[pixel])
        cuda.syncthreads()
        for index in thread_range(len(starts)):
            pixel = own.waiting[0, index] = starts[index]
            fronts.labels[pixel], own.arrival[pixel], own.claims[pixel] = _WAITING, 0, index + 1
        waiting, turn, due = len(starts), 0, np.float32(0)
        while waiting:
            for _ in thread_range(1):
                counts[0], soonest[0] = 0, np.inf
            cuda.syncthreads()
            now, later = own.waiting[turn], own.waiting[1 - turn]
            for index in thread_range(waiting):
                if own.arrival[now[index]] <= due:
                    _freeze(fronts.labels, own, pixels, now[index], later, counts)
                else:
                    later[cuda.atomic.add(counts, 0, 1)] = now[index]
            cuda.syncthreads()
            for label in thread_range(len(own.totals)):
                fronts.sizes[label] = size = own.totals[label, bands]
                _project(metric, own.totals[label], size, fronts.centres[label])
            cuda.syncthreads()
            waiting, turn, least = counts[0], 1 - turn, np.float32(np.inf)
            for index in thread_range(waiting):
                least = min(least, _take_offers(fronts, own, velocity, later[index], width + 2))
            cuda.atomic.min(soonest, 0, least)
            cuda.syncthreads()
            due = soonest[0] * np.float32(bucket)
            cuda.syncthreads()
