"""Which files are images, and opening them."""

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from PIL import Image, ImageFile

from wavecut.core.checks import check_size

TIFF_SUFFIXES = (".tif", ".tiff")
SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".heic", ".heif", ".avif", ".bmp"),
    *(*TIFF_SUFFIXES, ".npy", ".zarr"),
)
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "PPM")


def is_zarr(path: Path) -> bool:
    return path.is_dir() and any(
        (path / name).exists() for name in ("zarr.json", ".zarray", ".zgroup")
    )


def is_tiff(path: Path) -> bool:
    """By its content, since files are often misnamed."""
    if is_zarr(path):
        return False
    with path.open("rb") as file:
        return file.read(4) in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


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
    raise ValueError(
        "it is empty" if not start else "it is not a JPEG, PNG, WebP, HEIC, BMP or TIFF image"
    )


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a decoder raises on a bad file into a ValueError that names the file."""
    try:
        yield
    except (FileNotFoundError, IsADirectoryError, PermissionError, MemoryError, ImportError):
        raise
    except KeyError as error:
        raise ValueError(f"cannot read {path}: it has no {error}") from error
    except Exception as error:
        cause = str(error).removeprefix(f"cannot read {path}: ") or type(error).__name__
        raise ValueError(f"cannot read {path}: {cause}") from error
