"""Seeds that are denser where an image holds more information (FMS, section 2.4)."""

import itertools

import numpy as np

from wavecut.partition.seeding import cover_islands, grid_seeds, strip_seeds

Box = tuple[slice, ...]


def entropy_seeds(
    lightness: np.ndarray, valid: np.ndarray | None, spacing: tuple[float, ...], count: int
) -> np.ndarray:
    """As `spread_seeds`, but denser where uint8 `lightness` varies.

    Quadrants share the seeds by their entropy, and one that stands a deviation above the mean
    shares its own among its quadrants.
    """
    whole = tuple(slice(0, length) for length in lightness.shape)
    parts = _share_out(lightness, valid, whole, count, depth=2)
    seeds = np.concatenate(
        [
            (
                grid_seeds(lightness[box].shape, spacing, share)
                if valid is None
                else strip_seeds(valid[box], spacing, share)
            )
            + [side.start for side in box]
            for box, share in parts
            if share
        ]
    )
    return seeds if valid is None else cover_islands(seeds, valid)


def _share_out(
    lightness: np.ndarray, valid: np.ndarray | None, box: Box, count: int, depth: int
) -> list[tuple[Box, int]]:
    middles = [(side.start + side.stop) // 2 for side in box]
    halves = [
        (slice(side.start, mid), slice(mid, side.stop))
        for side, mid in zip(box, middles, strict=True)
    ]
    boxes = list(itertools.product(*halves))
    histograms = np.array(
        [
            np.bincount(
                lightness[part].ravel() if valid is None else lightness[part][valid[part]],
                minlength=256,
            )
            for part in boxes
        ]
    )
    room = histograms.sum(axis=1)
    shares = histograms / np.maximum(room, 1)[:, None]
    entropy = -(shares * np.log2(np.maximum(shares, 1e-300))).sum(axis=1)
    if not entropy.any():
        return [(box, count)]
    # A quadrant that is partly masked counts for its valid part.
    counts = _apportion(entropy * room, room, count)
    busy = entropy > entropy[room > 0].mean() + entropy[room > 0].std()
    parts: list[tuple[Box, int]] = []
    for part, share, is_busy in zip(boxes, counts.tolist(), busy, strict=True):
        parts += (
            _share_out(lightness, valid, part, share, depth - 1)
            if is_busy and depth > 1
            else [(part, share)]
        )
    return parts


def _apportion(weights: np.ndarray, room: np.ndarray, count: int) -> np.ndarray:
    """Whole shares of `count` in proportion to `weights`; what does not fit goes where there is room."""
    counts = np.zeros_like(room)
    while left := count - counts.sum():
        claims = np.cumsum((weights + 1e-9) * (counts < room))
        counts = np.minimum(
            counts + np.diff(np.rint(claims / claims[-1] * left), prepend=0).astype(int), room
        )
    return counts
