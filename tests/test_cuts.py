"""Cutting any method's hierarchy by a count, a mean size and a least size."""

import numpy as np
import pytest
from helpers import assert_partition, command
from PIL import Image

import wavecut

each_method = pytest.mark.parametrize("method", ["learned", "ward", "color", "sncut"])


@each_method
def test_size_is_the_mean_and_min_size_the_least(method, photo):
    mask = np.ones(photo.shape[:2], bool)
    mask[:40] = False
    labels = wavecut.segment(photo, method, size=300, min_size=90, mask=mask)
    assert_partition(labels, round(mask.sum() / 300), mask)
    assert np.bincount(labels[mask])[1:].min() >= 90


@each_method
def test_many_regions_are_merged_from_many_more_superpixels(method, photo):
    tree = wavecut.hierarchy(photo, method, n_regions=1000)
    assert tree.labels.max() > 3000
    assert np.array_equal(wavecut.segment(photo, method, n_regions=1000), tree.cut(1000))


@each_method
def test_min_size_leaves_large_regions_apart(method, photo):
    tree = wavecut.hierarchy(photo, method)
    plain = tree.cut(100)
    threshold, sizes = tree.levels[-100], np.bincount(plain.ravel())
    least = int(np.median(sizes))
    plain, filtered = tree.cut(threshold=threshold), tree.cut(threshold=threshold, min_size=least)
    large = np.bincount(plain.ravel())[plain] >= least
    pairs = np.unique(np.column_stack([plain[large], filtered[large]]), axis=0)
    assert len(pairs) == len(set(pairs[:, 0])) == len(set(pairs[:, 1]))
    assert filtered.max() < plain.max()
    numbers = tree.assignment(threshold=threshold, min_size=least)
    assert np.array_equal(numbers[tree.labels], filtered)


@pytest.mark.parametrize(("speck", "expected"), [(140, [1, 1, 2]), (160, [1, 2, 2])])
def test_a_speck_joins_the_neighbour_that_it_is_like(speck, expected):
    labels = np.repeat([[1, 2, 3]], [30, 2, 30], axis=1).repeat(20, axis=0)
    image = np.uint8([0, 50, speck, 250])[labels]
    cut = wavecut.segment(image, "ward", labels=labels, threshold=0, min_size=50)
    assert cut[0, [0, 30, 40]].tolist() == expected


def test_cuts_that_cannot_be_made_get_a_message(photo):
    tree = wavecut.hierarchy(photo, "ward", n_segments=30)
    for options, message in (
        ({"size": 10}, "size must be at least"),
        ({"size": 0}, "size must be from 1"),
        ({"min_size": -1}, "at least 0"),
        ({"size": 5000, "threshold": 0.5}, "threshold or size, not both"),
        ({"size": 5000, "n_regions": 5}, "n_regions or size, not both"),
        ({"size": 5000, "min_size": 6000}, "at most size"),
        ({"n_regions": 3, "min_size": photo[..., 0].size // 2}, "regions of min_size"),
    ):
        with pytest.raises(ValueError, match=message):
            tree.cut(**options)
    assert tree.cut(size=1e12).max() == tree.cut(min_size=10**12).max() == 1


@pytest.mark.parametrize("graph", [[], ["--graph"]])
def test_the_command_takes_both_sizes(tmp_path, photo, graph):
    Image.fromarray(photo).save(path := tmp_path / "a.png")
    sizes = "--size", 100, "--min-size", 30
    command("segment", path, "--method", "ward", *sizes, *graph, "-o", tmp_path / "out")
    expected = wavecut.segment(photo, "ward", size=100, min_size=30)
    assert np.array_equal(wavecut.read_labels(tmp_path / "out/labels/a.png"), expected)
    assert "not both" in command("segment", path, *sizes, "--regions", 3, "-o", tmp_path, status=2)
