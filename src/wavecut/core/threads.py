"""Sharing a loop between threads.

Kernels release the GIL and run on a plain thread pool, because Numba's own threading layers
are unsafe either after `fork` or when called from several threads.
"""

import functools
import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from typing import TypeVar

import numpy as np

from wavecut.core.checks import whole_number

#: Handing work to a thread and back costs about as much as refining half this many pixels.
_PIXELS_PER_SHARE = 100_000

Item = TypeVar("Item")
Output = TypeVar("Output")


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(available_cores(), thread_name_prefix="wavecut")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def _shares(rows: int, width: int, threads: int) -> int:
    return max(1, min(threads, rows, rows * width // _PIXELS_PER_SHARE))


def share(work: Callable[[slice], object], rows: int, width: int, threads: int) -> None:
    """Call `work` on consecutive slices of `range(rows)`, on as many threads as pay."""
    shares = _shares(rows, width, threads)
    if shares == 1:
        work(slice(0, rows))
        return
    first, *rest = (slice(rows * n // shares, rows * (n + 1) // shares) for n in range(shares))
    others = [(_pool().submit(work, part), part) for part in rest]
    work(first)
    for other, part in reversed(others):
        if other.cancel():  # No thread was free, and waiting for one would be slower.
            work(part)
        else:
            other.result()


def share_in_turn(
    work: Callable[[np.ndarray], object], groups: list[np.ndarray], width: int, threads: int
) -> None:
    """Call `work` on parts of each group of rows, finishing a group before the next begins."""
    if _shares(len(groups[0]), width, threads) == 1:
        work(np.concatenate(groups))
        return
    for rows in groups:
        share(lambda part: work(rows[part]), len(rows), width, threads)  # noqa: B023


def available_cores() -> int:
    """The number of cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def thread_count(threads: int | None) -> int:
    """The caller's limit on threads, or else every core."""
    return available_cores() if threads is None else whole_number("threads", threads, 1)


def parallel_map(
    work: Callable[[Item], Output], items: Iterable[Item], workers: int
) -> Iterator[Output]:
    """Results as they come, from threads that the caller need not wait for if it stops early."""
    pool = ThreadPoolExecutor(workers)
    try:
        yield from results_of((pool.submit(work, item) for item in items), workers, ordered=False)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def results_of(futures: Iterable[Future[Output]], workers: int, ordered: bool) -> Iterator[Output]:
    """Draw only two futures for each worker ahead of the caller, so that memory stays flat."""
    remaining = iter(futures)
    pending = list(itertools.islice(remaining, 2 * workers))
    while pending:
        done = pending[0] if ordered else next(as_completed(pending))
        pending.remove(done)
        pending += itertools.islice(remaining, 1)
        yield done.result()
