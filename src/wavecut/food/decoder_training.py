"""Fitting a `Decoder` to random crops of photos' patches. It needs PyTorch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch.nn import functional

from wavecut.food.decoder import EPSILON, SHAPES, UPSAMPLING, Decoder, decode

# These were set by hand, and checked on sources that were left out of training.
#: A step takes so many crops of this side, in patches, and compares so many places in each.
_CROPS, _SIDE, _PLACES = 16, 14, 96
#: A crop may start this far outside, and is moved in, or the frame would seldom be seen.
_OVERHANG = 2
_DROPOUT, _WEIGHT_DECAY, _WARMING_STEPS = 0.3, 0.1, 30
#: An object's pixels weigh as the root of this share of the photo over its own, within these bounds.
_USUAL_SHARE, _WEIGHT_BOUNDS = 0.08, (0.6, 3)
#: Two places are as likely as not in one object at this distance, and the logit has this slope.
_EVEN_DISTANCE, _SLOPE = 2, 2
_GROUPING_WEIGHT = 2
#: A mask is read at so many points along each side of an output.
_SAMPLES = 2
_UNKNOWN = -1


class Targets(NamedTuple):
    """A photo's patches, and maps at the size of the decoder's output."""

    patches: np.ndarray
    food: np.ndarray  #: the share of each place
    objects: np.ndarray  #: its label, or 0 if it is not mostly one object's
    weights: np.ndarray
    #: The weight of the background where the decoder sees food: 0 if food may well be unmarked.
    trust: float = 1


def targets_for(patches: np.ndarray, mask: np.ndarray) -> Targets:
    """Masked pixels get no weight."""
    rows, columns = (UPSAMPLING * length for length in patches.shape[:2])
    values = np.ma.getdata(mask).astype(np.int32)
    labels = Image.fromarray(np.where(np.ma.getmask(mask), _UNKNOWN, values))
    points = np.asarray(
        labels.resize((_SAMPLES * columns, _SAMPLES * rows), Image.Resampling.NEAREST)
    )
    points = (
        points.reshape(rows, _SAMPLES, columns, _SAMPLES).swapaxes(1, 2).reshape(rows, columns, -1)
    )
    highest, middle = points.max(axis=-1), np.sort(points)[..., 1:3]
    _, inverse, counts = np.unique(highest, return_inverse=True, return_counts=True)
    weights = np.sqrt(_USUAL_SHARE * highest.size / counts[inverse]).clip(*_WEIGHT_BOUNDS)
    weights = np.where(highest > 0, weights, 1) * (points != _UNKNOWN).all(axis=-1)
    objects = np.where(middle[..., 0] == middle[..., 1], middle[..., 0].clip(0), 0)
    return Targets(patches, (points > 0).mean(-1, np.float32), objects, weights.astype(np.float32))


def untrained_decoder(photos: Sequence[Targets]) -> Decoder:
    rng = np.random.default_rng(0)
    sample = np.vstack(
        [each.patches[::8, ::8].reshape(-1, SHAPES["scaling"][1]) for each in photos]
    )
    parts = {
        name: rng.uniform(-1, 1, shape) / (shape[-1] if name == "kernels" else shape[-2] ** 0.5)
        for name, shape in SHAPES.items()
    }
    parts["scaling"] = np.array([sample.mean(axis=0, dtype=float), sample.std(axis=0, dtype=float)])
    return Decoder(**{name: part.astype(np.float32) for name, part in parts.items()})


def fit_decoder(
    photos: Sequence[Targets],
    start: Decoder,
    steps: int,
    rate: float,
    chances: np.ndarray | None = None,
) -> Decoder:
    """AdamW, at a rate that falls to nothing. Each photo is drawn by its share of the `chances`."""
    rng = np.random.default_rng(steps)  # PyTorch's generator belongs to the caller.
    mean, deviation = torch.tensor(start.scaling)
    layers = [torch.tensor(layer, requires_grad=True) for layer in start[1:]]
    optimiser = torch.optim.AdamW(layers, weight_decay=_WEIGHT_DECAY, fused=True)
    drawn = rng.choice(
        len(photos), (steps, _CROPS), p=None if chances is None else chances / chances.sum()
    )
    threads = torch.get_num_threads()
    # The network is too small for more threads, whose waiting stalls a busy machine.
    torch.set_num_threads(1)
    try:
        for step, indices in enumerate(drawn):
            crops = [_crop(photos[index], rng) for index in indices]
            patches, *maps = (torch.from_numpy(np.stack(each)) for each in zip(*crops, strict=True))
            kept = torch.from_numpy(rng.random((_CROPS, 1, 1, len(mean))) > _DROPOUT)
            inputs = patches.float().sub_(mean).mul_(kept / (deviation * (1 - _DROPOUT)))
            outputs = decode(inputs, layers, _convolve, torch.relu, _normalise).float()
            optimiser.param_groups[0]["lr"] = rate * min(
                (step + 1) / _WARMING_STEPS, 1 - step / steps
            )
            optimiser.zero_grad()
            _loss(outputs, maps, rng, step > _WARMING_STEPS).backward()
            optimiser.step()
    finally:
        torch.set_num_threads(threads)
    return Decoder(start.scaling, *(layer.detach().numpy() for layer in layers))


def _crop(photo: Targets, rng: np.random.Generator) -> Targets:
    """A photo too narrow for it is mirrored."""
    rows, columns, _ = photo.patches.shape
    top, left = (
        max(min(rng.integers(-_OVERHANG, max(room, 0) + _OVERHANG + 1), room), 0)
        for room in (rows - _SIDE, columns - _SIDE)
    )

    def window(values: np.ndarray, scale: int = UPSAMPLING) -> np.ndarray:
        side = scale * _SIDE
        part = values[scale * top : scale * top + side, scale * left : scale * left + side]
        padding = [(0, side - length) for length in part.shape[:2]] + [(0, 0)] * (part.ndim - 2)
        return part if min(rows, columns) >= _SIDE else np.pad(part, padding, "symmetric")

    maps = window(photo.food), window(photo.objects), window(photo.weights)
    return Targets(window(photo.patches, 1), *maps, photo.trust)


def _loss(
    outputs: torch.Tensor,
    targets: Sequence[torch.Tensor],
    rng: np.random.Generator,
    may_doubt: bool,
) -> torch.Tensor:
    """The logistic losses of "it is food", and of "these two places are in one object"."""
    food, objects, weights, trust = targets
    logits, embeddings = outputs[..., 0], outputs[..., 1:].flatten(1, 2)
    doubted = (food == 0) & (logits.detach() > 0) & may_doubt
    trusted = weights * torch.where(doubted, trust.float()[:, None, None], 1)
    finding = functional.binary_cross_entropy_with_logits(logits, food, trusted)

    totals = (weights * (objects > 0)).flatten(1).cumsum(dim=1)
    draws = torch.from_numpy(rng.random((len(totals), _PLACES), np.float32)) * totals[:, -1:]
    places = torch.searchsorted(totals, draws)
    labels = objects.flatten(1).gather(1, places)
    points = embeddings.take_along_dim(places[..., None], dim=1)
    squares = points.square().sum(dim=-1)
    apart = (squares[:, :, None] + squares[:, None] - 2 * (points @ points.mT).float()).clip(0)
    # The root has no slope at 0.
    alike = _SLOPE * (_EVEN_DISTANCE - (apart + 0.01).sqrt())
    same, known = labels[:, :, None] == labels[:, None], totals[:, -1:, None] > 0
    grouping = functional.binary_cross_entropy_with_logits(alike, same.float(), known.float())
    return finding + _GROUPING_WEIGHT * grouping


def _convolve(values: torch.Tensor, kernel: torch.Tensor) -> torch.Tensor:
    bands = values.permute(0, 3, 1, 2)
    mixed = functional.conv2d(bands, kernel[:, None], padding="same", groups=len(kernel))
    return mixed.permute(0, 2, 3, 1)


def _normalise(values: torch.Tensor) -> torch.Tensor:
    return functional.layer_norm(values, values.shape[-1:], eps=EPSILON)
