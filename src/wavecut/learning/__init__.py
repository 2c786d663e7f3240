"""Fitting the learned models. It needs PyTorch, which using them does not."""
