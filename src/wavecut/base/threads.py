"""Sharing a loop between threads.

Kernels release the GIL and run on a plain thread pool, because Numba's own threading layers
are unsafe either after `fork` or when called from several threads.
"""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from wavecut.base.checks import available_cores

#: Handing work to a thread and back costs about as much as settling half this many pixels.
_PIXELS_PER_SHARE = 100_000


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
