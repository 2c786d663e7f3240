"""Texture for the default superpixels: the strength and direction of local gradients.

These are the structure tensor's. They place the borders between textures more sharply than
Gabor filters do, and need only one scale, which the image's spectrum gives. Roughness, the
detail that halving an image loses, is a cruder measure that costs almost nothing.
"""

import itertools
from typing import NamedTuple

import numpy as np

from wavecut.core.blur import gaussian_blur
from wavecut.core.image import Raster, blanked
from wavecut.core.jit import Whole, at, formula, kernel, read_only
from wavecut.core.pyramid import Level, source_rows

#: A number from -1 to 1 is stored in a byte as `_ZERO + _ONE * number`.
_ZERO, _ONE = 128, 127

# Set by hand on BSDS500 train and on generated stripes.
#: The weights of strength and direction at `texture=1`, and in an image that is all pattern.
PHOTO_WEIGHTS = np.array([0.5, 0.25, 0.25]) / _ONE
PATTERN_WEIGHTS = np.array([0, 0.5, 0.5]) / _ONE
#: The shares of the variance near one period at which an image starts and ends to be a pattern.
PATTERN_SHARES = (0.25, 0.5)
#: Gradients are pooled over this share of a pattern's period, or else of a superpixel's width.
PERIOD_SHARE = 0.12
WIDTH_SHARE = 0.05
#: The least and the greatest deviation of that pooling, in pixels.
SCALES = (0.9, 8.0)
#: Gradients below this many levels a pixel are noise.
_FAINT = np.float32(2)
#: The spectrum is that of tiles of this side, of which a few along each axis are enough.
_TILE, _MOST_TILES = 128, 3
#: A period repeats at least this often in a tile, and takes in those within this ratio of it.
_FEWEST_CYCLES, _BANDWIDTH = 4, 1.25
#: Periods are sought up to two superpixel widths, and at least up to this many pixels.
_SHORT_PERIOD = 16
#: Gradients are first summed in squares, this many of which span the scale of their pooling.
_SQUARES = 2
#: Scharr's weights, for a gradient in levels a pixel.
_SCHARR_SIDE, _SCHARR_MIDDLE = 3 / 32, 10 / 32
#: A float32 has its exponent above this many bits. The energies of 8-bit gradients span 13
#: doublings above the noise, so that this many levels for each fill a byte.
_MANTISSA_BITS, _LEVELS_PER_DOUBLING = 23, 19
#: The band of a photo that stands in for its lightness.
_GREEN = 1


class Texture(NamedTuple):
    bands: np.ndarray  #: three, of uint8, for each square of `step` pixels a side
    step: int
    weights: np.ndarray  #: one for each band
    color_weight: float


def describe_texture(raster: Raster, width: float, weight: float | None, threads: int) -> Texture:
    """For superpixels about `width` wide. With no `weight`, a pattern outweighs colour by itself."""
    lightness = raster.pixels[..., _GREEN] if raster.color else raster.pixels.mean(axis=-1)
    lightness = lightness.astype(np.float32)
    if raster.valid is not None:
        lightness[~raster.valid] = np.nan
    period, share = dominant_period(lightness, max(2 * width, _SHORT_PERIOD))
    pattern = float(np.interp(share, PATTERN_SHARES, (0, 1)))
    scale = np.interp(pattern, (0, 1), (WIDTH_SHARE * width, PERIOD_SHARE * period)).clip(*SCALES)
    step = max(int(scale / _SQUARES), 1)
    height, across = (-(-length // step) for length in raster.shape)
    tensor = np.empty((height, across, 3), np.float32)
    padded = np.pad(lightness, [(1, 1 + -length % step) for length in raster.shape], "edge")
    _gradient_products(read_only(padded), step, np.empty((3, across * step), np.float32), tensor)
    bands = np.empty(tensor.shape, np.uint8)
    _encode(gaussian_blur(tensor, scale / step, threads).reshape(-1, 3), bands.reshape(-1, 3))
    if weight is not None:
        return Texture(bands, step, weight * PHOTO_WEIGHTS, 1)
    weights = PHOTO_WEIGHTS + pattern * (PATTERN_WEIGHTS - PHOTO_WEIGHTS)
    return Texture(bands, step, weights, 1 - pattern)


def with_texture(raster: Raster, texture: Texture) -> Raster:
    """With the texture's three bands after its own."""
    pixels = np.empty((*raster.shape, raster.pixels.shape[-1] + 3), np.uint8)
    _append(read_only(raster.pixels), texture.bands, texture.step, pixels)
    return raster._replace(pixels=pixels if raster.valid is None else blanked(pixels, raster.valid))


@kernel
def _append(pixels: np.ndarray, bands: np.ndarray, step: int, out: np.ndarray) -> None:
    height, width, own = pixels.shape
    for y in range(height):
        source, extra, target = pixels[y], bands[y // step], out[y]
        for first in range(0, own, 3):
            for x in range(width):
                for band in range(3):
                    target[x, at(first + band)] = source[x, at(first + band)]
        for offset in range(step):
            for cell in range((width - offset + step - 1) // step):
                for band in range(3):
                    target[at(cell * step + offset), at(own + band)] = extra[cell, band]


def dominant_period(lightness: np.ndarray, longest: float) -> tuple[float, float]:
    """The period that holds the most variance to within a quarter of itself, and its share of all."""
    height, width = tile = tuple(min(_TILE, length) for length in lightness.shape)
    corners = (
        np.linspace(0, length - side, min(length // side, _MOST_TILES), dtype=int)
        for length, side in zip(lightness.shape, tile, strict=True)
    )
    places = itertools.product(*corners)
    tiles = np.stack([lightness[y : y + height, x : x + width] for y, x in places])
    known = ~np.isnan(tiles)
    tiles = np.where(known, tiles - np.sum(tiles, where=known) / max(known.sum(), 1), np.float32(0))
    power = (np.abs(np.fft.rfft2(tiles)) ** 2).sum(axis=0)
    power[:, 1 : (width + 1) // 2] *= 2  # For the half of the spectrum that is left out.
    cycles = _TILE * np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width))
    rings = np.bincount(np.rint(cycles).astype(int).ravel(), power.ravel(), _TILE)
    below = np.r_[0, rings.cumsum()]
    centres = np.arange(max(_FEWEST_CYCLES, round(_TILE / longest)), _TILE // 2)
    lowest, highest = np.rint([centres / _BANDWIDTH, centres * _BANDWIDTH]).astype(int)
    within = below[highest + 1] - below[lowest]
    return _TILE / centres[within.argmax()], within.max() / max(below[-1], 1e-9)


@kernel
def _gradient_products(
    padded: np.ndarray, step: int, products: np.ndarray, out: np.ndarray
) -> None:
    """Of Scharr's gradient, whose direction is the truest of the 3x3 ones; 0 beside a NaN."""
    side, middle = np.float32(_SCHARR_SIDE / step), np.float32(_SCHARR_MIDDLE / step)
    energy, upright, slanted = products[0], products[1], products[2]
    for cell_row in range(len(out)):
        for x in range(energy.size):
            energy[x] = upright[x] = slanted[x] = 0
        for y in range(cell_row * step, (cell_row + 1) * step):
            above, row, below = padded[y], padded[y + 1], padded[y + 2]
            for x in range(energy.size):
                falling, rising = below[x + 2] - above[x], above[x + 2] - below[x]
                across = side * (falling + rising) + middle * (row[x + 2] - row[x])
                down = side * (falling - rising) + middle * (below[x + 1] - above[x + 1])
                if np.isnan(across + down + row[x + 1]):
                    across = down = np.float32(0)
                energy[x] += across * across + down * down
                upright[x] += across * across - down * down
                slanted[x] += np.float32(2) * across * down
        for band in range(3):
            for cell in range(out.shape[1]):
                out[cell_row, cell, band] = products[band, at(cell * step)]
            for offset in range(1, step):
                for cell in range(out.shape[1]):
                    out[cell_row, cell, band] += products[band, at(cell * step + offset)]


@kernel
def _encode(tensor: np.ndarray, out: np.ndarray) -> None:
    """Strength on a logarithmic scale, read off its float's bits; then the doubled angle's vector."""
    floor = _FAINT * _FAINT
    for pixel in range(len(out)):
        energy, upright, slanted = tensor[pixel, 0] + floor, tensor[pixel, 1], tensor[pixel, 2]
        doublings = np.float32(energy).view(np.int32) - np.float32(floor).view(np.int32)
        out[pixel, 0] = doublings * _LEVELS_PER_DOUBLING >> _MANTISSA_BITS
        out[pixel, 1] = np.float32(_ZERO) + np.float32(_ONE) * upright / energy
        out[pixel, 2] = np.float32(_ZERO) + np.float32(_ONE) * slanted / energy


def log_roughness(levels: list[Level], labels: np.ndarray, count: int, floor: float) -> np.ndarray:
    """A column of `log(floor + mean step)` for the framed labels of the last level.

    It is 0 if that is the only level.
    """
    if len(levels) == 1:
        return np.zeros((count + 1, 1))
    finer, coarse = levels[-2:]
    sums, counts = np.zeros((2, count + 1), np.int64)
    _add_steps(finer, coarse, labels, coarse.grid.starts, sums, counts)
    return np.log(sums / np.maximum(counts, 1) + floor)[:, None]


@kernel
def _add_steps(
    finer: Level,
    coarse: Level,
    labels: np.ndarray,
    starts: np.ndarray,
    sums: np.ndarray,
    counts: np.ndarray,
) -> None:
    pixels, valid, width, factor = finer.pixels, finer.valid, finer.shape[-1], coarse.factors[-1]
    for row, start in enumerate(starts):
        sources = source_rows(finer.shape, coarse.shape, row)
        top, bottom = at(sources[0]), at(sources[-1])
        for x in range((width + factor - 1) // factor):
            left, right = at(x * factor), at(min(x * factor + factor, width) - 1)
            steps = diagonal_steps(pixels, valid, top, bottom, left, right)
            if steps >= 0:
                sums[at(labels[at(start + x)])] += steps
                counts[at(labels[at(start + x)])] += 2


@formula
def diagonal_steps(
    pixels: np.ndarray, valid: np.ndarray, top: Whole, bottom: Whole, left: Whole, right: Whole
) -> int:
    """The sum of a block's two, in green. -1 if any of it is masked."""
    if not _is_valid(valid, top, bottom, left, right):
        return -1
    falling = np.int64(pixels[top, left, _GREEN]) - np.int64(pixels[bottom, right, _GREEN])
    rising = np.int64(pixels[top, right, _GREEN]) - np.int64(pixels[bottom, left, _GREEN])
    return int(abs(falling) + abs(rising))


@formula
def mixed_difference(
    pixels: np.ndarray, valid: np.ndarray, top: Whole, bottom: Whole, left: Whole, right: Whole
) -> int:
    """A block's, in green, to which a slope or an upright edge adds nothing. 0 if any of it is masked."""
    falling = np.int64(pixels[top, left, _GREEN]) + np.int64(pixels[bottom, right, _GREEN])
    rising = np.int64(pixels[top, right, _GREEN]) + np.int64(pixels[bottom, left, _GREEN])
    return int(abs(falling - rising)) if _is_valid(valid, top, bottom, left, right) else 0


@formula
def _is_valid(valid: np.ndarray, top: Whole, bottom: Whole, left: Whole, right: Whole) -> bool:
    return valid.size == 0 or (
        valid[top, left] & valid[top, right] & valid[bottom, left] & valid[bottom, right]
    )
