"""Ward's merging against its definition, which is computed here from each region's pixels."""

import numpy as np
import pytest
from helpers import patches

import wavecut
from wavecut.superpixel.merging import Regions, merge

#: The bucket queue takes costs within this ratio of each other in any order.
BUCKET = 1 + 1 / 8


class Graph:
    """Random regions whose pixels have four features and three extras, with costs on the edges."""

    def __init__(self, seed, count=40, small=1e-3, edge_cost=0):
        rng, cells = np.random.default_rng(seed), patches((30, 40), count, seed)
        graph = wavecut.region_graph(cells, cells)
        self.pixels = [np.zeros((1, 7))]
        self.pixels += [rng.normal(rng.normal(size=7), 1, (area, 7)) for area in graph.areas]
        self.pairs, self.small = (graph.edges + 1).astype(np.int32), small
        self.edge_costs = rng.uniform(0, edge_cost, len(self.pairs))
        self.owners = np.arange(len(self.pixels))

    def merged(self, count, seeds=()):
        means = np.float32([each.mean(axis=0) for each in self.pixels])
        sizes, seeded = np.float32(list(map(len, self.pixels))), np.isin(self.owners, seeds)
        regions = Regions(means[:, :4].copy(), means[:, 4:].copy(), sizes, seeded)
        return merge(regions, self.pairs, count, self.small, self.edge_costs)

    def pixels_of(self, region):
        return np.vstack([self.pixels[each] for each in np.flatnonzero(self.owners == region)])

    def costs(self):
        """For each edge, the rise in squared error if it were contracted; inf inside a region."""
        costs = np.full(len(self.pairs), np.inf)
        for edge, ends in enumerate(self.owners[self.pairs]):
            if ends[0] != ends[1]:
                one, other = map(self.pixels_of, ends)
                rise = error(np.vstack([one, other])) - error(one) - error(other)
                rise += self.edge_costs[edge] / (1 / len(one) + 1 / len(other))
                costs[edge] = rise * min(len(one) / self.small, len(other) / self.small, 1) ** 4
        return costs

    def join(self, one, other):
        self.owners[self.owners == max(one, other)] = min(one, other)


def error(pixels):
    return np.square(pixels - pixels.mean(axis=0)).sum()


def total_error(graph):
    return sum(error(graph.pixels_of(region)) for region in np.unique(graph.owners))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("options", [{}, {"small": 35}, {"edge_cost": 40}], ids=str)
def test_each_merge_is_the_cheapest(seed, options):
    """An edge waits in the queue at a cost that it once had, so a cost that falls may be missed."""
    graph = Graph(seed, **options)
    numbers, history = graph.merged(4)
    highest = np.zeros(len(graph.pairs))
    for pair in history:
        costs = graph.costs()
        highest = np.maximum(highest, costs)
        between = (np.sort(graph.owners[graph.pairs]) == np.sort(pair)).all(axis=1)
        assert costs[between].min() <= BUCKET * highest.min()
        graph.join(*pair)
    assert numbers.max() == 4
    assert np.array_equal(numbers, np.unique(graph.owners, return_inverse=True)[1])


def test_the_error_is_that_of_exact_greedy_merging():
    ours = exact = 0
    for seed in range(5):
        graph, greedy = Graph(seed), Graph(seed)
        for pair in graph.merged(12).history:
            graph.join(*pair)
            greedy.join(*greedy.owners[greedy.pairs[greedy.costs().argmin()]])
        ours, exact = ours + total_error(graph), exact + total_error(greedy)
    assert ours == pytest.approx(exact, rel=0.01)


def test_seeded_regions_never_merge():
    seeds = [2, 3, 11, 30]
    numbers = Graph(0).merged(1, seeds).numbers
    assert sorted(numbers[seeds]) == [1, 2, 3, 4]
    assert numbers.max() == 4
