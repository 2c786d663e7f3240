"""Merging regions in the order that an MLP predicts, and predicting again as they grow."""

from typing import NamedTuple

import numpy as np

from wavecut.core.jit import formula, kernel
from wavecut.regions.contraction import (
    Adjacency,
    Tournament,
    adjacency_of,
    least,
    list_edges,
    move_edge,
    new_tournament,
    remove_edge,
    set_key,
)
from wavecut.regions.graph_features import LENGTH, STRENGTH, GraphFeatures
from wavecut.regions.model import MLP

#: All of a region's pairs are predicted again once it has grown by this factor, and until then
#: only those that change or come up. So a background with thousands of neighbours takes linear
#: time. On held-out train images it scores as well as predicting after every merge.
GROWTH = 1.5
#: Keeps logarithms and ratios finite. The trained models depend on it.
_TINY = np.float32(1e-3)
#: Rounding must not leave an outline at 0 or below.
_SHORTEST_OUTLINE = 1e-6
#: Under the minimum area, a logit is capped at this and lowered by as much, which makes it
#: negative. It is then divided, so that size orders such regions and the logit picks a neighbour.
_SURE_LOGIT = 20
_SMALL_REGION_DIVISOR = 50
#: `_describe` gives each region its size, its outline, the border's share of that, and the
#: strength of the rest.
_SHAPE_FEATURES = 4


class History(NamedTuple):
    """The merges in order: the label that stays and the one that goes, and the pair's logit."""

    merges: np.ndarray
    logits: np.ndarray
    initial: np.ndarray  #: the logit of each of the graph's pairs before any merge


class TrainingSamples(NamedTuple):
    """The pairs for which a prediction was made."""

    features: np.ndarray
    pairs: np.ndarray
    times: np.ndarray  #: the number of merges before it


class _Activations(NamedTuple):
    """The MLP's input, and each layer's output."""

    features: np.ndarray
    first: np.ndarray
    second: np.ndarray
    last: np.ndarray


class _Agenda(NamedTuple):
    """Which predictions are out of date. Times are numbers of merges."""

    queue: Tournament  #: each pair's latest logit
    predicted: np.ndarray  #: when that was
    changed: np.ndarray  #: when each region last grew
    refreshed: np.ndarray  #: its size when all its pairs were last predicted
    due: np.ndarray  #: the pairs to predict next


def feature_count(graph: GraphFeatures) -> int:
    """How many features describe a pair."""
    groups = graph.variances.shape[1]
    return graph.borders.shape[1] + 2 * (_SHAPE_FEATURES + graph.scalars.shape[1] + groups) + groups


def agglomerate(
    graph: GraphFeatures, mlp: MLP, min_area: float, most_samples: int = 0
) -> tuple[History, TrainingSamples]:
    """Merge until no two regions touch, and keep up to `most_samples` training samples.

    A region under `min_area`, in the units of the graph's sizes, always merges at a negative logit.
    """
    count, edges, width = len(graph.sizes), len(graph.pairs), feature_count(graph)
    mlp.check_inputs(width)
    graph = GraphFeatures(*(array.copy() for array in graph))
    merges, logits = np.empty((count, 2), np.int32), np.empty(count, np.float32)
    history = History(merges, logits, np.empty(edges, np.float32))
    samples = TrainingSamples(
        features=np.empty((most_samples, width), np.float32),
        pairs=np.empty((most_samples, 2), np.int32),
        times=np.empty(most_samples, np.int32),
    )
    widths = width, *(layer.shape[1] for layer in mlp)
    activations = _Activations(*(np.empty(each, np.float32) for each in widths))
    agenda = _Agenda(
        new_tournament(edges),
        predicted=np.zeros(edges, np.int32),
        changed=np.zeros(count, np.int32),
        refreshed=graph.sizes.copy(),
        due=np.arange(edges, dtype=np.int32),
    )
    scratch = activations, adjacency_of(graph.pairs, count), agenda
    made, sampled = _agglomerate(graph, mlp, float(min_area), history, samples, *scratch)
    history = history._replace(merges=merges[:made], logits=logits[:made])
    return history, TrainingSamples(*(column[:sampled] for column in samples))


@kernel
def _agglomerate(
    graph: GraphFeatures,
    mlp: MLP,
    min_area: float,
    history: History,
    samples: TrainingSamples,
    activations: _Activations,
    adjacency: Adjacency,
    agenda: _Agenda,
) -> tuple[int, int]:
    made, sampled, waiting = 0, 0, len(graph.pairs)
    while True:
        for edge in agenda.due[:waiting]:
            logit, agenda.predicted[edge] = _predict(graph, edge, mlp, min_area, activations), made
            set_key(agenda.queue, edge, logit)
            if not made:
                history.initial[edge] = logit
            if sampled < len(samples.times):
                _copy(activations.features, samples.features[sampled])
                _copy(graph.pairs[edge], samples.pairs[sampled])
                samples.times[sampled], sampled = made, sampled + 1
        best, logit = least(agenda.queue)
        if logit == np.inf:
            return made, sampled
        kept, gone = graph.pairs[best]
        if agenda.predicted[best] < max(agenda.changed[kept], agenda.changed[gone]):
            agenda.due[0], waiting = best, 1
            continue
        if graph.sizes[kept] < graph.sizes[gone]:  # So an edge moves only as its region doubles.
            kept, gone = gone, kept
        history.merges[made, 0], history.merges[made, 1], history.logits[made] = kept, gone, logit
        made = agenda.changed[kept] = made + 1
        _unite(graph, best, kept, gone)
        waiting = _contract(graph, adjacency, agenda, best, kept, gone)


@formula
def _contract(
    graph: GraphFeatures, adjacency: Adjacency, agenda: _Agenda, inner: int, kept: int, gone: int
) -> int:
    """Give the borders of `gone` to `kept`, and return how many pairs are due."""
    never = np.float32(np.inf)
    remove_edge(adjacency, inner)
    set_key(agenda.queue, inner, never)
    waiting = list_edges(adjacency, gone, agenda.due)
    for index in range(waiting):
        edge = agenda.due[index]
        twin = agenda.due[index] = move_edge(adjacency, edge, gone, kept)
        if twin != edge:
            set_key(agenda.queue, edge, never)
            for column in range(graph.borders.shape[1]):
                graph.borders[twin, column] += graph.borders[edge, column]
    if graph.sizes[kept] < GROWTH * agenda.refreshed[kept]:
        return waiting
    agenda.refreshed[kept] = graph.sizes[kept]
    return list_edges(adjacency, kept, agenda.due)


@formula
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    """Assigning to a slice could allocate, which a kernel may not."""
    for index in range(len(source)):
        target[index] = source[index]


@kernel
def _predict(
    graph: GraphFeatures, edge: int, mlp: MLP, min_area: float, activations: _Activations
) -> np.float32:
    _describe(graph, edge, activations.features)
    _layer(mlp.first, activations.features, np.float32(-np.inf), activations.first)
    _layer(mlp.second, activations.first, np.float32(0), activations.second)
    _layer(mlp.last, activations.second, np.float32(0), activations.last)
    logit, (one, other) = activations.last[0], graph.pairs[edge]
    share = min(graph.sizes[one], graph.sizes[other]) / min_area
    if share >= 1:
        return logit
    lowered = (min(logit, _SURE_LOGIT) - _SURE_LOGIT) / _SMALL_REGION_DIVISOR
    return min(logit, np.log(share) + lowered)


@formula
def _describe(graph: GraphFeatures, edge: int, out: np.ndarray) -> None:
    """The smaller region comes first. Most features are logarithms, so that products are sums."""
    small, large = graph.pairs[edge]
    if graph.sizes[small] > graph.sizes[large]:
        small, large = large, small
    length, strength = graph.borders[edge, LENGTH], graph.borders[edge, STRENGTH]
    out[LENGTH], column = np.log(length), STRENGTH
    for total in graph.borders[edge, STRENGTH:]:
        out[column], column = np.log(total / length + _TINY), column + 1
    for region in (small, large):
        outline, outline_strength = graph.outlines[region]
        rest = max(outline - length, np.float32(0))
        rest_strength = max(outline_strength - strength, np.float32(0)) / (rest + _TINY)
        size = graph.sizes[region]
        for value in (np.log(size), np.log(outline), length / outline, rest_strength):
            out[column], column = value, column + 1
        for scalar in graph.scalars[region]:
            out[column], column = scalar, column + 1
        for variance in graph.variances[region]:
            out[column], column = np.log(variance + _TINY), column + 1
    for group in range(graph.variances.shape[1]):
        out[column + group] = np.log(_squared_distance(graph, small, large, group) + _TINY)


@formula
def _squared_distance(graph: GraphFeatures, one: int, other: int, group: int) -> np.float32:
    first = graph.vectors[one, graph.groups[group] : graph.groups[group + 1]]
    second, total = graph.vectors[other, graph.groups[group] :], np.float32(0)
    for column in range(first.size):
        total += (first[column] - second[column]) ** 2
    return total


@formula
def _layer(weights: np.ndarray, values: np.ndarray, floor: np.float32, out: np.ndarray) -> None:
    """A `floor` of 0 is the ReLU of the layer before."""
    inputs, outputs = len(weights) - 1, weights.shape[1]
    _copy(weights[inputs], out)
    for index in range(0, inputs - 3, 4):  # Four at a time saves most loads and stores of `out`.
        a, b = max(values[index], floor), max(values[index + 1], floor)
        c, d = max(values[index + 2], floor), max(values[index + 3], floor)
        w = weights[index:]
        for unit in range(outputs):
            out[unit] += a * w[0, unit] + b * w[1, unit] + c * w[2, unit] + d * w[3, unit]
    for index in range(inputs - inputs % 4, inputs):
        value = max(values[index], floor)
        for unit in range(outputs):
            out[unit] += value * weights[index, unit]


@formula
def _unite(graph: GraphFeatures, edge: int, kept: int, gone: int) -> None:
    share, variances = graph.sizes[gone] / (graph.sizes[kept] + graph.sizes[gone]), graph.variances
    for group in range(variances.shape[1]):
        between = (np.float32(1) - share) * _squared_distance(graph, kept, gone, group)
        change = variances[gone, group] - variances[kept, group] + between
        variances[kept, group] += share * change
    for means in (graph.scalars, graph.vectors):
        for column in range(means.shape[1]):
            means[kept, column] += share * (means[gone, column] - means[kept, column])
    for column in (LENGTH, STRENGTH):
        total = graph.outlines[kept, column] + graph.outlines[gone, column]
        outer = total - 2 * graph.borders[edge, column]
        graph.outlines[kept, column] = max(outer, _SHORTEST_OUTLINE)
    graph.sizes[kept] += graph.sizes[gone]
