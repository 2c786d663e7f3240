"""`multiscale_superpixels`, stage by stage on the device."""

import numpy as np

from wavecut.base.grid import grid_of
from wavecut.base.runs import Runs
from wavecut.gpu.marching import NARROW_BUCKET, WIDE_BUCKET, march
from wavecut.gpu.merging import merge
from wavecut.gpu.metric import fit_metrics
from wavecut.gpu.pyramid import Stack, pyramid
from wavecut.gpu.runtime import cupy
from wavecut.gpu.settling import Appeal, palettes_of, settled
from wavecut.partition.growing import starts_for
from wavecut.partition.mending import mended
from wavecut.partition.multiscale import fewest_pixels, narrowed, smoothness_at
from wavecut.partition.palette import means_of

_SQUARE = (1.0, 1.0)


def multiscale_superpixels(
    full: Stack, count: int, seeds: np.ndarray | None, weight: float, color: bool
) -> np.ndarray:
    """(images, height, width) labels. Without a mask, the host never waits for the device."""
    area = full.area
    levels = pyramid(full, fewest_pixels(area, count, 2), seeds)
    coarsest, weight = levels[-1], narrowed(weight, area / count, 2)
    metrics, grid = fit_metrics(coarsest, color, weight), grid_of(coarsest.shape)
    if seeds is None:
        mask = cupy.asnumpy(coarsest.valid) if full.valid.size else None
        starts, bucket = starts_for(grid, mask, _SQUARE, count), WIDE_BUCKET
    else:
        starts, bucket = grid.locate(seeds >> len(levels) - 1), NARROW_BUCKET
    labels = merge(levels, march(coarsest, metrics, starts, bucket), count, float(min(weight, 1)))
    palettes = palettes_of(coarsest, labels, count)
    pins = cupy.empty((0, 2), np.int64) if seeds is None else cupy.asarray(seeds, order="C")
    for depth, level in reversed(list(enumerate(levels))):
        labels = settled(
            level, labels, Appeal(metrics, palettes, smoothness_at(depth), pins, depth)
        )
    if not full.valid.size or len(levels) == 1:
        return labels
    means = means_of(cupy.asnumpy(palettes[0]), cupy.asnumpy(metrics[0]))
    pieces = mended(_runs_of(labels[0], count), means, _SQUARE, seeds)
    return labels if pieces is None else _paint(pieces)[None]


def _runs_of(labels: np.ndarray, highest: int) -> Runs:
    """Runs are few, so the host can mend what a mask has cut."""
    starts = cupy.ones(labels.shape, bool)
    starts[:, 1:] = labels[:, 1:] != labels[:, :-1]
    places = cupy.flatnonzero(starts)
    bounds = np.append(cupy.asnumpy(places), labels.size).astype(np.uint32)
    rows = bounds.searchsorted(np.arange(len(labels) + 1) * labels.shape[1]).astype(np.uint32)
    return Runs(labels.shape, bounds, rows, cupy.asnumpy(labels.ravel()[places]), highest)


def _paint(runs: Runs) -> np.ndarray:
    changes = cupy.zeros(int(runs.bounds[-1]), np.int32)
    places, steps = runs.bounds[:-1].astype(np.int64), np.diff(runs.labels, prepend=np.int32(0))
    changes[cupy.asarray(places)] = cupy.asarray(steps)
    return changes.cumsum(dtype=np.int32).reshape(runs.shape)
