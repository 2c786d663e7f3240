"""What no stand-in can show."""

from concurrent.futures import ThreadPoolExecutor

import cupy
import numpy as np
import pytest
from helpers import asa, assert_partition

import wavecut

RUNS_ON = (None,)


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("needs PyTorch with CUDA")
    return torch


def test_many_calls_at_once_agree(photo):
    def divide(_):
        with cupy.cuda.Stream(non_blocking=True):
            return wavecut.superpixels(cupy.asarray(photo), 20_000).get()

    with ThreadPoolExecutor(4) as pool:
        first, *rest = pool.map(divide, range(40))
    assert all(np.array_equal(first, labels) for labels in rest)


def test_a_tensor_gets_a_tensor(torch, photo):
    with torch.cuda.stream(torch.cuda.Stream()):
        images = torch.tensor(photo).cuda().permute(2, 0, 1).expand(3, -1, -1, -1).half()
        labels = wavecut.superpixels(
            images.requires_grad_(), batch=True, channel_axis=1, value_range=(0, 255)
        )
    assert (labels.device, labels.dtype) == (images.device, torch.int32)
    assert np.array_equal(labels[2].cpu(), wavecut.superpixels(photo, device="cuda"))


@pytest.mark.parametrize("kind", ["uint8", "float16", "bfloat16", "float32", "float64"])
def test_a_tensors_layout_changes_nothing(torch, photo, kind):
    images = torch.tensor(np.stack([photo, photo[::-1]])).cuda().permute(0, 3, 1, 2)
    view = images.to(getattr(torch, kind))[..., 10::2]
    expected = wavecut.superpixels(view.float().cpu(), batch=True, channel_axis=1, device="cuda")
    for given in (view, view.contiguous(), view.contiguous(memory_format=torch.channels_last)):
        keywords = (
            {"value_range": (view.min().item(), view.max().item())} if kind == "uint8" else {}
        )
        labels = wavecut.superpixels(given, batch=True, channel_axis=1, **keywords)
        assert min(map(asa, labels.cpu().numpy(), expected)) > 0.999


def test_work_that_a_side_stream_has_queued_comes_first(torch, photo):
    expected, source = wavecut.superpixels(photo, device="cuda"), torch.tensor(photo).cuda()
    image = torch.zeros_like(source)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**8)
        assert np.array_equal(wavecut.superpixels(image.copy_(source)).cpu(), expected)
    with cupy.cuda.Stream(non_blocking=True):
        assert np.array_equal(wavecut.superpixels(cupy.asarray(photo)).get(), expected)


def test_a_mask_may_be_a_tensor(torch, photo):
    image, mask = torch.tensor(photo).cuda(), np.tri(*photo.shape[:2], dtype=bool)
    labels = wavecut.superpixels(image, 50, mask=torch.tensor(mask).cuda())
    assert_partition(labels.cpu().numpy(), 50, mask)


@pytest.mark.parametrize("reduce", ["mean", "sum", "max"])
def test_pooling_and_its_gradients_are_the_cpus(torch, photo, reduce):
    from wavecut.torch import pool, unpool

    images = torch.tensor(photo).cuda().permute(2, 0, 1)[None] / 255
    labels, found = wavecut.superpixels(images, batch=True, channel_axis=1), []
    features = torch.rand(1, 4, *photo.shape[:2], dtype=torch.float64)
    for device in ("cuda", "cpu"):
        given = features.to(device).requires_grad_()
        painted = unpool(pool(given, labels, reduce=reduce), labels)
        painted.square().sum().backward()
        assert painted.device == given.device
        found.append((painted.detach().cpu(), given.grad.cpu()))
    torch.testing.assert_close(*found)


def test_deep_regions_are_the_cpus(photo):
    import onnxruntime

    if "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
        pytest.skip("needs onnxruntime-gpu")
    gpu, cpu = (wavecut.segment(photo, "deep", device=device) for device in ("cuda", "cpu"))
    assert asa(gpu, cpu) > 0.95
