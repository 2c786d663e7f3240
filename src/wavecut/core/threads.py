"""Sharing a loop between threads.

Kernels release the GIL and run on a plain thread pool, because Numba's own threading layers
are unsafe either after `fork` or when called from several threads.
"""

import collections
import functools
import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from typing import TypeVar

from wavecut.core.checks import whole_number

#: Handing work to a thread and back costs about as much as refining half this many pixels.
_PIXELS_PER_SHARE = 50_000
#: Since some rows take longer, each thread gets up to this many parts, if those are this many shares.
_TURNS, _LARGE = 4, 12

Item = TypeVar("Item")
Output = TypeVar("Output")


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(available_cores(), thread_name_prefix="wavecut")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def share(work: Callable[[slice], object], rows: int, width: int, threads: int) -> None:
    """Call `work` on slices that cover `range(rows)`, on as many threads as pay."""
    worth = rows * width // _PIXELS_PER_SHARE
    threads = min(threads, rows, worth)
    if threads <= 1:
        work(slice(0, rows))
        return
    shares = min(threads * min(max(worth // (threads * _LARGE), 1), _TURNS), rows)
    parts = iter([slice(rows * n // shares, rows * (n + 1) // shares) for n in range(shares)])

    def take_turns() -> None:
        for part in parts:
            work(part)

    others = [_pool().submit(take_turns) for _ in range(threads - 1)]
    try:
        take_turns()
    finally:
        collections.deque(parts, 0)  # After an error, the other threads start no more.
    for other in others:
        if not other.cancel():
            other.result()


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
