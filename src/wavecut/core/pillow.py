"""From a Pillow image to an upright sRGB or grey array."""

import functools
import io
import struct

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
_DEEP_GREYS = ("I", "F", "I;16", "I;16L", "I;16B", "I;16N")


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


def masked(values: np.ndarray, hidden: np.ndarray | None) -> np.ndarray:
    """A masked array if any pixel is `hidden`, and otherwise `values` themselves."""
    if hidden is None or not hidden.any():
        return values
    mask = hidden.reshape(hidden.shape + (1,) * (values.ndim - hidden.ndim))
    return np.ma.MaskedArray(values, np.broadcast_to(mask, values.shape).copy())


def to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """An RGB or CMYK image in sRGB; a grey one as it is."""
    if image.mode == "L":
        return image
    transform = _transform(profile, image.mode) if profile else None
    if transform is not None:
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


def deep_to_srgb(values: np.ndarray, profile: bytes | None) -> np.ndarray:
    """8- or 16-bit RGB in sRGB. Sensor data, which leaves the top bits unused, stays as it is."""
    if not profile or values.shape[2:] != (3,) or values.dtype not in (np.uint8, np.uint16):
        return values
    if _transform(profile, "RGB") is None or (values.dtype == np.uint16 and values.max() < 2**14):
        return values
    high_bytes = (values >> 8 * (values.itemsize - 1)).astype(np.uint8)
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
