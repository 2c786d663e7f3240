"""Fitting a merging MLP to the pairs that its own merging meets."""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from wavecut.core.labels import contingency_table
from wavecut.core.runs import Runs
from wavecut.regions.agglomeration import History, TrainingSamples, agglomerate, feature_count
from wavecut.regions.graph_features import STRENGTH, GraphFeatures
from wavecut.regions.model import MLP

# These were set by hand. The shipped models were fitted with them.
HIDDEN = (64, 32)
_BATCH = 512
#: For each photo in each round.
_MOST_SAMPLES = 30_000
#: A sample of less weight is kept only by chance, which saves memory and loses no heavy one.
_SURE_WEIGHT = 0.2
_ROUNDS, _STEPS = 3, 12_000
#: AdamW's learning rate and weight decay.
_FOR_MLP, _FOR_PROJECTION = (3e-3, 0.3), (3e-3, 0.5)
#: A step of the projection's fit takes the nearest of some random pairs from each of a few photos.
_PHOTOS_PER_STEP, _PAIRS_DRAWN, _PAIRS_KEPT = 8, 400, 128
_PROJECTED_SIZE, _PROJECTION_STEPS, _PROJECTION_DEVIATION = 32, 2500, 0.15
#: Added to squared distances, so that the loss of two equal superpixels stays finite.
_LEAST_DISTANCE = 0.02


class GroundTruth(NamedTuple):
    """Each superpixel's pixels in each true segment: (labels, annotators, segments)."""

    counts: np.ndarray
    #: Whether segment 0 is a background, of which nothing says how it divides.
    has_background: bool
    #: The odds that a region of fewer pixels is one of its own are lowered in proportion.
    least_size: float = 1
    #: How far the background is taken for one region all the same.
    background_weight: float = 0

    def affinity(self, one: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For rows of counts: the chance that their pixels share a segment, and how sure that is."""
        one, other = (each / each.sum(axis=-1, keepdims=True).clip(1) for each in (one, other))
        same = np.einsum("...ts,...ts->...", one, other) / one.shape[-2]
        doubt = self.has_background * (1 - self.background_weight)
        unknown = doubt * (one[..., 0] * other[..., 0]).mean(axis=-1)
        is_marked = one.any(axis=(-2, -1)) & other.any(axis=(-2, -1))
        known = 1 - unknown
        return ((same - unknown) / np.maximum(known, 1e-6)).clip(0, 1), is_marked * known


def ground_truth_for(superpixels: Runs, stack: np.ndarray, has_background: bool) -> GroundTruth:
    """From a label image for each annotator."""
    tables = [contingency_table(superpixels, each) for each in stack]
    shape = superpixels.highest + 1, len(tables), max(table.columns for table in tables)
    counts = np.zeros(shape, np.float32)
    for annotator, table in enumerate(tables):
        rows, columns = table.pairs.T
        counts[rows, annotator, columns] = table.counts
    return GroundTruth(counts, has_background)


def fit_merger(
    photos: Sequence[tuple[GraphFeatures, GroundTruth]],
    min_area: float,
) -> MLP:
    """In each round, merge with the MLP so far, and fit again to all the samples yet gathered."""
    rng, gathered = np.random.default_rng(0), []
    mlp = _by_border_strength(feature_count(photos[0][0]))
    for _ in range(_ROUNDS):
        for graph, ground_truth in photos:
            history, samples = agglomerate(graph, mlp, min_area, _MOST_SAMPLES)
            targets, weights = _targets(ground_truth, history, samples)
            chances = np.minimum(weights / _SURE_WEIGHT, 1)
            kept = rng.random(len(weights)) < chances
            gathered.append((samples.features[kept], targets[kept], weights[kept] / chances[kept]))
        features, targets, weights = map(np.concatenate, zip(*gathered, strict=True))
        mlp = fit_mlp(features, targets, weights)
    return mlp


def _by_border_strength(inputs: int) -> MLP:
    """An MLP to start from, whose logit is the logarithm of the border's strength, less 1."""
    lift = 8  # Keeps the least logarithm above the ReLU's floor.
    first = np.zeros((inputs + 1, 1), np.float32)
    first[STRENGTH], first[-1] = 1, lift
    return MLP(first, np.array([[1], [0]], np.float32), np.array([[1], [-1 - lift]], np.float32))


def _targets(
    ground_truth: GroundTruth, history: History, samples: TrainingSamples
) -> tuple[np.ndarray, np.ndarray]:
    """For each sample, the chance that its two regions differ, and its weight."""
    count = len(ground_truth.counts)
    # Every region that ever existed gets a row, which its label and the time of its birth find.
    counts = np.concatenate([ground_truth.counts, np.zeros_like(ground_truth.counts)])
    latest = list(range(count))
    for row, (kept, gone) in enumerate(history.merges.tolist(), count):
        counts[row], latest[kept] = counts[latest[kept]] + counts[latest[gone]], row
    labels = np.r_[np.arange(count), history.merges[:, 0]]
    births = labels * count + (np.arange(len(labels)) - count + 1).clip(0)
    order, wanted = births.argsort(), samples.pairs.T.astype(int) * count + samples.times
    regions = order[births.searchsorted(wanted, "right", order) - 1]
    sizes = counts[:, 0].sum(axis=1)
    # A region stands for its commonest segment: mixed ones would otherwise never seem alike.
    counts *= counts == counts.max(axis=-1, keepdims=True)
    affinity, known = ground_truth.affinity(*counts[regions])
    smaller = sizes[regions].min(axis=0)
    apart = (1 - affinity) * (smaller.clip(1) / ground_truth.least_size).clip(max=1)
    weights = known * (apart + affinity) * np.sqrt(smaller / sizes[:count].sum())
    return apart / (apart + affinity), weights


def fit_mlp(features: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> MLP:
    """Weighted logistic loss. It learns on standardised features, and keeps that scaling."""
    mean, deviation = features.mean(axis=0), features.std(axis=0) + np.float32(1e-3)
    rng = np.random.default_rng(0)
    sizes = itertools.pairwise((features.shape[1], *HIDDEN, 1))
    initial = [rng.normal(0, inputs**-0.5, (inputs + 1, outputs)) for inputs, outputs in sizes]
    first, second, last = layers = [_linear(each[:-1], each[-1]) for each in initial]
    network = nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), last, nn.Flatten(0))
    columns = (features - mean) / deviation, targets, weights / weights.mean()
    data = [torch.from_numpy(each.astype(np.float32)) for each in columns]

    def loss() -> torch.Tensor:
        batch = torch.from_numpy(rng.integers(len(features), size=_BATCH))
        inputs, wanted, importance = (column[batch] for column in data)
        return nn.functional.binary_cross_entropy_with_logits(network(inputs), wanted, importance)

    _descend(network, loss, _STEPS, *_FOR_MLP)
    mlp = MLP(*(torch.vstack([each.weight.T, each.bias]).detach().numpy() for each in layers))
    return mlp._replace(first=_fed_with(mlp.first, 1 / deviation, -mean / deviation))


def _fed_with(layer: np.ndarray, scale: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """The layer that gives for `x` what this one gives for `x * scale + offset`."""
    return np.vstack([layer[:-1] * scale[:, None], layer[-1] + offset @ layer[:-1]])


def fit_projection(photos: Sequence[tuple[np.ndarray, np.ndarray, GroundTruth]]) -> np.ndarray:
    """A linear map of DINOv2's features, after which `exp(-distance ** 2)` is the affinity.

    Each photo is its superpixels' features and centres, and its ground truth.
    """
    rng, channels = np.random.default_rng(0), photos[0][0].shape[1]
    projection = _linear(rng.normal(0, _PROJECTION_DEVIATION, (channels, _PROJECTED_SIZE)))

    def draw_pairs(
        deep: np.ndarray, centres: np.ndarray, ground_truth: GroundTruth
    ) -> tuple[np.ndarray, ...]:
        one, other = pairs = rng.integers(1, len(deep), (2, _PAIRS_DRAWN))
        distances = np.linalg.norm(centres[one] - centres[other], axis=1)
        one, other = pairs = pairs[:, np.argsort(distances)[:_PAIRS_KEPT]]
        affinity, known = ground_truth.affinity(*ground_truth.counts[pairs])
        return deep[one] - deep[other], affinity, known

    def loss() -> torch.Tensor:
        chosen = rng.integers(len(photos), size=_PHOTOS_PER_STEP)
        drawn = [draw_pairs(*photos[index]) for index in chosen]
        columns = (np.concatenate(each, dtype=np.float32) for each in zip(*drawn, strict=True))
        differences, same, known = map(torch.from_numpy, columns)
        apart = projection(differences).square().sum(dim=1) + _LEAST_DISTANCE
        return (known * (same * apart - (1 - same) * torch.log(-torch.expm1(-apart)))).mean()

    _descend(projection, loss, _PROJECTION_STEPS, *_FOR_PROJECTION)
    return projection.weight.T.contiguous().detach().numpy()


def _linear(weights: np.ndarray, biases: np.ndarray | None = None) -> torch.nn.Linear:
    """From weights with a row for each input."""
    layer = torch.nn.utils.skip_init(torch.nn.Linear, *weights.shape, bias=biases is not None)
    state = {"weight": weights.T} | ({} if biases is None else {"bias": biases})
    layer.load_state_dict({name: torch.tensor(array) for name, array in state.items()})
    return layer


def _descend(
    network: torch.nn.Module,
    loss: Callable[[], torch.Tensor],
    steps: int,
    rate: float,
    decay: float,
) -> None:
    """AdamW, at a rate that falls to nothing."""
    optimiser = torch.optim.AdamW(network.parameters(), rate, weight_decay=decay)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = rate * (1 - step / steps)
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()
