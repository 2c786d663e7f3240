"""What no stand-in can show."""

from concurrent.futures import ThreadPoolExecutor

import cupy
import numpy as np
import pytest
from helpers import asa

import wavecut

RUNS_ON = (None,)


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("needs PyTorch with CUDA")
    return torch


def test_many_calls_at_once_agree(photo):
    held = cupy.asarray(photo)
    with ThreadPoolExecutor(4) as pool:
        first, *rest = pool.map(lambda _: cupy.asnumpy(wavecut.superpixels(held)), range(40))
    assert all(np.array_equal(first, labels) for labels in rest)


def test_a_tensor_gets_a_tensor(torch, photo):
    with torch.cuda.stream(torch.cuda.Stream()):
        images = torch.tensor(photo).cuda().permute(2, 0, 1).expand(3, -1, -1, -1).half()
        labels = wavecut.superpixels(
            images.requires_grad_(), batch=True, channel_axis=1, value_range=(0, 255)
        )
    assert (labels.device, labels.dtype) == (images.device, torch.int32)
    assert np.array_equal(labels[2].cpu(), wavecut.superpixels(photo, device="cuda"))


def test_deep_regions_are_the_cpus(torch, dinov2, photo):
    import onnxruntime

    if "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
        pytest.skip("needs onnxruntime-gpu")
    gpu, cpu = (wavecut.segment(photo, "deep", device=device) for device in ("cuda", "cpu"))
    assert asa(gpu, cpu) > 0.95
