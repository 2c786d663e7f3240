"""The march from the caller's seeds, with the front advanced in parallel.

In each round every pixel beside a front takes its best offer, and all whose time is near the
soonest freeze at once, like a bucket of the CPU's queue.
"""

from typing import NamedTuple

import numpy as np

from wavecut.core.jit import Whole, formula
from wavecut.core.pyramid import grid_of
from wavecut.features.color import matrix_of, mixed
from wavecut.superpixel.cuda.pyramid import Stack, is_valid
from wavecut.superpixel.cuda.runtime import cuda, cupy
from wavecut.superpixel.cuda.threads import Group, ImageKernel, group_range, image_range, wait_for
from wavecut.superpixel.guided import GAIN
from wavecut.superpixel.marching import Fronts, Quadratic, offer
from wavecut.superpixel.refinement import packed_mean

#: Times up to this many of the soonest freeze with it. Chosen on BSDS500 train.
BUCKET = 1.15
_UNSEEN, _WAITING = -1, -2
_NEVER = np.float32(np.inf).view(np.int32)
_AXIS_WEIGHTS = np.float32(1), np.float32(1)
_slowness = formula(Quadratic.slowness)


class _March(NamedTuple):
    """A march's state, for each image. The first four are its `Fronts`."""

    labels: np.ndarray
    arrival: np.ndarray
    centres: np.ndarray
    sizes: np.ndarray
    claims: np.ndarray  #: the label of each pixel's best offer
    features: np.ndarray
    waiting: np.ndarray  #: two lists of pixels: this round's, and the next one's
    totals: np.ndarray  #: each label's sum in each band, and then its size
    counts: np.ndarray  #: the lengths of those lists
    soonest: np.ndarray  #: the least arrival of those that wait, as its bits


def march(level: Stack, metrics: np.ndarray, seeds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A label for each of the `seeds`, which are the level's own pixels, and their packed means."""
    images, bands, grid = len(level.pixels), level.pixels.shape[3], grid_of(level.shape)
    starts, size = grid.locate(seeds), grid.size
    state = _March(
        cupy.zeros((images, size), np.int32),
        cupy.empty((images, size), np.float32),
        cupy.empty((images, len(starts) + 1, bands), np.float32),
        cupy.empty((images, len(starts) + 1), np.float32),
        cupy.empty((images, size), np.int32),
        cupy.empty((images, size, bands), np.float32),
        cupy.empty((images, 2, size), np.int32),
        cupy.zeros((images, len(starts) + 1, bands + 1), np.int64),
        cupy.zeros((images, 2), np.int32),
        cupy.empty((images, 1), np.int32),
    )
    velocity = Quadratic(np.float32(1), np.float32(GAIN))
    means = cupy.empty((images, bands // 3, len(starts) + 1), np.int32)
    _march(images, size, level, metrics, cupy.asarray(starts), velocity, state, means)
    return state.labels.reshape(images, *grid.framed_shape)[:, 1:-1, 1:-1].copy(), means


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
    own: _March, pixels: np.ndarray, pixel: int, later: np.ndarray, counts: np.ndarray
) -> None:
    """Its neighbours that no front had touched wait from now on."""
    label, down = own.claims[pixel], pixels.shape[1] + 2
    own.labels[pixel], total = label, own.totals[label]
    y, x = divmod(pixel, down)
    for band in range(pixels.shape[2]):
        cuda.atomic.add(total, band, np.int64(pixels[y - 1, x - 1, band]))
    cuda.atomic.add(total, pixels.shape[2], 1)
    for step in (-down, -1, 1, down):
        if cuda.atomic.cas(own.labels, pixel + step, _UNSEEN, _WAITING) == _UNSEEN:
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


@formula
def _state_of(state: _March, image: int) -> _March:
    return _March(
        state.labels[image],
        state.arrival[image],
        state.centres[image],
        state.sizes[image],
        state.claims[image],
        state.features[image],
        state.waiting[image],
        state.totals[image],
        state.counts[image],
        state.soonest[image],
    )


@ImageKernel
def _march(
    group: Group,
    level: Stack,
    metrics: np.ndarray,
    starts: np.ndarray,
    velocity: Quadratic,
    state: _March,
    means: np.ndarray,
) -> None:
    images, height, width, bands = level.pixels.shape
    for image in image_range(images):
        pixels, metric = level.pixels[image], metrics[image]
        own = _state_of(state, image)
        fronts = Fronts(own.labels, own.arrival, own.centres, own.sizes)
        for index in group_range(height * width):
            y, x = divmod(index, width)
            pixel = (y + 1) * (width + 2) + x + 1
            fronts.labels[pixel] = _UNSEEN if is_valid(level, y, x) else 0
            _project(metric, pixels[y, x], 1, own.features[pixel])
        wait_for(group)
        for index in group_range(len(starts)):
            pixel = own.waiting[0, index] = starts[index]
            fronts.labels[pixel], own.arrival[pixel], own.claims[pixel] = _WAITING, 0, index + 1
        wait_for(group)
        waiting, turn, due = len(starts), 0, np.float32(0)
        while waiting:
            now, later, counts = own.waiting[turn], own.waiting[1 - turn], own.counts[1 - turn :]
            for index in group_range(waiting):
                if own.arrival[now[index]] <= due:
                    _freeze(own, pixels, now[index], later, counts)
                else:
                    later[cuda.atomic.add(counts, 0, 1)] = now[index]
            wait_for(group)
            for _ in group_range(1):
                own.counts[turn], own.soonest[0] = 0, _NEVER
            for label in group_range(len(own.totals)):
                fronts.sizes[label] = size = own.totals[label, bands]
                _project(metric, own.totals[label], size, fronts.centres[label])
            wait_for(group)
            waiting, turn, least = counts[0], 1 - turn, np.float32(np.inf)
            for index in group_range(waiting):
                least = min(least, _take_offers(fronts, own, velocity, later[index], width + 2))
            if least < np.inf:
                cuda.atomic.min(own.soonest, 0, np.float32(least).view(np.int32))
            wait_for(group)
            due = np.int32(own.soonest[0]).view(np.float32) * np.float32(BUCKET)
        for label in group_range(len(own.totals)):
            for word in range(bands // 3):
                means[image, word, label] = packed_mean(own.totals[label], word)
