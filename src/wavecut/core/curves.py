"""Choosing the rising curve that takes one band's values to grey levels.

It is the straight line from the least value to the greatest, unless that would erase the picture.
Then empty stretches of the histogram are shortened, and a logarithm may open up a crowded end.
Nothing is clipped. The constants were set on BSDS500 train, the train nuclei and generated scenes.
"""

import functools
from typing import NamedTuple

import numpy as np

from wavecut.core.jit import kernel

#: An empty stretch keeps this share of the range, or that one if only rare values lie beyond it.
_GAP, _RARE_GAP = 0.15, 0.04
_RARE = 0.005
#: Common values that span under this many steps between neighbouring pixels are only noise. An empty stretch
#: then keeps this many times their span, so that sparse spots stay far above their background.
_NOISE_SPAN, _ABOVE_NOISE = 18, 32
#: One between two common values keeps this many steps, so that the noise in each is not blown up.
_LEAST_STEPS = 48
#: The line is kept unless shortening would give the values this many times the room.
_LEAST_GAIN = 1.1
#: A logarithm is tried if one pixel in so many lies within this share of the range.
_CROWDED = ((4, 1 / 48), (16, 1 / 256))
#: It starts this share of the range before the values: the smaller, the more it bends.
_OFFSETS = 5.0 ** -np.arange(2, 6)
#: It must raise the information that neighbouring pixels share by this many bits.
_LEAST_BITS = 0.12
#: The gentlest is taken that has this share of the best one's gain.
_NEARLY = 0.75
_BINS = 32
#: A logarithm is drawn as this many straight pieces.
_PIECES = 96
#: Shorter empty stretches are never worth a knot, and longer ones are this few.
_MOST_GAPS = 64
#: A small image keeps its line unless that erases this share of the steps between neighbours, or that
#: share at one grey level. A sky loses steps at many levels, and a dim part all of its own at one.
_MOST_ERASED, _MOST_ERASED_AT_ONE = 1 / 3, 1 / 20


class Curve(NamedTuple):
    """Straight between its knots, and flat beyond them."""

    values: np.ndarray  #: ascending float64
    levels: np.ndarray  #: from 0 to 255

    @classmethod
    def line(cls, low: float, high: float) -> "Curve":
        return cls(np.array([low, high], float), np.array([0.0, 255.0]))


@functools.partial(kernel, _nrt=True, fastmath={"nnan", "nsz"})  # Or the range is not vectorised.
def stretch_each(images: np.ndarray, step: int, out: np.ndarray, is_done: np.ndarray) -> None:
    """Take each row of finite values along its line, and say where that needs no `fit_curve`.

    Values that are `step` apart are neighbours.
    """
    for image in range(len(images)):
        values, levels = images[image], out[image]
        low = high = values[0]
        for value in values:
            low, high = min(low, value), max(high, value)
        if not (high == low or 1e-30 < high - low < 1e30):
            continue
        gain = images.dtype.type(255 / (high - low) if high > low else 0)
        for index in range(values.size):
            levels[index] = np.int32((values[index] - low) * gain + np.float32(0.5))
        steps = erased = np.int32(0)
        next_values, next_levels = values[step:], levels[step:]
        for index in range(next_values.size):
            differ = values[index] != next_values[index]
            steps = np.int32(steps + differ)
            erased = np.int32(erased + (differ & (levels[index] == next_levels[index])))
        counts = np.zeros(256, np.int32)
        for index in range(next_values.size if erased > _MOST_ERASED_AT_ONE * steps else 0):
            differ = values[index] != next_values[index]
            counts[levels[index]] += differ & (levels[index] == next_levels[index])
        is_done[image] = (
            erased <= _MOST_ERASED * steps and counts.max() <= _MOST_ERASED_AT_ONE * steps
        )


def fit_curve(pairs: np.ndarray, extremes: np.ndarray) -> Curve:
    """From (N, 2) values of neighbouring pixels, and outlying values that those may have missed."""
    ascending = np.sort(pairs[:, 0]).astype(float)
    low, high = min(ascending[0], extremes.min()), max(ascending[-1], extremes.max())
    if _is_well_spread(np.concatenate([[low], ascending, [high]]) / 4):  # So that none overflows.
        return Curve.line(low, high)
    pairs = pairs.astype(float)
    values = np.unique(np.concatenate([ascending, extremes]))
    if len(values) < 3:
        return Curve.line(values[0], values[-1])
    quarters = np.diff(values / 4)  # In quarters, so that no difference overflows.
    if quarters.min() * 255.5 >= quarters.sum():  # The line loses nothing.
        return Curve.line(values[0], values[-1])
    below = ascending.searchsorted(values[:-1], "right") / len(ascending)
    best = _shortened(values, values[[0, -1]], values / 4, pairs / 4, below)
    if not _is_crowded(np.interp(ascending, *best), 255):
        return best
    start, width = _crowded_end(best, ascending)
    curves = [_logarithm(values, pairs, below, start, offset) for offset in _OFFSETS * width]
    gains = np.array([_shared_information(curve, pairs) for curve in curves])
    gains -= _shared_information(best, pairs)
    return curves[np.argmax(gains >= _NEARLY * gains.max())] if gains.max() > _LEAST_BITS else best


def _is_well_spread(ascending: np.ndarray) -> bool:
    """A quick test that nothing would be shortened or bent, which most photos pass."""
    span, gaps = ascending[-1] - ascending[0], np.diff(ascending)
    spare = gaps[gaps > _RARE_GAP * span / _LEAST_GAIN].sum()
    return bool(spare <= span - span / _LEAST_GAIN) and not _is_crowded(ascending, span)


def _is_crowded(ascending: np.ndarray, span: float) -> bool:
    crowds = ((len(ascending) // parts, share * span) for parts, share in _CROWDED)
    return any(n and (ascending[n:] - ascending[:-n]).min() <= width for n, width in crowds)


def _crowded_end(curve: Curve, ascending: np.ndarray) -> tuple[float, float]:
    """The end of the picture's values that is nearer to most of them, and half their range.

    Straight pieces with few distinct values, such as a fill value or outliers, are left out.
    """
    distinct = np.unique(ascending)
    counts = np.diff(distinct.searchsorted(curve.values))
    held = np.flatnonzero(counts >= counts.max() / 16)
    low, high = curve.values[held[0]], curve.values[held[-1] + 1]
    inside = ascending[(ascending >= low) & (ascending <= high)]
    return low if inside[len(inside) // 2] < low / 2 + high / 2 else high, high / 2 - low / 2


def _logarithm(
    values: np.ndarray, pairs: np.ndarray, below: np.ndarray, start: float, offset: float
) -> Curve:
    def bent(numbers: np.ndarray) -> np.ndarray:
        apart = numbers / 2 - start / 2
        return np.sign(apart) * (np.log(np.abs(apart) + offset) - np.log(offset))

    places = bent(values)
    knots = values[places.searchsorted(np.linspace(places[0], places[-1], _PIECES))]
    return _shortened(values, knots, places, bent(pairs), below)


def _shortened(
    values: np.ndarray, knots: np.ndarray, places: np.ndarray, pairs: np.ndarray, below: np.ndarray
) -> Curve:
    """The curve that takes `values` to `places`, through `knots`, less its long empty stretches.

    `pairs` are in places too, and `below` is the share of the pixels under each stretch.
    """
    lengths = np.diff(places)
    longest = np.argpartition(-lengths, min(_MOST_GAPS, len(lengths)) - 1)[:_MOST_GAPS]
    gaps, rest = lengths[longest], np.delete(lengths, longest).sum()
    rare = np.minimum(below[longest], 1 - below[longest]) < _RARE
    step = _ranked(np.abs(pairs[:, 0] - pairs[:, 1]), 1 / 4)
    least = np.maximum(4 * _ranked(lengths[lengths > 0], 1 / 2), _LEAST_STEPS * step * ~rare)
    kept, shares = np.minimum(gaps, least), np.where(rare, _RARE_GAP, _GAP)
    for _ in range(4):  # What is kept widens the range, of which more may then be kept.
        kept = np.minimum(gaps, np.maximum(shares * (rest + kept.sum()), least))
    span = np.ptp(places[below.searchsorted([_RARE, 1 - _RARE])]) - (gaps - kept)[~rare].sum()
    if span < _NOISE_SPAN * step:
        kept = np.minimum(gaps, np.maximum(kept, _ABOVE_NOISE * span))
    if rest + gaps.sum() > _LEAST_GAIN * (rest + kept.sum()):
        lengths[longest], cut = kept, longest[kept < gaps]
        knots = np.concatenate([knots, values[cut], values[cut + 1]])
    levels, knots = np.r_[0, lengths.cumsum()], np.unique(knots)
    return Curve(knots, levels[values.searchsorted(knots)] / levels[-1] * 255)


def _ranked(numbers: np.ndarray, share: float) -> float:
    """`np.quantile`, without its cost."""
    rank = int(share * (len(numbers) - 1))
    return np.partition(numbers, rank)[rank]


def _shared_information(curve: Curve, pairs: np.ndarray) -> float:
    """The mutual information of neighbouring pixels, in bits: a picture has it, and noise has none."""
    bins = (np.interp(pairs, *curve) * (_BINS / 256)).astype(int)
    joint = np.bincount(bins @ (_BINS, 1), minlength=_BINS**2).reshape(_BINS, -1) / len(pairs)
    rows, columns, seen = joint.sum(axis=1), joint.sum(axis=0), joint > 0
    information = joint[seen] @ np.log(joint[seen] / np.outer(rows, columns)[seen])
    # Miller and Madow's correction for what a small sample shows by chance.
    freedom = seen.sum() - np.count_nonzero(rows) - np.count_nonzero(columns) + 1
    return float((information - freedom / (2 * len(pairs))) / np.log(2))
