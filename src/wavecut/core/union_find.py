"""Union-find: which items have been joined. A set's root is its lowest item."""

import numpy as np

from wavecut.core.jit import at, formula, kernel, read_only


@formula
def find_root(parents: np.ndarray, item: int) -> np.uintp:
    """The root of an item's set, halving the path on the way."""
    node = at(parents[at(parents[at(item)])])
    while at(parents[node]) != node:
        parents[node] = parents[at(parents[node])]
        node = at(parents[node])
    return node


@kernel
def number_sets(parents: np.ndarray) -> None:
    """Replace each parent by its set's number; sets count from 0 in the order of their roots."""
    sets = 0
    for item in range(parents.size):
        is_root = parents[item] == item
        parents[item] = sets if is_root else parents[at(parents[item])]
        sets += is_root


@kernel
def renumber(labels: np.ndarray, numbers: np.ndarray) -> None:
    """Replace each of the flat `labels` by its entry in `numbers`."""
    for index in range(labels.size):
        labels[index] = numbers[at(labels[index])]


@kernel
def _join(pairs: np.ndarray, parents: np.ndarray) -> None:
    for pair in range(len(pairs)):
        one, other = find_root(parents, pairs[pair, 0]), find_root(parents, pairs[pair, 1])
        parents[max(one, other)] = min(one, other)


def joined(count: int, pairs: np.ndarray) -> np.ndarray:
    """The number of each item's set, once the first two columns of `pairs` are joined."""
    parents = np.arange(count, dtype=np.int32)
    _join(read_only(pairs.astype(np.int32, copy=False)), parents)
    number_sets(parents)
    return parents
