"""Douglas and Peucker's simplification of the borders, with their topology kept.

An arc runs from one junction to the next, and is simplified once for both of its sides. A chord
takes the place of a part of it only if no other vertex lies between the two (Saalfeld, 1999).
Every vertex counts, dropped or not, so the result depends neither on the order of the arcs nor on
anything farther from the arc's box than the tolerance.
"""

import math
from typing import NamedTuple

import numpy as np

from wavecut.core.jit import at, formula, kernel
from wavecut.vector.borders import OUTSIDE, BorderGraph, has_edge, neighbor, turn


class _Arc(NamedTuple):
    """Room for the arc in hand."""

    vertices: np.ndarray  #: in their order along it
    places: np.ndarray  #: for each vertex of the graph, its place in the last arc that passed it
    ends: np.ndarray  #: a stack of the places where the parts that are still to do end


def kept_vertices(graph: BorderGraph, tolerance: float) -> np.ndarray:
    """Which vertices stay, if no border is to move by more than `tolerance`."""
    count = len(graph.points)
    if tolerance == 0:
        return np.ones(count, bool)
    arc = _Arc(*np.zeros((3, count + 1), np.int32))
    kept = np.zeros(count, bool)
    _simplify(graph, tolerance, arc, np.zeros((count, 4), bool), kept)
    return kept


@kernel
def _simplify(
    graph: BorderGraph, tolerance: float, arc: _Arc, walked: np.ndarray, kept: np.ndarray
) -> None:
    """The arcs from junctions go first. What is left are loops, which start at their first vertex."""
    for loops in (False, True):
        for start in range(len(kept)):
            if not (loops or _is_junction(graph, start)):
                continue
            for direction in range(4):
                if has_edge(graph, start, direction) and not walked[start, direction]:
                    last = _walk(graph, start, direction, arc, walked)
                    end = arc.vertices[last]
                    # No ring may shrink to a line, so a loop keeps four vertices and a twin three.
                    if end == start:
                        middle = _farthest(graph, arc, 0, last)[0]
                        _reduce(graph, arc, 0, middle, tolerance, True, kept)
                        _reduce(graph, arc, middle, last, tolerance, True, kept)
                    else:
                        bent = _has_twin(graph, start, direction, end, tolerance)
                        _reduce(graph, arc, 0, last, tolerance, bent, kept)


@formula
def _is_junction(graph: BorderGraph, vertex: int) -> bool:
    """The frame's corners count too, so that the polygons still fill it."""
    edges = outside = 0
    for direction in range(4):
        edges += has_edge(graph, vertex, direction)
        outside += graph.pixels[at(vertex), direction] == OUTSIDE
    return edges > 2 or outside == 3


@formula
def _walk(graph: BorderGraph, start: int, direction: int, arc: _Arc, walked: np.ndarray) -> int:
    """List an arc's vertices, and give the place of the last."""
    vertex, place, label = start, 0, graph.pixels[start, direction]
    arc.vertices[0] = start
    while True:
        walked[at(vertex), direction] = True
        vertex, place = neighbor(graph, vertex, direction), place + 1
        walked[at(vertex), direction ^ 2] = True
        arc.vertices[place], arc.places[at(vertex)] = vertex, place
        if vertex == start or _is_junction(graph, vertex):
            return place
        direction = turn(graph, vertex, direction, label)


@formula
def _has_twin(graph: BorderGraph, start: int, own: int, end: int, tolerance: float) -> bool:
    """Whether another arc between the same junctions could become the same chord."""
    for first in range(4):
        if first != own and has_edge(graph, start, first):
            vertex, direction = neighbor(graph, start, first), first
            while not _is_junction(graph, vertex):
                if _distance(graph, vertex, start, end) > tolerance:
                    break
                direction = turn(graph, vertex, direction, graph.pixels[start, first])
                vertex = neighbor(graph, vertex, direction)
            if vertex == end:
                return True
    return False


@kernel
def _reduce(
    graph: BorderGraph,
    arc: _Arc,
    first: int,
    last: int,
    tolerance: float,
    bent: bool,
    kept: np.ndarray,
) -> None:
    """Flag what stays of a part of the arc. If it must stay `bent`, that is more than its ends."""
    kept[arc.vertices[first]] = True
    arc.ends[0], depth = last, 1
    while depth:
        last = arc.ends[depth - 1]
        place, reach = _farthest(graph, arc, first, last)
        if reach and (bent or reach > tolerance or _is_blocked(graph, arc, first, last, reach)):
            arc.ends[depth], depth, bent = place, depth + 1, False
        else:
            kept[arc.vertices[last]] = True
            first, depth = last, depth - 1


@formula
def _offset(graph: BorderGraph, vertex: int, origin: int) -> tuple[int, int]:
    point, start = graph.points[at(vertex)], graph.points[at(origin)]
    return np.int64(point[0]) - start[0], np.int64(point[1]) - start[1]


@formula
def _distance(graph: BorderGraph, vertex: int, start: int, end: int) -> float:
    """From a vertex to a chord. Whole numbers go in, so that equal distances come out equal."""
    (x, y), (dx, dy) = _offset(graph, vertex, start), _offset(graph, end, start)
    along, length = x * dx + y * dy, dx * dx + dy * dy
    if along <= 0:
        return math.sqrt(x * x + y * y)
    if along >= length:
        return math.sqrt((x - dx) ** 2 + (y - dy) ** 2)
    return abs(x * dy - y * dx) / math.sqrt(length)


@formula
def _farthest(graph: BorderGraph, arc: _Arc, first: int, last: int) -> tuple[int, float]:
    """The place farthest from a chord, and how far.

    The middle one wins a tie, or a staircase would be split a step at a time, in quadratic time.
    """
    best, reach, middle = first, 0.0, (first + last) // 2
    for place in range(first + 1, last):
        distance = _distance(graph, arc.vertices[place], arc.vertices[first], arc.vertices[last])
        if distance > reach or (distance == reach and abs(place - middle) < abs(best - middle)):
            best, reach = place, distance
    return best, reach


@formula
def _is_blocked(graph: BorderGraph, arc: _Arc, first: int, last: int, reach: float) -> bool:
    """Whether another vertex lies on a chord, or between it and its part of the arc."""
    start, end = arc.vertices[first], arc.vertices[last]
    (dx, dy), left, top = _offset(graph, end, start), graph.points[start, 0], graph.points[start, 1]
    margin = int(reach)
    for y in range(max(min(dy, 0) - margin, -top), max(dy, 0) + margin + 1):
        if top + y + 1 >= len(graph.rows):
            break
        least, most = min(dx, 0) - reach, max(dx, 0) + reach
        if dy:
            middle, half = y * dx / dy, reach * math.hypot(dx, dy) / abs(dy) + 1
            least, most = max(least, middle - half), min(most, middle + half)
        low, high = graph.rows[top + y], graph.rows[top + y + 1]
        for vertex in range(low + np.searchsorted(graph.points[low:high, 0], left + least), high):
            if graph.points[vertex, 0] > left + most:
                break
            place = arc.places[vertex]
            is_own = vertex == start or (first < place <= last and arc.vertices[place] == vertex)
            is_near = not is_own and _distance(graph, vertex, start, end) <= reach
            if is_near and _encloses(graph, arc, first, last, vertex):
                return True
    return False


@formula
def _encloses(graph: BorderGraph, arc: _Arc, first: int, last: int, vertex: int) -> bool:
    """Whether a part of the arc, closed by its chord, touches a vertex or winds around it."""
    winding = 0
    x, y = _offset(graph, arc.vertices[last], vertex)
    for place in range(first, last + 1):
        next_x, next_y = _offset(graph, arc.vertices[place], vertex)
        side = x * next_y - y * next_x
        if side == 0 and x * next_x + y * next_y <= 0:
            return True
        winding += (y <= 0 < next_y and side > 0) - (next_y <= 0 < y and side < 0)
        x, y = next_x, next_y
    return winding != 0
