"""The second eigenvector of a small connected graph, by inverse iteration.

Breadth-first order makes a planar graph's Laplacian a narrow band, which is cheap to factor.
The iteration then converges however widely the weights differ, and needs no random start.
"""

from typing import NamedTuple

import numpy as np

from wavecut.base.jit import at, formula, routine

_MOST_ITERATIONS = 60
_TOLERANCE = 1e-7


class Graph(NamedTuple):
    """A weighted graph in compressed rows, each edge in both directions."""

    starts: np.ndarray
    neighbours: np.ndarray
    weights: np.ndarray
    masses: np.ndarray  #: what each node adds to a part's volume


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
                share, target, rest = (
                    row[ahead] / band[node, 0],
                    band[node + 1 + ahead, 1:],
                    row[ahead + 1 :],
                )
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
