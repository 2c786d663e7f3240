"""Each kernel goes through numba-cuda, NVVM and the linker, as for an H100, but is not launched."""

import gc
import types

import numpy as np

import wavecut

RUNS_ON = ("compiler",)


def test_every_kernel_compiles_for_sm_90_and_is_cached(monkeypatch, tmp_path):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    from numba import cuda
    from numba.cuda import codegen, compiler, dispatcher

    device = types.SimpleNamespace(compute_capability=(9, 0))
    for module in (compiler, dispatcher):
        monkeypatch.setattr(module, "get_current_device", lambda: device)
    monkeypatch.setattr(
        codegen.devices, "get_context", lambda: types.SimpleNamespace(device=device)
    )
    monkeypatch.setattr(dispatcher._Kernel, "bind", lambda kernel: kernel.library.get_cubin())
    monkeypatch.setattr(cuda, "as_cuda_array", lambda held, sync: held.array)
    monkeypatch.setattr(cuda, "gpus", [memoryview(b"")])
    from wavecut.gpu import runtime

    def build(kernel, _, *arguments):
        signature = tuple(map(kernel.compiled.typeof_pyval, map(runtime._as_argument, arguments)))
        built[kernel] = signature, kernel.compiled.compile(signature).library.get_asm_str()

    built = {}
    monkeypatch.setattr(runtime.Kernel, "__call__", build)
    image = np.random.default_rng(0).random((200, 200, 3), np.float32)
    wavecut.superpixels(image, device="cuda")
    assert set(built) == {each for each in gc.get_objects() if type(each) is runtime.Kernel}
    for kernel, (signature, ptx) in built.items():
        assert ".target sm_90" in ptx
        assert f".maxntid {kernel.threads}" in ptx
        assert kernel.compiled._cache.load_overload(signature, kernel.compiled.targetctx)
