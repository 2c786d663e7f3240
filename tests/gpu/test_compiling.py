"""Each kernel goes through numba-cuda, NVVM and the linker, as for an H100, up to the driver."""

import contextlib
import gc
import re
import types
from unittest import mock

import cupy
import numpy as np

import wavecut

RUNS_ON = ("compiler",)
#: What `fastmath` would bring. Roots and logarithms in double precision refine an approximation.
INEXACT = re.compile(r"\b(?:div\.approx|div\.full|sqrt\.approx)\S*|\S*\.ftz\S*\.f32")


def test_every_kernel_compiles_for_sm_90_is_exact_and_is_cached(monkeypatch):
    from numba import cuda
    from numba.cuda import api, codegen, compiler, dispatcher
    from numba.cuda.cudadrv import devices

    libraries, get_cubin = {}, codegen.CUDACodeLibrary.get_cubin

    def noted_cubin(library):
        libraries[bytes(get_cubin(library).code)] = library
        return get_cubin(library)

    class Module:
        def load(self, cubin):
            self.ptx = libraries[cubin].get_asm_str()

        def get_function(self, name):
            assert f".entry {name}(" in self.ptx
            return self.launch

        def launch(self, grid, block, words, shared_mem, stream, enable_cooperative_groups):
            assert ".target sm_90" in self.ptx
            assert f".maxntid {block[0]}" in self.ptx
            assert not INEXACT.findall(self.ptx)
            bits = re.findall(r"\.param \.[a-z](\d+)", self.ptx.split(".entry")[1].split("{")[0])
            assert list(map(int, bits)) == [8 * np.asarray(word).itemsize for word in words]

    context = mock.MagicMock(device=types.SimpleNamespace(compute_capability=(9, 0), id=0))
    for owner, name, stand_in in (
        (compiler, "get_current_device", lambda: context.device),
        (dispatcher, "get_current_device", lambda: context.device),
        (devices, "get_context", lambda: context),
        (api, "current_context", lambda: context),
        (devices._runtime, "ensure_context", contextlib.nullcontext),
        (cuda, "gpus", [contextlib.nullcontext()]),
        (dispatcher._Kernel, "bind", lambda kernel: kernel.library.get_cubin()),
        (codegen.CUDACodeLibrary, "get_cubin", noted_cubin),
        (cupy.cuda, "Module", Module),
    ):
        monkeypatch.setattr(owner, name, stand_in, raising=owner is not cupy.cuda)
    from wavecut.superpixel.cuda.runtime import Kernel

    image = np.random.default_rng(0).random((220, 220, 3), np.float32)
    wavecut.superpixels(cupy.asarray(image))
    wavecut.superpixels(cupy.asarray(image)[::-1, :, 0])
    wavecut.superpixels(cupy.asarray(image), seeds=[[0, 0], [99, 99]])
    kernels = [each.compiled for each in gc.get_objects() if issubclass(type(each), Kernel)]
    assert len(kernels) == 6
    for kernel in kernels:
        assert kernel._cache.load_overload(kernel.signatures[0], kernel.targetctx)
