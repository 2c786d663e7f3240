"""The largest input that wavecut takes."""

import math

#: Above a 200-megapixel phone photo.
MOST_PIXELS = 2**28
MOST_VALUES = 2**32


def check_size(shape: tuple[int, ...], bands: int = 1) -> None:
    """Refuse an image of this spatial shape before any memory is spent on it."""
    pixels = math.prod(shape)
    if pixels > MOST_PIXELS or pixels * bands > MOST_VALUES:
        raise ValueError(
            f"the image has {pixels:,} pixels in {bands} band(s), and the limit is "
            f"{MOST_PIXELS:,} pixels and {MOST_VALUES:,} values: scale it down or crop it"
        )
