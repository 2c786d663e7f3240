"""DINOv2's patch features (Oquab et al., 2023), from the `deep` extra."""

from __future__ import annotations

import functools
import math
import os
import threading
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from wavecut.core.checks import DeviceError, needs
from wavecut.core.image import Raster
from wavecut.core.pyramid import pyramid

if TYPE_CHECKING:
    import torch

MODEL = "facebook/dinov2-small"
#: A folder with the model's files, for a machine that cannot reach the hub.
FOLDER_VARIABLE = "WAVECUT_DINOV2"
CHANNELS = 384
#: About the length of a patch's features.
USUAL_NORM = 45
_PATCH = 14
#: A 4:3 photo is seen at 448x336, and any other with as many patches.
_PATCHES = 32 * 24
#: ImageNet's, with which DINOv2 was trained.
_MEAN, _DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
_loading = threading.Lock()


def load_model(gpu: int | None = None) -> torch.nn.Module:
    """The network, downloaded the first time and read from the hub's cache ever after."""
    with _loading:
        return _load(os.environ.get(FOLDER_VARIABLE, MODEL), gpu)


@functools.cache
def _load(name: str, gpu: int | None) -> torch.nn.Module:
    with needs("DINOv2", "deep"):
        import torch
        from transformers import Dinov2Model
        from transformers.utils import logging
    if gpu is not None and gpu >= (found := torch.cuda.device_count()):
        raise DeviceError(gpu, f"PyTorch {torch.__version__} sees {found}")
    logging.disable_progress_bar()
    for cached in (True, False):
        try:
            model = Dinov2Model.from_pretrained(name, local_files_only=cached, use_safetensors=True)
            return model if gpu is None else model.cuda(gpu)
        except (OSError, ValueError) as error:
            cause = error
    raise ImportError(
        f"cannot load {name}: connect to huggingface.co once, or copy the files of {MODEL} "
        f"to a folder and name it in {FOLDER_VARIABLE}"
    ) from cause


def patch_features(raster: Raster, gpu: int | None = None) -> np.ndarray:
    """(rows, columns, 384) float32 features of a grid of patches that spans the photo."""
    model = load_model(gpu)
    import torch

    *_, level = pyramid(raster, _PATCHES * _PATCH**2 * raster.area / math.prod(raster.shape), 1)
    rgb = level.pixels
    rows = round(min(max((_PATCHES * rgb.shape[0] / rgb.shape[1]) ** 0.5, 1), _PATCHES))
    columns = round(_PATCHES / rows)
    size = columns * _PATCH, rows * _PATCH
    resized = Image.fromarray(rgb).resize(size, Image.Resampling.BICUBIC)
    values = (np.asarray(resized) / np.float32(255) - _MEAN) / _DEVIATION
    with torch.inference_mode():
        photo = torch.from_numpy(values).permute(2, 0, 1).to(model.device)
        tokens = model(photo[None]).last_hidden_state
    return tokens[0, 1:].cpu().numpy().reshape(rows, columns, CHANNELS)
