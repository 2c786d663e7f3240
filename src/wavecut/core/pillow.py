"""From a Pillow image to an upright sRGB or grey array."""

import functools
import io
import struct
from collections.abc import Callable
from typing import TypeVar

import numpy as np
from PIL import ExifTags, Image, ImageCms

#: For each EXIF orientation: whether to swap the axes, then the steps down and across.
_TURNS = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}
#: 16-bit colour that stays below this is sensor data of up to 14 bits, which no profile describes.
_SENSOR_RANGE = 2**14
_DEEP_GREYS = ("I", "F", "I;16", "I;16L", "I;16B", "I;16N")

Length = TypeVar("Length", int, float)


def to_array(image: Image.Image) -> np.ndarray:
    """The pixels as a viewer shows them, masked where they are wholly transparent."""
    image.load()
    orientation, profile = orientation_of(image), image.info.get("icc_profile")
    hidden = None
    if image.mode in _DEEP_GREYS:
        values = np.asarray(image)
        if "transparency" in image.info:
            hidden = values == image.info["transparency"]
    else:
        mode = "CMYK" if image.mode == "CMYK" else "L" if image.mode in ("1", "L", "LA") else "RGB"
        if image.has_transparency_data:
            image = image.convert("RGBA")
            hidden = np.asarray(image.getchannel("A")) == 0
        values = np.asarray(to_srgb(image if image.mode == mode else image.convert(mode), profile))
    return upright(masked(values, hidden), orientation)


def orientation_of(image: Image.Image) -> int:
    """The EXIF orientation; 1 is upright, and is how viewers take EXIF that is damaged."""
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, TypeError, ValueError, struct.error):
        return 1


def upright(values: np.ndarray, orientation: int) -> np.ndarray:
    """Undo an EXIF orientation on the first two axes."""
    swap, down, across = _TURNS.get(orientation, (False, 1, 1))
    return (values.swapaxes(0, 1) if swap else values)[::down, ::across]


def upright_shape(lengths: tuple[Length, ...], orientation: int) -> tuple[Length, ...]:
    """A height and a width, as they are after `upright`."""
    return lengths[::-1] if _TURNS.get(orientation, (False,))[0] else lengths


def masked(values: np.ndarray, hidden: np.ndarray | np.bool | None) -> np.ndarray:
    """`values` themselves, unless any is `hidden`. That may have a flag for all bands of a pixel."""
    if hidden is None or not hidden.any():
        return values
    if hidden.shape != values.shape:
        flags = hidden.reshape(hidden.shape + (1,) * (values.ndim - hidden.ndim))
        hidden = flags.repeat(values.shape[-1], axis=-1)
    return np.ma.MaskedArray(values, hidden)


def to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """An RGB or CMYK image in sRGB; a grey one as it is."""
    if image.mode == "L":
        return image
    transform = _transform(profile, image.mode) if profile else None
    if transform is not None:
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


def needs_conversion(
    profile: bytes | None, dtype: np.dtype, sample: Callable[[], np.ndarray]
) -> bool:
    """Whether RGB of this type is for `deep_to_srgb`. Of 16 bits, a `sample` is looked at."""
    if not profile or dtype not in (np.uint8, np.uint16) or _transform(profile, "RGB") is None:
        return False
    return dtype == np.uint8 or sample().max() >= _SENSOR_RANGE


def deep_to_srgb(values: np.ndarray, profile: bytes | None) -> np.ndarray:
    """8-bit sRGB from an image in 8- or 16-bit RGB."""
    high_bytes = values if values.itemsize == 1 else (values >> 8).astype(np.uint8)
    return np.asarray(to_srgb(Image.fromarray(high_bytes), profile))


@functools.lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for sRGB itself, and for a profile that is broken or of another mode, as in browsers."""
    try:
        source = ImageCms.getOpenProfile(io.BytesIO(profile))
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    if mode == "RGB":
        chart = (np.indices((6, 6, 6), np.uint8).T * 51).reshape(1, -1, 3)
        moved = np.asarray(transform.apply(Image.fromarray(chart))).astype(int) - chart
        if np.abs(moved).max() <= 2:
            return None
    return transform
