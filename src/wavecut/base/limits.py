"""The largest input that wavecut takes."""

import math

#: Above a 200-megapixel phone photo.
MOST_PIXELS = 2**28
MOST_VALUES = 2**32
#: Above a whole slide at 40x.
MOST_TILED_PIXELS = 2**36
MOST_TILED_SUPERPIXELS = 2**25
#: No camera has more channels than this, and hardly an image is as narrow.
FEW = 4
#: An axis longer than this is more likely space than bands, if another is far shorter.
MANY = 16


def fits(shape: tuple[int, ...], bands: int = 1) -> bool:
    """Whether an image of this spatial shape may be held in memory."""
    return math.prod(shape) <= min(MOST_PIXELS, MOST_VALUES / max(bands, 1))


def check_size(shape: tuple[int, ...], bands: int = 1) -> None:
    """Refuse an image of this spatial shape before any memory is spent on it."""
    if not fits(shape, bands):
        raise ValueError(
            f"the image has {math.prod(shape):,} pixels in {bands} band(s), and the limit is "
            f"{MOST_PIXELS:,} pixels and {MOST_VALUES:,} values: scale it down or crop it, or "
            "make superpixels by tiles from a TIFF, a Zarr store or a Dask array"
        )
