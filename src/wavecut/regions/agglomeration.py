"""Merging regions in the order that a model gives, asking it again as they grow."""

from typing import NamedTuple

import numpy as np

from wavecut.core.jit import at, formula, kernel

_TINY = np.float32(1e-3)


class GraphFeatures(NamedTuple):
    """What is known of a graph of regions, as float32. Merging keeps it true, in place.

    Sizes are shares of the image, and lengths are shares of the square root of its area.
    """

    sizes: np.ndarray
    outlines: np.ndarray  #: each region's length of border, and the edge strength summed along it
    scalars: np.ndarray  #: means that matter in themselves
    vectors: np.ndarray  #: means that matter by their distances, in groups of columns
    groups: np.ndarray  #: the column where each group starts, then where the last ends
    spreads: np.ndarray  #: each group's variance within the region
    pairs: np.ndarray  #: int32
    borders: np.ndarray  #: each pair's length, then cues summed along it, edge strength first

    @property
    def width(self) -> int:
        """The number of features that describe a pair."""
        return 8 + self.borders.shape[1] + 2 * self.scalars.shape[1] + 3 * self.spreads.shape[1]


class MLP(NamedTuple):
    """Two hidden layers that give a logit; in merging, that of "these are different regions".

    Each array has a row for each input, and a last row of biases.
    """

    first: np.ndarray
    second: np.ndarray
    last: np.ndarray

    def logits(self, features: np.ndarray) -> np.ndarray:
        """For many rows of features at once."""
        if features.shape[1] + 1 != len(self.first):
            raise ValueError(
                f"the model takes {len(self.first) - 1} features, not {features.shape[1]}"
            )
        for depth, layer in enumerate(self):
            features = (np.maximum(features, 0) if depth else features) @ layer[:-1] + layer[-1]
        return features[:, 0]


class History(NamedTuple):
    """The merges in order: the label that stays and the one that goes, and the pair's logit."""

    merges: np.ndarray
    logits: np.ndarray
    initial: np.ndarray  #: the logit of each of the scene's pairs before any merge


class TrainingSamples(NamedTuple):
    """For training: the features of each pair that was judged; its labels and the merges so far."""

    features: np.ndarray
    subjects: np.ndarray


def agglomerate(
    scene: GraphFeatures, network: MLP, speck: float, room: int = 0
) -> tuple[History, TrainingSamples]:
    """Merge until no two regions touch, and keep up to `room` of the questions asked.

    A region under the share `speck` of the image always merges at a negative logit.
    """
    if len(network.first) != scene.width + 1:
        raise ValueError(f"the model takes {len(network.first) - 1} features, not {scene.width}")
    scene = GraphFeatures(*(array.copy() for array in scene))
    count, edges = len(scene.sizes), len(scene.pairs)
    history = History(
        np.empty((count, 2), np.int32), *(np.empty(n, np.float32) for n in (count, edges))
    )
    questions = TrainingSamples(
        np.empty((room + 1, scene.width), np.float32), np.empty((room + 1, 3), np.int32)
    )
    hidden = np.empty((3, max(layer.shape[1] for layer in network)), np.float32)
    logits, slots = np.empty(edges, np.float32), np.full(count, -1, np.int32)
    made, asked = _agglomerate(
        scene, network, float(speck), history, questions, hidden, logits, slots
    )
    history = History(history.merges[:made], history.logits[:made], history.initial)
    return history, TrainingSamples(*(column[: min(asked, room)] for column in questions))


@formula
def _squared_gap(scene: GraphFeatures, one: int, other: int, group: int) -> np.float32:
    first = scene.vectors[one, scene.groups[group] : scene.groups[group + 1]]
    second, total = scene.vectors[other, scene.groups[group] :], np.float32(0)
    for column in range(first.size):
        total += (first[column] - second[column]) ** 2
    return total


@formula
def _describe(scene: GraphFeatures, edge: int, out: np.ndarray) -> None:
    """The smaller region comes first. Most features are logarithms, so that products are sums."""
    small, large = scene.pairs[edge]
    if scene.sizes[small] > scene.sizes[large]:
        small, large = large, small
    length, strength = scene.borders[edge, 0], scene.borders[edge, 1]
    out[0], column = np.log(length), 1
    for cue in scene.borders[edge, 1:]:
        out[column], column = np.log(cue / length + _TINY), column + 1
    for region in (small, large):
        outline, outline_strength = scene.outlines[region]
        rest = max(outline - length, np.float32(0))
        out[column] = np.log(scene.sizes[region])
        out[column + 1] = np.log(outline)
        out[column + 2] = length / outline
        out[column + 3] = max(outline_strength - strength, np.float32(0)) / (rest + _TINY)
        column += 4
        for scalar in scene.scalars[region]:
            out[column], column = scalar, column + 1
        for spread in scene.spreads[region]:
            out[column], column = np.log(spread + _TINY), column + 1
    for group in range(scene.spreads.shape[1]):
        out[column + group] = np.log(_squared_gap(scene, small, large, group) + _TINY)


@formula
def _layer(weights: np.ndarray, values: np.ndarray, floor: np.float32, out: np.ndarray) -> None:
    inputs, outputs = len(weights) - 1, weights.shape[1]
    for unit in range(outputs):
        out[unit] = weights[inputs, unit]
    for index in range(0, inputs - 3, 4):  # Four at a time saves most loads and stores of `out`.
        a, b = max(values[index], floor), max(values[index + 1], floor)
        c, d = max(values[index + 2], floor), max(values[index + 3], floor)
        rows = weights[index:]
        for unit in range(outputs):
            out[unit] += (
                a * rows[0, unit] + b * rows[1, unit] + c * rows[2, unit] + d * rows[3, unit]
            )
    for index in range(inputs - inputs % 4, inputs):
        value = max(values[index], floor)
        for unit in range(outputs):
            out[unit] += value * weights[index, unit]


@kernel
def _predict(
    scene: GraphFeatures,
    edge: int,
    network: MLP,
    speck: float,
    features: np.ndarray,
    hidden: np.ndarray,
) -> np.float32:
    _describe(scene, edge, features)
    _layer(network.first, features, np.float32(-np.inf), hidden[0])
    _layer(network.second, hidden[0], np.float32(0), hidden[1])
    _layer(network.last, hidden[1], np.float32(0), hidden[2])
    logit, (one, other) = hidden[2, 0], scene.pairs[edge]
    share = min(scene.sizes[one], scene.sizes[other]) / speck
    # A speck's logit is negative, yet still least for the neighbour that suits it best.
    return min(logit, np.log(share) + (min(logit, 20) - 20) / 50) if share < 1 else logit


@formula
def _unite(scene: GraphFeatures, edge: int, kept: int, gone: int) -> None:
    share = scene.sizes[gone] / (scene.sizes[kept] + scene.sizes[gone])
    for group in range(scene.spreads.shape[1]):
        between = (np.float32(1) - share) * _squared_gap(scene, kept, gone, group)
        scene.spreads[kept, group] += share * (
            scene.spreads[gone, group] - scene.spreads[kept, group] + between
        )
    for means in (scene.scalars, scene.vectors):
        for column in range(means.shape[1]):
            means[kept, column] += share * (means[gone, column] - means[kept, column])
    for column in range(2):
        total = scene.outlines[kept, column] + scene.outlines[gone, column]
        scene.outlines[kept, column] = max(total - 2 * scene.borders[edge, column], 1e-6)
    scene.sizes[kept] += scene.sizes[gone]


@kernel
def _agglomerate(
    scene: GraphFeatures,
    network: MLP,
    speck: float,
    history: History,
    questions: TrainingSamples,
    hidden: np.ndarray,
    logits: np.ndarray,
    slots: np.ndarray,
) -> tuple[int, int]:
    """Graphs are small, so each merge scans the live pairs, which are kept at the front."""
    pairs, borders = scene.pairs, scene.borders
    live, made, asked, kept = len(pairs), 0, 0, -1
    while live:
        best = 0
        for edge in range(live):
            if kept < 0 or pairs[edge, 0] == kept:
                row, other = min(asked, len(questions.features) - 1), pairs[edge, 1]
                logits[edge] = _predict(
                    scene, edge, network, speck, questions.features[row], hidden
                )
                subject = questions.subjects[row]
                subject[0], subject[1], subject[2] = pairs[edge, 0], other, made
                slots[other], asked = -1, asked + 1
                if kept < 0:
                    history.initial[edge] = logits[edge]
            best = edge if logits[edge] < logits[at(best)] else best
        kept, gone = pairs[best, 0], pairs[best, 1]
        history.merges[made, 0], history.merges[made, 1] = kept, gone
        history.logits[made] = logits[best]
        _unite(scene, best, kept, gone)
        made, edge = made + 1, 0
        while edge < live:
            one, other = pairs[edge, 0], pairs[edge, 1]
            first, second = (one == kept) | (one == gone), (other == kept) | (other == gone)
            if first | second:
                beyond = other if first else one
                if first & second or slots[beyond] >= 0:  # It is inside now, or doubles another.
                    live -= 1
                    for column in range(borders.shape[1]):
                        if first != second:
                            borders[slots[beyond], column] += borders[edge, column]
                        borders[edge, column] = borders[live, column]
                    pairs[edge, 0], pairs[edge, 1], logits[edge] = (
                        pairs[live, 0],
                        pairs[live, 1],
                        logits[live],
                    )
                    continue
                pairs[edge, 0], pairs[edge, 1], slots[beyond] = kept, beyond, edge
            edge += 1
    return made, asked
