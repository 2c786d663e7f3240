"""A graph whose nodes merge, and a priority queue of its edges, for use within kernels."""

from typing import NamedTuple

import numpy as np

from wavecut.core.contingency import pair_hash
from wavecut.core.jit import at, formula, kernel


class Adjacency(NamedTuple):
    """Adjacency lists, and a hash table that finds the edge between two nodes. -1 ends a list."""

    pairs: np.ndarray
    live: np.ndarray
    heads: np.ndarray  #: each node's first end of an edge, which is `2 * edge + side`
    links: np.ndarray  #: the next end at the same node
    buckets: np.ndarray
    chains: np.ndarray  #: the next edge in the same bucket


def adjacency_of(pairs: np.ndarray, nodes: int) -> Adjacency:
    """Of distinct int32 `pairs`, which `move_edge` overwrites."""
    edges = len(pairs)
    lists = (np.full(n, -1, np.int32) for n in (nodes, 2 * edges, 1 << edges.bit_length(), edges))
    graph = Adjacency(pairs, np.ones(edges, bool), *lists)
    _fill(graph)
    return graph


@kernel
def _fill(graph: Adjacency) -> None:
    for edge in range(len(graph.pairs)):
        _index(graph, edge)
        for side in range(2):
            _attach(graph, edge, side)


@formula
def _bucket(graph: Adjacency, one: int, other: int) -> int:
    return pair_hash(min(one, other), max(one, other)) & (graph.buckets.size - 1)


@formula
def _index(graph: Adjacency, edge: int) -> None:
    bucket = _bucket(graph, graph.pairs[edge, 0], graph.pairs[edge, 1])
    graph.chains[edge], graph.buckets[bucket], graph.live[edge] = graph.buckets[bucket], edge, True


@formula
def _attach(graph: Adjacency, edge: int, side: int) -> None:
    node, end = graph.pairs[edge, side], 2 * edge + side
    graph.links[end], graph.heads[node] = graph.heads[node], end


@formula
def remove_edge(graph: Adjacency, edge: int) -> None:
    """It stays in the adjacency lists until `list_edges` passes it."""
    bucket = _bucket(graph, graph.pairs[edge, 0], graph.pairs[edge, 1])
    before, graph.live[edge] = graph.buckets[bucket], False
    if before == edge:
        graph.buckets[bucket] = graph.chains[edge]
        return
    while graph.chains[before] != edge:
        before = graph.chains[before]
    graph.chains[before] = graph.chains[edge]


@formula
def move_edge(graph: Adjacency, edge: int, gone: int, kept: int) -> int:
    """Move an end from `gone` to `kept`; or remove the edge, and return the one that it doubles."""
    side = int(graph.pairs[edge, 1] == gone)
    beyond = graph.pairs[edge, 1 - side]
    remove_edge(graph, edge)
    twin = graph.buckets[_bucket(graph, kept, beyond)]
    while twin >= 0:
        one, other = graph.pairs[twin]
        if (one == kept) & (other == beyond) | (one == beyond) & (other == kept):
            return twin
        twin = graph.chains[twin]
    graph.pairs[edge, side] = kept
    _index(graph, edge)
    _attach(graph, edge, side)
    return edge


@formula
def list_edges(graph: Adjacency, node: int, out: np.ndarray) -> int:
    """Write a node's edges to `out`, and return how many."""
    found, end, graph.heads[node] = 0, graph.heads[node], -1
    while end >= 0:
        edge, side, end = end >> 1, end & 1, graph.links[end]
        if graph.live[edge]:
            _attach(graph, edge, side)
            out[found], found = edge, found + 1
    return found


class Tournament(NamedTuple):
    """A binary tree with a leaf for each item. A node holds the least key below it, and its item."""

    keys: np.ndarray
    items: np.ndarray


def new_tournament(count: int) -> Tournament:
    """With every key infinite."""
    count = max(count, 1)
    keys = np.full(2 * count, np.inf, np.float32)
    return Tournament(keys, np.arange(-count, count, dtype=np.int32))


@formula
def set_key(queue: Tournament, item: int, key: np.float32) -> None:
    keys, items = queue
    node = item + keys.size // 2
    keys[at(node)] = key
    while node > 1:
        winner, node = at((node & ~1) + (keys[at(node | 1)] < keys[at(node & ~1)])), node >> 1
        if (keys[at(node)] == keys[winner]) & (items[at(node)] == items[winner]):
            return
        keys[at(node)], items[at(node)] = keys[winner], items[winner]


@formula
def least(queue: Tournament) -> tuple[int, np.float32]:
    """The item with the least key, and that key."""
    return queue.items[1], queue.keys[1]
