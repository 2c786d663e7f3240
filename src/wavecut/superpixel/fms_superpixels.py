"""Fast-marching superpixels (FMS) as published, and ERGC."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wavecut.core.arrays import ImageLike, as_array
from wavecut.core.axes import ChannelAxis
from wavecut.core.borders import contours, near
from wavecut.core.checks import one_of, real_number
from wavecut.core.image import Raster, as_raster, as_values
from wavecut.core.jit import at, kernel
from wavecut.core.pyramid import Grid, grid_of
from wavecut.core.runs import runs_of
from wavecut.features import gabor
from wavecut.features.color import lab_of
from wavecut.superpixel.marching import (
    Exponential,
    Fronts,
    Quadratic,
    Velocity,
    march,
    offer_to,
    open_fronts,
    place_seeds,
)
from wavecut.superpixel.seeds import (
    count_and_seeds,
    entropy_seeds,
    lowest_gradient,
    spread_seeds,
)

#: In CIELAB units. It keeps the colour noise of a near-grey photo from being blown up.
LEAST_DEVIATION = 2.0
#: Refinement supplies up to this many seeds, but leaves the first march as many (section 3.2).
REFINED = 100
#: Without it ERGC's fronts would cross a flat area in no time, and in no order.
ERGC_FLOOR = 1e-3
_SAMPLE = 1 << 14

#: Arrival times are ordered to one part in 2 ** 8; finer changes no score.
PRECISION = 8
#: No new seed is put this near to a border (Eq. 13).
_MARGIN = 2
_STEPS = 2


class _Options(TypedDict, total=False):
    color_weight: float
    texture_weight: float
    texture: ArrayLike
    velocity: Literal["fms", "ergc"]
    seeding: Literal["entropy", "grid"]
    centers: Literal["running", "fixed"]
    refine: bool
    mask: ArrayLike | None
    seeds: ArrayLike | None
    channel_axis: ChannelAxis
    color: bool | None
    value_range: ArrayLike | None
    spacing: Sequence[float] | None


@overload
def fms(
    image: ImageLike,
    n_segments: int | None = None,
    *,
    return_times: Literal[False] = False,
    **options: Unpack[_Options],
) -> NDArray[np.int32]: ...
@overload
def fms(
    image: ImageLike,
    n_segments: int | None = None,
    *,
    return_times: Literal[True],
    **options: Unpack[_Options],
) -> tuple[NDArray[np.int32], NDArray[np.float32]]: ...
def fms(
    image: ImageLike,
    n_segments: int | None = None,
    *,
    color_weight: float = 3.0,
    texture_weight: float = 0.0,
    texture: ArrayLike = "textons",
    velocity: Literal["fms", "ergc"] = "fms",
    seeding: Literal["entropy", "grid"] = "entropy",
    centers: Literal["running", "fixed"] = "running",
    refine: bool = True,
    return_times: bool = False,
    mask: ArrayLike | None = None,
    seeds: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    color: bool | None = None,
    value_range: ArrayLike | None = None,
    spacing: Sequence[float] | None = None,
) -> NDArray[np.int32] | tuple[NDArray[np.int32], NDArray[np.float32]]:
    """Fast-marching superpixels as published; the defaults are the paper's BSDS500 set-up.

    Parameters
    ----------
    image, n_segments, mask, seeds, channel_axis, color, value_range, spacing
        As for `superpixels`. With `seeds` there is no seeding and no refinement.
    color_weight, texture_weight : float
        w0 and w1 of Eq. 11. Colour is CIELAB, each channel scaled to a deviation of 1.
    texture : "textons", "gabor" or array-like
        Histograms of 8 textons, compared by chi-squared; or the 16 Gabor responses, or your own
        features with their bands last, compared by Euclidean distance.
    velocity : "fms" or "ergc"
        Eq. 11, or ERGC's Eq. 14, which has no weights.
    seeding : "entropy" or "grid"
        Section 2.4. Either way a seed moves to the lowest gradient in its 3x3.
    centers : "running" or "fixed"
        Whether a region is compared by its mean so far (Eq. 7), or by its seed.
    refine : bool
        Whether up to 100 of the seeds are put where the fronts arrived last (section 2.5).
    return_times : bool
        Whether to return the arrival times too.

    Returns
    -------
    labels : int32 array
        `1..n_segments`, each connected, and 0 where masked.
    times : float32 array
        Only with `return_times`. In pixels at full speed, and infinite where masked.

    References
    ----------
    Chang and Figliuzzi, "Fast marching based superpixels", 2020, doi:10.1515/mathm-2020-0105.

    Examples
    --------
    >>> import numpy as np, wavecut
    >>> labels, times = wavecut.fms(np.zeros((1, 4)), seeds=[[0, 0]], return_times=True)
    >>> times.tolist()
    [[0.0, 1.0, 2.0, 3.0]]
    """
    raster = as_raster(as_values(image, channel_axis, mask), color, value_range, spacing)
    w0 = np.float32(real_number("color_weight", color_weight, 0, 1e6))
    w1 = np.float32(real_number("texture_weight", texture_weight, 0, 1e6))
    kind = _as_texture(texture, texture_weight, raster)
    one_of("seeding", seeding, ("entropy", "grid"))
    running = one_of("centers", centers, ("running", "fixed")) == "running"
    if one_of("velocity", velocity, ("fms", "ergc")) == "ergc" and texture_weight:
        raise ValueError("ERGC's velocity has no texture term: leave texture_weight at 0")
    count, points = count_and_seeds(raster, n_segments, None, seeds)
    lab = lab_of(raster.pixels, raster.color)
    if points is None:
        refined = min(REFINED, max(count - REFINED, 0)) if refine else 0
        points = _first_seeds(lab, raster, seeding, count - refined)
    textures = [_texture(lab, raster, kind)] if texture_weight else []
    _standardise(lab, raster.valid)
    histograms = bool(textures) and isinstance(kind, str) and kind == "textons"
    speed: Velocity = Exponential(w0, w1, lab.shape[-1], histograms)
    if velocity == "ergc":
        speed = Quadratic(np.float32(ERGC_FLOOR), np.float32(1))
    grid = grid_of(raster.shape)
    features = grid.frame(
        np.concatenate([lab, *textures], axis=-1) if textures else lab, np.float32
    )
    medium = Medium(grid, features, speed, raster.spacing)
    fronts = march_and_refine(medium, raster.valid, points, count, running)
    labels = grid.unframe(fronts.labels)
    return (labels, grid.inside(fronts.arrival).copy()) if return_times else labels


def _first_seeds(lab: np.ndarray, raster: Raster, seeding: str, count: int) -> np.ndarray:
    if seeding == "grid":
        seeds = spread_seeds(raster.shape, raster.valid, raster.spacing, count)
    else:
        lightness = (_lightness(lab, raster) * np.float32(255 / 100)).astype(np.uint8)
        seeds = entropy_seeds(lightness, raster.valid, raster.spacing, count)
    return lowest_gradient(seeds, lab, raster.valid)


def _as_texture(texture: ArrayLike, weight: float, raster: Raster) -> str | np.ndarray:
    if not weight and not (isinstance(texture, str) and texture == "textons"):
        raise ValueError("texture has no effect unless texture_weight is above 0")
    if isinstance(texture, str):
        if weight and len(raster.shape) != 2:
            raise ValueError(
                "the Gabor bank is for images: give a volume your own texture features"
            )
        return one_of("texture", texture, ("textons", "gabor"))
    features = np.ma.filled(as_array("texture", texture).astype(np.float32), np.nan)
    if raster.shape not in (features.shape, features.shape[:-1]) or not features.size:
        raise ValueError(
            f"texture has shape {features.shape}, but the image's pixels have shape {raster.shape}"
        )
    features = features.reshape(*raster.shape, -1)
    if not (np.abs(features if raster.valid is None else features[raster.valid]) < 1e15).all():
        raise ValueError("texture must be finite on every valid pixel")
    return features


def _lightness(lab: np.ndarray, raster: Raster) -> np.ndarray:
    return lab[..., 0] if raster.color else lab.mean(axis=-1)


def _sample(values: np.ndarray, valid: np.ndarray | None) -> np.ndarray:
    """Evenly spaced valid pixels, a band to a row."""
    flat = values.reshape(-1, values.shape[-1]) if valid is None else values[valid]
    return np.ascontiguousarray(flat[:: len(flat) // _SAMPLE | 1].T)


def _standardise(lab: np.ndarray, valid: np.ndarray | None) -> None:
    """Bring each channel's deviation to 1. Only differences are used, so the mean may stay."""
    deviations = np.maximum(_sample(lab, valid).std(axis=1), LEAST_DEVIATION)
    rows = lab.reshape(-1, lab.shape[-2] * lab.shape[-1])
    rows *= np.tile(1 / deviations, lab.shape[-2])


def _texture(lab: np.ndarray, raster: Raster, kind: str | np.ndarray) -> np.ndarray:
    if isinstance(kind, np.ndarray):
        return kind
    lightness = _lightness(lab, raster)
    if raster.valid is not None:
        lightness = np.where(raster.valid, lightness, lightness[raster.valid].mean())
    responses = gabor.gabor_responses(lightness)
    if kind == "textons":
        return gabor.texton_histograms(responses, raster.valid)
    # Raw responses get a total deviation of 1, like one colour channel.
    return responses / max(np.sqrt(_sample(responses, raster.valid).var(axis=1).sum()), 1e-3)


class Medium(NamedTuple):
    """What the fronts cross, and how."""

    grid: Grid
    features: np.ndarray  #: framed
    velocity: Velocity
    spacing: tuple[float, ...]

    def march(self, fronts: Fronts, band: np.ndarray, running: bool) -> None:
        grid, features, velocity, spacing = self
        march(grid, features, fronts, band, velocity, spacing, running=running, precision=PRECISION)


def march_and_refine(
    medium: Medium, valid: np.ndarray | None, seeds: np.ndarray, count: int, running: bool
) -> Fronts:
    """March from `seeds`, then add seeds in two steps up to `count` (section 2.5)."""
    grid = medium.grid
    fronts = open_fronts(grid, valid, medium.features.shape[-1], count)
    seeded = grid.locate(seeds)
    place_seeds(fronts, medium.features, seeded, 1)
    medium.march(fronts, seeded, running)
    per_step = -(-(count - len(seeded)) // _STEPS)
    while len(seeded) < count:
        new = _latest_pixels(grid, fronts, len(seeded), min(per_step, count - len(seeded)))
        # Thawed pixels keep their times, so a new front spreads only where it arrives sooner.
        np.negative(fronts.labels, out=fronts.labels)
        place_seeds(fronts, medium.features, new, len(seeded) + 1)
        medium.march(fronts, new, running)
        np.abs(fronts.labels, out=fronts.labels)
        seeded = np.concatenate([seeded, new])
        _reclaim_strays(medium, fronts, seeded)
    return fronts


def _latest_pixels(grid: Grid, fronts: Fronts, regions: int, most: int) -> np.ndarray:
    """Up to `most` pixels: each region's latest away from the borders, the latest of those first."""
    borders = near(contours(grid.inside(fronts.labels), _MARGIN), _MARGIN)
    borders = grid.frame(borders[(slice(_MARGIN, -_MARGIN),) * borders.ndim], bool)
    times, places = np.zeros(regions + 1, np.float32), np.zeros(regions + 1, np.int64)
    _find_latest(fronts.labels, fronts.arrival, borders, times, places)
    if np.count_nonzero(times) < most:  # Tiny regions are all border.
        _find_latest(fronts.labels, fronts.arrival, np.zeros_like(borders), times, places)
    return places[np.argsort(-times, kind="stable")[: min(most, np.count_nonzero(times))]]


@kernel
def _find_latest(
    labels: np.ndarray,
    arrival: np.ndarray,
    barred: np.ndarray,
    times: np.ndarray,
    places: np.ndarray,
) -> None:
    for pixel in range(labels.size):
        label = at(labels[pixel])
        if (arrival[pixel] > times[label]) & (labels[pixel] > 0) & ~barred[pixel]:
            times[label], places[label] = arrival[pixel], pixel


def _reclaim_strays(medium: Medium, fronts: Fronts, seeded: np.ndarray) -> None:
    """A new front can cut part of a region off from its seed: the neighbours march over that."""
    pieces = runs_of(fronts.labels.reshape(medium.grid.framed_shape), len(seeded)).pieces()
    if pieces.highest == len(seeded):
        return
    stray = np.ones(pieces.highest + 1, np.int32)
    stray[0] = stray[pieces.label_at(np.column_stack(np.unravel_index(seeded, pieces.shape)))] = 0
    lost = np.flatnonzero(pieces.relabelled(stray).paint() != 0)
    fronts.labels[lost], fronts.arrival[lost] = -1, np.inf
    # The neighbours stay frozen, or one front could take another's pixel and cut its region in turn.
    offer_to(medium.grid, medium.features, fronts, lost, medium.velocity, medium.spacing)
    medium.march(fronts, lost[np.isfinite(fronts.arrival[lost])], running=False)
