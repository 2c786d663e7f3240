"""Merging touching regions by the growth of their variance, over the root of their shared border.

Pairs merge cheapest first. At short steps of the cost, the borders between the regions so
far are added up. The steps lie at fixed costs, so what happens in one place never depends on the
rest of the image, and the time is about linear however many neighbours a region has.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from wavecut.core.contingency import Tally, tally
from wavecut.core.formulas import follow, root, squared_distance
from wavecut.core.jit import Real, Whole, at, formula, kernel
from wavecut.core.union_find import find_root, renumber
from wavecut.superpixel.queue import Queue, bucket_of, new_queue, pop, push

#: Costs are compared to this many binary places, within these powers of two.
_PRECISION = 4
_OCTAVES = -16, 64
#: Borders are added up about this many at a time, which halves the memory for a gigapixel.
_TALLIED = 2**22
#: Added to each squared distance, so that in a flat area the smallest regions merge first.
_TIE_BREAK = np.float32(1e-4)
#: The cost at which each bucket of the queue ends.
_ENDS = np.ldexp(
    1 + np.arange(1, 2**_PRECISION + 1) / 2**_PRECISION, np.arange(*_OCTAVES)[:, None]
).ravel()
#: Borders are added up at these costs. Up to the next, a pair's border may be known only in part,
#: which delays a tenth of the merges over a doubling. The early steps are long since they are dear.
_STEPS = np.r_[2.0**6, 2.0**8, 2.0**9, 2.0**10, 2.0 ** np.arange(10.5, _OCTAVES[1], 0.25)]
_STOPS = _ENDS.searchsorted(_STEPS, "right").tolist()


class Graph(NamedTuple):
    """Regions and their borders. Row 0 is no region."""

    means: np.ndarray  #: float32 features, three or more
    sizes: np.ndarray  #: int64
    borders: Tally  #: the lower region first
    unit: float = 1  #: of the borders' lengths, in pixel sides

    @classmethod
    def of_parts(cls, parts: list["Graph"], crossings: Tally) -> "Graph":
        """With the parts' rows one after the other; `crossings` are the borders between parts."""
        starts = itertools.accumulate((len(part.sizes) for part in parts), initial=0)
        pairs = [part.borders.pairs + start for part, start in zip(parts, starts, strict=False)]
        lengths = [part.borders.totals for part in parts]
        return cls(
            np.concatenate([part.means for part in parts]),
            np.concatenate([part.sizes for part in parts]),
            Tally(
                np.concatenate([*pairs, crossings.pairs]),
                np.concatenate([*lengths, crossings.totals]),
            ),
        )

    def regrouped(self, numbers: np.ndarray) -> "Graph":
        """The graph once each region has joined the one that `numbers`, from `joined`, gives it."""
        sizes = np.bincount(numbers, self.sizes)
        means = np.empty((len(sizes), self.means.shape[1]), np.float32)
        for band, values in enumerate(self.means.T):
            means[:, band] = np.bincount(numbers, values * self.sizes) / sizes.clip(1)
        parents = np.unique(numbers, return_index=True)[1].astype(np.int32)[numbers]
        borders = _borders_between(parents, *self.borders)
        renumber(borders.pairs.ravel(), numbers)
        return Graph(means, sizes.astype(np.int64), borders, self.unit)

    def masses(self) -> np.ndarray:
        """The sizes as the kernels take them. A cost is in proportion, so they carry the unit."""
        return (self.sizes / math.sqrt(self.unit)).astype(np.float32)


class History(NamedTuple):
    merges: np.ndarray  #: a leaf from each of the two regions
    costs: np.ndarray  #: ascending


class _State(NamedTuple):
    """A region's values are in the row of its root."""

    means: np.ndarray
    sizes: np.ndarray
    waiting: np.ndarray
    parents: np.ndarray
    merges: np.ndarray
    buckets: np.ndarray


def merge_by_variance(
    graph: Graph, limit: float = math.inf, waiting: np.ndarray | None = None
) -> History:
    """Make the merges that cost up to `limit`.

    Regions that are `waiting` go on beyond the graph, and do not merge. Nor does a region from the
    moment that it would merge with one of those, so the others merge as in the whole image.
    """
    count, (pairs, lengths) = len(graph.sizes), graph.borders
    state = _State(
        graph.means.copy(),
        graph.masses(),
        np.zeros(count, bool) if waiting is None else waiting.copy(),
        np.arange(count, dtype=np.int32),
        np.empty((count, 2), np.int32),
        np.empty(count, np.int32),
    )
    queue, last = new_queue(len(pairs), _PRECISION, _OCTAVES), _ENDS.searchsorted(limit, "right")
    made = 0
    for start, stop in itertools.pairwise([0, *_STOPS, len(_ENDS)]):
        if not len(pairs) or start >= last:
            break
        before, made = made, _merge(state, pairs, lengths, queue, start, min(stop, last), made)
        if made > before:
            pairs, lengths = _borders_between(state.parents, pairs, lengths)
    return History(state.merges[:made], _ENDS[state.buckets[:made]])


def costs_of(graph: Graph) -> np.ndarray:
    """Of merging each pair that touch."""
    costs = np.empty(len(graph.borders.pairs), np.float32)
    _price(graph.means, graph.masses(), *graph.borders, costs)
    return costs


@formula
def _cost(means: np.ndarray, sizes: np.ndarray, one: Whole, other: Whole, length: Real) -> Real:
    """The growth of the sum of squared deviations, over the root of the border's length."""
    apart = squared_distance(means[one], means[other]) + _TIE_BREAK
    return (
        apart * sizes[one] * sizes[other] / ((sizes[one] + sizes[other]) * root(np.float32(length)))
    )


@kernel
def _price(
    means: np.ndarray, sizes: np.ndarray, pairs: np.ndarray, lengths: np.ndarray, out: np.ndarray
) -> None:
    for pair in range(len(pairs)):
        out[pair] = _cost(means, sizes, at(pairs[pair, 0]), at(pairs[pair, 1]), lengths[pair])


@kernel
def _merge(
    state: _State,
    pairs: np.ndarray,
    lengths: np.ndarray,
    queue: Queue,
    start: int,
    stop: int,
    made: int,
) -> int:
    """Empty the buckets `start..stop`. A pair is priced again when its turn comes."""
    means, sizes, waiting, parents, merges, buckets = state
    for pair in range(len(pairs)):
        cost = _cost(means, sizes, at(pairs[pair, 0]), at(pairs[pair, 1]), lengths[pair])
        first = bucket_of(queue, cost, start)
        if first < stop:
            push(queue, first, pair + 1, pair)
    for bucket in range(start, stop):
        while queue.heads[bucket]:
            turn = pop(queue, bucket)
            one, other = find_root(parents, pairs[turn, 0]), find_root(parents, pairs[turn, 1])
            if one == other:
                continue
            later = bucket_of(queue, _cost(means, sizes, one, other, lengths[turn]), bucket)
            if later > bucket:
                if later < stop:
                    push(queue, later, turn + 1, turn)
            elif waiting[one] | waiting[other]:
                waiting[one] = waiting[other] = True
            else:
                kept, gone = min(one, other), max(one, other)
                sizes[kept] += sizes[gone]
                follow(means[kept], means[gone], sizes[gone] / sizes[kept])
                parents[gone], merges[made, 0], merges[made, 1] = kept, kept, gone
                buckets[made] = bucket
                made += 1
    return made


def _borders_between(parents: np.ndarray, pairs: np.ndarray, lengths: np.ndarray) -> Tally:
    """The borders that remain between the sets of a union-find."""
    bounds = np.linspace(0, len(parents), len(pairs) // _TALLIED + 2).astype(int).tolist()
    parts = []
    for low, high in itertools.pairwise(bounds):
        entries = np.empty((len(pairs), 3), np.int32)  # Only what is written takes up memory.
        parts.append(tally(entries[: _list_borders(parents, pairs, lengths, low, high, entries)]))
    return Tally(*map(np.concatenate, zip(*parts, strict=True)))


@kernel
def _list_borders(
    parents: np.ndarray,
    pairs: np.ndarray,
    lengths: np.ndarray,
    low: int,
    high: int,
    out: np.ndarray,
) -> int:
    """Those whose lower set is in `low..high`."""
    found = 0
    for pair in range(len(pairs)):
        one, other = find_root(parents, pairs[pair, 0]), find_root(parents, pairs[pair, 1])
        entry = out[at(found)]
        entry[0], entry[1], entry[2] = min(one, other), max(one, other), lengths[pair]
        found += (one != other) & (low <= entry[0]) & (entry[0] < high)
    return found
