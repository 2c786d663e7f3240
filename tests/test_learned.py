from functools import partial

import numpy as np
import pytest
from helpers import asa, best_scales, mean_scores, painted, patches
from skimage.segmentation import find_boundaries

import wavecut
from wavecut import metrics
from wavecut.core.image import Raster
from wavecut.core.runs import runs_of
from wavecut.features.edges import learned_edges
from wavecut.regions.agglomeration import agglomerate
from wavecut.regions.graph_features import describe
from wavecut.regions.model import shipped_model

deep = pytest.mark.usefixtures("dinov2")


def test_superpixels_on_learned_edges(bsds):
    scores = mean_scores(partial(wavecut.superpixels, edges=True), bsds)
    assert scores["asa"] >= 0.967
    assert scores["br"] >= 0.88
    assert scores["density"] <= 0.20


@pytest.mark.parametrize("shape", [(200, 260), (40, 50, 60)])
def test_superpixels_follow_the_callers_edges(shape):
    ground_truth, flat = patches(shape, 7), np.zeros((*shape, 3))
    edges = find_boundaries(ground_truth)
    followed = wavecut.superpixels(flat, 60, edges=edges)
    assert (
        1 - asa(followed, ground_truth) < (1 - asa(wavecut.superpixels(flat, 60), ground_truth)) / 3
    )
    assert np.array_equal(wavecut.superpixels(flat, 60, edges=edges * np.uint8(255)), followed)


def test_learned_regions_on_bsds500(bsds):
    best = best_scales("learned", bsds)
    assert best["covering_ods"] >= 0.61
    assert best["pri_ods"] >= 0.82
    assert best["voi_ods"] <= 1.58
    cuts = [wavecut.segment(image) for image, _ in bsds]
    scores = [
        [metrics.region_scores(cut, ground_truths)]
        for cut, (_, ground_truths) in zip(cuts, bsds, strict=True)
    ]
    assert (
        metrics.scale_summary(scores, [len(ground_truths) for _, ground_truths in bsds])[
            "covering_ods"
        ]
        >= best["covering_ods"] - 0.01
    )
    assert min(np.bincount(cut.ravel())[1:].min() / cut.size for cut in cuts) >= 0.002


@pytest.mark.parametrize("name", ["canteen", "trays/val"])
def test_the_default_cut_keeps_dishes_whole(data, name):
    scores = [
        metrics.object_scores(
            wavecut.segment(wavecut.read_image(path)),
            wavecut.read_labels(path.parents[1] / f"masks/{path.stem}.png"),
        )["f"]
        for path in data.glob(f"food/{name}/images/*")
    ]
    assert np.mean(scores) >= 0.65


def test_a_large_photo_has_borders_at_full_size():
    ground_truth = patches((1500, 2000), 5)
    assert (
        metrics.region_scores(wavecut.segment(painted(ground_truth)), ground_truth)["covering"]
        > 0.995
    )


def test_the_default_method_suits_the_image(photo):
    bands = np.tile(photo, 2)
    assert np.array_equal(wavecut.segment(photo[..., 0]), wavecut.segment(photo[..., 0], "learned"))
    assert np.array_equal(wavecut.segment(bands), wavecut.segment(bands, "ward"))
    for call, message in (
        (partial(wavecut.segment, bands, "learned"), 'method="ward"'),
        (partial(wavecut.superpixels, bands, edges=True), "give other images a map"),
        (partial(wavecut.superpixels, photo, edges=photo[..., 0] * 1.0), "from 0 to 1"),
        (partial(wavecut.superpixels, photo, edges=photo), "edges has shape"),
    ):
        with pytest.raises(ValueError, match=message):
            call()


def test_merging_keeps_the_graph_features_true(photo):
    """The features of two merged regions agree with measuring them afresh."""
    edges = learned_edges(Raster(photo, None, True, (1.0, 1.0)), 1)
    labels, network = wavecut.superpixels(photo, 40), shipped_model("learned").merger
    history, samples = agglomerate(describe(runs_of(labels, 40), edges)[1], network, 1e-9, 10_000)
    assert history.initial == pytest.approx(
        network.logits(samples.features[: len(history.initial)]), abs=1e-3
    )
    for kept, gone in history.merges[:30]:
        labels[labels == gone] = kept
    graph = wavecut.region_graph(photo, labels)
    latest = np.flatnonzero(samples.times == 30)
    assert len(latest)
    for features, (one, other) in zip(samples.features[latest], samples.pairs[latest], strict=True):
        nodes = graph.ids.searchsorted([one, other])
        assert np.exp(features[0]) * labels.size**0.5 == pytest.approx(
            graph.to_scipy()[*nodes], rel=1e-3
        )
        assert np.isclose(features, np.log(graph.areas[nodes].min() / labels.size), atol=1e-3).any()


@deep
def test_deep_regions_beat_learned_ones(bsds):
    assert (
        best_scales("deep", bsds[::8])["covering_ods"]
        > best_scales("learned", bsds[::8])["covering_ods"]
    )
