"""Shi and Malik's recursive two-way normalized cut, carried on down to single nodes."""

from typing import NamedTuple

import numpy as np

from wavecut.core.jit import formula, routine
from wavecut.core.runs import Runs
from wavecut.regions.eigenvector import Graph, second_eigenvector
from wavecut.regions.leaves import coarsen
from wavecut.regions.tree import Hierarchy

#: Lighter edges count as this. Regions that touch then stay in one graph when a weight
#: underflows, and such edges are still the first to be cut.
LIGHTEST = 1e-12
#: A node with more edges is a hub, such as the background among objects. A superpixel has about six.
HUB_DEGREE = 32
#: Cutting one object at a time off a hub would take an eigenvector for each. So all those go at
#: once whose cuts are within this ratio of the best.
_NEARLY_BEST = 1.5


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
    edges, weights, volumes = nodes[apart], affinities[apart], np.bincount(coarse.nodes, loops)
    if len(coarse.merges):  # Two nodes get one edge, or each would pass for a hub.
        edges, which = np.unique(np.sort(edges), axis=0, return_inverse=True)
        weights = np.bincount(which, np.maximum(weights, LIGHTEST))
    splits = normalized_cuts(edges, weights, volumes, scale.size_power)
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
def _best_split(graph: Graph, hubs: int, sides: np.ndarray) -> float:
    """Try every split along the second eigenvector; set `sides` to 0 or 1 and return the value."""
    order = np.argsort(second_eigenvector(graph, hubs))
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
def _hubs_last(graph: Graph, parts: np.ndarray, nodes: np.ndarray, spare: int) -> int:
    """List a part's pieces between its hubs, each breadth first, then the hubs; return their count.

    No part has the name `spare`.
    """
    name, members, hubs, listed = parts[nodes[0]], nodes.copy(), 0, 0
    for node in members:
        if graph.starts[node + 1] - graph.starts[node] > HUB_DEGREE:
            hubs += 1
            parts[node], nodes[nodes.size - hubs] = spare, node
    if hubs:
        for node in members:
            if parts[node] == name:
                listed += _flood(graph, parts, node, spare, nodes[listed:])
        for node in members:
            parts[node] = name
    return hubs


class _Islands(NamedTuple):
    """The pieces of a part that touch one hub and nothing else, by their first nodes."""

    hubs: np.ndarray  #: -1 where no island starts
    sizes: np.ndarray
    cuts: np.ndarray
    volumes: np.ndarray


@routine
def _islands(graph: Graph, hubs: int) -> _Islands:
    """Of a graph in the order of `_hubs_last`."""
    count, first_hub = len(graph.masses), len(graph.masses) - hubs
    found = _Islands(
        np.full(count, -1), np.zeros(count, np.int64), np.zeros(count), np.zeros(count)
    )
    start, end, hub, alone = 0, 0, -1, True
    for node in range(first_hub):
        found.volumes[start] += graph.masses[node]
        for edge in range(graph.starts[node], graph.starts[node + 1]):
            other = graph.neighbours[edge]
            if other < first_hub:
                end = max(end, other)
            else:
                found.cuts[start] += graph.weights[edge]
                hub, alone = other, alone and (hub < 0 or hub == other)
        if node >= end:
            found.hubs[start], found.sizes[start] = hub if alone else -1, node + 1 - start
            start, hub, alone = node + 1, -1, True
    return found


@routine
def _cut_islands(graph: Graph, hubs: int, limit: float, sides: np.ndarray, out: Splits) -> int:
    """Cut off the islands whose values are under `limit`, the least first, and return their count.

    If there are several, each gets a number from 1 in `sides`, where the rest is 0.
    """
    islands, volume, made = _islands(graph, hubs), graph.masses.sum(), 0
    chosen = np.flatnonzero(islands.hubs >= 0)
    for start in chosen[np.argsort(islands.cuts[chosen] / islands.volumes[chosen])]:
        cut, own = islands.cuts[start], islands.volumes[start]
        value = cut / own + cut / max(volume - own, cut)
        if value <= limit:
            out.pairs[made, 0], out.pairs[made, 1] = start, islands.hubs[start]
            out.values[made], volume, made = value, volume - own - cut, made + 1
    if made > 1:
        sides[:] = 0
        for index, start in enumerate(out.pairs[:made, 0]):
            sides[start : start + islands.sizes[start]] = index + 1
    return made


@routine
def _cut(graph: Graph, hubs: int, sides: np.ndarray, out: Splits) -> int:
    """Make a connected graph's next cuts, and return their count. `sides` numbers what they leave.

    Each pair has a node of the side that is cut off, and then one of the rest.
    """
    value = _best_split(graph, hubs, sides)
    made = _cut_islands(graph, hubs, _NEARLY_BEST * value, sides, out) if hubs else 0
    if made > 1:
        return made
    out.values[0] = value
    for side in range(2):
        out.pairs[0, side] = _keep_largest_piece(graph, sides, side)
    return 1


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
        floor, turn, names = floors[turn], turn + 1, names + 3
        if size == 1:
            continue
        hubs = _hubs_last(graph, parts, nodes[:size], names)
        part, sides = _subgraph(graph, parts, nodes[:size], places), np.zeros(size, np.int64)
        made = _cut(part, hubs, sides, Splits(pairs[found:], values[found:]))
        for cut in range(found, found + made):
            pairs[cut, 0], pairs[cut, 1] = nodes[pairs[cut, 0]], nodes[pairs[cut, 1]]
            values[cut] = floor = max(values[cut] * (count / size) ** power, floor)
            waiting[queued], floors[queued], queued = pairs[cut, 0], floor, queued + 1
        found += made
        waiting[queued], floors[queued], queued = pairs[found - 1, 1], floor, queued + 1
        for place in range(size):
            parts[nodes[place]] = names + sides[place]
        names += made
    return found
