"""Rectangles of a large image, and arrays that lie on them."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from wavecut.base.runs import Runs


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


class Lattice(NamedTuple):
    """A window for each pair of a span of rows and a span of columns."""

    rows: list[range]
    columns: list[range]

    @classmethod
    def at(cls, *edges: Iterable[int]) -> "Lattice":
        """The windows between these edges on each axis."""
        return cls(*([range(*ends) for ends in itertools.pairwise(each)] for each in edges))

    @classmethod
    def cover(cls, shape: tuple[int, ...], side: int) -> "Lattice":
        """Squares, of which the last on each axis takes in a remainder of under half a side."""
        return cls.at(*([*range(0, max(n - side // 2, 1), side), n] for n in shape))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)

    def each(self, change: Callable[[range, int], range]) -> "Lattice":
        """With every span changed by `change(span, axis)`."""
        return Lattice(*([change(span, axis) for span in spans] for axis, spans in enumerate(self)))

    def shrunk(self, levels: int) -> "Lattice":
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
