"""How CUDA kernels are compiled and launched.

Numba compiles them, and CuPy launches them. Numba's own launch converts and types each array anew,
which takes several times as long as most of these kernels run. So the arguments are laid out here as
its kernels expect them, and `pyproject.toml` bounds its version.
"""

import contextlib
import os
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numba
import numpy as np

from wavecut.core.checks import DeviceError, needs
from wavecut.core.jit import stamped

if not os.access(Path.home(), os.W_OK):  # CuPy makes its cache there as it is imported.
    _cache = tempfile.TemporaryDirectory()
    os.environ.setdefault("CUPY_CACHE_DIR", _cache.name)

with needs("The GPU", "gpu"):
    import cupy
    import numba_cuda  # noqa: F401 (without it, Numba's own outdated target would load)
    from numba import cuda

#: CUDA's limit along a grid's second axis, and enough along the first.
MOST_BLOCKS = 2**16 - 1
#: Numba's first look at the devices fails in two threads at once.
_loading = threading.Lock()


class Kernel:
    """`kernel(blocks, *arguments)` launches it, with CuPy arrays, numbers and tuples of those."""

    threads = 256

    def __init__(self, function: Callable[..., None]) -> None:
        self.compiled = cuda.jit(launch_bounds=self.threads)(stamped(function))
        with contextlib.suppress(RuntimeError):  # No folder is writable: run uncached.
            self.compiled.enable_caching()
        self._loaded: dict[object, Callable[..., None]] = {}

    def __call__(self, blocks: int, *arguments: Any) -> None:
        self.launch((min(blocks, MOST_BLOCKS), 1), arguments)

    def launch(self, grid: tuple[int, int], arguments: tuple, together: bool = False) -> None:
        """On the current stream. Blocks that wait for each other must all run `together`."""
        words: list[float | np.generic] = []
        device = cupy.cuda.runtime.getDevice()
        kinds = device, _lay_out(arguments, words)
        if kinds not in self._loaded:
            self._loaded[kinds] = self._load(device, arguments)
        shared = 8 * self.threads  # A word for each, in which a block adds up its threads' values.
        self._loaded[kinds](grid, (self.threads,), words, shared, None, together)

    def _load(self, device: int, arguments: tuple) -> Callable[..., None]:
        with _loading, cuda.gpus[device]:
            signature = tuple(map(_type_of, arguments))
            kernel, module = self.compiled.compile(signature), cupy.cuda.Module()
            module.load(bytes(kernel.library.get_cubin().code))
        return module.get_function(kernel.entry_name)


def _lay_out(value: Any, words: list[float | np.generic]) -> object:
    """Append the parameters that stand for the value, and return all that its type depends on."""
    if isinstance(value, tuple):
        return type(value), *[_lay_out(each, words) for each in value]
    if isinstance(value, cupy.ndarray):  # The first two are for an owner, which a kernel has not.
        words += 0, 0, value.size, value.itemsize, value.data.ptr, *value.shape, *value.strides
        return value.dtype, value.ndim, value.flags.c_contiguous
    words.append(value)
    return type(value)


def _type_of(value: Any) -> numba.types.Type:
    if isinstance(value, tuple):
        return numba.types.BaseTuple.from_types([*map(_type_of, value)], type(value))
    if isinstance(value, cupy.ndarray):
        layout = "C" if value.flags.c_contiguous else "A"
        return numba.types.Array(numba.from_dtype(value.dtype), value.ndim, layout)
    return numba.typeof(value)


@contextlib.contextmanager
def working_on(index: int) -> Iterator[None]:
    """On a device's current stream, whose work is done when this ends."""
    try:
        found = cupy.cuda.runtime.getDeviceCount()
    except cupy.cuda.runtime.CUDARuntimeError as error:
        raise DeviceError(index, str(error)) from None
    if index >= found:
        raise DeviceError(index, f"there are {found}")
    with cupy.cuda.Device(index):
        yield
        cupy.cuda.get_current_stream().synchronize()
