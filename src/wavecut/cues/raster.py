"""The one form that every image takes inside wavecut: 8-bit bands, in groups of three."""

from typing import NamedTuple

import numpy as np

from wavecut.base.jit import kernel
from wavecut.base.runs import split_into_runs


class Raster(NamedTuple):
    """An image or a volume, ready for the kernels."""

    pixels: np.ndarray  #: C-ordered uint8, with a last axis of 3, 6, 9... bands; 0 where not valid
    valid: np.ndarray | None  #: None if every pixel is
    color: bool  #: whether the first three bands are sRGB
    spacing: tuple[float, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.pixels.shape[:-1]

    @property
    def area(self) -> int:
        """The number of valid pixels."""
        return self.pixels[..., 0].size if self.valid is None else int(np.count_nonzero(self.valid))


def to_pixels(values: np.ndarray, valid: np.ndarray | None) -> np.ndarray:
    """`Raster.pixels` for uint8 values with their bands last."""
    if valid is not None:
        values = blanked(values, valid)
    bands = values.shape[-1]
    if bands % 3 == 0:
        return np.ascontiguousarray(values)
    pixels = np.zeros((*values.shape[:-1], -(-bands // 3) * 3), np.uint8)
    if bands > 6:
        pixels[..., :bands] = values[..., :bands]
    else:  # NumPy copies a few bands several times faster one by one.
        for band in range(3 if bands == 1 else bands):
            pixels[..., band] = values[..., band % bands]
    return pixels


def blanked(pixels: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """A copy of uint8 bands with 0 where they are not valid."""
    bounds, _, kept = split_into_runs(valid)
    copy = pixels.copy()
    _blank(bounds, kept, pixels.shape[-1], copy.reshape(-1))
    return copy


@kernel
def _blank(bounds: np.ndarray, kept: np.ndarray, bands: int, values: np.ndarray) -> None:
    for run in range(len(kept)):
        if not kept[run]:
            values[bounds[run] * bands : bounds[run + 1] * bands] = 0
