"""Three ways to check the GPU path without a GPU. One must be set up before Numba is imported."""

import contextlib
import functools
import os
import sys
import types

import numpy as np


class Held(np.lib.mixins.NDArrayOperatorsMixin):
    """A NumPy array that is as strict as CuPy's: it never mixes with the host's, nor becomes one."""

    def __init__(self, array):
        self.array = np.asarray(array)

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def __array_ufunc__(self, ufunc, method, *arguments, **keywords):
        return _on_device(getattr(ufunc, method))(*arguments, **keywords)

    def __array_function__(self, function, _, arguments, keywords):
        return getattr(sys.modules["cupy"], function.__name__)(*arguments, **keywords)

    def __getattr__(self, name):
        getattr(REAL.ndarray, name)
        found = getattr(self.array, name)
        return _on_device(found) if callable(found) else found

    def __getitem__(self, key):
        return _on_device(self.array.__getitem__)(key)

    def __setitem__(self, key, value):
        _on_device(self.array.__setitem__)(key, value)

    def __len__(self):
        return len(self.array)

    def __bool__(self):
        return bool(self.array)

    def __int__(self):
        return int(self.array)

    @property
    def __cuda_array_interface__(self):
        return self.array.__array_interface__

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, dl_device=None, **keywords):
        assert dl_device == (1, 0)
        return self.array.copy().__dlpack__(**keywords)


def _bare(value):
    if isinstance(value, tuple | list):
        return type(value)(map(_bare, value))
    assert not isinstance(value, np.ndarray), "a host array met the device's"
    return value.array if isinstance(value, Held) else value


def _on_device(function):
    return lambda *arguments, **keywords: Held(function(*_bare(arguments), **keywords))


def _empty(shape, dtype):
    """With rubbish in it, as on a device."""
    return Held(np.full(shape, -77).astype(dtype))


def _replace_cupy():
    global REAL
    import cupy as REAL

    def from_numpy(name):
        getattr(REAL, name)
        return _on_device(getattr(np, name))

    idle = types.SimpleNamespace(synchronize=lambda: None)
    cupy = sys.modules["cupy"] = types.ModuleType("cupy")
    vars(cupy).update(
        __getattr__=from_numpy,
        __file__=__file__,
        ndarray=Held,
        empty=_empty,
        asarray=lambda array, order=None: Held(np.array(array, order=order)),
        asnumpy=lambda held: held.array.copy(),
        from_dlpack=lambda held: Held(held.array),
        cuda=types.SimpleNamespace(
            Device=contextlib.nullcontext,
            Stream=types.SimpleNamespace(null=contextlib.nullcontext(idle)),
            get_current_stream=lambda: idle,
            runtime=types.SimpleNamespace(getDeviceCount=lambda: 1),
        ),
    )


def _replace_cuda(**members):
    import numba

    numba.cuda = types.ModuleType("cuda")
    vars(numba.cuda).update(
        gpus=[contextlib.nullcontext()], as_cuda_array=lambda held, sync: held.array, **members
    )


class _Uncached:
    def __init__(self, launcher):
        self._launcher = launcher

    def __getitem__(self, sizes):
        return self._launcher(sizes)

    def enable_caching(self):
        raise RuntimeError


@functools.cache
def _plain(function):
    """A copy that calls the Python originals of formulas, which the host still needs compiled."""
    scope = dict(function.__globals__)
    for name in set(function.__code__.co_names) - {"cuda"}:
        if hasattr(scope.get(name), "py_func"):
            scope[name] = _plain(scope[name].py_func)
    return types.FunctionType(function.__code__, scope)


def simulator():
    """Numba's: a Python thread for each CUDA thread, with real barriers. For tiny images."""
    os.environ["NUMBA_ENABLE_CUDASIM"] = "1"
    _replace_cupy()
    from numba import cuda
    from numba.cuda.simulator.kernel import _get_kernel_context

    # The simulator shows a kernel's own module where its threads are; our helpers must see it too.
    _replace_cuda(
        jit=lambda **_: lambda function: _Uncached(lambda at: cuda.jit(_plain(function))[at]),
        __getattr__=lambda name: getattr(_get_kernel_context(), name),
    )
    from wavecut.superpixel.cuda import runtime

    runtime.MOST_THREADS, runtime.FEW_THREADS, runtime.LEAST_BLOCKS = 3, 2, 1
    runtime.MOST_BLOCKS = 3


def one_thread():
    """The kernels compiled for the CPU, as one block of one thread. For real photos."""
    _replace_cupy()
    import numba

    def module(**members):
        made = types.ModuleType("cuda")
        vars(made).update(members)
        return made

    @numba.njit
    def add(array, index, value):
        array[index] += value
        return array[index] - value

    @numba.njit
    def lower(array, index, value):
        array[index] = min(array[index], value)

    @numba.njit
    def swap(array, index, expected, value):
        old = array[index]
        array[index] = value if old == expected else old
        return old

    def jit(function):
        compiled = numba.njit(function, error_model="numpy", boundscheck=True)
        return _Uncached(lambda _: compiled)

    _replace_cuda(
        jit=lambda **_: jit,
        threadIdx=module(x=0),
        blockIdx=module(x=0),
        blockDim=module(x=1),
        gridDim=module(x=1),
        syncthreads=numba.njit(lambda: None),
        shared=module(array=numba.njit(lambda size, kind: np.full(size, -77, kind))),
        atomic=module(add=add, min=lower, cas=swap),
    )


KINDS = {"simulator": simulator, "one-thread": one_thread, "compiler": _replace_cupy}
