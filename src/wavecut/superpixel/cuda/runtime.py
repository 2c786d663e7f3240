"""How CUDA kernels are compiled and launched, and how their threads share work.

Every loop strides over its items, so a kernel is right with any number of blocks and threads. Threads
combine only integers and minima, whose order does not matter: that makes results repeatable.
"""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from wavecut.core.checks import DeviceError, needs
from wavecut.core.jit import Whole, formula, stamped

if not os.access(Path.home(), os.W_OK):  # CuPy makes its cache there as it is imported.
    _cache = tempfile.TemporaryDirectory()
    os.environ.setdefault("CUPY_CACHE_DIR", _cache.name)

with needs("The GPU", "gpu"):
    import cupy
    import numba_cuda  # noqa: F401 (without it, Numba's own outdated target would load)
    from numba import cuda

#: Of a block that has a whole image to itself, and of one that has a row or a tile.
MOST_THREADS = 512
FEW_THREADS = 256
#: Numba warns of fewer blocks; those with no work end at once.
LEAST_BLOCKS = 128
MOST_BLOCKS = 2**16


class Kernel:
    """`kernel(blocks, *arguments)` launches it, with CuPy arrays, numbers and tuples of those."""

    def __init__(self, function: Callable[..., None], threads: int) -> None:
        self.compiled, self.threads = cuda.jit(launch_bounds=threads)(stamped(function)), threads
        with contextlib.suppress(RuntimeError):  # No folder is writable: run uncached.
            self.compiled.enable_caching()

    def __call__(self, blocks: int, *arguments: Any) -> None:
        grid = min(max(blocks, LEAST_BLOCKS), MOST_BLOCKS)
        self.compiled[grid, self.threads](*map(_as_argument, arguments))


def image_kernel(function: Callable[..., None]) -> Kernel:
    """A block works on a whole image, so its barriers can order a loop that a grid's could not."""
    return Kernel(function, MOST_THREADS)


def pixel_kernel(function: Callable[..., None]) -> Kernel:
    return Kernel(function, FEW_THREADS)


def _as_argument(value: Any) -> Any:
    if isinstance(value, tuple):
        return getattr(type(value), "_make", tuple)(map(_as_argument, value))
    return cuda.as_cuda_array(value, sync=False) if isinstance(value, cupy.ndarray) else value


@contextlib.contextmanager
def working_on(index: int) -> Iterator[None]:
    """CuPy and Numba on one device's default stream, after the caller's work and before its next."""
    try:
        found = cupy.cuda.runtime.getDeviceCount()
    except cupy.cuda.runtime.CUDARuntimeError as error:
        raise DeviceError(index, str(error)) from None
    if index >= found:
        raise DeviceError(index, f"there are {found}")
    with cupy.cuda.Device(index), cuda.gpus[index]:
        cupy.cuda.get_current_stream().synchronize()
        with cupy.cuda.Stream.null as stream:
            yield
            stream.synchronize()


@formula
def block_range(count: int) -> range:
    """This block's items."""
    return range(cuda.blockIdx.x, count, cuda.gridDim.x)


@formula
def thread_range(count: Whole) -> range:
    """This thread's part of its block's items."""
    return range(cuda.threadIdx.x, count, cuda.blockDim.x)


@formula
def thread_chunk(count: int) -> range:
    """As `thread_range`, but consecutive, and after those of the threads before."""
    share = (count + cuda.blockDim.x - 1) // cuda.blockDim.x
    return range(cuda.threadIdx.x * share, min((cuda.threadIdx.x + 1) * share, count))


@formula
def sums_around(value: Whole, shared: np.ndarray) -> tuple[int, int]:
    """The sum of the earlier threads' values, and of all. Every thread of the block must call it."""
    thread, step = cuda.threadIdx.x, 1
    shared[thread] = value
    cuda.syncthreads()
    while step < cuda.blockDim.x:
        earlier = shared[thread - step] if thread >= step else 0
        cuda.syncthreads()
        shared[thread] += earlier
        cuda.syncthreads()
        step *= 2
    sums = shared[thread] - value, shared[cuda.blockDim.x - 1]
    cuda.syncthreads()
    return sums
