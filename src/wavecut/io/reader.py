"""What the readers of all formats share: a file's axes, and the way from stored numbers to values."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wavecut.core.axes import ChannelAxis, band_axis
from wavecut.core.checks import whole_number
from wavecut.core.description import Description
from wavecut.core.pillow import deep_to_srgb, masked, needs_conversion
from wavecut.core.windows import Window

#: What only values can tell is judged on a grid of this many squares a side, each of this width.
#: They are the same for a whole image and for its windows, and cost a large file few tiles.
_SAMPLE_GRID, _SAMPLE_WIDTH = 6, 64


class Selection(NamedTuple):
    """What the caller says of a file that holds more than one image, or does not name its axes."""

    channel_axis: ChannelAxis = "auto"
    series: int | None = None
    time: int | None = None

    def check_single(self) -> None:
        """For a file that holds one image."""
        chosen("series", self.series, 1)
        chosen("time", self.time, 1)


def chosen(keyword: str, index: int | None, count: int, or_else: str = "") -> int:
    """The index of the series or the time point to read."""
    if index is None and count > 1:
        what = "time points" if keyword == "time" else "series, such as stage positions"
        raise ValueError(
            f"it holds {count} {what}: choose one with {keyword}=0 to {count - 1} "
            f"(on the command line, --{keyword}){or_else}"
        )
    return whole_number(keyword, index or 0, 0, count - 1)


class Layout(NamedTuple):
    """Where the image lies in a stored array."""

    stored: tuple[int, ...]  #: the array's shape
    spatial: list[int]  #: its axes of space
    bands: list[int]  #: its axes of bands
    picks: dict[int, int]  #: an index on each of its other axes

    @classmethod
    def of(cls, kinds: str, shape: Sequence[int], selection: Selection) -> "Layout":
        """For axes of these kinds, as `axis_kind` names them."""
        channel_axis, series, time = selection
        # An axis of length 1 is no axis, unless it may be the height or the width.
        others = kinds[: len(kinds) - 2] if kinds.endswith("??") else kinds
        lone = [axis for axis, kind in enumerate(others) if shape[axis] == 1 and kind not in "xy"]
        picks = dict.fromkeys(lone if kinds.strip("?") else (), 0)

        def axes_of(wanted: str) -> list[int]:
            return [axis for axis, kind in enumerate(kinds) if kind in wanted and axis not in picks]

        def pick(kind: str, keyword: str, index: int | None, or_else: str = "") -> None:
            axes = axes_of(kind)
            lengths = [shape[axis] for axis in axes]
            index = chosen(keyword, index, math.prod(lengths), or_else)
            picks.update(zip(axes, map(int, np.unravel_index(index, lengths)), strict=True))

        pick("p", "series", series)
        bands = axes_of("c")
        may_be_kept = len(axes_of("txyz?")) == 3 and not bands
        if time is not None or channel_axis == "auto" or not may_be_kept:
            keeping = (
                "; or take them as bands with channel_axis=0, or as a volume with "
                "channel_axis=None (--channel-axis 0 or --volume)"
            )
            pick("t", "time", time, keeping * may_be_kept)
        spatial = axes_of("txyz?")
        if not bands and len(spatial) > (3 if axes_of("z") else 2):
            found = band_axis(tuple(shape[axis] for axis in spatial), channel_axis)
            if found is not None:
                last = len(spatial) - 1
                bands = [spatial.pop(whole_number("channel_axis", found, -last - 1, last))]
        if len(spatial) not in (2, 3) or 0 in shape:
            raise ValueError(f"its shape {tuple(shape)} is neither an image nor a volume")
        return cls(tuple(shape), spatial, bands, picks)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.stored[axis] for axis in self.spatial)

    @property
    def axes(self) -> tuple[str, ...]:
        return ("z", "y", "x")[-len(self.spatial) :]

    @property
    def band_count(self) -> int:
        return math.prod(self.stored[axis] for axis in self.bands)

    def key(self, window: Window | None = None) -> tuple[slice, ...]:
        """The part of the stored array that holds the image, or a window of it."""
        parts = {axis: slice(index, index + 1) for axis, index in self.picks.items()}
        parts |= zip(self.spatial, window.slices if window else (), strict=False)
        return tuple(parts.get(axis, slice(None)) for axis in range(len(self.stored)))

    def arranged(self, part: np.ndarray) -> np.ndarray:
        """That part, with one last axis of bands."""
        part = part.transpose([*self.spatial, *self.picks, *self.bands])
        return part.reshape(*part.shape[: len(self.spatial)], -1)


class Reader:
    """A file whose header has been read. Each format has a subclass."""

    description: Description  #: its `band_names` include alpha, and `color` is about RGB alone
    bands: int
    dtype: np.dtype
    chunks: tuple[int, ...] | None = None  #: its tiles or strips, if it can be read by windows
    maskable = False  #: whether it declares nodata or a mask
    lossy = False
    holds_our_labels = False  #: whose nodata is the label 0
    alpha: int | None = None  #: the band that is tagged as alpha
    doubts_alpha = False  #: whether writers of this format tag any extra band so
    palette: NDArray[np.uint8] | None = None  #: RGBA for each stored number
    scaling: tuple[Sequence[float], Sequence[float]] | None = None  #: scales and offsets
    profile: bytes | None = None  #: ICC

    def read(self, window: Window | None = None) -> np.ndarray:
        """The stored numbers with a last axis of bands, masked where the file declares so."""
        raise NotImplementedError


class Decoder:
    """Turns a reader's numbers into values. `sample` is only called if the header leaves a doubt."""

    def __init__(self, reader: Reader, sample: Callable[[], np.ndarray]) -> None:
        self.reader, self._alpha = reader, reader.alpha
        if self._alpha is not None and reader.doubts_alpha:
            self._alpha = self._alpha if _is_opacity(sample()[:, self._alpha]) else None
        self._kept = [band for band in range(reader.bands) if band != self._alpha]
        self.bands = len(self._kept) if reader.palette is None else 3
        names, color = reader.description.band_names, reader.description.color
        names = (
            tuple(names[band] for band in self._kept) if reader.palette is None and names else ()
        )
        if reader.palette is not None:
            color = True
        elif self.bands == 1 or (color and self.bands > 4):
            color = None
        self.description = dataclasses.replace(
            reader.description, band_names=names if any(names) else (), color=color
        )
        self.maskable = reader.maskable or self._alpha is not None
        self.maskable |= reader.palette is not None and not reader.palette[:, 3].all()
        stored_type = reader.dtype if reader.palette is None else reader.palette.dtype
        self._converts = bool(color) and self.bands == 3 and not reader.scaling
        self._converts &= len(self.description.shape) == 2
        self._converts &= needs_conversion(reader.profile, stored_type, lambda: sample()[:, :3])

    @property
    def dtype(self) -> np.dtype:
        return self.values(np.zeros((1, 1, self.reader.bands), self.reader.dtype)).dtype

    def without_alpha(self, stored: np.ndarray) -> np.ndarray:
        if self._alpha is None:
            return stored
        return masked(stored[..., self._kept], np.ma.getdata(stored)[..., self._alpha] == 0)

    def values(self, stored: np.ndarray) -> np.ndarray:
        stored = self.without_alpha(stored)
        values, hidden = np.ma.getdata(stored), np.ma.getmask(stored)
        if (palette := self.reader.palette) is not None:
            colors = palette.take(values[..., 0], axis=0, mode="clip")
            values, hidden = colors[..., :3], (colors[..., 3:] == 0) | hidden
        elif self.reader.scaling:
            values = _unpacked(values, *(np.take(each, self._kept) for each in self.reader.scaling))
        return masked(
            deep_to_srgb(values, self.reader.profile) if self._converts else values, hidden
        )


def sample_of(read: Callable[[Window], np.ndarray], shape: Sequence[int]) -> np.ndarray:
    """Pixels from all over a flat image, one in each row."""
    spans = []
    for length in shape[:2]:
        width = min(_SAMPLE_WIDTH, length)
        starts = np.linspace(0, length - width, min(_SAMPLE_GRID, -(-length // width)), dtype=int)
        spans.append([range(start, start + width) for start in starts.tolist()])
    squares = (np.ma.getdata(read(Window(*each))) for each in itertools.product(*spans))
    return np.concatenate([square.reshape(-1, square.shape[-1]) for square in squares])


def _is_opacity(band: np.ndarray) -> bool:
    """Most of what true alpha shows is opaque, whereas infrared is seldom saturated."""
    shown = band[band != 0]
    opaque = (1.0, 255) if band.dtype.kind in "fb" else (255, np.iinfo(band.dtype).max)
    return bool(2 * np.isin(shown, opaque).sum() >= len(shown))


def _unpacked(stored: np.ndarray, scales: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """In single precision, unless the numbers are wide or the offset would swallow their steps."""
    is_narrow = np.can_cast(stored.dtype, "f4") and (abs(offsets) <= 2**16 * abs(scales)).all()
    dtype = np.dtype("f4" if is_narrow else "f8")
    with np.errstate(over="ignore", invalid="ignore"):  # Nodata is often the largest float.
        return stored * scales.astype(dtype) + offsets.astype(dtype)
