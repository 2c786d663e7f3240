"""Where the tasks on a large image run: on threads here, or on a cluster's workers."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from wavecut.core.image import Values, with_masks
from wavecut.core.threads import results_of
from wavecut.core.windows import LargeImage, TileGrid, Window

#: Stands for a task's result, or a window's `Values`, among the arguments of later tasks.
Handle = Any
Task = tuple[Callable[..., Any], *tuple[Any, ...]]


class Engine(Protocol):
    """Runs tasks on one image."""

    shape: tuple[int, ...]  #: with its bands last
    dtype: np.dtype
    maskable: bool  #: whether a pixel may be invalid though it is finite

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Handle:
        """Handles among the arguments, or in lists of them, are replaced by their results."""

    def reader(self, tiles: TileGrid, after: Handle = None) -> Callable[[tuple[int, ...]], Handle]:
        """The `Values` at each place of the tiles, none of which is read before `after` is done."""

    def results(self, tasks: Iterable[Task]) -> Iterator[Any]:
        """Run tasks now."""


@dataclass
class _Read:
    """A window that its task reads, so that none waits in memory."""

    image: LargeImage
    window: Window
    mask: np.ndarray | None


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*map(_resolve, arguments))


def _resolve(argument: Any) -> Any:
    if isinstance(argument, _Read):
        return read_window(argument.image, argument.window, argument.mask)
    if isinstance(argument, list):
        return list(map(_resolve, argument))
    return argument.result() if isinstance(argument, Future) else argument


def read_window(image: LargeImage, window: Window, mask: np.ndarray | None = None) -> Values:
    return with_masks(image.read(*window.slices), mask)


class FileEngine:
    """Tasks start in the order of their submission, so that their results are soon used and freed."""

    def __init__(self, image: LargeImage, mask: np.ndarray | None, threads: int) -> None:
        self.shape, self.dtype = image.shape, image.dtype
        self.maskable = image.maskable or mask is not None
        self._image, self._mask, self._turns = image, mask, itertools.count()
        self._pool = ThreadPoolExecutor(threads)
        self._workers = sum(image.client.nthreads().values()) if image.client else threads

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Handle:
        if client := self._image.client:
            return client.submit(
                _call, function, *arguments, pure=False, priority=-next(self._turns)
            )
        return self._pool.submit(_call, function, *arguments)

    def reader(self, tiles: TileGrid, after: Handle = None) -> Callable[[tuple[int, ...]], Handle]:
        def read(place: tuple[int, ...]) -> _Read:
            window = tiles.window(place)
            return _Read(
                self._image, window, None if self._mask is None else self._mask[window.slices]
            )

        return read

    def results(self, tasks: Iterable[Task]) -> Iterator[Any]:
        """In their order, with few ahead of the caller. If that stops, so does all that is queued."""
        try:
            yield from results_of(
                (self.submit(*task) for task in tasks), self._workers, ordered=True
            )
        except BaseException:
            self._pool.shutdown(wait=False, cancel_futures=True)
            raise
