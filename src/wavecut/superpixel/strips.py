"""The superpixels of the coarsest level, made in strips that threads share.

Each strip merges its own pieces nearly to its share of the count, but holds back those on its seams.
What is left of all the strips then merges as one graph. The strips depend on the image alone.
"""

import math

import numpy as np
from numba.extending import register_jitable

from wavecut.core.formulas import pick
from wavecut.core.jit import at, kernel
from wavecut.core.runs import runs_of
from wavecut.core.threads import share
from wavecut.core.union_find import renumber
from wavecut.superpixel.lattice import Lattice, lattice_on
from wavecut.superpixel.piece_graph import Graph, Task, means_of, merged, piece_graph
from wavecut.superpixel.refinement import Means

#: A strip has at least this many slabs, so that few pieces lie on seams, and this many pixels.
_LEAST_SLABS, _LEAST_PIXELS = 56, 12_000
#: It keeps this many times its share, which lets a busy strip win superpixels from a flat one.
RESERVE = 1.25
#: Dividing a pixel takes as long as refining this many.
EFFORT = 16
#: Room for the neighbours of a region, when repeated pairs are dropped.
_SLOTS = 8
_HELD_BACK = np.float32(np.inf)


def strip_count(shape: tuple[int, ...]) -> int:
    """A power of two, which threads share evenly."""
    most = min(shape[0] // _LEAST_SLABS, math.prod(shape) // _LEAST_PIXELS)
    return 1 << max(most.bit_length() - 1, 0)


def divide(
    task: Task, shape: tuple[int, ...], count: int, threads: int
) -> tuple[np.ndarray, Means]:
    """`count` superpixels, for an image whose full size is `shape`."""
    level, strips = task.level, strip_count(task.level.shape)
    cells = round(count * math.prod(level.shape) / level.area)  # They cover what is masked too.
    lattice, labels = lattice_on(level, shape, cells), np.empty(level.shape, np.int32)
    if strips == 1:
        return labels, divide_whole(task, lattice, count, labels.reshape(-1))
    edges = [len(labels) * n // strips for n in range(strips + 1)]
    parts, graphs = np.split(labels, edges[1:-1]), dict[int, Graph]()

    def divide_some(some: slice) -> None:
        for n in range(strips)[some]:
            graphs[n] = _divide_strip(task, lattice, edges[n], edges[n + 1], labels)

    share(divide_some, strips, EFFORT * parts[0].size, threads)
    graph, starts = _joined([graphs[n] for n in range(strips)], parts)
    numbers, totals = merged(task, graph, count)

    def renumber_some(some: slice) -> None:
        for n in range(strips)[some]:
            own = numbers[starts[n] : starts[n + 1] + 1].copy()
            own[0] = 0
            renumber(parts[n].reshape(-1), own)

    share(renumber_some, strips, parts[0].size // 4, threads)
    return labels, means_of(totals, task.size, task.width, task.roughness)


@register_jitable
def divide_whole(task: Task, lattice: Lattice, count: int, labels: np.ndarray) -> Means:
    """As one strip, into the flat `labels`. Kernels call it too."""
    first = min(count, 0)  # A literal 0 would have the callee compiled again.
    numbers, totals = merged(
        task, piece_graph(task, lattice, first, task.level.shape[0], count, labels), count
    )
    renumber(labels, numbers)
    return means_of(totals, task.size, task.width, task.roughness)


def _kept(task: Task, first: int, stop: int) -> int:
    """How many regions a strip keeps. Islands come on top, so that specks take none from the rest."""
    if (mask := task.level.mask) is None:
        return math.ceil(RESERVE * (stop - first) * math.prod(task.level.shape[1:]) / task.size)
    runs = runs_of(mask[first:stop], 1)
    return math.ceil(RESERVE * runs.sizes()[1] / task.size) + runs.pieces().highest


def _joined(graphs: list[Graph], parts: list[np.ndarray]) -> tuple[Graph, np.ndarray]:
    """One graph, and what it adds to each strip's labels."""
    starts = np.cumsum([0] + [len(graph.totals) - 1 for graph in graphs], dtype=np.int32)
    pairs = [graph.pairs + start for graph, start in zip(graphs, starts, strict=False)]
    for n in range(1, len(parts)):
        above, below = parts[n - 1][-1].ravel(), parts[n][0].ravel()
        touch = (above > 0) & (below > 0)
        pairs.append(np.column_stack([above[touch] + starts[n - 1], below[touch] + starts[n]]))
    seams = np.zeros(sum(map(len, pairs[len(graphs) :])), np.float32)
    totals = np.concatenate([graphs[0].totals[:1]] + [graph.totals[1:] for graph in graphs])
    costs = np.concatenate([graph.costs for graph in graphs] + [seams])
    return Graph(totals, np.concatenate(pairs), costs), starts


def _divide_strip(task: Task, lattice: Lattice, first: int, stop: int, labels: np.ndarray) -> Graph:
    """Label slabs `first..stop` from 1, and give the graph of what they keep."""
    count, own = _kept(task, first, stop), labels[first:stop]
    graph = piece_graph(task, lattice, first, stop, count, labels.reshape(-1))
    seams = np.concatenate([own[: int(first > 0)], own[len(own) - (stop < len(labels)) :]], None)
    costs = graph.costs.copy()
    count += _hold_back(graph.pairs, seams, np.zeros(len(graph.totals), bool), costs)
    numbers, totals = merged(task, graph._replace(costs=costs), count)
    renumber(own.reshape(-1), numbers)
    left = _contract(graph, numbers, np.zeros(len(totals) * _SLOTS, np.uint32))
    return Graph(totals, graph.pairs[:left], graph.costs[:left])


@kernel
def _hold_back(pairs: np.ndarray, seams: np.ndarray, is_held: np.ndarray, costs: np.ndarray) -> int:
    """Keep the labels on the seams from merging, and count them."""
    held = 0
    for label in seams:
        held += (label > 0) & ~is_held[at(label)]
        is_held[at(label)] = True
    for pair in range(len(pairs)):
        if is_held[at(pairs[pair, 0])] | is_held[at(pairs[pair, 1])]:
            costs[pair] = _HELD_BACK
    return held


@kernel
def _contract(graph: Graph, numbers: np.ndarray, slots: np.ndarray) -> int:
    """Renumber the pairs, and move those that are still apart to the front.

    Half of them repeat another, and would slow the merging that no thread shares. `slots` remembers
    where a pair went, and the cheapest of its repeats stands for all.
    """
    (_, pairs, costs), left = graph, 0
    for pair in range(len(pairs)):
        first, second = numbers[at(pairs[pair, 0])], numbers[at(pairs[pair, 1])]
        one, other, cost = min(first, second), max(first, second), costs[pair]
        slot = at(one * _SLOTS + other % _SLOTS)
        known = np.int64(slots[slot])
        repeats = (known < left) & (pairs[at(known), 0] == one) & (pairs[at(known), 1] == other)
        pairs[at(left), 0], pairs[at(left), 1], costs[at(left)] = one, other, cost
        place = slots[slot] = pick(repeats, known, left)
        costs[at(place)] = min(costs[at(place)], cost)
        left += (one != other) & (not repeats)
    return left
