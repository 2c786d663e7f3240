"""The one form that every image takes inside wavecut: 8-bit bands, in groups of three."""

from typing import NamedTuple

import numpy as np

from wavecut.base.jit import kernel
from wavecut.base.runs import split_into_runs
from wavecut.cues.spectra import signals

#: Values are scaled this many at a time, which keeps the temporaries in cache.
_CHUNK = 1 << 17
_SAMPLE = 1 << 13
#: More bands than this are replaced by their `signals`.
_MOST_PLAIN_BANDS = 16
#: The share of values at each end that may be outliers.
_TAIL = 0.002
#: How far past the bulk of the values, in its own widths, rare ones may stretch the range.
_FENCE = 1
#: An extreme counts only if this many columns reach it, which hot pixels do not.
_WITNESSES = 4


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

    def with_bands(self, group: np.ndarray) -> "Raster":
        """With three more uint8 bands."""
        # As items of three bytes, NumPy copies them several times faster.
        groups = np.concatenate([self.pixels.view("V3"), group.view("V3")], axis=-1)
        return self._replace(pixels=groups.view(np.uint8))


def to_pixels(
    values: np.ndarray,
    valid: np.ndarray | None,
    color: bool,
    value_range: tuple[float, float] | None,
) -> np.ndarray:
    """`Raster.pixels` for values with their bands last."""
    if values.dtype != np.uint8 or value_range is not None:
        values = _to_bytes(values, valid, color, value_range)
    if values.shape[-1] > _MOST_PLAIN_BANDS and not color and (found := signals(values, valid)):
        components, shares = found
        values = (_to_bytes(components, valid, False, None) * shares.astype(np.float32)).astype(
            np.uint8
        )
    if valid is not None:
        values = blanked(values, valid)
    bands = values.shape[-1]
    if bands % 3 == 0:
        return np.ascontiguousarray(values)
    # A band that never varies, such as opaque alpha, would only take time.
    while bands > 3 and np.ptp(values[..., bands - 1][... if valid is None else valid]) == 0:
        bands -= 1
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


def _to_bytes(
    values: np.ndarray,
    valid: np.ndarray | None,
    color: bool,
    value_range: tuple[float, float] | None,
) -> np.ndarray:
    bands = values.shape[-1]
    rows = values.reshape(-1, values.shape[-2] * bands)
    if value_range is None:
        low, high = robust_range(values, valid)
        if color:  # One range for red, green and blue keeps the hues.
            low[:3], high[:3] = low[:3].min(), high[:3].max()
    else:
        low, high = (np.full(bands, end, float) for end in value_range)
    half_span = high / 2 - low / 2
    # Single precision is twice as fast, and enough unless the values are wide or extreme.
    narrow = np.can_cast(values.dtype, np.float32) and 1e-30 < half_span.max() < 1e30
    exact = np.float32 if narrow else np.float64
    with np.errstate(all="ignore"):
        gain = np.where(half_span > 0, 127.5 / half_span, 0)
        low, gain = (np.tile(each, values.shape[-2]).astype(exact) for each in (low, gain))
        scaled = np.empty(rows.shape, np.uint8)
        step = max(1, _CHUNK // rows.shape[1])
        for start in range(0, len(rows), step):
            chunk = np.subtract(rows[start : start + step], low, dtype=exact)
            chunk *= gain
            chunk += 0.5
            scaled[start : start + step] = chunk.clip(0, 255, out=chunk)
    return scaled.reshape(values.shape)


def robust_range(values: np.ndarray, valid: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Each band's least and greatest valid value, but for a few that lie far from the rest."""
    flat = values.reshape(-1, values.shape[-1])
    columns = values.reshape(-1, *values.shape[-2:])
    if valid is None:
        sample = flat[:: len(flat) // _SAMPLE | 1]
    else:
        places = np.flatnonzero(valid)
        sample = flat.take(places[:: len(places) // _SAMPLE | 1], axis=0)
        columns = np.where(
            valid.reshape(len(columns), -1, 1),
            columns,
            np.median(sample, axis=0).astype(flat.dtype),
        )
    low, high = np.array([_bulk(band) for band in np.sort(sample.T).astype(float)]).T
    lows, highs = (
        np.sort(each.T).astype(float) for each in (columns.min(axis=0), columns.max(axis=0))
    )
    rank = min(_WITNESSES, columns.shape[1]) - 1
    reach = np.where(high > low, _FENCE * (high - low), np.inf)
    low = lows[:, rank].clip(low - reach, low)
    high = highs[:, -1 - rank].clip(high, high + reach)
    # In an otherwise flat band, the few other values are the picture.
    return np.where(high > low, low, lows[:, 0]), np.where(high > low, high, highs[:, -1])


def _bulk(ascending: np.ndarray) -> tuple[float, float]:
    """The ends of the values without their tails, and without a cluster that lies far off.

    Such a cluster is a glint, a dead column or a fill value that was not declared.
    """
    tail = min(int(len(ascending) * _TAIL) + 1, (len(ascending) - 1) // 2)
    values = ascending[tail : len(ascending) - tail]
    while len(values) > 2:
        split = int(np.diff(values).argmax()) + 1
        few, many = sorted((values[:split], values[split:]), key=len)
        gap, width = values[split] - values[split - 1], many[-1] - many[0]
        is_far = gap > 100 * width or gap > max(3 * width, 10 * (few[-1] - few[0]))
        if width == 0 or not is_far:
            break
        values = many
    return values[0], values[-1]
