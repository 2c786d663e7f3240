"""Filling in values that are missing in some bands of a pixel, so that the hole draws no border.

The other bands predict them, and the prediction's error around the hole fades smoothly into it.
"""

from typing import NamedTuple, Self

import numpy as np

from wavecut.core.blur import gaussian_blur
from wavecut.core.jit import kernel

#: No filled value depends on a pixel further away than this, so windows that overlap agree.
REACH = 32
#: The error is measured in a ring this wide, and spread over these deviations, in pixels.
_RING = 3
_DEVIATIONS = (8, 1.5)
#: Where the ring has less than this share of a blur's weight, its error fades out.
_FADE = 0.01
#: Added to each variance, as a share of itself and in squared grey levels.
_RIDGE, _ROUNDING = 0.02, 1
_SWEEPS, _ROUNDS = 8, 3


class Imputer(NamedTuple):
    """A normal distribution of 8-bit bands."""

    means: np.ndarray
    precision: np.ndarray

    @classmethod
    def fit(cls, pixels: np.ndarray, missing: np.ndarray) -> Self:
        """To (N, bands) pixels, whose missing values each round predicts anew."""
        means = (pixels * ~missing).sum(axis=0) / np.maximum((~missing).sum(axis=0), 1)
        imputer = cls(means, np.eye(len(means)))
        for _ in range(_ROUNDS):
            offsets = imputer.predict(pixels, missing) - means
            covariance = offsets.T @ offsets / len(offsets)
            ridge = np.diag(_RIDGE * covariance.diagonal() + _ROUNDING)
            imputer = cls(means, np.ascontiguousarray(np.linalg.inv(covariance + ridge)))
        return imputer

    def predict(self, pixels: np.ndarray, missing: np.ndarray) -> np.ndarray:
        """(N, bands) float32 pixels, with the likeliest value for each that is missing."""
        predicted = pixels.astype(np.float32, order="C")
        _predict(np.ascontiguousarray(missing), self.means, self.precision, predicted)
        return predicted

    def fill(self, pixels: np.ndarray, valid: np.ndarray | None, missing: np.ndarray) -> np.ndarray:
        """A copy of an image's 8-bit bands, or of a volume's slice by slice, with none missing."""
        if pixels.ndim > 3:
            masks = [None] * len(pixels) if valid is None else valid
            return np.stack([*map(self.fill, pixels, masks, missing)])
        unknown = _widened(missing) & (True if valid is None else valid[..., None])
        touched = unknown.any(axis=-1)
        predicted, filled = self.predict(pixels[touched], unknown[touched]), pixels.copy()
        for band in np.flatnonzero(missing.any(axis=(0, 1))):
            guess, hole = np.zeros(touched.shape, np.float32), missing[..., band]
            guess[touched] = predicted[:, band]
            ring = (unknown[..., band] & ~hole).astype(np.float32)
            errors, shift = ring * (pixels[..., band] - guess), np.float32(0)
            for deviation in _DEVIATIONS:
                total, weight = (
                    gaussian_blur(each[..., None], deviation)[hole, 0] for each in (errors, ring)
                )
                shift = (total + _FADE * shift) / (weight + _FADE)
            filled[hole, band] = (guess[hole] + shift + 0.5).clip(0, 255)
        return filled


def _widened(flags: np.ndarray) -> np.ndarray:
    wide = flags.copy()
    for lines in [wide, wide.swapaxes(0, 1)] * _RING:
        lines[1:] |= lines[:-1]
        lines[:-1] |= lines[1:]
    return wide


@kernel
def _predict(
    missing: np.ndarray, means: np.ndarray, precision: np.ndarray, pixels: np.ndarray
) -> None:
    """Gauss-Seidel sweeps towards the conditional mean, which need no inverse for each pattern of holes."""
    for index in range(len(pixels)):
        pixel, absent, count = pixels[index], missing[index], 0
        for band in range(len(pixel)):
            pixel[band], count = means[band] if absent[band] else pixel[band], count + absent[band]
        for _ in range(_SWEEPS if count > 1 else count):
            for band in range(len(pixel)):
                pull = 0.0
                for other in range(len(pixel) * absent[band]):
                    pull += precision[band, other] * (pixel[other] - means[other])
                pixel[band] -= pull / precision[band, band]
