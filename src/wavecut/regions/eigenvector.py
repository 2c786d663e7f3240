"""The second eigenvector of a graph's Laplacian, by inverse iteration.

Breadth-first order makes a planar graph's Laplacian a narrow band, which is cheap to factor. A hub,
which has many neighbours, would widen the band to the whole matrix, so it gets a column of its own.
The iteration converges however widely the weights differ, and needs no random start.
"""

from typing import NamedTuple

import numpy as np

from wavecut.core.jit import at, formula, routine

#: Inverse iteration ends when the cosine of two iterates is this near to 1, or after so many.
_MOST_ITERATIONS = 60
_TOLERANCE = 1e-7


class Graph(NamedTuple):
    """A weighted graph in compressed rows, each edge in both directions."""

    starts: np.ndarray
    neighbours: np.ndarray
    weights: np.ndarray
    masses: np.ndarray  #: what each node adds to a part's volume


class _Factors(NamedTuple):
    """Each node's degree and its weights to later nodes, once those before it are eliminated."""

    degrees: np.ndarray
    band: np.ndarray  #: to the nodes that follow it
    border: np.ndarray  #: to the hubs


@routine
def second_eigenvector(graph: Graph, hubs: int) -> np.ndarray:
    """The x with the least non-zero value in `Laplacian @ x = value * masses * x`.

    The last `hubs` nodes may touch any other. The rest should be in breadth-first order.
    """
    factors, count = _factor(graph, hubs), len(graph.masses)
    vector, previous = np.zeros(count), np.zeros(count)
    for node in range(count):
        vector[node] = node + node * 7 % 5  # A ramp, with no symmetry that a graph could share.
    _standardise(vector, graph.masses)
    for _ in range(_MOST_ITERATIONS):
        for node in range(count):
            previous[node] = vector[node] = vector[node] * graph.masses[node]
        _solve(factors, vector)
        _standardise(vector, graph.masses)
        agreement = 0.0
        for node in range(count):
            agreement += previous[node] * vector[node]
        if agreement > 1 - _TOLERANCE:
            break
    return vector


@routine
def _factor(graph: Graph, hubs: int) -> _Factors:
    """Each degree is a sum of positive weights, so that no digit is lost to cancellation."""
    count, first_hub, reach = len(graph.masses), len(graph.masses) - hubs, 0
    for node in range(first_hub):
        for other in graph.neighbours[graph.starts[node] : graph.starts[node + 1]]:
            reach = max(reach, other - node if other < first_hub else 0)
    degrees, band, border = np.zeros(count), np.zeros((count, reach)), np.zeros((count, hubs))
    for node in range(count):
        for edge in range(graph.starts[node], graph.starts[node + 1]):
            other = graph.neighbours[edge]
            if node < other < first_hub:
                band[node, other - node - 1] += graph.weights[edge]
            elif node < other:
                border[node, other - first_hub] += graph.weights[edge]
    for node in range(count - 1):
        row, to_hubs = band[node], border[node]
        degrees[node] = row.sum() + to_hubs.sum()
        for ahead in range(reach):
            if row[ahead] > 0:
                share = row[ahead] / degrees[node]
                _add(share, row[ahead + 1 :], band[node + 1 + ahead])
                _add(share, to_hubs, border[node + 1 + ahead])
        for hub in range(hubs):
            if to_hubs[hub] > 0:
                later = border[first_hub + hub, hub + 1 :]
                _add(to_hubs[hub] / degrees[node], to_hubs[hub + 1 :], later)
    return _Factors(degrees, band, border)


@formula
def _solve(factors: _Factors, values: np.ndarray) -> None:
    """Replace `values`, which sum to 0, by the x with `Laplacian @ x = values` and last entry 0."""
    count, hubs = factors.border.shape
    of_hubs = values[count - hubs :]
    for node in range(count - 1):
        share = values[node] / factors.degrees[node]
        _add(share, factors.band[node], values[node + 1 :])
        _add(share, factors.border[node], of_hubs)
    values[count - 1] = 0
    for node in range(count - 2, -1, -1):
        total = _dot(values[at(node)], factors.band[node], values[node + 1 :])
        values[at(node)] = _dot(total, factors.border[node], of_hubs) / factors.degrees[node]


@formula
def _add(share: float, source: np.ndarray, target: np.ndarray) -> None:
    for index in range(min(source.size, target.size)):
        target[index] += share * source[index]


@formula
def _dot(total: float, one: np.ndarray, other: np.ndarray) -> float:
    for index in range(min(one.size, other.size)):
        total += one[index] * other[index]
    return total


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
