"""DINOv2's patch features (Oquab et al., 2023). The graph is shipped, and the weights are fetched."""

import errno
import math
import os
import zlib
from pathlib import Path

import numpy as np
from PIL import Image

from wavecut.core.image import Raster
from wavecut.core.pyramid import pyramid
from wavecut.features.networks import Network

MODEL = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
#: A folder with the model's files, for a machine that cannot reach the hub.
FOLDER_VARIABLE = "WAVECUT_DINOV2"
CHANNELS = 384
#: The blocks whose features the graph gives; the last is the network's output.
LAYERS = (6, 9, 12)
#: About the length of a patch's features.
USUAL_NORM = 45
#: The same in each of `LAYERS`, on a train photo.
_LAYER_NORMS = (105, 87, 50)
PATCH = 14
#: A 4:3 photo is seen at 448x336, and any other with as many patches.
_PATCHES = 32 * 24
#: Seven bits: with eight, the sums overflow on x86 processors that lack VNNI.
_LARGEST_INTEGER = 63
_FILE = "model.safetensors"
#: CRC-32 of the weights in the order of their names, which a copy that was saved anew keeps.
_CHECKSUM = 0x6B5573B2
_ADVICE = f"copy {_FILE} of {MODEL} to a folder, and name that folder in {FOLDER_VARIABLE}"


def load_weights() -> dict[str, np.ndarray]:
    """From the user's folder, or else from the hub's cache."""
    import safetensors.numpy

    folder = os.environ.get(FOLDER_VARIABLE)
    path = Path(folder).expanduser() / _FILE if folder else _downloaded()
    try:
        weights = safetensors.numpy.load_file(path)
        weights.pop("embeddings.mask_token", None)
        checksum = 0
        for name in sorted(weights):
            checksum = zlib.crc32(weights[name].data, checksum)
        if checksum != _CHECKSUM:
            raise ValueError("it is damaged, or holds another model")
    except (OSError, TypeError, ValueError, safetensors.SafetensorError) as error:
        advice = _ADVICE if folder else f"delete {path.resolve()}, and it is downloaded again"
        raise ImportError(f"cannot use {path} ({error}): {advice}") from error
    return weights


def _downloaded() -> Path:
    """The hub's client shows a progress bar, locks the file, and keeps it only once it is whole."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import constants, hf_hub_download

    try:
        return Path(hf_hub_download(MODEL, _FILE, revision=REVISION, token=False))
    except Exception as error:  # Each of its transports has errors of its own.
        if isinstance(error, OSError) and error.errno in (errno.EACCES, errno.EROFS, errno.ENOSPC):
            cause = f"cannot write {MODEL} to {constants.HF_HUB_CACHE} ({error.strerror})"
            remedy = "name another folder in HF_HUB_CACHE"
        else:
            cause = f"cannot download {MODEL} ({type(error).__name__})"
            remedy = "connect to huggingface.co and try again"
        raise ImportError(f"{cause}: {remedy}, or {_ADVICE}") from error


def quantised_weights() -> dict[str, np.ndarray]:
    """Each matrix of the blocks as int8 with a row for each input, and a step for each output."""
    weights = load_weights()
    for name in [name for name in weights if weights[name].ndim == 2]:
        steps = np.abs(weights[name]).max(axis=1) / np.float32(_LARGEST_INTEGER)
        weights[name] = np.rint(weights[name] / steps[:, None]).astype(np.int8).T.copy()
        weights[f"{name}.steps"] = steps
    return weights


#: CUDA has no kernels for the quantised graph.
ON_CPU, ON_GPU = Network("dinov2-int8", quantised_weights), Network("dinov2", load_weights)


def layer_features(raster: Raster, gpu: int | None, threads: int) -> np.ndarray:
    """(layers, rows, columns, 384) float32 features of a grid of patches that spans the photo."""
    *_, level = pyramid(raster, _PATCHES * PATCH**2 * raster.area / math.prod(raster.shape), 1)
    rgb = level.pixels
    rows = round(min(max((_PATCHES * rgb.shape[0] / rgb.shape[1]) ** 0.5, 1), _PATCHES))
    columns = round(_PATCHES / rows)
    size = columns * PATCH, rows * PATCH
    resized = np.asarray(Image.fromarray(rgb).resize(size, Image.Resampling.BICUBIC))
    patches = resized.reshape(rows, PATCH, columns, PATCH, 3).swapaxes(1, 2)
    network = ON_CPU if gpu is None else ON_GPU
    (tokens,) = network.run(threads, gpu, patches=np.ascontiguousarray(patches))
    return tokens[:, 1:].reshape(len(LAYERS), rows, columns, CHANNELS)


def patch_features(raster: Raster, gpu: int | None = None, threads: int = 1) -> np.ndarray:
    """Those of the last layer."""
    return layer_features(raster, gpu, threads)[-1]


def stacked_features(raster: Raster, gpu: int | None = None, threads: int = 1) -> np.ndarray:
    """Those of all the layers side by side, each with an equal share of `USUAL_NORM`."""
    layers = zip(layer_features(raster, gpu, threads), _LAYER_NORMS, strict=True)
    share = USUAL_NORM / math.sqrt(len(LAYERS))
    return np.concatenate([layer * (share / norm) for layer, norm in layers], axis=-1)
