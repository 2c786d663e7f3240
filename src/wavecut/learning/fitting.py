"""Fitting a merging network to the questions that its own merging asks."""

import itertools
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import torch
from torch.nn import functional

from wavecut.learning.examples import Truth, answers
from wavecut.regions.agglomeration import Network, Scene, agglomerate

HIDDEN = (64, 32)
_BATCH = 512
_MOST_QUESTIONS = 30_000


def descend(
    parameters: Iterable[torch.Tensor],
    loss: Callable[[], torch.Tensor],
    steps: int,
    rate: float,
    decay: float,
) -> None:
    """AdamW, at a rate that falls to nothing."""
    optimiser = torch.optim.AdamW(parameters, rate, weight_decay=decay)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = rate * (1 - step / steps)
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()


def by_border_strength(width: int) -> Network:
    """A network to start from, which merges across the weakest border."""
    first = np.zeros((width + 1, 1), np.float32)
    first[1], first[-1] = 1, 8
    return Network(first, np.array([[1], [0]], np.float32), np.array([[1], [-9]], np.float32))


def fit_network(
    photos: Sequence[tuple[Scene, Truth]],
    speck: float,
    start: Network | None = None,
    rounds: int = 4,
    steps: int = 12_000,
) -> Network:
    """In each round, merge with the network so far, and fit again to all the questions yet asked."""
    rng, gathered = np.random.default_rng(0), []
    network = start or by_border_strength(photos[0][0].width)
    for _ in range(rounds):
        for scene, truth in photos:
            history, questions = agglomerate(scene, network, speck, _MOST_QUESTIONS)
            differ, weights = answers(truth, history, questions)
            # Drawing questions by their weight keeps the few large ones, and saves memory.
            chances = np.minimum(weights / 0.2, 1)
            kept = rng.random(len(weights)) < chances
            gathered.append((questions.features[kept], differ[kept], weights[kept] / chances[kept]))
        features, differ, weights = map(np.concatenate, zip(*gathered, strict=True))
        network = fit_to(features, differ, weights, start, steps)
    return network


def fit_to(
    features: np.ndarray,
    chances: np.ndarray,
    weights: np.ndarray,
    start: Network | None,
    steps: int,
    dropout: float = 0,
) -> Network:
    """Weighted logistic loss. It learns on standardised features, and keeps that scaling."""
    mean, deviation = features.mean(axis=0), features.std(axis=0) + np.float32(1e-3)
    rng = np.random.default_rng(0)
    if start is None:
        sizes = itertools.pairwise((features.shape[1], *HIDDEN, 1))
        layers = [rng.normal(0, inputs**-0.5, (inputs + 1, outputs)) for inputs, outputs in sizes]
    else:
        layers = [
            np.vstack(
                [start.first[:-1] * deviation[:, None], start.first[-1] + mean @ start.first[:-1]]
            ),
            *start[1:],
        ]
    tensors = [torch.tensor(layer, dtype=torch.float32, requires_grad=True) for layer in layers]
    data = [
        torch.from_numpy(each.astype(np.float32))
        for each in ((features - mean) / deviation, chances, weights / weights.mean())
    ]

    def loss() -> torch.Tensor:
        batch = torch.from_numpy(rng.integers(len(features), size=_BATCH))
        values, targets, importance = (column[batch] for column in data)
        if dropout:
            values = (
                values
                * torch.from_numpy(rng.random(values.shape, np.float32) > dropout)
                / (1 - dropout)
            )
        for depth, layer in enumerate(tensors):
            values = torch.addmm(layer[-1], values.relu() if depth else values, layer[:-1])
        return functional.binary_cross_entropy_with_logits(values[:, 0], targets, importance)

    descend(tensors, loss, steps, *((3e-3, 0.3) if start is None else (1e-3, 0)))
    first, second, last = (tensor.detach().numpy() for tensor in tensors)
    scaled = first[:-1] / deviation[:, None]
    return Network(np.vstack([scaled, first[-1] - mean @ scaled]), second, last)


def fit_projection(
    photos: Sequence[tuple[np.ndarray, np.ndarray, Truth]], size: int = 32, steps: int = 2500
) -> np.ndarray:
    """A linear map after which `exp(-distance ** 2)` is the chance that two superpixels are one region.

    Each photo is its superpixels' features and centres, and its truth.
    """
    rng = np.random.default_rng(0)
    projection = torch.tensor(
        rng.normal(0, 0.15, (photos[0][0].shape[1], size)), dtype=torch.float32, requires_grad=True
    )

    def loss() -> torch.Tensor:
        columns = []
        for index in rng.integers(len(photos), size=8):
            features, centres, truth = photos[index]
            one, other = rng.integers(1, len(features), (2, 400))
            near = np.argsort(np.linalg.norm(centres[one] - centres[other], axis=1))[:128]
            one, other = one[near], other[near]
            columns.append(
                (
                    features[one] - features[other],
                    *truth.sameness(truth.counts[one], truth.counts[other]),
                )
            )
        gaps, same, known = (
            torch.from_numpy(np.concatenate(each, dtype=np.float32))
            for each in zip(*columns, strict=True)
        )
        apart = (gaps @ projection).square().sum(dim=1) + 0.02
        return (known * (same * apart - (1 - same) * torch.log(-torch.expm1(-apart)))).mean()

    descend([projection], loss, steps, 3e-3, 0.5)
    return projection.detach().numpy()
