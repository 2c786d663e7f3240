"""Superpixels for PyTorch: graphs for PyTorch Geometric, and pooling that passes gradients."""

from wavecut.core.checks import needs

with needs("wavecut.torch", "deep"):
    import torch  # noqa: F401

from wavecut.torch.pooling import pool, unpool
from wavecut.torch.transform import ToSuperpixels

__all__ = ["ToSuperpixels", "pool", "unpool"]
