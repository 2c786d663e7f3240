"""Checks of arguments, sizes and optional extras, with messages that name the cause."""

import contextlib
import math
import numbers
import os
from collections.abc import Iterator
from typing import TypeVar

Choice = TypeVar("Choice", bound=str)

#: The plain types come first, since the abstract one takes ten times as long to check.
_REAL = int, float, numbers.Real
#: Above a 200-megapixel phone photo.
MOST_PIXELS = 2**28
MOST_VALUES = 2**32
#: Above a whole slide at 40x.
MOST_TILED_PIXELS = 2**36
MOST_TILED_SUPERPIXELS = 2**25


def fits(shape: tuple[int, ...], bands: int = 1) -> bool:
    """Whether an image of this spatial shape may be held in memory."""
    return math.prod(shape) <= min(MOST_PIXELS, MOST_VALUES / max(bands, 1))


def check_size(shape: tuple[int, ...], bands: int = 1) -> None:
    """Refuse an image of this spatial shape before any memory is spent on it."""
    if not fits(shape, bands):
        raise ValueError(
            f"the image has {math.prod(shape):,} pixels in {bands} band(s), and the limit is "
            f"{MOST_PIXELS:,} pixels and {MOST_VALUES:,} values: scale it down or crop it, or "
            "make superpixels or ward's regions by tiles from a TIFF, a Zarr store or a Dask array"
        )


def check_archive(path: str | os.PathLike[str], most_bytes: int) -> None:
    """Refuse a `.npz` file for which NumPy would allocate more than this, as its headers say."""
    import zipfile

    from numpy.lib import format as npy

    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            # Other methods of compression cannot be made to stop at the size that is stated.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError("it is not compressed as NumPy does")
            with archive.open(member) as file:
                if npy.read_magic(file) != (1, 0):
                    raise ValueError("it holds more than plain arrays")
                shape, _, dtype = npy.read_array_header_1_0(file)
            most_bytes -= math.prod(max(length, 1) for length in shape) * max(dtype.itemsize, 1)
            if most_bytes < 0 or min(shape, default=0) < 0:
                raise ValueError("it is far too large")


def whole_number(
    name: str, value: object, least: int, most: float = math.inf, why: str = ""
) -> int:
    """`value` as an int in `least..most`; `why` says what sets that range."""
    if isinstance(value, bool) or not isinstance(value, _REAL) or value % 1 != 0:
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    number = int(float(value))
    if not least <= number <= most:
        span = f"at least {least}" if most == math.inf else f"from {least} to {most}"
        raise ValueError(f"{name} must be {span}{why}, not {number}")
    return number


def real_number(name: str, value: object, least: float, most: float) -> float:
    """`value` as a float in `least..most`."""
    if isinstance(value, bool) or not isinstance(value, _REAL):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not least <= float(value) <= most:
        raise ValueError(f"{name} must be from {least:g} to {most:g}, not {value}")
    return float(value)


def one_of(name: str, value: object, choices: tuple[Choice, ...]) -> Choice:
    """`value`, if it is among `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


@contextlib.contextmanager
def needs(what: str, extra: str) -> Iterator[None]:
    """Turn a failed import into advice."""
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f'{what} needs the {extra} extra: run pip install ".[{extra}]" in wavecut\'s folder'
        ) from error


class DeviceError(RuntimeError):
    """The GPU that was asked for is not there."""

    def __str__(self) -> str:
        index, why = self.args
        return f"CUDA GPU {index} was not found ({why}): leave the device out to use the CPU"


def check_covers(name: str, shape: tuple[int, ...], pixels: tuple[int, ...]) -> None:
    if shape != pixels:
        raise ValueError(f"{name} has shape {shape}, but the image's pixels have shape {pixels}")
