"""Other libraries' arrays: where they are, and bringing them to NumPy."""

import os
import re
import sys
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike

from wavecut.core.checks import check_size

if TYPE_CHECKING:
    import PIL.Image
    import torch
    import xarray

ImageLike: TypeAlias = "ArrayLike | PIL.Image.Image"
Device: TypeAlias = "str | torch.device | None"
#: DLPack's numbers for CUDA memory, plain and managed.
_CUDA = (2, 13)


def is_instance(thing: object, module: str, name: str) -> bool:
    """`isinstance` without importing the class: there is no instance of one that was not imported."""
    return isinstance(thing, getattr(sys.modules.get(module), name, ()))


def is_tensor(thing: object) -> bool:
    return is_instance(thing, "torch", "Tensor")


def is_dask(thing: object) -> bool:
    """Whether it is a Dask array, or an xarray that holds one."""
    if is_instance(thing, "xarray", "DataArray"):
        return bool(cast("xarray.DataArray", thing).chunks)
    return is_instance(thing, "dask.array", "Array")


def gpu_holding(array: object) -> int | None:
    """The number of the GPU that an array is on, if any."""
    kind, index = array.__dlpack_device__() if hasattr(array, "__dlpack_device__") else (0, 0)
    return int(index) if kind in _CUDA else None


def plain_tensor(tensor: Any) -> Any:
    """A PyTorch tensor without gradients or 16-bit floats, which other libraries cannot see."""
    is_half = tensor.is_floating_point() and tensor.element_size() < 4
    return tensor.detach().float() if is_half else tensor.detach()


def on_host(thing: Any) -> Any:
    """As it is, unless NumPy could not read it there."""
    if is_tensor(thing):
        return plain_tensor(thing).cpu()
    return thing if gpu_holding(thing) is None else np.from_dlpack(thing, device="cpu")


def gpu_for(device: Device, image: object) -> int | None:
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


def as_array(name: str, thing: Any) -> np.ndarray:
    """An array of real numbers, which stays masked if it was."""
    if isinstance(thing, str | bytes | os.PathLike):
        raise TypeError(f"{name} must be an array, not a path: read the file first")
    if is_instance(thing, "xarray", "Dataset"):
        raise TypeError(f"{name} must be one variable of the data set, or its to_dataarray()")
    thing = on_host(thing)
    if hasattr(thing, "chunks"):  # A lazy array is refused before it is read.
        check_size(tuple(sorted(thing.shape)[-2:]))
    if is_dask(thing):  # NumPy would drop the mask of a Dask array.
        thing = thing.compute()
    array = thing if isinstance(thing, np.ma.MaskedArray) else np.asarray(thing)
    check_real(name, array.dtype, thing)
    return array


def check_real(name: str, dtype: np.dtype, thing: object) -> None:
    if dtype.kind not in "buif":
        raise TypeError(
            f"{name} must be an array of real numbers, not {dtype} ({type(thing).__name__})"
        )
