"""The superpixels of the coarsest level, made in strips that threads share.

Each strip merges its own pieces nearly to its share of the count, but holds back those on its seams.
What is left of all the strips then merges as one graph. The strips depend on the image alone.
"""

import math

import numpy as np

from wavecut.core.jit import at, formula, routine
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
    edges = [len(labels) * n // strips for n in range(strips + 1)]
    parts, graphs = np.split(labels, edges[1:-1]), dict[int, Graph]()

    def divide_some(some: slice) -> None:
        for n in range(strips)[some]:
            area = (
                parts[n].size
                if level.mask is None
                else np.count_nonzero(level.mask[edges[n] : edges[n + 1]])
            )
            kept = math.ceil(RESERVE * area / task.size) if strips > 1 else count
            graphs[n] = divide_strip(
                task, lattice, edges[n], edges[n + 1], kept, labels.reshape(-1)
            )

    share(divide_some, strips, EFFORT * parts[0].size, threads)
    if strips == 1:
        return labels, means_of(graphs[0].totals, task.size, task.width, task.roughness)
    graph, starts = _joined([graphs[n] for n in range(strips)], parts)
    numbers, totals = merged(task, graph, count)

    def renumber_some(some: slice) -> None:
        for n in range(strips)[some]:
            own = numbers[starts[n] : starts[n + 1] + 1].copy()
            own[0] = 0
            renumber(parts[n].reshape(-1), own)

    share(renumber_some, strips, parts[0].size // 4, threads)
    return labels, means_of(totals, task.size, task.width, task.roughness)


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


@routine
def divide_strip(
    task: Task, lattice: Lattice, first: int, stop: int, count: int, labels: np.ndarray
) -> Graph:
    """Label slabs `first..stop` of the flat `labels` with `count` regions, and the pieces on seams."""
    slab = labels.size // task.level.shape[0]
    own, graph = (
        labels[first * slab : stop * slab],
        piece_graph(task, lattice, first, stop, count, labels),
    )
    costs, has_seams = graph.costs, own.size < labels.size
    if has_seams:
        costs, is_held = costs.copy(), np.zeros(len(graph.totals), np.bool_)
        count += _hold_back(graph.pairs, own[: slab * (first > 0)], is_held, costs)
        count += _hold_back(
            graph.pairs, own[own.size - slab * (stop < task.level.shape[0]) :], is_held, costs
        )
    numbers, totals = merged(task, Graph(graph.totals, graph.pairs, costs), count)
    renumber(own, numbers)
    left = _contract(graph, numbers) if has_seams else 0
    return Graph(totals, graph.pairs[:left], graph.costs[:left])


@formula
def _hold_back(pairs: np.ndarray, seam: np.ndarray, is_held: np.ndarray, costs: np.ndarray) -> int:
    """Keep the labels on a seam from merging, and count them."""
    held = 0
    for label in seam:
        held += (label > 0) & ~is_held[at(label)]
        is_held[at(label)] = True
    for pair in range(len(pairs) if held else 0):
        if is_held[at(pairs[pair, 0])] | is_held[at(pairs[pair, 1])]:
            costs[pair] = _HELD_BACK
    return held


@formula
def _contract(graph: Graph, numbers: np.ndarray) -> int:
    """Renumber the pairs, and move those that are still apart to the front."""
    left = 0
    for pair in range(len(graph.pairs)):
        one, other = numbers[at(graph.pairs[pair, 0])], numbers[at(graph.pairs[pair, 1])]
        graph.pairs[at(left), 0], graph.pairs[at(left), 1] = one, other
        graph.costs[at(left)] = graph.costs[pair]
        left += one != other
    return left
