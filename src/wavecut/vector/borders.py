"""The borders between labels, as a planar graph on the corners of pixels.

A vertex is where a border turns or meets another. Neighbours share their vertices, so whatever
moves or drops one does so for both.

Directions count clockwise from east, with y downwards. The edge that leaves a vertex in direction
`d` has pixel `d` on its right and pixel `d - 1` on its left, and exists if those two differ.
"""

from typing import NamedTuple

import numpy as np

from wavecut.core.jit import at, formula, kernel
from wavecut.core.runs import Runs

EAST, SOUTH, WEST, NORTH = range(4)
#: The label of what lies beyond the frame.
OUTSIDE = -1


class BorderGraph(NamedTuple):
    """Vertices are in array order, so their neighbours to the west and east lie beside them."""

    points: np.ndarray  #: (V, 2): x, y
    pixels: np.ndarray  #: (V, 4): the labels to the south-east, south-west, north-west, north-east
    links: np.ndarray  #: (V, 2): the next vertex to the south and to the north, along an edge
    rows: np.ndarray  #: the first vertex at each y, then the number of vertices


def border_graph(runs: Runs) -> BorderGraph:
    """The graph of an image's labels."""
    height, width = runs.shape
    most = 2 * (len(runs.labels) + height)
    arrays = [np.empty((most, columns), np.int32) for columns in (2, 4, 2)]
    rows = np.empty(height + 2, np.int64)
    points, pixels, links = arrays
    graph = BorderGraph(points, pixels, links, rows)
    _find_vertices(runs.bounds, runs.rows, runs.labels, np.zeros(width + 1, np.int32), graph)
    return BorderGraph(points[: rows[-1]], pixels[: rows[-1]], links[: rows[-1]], rows)


@formula
def has_edge(graph: BorderGraph, vertex: int, direction: int) -> bool:
    return graph.pixels[at(vertex), direction] != graph.pixels[at(vertex), (direction - 1) & 3]


@formula
def neighbor(graph: BorderGraph, vertex: int, direction: int) -> int:
    """The other end of an edge."""
    return graph.links[at(vertex), direction >> 1] if direction & 1 else vertex + 1 - direction


@formula
def turn(graph: BorderGraph, vertex: int, direction: int, label: int) -> int:
    """The way on from a vertex that keeps `label` on the right, and as far to the left as it can."""
    left = (direction - 1) & 3
    if graph.pixels[at(vertex), left] == label:
        return left
    return direction if graph.pixels[at(vertex), direction] == label else (direction + 1) & 3


@kernel
def _find_vertices(
    bounds: np.ndarray, rows: np.ndarray, labels: np.ndarray, latest: np.ndarray, out: BorderGraph
) -> None:
    """Sweep each line between two rows of runs. `latest` holds the last vertex at each x."""
    found, height, width = 0, len(rows) - 1, len(latest) - 1
    for y in range(height + 1):
        out.rows[y] = found
        upper, lower = np.int64(rows[max(y - 1, 0)]), np.int64(rows[y])
        x, north_west, south_west = 0, OUTSIDE, OUTSIDE
        while x <= width:
            north_east = south_east = OUTSIDE
            upper_end = lower_end = width + (x == width)
            if y > 0 and x < width:
                north_east, upper_end = labels[at(upper)], bounds[at(upper + 1)] - (y - 1) * width
            if y < height and x < width:
                south_east, lower_end = labels[at(lower)], bounds[at(lower + 1)] - y * width
            if north_west != south_west or north_east != south_east:
                out.points[found, 0], out.points[found, 1] = x, y
                for index, label in enumerate((south_east, south_west, north_west, north_east)):
                    out.pixels[found, index] = label
                if north_west != north_east:
                    out.links[found, 1], out.links[at(latest[x]), 0] = latest[x], found
                latest[x] = found
                found += 1
            x, north_west, south_west = min(upper_end, lower_end), north_east, south_east
            upper, lower = upper + (upper_end == x), lower + (lower_end == x)
    out.rows[height + 1] = found
