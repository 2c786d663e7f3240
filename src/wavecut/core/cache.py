"""Where compiled kernels are kept, and which of them this CPU may run.

Numba's own cache does not suit a container. It reads only from a folder that it can write to, takes
only code for the very same CPU, and in some versions goes by time stamps, which layers may round.
"""

import contextlib
import functools
import hashlib
import itertools
import logging
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import llvmlite.binding as llvm
import numba
from numba.core import caching, codegen
from numba.core.base import BaseContext
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.misc.appdirs import user_cache_dir

#: What the x86-64 psABI's levels 2 and 3 add, by LLVM's names. Most CPUs since 2015 have it all.
_X86_64_V3 = (
    "cx16 sahf popcnt sse3 sse4.1 sse4.2 ssse3 avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave"
)


class Cpu(NamedTuple):
    """As `NUMBA_CPU_NAME` and `NUMBA_CPU_FEATURES` give it."""

    name: str
    features: str = ""


@functools.cache
def cpus() -> list[Cpu]:
    """The CPU that Numba compiles for. Unless the user chose it, those whose code it can run follow."""
    name, features = numba.config.CPU_NAME, numba.config.CPU_FEATURES
    own = Cpu(
        llvm.get_host_cpu_name() if name is None else name,
        codegen.get_host_cpu_features() if features is None else features,
    )
    if (name, features) != (None, None):
        return [own]
    is_v3 = all(f"+{each}" in own.features.split(",") for each in _X86_64_V3.split())
    return [own, *[Cpu("x86-64-v3")] * is_v3, Cpu("generic")]


def folders(package: Path) -> list[Path]:
    """Kernels are read from any of these, and written to the first that can be."""
    if given := numba.config.CACHE_DIR:
        return [Path(given, package.name)]
    return [package / "__pycache__", Path(user_cache_dir("numba", appauthor=False), package.name)]


class Cache(caching.NullCache):
    """Of a function whose name holds the digest of its sources.

    Each signature has an index of its own, since two processes that add to one may mix up their code.
    """

    def __init__(self, function: Callable[..., object], package: Path) -> None:
        self._function, self._package = function, package

    def _file(self, folder: Path, cpu: Cpu, signature: object) -> caching.IndexDataCacheFile:
        function = self._function
        constants = [cell.cell_contents for cell in function.__closure__ or ()]
        system = (
            sys.implementation.cache_tag,
            getattr(sys, "abiflags", ""),
            llvm.get_process_triple(),
        )
        key = repr(
            (
                function.__module__,
                function.__code__.co_firstlineno,
                signature,
                constants,
                cpu,
                system,
            )
        )
        name = f"{function.__qualname__}-{hashlib.sha256(key.encode()).hexdigest()[:16]}"
        return caching.IndexDataCacheFile(folder, re.sub("[<>]", "", name), source_stamp=None)

    def load_overload(self, signature: object, context: BaseContext) -> CompileResult | None:
        # Numba's own first imports all that its compiler knows, which is half of a short run.
        rtsys.initialize(context)
        for cpu, folder in itertools.product(cpus(), folders(self._package)):
            with contextlib.suppress(OSError):
                if stored := self._file(folder, cpu, signature).load(None):
                    return CompileResult._rebuild(context, *stored)
        _announce_compiling()
        return None

    def save_overload(self, signature: object, compiled: CompileResult) -> None:
        if compiled.library.has_dynamic_globals:  # These are addresses in this process.
            return
        # The last is the environments of callees, which only `print`, object mode and errors with
        # variable arguments read. Loading them would import much of the compiler.
        stored = *compiled._reduce()[:-1], ()
        for folder in folders(self._package):
            with contextlib.suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                self._file(folder, cpus()[0], signature).save(None, stored)
                return


@functools.cache
def _announce_compiling() -> None:
    logging.getLogger("wavecut").warning("wavecut is compiling what it has not used before...")
