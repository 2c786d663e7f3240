"""Many bands as their independent signals (the minimum noise fraction; Green et al., 1988).

Without this, a hundred bands of noise, or of one same scene, drown a border that shows in one.
"""

import numpy as np

_SAMPLE = 1 << 13
#: Covariances need this many pixels for each band.
_PIXELS_PER_BAND = 10
#: A component whose variance is under this many times its noise is dropped.
_LEAST_RATIO = 2
#: The variance of rounding to whole numbers, which is noise that every band has.
_ROUNDING = 1 / 12


def signals(pixels: np.ndarray, valid: np.ndarray | None) -> tuple[np.ndarray, np.ndarray] | None:
    """Axes for uint8 bands, and for each the share of its variance that is not noise.

    None if the image is too small to tell, or is all noise.
    """
    flat, usable = pixels.reshape(-1, pixels.shape[-1]), np.ones(pixels.shape[:-1], bool)
    if valid is not None:
        usable[..., :-1] = valid[..., :-1] & valid[..., 1:]
    usable[..., -1] = False
    places = np.flatnonzero(usable)
    places = places[:: len(places) // _SAMPLE | 1]
    if len(places) < _PIXELS_PER_BAND * flat.shape[1]:
        return None
    sample = flat[places].astype(float)
    steps = flat[places + 1] - sample
    noise = steps.T @ steps / (2 * len(steps)) + _ROUNDING * np.eye(flat.shape[1])
    whiten = np.linalg.inv(np.linalg.cholesky(noise))
    ratios, directions = np.linalg.eigh(whiten @ np.cov(sample.T) @ whiten.T)
    kept = np.flatnonzero(ratios > _LEAST_RATIO)[::-1]
    if not kept.size:
        return None
    return (whiten.T @ directions[:, kept]).astype(np.float32), 1 - 1 / ratios[kept]


def project(axes: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """The components of uint8 bands along the axes from `signals`."""
    flat = pixels.reshape(-1, pixels.shape[-1])
    parts = [
        part.astype(np.float32) @ axes for part in np.array_split(flat, 1 + flat.size // 2**18)
    ]
    return np.concatenate(parts).reshape(*pixels.shape[:-1], -1)
