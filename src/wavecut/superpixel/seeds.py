"""How many regions a call asks for, and where they start."""

import itertools
import math

import numpy as np
from numpy.typing import ArrayLike

from wavecut.core.arrays import as_array
from wavecut.core.checks import real_number, whole_number
from wavecut.core.formulas import Triple
from wavecut.core.image import Raster
from wavecut.core.jit import at, formula, kernel
from wavecut.core.runs import runs_of

DEFAULT_COUNT = 400
#: The default count drops to leave each superpixel of a small image this many pixels.
_LEAST_MEAN_SIZE = 16

Box = tuple[slice, ...]


def count_and_seeds(
    raster: Raster, n_segments: int | None, size: float | None, seeds: ArrayLike | None
) -> tuple[int, np.ndarray | None]:
    if seeds is None:
        return as_count(n_segments, raster, size=size), None
    points = as_seeds(seeds, n_segments, raster)
    return len(points), points


def as_count(
    n_segments: int | None,
    raster: Raster,
    default: int = DEFAULT_COUNT,
    name: str = "n_segments",
    size: float | None = None,
) -> int:
    """The caller's count if it can be met, or with None a count that suits the image."""
    islands = None if raster.valid is None else runs_of(raster.valid, 1).pieces().highest
    return count_for(raster.area, islands, n_segments, size, default, name)


def count_for(
    area: int,
    islands: int | None,
    n_segments: int | None,
    size: float | None,
    default: int = DEFAULT_COUNT,
    name: str = "n_segments",
) -> int:
    """`as_count` for `area` valid pixels; `islands` is None if there is no mask."""
    if size is not None:
        if n_segments is not None:
            raise ValueError("give n_segments or size, not both")
        return max(round(area / real_number("size", size, 1, math.inf)), islands or 1)
    if n_segments is None:
        return max(min(default, area // _LEAST_MEAN_SIZE), islands or 1)
    why = " (the number of pixels)" if islands is None else " (the mask's islands and pixels)"
    return whole_number(name, n_segments, islands or 1, area, why)


def as_seeds(seeds: ArrayLike, n_segments: int | None, raster: Raster) -> np.ndarray:
    """Distinct valid pixels, at least one on each island; fractions round to the nearest pixel."""
    given, ndim = as_array("seeds", seeds), len(raster.shape)
    if given.ndim != 2 or given.shape[1] != ndim or not len(given):
        raise ValueError(f"seeds must have shape (K, {ndim}) with K >= 1, not {given.shape}")
    if n_segments not in (None, len(given)):
        raise ValueError(f"seeds replaces n_segments: {len(given)} seeds cannot give {n_segments}")

    def refuse(wrong: np.ndarray, why: str) -> None:
        if wrong.any():
            raise ValueError(f"seed {wrong.argmax()} at {given[wrong.argmax()].tolist()} {why}")

    nearest = np.rint(given.astype(float))
    inside = ((nearest >= 0) & (nearest < raster.shape)).all(axis=1)
    refuse(
        ~inside,
        f"is outside the image of shape {raster.shape}; seeds are in array order, row first",
    )
    points: np.ndarray = nearest.astype(np.int64)
    repeated = np.ones(len(points), bool)
    places = np.ravel_multi_index(tuple(points.T), raster.shape)
    repeated[np.unique(places, return_index=True)[1]] = False
    refuse(repeated, "is a duplicate: an earlier seed is on the same pixel")
    if raster.valid is not None:
        islands = runs_of(raster.valid, 1).pieces()
        homes = islands.label_at(points)
        refuse(homes == 0, "is on a masked pixel")
        bare = (islands.labels > 0) & ~np.isin(islands.labels, homes)
        if bare.any():
            place = np.array(np.unravel_index(islands.bounds[bare.argmax()], raster.shape))
            raise ValueError(f"the mask's island at {place.tolist()} has no seed")
    return points


def grid_seeds(shape: tuple[int, ...], spacing: tuple[float, ...], count: int) -> np.ndarray:
    """Exactly `count` distinct points, as near to a regular grid as that count allows.

    The points lie in evenly spaced layers along the first axis, whose counts differ by one at most.
    """
    length, rest = shape[0], math.prod(shape[1:])
    extents = [size * step for size, step in zip(shape, spacing, strict=True)]
    layers = round(extents[0] / cell_width(extents, count))
    layers = min(max(layers, -(-count // rest)), length, count)
    places = (2 * np.arange(layers) + 1) * length // (2 * layers)
    if len(shape) == 1:
        return places[:, None]
    counts = np.diff(np.arange(layers + 1) * count // layers).tolist()
    inner = {each: grid_seeds(shape[1:], spacing[1:], each) for each in set(counts)}
    return np.column_stack([places.repeat(counts), np.concatenate([inner[n] for n in counts])])


def cell_width(extents: list[float], count: float) -> float:
    """The side of a cell, when `count` of them fill a box that may be thinner than one."""
    pitch: float = (math.prod(extents) / count) ** (1 / len(extents))
    if len(extents) > 1 and min(extents) < pitch:
        return cell_width(sorted(extents)[1:], count)
    return pitch


def spread_seeds(
    shape: tuple[int, ...], valid: np.ndarray | None, spacing: tuple[float, ...], count: int
) -> np.ndarray:
    """`count` distinct valid points, evenly spread, with one on each island even if that is more."""
    if valid is None:
        return grid_seeds(shape, spacing, count)
    return cover_islands(strip_seeds(valid, spacing, count), valid)


def strip_seeds(valid: np.ndarray, spacing: tuple[float, ...], count: int) -> np.ndarray:
    """Walk along strips one cell thick, column by column, and stop at even intervals."""
    area = np.count_nonzero(valid)
    pitch = (area * math.prod(spacing) / count) ** (1 / valid.ndim)
    volume = valid.reshape(-1, *valid.shape[-2:])
    depth, height = (
        min(max(round(pitch / step), 1), length)
        for step, length in zip((1.0, *spacing)[-3:-1], volume.shape, strict=False)
    )
    padded = np.pad(volume, [(0, -len(volume) % depth), (0, -volume.shape[1] % height), (0, 0)])
    strips = padded.reshape(-1, depth, padded.shape[1] // height, height, volume.shape[2])
    strips = np.ascontiguousarray(strips.transpose(0, 2, 4, 1, 3))
    stops = np.flatnonzero(strips)[(2 * np.arange(count) + 1) * area // (2 * count)]
    # A stop moves to its strip's middle, unless that is masked or another stop may want it.
    column = stops // (depth * height)
    middle = column * depth * height + depth // 2 * height + height // 2
    alone = np.diff(column, prepend=-1).astype(bool) & np.diff(column, append=-1).astype(bool)
    stops = np.where(alone & strips.ravel()[middle], middle, stops)
    slab, strip, x, z, y = np.unravel_index(stops, strips.shape)
    return np.column_stack([slab * depth + z, strip * height + y, x][-valid.ndim :])


def cover_islands(seeds: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Move seeds from islands that have several to those that have none."""
    islands = runs_of(valid, 1).pieces()
    seeded, firsts = np.unique(islands.label_at(seeds), return_index=True)
    if len(seeded) == islands.highest:
        return seeds
    numbers, first_runs = np.unique(islands.labels, return_index=True)
    bare = islands.bounds[first_runs[(numbers > 0) & ~np.isin(numbers, seeded)]]
    spare = np.delete(np.arange(len(seeds)), firsts)
    given_up = min(len(bare), len(spare))
    seeds = np.delete(seeds, spare[np.arange(given_up) * len(spare) // max(given_up, 1)], axis=0)
    return np.concatenate([seeds, np.column_stack(np.unravel_index(bare, valid.shape))])


def lowest_gradient(
    seeds: np.ndarray, features: np.ndarray, valid: np.ndarray | None
) -> np.ndarray:
    """Move each seed to the lowest gradient in its 3x3, unless a mask or another seed is there."""
    flat, moved = seeds.shape[1] == 2, np.zeros((len(seeds), 3), np.int64)
    moved[:, flat:] = seeds
    taken = np.zeros(features.shape[:-1], bool) if valid is None else ~valid
    _descend(features[None] if flat else features, taken[None] if flat else taken, moved)
    return moved[:, flat:]


@formula
def _add_squares(sums: Triple, before: np.ndarray, after: np.ndarray, x: int, step: int) -> Triple:
    """Add the squared differences of two rows at the three pixels around `x`, `step` to each side."""
    return (
        sums[0] + np.float32(after[at(x - 1 + step)] - before[at(x - 1 - step)]) ** 2,
        sums[1] + np.float32(after[at(x + step)] - before[at(x - step)]) ** 2,
        sums[2] + np.float32(after[at(x + 1 + step)] - before[at(x + 1 - step)]) ** 2,
    )


@kernel
def _descend(features: np.ndarray, taken: np.ndarray, seeds: np.ndarray) -> None:
    """Seeds within two pixels of a side do not move along that axis, or for the last, at all."""
    depth, height, width, bands = features.shape
    for seed in seeds:
        taken[seed[0], seed[1], seed[2]] = True
    for seed in seeds:
        own = best = seed[0], seed[1], seed[2]
        dz, dy, x = 1 < own[0] < depth - 2, 1 < own[1] < height - 2, own[2]
        if not 1 < x < width - 2:
            continue
        least, fewest, crowd = np.float32(np.inf), 0, 0
        for z in range(own[0] - dz, own[0] + dz + 1):
            for y in range(own[1] - dy, own[1] + dy + 1):
                sums = np.float32(0), np.float32(0), np.float32(0)
                for band in range(bands):
                    plane, layers = features[at(z), :, :, band], features[:, at(y), :, band]
                    sums = _add_squares(sums, plane[at(y)], plane[at(y)], x, 1)
                    sums = _add_squares(sums, plane[at(y - dy)], plane[at(y + dy)], x, 0)
                    if dz:
                        sums = _add_squares(sums, layers[at(z - 1)], layers[at(z + 1)], x, 0)
                for dx, gradient in enumerate(sums, -1):
                    crowd += taken[at(z), at(y), at(x + dx)]
                    steps = (z != own[0]) + (y != own[1]) + (dx != 0)
                    if (gradient < least) | (gradient == least) & (steps < fewest):
                        least, fewest, best = gradient, steps, (z, y, x + dx)
        if crowd == 1:
            seed[0], seed[1], seed[2] = best
            taken[own], taken[best] = False, True


def entropy_seeds(
    lightness: np.ndarray, valid: np.ndarray | None, spacing: tuple[float, ...], count: int
) -> np.ndarray:
    """As `spread_seeds`, but denser where uint8 `lightness` varies.

    Quadrants share the seeds by their entropy, and one that stands a deviation above the mean
    shares its own among its quadrants.
    """
    whole = tuple(slice(0, length) for length in lightness.shape)
    parts = []
    for box, share in _share_out(lightness, valid, whole, count, depth=2):
        corner = [side.start for side in box]
        if share and valid is None:
            parts.append(grid_seeds(lightness[box].shape, spacing, share) + corner)
        elif share and valid is not None:
            parts.append(strip_seeds(valid[box], spacing, share) + corner)
    seeds = np.concatenate(parts)
    return seeds if valid is None else cover_islands(seeds, valid)


def _share_out(
    lightness: np.ndarray, valid: np.ndarray | None, box: Box, count: int, depth: int
) -> list[tuple[Box, int]]:
    middles = [(side.start + side.stop) // 2 for side in box]
    halves = [
        (slice(side.start, mid), slice(mid, side.stop))
        for side, mid in zip(box, middles, strict=True)
    ]
    boxes = list(itertools.product(*halves))
    values = (lightness[part][... if valid is None else valid[part]] for part in boxes)
    histograms = np.array([np.bincount(each.ravel(), minlength=256) for each in values])
    room = histograms.sum(axis=1)
    shares = histograms / np.maximum(room, 1)[:, None]
    entropy = -(shares * np.log2(np.maximum(shares, 1e-300))).sum(axis=1)
    if not entropy.any():
        return [(box, count)]
    # A quadrant that is partly masked counts for its valid part.
    counts = _apportion(entropy * room, room, count)
    busy = entropy > entropy[room > 0].mean() + entropy[room > 0].std()
    parts: list[tuple[Box, int]] = []
    for part, share, is_busy in zip(boxes, counts.tolist(), busy, strict=True):
        parts += (
            _share_out(lightness, valid, part, share, depth - 1)
            if is_busy and depth > 1
            else [(part, share)]
        )
    return parts


def _apportion(weights: np.ndarray, room: np.ndarray, count: int) -> np.ndarray:
    """Whole shares of `count` in proportion to `weights`; what does not fit goes where there is room."""
    counts = np.zeros_like(room)
    while left := count - counts.sum():
        claims = np.cumsum((weights + 1e-9) * (counts < room))
        counts = np.minimum(
            counts + np.diff(np.rint(claims / claims[-1] * left), prepend=0).astype(int), room
        )
    return counts
