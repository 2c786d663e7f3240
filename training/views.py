"""Random views of an example: at another scale and angle, in another light, stain or polarity."""

import numpy as np
import torch
from fields import Example
from torch.nn import functional

#: Objects are seen at widths in this range, in pixels, as far as their own size allows.
WIDTHS = (9, 70)


def usual_zoom(example, rng):
    if example.width is None:
        return np.exp(rng.uniform(-0.45, 0.4))
    zoom = np.exp(rng.normal(0, 0.2 if example.partial else 0.4))
    return np.clip(zoom * example.width, *WIDTHS) / example.width


def view(example, shape, zoom, rng):
    """A crop of `shape`, mirrored where it passes the frame."""
    photo = example.width is None
    height, width = example.image.shape[:2]
    angle = rng.normal(0, 0.07) if photo and rng.random() < 0.8 else rng.uniform(-np.pi, np.pi)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    sides, frame = np.array(shape[::-1]) / zoom, np.array([[width], [height]])
    centre = rng.uniform(-1.1, 1.1, (2, 1)).clip(-1, 1) * (1 - sides[:, None] / frame).clip(0)
    matrix = np.hstack([turn * [rng.choice([-1, 1]), 1] * sides / frame, centre]).astype(np.float32)
    down, across = ((2 * np.arange(n, dtype=np.float32) + 1) / n - 1 for n in shape)
    grid = np.stack([a * across + (b * down + c)[:, None] for a, b, c in matrix], axis=-1)
    grid = torch.from_numpy(grid)[None]

    def sampled(values, mode, at=grid):
        return functional.grid_sample(values.float(), at, mode, "reflection", False)[0].numpy()

    image = torch.tensor(example.image)[None].permute(0, 3, 1, 2)
    if zoom < 0.7:
        image = functional.interpolate(image, None, 1.2 * zoom, "bilinear", antialias=True)
    image = relit(sampled(image.contiguous(), "bicubic").clip(0, 255) / 255, photo, rng)
    patches = example.patches
    if patches is not None:
        patches = torch.from_numpy(patches)[None].permute(0, 3, 1, 2)
        patches = sampled(patches, "bilinear", grid[:, 8::16, 8::16]).transpose(1, 2, 0)
    return Example(
        _bytes(image),
        sampled(torch.from_numpy(example.truths)[None], "nearest").astype(np.int32),
        example.partial,
        None if photo else example.width * zoom,
        patches,
    )


def mirrored(photo, rng):
    """Without resampling, which would blur DINOv2's patches."""
    image = relit(photo.image[:, ::-1].transpose(2, 0, 1) / np.float32(255), True, rng)
    patches = None if photo.patches is None else photo.patches[:, ::-1]
    return photo._replace(image=_bytes(image), truths=photo.truths[..., ::-1], patches=patches)


def _bytes(planes):
    return (255 * planes.clip(0, 1) + 0.5).astype(np.uint8).transpose(1, 2, 0)


def relit(image, photo, rng):
    """Photos keep nearer to their own colours, which say what things are."""
    if rng.random() < 0.25:
        return image
    wild = rng.random() < (0.1 if photo else 0.7)
    image = image ** float(np.exp(rng.normal(0, 0.25 if wild else 0.15)))
    if wild and rng.random() < 0.2:  # As the scaling of a dim 16-bit image does.
        bend = float(np.exp(rng.uniform(0.5, 3.5)))
        image = np.log1p(bend * image) / float(np.log1p(bend))
    saturation = 0 if rng.random() < (0.25 if wild else 0.06) else np.exp(rng.normal(0, 0.25))
    mixing = saturation * np.eye(3) + (1 - saturation) / 3
    mixing *= np.exp(rng.normal(0, 0.15) + rng.normal(0, 0.04 * (saturation > 0), (3, 1)))
    if wild:
        stain = rng.uniform(0.15, 1, (3, 1)) if rng.random() < 0.35 else np.ones((3, 1))
        stretch = np.exp(rng.uniform(-0.9, 0.1)) / max(float(image.max()), 0.3)
        mixing = mixing[rng.permutation(3)] * stain / stain.max() * stretch
    image = np.tensordot(mixing.astype(np.float32), image, 1)
    if wild:
        image += rng.uniform(0, 1) ** 2 * max(1 - float(image.max()), 0)
        image = 1 - image if rng.random() < 0.4 else image
    if rng.random() < (0.35 if wild else 0.08):
        noise = rng.standard_normal((rng.choice([1, 3]), *image.shape[1:]), np.float32)
        image += noise * (rng.uniform(0, 0.6 if wild else 0.2) * float(image[1].std()))
    return image
