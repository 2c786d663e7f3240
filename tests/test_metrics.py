import numpy as np
import pytest
from helpers import painted, patches
from hypothesis import given
from hypothesis import strategies as st

import wavecut
from wavecut import metrics


def test_scores_equal_the_referees_on_photos(referee, bsds):
    for image, ground_truths in bsds[:4]:
        labels = wavecut.superpixels(image)
        for name in ("superpixel_scores", "region_scores"):
            assert getattr(metrics, name)(labels, ground_truths) == pytest.approx(
                getattr(referee, name)(labels, ground_truths), abs=1e-9
            )


@given(
    st.integers(0, 9999), st.integers(1, 30), st.integers(2, 70), st.integers(1, 12), st.booleans()
)
def test_scores_equal_the_referees_on_any_labels(referee, seed, height, width, count, scattered):
    rng, shape = np.random.default_rng(seed), (height, width)
    labels = (
        rng.integers(0, count, shape) * 3 if scattered else patches(shape, count, seed) - seed % 2
    )
    ground_truth = rng.integers(0, 5, 9)[patches(shape, 8, seed + 1)]
    ground_truth[0, 0] = 4
    for name, arguments in {
        "superpixel_scores": (labels, [ground_truth, ground_truth // 2]),
        "region_scores": (labels, [ground_truth, ground_truth // 2]),
        "object_scores": (labels, ground_truth),
        "food_scores": (labels, ground_truth),
        "compactness": (labels,),
        "explained_variation": (labels, painted(ground_truth)),
    }.items():
        assert getattr(metrics, name)(*arguments) == pytest.approx(
            getattr(referee, name)(*arguments), abs=1e-9
        )


def test_scores_by_hand():
    labels, ground_truth = [[1, 1, 1, 2]], [[0, 7, 7, 7]]
    assert metrics.superpixel_scores(labels, ground_truth)["asa"] == 0.75
    assert metrics.region_scores(labels, ground_truth)["pri"] == pytest.approx(2 / 6)
    scores = metrics.object_scores(labels, ground_truth)
    assert (scores["precision"], scores["recall"]) == pytest.approx((5 / 6, 1 / 2))
    assert metrics.object_scores(labels, ground_truth, alpha=1)["f"] == pytest.approx(5 / 6)
    assert metrics.object_scores(labels, ground_truth, alpha=0)["f"] == pytest.approx(1 / 2)


def test_a_sweep_equals_scoring_each_cut(photo):
    tree, ground_truth, thresholds = (
        wavecut.hierarchy(photo),
        patches(photo.shape[:2], 5) - 1,
        [0, 0.4, 1],
    )
    for threshold, scores in zip(
        thresholds, metrics.sweep(tree, ground_truth, thresholds, objects=True), strict=True
    ):
        cut = tree.cut(threshold=threshold)
        assert scores == pytest.approx(
            {"count": cut.max()}
            | metrics.region_scores(cut, ground_truth)
            | metrics.object_scores(cut, ground_truth)
        )


def test_the_official_benchmarks_output(data, referee):
    bench, thresholds = data / "bsds500-bench", np.arange(1, 6) / 6
    trees = [wavecut.read_hierarchy(path) for path in sorted(bench.glob("ucm2/*"))]
    ground_truths = [wavecut.read_labels(path) for path in sorted(bench.glob("groundTruth/*"))]
    scores = [
        metrics.sweep(tree, ground_truth, thresholds)
        for tree, ground_truth in zip(trees, ground_truths, strict=True)
    ]
    summary = metrics.scale_summary(scores, list(map(len, ground_truths)))
    assert summary == pytest.approx(
        referee.scale_summary(scores, list(map(len, ground_truths))), abs=1e-9
    )
    cover, rand, boundary = (
        np.loadtxt(bench / f"expected/eval_{name}.txt") for name in ("cover", "RI_VOI", "bdry")
    )
    assert list(summary.values()) == pytest.approx([*cover[1:3], *rand[[1, 2, 4, 5]]], abs=1e-5)
    summary = metrics.boundary_summary(
        [
            metrics.boundary_counts([tree.cut(threshold=each) for each in thresholds], ground_truth)
            for tree, ground_truth in zip(trees, ground_truths, strict=True)
        ]
    )
    assert [summary["boundary_ods"], summary["boundary_ois"]] == pytest.approx(
        boundary[[3, 6]], abs=0.005
    )


def test_boundaries_match_one_to_one():
    columns = np.indices((300, 400))[1]
    doubled = np.digitize(columns, [199, 202])
    assert metrics.boundary_counts(doubled, columns >= 200).tolist() == [[300, 300, 300, 600]]
    assert metrics.boundary_counts(columns >= 210, columns >= 200).tolist() == [[0, 300, 0, 300]]


@pytest.mark.parametrize(
    ("ground_truth", "message"),
    [
        (np.zeros((5, 4)), "has shape"),
        (np.full((4, 5), 0.5), "whole numbers"),
        (np.full((4, 5), -2), "must not be negative"),
        ([], "no ground truth"),
    ],
)
def test_a_bad_ground_truth_gets_a_message(ground_truth, message):
    with pytest.raises(ValueError, match=message):
        metrics.region_scores(np.ones((4, 5), int), ground_truth)
