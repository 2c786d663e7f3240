"""Bringing values of any type and number of bands to 8 bits."""

from collections.abc import Callable
from functools import partial

import numpy as np

Step = Callable[[np.ndarray], np.ndarray]

#: Values are scaled this many at a time, which keeps the temporaries in cache.
_CHUNK = 1 << 17
SAMPLE = 1 << 13
#: More bands than this are replaced by their `signals`.
MOST_PLAIN_BANDS = 16
#: The share of values at each end that may be outliers.
_TAIL = 0.002
#: How far past the bulk of the values, in its own widths, rare ones may stretch the range.
_FENCE = 1
#: An extreme counts only if this many columns reach it, which hot pixels do not.
WITNESSES = 4

_NOISE_SAMPLE = 1 << 13
#: Covariances need this many pixels for each band.
_PIXELS_PER_BAND = 10
#: A component whose variance is under this many times its noise is dropped.
_LEAST_RATIO = 2
#: The variance of rounding to whole numbers, which is noise that every band has.
_ROUNDING = 1 / 12


def scaled(
    values: np.ndarray,
    valid: np.ndarray | None,
    color: bool,
    value_range: tuple[float, float] | None,
) -> tuple[np.ndarray, list[Step]]:
    """uint8 bands for values with their bands last, and the steps that do the same to others."""
    steps: list[Step] = []

    def take(step: Step) -> np.ndarray:
        steps.append(step)
        return step(values)

    if value_range is not None:
        values = take(partial(_to_bytes, *(np.full(values.shape[-1], end) for end in value_range)))
    elif values.dtype != np.uint8:
        values = take(partial(_to_bytes, *robust_range(values, valid, color)))
    if (
        values.shape[-1] > MOST_PLAIN_BANDS
        and not color
        and (found := signal_components(values, valid))
    ):
        axes, shares = found
        values = take(partial(project, axes))
        values = take(partial(_to_bytes, *robust_range(values, valid, False), shares=shares))
    bands = values.shape[-1]
    if bands % 3:  # A band that never varies, such as opaque alpha, would only take time.
        while bands > 3 and np.ptp(values[..., bands - 1][... if valid is None else valid]) == 0:
            bands -= 1
        values = take(partial(_first_bands, bands))
    return values, steps


def _first_bands(count: int, values: np.ndarray) -> np.ndarray:
    return values[..., :count]


def gain_for(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """What stretches a range over 0..255."""
    with np.errstate(all="ignore"):
        return np.where(high / 2 > low / 2, 127.5 / (high / 2 - low / 2), 0)


def _to_bytes(
    low: np.ndarray, high: np.ndarray, values: np.ndarray, shares: np.ndarray | float = 1
) -> np.ndarray:
    """Each band's range, stretched over its share of 0..255."""
    rows = values.reshape(-1, values.shape[-2] * values.shape[-1])
    half_span = high / 2 - low / 2
    # Single precision is twice as fast, and enough unless the values are wide or extreme.
    narrow = np.can_cast(values.dtype, np.float32) and 1e-30 < half_span.max() < 1e30
    exact = np.float32 if narrow else np.float64
    with np.errstate(all="ignore"):
        gain = shares * gain_for(low, high)
        low, gain = (np.tile(each, values.shape[-2]).astype(exact) for each in (low, gain))
        scaled = np.empty(rows.shape, np.uint8)
        step = max(1, _CHUNK // rows.shape[1])
        for start in range(0, len(rows), step):
            chunk = np.subtract(rows[start : start + step], low, dtype=exact)
            chunk *= gain
            chunk += 0.5
            scaled[start : start + step] = chunk.clip(0, 255, out=chunk)
    return scaled.reshape(values.shape)


def robust_range(
    values: np.ndarray, valid: np.ndarray | None, color: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Each band's least and greatest valid value, but for a few that lie far from the rest."""
    return range_of(*statistics(values, valid), color)


def statistics(values: np.ndarray, valid: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Some valid pixels and the `extremes`, of a NumPy or a CuPy array."""
    flat = values.reshape(-1, values.shape[-1])
    if valid is None:
        sample = flat[:: len(flat) // SAMPLE | 1]
    else:
        places = np.flatnonzero(valid)
        sample = flat.take(places[:: len(places) // SAMPLE | 1], axis=0)
    return sample, extremes(values, valid, sample)


def extremes(values: np.ndarray, valid: np.ndarray | None, sample: np.ndarray) -> np.ndarray:
    """(2, columns, bands): each column's least and greatest value. `sample` has valid pixels."""
    columns = values.reshape(-1, *values.shape[-2:])
    if valid is not None:
        usual = np.median(sample, axis=0).astype(values.dtype)
        columns = np.where(valid.reshape(len(columns), -1, 1), columns, usual)
    return np.stack([columns.min(axis=0), columns.max(axis=0)])


def range_of(sample: np.ndarray, ends: np.ndarray, color: bool) -> tuple[np.ndarray, np.ndarray]:
    """`robust_range`, from the `statistics`."""
    low, high = np.array([_bulk(band) for band in np.sort(sample.T).astype(float)]).T
    lows, highs = np.sort(ends.swapaxes(1, 2)).astype(float)
    rank = min(WITNESSES, ends.shape[1]) - 1
    reach = np.where(high > low, _FENCE * (high - low), np.inf)
    low = lows[:, rank].clip(low - reach, low)
    high = highs[:, -1 - rank].clip(high, high + reach)
    # In an otherwise flat band, the few other values are the picture.
    low, high = np.where(high > low, low, lows[:, 0]), np.where(high > low, high, highs[:, -1])
    if color:  # One range for red, green and blue keeps the hues.
        low[:3], high[:3] = low[:3].min(), high[:3].max()
    return low, high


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


def signal_components(
    pixels: np.ndarray, valid: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray] | None:
    """Axes for uint8 bands, and for each the share of its variance that is not noise.

    This is the minimum noise fraction (Green et al., 1988). Without it, a hundred bands of noise,
    or of one same scene, drown a border that shows in one.

    None if the image is too small to tell, or is all noise.
    """
    flat, usable = pixels.reshape(-1, pixels.shape[-1]), np.ones(pixels.shape[:-1], bool)
    if valid is not None:
        usable[..., :-1] = valid[..., :-1] & valid[..., 1:]
    usable[..., -1] = False
    places = np.flatnonzero(usable)
    places = places[:: len(places) // _NOISE_SAMPLE | 1]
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
