"""How wavecut's loops are compiled and cached.

Kernels allocate nothing: their callers do. That lets them run without Numba's reference
counts, which otherwise cost more than the arithmetic in a small helper, and compile faster.

Three things here have no public interface in Numba: the `_nrt` option, the options that leave out
wrappers, and the cache. `pyproject.toml` therefore bounds Numba's version.
"""

import functools
import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

from wavecut.core.cache import Cache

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
}
#: Multiplying and adding fuse. A formula inherits this from its kernel, and must not set it: in
#: CUDA, any such flag makes division approximate.
_FUSED = {"fastmath": {"contract"}}
#: Ruff allows no relative import, so this finds each module that another takes names from.
_IMPORT = re.compile(r"^from ([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)


@functools.cache
def _digest(root: Path, module: str) -> str:
    """Of a module's source and of all that it imports from below `root`; empty if it is not there."""
    path = root.joinpath(*module.split(".")).with_suffix(".py")
    if not path.exists():
        return ""
    source = path.read_text("utf-8")
    digest = hashlib.sha256(source.encode())
    for parent, names in _IMPORT.findall(source):
        if parent.partition(".")[0] == module.partition(".")[0]:
            members = (_digest(root, f"{parent}.{name}") for name in re.findall(r"\w+", names))
            digest.update((_digest(root, parent) or "".join(members)).encode())
    return digest.hexdigest()


def stamped(function: Function) -> Function:
    """The function, renamed so that its cache expires with any source that it may be built from.

    Numba names a cache file for its function, and watches only that function's own file, so it would
    miss a change to a callee or a constant in another.
    """
    module = function.__module__
    root = Path(function.__code__.co_filename).parents[module.count(".")]
    checked = "_checked" * bool(numba.config.BOUNDSCHECK)
    function.__qualname__ += f"_{_digest(root, module)[:12]}{checked}"
    return function


def kernel(function: Function, **options: Any) -> Function:
    """Compile a loop that Python calls. It releases the GIL and is cached on disk."""
    compiled = numba.njit(**_OPTIONS | _FUSED | options)(stamped(function))
    if (source := Path(function.__code__.co_filename)).exists():  # Or it has no digest.
        compiled._cache = Cache(function, source.parents[function.__module__.count(".") - 1])
    return cast(Function, compiled)


def routine(function: Function) -> Function:
    """Compile as `kernel` does, for code off the per-pixel path that makes arrays of its own."""
    return kernel(function, _nrt=True)


def formula(function: Function) -> Function:
    """Compile a helper that only kernels call, and fold it into each of them."""
    return cast(
        Function, numba.njit(**_OPTIONS, no_cpython_wrapper=True, forceinline=True)(function)
    )


def read_only(array: np.ndarray) -> np.ndarray:
    """A C-ordered view that cannot be written, since Numba compiles anew for each kind of array."""
    view = np.ascontiguousarray(array).view()
    view.setflags(write=False)
    return view
