"""The set-up of FMS and ERGC: their features, velocities and first seeds."""

from typing import Literal, NamedTuple

import numpy as np

from wavecut.cues import gabor
from wavecut.cues.lab import lab_of
from wavecut.cues.raster import Raster
from wavecut.partition.quadtree import entropy_seeds
from wavecut.partition.refinement import march_and_refine
from wavecut.partition.seeding import lowest_gradient, spread_seeds
from wavecut.partition.velocities import Exponential, Quadratic, Velocity

#: In CIELAB units. It keeps the colour noise of a near-grey photo from being blown up.
LEAST_DEVIATION = 2.0
#: Refinement supplies up to this many seeds, but leaves the first march as many (section 3.2).
REFINED = 100
#: Without it ERGC's fronts would cross a flat area in no time, and in no order.
ERGC_FLOOR = 1e-3
_SAMPLE = 1 << 14


class Settings(NamedTuple):
    """See `wavecut.fms`."""

    color_weight: float
    texture_weight: float
    texture: Literal["textons", "gabor"] | np.ndarray
    velocity: Literal["fms", "ergc"]
    seeding: Literal["entropy", "grid"]
    running: bool
    refine: bool


def eikonal_superpixels(
    raster: Raster, count: int, seeds: np.ndarray | None, settings: Settings
) -> tuple[np.ndarray, np.ndarray]:
    """Exactly `count` labels, and the time at which each pixel was reached."""
    lab = lab_of(raster.pixels, raster.color)
    if seeds is None:
        first = count - min(REFINED, max(count - REFINED, 0)) * settings.refine
        if settings.seeding == "grid":
            seeds = spread_seeds(raster.shape, raster.valid, raster.spacing, first)
        else:
            lightness = (_lightness(lab, raster) * np.float32(2.55)).astype(np.uint8)
            seeds = entropy_seeds(lightness, raster.valid, raster.spacing, first)
        seeds = lowest_gradient(seeds, lab, raster.valid)
    texture = [_texture(lab, raster, settings.texture)] if settings.texture_weight else []
    _standardise(lab, raster.valid)
    velocity: Velocity = Quadratic(np.float32(ERGC_FLOOR), np.float32(1))
    if settings.velocity == "fms":
        weights = np.float32(settings.color_weight), np.float32(settings.texture_weight)
        histograms = (
            bool(texture) and isinstance(settings.texture, str) and settings.texture == "textons"
        )
        velocity = Exponential(*weights, lab.shape[-1], histograms)
    features = np.concatenate([lab, *texture], axis=-1) if texture else lab
    return march_and_refine(
        features, raster.valid, raster.spacing, velocity, seeds, count, settings.running
    )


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
