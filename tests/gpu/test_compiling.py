"""Each kernel goes through numba-cuda, NVVM and the linker, as for an H100, up to the driver."""

import contextlib
import gc
import types
from unittest import mock

import cupy
import numpy as np

import wavecut

RUNS_ON = ("compiler",)


def test_every_kernel_compiles_for_sm_90_and_is_cached(monkeypatch, tmp_path):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    from numba import cuda
    from numba.cuda import api, codegen, compiler, dispatcher
    from numba.cuda.cudadrv import devices

    def launch(_stream, config, library, *arguments):
        ptx = library.get_asm_str()
        assert ".target sm_90" in ptx
        assert f".maxntid {config.block[0]}" in ptx
        assert ptx.split(".entry")[1].split("{")[0].count(".param") == len(arguments)

    context = mock.MagicMock(device=types.SimpleNamespace(compute_capability=(9, 0), id=0))
    for owner, name, stand_in in (
        (compiler, "get_current_device", lambda: context.device),
        (dispatcher, "get_current_device", lambda: context.device),
        (devices, "get_context", lambda: context),
        (api, "current_context", lambda: context),
        (devices._runtime, "ensure_context", contextlib.nullcontext),
        (cuda, "gpus", [contextlib.nullcontext()]),
        (dispatcher._Kernel, "bind", lambda kernel: kernel.library.get_cubin()),
        (codegen.CUDACodeLibrary, "get_cufunc", lambda self: types.SimpleNamespace(kernel=self)),
        (dispatcher, "launch", launch),
    ):
        monkeypatch.setattr(owner, name, stand_in)
    from wavecut.superpixel.cuda.runtime import Kernel

    image = np.random.default_rng(0).random((200, 200, 3), np.float32)
    wavecut.superpixels(cupy.asarray(image))
    wavecut.superpixels(cupy.asarray(image)[::-1, :, 0])
    kernels = [each.compiled for each in gc.get_objects() if type(each) is Kernel]
    assert len(kernels) == 7
    for kernel in kernels:
        assert kernel._cache.load_overload(kernel.signatures[0], kernel.targetctx)
