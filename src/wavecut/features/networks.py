"""Running the shipped ONNX graphs."""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Callable, Mapping
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from wavecut.core.checks import DeviceError

if TYPE_CHECKING:
    import onnxruntime

_CUDA = "CUDAExecutionProvider"
#: For each process, since a fork may copy a lock that is held.
_loading: dict[int, threading.Lock] = {}


class Network(NamedTuple):
    """A graph, and what gives its weights if the file has none."""

    name: str | Path  #: a name in `models/`, or a path
    weights: Callable[[], Mapping[str, np.ndarray]] = dict

    def session(self, threads: int, gpu: int | None = None) -> onnxruntime.InferenceSession:
        """A forked process gets its own, since a session's threads stay behind."""
        with _loading.setdefault(os.getpid(), threading.Lock()):
            return _session(self, threads, gpu, os.getpid())

    def run(self, threads: int, gpu: int | None = None, **inputs: np.ndarray) -> list[np.ndarray]:
        return self.session(threads, gpu).run(None, inputs)


@functools.cache
def _session(
    network: Network, threads: int, gpu: int | None, _process: int
) -> onnxruntime.InferenceSession:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read on import; the API's switch is too late.
    import onnxruntime

    if gpu is not None and _CUDA not in onnxruntime.get_available_providers():
        raise DeviceError(gpu, "onnxruntime-gpu is not installed in place of onnxruntime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")
    weights = network.weights()
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(each) for each in weights.values()]
    if weights:
        options.add_external_initializers(list(weights), values)
    name = network.name
    file = name if isinstance(name, Path) else resources.files("wavecut") / f"models/{name}.onnx"
    providers = [(_CUDA, {"device_id": gpu})] * (gpu is not None) + [("CPUExecutionProvider", {})]
    session = onnxruntime.InferenceSession(file.read_bytes(), options, providers)
    # Where CUDA cannot start, ONNX Runtime says why and goes on with the CPU.
    if gpu is not None and _CUDA not in session.get_providers():
        raise DeviceError(gpu, "ONNX Runtime could not start CUDA on it")
    return session
