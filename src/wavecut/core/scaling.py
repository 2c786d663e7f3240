"""Bringing values of any type and number of bands to 8 bits, by steps fitted to a sample of them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from wavecut.core.curves import Curve, fit_curve, stretch_each
from wavecut.core.jit import read_only
from wavecut.core.missing import Imputer

#: Values are scaled this many at a time, which keeps the temporaries in cache.
_CHUNK = 1 << 17
#: Up to here, looking at all of an image's values is quicker than sampling them.
FEW_VALUES = 50_000
#: About this many pairs of pixels are sampled, and this many extremes kept at each end of a band.
SAMPLE = 1 << 13
EXTREMES = 256
#: More bands than this are replaced by their `signal_components`.
MOST_PLAIN_BANDS = 16
#: Covariances need this many pixels for each band.
_PIXELS_PER_BAND = 10
#: A component whose variance is under this many times its noise is dropped.
_LEAST_RATIO = 2
#: The variance of rounding to whole numbers, which is noise that every band has.
_ROUNDING = 1 / 12


class Sample(NamedTuple):
    """What scaling needs to know of an image."""

    pairs: np.ndarray  #: (N, 2, bands): valid pixels, each with the next one
    missing: np.ndarray  #: the same shape: which of those values are missing
    extremes: np.ndarray  #: (M, bands): the least and greatest values of columns
    has_holes: bool = False  #: whether any value is missing, even if none of these is


def sample_of(
    values: np.ndarray,
    valid: np.ndarray | None,
    missing: np.ndarray | None = None,
    most: int = SAMPLE,
    to_host: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> Sample:
    """Of a NumPy array, or of a CuPy array with `to_host`."""
    flat, columns = values.reshape(-1, values.shape[-1]), values.reshape(-1, *values.shape[-2:])
    kept = None if valid is None else np.flatnonzero(valid)

    def picked(array: np.ndarray) -> np.ndarray:
        rows = array.reshape(flat.shape)
        return to_host(_with_next(rows, most) if kept is None else rows[_with_next(kept, most)])

    pairs, hidden = picked(values), None if valid is None else ~valid[..., None]
    absent = np.zeros(pairs.shape, bool) if missing is None else picked(missing)
    if missing is not None:
        hidden = missing if hidden is None else missing | hidden
    if hidden is not None:  # A value that is there stands in for those that are not.
        usual = flat[int(np.argmin(hidden))] if missing is None else _first_present(flat, hidden)
        columns = np.where(hidden.reshape(len(columns), columns.shape[1], -1), usual, columns)
        pairs = np.where(absent, to_host(usual), pairs)
    ends = to_host(np.concatenate([columns.min(axis=0), columns.max(axis=0)]))
    return Sample(pairs, absent, ends, missing is not None)


def joined_samples(samples: Sequence[Sample], areas: np.ndarray) -> Sample:
    """That of an image, from those of its parts, which have these numbers of valid pixels."""
    counts = np.array([len(each.pairs) for each in samples])
    covered = (areas / counts).repeat(counts).cumsum()
    picks = covered.searchsorted((np.arange(SAMPLE) + 0.5) / SAMPLE * covered[-1])
    pairs, missing, extremes = (
        np.concatenate([each[field] for each in samples]) for field in range(3)
    )
    return Sample(
        pairs[picks], missing[picks], outermost(extremes), any(each.has_holes for each in samples)
    )


def _with_next(items: np.ndarray, most: int) -> np.ndarray:
    """Evenly spaced items, each with the next. An odd stride seldom follows a pattern's period."""
    stride = len(items) // most | 1
    return np.stack([items[: max(len(items) - 1, 1) : stride], items[len(items) > 1 :: stride]], 1)


def _first_present(flat: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """In each band; 0 in one that is all missing."""
    hidden, bands = hidden.reshape(flat.shape), np.arange(flat.shape[1])
    firsts = hidden.argmin(axis=0)
    return np.where(hidden[firsts, bands], np.zeros_like(flat[0]), flat[firsts, bands])


def outermost(values: np.ndarray) -> np.ndarray:
    """The `EXTREMES` least and greatest in each column."""
    if len(values) <= 2 * EXTREMES:
        return values
    ascending = np.sort(values.T).T
    return np.concatenate([ascending[:EXTREMES], ascending[-EXTREMES:]])


class Scaling(NamedTuple):
    """The steps from an image's values to 8-bit bands, which every window of it takes alike."""

    curves: list[Curve] | None = None  #: one for each band; None for bytes that stay as they are
    imputer: Imputer | None = None
    components: tuple[np.ndarray, list[Curve]] | None = None  #: their axes, and their curves
    bands: int | None = None  #: how many are kept

    @classmethod
    def fit(cls, sample: Sample | None, color: bool, ranges: np.ndarray | None) -> Self:
        """`ranges` are each band's black and white. The `sample` may be None unless `needs_sample`."""
        curves = None if ranges is None else [Curve.line(*ends) for ends in ranges]
        if sample is None:
            return cls(curves)
        if curves is None and sample.pairs.dtype != np.uint8:
            curves = curves_for(sample, color)
        bands, imputer = sample.pairs.shape[-1], None
        if sample.has_holes or bands > MOST_PLAIN_BANDS:
            pairs = to_bytes(curves, sample.pairs)
            if sample.has_holes:
                pixels, missing = pairs.reshape(-1, bands), sample.missing.reshape(-1, bands)
                imputer = Imputer.fit(pixels, missing)
                pairs = imputer.predict(pixels, missing).reshape(pairs.shape)
            if bands > MOST_PLAIN_BANDS and not color and (found := signal_components(pairs)):
                return cls(curves, imputer, found)
        if has_odd_bands(bands):
            spans = np.ptp(to_bytes(curves, sample.extremes[None])[0], axis=0)
            bands = max(len(np.trim_zeros(spans, "b")), 3)
        return cls(curves, imputer, None, bands)

    def apply(
        self, values: np.ndarray, valid: np.ndarray | None, missing: np.ndarray | None
    ) -> np.ndarray:
        """uint8 bands for values with their bands last."""
        values = to_bytes(self.curves, values)
        if self.imputer and missing is not None:
            values = self.imputer.fill(values, valid, missing)
        if self.components:
            values = to_bytes(self.components[1], project(self.components[0], values))
        return values[..., : self.bands]


def needs_sample(dtype: np.dtype, bands: int, ranges: np.ndarray | None) -> bool:
    """Whether values of this type, if none is missing, are scaled by what they are."""
    return bands > MOST_PLAIN_BANDS or (dtype != np.uint8 and ranges is None)


def has_odd_bands(bands: int) -> bool:
    """Whether dropping a last band that never varies, such as opaque alpha, would save time."""
    return bands > 3 and bands % 3 > 0


def each_to_bytes(images: np.ndarray) -> np.ndarray:
    """Each of some whole images through a curve of its own, which its bands share."""
    is_done = np.zeros(len(images), bool)
    if images[0].size > FEW_VALUES:
        scaled = np.empty(images.shape, np.uint8)
    else:
        is_planar = images.strides[-1] > images.strides[-2]  # As PyTorch has them.
        axes = (0, -1, *range(1, images.ndim - 1)) if is_planar else range(images.ndim)
        exact = np.float32 if np.can_cast(images.dtype, np.float32) else np.float64
        values = read_only(images.transpose(axes).astype(exact, copy=False))
        scaled = np.empty(values.shape, np.uint8)
        step = 1 if is_planar else images.shape[-1]
        stretch_each(
            values.reshape(len(values), -1), step, scaled.reshape(len(values), -1), is_done
        )
        scaled = scaled.transpose(0, *range(2, images.ndim), 1) if is_planar else scaled
    for n in np.flatnonzero(~is_done):
        scaled[n] = to_bytes(curves_for(sample_of(images[n], None), True), images[n])
    return scaled


def curves_for(sample: Sample, color: bool) -> list[Curve]:
    """One for each band. Red, green and blue share theirs, which keeps the hues."""
    bands = sample.pairs.shape[-1]
    shared = min(bands, 3) if color else 1
    curves: list[Curve] = []
    for group in [slice(shared), *(slice(band, band + 1) for band in range(shared, bands))]:
        width = len(range(bands)[group])
        stride = len(sample.pairs) * width // SAMPLE or 1
        pairs, missing = (
            each[::stride, :, group].swapaxes(1, 2).reshape(-1, 2) for each in sample[:2]
        )
        if sample.has_holes:
            whole = ~(missing[:, 0] | missing[:, 1])
            pairs = pairs[whole] if whole.any() else pairs[:1]
        curve = fit_curve(pairs, sample.extremes[:, group].ravel())
        curves += [curve] * width
    return curves


def gain_for(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """What stretches a range over 0..255."""
    with np.errstate(all="ignore"):
        return np.where(high / 2 > low / 2, 127.5 / (high / 2 - low / 2), 0)


def to_bytes(curves: Sequence[Curve] | None, values: np.ndarray) -> np.ndarray:
    """Each band through its curve."""
    if curves is None:
        return values
    if (
        len(curves) > 1 and values.strides[-1] > values.strides[-2]
    ):  # Planes are quicker one by one.
        scaled = np.empty(values.shape, np.uint8)
        for band, curve in enumerate(curves):
            scaled[..., band] = to_bytes([curve], values[..., band, None])[..., 0]
        return scaled
    with np.errstate(all="ignore"):  # Masked pixels may hold anything.
        scaled = _stretched(curves, values)
        for band, curve in enumerate(curves):
            if len(curve.values) > 2:
                _bend(curve, values[..., band], scaled[..., band])
    return scaled


def _stretched(curves: Sequence[Curve], values: np.ndarray) -> np.ndarray:
    """Along the line between each curve's ends, unless all are bent."""
    rows = values.reshape(-1, values.shape[-2] * values.shape[-1])
    scaled = np.empty(rows.shape, np.uint8)
    low, high, top = np.array([(*each.values[[0, -1]], each.levels[-1]) for each in curves]).T
    # Single precision is twice as fast, and enough unless the values are wide or extreme.
    narrow = np.can_cast(values.dtype, np.float32) and 1e-30 < (high / 2 - low / 2).max() < 1e30
    exact = np.float32 if narrow else np.float64
    low, gain = (
        np.tile(each, values.shape[-2]).astype(exact)
        for each in (low, top / 255 * gain_for(low, high))
    )
    step = max(1, _CHUNK // rows.shape[1])
    for start in range(0, len(rows) if any(len(each.values) == 2 for each in curves) else 0, step):
        chunk = np.subtract(rows[start : start + step], low, dtype=exact)
        chunk *= gain
        chunk += 0.5
        scaled[start : start + step] = chunk.clip(0, 255, out=chunk)
    return scaled.reshape(values.shape)


def _bend(curve: Curve, band: np.ndarray, out: np.ndarray) -> None:
    table = None
    if band.dtype == np.uint16 and band.size > 2**16:
        table = np.interp(np.arange(2**16), curve.values, curve.levels + 0.5).astype(np.uint8)
    step = max(1, _CHUNK // band[0].size)
    for rows in (slice(start, start + step) for start in range(0, len(band), step)):
        if table is None:
            out[rows] = np.interp(band[rows], curve.values, curve.levels + 0.5)
        else:
            out[rows] = table.take(band[rows])


def signal_components(pairs: np.ndarray) -> tuple[np.ndarray, list[Curve]] | None:
    """Axes for 8-bit bands, and curves that weigh each by the share of its variance that is not noise.

    This is the minimum noise fraction (Green et al., 1988). Without it, a hundred bands of noise,
    or of one same scene, drown a border that shows in one. It is None if the image is too small to
    tell, or is all noise.
    """
    if len(pairs) < _PIXELS_PER_BAND * pairs.shape[-1]:
        return None
    sample = pairs[:, 0].astype(float)
    steps = pairs[:, 1] - sample
    noise = steps.T @ steps / (2 * len(steps)) + _ROUNDING * np.eye(pairs.shape[-1])
    whiten = np.linalg.inv(np.linalg.cholesky(noise))
    ratios, directions = np.linalg.eigh(whiten @ np.cov(sample.T) @ whiten.T)
    kept = np.flatnonzero(ratios > _LEAST_RATIO)[::-1]
    if not kept.size:
        return None
    axes = (whiten.T @ directions[:, kept]).astype(np.float32)
    projected = project(axes, pairs)
    curves = curves_for(Sample(projected, np.zeros(projected.shape, bool), projected[:, 1]), False)
    weighted = zip(curves, 1 - 1 / ratios[kept], strict=True)
    return axes, [curve._replace(levels=share * curve.levels) for curve, share in weighted]


def project(axes: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """The components of uint8 bands along the axes from `signal_components`."""
    flat = pixels.reshape(-1, pixels.shape[-1])
    parts = np.array_split(flat, 1 + flat.size // (2 * _CHUNK))
    return np.concatenate([part.astype(np.float32) @ axes for part in parts]).reshape(
        *pixels.shape[:-1], -1
    )
