"""Shi and Malik's recursive two-way normalized cut, carried on down to single nodes.

Each cut follows the second eigenvector, found by inverse iteration. Breadth-first order makes a
planar graph's Laplacian a narrow band, which is cheap to factor. The iteration then converges
however widely the weights differ, and needs no random start.
"""

from typing import NamedTuple

import numpy as np

from wavecut.core.jit import at, formula, routine
from wavecut.core.runs import Runs
from wavecut.regions.leaves import coarsen
from wavecut.regions.tree import Hierarchy

#: Inverse iteration ends when the cosine of two iterates is this near to 1, or after so many.
_MOST_ITERATIONS = 60
_TOLERANCE = 1e-7

#: Lighter edges count as this. Regions that touch then stay in one graph when a weight
#: underflows, and such edges are still the first to be cut.
LIGHTEST = 1e-12


class Graph(NamedTuple):
    """A weighted graph in compressed rows, each edge in both directions."""

    starts: np.ndarray
    neighbours: np.ndarray
    weights: np.ndarray
    masses: np.ndarray  #: what each node adds to a part's volume


class Scale(NamedTuple):
    """A cut of value `v` goes at level `1 / (1 + (v / middle) ** spread)`."""

    middle: float
    spread: float
    size_power: float  #: see `normalized_cuts`


def cut_hierarchy(
    superpixels: Runs,
    features: np.ndarray,
    pairs: np.ndarray,
    affinities: np.ndarray,
    loops: np.ndarray,
    scale: Scale,
) -> Hierarchy:
    """Cut the graph of `pairs`; `features` and `loops` have a row for each label, 0 included."""
    coarse = coarsen(superpixels, lambda: features, pairs)
    nodes = coarse.nodes[pairs]
    apart = nodes[:, 0] != nodes[:, 1]
    volumes = np.bincount(coarse.nodes, loops)
    splits = normalized_cuts(nodes[apart], affinities[apart], volumes, scale.size_power)
    levels = 1 / (1 + (splits.values[::-1] / scale.middle) ** scale.spread)
    return coarse.hierarchy(splits.pairs[::-1], levels, affinities)


class Splits(NamedTuple):
    """Cuts in the order of their values: a node from each side, and the value."""

    pairs: np.ndarray
    values: np.ndarray


def normalized_cuts(
    pairs: np.ndarray, weights: np.ndarray, loops: np.ndarray, power: float = 0
) -> Splits:
    """Split a graph until every node stands alone, always into two connected parts.

    A node's volume is its degree within the part being cut, plus its `loops`. A cut's value is
    divided by its part's share of the nodes to the `power`, so that a large part's comes sooner. It is
    then raised to that of the cut before it, so that sorting by value keeps parents first.
    """
    tails, heads = pairs.T.ravel(), pairs[:, ::-1].T.ravel()
    order = np.argsort(tails, kind="stable")
    graph = Graph(
        np.searchsorted(tails[order], np.arange(len(loops) + 1)).astype(np.int64),
        heads[order].astype(np.int64),
        np.tile(np.maximum(weights, LIGHTEST), 2)[order].astype(np.float64),
        loops.astype(np.float64),
    )
    sides, values = np.empty((len(loops), 2), np.int64), np.empty(len(loops))
    found = _split_all(graph, float(power), sides, values)
    order = np.argsort(values[:found], kind="stable")
    return Splits(sides[order], values[order])


@formula
def _flood(graph: Graph, parts: np.ndarray, start: int, new: int, reached: np.ndarray) -> int:
    """Move the piece of its part that holds `start` to part `new`, and list it breadth first."""
    old, done, count = parts[start], 0, 1
    parts[start], reached[0] = new, start
    while done < count:
        for edge in range(graph.starts[reached[done]], graph.starts[reached[done] + 1]):
            if parts[graph.neighbours[edge]] == old:
                parts[graph.neighbours[edge]], reached[count] = new, graph.neighbours[edge]
                count += 1
        done += 1
    return count


@routine
def _subgraph(graph: Graph, parts: np.ndarray, nodes: np.ndarray, places: np.ndarray) -> Graph:
    edges = 0
    for place, node in enumerate(nodes):
        places[node] = place
        edges += graph.starts[node + 1] - graph.starts[node]
    starts, neighbours = np.zeros(nodes.size + 1, np.int64), np.zeros(edges, np.int64)
    part = Graph(starts, neighbours, np.zeros(edges), np.zeros(nodes.size))
    edges = 0
    for place, node in enumerate(nodes):
        part.masses[place] = graph.masses[node]
        for edge in range(graph.starts[node], graph.starts[node + 1]):
            if parts[graph.neighbours[edge]] == parts[node]:
                part.neighbours[edges] = places[graph.neighbours[edge]]
                part.weights[edges] = graph.weights[edge]
                part.masses[place] += graph.weights[edge]
                edges += 1
        part.starts[place + 1] = edges
    return part


@routine
def _best_split(graph: Graph, sides: np.ndarray) -> float:
    """Try every split along the second eigenvector; set `sides` to 0 or 1 and return the value."""
    order = np.argsort(second_eigenvector(graph))
    beyond = np.zeros(order.size)
    for rank in range(order.size - 1, 0, -1):
        beyond[rank - 1] = beyond[rank] + graph.masses[order[rank]]
    cut, volume, best, size = 0.0, 0.0, np.inf, 1
    for rank in range(order.size - 1):
        node = order[rank]
        sides[node] = 1
        volume += graph.masses[node]
        for edge in range(graph.starts[node], graph.starts[node + 1]):
            cut += graph.weights[edge] * (1 - 2 * sides[graph.neighbours[edge]])
        value = max(cut, LIGHTEST) * (1 / volume + 1 / beyond[rank])
        if value < best:
            best, size = value, rank + 1
    for rank in range(size, order.size):
        sides[order[rank]] = 0
    return best


@routine
def _keep_largest_piece(graph: Graph, sides: np.ndarray, side: int) -> int:
    """Hand a side's lesser pieces to the other side, and return a node of the one that stays."""
    reached, largest, anchor = np.zeros(sides.size, np.int64), 0.0, 0
    for node in range(sides.size):
        if sides[node] == side:
            volume = 0.0
            for index in range(_flood(graph, sides, node, 2, reached)):
                volume += graph.masses[reached[index]]
            if volume > largest:
                largest, anchor = volume, node
    _flood(graph, sides, anchor, side, reached)
    for node in range(sides.size):
        if sides[node] == 2:
            sides[node] = 1 - side
    return anchor


@routine
def _split_all(graph: Graph, power: float, pairs: np.ndarray, values: np.ndarray) -> int:
    count = len(graph.masses)
    parts, nodes = np.zeros(count, np.int64), np.zeros(count, np.int64)
    places = np.zeros(count, np.int64)
    # The parts that wait: a node of each, and the value of the cut that made it.
    waiting, floors = np.zeros(2 * count, np.int64), np.zeros(2 * count)
    queued = turn = found = names = 0
    for node in range(count):
        if parts[node] == 0:
            names += 1
            waiting[queued] = nodes[_flood(graph, parts, node, names, nodes) - 1]
            queued += 1
    while turn < queued:
        # Flooding twice starts from a far end, which keeps the band narrow.
        size = _flood(graph, parts, waiting[turn], names + 1, nodes)
        _flood(graph, parts, nodes[size - 1], names + 2, nodes)
        names += 3
        if size > 1:
            part, sides = _subgraph(graph, parts, nodes[:size], places), np.zeros(size, np.int64)
            values[found] = max(_best_split(part, sides) * (count / size) ** power, floors[turn])
            for side in range(2):
                waiting[queued] = pairs[found, side] = nodes[_keep_largest_piece(part, sides, side)]
                floors[queued] = values[found]
                queued += 1
            for place in range(size):
                parts[nodes[place]] = names - sides[place]
            found += 1
        turn += 1
    return found


@routine
def _factor(graph: Graph) -> np.ndarray:
    """Eliminate the nodes in turn: row `i` holds its degree, then its weights to later nodes.

    Each degree is a sum of positive weights, so that no digit is lost to cancellation.
    """
    count, reach = len(graph.masses), 0
    for node in range(count):
        for edge in range(graph.starts[node], graph.starts[node + 1]):
            reach = max(reach, graph.neighbours[edge] - node)
    band = np.zeros((count, reach + 1))
    for node in range(count):
        for edge in range(graph.starts[node], graph.starts[node + 1]):
            if graph.neighbours[edge] > node:
                band[node, graph.neighbours[edge] - node] += graph.weights[edge]
    for node in range(count - 1):
        row = band[node, 1:]
        for ahead in range(reach):
            band[node, 0] += row[ahead]
        for ahead in range(reach):
            if row[ahead] > 0:
                share = row[ahead] / band[node, 0]
                target, rest = band[node + 1 + ahead, 1:], row[ahead + 1 :]
                for further in range(rest.size):
                    target[further] += share * rest[further]
    return band


@formula
def _solve(band: np.ndarray, values: np.ndarray) -> None:
    """Replace `values`, which sum to 0, by the x with `Laplacian @ x = values` and last entry 0."""
    count = len(values)
    for node in range(count - 1):
        share, row, later = values[node] / band[node, 0], band[node, 1:], values[node + 1 :]
        for ahead in range(min(row.size, later.size)):
            later[ahead] += share * row[ahead]
    values[count - 1] = 0
    for node in range(count - 2, -1, -1):
        total, row, later = values[at(node)], band[node, 1:], values[node + 1 :]
        for ahead in range(min(row.size, later.size)):
            total += row[ahead] * later[ahead]
        values[at(node)] = total / band[node, 0]


@formula
def _standardise(vector: np.ndarray, masses: np.ndarray) -> None:
    volume = mean = spread = 0.0
    for node in range(vector.size):
        volume += masses[node]
        mean += masses[node] * vector[node]
    for node in range(vector.size):
        vector[node] -= mean / volume
        spread += masses[node] * vector[node] ** 2
    for node in range(vector.size):
        vector[node] /= np.sqrt(spread)


@routine
def second_eigenvector(graph: Graph) -> np.ndarray:
    """The x with the least non-zero value in `Laplacian @ x = value * masses * x`."""
    band, count = _factor(graph), len(graph.masses)
    vector, previous = np.zeros(count), np.zeros(count)
    for node in range(count):
        vector[node] = node + node * 7 % 5  # A ramp, with no symmetry that a graph could share.
    _standardise(vector, graph.masses)
    for _ in range(_MOST_ITERATIONS):
        for node in range(count):
            previous[node] = vector[node] = vector[node] * graph.masses[node]
        _solve(band, vector)
        _standardise(vector, graph.masses)
        agreement = 0.0
        for node in range(count):
            agreement += previous[node] * vector[node]
        if agreement > 1 - _TOLERANCE:
            break
    return vector
