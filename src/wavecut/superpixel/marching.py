"""Fast marching (FMS, section 2.2): regions grow from seeds as competing fronts."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numba import types
from numba.extending import overload_method

from wavecut.core.formulas import difference, follow, pick, root, squared_distance, squared_norm
from wavecut.core.jit import Whole, at, formula, kernel
from wavecut.core.pyramid import Grid, Steps
from wavecut.superpixel.queue import Queue, bucket_of, new_queue, pop, push

#: float32 times stop growing after a much slower pixel than this.
_MOST_EXPONENT = np.float32(14)

#: The arrival times that the queue tells apart, as powers of two.
_OCTAVES = -16, 48
#: Pixels freeze this many at a time, so that the lists of a batch stay in the fastest cache.
_BATCH = 256
#: Keeps chi-squared finite where both histograms are 0.
_EMPTY_BIN = np.float32(1e-9)
_NEVER = np.float32(np.inf)


class Velocity(Protocol):
    """A named tuple that gives the time that a front takes to cross a pixel, given its region's centre.

    The marching kernel is compiled for each kind.
    """

    def slowness(self, feature: np.ndarray, centre: np.ndarray) -> np.float32: ...


@overload_method(types.BaseNamedTuple, "slowness", jit_options={"_nrt": False, "forceinline": True})
def _compile_slowness(self: Any, feature: Any, centre: Any) -> Callable[..., np.float32]:
    method = formula(self.instance_class.slowness)

    def slowness(self: Any, feature: Any, centre: Any) -> np.float32:
        return method(self, feature, centre)

    return slowness


class Quadratic(NamedTuple):
    """Slowness `floor + gain * distance ** 2`."""

    floor: np.float32
    gain: np.float32

    def slowness(self, feature: np.ndarray, centre: np.ndarray) -> np.float32:
        return self.floor + self.gain * squared_distance(feature, centre)


class Guided(NamedTuple):
    """Slowness `1 + gain * distance ** 2 + edge_gain * edge`; a pixel's last feature is its edge."""

    gain: np.float32
    edge_gain: np.float32

    def slowness(self, feature: np.ndarray, centre: np.ndarray) -> np.float32:
        apart = squared_distance(feature[:-1], centre[:-1])
        return np.float32(1) + self.gain * apart + self.edge_gain * feature[-1]


class Exponential(NamedTuple):
    """FMS's Eq. 11: slowness `exp(w0 * colour distance + w1 * texture distance)`."""

    color_weight: np.float32
    texture_weight: np.float32
    color_bands: int  #: the features after these are texture
    histograms: bool  #: whether textures differ by chi-squared, or else by Euclidean distance

    def slowness(self, feature: np.ndarray, centre: np.ndarray) -> np.float32:
        colour, texture = squared_norm(difference(feature, centre)), np.float32(0)
        for band in range(self.color_bands - 3):
            colour += (feature[band + 3] - centre[band + 3]) ** 2
        own, other = feature[self.color_bands :], centre[self.color_bands :]
        if self.histograms:
            for band in range(own.size):
                both = own[band] + other[band] + _EMPTY_BIN
                texture += np.float32(0.5) * (own[band] - other[band]) ** 2 / both
        elif own.size:
            for band in range(own.size):
                texture += (own[band] - other[band]) ** 2
            texture = np.sqrt(texture)
        exponent = self.color_weight * np.sqrt(colour) + self.texture_weight * texture
        return np.exp(min(exponent, _MOST_EXPONENT))


class Fronts(NamedTuple):
    """The state of a march, on a framed grid."""

    #: Positive where frozen, 0 where no front may go, and elsewhere minus the best offer's label.
    labels: np.ndarray
    arrival: np.ndarray
    centres: np.ndarray  #: a row of features for each label
    sizes: np.ndarray  #: how many pixels each running centre has taken in


def open_fronts(grid: Grid, valid: np.ndarray | None, bands: int, count: int) -> Fronts:
    """A grid that no front has reached, with room for `count` regions."""
    return Fronts(
        grid.frame(-1 if valid is None else -valid.view(np.int8), np.int32),
        np.full(grid.size, _NEVER),
        np.zeros((count + 1, bands), np.float32),
        np.zeros(count + 1, np.float32),
    )


@kernel
def place_seeds(fronts: Fronts, features: np.ndarray, seeds: np.ndarray, first: int) -> None:
    """Offer each seed's pixel, at time 0, to a new region; labels count up from `first`."""
    for label, seed in enumerate(seeds, first):
        fronts.labels[seed], fronts.arrival[seed] = -label, 0
        for band in range(features.shape[1]):
            fronts.centres[label, band] = features[seed, band]


def march(
    grid: Grid,
    features: np.ndarray,
    fronts: Fronts,
    band: np.ndarray,
    velocity: Velocity,
    spacing: tuple[float, ...],
    *,
    running: bool,
    precision: int,
) -> None:
    """Advance the fronts from the pixels in `band` until they have nowhere to go.

    With `running`, a centre follows the mean of its frozen pixels (Eq. 7). Pixels freeze in the
    order of their arrival times, compared to `precision` binary places. The unit of length is
    the least of `spacing`.
    """
    # A pixel is offered at most once across each of its sides.
    queue = new_queue(len(band) + len(grid.steps) * grid.size, precision, _OCTAVES)
    scratch = np.empty((3, _BATCH), np.uint32)
    _march(features, fronts, band, velocity, grid.steps, _weights(spacing), running, queue, scratch)


def offer_to(
    grid: Grid,
    features: np.ndarray,
    fronts: Fronts,
    pixels: np.ndarray,
    velocity: Velocity,
    spacing: tuple[float, ...],
) -> None:
    """Give each of these open pixels the best offer of its frozen neighbours."""
    for axis in range(len(spacing)):
        steps, turned = grid.steps[axis:] + grid.steps[:axis], spacing[axis:] + spacing[:axis]
        _offer_to(features, fronts, pixels, velocity, steps, _weights(turned))


def _weights(spacing: tuple[float, ...]) -> tuple[np.float32, ...]:
    return tuple(np.float32((min(spacing) / step) ** 2) for step in spacing)


@formula
def upwind(
    slowness: np.float32, weight: np.float32, lag: np.float32, lag2: np.float32
) -> np.float32:
    """How long after its newest neighbour a pixel is reached (Eq. 8 and 9).

    It is the larger root of `sum(w * (delay + d) ** 2) = slowness ** 2`, where along each axis
    `w` is the inverse squared spacing and `d` is how much earlier the front was there.
    `weight`, `lag` and `lag2` are the sums of `w`, `w * d` and `w * d ** 2`.
    """
    room = max(slowness * slowness - lag2, np.float32(0))
    return (root(lag * lag + weight * room) - lag) / weight


@formula
def _frozen_at(fronts: Fronts, pixel: Whole, label: int) -> np.uint32:
    """The bits of a pixel's arrival time, which sort as times do; all set for another label.

    Choosing between integers needs no branch, as choosing between floats would.
    """
    bits = np.float32(fronts.arrival[at(pixel)]).view(np.uint32)
    return np.uint32(bits | np.uint32(-np.int32(fronts.labels[at(pixel)] != label)))


@formula
def offer(
    fronts: Fronts,
    pixel: Whole,
    neighbour: Whole,
    slowness: np.float32,
    steps: Steps,
    weights: tuple[np.float32, ...],
) -> np.float32:
    """When the front on `pixel` would reach `neighbour`, which lies along the first of `steps`."""
    label, now = fronts.labels[at(pixel)], np.float32(fronts.arrival[at(pixel)])
    weight, lag, lag2 = weights[0], np.float32(0), np.float32(0)
    for axis in range(1, len(steps)):
        earliest = min(
            _frozen_at(fronts, neighbour - steps[axis], label),
            _frozen_at(fronts, neighbour + steps[axis], label),
        )
        behind = now - np.uint32(min(earliest, now.view(np.uint32))).view(np.float32)
        weight += weights[axis] * np.float32(earliest <= now.view(np.uint32))
        lag += weights[axis] * behind
        lag2 += weights[axis] * behind * behind
    return now + upwind(slowness, weight, lag, lag2)


@kernel
def _offer_to(
    features: np.ndarray,
    fronts: Fronts,
    pixels: np.ndarray,
    velocity: Velocity,
    steps: Steps,
    weights: tuple[np.float32, ...],
) -> None:
    """Along the first of `steps`."""
    for pixel in pixels:
        for source in (pixel - steps[0], pixel + steps[0]):
            label = fronts.labels[source]
            if label > 0:
                slowness = velocity.slowness(features[pixel], fronts.centres[label])
                time = offer(fronts, source, pixel, slowness, steps, weights)
                if time < fronts.arrival[pixel]:
                    fronts.labels[pixel], fronts.arrival[pixel] = -label, time


@formula
def _freeze(fronts: Fronts, queue: Queue, bucket: int, batch: np.ndarray) -> int:
    """Freeze a batch of a bucket's pixels, passing over those that froze on a better offer."""
    frozen = 0
    while queue.heads[at(bucket)] and frozen < batch.size:
        pixel = pop(queue, bucket)
        label = fronts.labels[pixel]
        fronts.labels[pixel], batch[at(frozen)] = abs(label), pixel
        frozen += label < 0
    return frozen


@kernel
def _march(
    features: np.ndarray,
    fronts: Fronts,
    band: np.ndarray,
    velocity: Velocity,
    steps: Steps,
    weights: tuple[np.float32, ...],
    running: bool,
    queue: Queue,
    scratch: np.ndarray,
) -> None:
    """Pixels of one bucket go in batches, through loops with no branch that depends on the image."""
    labels, arrival, centres, sizes = fronts
    batch, facing, times = scratch[0], scratch[1], scratch[2].view(np.float32)
    # Pushing a losing offer to a bucket that is never read is faster than branching.
    refused = queue.heads.size - 1
    entries = 0
    for pixel in band:
        entries += 1
        push(queue, min(bucket_of(queue, arrival[pixel], 0), refused - 1), entries, pixel)
    for bucket in range(refused):
        while queue.heads[bucket]:
            frozen = _freeze(fronts, queue, bucket, batch)
            for index in range(frozen if running else 0):
                label = at(labels[batch[index]])
                sizes[label] += np.float32(1)
                follow(centres[label], features[batch[index]], np.float32(1) / sizes[label])
            for side in range(2 * len(steps)):
                step = steps[0] if side % 2 else -steps[0]
                offers = 0
                for index in range(frozen):
                    facing[at(offers)] = batch[index]
                    offers += labels[at(batch[index] + step)] < 0
                for index in range(offers):
                    source = np.int64(facing[index])
                    centre = centres[at(labels[source])]
                    slowness = velocity.slowness(features[at(source + step)], centre)
                    times[index] = offer(fronts, source, source + step, slowness, steps, weights)
                for index in range(offers):
                    neighbour, time = at(facing[index] + step), times[index]
                    better = time < arrival[neighbour]
                    arrival[neighbour] = min(time, arrival[neighbour])
                    labels[neighbour] = pick(better, -labels[facing[index]], labels[neighbour])
                    entries += 1
                    due = min(bucket_of(queue, time, bucket), refused - 1)
                    push(queue, pick(better, due, refused), entries, neighbour)
                if side % 2:  # On to the next axis.
                    steps, weights = steps[1:] + steps[:1], weights[1:] + weights[:1]
