"""Shi and Malik's recursive two-way normalized cut, carried on down to single nodes."""

from typing import NamedTuple

import numpy as np

from wavecut.base.jit import formula, routine
from wavecut.regions.spectral import Graph, second_eigenvector

#: Lighter edges count as this. Regions that touch then stay in one graph when a weight
#: underflows, and such edges are still the first to be cut.
LIGHTEST = 1e-12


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
    part = Graph(
        np.zeros(nodes.size + 1, np.int64),
        np.zeros(edges, np.int64),
        np.zeros(edges),
        np.zeros(nodes.size),
    )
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
    parts, nodes, places = (
        np.zeros(count, np.int64),
        np.zeros(count, np.int64),
        np.zeros(count, np.int64),
    )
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
