"""Which processor a call runs on."""

import re
from typing import Any

#: DLPack's numbers for CUDA memory, plain and managed.
_CUDA = (2, 13)


class DeviceError(RuntimeError):
    """The GPU that was asked for is not there."""

    def __str__(self) -> str:
        index, why = self.args
        return f"CUDA GPU {index} was not found ({why}): leave the device out to use the CPU"


def gpu_holding(array: Any) -> int | None:
    """The number of the GPU that an array is on, if any."""
    kind, index = array.__dlpack_device__() if hasattr(array, "__dlpack_device__") else (0, 0)
    return int(index) if kind in _CUDA else None


def plain_tensor(tensor: Any) -> Any:
    """A PyTorch tensor without gradients or 16-bit floats, which other libraries cannot see."""
    is_half = tensor.is_floating_point() and tensor.element_size() < 4
    return tensor.detach().float() if is_half else tensor.detach()


def on_host(thing: Any) -> Any:
    """As it is, unless NumPy could not read it there."""
    import numpy as np  # Not above, or `--help` would wait for it.

    if hasattr(thing, "detach"):
        return plain_tensor(thing).cpu()
    return thing if gpu_holding(thing) is None else np.from_dlpack(thing, device="cpu")


def gpu_for(device: Any, image: Any) -> int | None:
    """The GPU that `device` names, or None for the CPU; by default, where the image is."""
    home = gpu_holding(image)
    if device is None:
        return home
    if not (named := re.fullmatch(r"cpu|(cuda)(?::(\d+))?", str(device))):
        raise ValueError(f'device must be "cpu", "cuda" or "cuda:N", not {device!r}')
    index = int(named[2] or home or 0) if named[1] else None
    if None not in (index, home) and index != home:
        raise ValueError(f"the image is on cuda:{home}, not on {device}: move it there first")
    return index
