"""Where regions start."""

import itertools
import math

import numpy as np

from wavecut.base.runs import runs_of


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
    """Move each seed to the lowest gradient in its 3x3, unless that is off its island or taken."""
    shape, ndim = features.shape[:-1], seeds.shape[1]
    offsets = sorted(itertools.product((-1, 0, 1), repeat=ndim), key=np.count_nonzero)
    last, units = np.array(shape) - 1, np.eye(ndim, dtype=int)
    places = (seeds[:, None] + offsets).clip(0, last)

    def around(array: np.ndarray, shift: np.ndarray) -> np.ndarray:
        flat = np.ravel_multi_index(tuple((places + shift).T), shape, "clip").T
        return array.reshape(math.prod(shape), -1).take(flat, axis=0)

    steps = np.concatenate(
        [around(features, unit) - around(features, -unit) for unit in units], axis=-1
    )
    moved = places[np.arange(len(seeds)), np.einsum("spb,spb->sp", steps, steps).argmin(axis=1)]
    if valid is not None:
        moved = np.where(around(valid, 0 * last).all(axis=1), moved, seeds)
    old, new = (np.ravel_multi_index(tuple(points.T), shape) for points in (seeds, moved))
    _, groups, claims = np.unique(new, return_inverse=True, return_counts=True)
    return np.where(((claims[groups] == 1) & ~np.isin(new, old))[:, None], moved, seeds)
