"""The work on one window. `tasks` says how these fit together."""

import itertools
from typing import NamedTuple

import numpy as np

from wavecut.core.image import Raster, Values, blanked, to_pixels
from wavecut.core.labels import as_labels
from wavecut.core.pyramid import Level, full_size, pyramid
from wavecut.core.runs import Runs, runs_of
from wavecut.core.windows import Window, assemble
from wavecut.superpixel import driver
from wavecut.superpixel.driver import Metric, smoothness_at
from wavecut.superpixel.guided import UNGUIDED
from wavecut.superpixel.multiscale import multiscale_superpixels
from wavecut.superpixel.piece_graph import POSITION, ROUGHNESS, SIZE, means_of
from wavecut.superpixel.refinement import Energy, Means, refine_boundaries
from wavecut.superpixel.tiled.plan import Settings

_SQUARE = (1.0, 1.0)
#: Superpixels with a pixel this near a seam are made anew.
_SEAM_REACH = 2
#: The metric is fitted to pairs of pixels this far apart.
_METRIC_REACH = 2


class Patch(NamedTuple):
    """A window of the base."""

    window: Window
    pixels: np.ndarray
    valid: np.ndarray


class Block(NamedTuple):
    """A window of the base with its superpixels, which count from 1."""

    window: Window
    pixels: np.ndarray
    labels: Runs
    numbers: np.ndarray  #: each label's number in the whole image


class Stitched(NamedTuple):
    window: Window
    labels: Runs


class Totals(NamedTuple):
    """Some labels, and their rows for `means_of` within one window."""

    labels: np.ndarray
    rows: np.ndarray


def _raster(pixels: np.ndarray, valid: np.ndarray | None, settings: Settings) -> Raster:
    return Raster(pixels, None if valid is None or valid.all() else valid, settings.color, _SQUARE)


def _levels(raster: Raster, halvings: int) -> list[Level]:
    return list(itertools.islice(pyramid(raster, 0, 1), halvings + 1))


def _valid(level: Level) -> np.ndarray:
    return np.broadcast_to(True, level.grid.shape) if level.mask is None else level.mask


def _padded_raster(image: Values, window: Window, settings: Settings) -> Raster:
    values, valid, missing, *_ = image
    if valid is not None and not settings.masked:
        raise ValueError("a chunk is masked, but the Dask array's meta is not a masked array")
    values = settings.scaling.apply(values, valid, missing)
    pixels, own = to_pixels(values, valid), window & settings.image
    if own != window:
        valid = assemble(window, [(own, np.ones(own.shape, bool) if valid is None else valid)])
        pixels = assemble(window, [(own, pixels)])
    return _raster(pixels, valid, settings)


def _joined(patches: list[Patch], window: Window, settings: Settings) -> Raster:
    pixels = assemble(window, ((patch.window, patch.pixels) for patch in patches))
    return _raster(
        pixels, assemble(window, ((patch.window, patch.valid) for patch in patches)), settings
    )


def band_count(bands: int, dtype: np.dtype, settings: Settings) -> int:
    """That of the tasks' rasters, for an image of this many bands."""
    return to_pixels(settings.scaling.apply(np.zeros((1, 1, bands), dtype), None, None), None).size


def shrink(image: Values, window: Window, settings: Settings) -> Patch:
    level = _levels(_padded_raster(image, window, settings), settings.levels)[-1]
    return Patch(window.shrunk(settings.levels), level.pixels, _valid(level))


def sample(
    patches: list[Patch], window: Window, settings: Settings, halvings: int, most: int
) -> Patch:
    """The fullest rows of a window on the coarsest level, up to `most` pixels."""
    level = _levels(_joined(patches, window, settings), halvings)[-1]
    valid = _valid(level)
    height = min(max(most // level.grid.width, 2 * _METRIC_REACH), len(valid))
    top = int(np.convolve(valid.sum(axis=1), np.ones(height, int), "valid").argmax())
    rows = slice(top, top + height)
    return Patch(Window.of(valid[rows].shape), level.pixels[rows].copy(), valid[rows].copy())


def stacked(samples: list[Patch], settings: Settings) -> Raster:
    """The samples, one below the other, with masked rows between."""
    top, placed = 0, []
    for patch in samples:
        rows = range(top, top + len(patch.pixels))
        placed.append(patch._replace(window=patch.window._replace(rows=rows)))
        top = rows.stop + _METRIC_REACH
    whole = Window.of((top, max(patch.pixels.shape[1] for patch in samples)))
    return _joined(placed, whole, settings)


def fit(samples: list[Patch], settings: Settings, weight: float) -> Metric:
    return Metric.fit(full_size(stacked(samples, settings)), settings.color, weight)


def divide(
    patches: list[Patch], window: Window, settings: Settings, metric: Metric, share: int, first: int
) -> Block:
    """A block's superpixels: its share of the count, or one for each island."""
    raster = _joined(patches, window, settings)
    labels = _valid(full_size(raster))
    if count := max(share, runs_of(labels, 1).pieces().highest):
        labels = multiscale_superpixels(raster, count, 1, metric=metric, even=settings.even)
    numbers = np.r_[0, first : first + count].astype(np.int32)
    return Block(window, raster.pixels, runs_of(labels, count), numbers)


def stitch_seams(
    blocks: list[Block], window: Window, base: Window, settings: Settings, metric: Metric
) -> Block:
    """Divide anew the superpixels along the seams in a window, into as many, with their numbers."""
    numbers = np.concatenate([block.numbers for block in blocks])
    starts = itertools.accumulate((len(block.numbers) for block in blocks), initial=0)
    parts = (
        (block.window, block.labels.relabelled(_shifted(len(block.numbers), start)))
        for block, start in zip(blocks, starts, strict=False)
    )
    labels = assemble(window, parts)
    pixels = assemble(window, ((block.window, block.pixels) for block in blocks))
    loose, features = (
        np.zeros(len(numbers), bool),
        _features(runs_of(labels, len(numbers) - 1), pixels, metric),
    )
    # Between cells of one colour, a seam is one more line of the lattice, and stays.
    least = 0 if settings.even else driver.FLAT**2
    for axis, lines in enumerate((labels, labels.T)):
        span = window[axis]
        for seam in {block.window[axis].start for block in blocks} & set(span[1:]):
            line = seam - span.start
            near = lines[max(line - _SEAM_REACH, 0) : line + _SEAM_REACH]
            differ = np.square(features[near] - features[near[0]]).sum(axis=-1) >= least
            loose[near[:, differ.any(axis=0)]] = True
    for axis, lines in enumerate((labels, labels.T)):
        for end in (0, -1):  # A superpixel that may go on beyond the window stays as it is.
            if window[axis][end] != base[axis][end]:
                loose[lines[end]] = False
    loose[0] = False
    if len(freed := np.flatnonzero(loose)):
        region = loose.take(labels)
        raster = _raster(blanked(pixels, region), region, settings)
        # A lattice, or even seeds, would line up with the seam again.
        anew = multiscale_superpixels(raster, len(freed), 1, metric=metric, guidance=UNGUIDED)
        labels[region] = freed[anew[region] - 1]
    runs, present = as_labels(labels)
    return Block(window, pixels, runs, numbers[np.r_[0, present]])


def _features(labels: Runs, pixels: np.ndarray, metric: Metric) -> np.ndarray:
    means = labels.means(pixels).reshape(-1, len(metric.matrices), 1, 3)
    return (means @ metric.matrices.mT).reshape(len(means), -1)


def _shifted(count: int, start: int) -> np.ndarray:
    """New labels for `0..count - 1`, of which 0 stays 0."""
    return np.r_[0, start + 1 : start + count].astype(np.int32)


def with_totals(block: Block, scale: float) -> tuple[Stitched, Totals]:
    """A pixel of the base spans `scale` superpixel widths."""
    window, pixels, runs, numbers = block
    rows = np.zeros((len(numbers), pixels.shape[-1] - POSITION), np.float32)
    rows[:, :POSITION], rows[:, SIZE] = runs.sums(pixels), runs.sizes()
    corners = runs.boxes()[:, :2] + (window.rows.start, window.columns.start)
    rows[:, POSITION + 1 : ROUGHNESS] = corners * scale * rows[:, SIZE, None]
    return Stitched(window, runs.relabelled(numbers)), Totals(numbers, rows)


def gather_means(parts: list[Totals], highest: int, size: float, width: float) -> Means:
    totals = np.zeros((highest + 1, parts[0].rows.shape[1]), np.float32)
    for labels, rows in parts:
        totals[labels] += rows
    return means_of(totals, size, width, 0.0)


def refine(
    image: Values,
    window: Window,
    tile: Window,
    settings: Settings,
    base: list[Stitched],
    metric: Metric,
    means: Means,
) -> np.ndarray:
    """A tile's labels, refined from the base up to full size in a window around it."""
    raster = _padded_raster(image, window, settings)
    levels = _levels(raster, settings.levels)
    labels = assemble(window.shrunk(settings.levels), base)
    passes = []
    for depth in reversed(range(len(levels) - 1)):
        origin = window.rows.start >> depth, window.columns.start >> depth
        energy = Energy(metric.matrices, means, smoothness_at(depth), driver.FLAT, origin=origin)
        passes.append((levels[depth], energy))
    return refine_boundaries(passes, labels, 1)[tile.within(window)]
