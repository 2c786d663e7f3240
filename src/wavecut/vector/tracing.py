"""Tracing the rings of each label along the graph of the borders."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from wavecut.core.jit import at, kernel
from wavecut.core.labels import Labels
from wavecut.vector.borders import EAST, BorderGraph, border_graph, has_edge, neighbor, turn
from wavecut.vector.simplification import kept_vertices

Item = TypeVar("Item")


class Outlines(NamedTuple):
    """Some labels' polygons in flat arrays. Outer rings have a positive area, and holes a negative.

    Each of the last three says where a group starts in the level below it, then where the last ends.
    """

    ids: np.ndarray  #: ascending
    points: np.ndarray  #: (V, 2): x, y
    vertices: np.ndarray  #: rows of `points`, ring after ring; a ring ends with its first vertex
    rings: np.ndarray
    pieces: np.ndarray  #: each has its outer ring, then its holes
    regions: np.ndarray

    def reversed(self) -> Outlines:
        """With each ring the other way round."""
        ends = (self.rings[:-1] + self.rings[1:] - 1).repeat(np.diff(self.rings))
        return self._replace(vertices=self.vertices[ends - np.arange(len(ends))])

    def along_rings(self, points: Iterable[Item]) -> Iterator[list[Item]]:
        """Each ring's items of `points`, which has one for each of its own. Neighbours share them."""
        shared = np.fromiter(points, object, len(self.points))
        for start, stop in itertools.pairwise(self.rings.tolist()):
            yield shared.take(self.vertices[start:stop]).tolist()

    def nested(self, rings: list[Item]) -> list[list[list[Item]]]:
        """For each label its pieces, and their items of `rings`."""
        return _grouped(_grouped(rings, self.pieces), self.regions)


def trace(labels: Labels, tolerance: float, wanted: np.ndarray | None = None) -> Outlines:
    """The outlines of an image's labels, or of those of its `ids` that are flagged as `wanted`."""
    pieces = labels.runs.pieces()
    owners = np.zeros(pieces.highest + 1, np.int32)
    owners[pieces.labels] = labels.runs.labels
    wanted = np.ones(len(labels.ids), bool) if wanted is None else wanted
    graph = border_graph(pieces)
    count = len(graph.points)
    # A vertex is on four rings at most, and starts one at most.
    vertices, found = np.empty(5 * count, np.int32), np.empty((count, 3), np.int64)
    flags = np.append(False, wanted)[owners], kept_vertices(graph, tolerance), np.zeros(count, bool)
    found = found[: _trace(graph, *flags, vertices, found)]

    # A piece's outer ring is the first to be found, and a stable sort leaves it so.
    piece, start, length = found[np.lexsort((found[:, 0], owners[found[:, 0]]))].T
    rings = np.append(0, length.cumsum())
    vertices = vertices[np.arange(rings[-1]) + (start - rings[:-1]).repeat(length)]
    used = np.zeros(count, bool)
    used[vertices] = True
    first_rings = _starts(piece)
    return Outlines(
        labels.ids[wanted],
        graph.points.compress(used, axis=0),
        used.cumsum().take(vertices) - 1,
        rings,
        first_rings,
        _starts(owners[piece[first_rings[:-1]]]),
    )


def _starts(keys: np.ndarray) -> np.ndarray:
    """Where each stretch of equal positive keys starts, then where the last ends."""
    return np.flatnonzero(np.diff(keys, prepend=0, append=0)) if len(keys) else np.zeros(1, np.intp)


def _grouped(items: list[Item], starts: np.ndarray) -> list[list[Item]]:
    return [items[start:stop] for start, stop in itertools.pairwise(starts.tolist())]


@kernel
def _trace(
    graph: BorderGraph,
    wanted: np.ndarray,
    kept: np.ndarray,
    walked: np.ndarray,
    vertices: np.ndarray,
    rings: np.ndarray,
) -> int:
    """List the `kept` vertices of each ring, and its piece, start and length.

    Labels in the graph are connected pieces. Where one meets itself at a corner, `turn` crosses
    over, so a hole touches the outer ring and no ring touches itself. Two pieces stay apart there.
    Every ring has an edge to the east, so only those are marked as `walked`.
    """
    found = filled = 0
    for start in range(len(walked)):
        piece = graph.pixels[start, EAST]
        if piece <= 0 or walked[start] or not (wanted[piece] and has_edge(graph, start, EAST)):
            continue
        first, vertex, direction = filled, start, EAST
        while True:
            vertices[at(filled)] = vertex
            filled += kept[at(vertex)]
            walked[at(vertex)] |= direction == EAST
            vertex = neighbor(graph, vertex, direction)
            direction = turn(graph, vertex, direction, piece)
            if vertex == start:
                break
        vertices[filled] = vertices[first]
        filled += 1
        rings[found, 0], rings[found, 1], rings[found, 2] = piece, first, filled - first
        found += 1
    return found
