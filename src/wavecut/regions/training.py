"""Fitting a merging network to the pairs that its own merging meets. It needs PyTorch."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from wavecut.core.labels import contingency_table
from wavecut.core.runs import Runs
from wavecut.regions.agglomeration import MLP, GraphFeatures, History, TrainingSamples, agglomerate

HIDDEN = (64, 32)
_BATCH = 512
_MOST_SAMPLES = 30_000


class GroundTruth(NamedTuple):
    """Each superpixel's pixels in each true segment: (labels, truths, segments)."""

    counts: np.ndarray
    #: Whether segment 0 is a background, of which nothing says how it divides.
    has_background: bool

    def sameness(self, one: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For rows of counts: the chance that their pixels share a segment, and how sure that is."""
        one, other = (
            each / np.maximum(each.sum(axis=-1, keepdims=True), 1) for each in (one, other)
        )
        same = np.einsum("...ts,...ts->...", one, other) / one.shape[-2]
        unknown = self.has_background * (one[..., 0] * other[..., 0]).mean(axis=-1)
        return ((same - unknown) / np.maximum(1 - unknown, 1e-6)).clip(0, 1), 1 - unknown


def ground_truth_for(superpixels: Runs, truths: np.ndarray, has_background: bool) -> GroundTruth:
    """From a stack of label images."""
    tables = [contingency_table(superpixels, truth) for truth in truths]
    counts = np.zeros(
        (tables[0].rows, len(tables), max(table.columns for table in tables)), np.float32
    )
    for index, table in enumerate(tables):
        counts[table.pairs[:, 0], index, table.pairs[:, 1]] = table.counts
    return GroundTruth(counts, has_background)


def targets_for(
    truth: GroundTruth, history: History, questions: TrainingSamples
) -> tuple[np.ndarray, np.ndarray]:
    """For each question, how likely the two regions differ, and how much the answer weighs."""
    count = len(truth.counts)
    # Every region that ever existed gets a row; `rows[time]` has each label's row at that time.
    counts = np.concatenate([truth.counts, np.empty_like(truth.counts)])
    rows = np.tile(np.arange(count), (len(history.merges) + 1, 1))
    for time, (kept, gone) in enumerate(history.merges):
        counts[count + time] = counts[rows[time, kept]] + counts[rows[time, gone]]
        rows[time + 1 :, kept] = count + time
    one, other = (counts[rows[questions.subjects[:, 2], side]] for side in questions.subjects.T[:2])
    same, known = truth.sameness(one, other)
    smaller = np.minimum(one[:, 0].sum(axis=1), other[:, 0].sum(axis=1)) / truth.counts[:, 0].sum()
    return 1 - same, known * np.sqrt(smaller)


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


def by_border_strength(width: int) -> MLP:
    """A network to start from, which merges across the weakest border."""
    first = np.zeros((width + 1, 1), np.float32)
    first[1], first[-1] = 1, 8
    return MLP(first, np.array([[1], [0]], np.float32), np.array([[1], [-9]], np.float32))


def fit_network(
    photos: Sequence[tuple[GraphFeatures, GroundTruth]],
    speck: float,
    start: MLP | None = None,
    rounds: int = 4,
    steps: int = 12_000,
) -> MLP:
    """In each round, merge with the network so far, and fit again to all the questions yet asked."""
    rng, gathered = np.random.default_rng(0), []
    network = start or by_border_strength(photos[0][0].width)
    for _ in range(rounds):
        for scene, truth in photos:
            history, questions = agglomerate(scene, network, speck, _MOST_SAMPLES)
            differ, weights = targets_for(truth, history, questions)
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
    start: MLP | None,
    steps: int,
    dropout: float = 0,
) -> MLP:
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
    return MLP(np.vstack([scaled, first[-1] - mean @ scaled]), second, last)


def fit_projection(
    photos: Sequence[tuple[np.ndarray, np.ndarray, GroundTruth]], size: int = 32, steps: int = 2500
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
