"""Rectangles of a large image, and arrays that lie on them."""

import functools
import itertools
import math
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from wavecut.core.description import Described
from wavecut.core.runs import Runs

#: Windows overlap, so this many bytes of an image's chunks stay decoded.
_CACHED_BYTES = 2**28
#: Decoding this much takes some ten times as long as opening the file for it.
_CHUNK_BYTES = 2**21
_LARGEST_BLOCK = 2**30


class Window(NamedTuple):
    """Positions of rows and columns; it may reach past the image."""

    rows: range
    columns: range

    @classmethod
    def of(cls, shape: Sequence[int]) -> "Window":
        return cls(range(shape[0]), range(shape[1]))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)

    @property
    def area(self) -> int:
        return len(self.rows) * len(self.columns)

    @property
    def slices(self) -> tuple[slice, slice]:
        """Its place in the whole image."""
        return slice(self.rows.start, self.rows.stop), slice(self.columns.start, self.columns.stop)

    def __and__(self, other: "Window") -> "Window":
        return Window(*map(overlap, self, other))

    def part(self, rows: slice, columns: slice) -> "Window":
        part = Window(self.rows[rows], self.columns[columns])
        if not part.area or part.rows.step != 1 or part.columns.step != 1:
            raise ValueError(f"a window has pixels, and no step: not {rows}, {columns}")
        return part

    def moved(self, step: int) -> "Window":
        return Window(*(moved(span, step) for span in self))

    def shrunk(self, levels: int) -> "Window":
        return Window(*(shrunk(span, levels) for span in self))

    def within(self, outer: "Window") -> tuple[slice, slice]:
        """Its place in an array that lies on `outer`."""
        return Window(
            *(moved(own, -span.start) for own, span in zip(self, outer, strict=True))
        ).slices


def moved(span: range, step: int) -> range:
    return range(span.start + step, span.stop + step)


def shrunk(span: range, levels: int) -> range:
    """What a span covers once the image is halved `levels` times."""
    return range(span.start >> levels, -(-span.stop >> levels))


def overlap(one: range, other: range) -> range:
    return range(max(one.start, other.start), min(one.stop, other.stop))


class TileGrid(NamedTuple):
    """A window for each pair of a span of rows and a span of columns."""

    rows: list[range]
    columns: list[range]

    @classmethod
    def at(cls, *edges: Iterable[int]) -> "TileGrid":
        """The windows between these edges on each axis."""
        return cls(*([range(*ends) for ends in itertools.pairwise(each)] for each in edges))

    @classmethod
    def cover(cls, shape: tuple[int, ...], side: int) -> "TileGrid":
        """Squares, of which the last on each axis takes in a remainder of under half a side."""
        return cls.at(*([*range(0, max(n - side // 2, 1), side), n] for n in shape))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)

    def each(self, change: Callable[[range, int], range]) -> "TileGrid":
        """With every span changed by `change(span, axis)`."""
        return TileGrid(
            *([change(span, axis) for span in spans] for axis, spans in enumerate(self))
        )

    def shrunk(self, levels: int) -> "TileGrid":
        return self.each(lambda span, _: shrunk(span, levels))

    def window(self, place: tuple[int, ...]) -> Window:
        return Window(self.rows[place[0]], self.columns[place[1]])

    def items(self) -> Iterator[tuple[tuple[int, ...], Window]]:
        """Places and their windows, row by row."""
        return ((place, self.window(place)) for place in np.ndindex(self.shape))

    def under(self, window: Window) -> list[tuple[int, ...]]:
        """The places whose windows overlap this one."""
        indices = (
            [index for index, span in enumerate(spans) if overlap(span, wanted)]
            for spans, wanted in zip(self, window, strict=True)
        )
        return list(itertools.product(*indices))


def assemble(window: Window, parts: Iterable[tuple[Window, Any]]) -> np.ndarray:
    """An array on `window` from arrays or `Runs` on windows that overlap it; elsewhere it is 0."""
    whole = None
    for place, part in parts:
        shared = window & place
        rows, columns = shared.within(place)
        strip = part.paint_rows(rows.start, rows.stop) if isinstance(part, Runs) else part[rows]
        if whole is None:
            whole = np.zeros(window.shape + strip.shape[2:], strip.dtype)
        whole[shared.within(window)] = strip[:, columns]
    assert whole is not None
    return whole


def blocks_under(window: Window, shape: Sequence[int]) -> Iterator[tuple[tuple[int, int], Window]]:
    """The row, the column and the window of each block of this shape that a window overlaps."""
    down, across = shape
    for row in range(window.rows[0] // down, window.rows[-1] // down + 1):
        rows = range(row * down, (row + 1) * down)
        for column in range(window.columns[0] // across, window.columns[-1] // across + 1):
            yield (row, column), Window(rows, range(column * across, (column + 1) * across))


class Chunks:
    """The windows of an image, put together from chunks that stay decoded for a while.

    `decode(window)` gives values with their bands last. `blocks` is the shape of the file's own
    tiles or strips, of which a chunk holds a whole number.
    """

    def __init__(
        self,
        decode: Callable[[Window], np.ndarray],
        shape: tuple[int, ...],
        blocks: tuple[int, ...],
        dtype: np.dtype,
    ) -> None:
        depth = shape[2] * dtype.itemsize
        if math.prod(map(min, blocks, shape)) * depth > _LARGEST_BLOCK:
            raise ValueError("it is stored in pieces of over a gigabyte: save it in smaller tiles")
        pixels = _CHUNK_BYTES / depth
        across = min(blocks[1] * max(round(math.sqrt(pixels) / blocks[1]), 1), shape[1])
        down = min(blocks[0] * max(round(pixels / across / blocks[0]), 1), shape[0])
        self._whole, self._steps = Window.of(shape), (down, across)
        self._decode = functools.lru_cache(max(_CACHED_BYTES // (down * across * depth), 1))(decode)

    def read(self, window: Window) -> np.ndarray:
        masks = []

        def parts() -> Iterator[tuple[Window, np.ndarray]]:
            for _, block in blocks_under(window, self._steps):
                chunk = self._decode(place := block & self._whole)
                if np.ma.isMaskedArray(chunk):
                    masks.append((place, np.ma.getmaskarray(chunk)))
                yield place, np.ma.getdata(chunk)

        values = assemble(window, parts())
        hidden = assemble(window, masks) if masks else None
        return np.ma.MaskedArray(values, hidden) if hidden is not None and hidden.any() else values


class LargeImage(Described):
    """An image in a file, which is read a window at a time. Open one with `wavecut.open_image`.

    Attributes
    ----------
    path : path
    shape : (height, width, bands)
    dtype : NumPy type
    chunks : (height, width)
        Of the file's own tiles or strips.
    maskable : bool
        Whether the file declares alpha, a mask or nodata.
    description : Description
        What the file says besides its values.
    client : distributed.Client or None
        Whose workers do the work on it.

    Examples
    --------
    >>> import numpy as np, tifffile, wavecut
    >>> tifffile.imwrite("scene.tif", np.zeros((300, 400, 3), np.uint8), tile=(128, 128))
    >>> wavecut.open_image("scene.tif").read(slice(0, 50), slice(100, 180)).shape
    (50, 80, 3)
    """

    shape: tuple[int, ...]
    dtype: np.dtype
    chunks: tuple[int, ...]
    maskable: bool
    client: Any = None

    def __init__(self, path: Path, *options: Any) -> None:
        self.path, self._options, self._token = path, options, uuid.uuid4()

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopened, (self._token, type(self), self.path, *self._options)

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        """A window with its bands last, masked where the file says so."""
        raise NotImplementedError

    def __array__(self, *_: Any, **__: Any) -> np.ndarray:
        raise TypeError(
            'only superpixels, region_graph and segment with "ward" work by tiles: give other '
            "functions and methods read_image(path)"
        )


@functools.lru_cache(maxsize=1)
def _reopened(_token: uuid.UUID, kind: type[LargeImage], *arguments: Any) -> LargeImage:
    """A worker's tasks share one reader, and with it the chunks that it has decoded."""
    return kind(*arguments)
