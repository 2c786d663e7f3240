"""What the page is shown of a photo: any window's picture and parts, and its thumbnail."""

import functools
import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

import wavecut
from wavecut.app.batch.settings import Settings
from wavecut.app.review.state import Encoded, encode
from wavecut.core.description import description_of
from wavecut.core.image import as_values
from wavecut.core.runs import runs_of
from wavecut.io.drawing import displayable

Window = tuple[slice, slice]

#: The finest parts of a view. The page's slider counts down from this.
_SUPERPIXELS = 1024
_LEAST_MEAN_SIZE = 9
#: The longer sides of a picture, which fills a large screen, and of a thumbnail.
_LONGEST, _LONGEST_THUMBNAIL = 2400, 400
#: Up to this size a window's pixels can be told apart, so they are sent without loss.
_MOST_LOSSLESS_PIXELS = 2**20


class Picture(NamedTuple):
    data: bytes
    mimetype: str


class View:
    """A photo as its batch saw it: under its mask, and in its range of values."""

    def __init__(self, image: np.ndarray, mask: np.ndarray | None, settings: Settings) -> None:
        self.image, self._range = image, settings.value_range
        self._color = description_of(image).color if settings.color is None else settings.color
        valid = as_values(image, image.ndim - 1, mask).valid
        self._valid = np.ones(image.shape[:2], bool) if valid is None else valid

    @functools.cached_property
    def _rgb(self) -> np.ndarray:
        return displayable(as_values(self.image, self.image.ndim - 1), self._range)

    def valid(self) -> Encoded:
        """1 where an item may lie."""
        return encode(self._valid.view(np.uint8))

    def window(self, top: int, left: int, bottom: int, right: int) -> Window:
        height, width = self._valid.shape
        if not (top < bottom <= height and left < right <= width):
            raise ValueError("the window does not lie in the photo")
        return slice(top, bottom), slice(left, right)

    def picture(self, window: Window) -> Picture:
        picture = Image.fromarray(self._rgb[window])
        if picture.width * picture.height <= _MOST_LOSSLESS_PIXELS:
            return _encoded(picture, "png")
        picture.thumbnail((_LONGEST, _LONGEST), Image.Resampling.BOX)
        return _encoded(picture, "jpeg")

    def parts(self, window: Window) -> dict[str, object]:
        """The window's superpixels, 0 in the rest of the photo, and the order in which they merge."""
        valid, leaves = self._valid[window], np.zeros(self._valid.shape, np.int32)
        if not valid.any():
            return {"leaves": encode(leaves), "merges": []}
        islands = runs_of(valid, 1).pieces().highest
        tree = wavecut.hierarchy(
            self.image[window],
            n_segments=max(min(_SUPERPIXELS, int(valid.sum()) // _LEAST_MEAN_SIZE), islands),
            mask=valid,
            channel_axis=self.image.ndim - 1,
            color=self._color,
            value_range=self._range,
        )
        leaves[window] = tree.labels
        return {"leaves": encode(leaves), "merges": tree.merges.tolist()}


def thumbnail(overlay: Path, labels: np.ndarray | None) -> Picture:
    """The overlay's own borders fade at this size, so they are drawn again, on a dimmed background."""
    with Image.open(overlay) as picture:
        picture.thumbnail((_LONGEST_THUMBNAIL, _LONGEST_THUMBNAIL))
        rgb = np.array(picture)
    if labels is not None:
        sizes = zip(labels.shape, rgb.shape, strict=False)
        small = labels[np.ix_(*(np.arange(shown) * whole // shown for whole, shown in sizes))]
        rgb[small == 0] //= 2
        rgb = wavecut.overlay(rgb, small, channel_axis=-1)
    return _encoded(Image.fromarray(rgb), "jpeg")


def _encoded(picture: Image.Image, kind: str) -> Picture:
    picture.save(file := io.BytesIO(), kind, quality=92, compress_level=1)
    return Picture(file.getvalue(), f"image/{kind}")
