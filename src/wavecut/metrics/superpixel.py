"""The scores of superpixels (FMS, section 3.1)."""

import math
from typing import Any

import numpy as np

from wavecut.core.borders import contours, near
from wavecut.core.image import as_values
from wavecut.core.jit import at, kernel, read_only
from wavecut.core.labels import aligned, as_labels, contingency_table
from wavecut.core.runs import Runs

#: A contour pixel is found if another lies within this many pixels.
TOLERANCE = 2
_BLOCK = 128


def superpixel_scores(labels: Any, truths: Any) -> dict[str, float]:
    """One image's scores, each the mean over its truths.

    Returns
    -------
    scores : dict
        `count`; `specks`, the share of segments under a tenth of the mean size; `asa`, achievable
        segmentation accuracy; `ue`, undersegmentation error (Neubert and Protzel); `br`, `bp` and
        `bf`, boundary recall, precision and F within 2 pixels; `compactness`; and `density`, the
        share of pixels on a contour. Contours lie on both sides of a border.
    """
    array, truths = aligned(labels, truths)
    segments = as_labels(array).runs
    drawn, sizes = contours(array, TOLERANCE), segments.sizes()
    near_drawn = near(drawn, TOLERANCE)
    rows = []
    for truth in truths:
        table, true = contingency_table(segments, truth), contours(truth, TOLERANCE)
        recall, precision = _share(near_drawn, true), _share(near(true, TOLERANCE), drawn)
        largest = np.zeros(table.rows, table.counts.dtype)
        np.maximum.at(largest, table.pairs[:, 0], table.counts)
        leak = np.minimum(table.counts, sizes[table.pairs[:, 0]] - table.counts).sum()
        f = 2 * recall * precision / max(recall + precision, 1e-12)
        rows.append((largest.sum() / array.size, leak / array.size, recall, precision, f))
    present = sizes[sizes > 0]
    return {
        "count": float(present.size),
        "specks": float(np.mean(present < present.mean() / 10)),
        **dict(zip(("asa", "ue", "br", "bp", "bf"), np.mean(rows, axis=0).tolist(), strict=True)),
        "compactness": _compactness(segments),
        "density": np.count_nonzero(drawn) / array.size,
    }


def _share(found: np.ndarray, wanted: np.ndarray) -> float:
    hits, total = _count(found.ravel().view(np.uint8), wanted.ravel().view(np.uint8))
    return hits / total if total else 1.0


@kernel
def _count(found: np.ndarray, wanted: np.ndarray) -> tuple[int, int]:
    """Counts of up to 255 fit in bytes, of which a vector holds the most."""
    hits = total = 0
    for start in range(0, wanted.size, _BLOCK):
        some_hits = some = np.uint8(0)
        for index in range(min(_BLOCK, wanted.size - start)):
            some_hits = np.uint8(some_hits + (found[at(start + index)] & wanted[at(start + index)]))
            some = np.uint8(some + wanted[at(start + index)])
        hits, total = hits + int(some_hits), total + int(some)
    return hits, total


def compactness(labels: Any) -> float:
    """The area-weighted `4 pi A / P ** 2` (Eq. 16), with the image's frame as part of `P`.

    In a volume it is `36 pi V ** 2 / A ** 3`.
    """
    return _compactness(as_labels(labels).runs)


def _compactness(segments: Runs) -> float:
    ndim, sizes = len(segments.shape), segments.sizes().astype(float)
    sides = np.maximum(segments.perimeters(), 1).astype(float)
    roundness = (4 if ndim == 2 else 36) * math.pi * sizes ** (ndim - 1) / sides**ndim
    return float(roundness @ sizes / sizes.sum())


def explained_variation(labels: Any, image: Any, *, channel_axis: int | None = -1) -> float:
    """The share of the variance of the image's valid pixels that the segments' means keep."""
    values, valid = checked = as_values(image, channel_axis)
    segments = as_labels(labels, checked.shape).runs
    if valid is not None:
        values, segments = values[valid][None], as_labels(segments.paint()[valid][None]).runs
    sizes, means = segments.sizes(), segments.means(values)
    mean = sizes @ means / sizes.sum()
    kept = sizes @ ((means - mean) ** 2).sum(axis=1)
    total = _scatter(read_only(values).reshape(-1, len(mean)), mean)
    return float(kept / total) if total else 1.0


def _scatter(values: np.ndarray, mean: np.ndarray) -> float:
    """The sum of squared deviations; bytes have an exact shortcut through their squares."""
    if values.dtype == np.uint8:
        return float(
            np.square(values, dtype=np.uint16).sum(dtype=np.uint64) - len(values) * mean @ mean
        )
    parts = np.array_split(values, 1 + values.size // 100_000)
    return float(sum(np.square(part - mean).sum() for part in parts))
