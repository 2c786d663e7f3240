"""How many superpixels a call asks for, or where."""

import math
from typing import Any

import numpy as np

from wavecut.base.checks import real_number, whole_number
from wavecut.base.runs import runs_of
from wavecut.cues.raster import Raster
from wavecut.inputs.images import as_array

DEFAULT_COUNT = 400
#: The default count drops to leave each superpixel of a small image this many pixels.
_LEAST_MEAN_SIZE = 16


def count_and_seeds(
    raster: Raster, n_segments: Any, size: Any, seeds: Any
) -> tuple[int, np.ndarray | None]:
    if seeds is None:
        return as_count(n_segments, raster, size=size), None
    points = as_seeds(seeds, n_segments, raster)
    return len(points), points


def as_count(
    n_segments: Any,
    raster: Raster,
    default: int = DEFAULT_COUNT,
    name: str = "n_segments",
    size: Any = None,
) -> int:
    """The caller's count if it can be met, or with None a count that suits the image."""
    islands = None if raster.valid is None else runs_of(raster.valid, 1).pieces().highest
    return count_for(raster.area, islands, n_segments, size, default, name)


def count_for(
    area: int,
    islands: int | None,
    n_segments: Any,
    size: Any,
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


def as_seeds(seeds: Any, n_segments: Any, raster: Raster) -> np.ndarray:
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
    repeated[
        np.unique(np.ravel_multi_index(tuple(points.T), raster.shape), return_index=True)[1]
    ] = False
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
