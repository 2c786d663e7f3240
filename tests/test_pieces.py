"""The pieces against shortest paths, and the paths of thumbnails and strips against the plain one."""

import numpy as np
import pytest
from helpers import asa, assert_partition, painted, patches
from skimage import data, graph, measure

import wavecut
from wavecut.core.image import Raster
from wavecut.core.pyramid import full_size
from wavecut.superpixel import multiscale, pieces, refinement, strips
from wavecut.superpixel.lattice import lattice_on
from wavecut.superpixel.piece_graph import TUNING, Task, piece_graph


def graph_of(image, valid, cells, least=1):
    shape = image.shape[:-1]
    level = full_size(Raster(image, valid, False, (1.0,) * len(shape)))
    metric = np.tile(np.eye(3, dtype=np.float32) / 200, (image.shape[-1] // 3, 1, 1))
    task, labels = Task(level, level, metric, 0.0, 20.0, 4.0, TUNING), np.empty(shape, np.int32)
    lattice = lattice_on(level, shape, cells)
    return labels, piece_graph(task, lattice, 0, shape[0], least, labels.reshape(-1))


@pytest.mark.parametrize(("shape", "bands"), [((41, 57), 3), ((30, 30), 6), ((11, 14, 17), 3)])
@pytest.mark.parametrize("hidden", [0, 0.3])
def test_the_graph_has_each_pieces_sums_and_every_pair_that_touches(shape, bands, hidden):
    image = painted(patches(shape, 12), bands, noise=15)
    valid = np.random.default_rng(0).random(shape) >= hidden
    labels, found = graph_of(image, valid if hidden else None, 40)
    assert_partition(labels, len(found.totals) - 1, valid)
    sums = [np.bincount(labels.ravel(), band.ravel()) for band in np.moveaxis(image, -1, 0)]
    assert np.array_equal(found.totals[1:, :bands], np.transpose(sums)[1:])
    touching = {frozenset(pair) for pair in graph.RAG(labels, connectivity=1).edges if all(pair)}
    assert set(map(frozenset, found.pairs.tolist())) == touching


def test_each_pixel_joins_the_front_that_arrives_first():
    image = painted(patches((20, 26), 6), noise=8)
    level = full_size(Raster(image, None, False, (1.0, 1.0)))
    lattice, timing = lattice_on(level, (20, 26), 20), pieces.Timing(300.0, 48, 72, 126)
    find = pieces.routine(lambda *given: pieces.find_pieces(given[0], range(20), *given[1:]))
    found = find(level, np.eye(3, dtype=np.float32)[None] / 200, lattice, timing, 1)
    labels, roots = level.grid.inside(found.labels), found.roots

    def spread(times):
        """The least times over paths of `ROUNDS` steps."""
        for _ in range(pieces.ROUNDS):
            offers = [times]
            for axis in (0, 1):
                gaps = np.square(np.diff(image / 200, axis=axis)).sum(axis=-1)
                crosses = np.diff(cells[axis], axis=axis) != 0
                steps = np.minimum(np.floor(1.5 + 300 * gaps) + 2 * crosses, 127)
                for source, width in ((np.s_[:-1], (1, 0)), (np.s_[1:], (0, 1))):
                    reached = np.moveaxis(np.moveaxis(times, axis, 0)[source], 0, axis) + steps
                    widths = [width if each == axis else (0, 0) for each in (0, 1)]
                    offers.append(np.pad(reached, widths, constant_values=np.inf))
            times = np.min(offers, axis=0)
        return times

    y, x = np.indices((20, 26))
    cells = lattice.corners[y, 1], ((x + 0.5) * lattice.counts[y] / 26).astype(int)
    starts = np.where(y % 2 != x % 2, 126.0, np.where(y % 2, 72, 48))
    for row in np.flatnonzero(lattice.seeded):
        count = 2 * lattice.counts[row]
        starts[row, ((np.arange(count) + 0.5) * 26 / count).astype(int)] = 0
    first = spread(starts)
    for label, root in enumerate(roots, 1):
        place = tuple(np.subtract(divmod(root, 28), 1))
        alone = np.full((20, 26), np.inf)
        alone[place] = starts[place]
        assert np.array_equal(spread(alone)[labels == label], first[labels == label])


def test_too_few_pieces_give_way_to_pixels():
    labels, _ = graph_of(np.zeros((9, 9, 3), np.uint8), None, 1, least=50)
    assert measure.label(labels).max() == 81


@pytest.mark.parametrize(("shape", "count"), [((28, 28), 10), ((97, 131), 60), ((250, 301), 200)])
def test_one_kernel_gives_what_the_stages_give(shape, count, monkeypatch):
    image = data.coffee()[: shape[0], 200 : 200 + shape[1]]
    at_once = wavecut.superpixels(image, count)
    monkeypatch.setattr(multiscale, "plan_for", lambda *_: None)
    assert np.array_equal(wavecut.superpixels(image, count), at_once)


def test_strips_cost_no_accuracy_and_leave_no_seam(monkeypatch):
    ground_truth = patches((512, 600), 500)
    image = painted(ground_truth, noise=30)
    labels = wavecut.superpixels(image, size=60)
    assert strips.strip_count((256, 300)) == 4
    assert np.array_equal(wavecut.superpixels(image, size=60, threads=1), labels)
    monkeypatch.setattr(strips, "strip_count", lambda _: 1)
    whole = wavecut.superpixels(image, size=60)
    assert asa(labels, ground_truth) > asa(whole, ground_truth) - 0.001
    seams = [(each[127:-1:128] != each[128::128]).mean() for each in (labels, whole)]
    assert seams[0] < 1.25 * seams[1]


@pytest.mark.parametrize("kind", ["u1", "u2", "f4", "f8"])
@pytest.mark.parametrize("layout", ["last", "first", "grey"])
def test_a_batch_of_thumbnails_gives_what_they_give_alone(kind, layout):
    images = np.stack([data.coffee()[9 * n :, 9 * n :][:32, :40] for n in range(30)]).astype(kind)
    images[3] = 7
    if kind != "u1":
        images[5, 2, 2] = 60_000  # Needs a curve.
    axis = {"last": 2, "first": 0, "grey": "auto"}[layout]
    given = images[..., 0] if layout == "grey" else np.moveaxis(images, 3, axis + 1).copy()
    found = wavecut.superpixels(given, 20, batch=True, channel_axis=1 if axis == 0 else "auto")
    assert np.array_equal(
        found, [wavecut.superpixels(each, 20, channel_axis=axis) for each in given]
    )


@pytest.mark.parametrize("seed", range(8))
def test_threads_that_share_any_rows_agree(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(150, 400, 2) if seed % 2 else rng.integers(20, 60, 3))
    image = painted(patches(shape, 30), noise=25)
    options = {"edges": rng.random(shape)} if seed > 5 else {}
    alone = wavecut.superpixels(image, 25, threads=1, spacing=(1.01, 1, 1)[: len(shape)], **options)

    def apart(work, rows, *_):
        for n in rng.permutation(7).tolist():
            work(slice(rows * n // 7, rows * (n + 1) // 7))

    monkeypatch.setattr(refinement, "share", apart)
    wavecut.superpixels(image[::-1], 25)  # So that no freed memory holds the right labels.
    shared = wavecut.superpixels(image, 25, spacing=(1.01, 1, 1)[: len(shape)], **options)
    assert np.array_equal(shared, alone)
