"""Three ways to check the GPU path without a GPU. One must be set up before Numba is imported."""

import contextlib
import functools
import os
import sys
import threading
import time
import types
from concurrent.futures import ThreadPoolExecutor, as_completed
from unittest import mock

import numpy as np

#: A block's shared memory, in which no kernel has more than one array at a time.
_SHARED = np.empty(48 * 1024, np.uint8)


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
    def data(self):
        return types.SimpleNamespace(ptr=self.array.ctypes.data)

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
        return getattr(type(value), "_make", type(value))(map(_bare, value))
    assert not isinstance(value, np.ndarray), "a host array met the device's"
    return value.array if isinstance(value, Held) else value


def _on_device(function):
    return lambda *arguments, **keywords: Held(function(*_bare(arguments), **keywords))


def _empty(shape, dtype):
    """With rubbish in it, as on a device."""
    return Held(np.full(shape, -77).astype(dtype))


def _replace_cupy(multiprocessors=1):
    global REAL
    import cupy as REAL

    def from_numpy(name):
        getattr(REAL, name)
        return _on_device(getattr(np, name))

    idle = types.SimpleNamespace(synchronize=lambda: None)
    device = contextlib.nullcontext()
    device.attributes = {"MultiProcessorCount": multiprocessors}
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
            Device=lambda _: device,
            get_current_stream=lambda: idle,
            runtime=types.SimpleNamespace(getDeviceCount=lambda: 1, getDevice=lambda: 0),
        ),
    )


def _replace_cuda(launch, **members):
    """`launch(function, grid, arguments)` takes the place of compiling and of the driver."""
    import numba

    numba.cuda = _module(
        jit=lambda **_: lambda function: mock.Mock(py_func=function),
        **members,
    )
    from wavecut.superpixel.cuda import runtime

    runtime.Kernel.launch = lambda kernel, grid, arguments, together=False: launch(
        kernel.compiled.py_func, grid, _bare(arguments)
    )


def _module(**members):
    made = types.ModuleType("cuda")
    vars(made).update(members)
    return made


def _add(array, index, value):
    array[index] += value
    return array[index] - value


def _lower(array, index, value):
    array[index] = min(array[index], value)


def _swap(array, index, expected, value):
    old = array[index]
    array[index] = value if old == expected else old
    return old


@functools.cache
def _plain(function):
    """A copy that calls the Python originals of formulas, which the host still needs compiled."""
    scope = dict(function.__globals__)
    for name in set(function.__code__.co_names) - {"cuda"}:
        if hasattr(scope.get(name), "py_func"):
            scope[name] = _plain(scope[name].py_func)
    return types.FunctionType(function.__code__, scope)


def simulator():
    """A Python thread for each CUDA thread, with real barriers. For tiny images.

    Numba's own simulator runs one block after another, so they could not wait for each other.
    """
    _replace_cupy(multiprocessors=2)
    own, lock = threading.local(), threading.Lock()

    def atomic(change):
        def locked(array, index, *values):
            if values == (0,):  # A thread that waits gives way.
                time.sleep(0)
            with lock:
                return change(array, index, *values)

        return locked

    def launch(function, grid, arguments):
        def run(x, y, thread, barrier, shared):
            vars(own).update(
                threadIdx=_module(x=thread),
                blockIdx=_module(x=x, y=y),
                blockDim=_module(x=barrier.parties),
                gridDim=_module(x=grid[0], y=grid[1]),
                syncthreads=barrier.wait,
                shared=_module(array=shared),
            )
            try:
                _plain(function)(*arguments)
            except BaseException:
                barrier.abort()
                raise

        def shared_array(arrays, size, kind):
            return arrays.setdefault(sys._getframe(1).f_lineno, np.full(size or 3, -77, kind))

        jobs = []
        for block in np.ndindex(grid):
            common = threading.Barrier(3), functools.partial(shared_array, {})
            jobs += [(*block, thread, *common) for thread in range(3)]
        with ThreadPoolExecutor(len(jobs)) as pool:
            for done in as_completed([pool.submit(run, *job) for job in jobs]):
                done.result()

    _replace_cuda(
        launch,
        atomic=_module(add=atomic(_add), min=atomic(_lower), cas=atomic(_swap)),
        threadfence=lambda: None,
        __getattr__=lambda name: getattr(own, name),
    )
    from wavecut.superpixel.cuda import runtime

    runtime.MOST_BLOCKS = 3


def one_thread():
    """The kernels compiled for the CPU, as one block of one thread. For real photos."""
    os.environ["NUMBA_BOUNDSCHECK"] = "1"
    _replace_cupy()
    import numba.extending

    njit = numba.njit(error_model="numpy", _nrt=False)
    compiled = functools.cache(njit)

    @numba.extending.intrinsic
    def shared_memory(_):
        def generate(context, builder, *_):
            address = context.get_constant(numba.uintp, _SHARED.ctypes.data)
            return builder.inttoptr(address, context.get_value_type(numba.types.voidptr))

        return numba.types.voidptr(), generate

    @numba.njit(_nrt=True)
    def shared_array(size, kind):
        array = numba.carray(shared_memory(), size or 1, kind)
        array[:] = -77
        return array

    _replace_cuda(
        lambda function, grid, arguments: compiled(function)(*arguments),
        threadIdx=_module(x=0),
        blockIdx=_module(x=0, y=0),
        blockDim=_module(x=1),
        gridDim=_module(x=1, y=1),
        syncthreads=njit(lambda: None),
        threadfence=njit(lambda: None),
        shared=_module(array=shared_array),
        atomic=_module(add=njit(_add), min=njit(_lower), cas=njit(_swap)),
    )


KINDS = {"simulator": simulator, "one-thread": one_thread, "compiler": _replace_cupy}
