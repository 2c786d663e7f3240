"""How wavecut's loops are compiled.

Kernels allocate nothing: their callers do. That lets them run without Numba's reference
counts, which otherwise cost more than the arithmetic in a small helper, and compile faster.
"""

import contextlib
import functools
import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])
#: Numbers as kernels pass them around.
Whole = int | np.integer[Any]
Real = float | np.floating[Any]

#: Marks an index as never negative, which spares Numba's wrap-around test in a hot loop.
at = np.uintp

_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
    "fastmath": {"contract"},
}


@functools.cache
def source_stamp() -> str:
    """A digest of every file that kernels are compiled from."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        source = path.read_bytes()
        if b"wavecut.base.jit" in source or path.samefile(__file__):
            digest.update(source)
    return digest.hexdigest()


class _PackageCache(caching.FunctionCache):
    """A cache that expires with any kernel's source; Numba's watches one file, not its callees."""

    announced = False

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = source_stamp(), bool(numba.config.BOUNDSCHECK)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba would first import all that its compiler knows, which is half of a short run.
        rtsys.initialize(target_context)
        compiled = self._load_overload(sig, target_context)
        if compiled is None and not _PackageCache.announced:  # Numba holds its lock here.
            _PackageCache.announced = True
            logging.getLogger("wavecut").warning(
                "wavecut is compiling what it has not used before..."
            )
        return compiled


def _cached(compiled: Any) -> Any:
    with contextlib.suppress(RuntimeError):  # No folder is writable: run uncached.
        compiled._cache = _PackageCache(compiled.py_func)
    return compiled


def kernel(function: Function) -> Function:
    """Compile a loop that Python calls. It releases the GIL and is cached on disk."""
    return cast(Function, _cached(numba.njit(**_OPTIONS)(function)))


def routine(function: Function) -> Function:
    """Compile as `kernel` does, for code off the per-pixel path that makes arrays of its own."""
    return cast(Function, _cached(numba.njit(**{**_OPTIONS, "_nrt": True})(function)))


def formula(function: Function) -> Function:
    """Compile a helper that only kernels call, and fold it into each of them."""
    return cast(
        Function, numba.njit(**_OPTIONS, no_cpython_wrapper=True, forceinline=True)(function)
    )


@formula
def pick(condition: bool, yes: Whole, no: Whole) -> Whole:
    """`yes if condition else no`, for a condition too random for the processor to predict."""
    return no ^ ((yes ^ no) & -np.int64(condition))


def read_only(array: np.ndarray) -> np.ndarray:
    """A C-ordered view that cannot be written, since Numba compiles anew for each kind of array."""
    view = np.ascontiguousarray(array).view()
    view.setflags(write=False)
    return view
