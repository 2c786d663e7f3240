"""Photos, through Pillow, or through imagecodecs where that is faster or keeps more bits."""

import functools
import logging
import math
from pathlib import Path
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import Image, ImageFile

from wavecut.core.checks import check_size
from wavecut.core.description import Description
from wavecut.core.pillow import (
    deep_to_srgb,
    masked,
    needs_conversion,
    orientation_of,
    to_array,
    upright,
    upright_shape,
)
from wavecut.core.windows import Window
from wavecut.io.reader import Reader, Selection, chosen

_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "PPM")
#: In the others, further pictures are previews, depth maps or other views of the main one.
_ANIMATED = ("PNG", "WEBP", "AVIF", "GIF")
_LOSSY = ("JPEG", "MPO", "HEIF", "AVIF")
_END_OF_JPEG, _END_OF_PNG = b"\xff\xd9", b"IEND\xaeB`\x82"
#: Any of these may hold an orientation, even after the pixels.
_PNG_NOTES = b"eXIf", b"exif", b"adobe.xmp"

# libpng warns of every interlaced file, which it decodes rightly.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


@functools.cache
def _load_every_plugin() -> None:
    import pillow_heif

    Image.init()
    pillow_heif.register_heif_opener()


def open_picture(file: BinaryIO) -> ImageFile.ImageFile:
    """As `Image.open`, under our size limit: Pillow's own is global, and refuses 200 megapixels."""
    start = file.read(16)
    Image.preinit()
    for name in _FORMATS:
        if name not in Image.OPEN:
            _load_every_plugin()
        factory, accepts = Image.OPEN.get(name, (None, None))
        if factory and accepts and accepts(start) is True:
            file.seek(0)
            image = factory(file, "")
            check_size(image.size)
            return image
    raise ValueError("it is empty" if not start else "it is not an image of a known format")


def read_photo(path: Path, selection: Selection) -> np.ndarray:
    """Upright, grey or sRGB, and masked where it is wholly transparent."""
    with path.open("rb") as file:
        image = open_picture(file)
        chosen("series", selection.series, 1)
        frames = getattr(image, "n_frames", 1) if image.format in _ANIMATED else 1
        if frame := chosen("time", selection.time, frames):
            image.seek(frame)
        if image.format == "PNG" and image.mode.startswith("RGB") and ";16" in str(image.tile):
            return upright(
                _read_deep_png(path, image.info.get("icc_profile")), orientation_of(image)
            )
        if image.format == "PPM" and (values := _read_deep_pnm(file, image)) is not None:
            return values
        if (values := decoded_directly(file, image)) is not None:
            return values
        return to_array(image)


def decoded_directly(file: BinaryIO, image: ImageFile.ImageFile) -> np.ndarray | None:
    """`to_array` of a plain JPEG or PNG in half the time, since imagecodecs writes into the array.

    None for any other picture, and for a file that may be cut short, which only Pillow would notice.
    """
    if image.mode not in ("L", "I;16", "RGB") or image.format not in ("JPEG", "MPO", "PNG"):
        return None
    file.seek(0)
    data, profile = file.read(), image.info.get("icc_profile")
    if image.format == "PNG":
        is_plain = image.tile[0].args in ("L", "I;16B", "RGB") and not image.has_transparency_data
        is_plain &= image.get_format_mimetype() == "image/png"  # An animation's is another.
        if is_plain and data.endswith(_END_OF_PNG) and not any(each in data for each in _PNG_NOTES):
            return _in_srgb(imagecodecs.png_decode(data), profile)
    elif data.endswith(_END_OF_JPEG):
        return upright(_in_srgb(imagecodecs.jpeg8_decode(data), profile), orientation_of(image))
    return None


def _in_srgb(values: np.ndarray, profile: bytes | None) -> np.ndarray:
    converts = values.ndim == 3 and needs_conversion(profile, values.dtype, lambda: values)
    return deep_to_srgb(values, profile) if converts else values


def _read_deep_pnm(file: BinaryIO, image: ImageFile.ImageFile) -> np.ndarray | None:
    """Pillow stretches binary values of over 8 bits to another range. None for any others."""
    codec, _, offset, arguments = image.tile[0]
    if codec != "ppm" or not isinstance(arguments, tuple) or arguments[-1] <= 255:
        return None
    shape = (image.height, image.width, *[3] * (image.mode == "RGB"))
    file.seek(offset)
    if len(data := file.read()) < 2 * math.prod(shape):
        raise ValueError("it is cut short")
    return np.ndarray(shape, ">u2", data).astype(np.uint16)


def _read_deep_png(path: Path, profile: bytes | None) -> np.ndarray:
    """Pillow keeps only the high byte, which leaves 12-bit data with 16 levels."""
    values, hidden = imagecodecs.png_decode(path.read_bytes()), None
    if values.shape[-1] in (2, 4):
        hidden = values[..., -1] == 0
        values = values[..., :3] if values.shape[-1] == 4 else values[..., 0]
    return masked(_in_srgb(values, profile), hidden)


class PhotoReader(Reader):
    """`read_photo` does all the decoding, so the values are final."""

    bands, dtype = 1, np.dtype(np.uint8)

    def __init__(self, path: Path, selection: Selection) -> None:
        self._path, self._selection = path, selection
        with path.open("rb") as file:
            image = open_picture(file)
            shape = upright_shape(image.size[::-1], orientation_of(image))
            # Pillow turns a TIFF by itself.
            shape = image.size[::-1] if image.format == "TIFF" else shape
        self.bands = 1 if Image.getmodebase(image.mode) == "L" and image.mode != "P" else 3
        self.lossy = image.format in _LOSSY
        self.description = Description(shape, ("y", "x"), paths=(path,), format=image.format or "")

    def read(self, window: Window | None = None) -> np.ndarray:
        values = read_photo(self._path, self._selection)
        return values.reshape(*values.shape[:2], -1)
