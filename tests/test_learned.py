from functools import partial

import numpy as np
import pytest
from helpers import asa, best_scales, mean_scores, painted, patches
from PIL import Image
from scipy import ndimage
from skimage import data as pictures
from skimage.segmentation import find_boundaries

import wavecut
from wavecut import metrics
from wavecut.core.image import Raster
from wavecut.core.runs import runs_of
from wavecut.features.edges import learned_edges
from wavecut.features.networks import Network
from wavecut.regions.agglomeration import agglomerate
from wavecut.regions.graph_features import LENGTH_UNIT, describe
from wavecut.regions.model import shipped_model

deep = pytest.mark.usefixtures("dinov2")


def nuclei(shape, radius, seed=0):
    """Soft, uneven blobs of unequal brightness on a noisy dark ground, and their labels."""
    rng, step = np.random.default_rng(seed), 5 * radius
    cells, offsets = np.divmod(np.indices(shape), step)
    labels = 1 + cells[0] * -(-shape[1] // step) + cells[1]
    centres = rng.uniform(1.5 * radius, 3.5 * radius, (2, labels.max() + 1))[:, labels]
    radii = rng.uniform(0.8 * radius, 1.25 * radius, (2, labels.max() + 1))[:, labels]
    labels = labels * (np.hypot(*(offsets - centres) / radii) < 1)
    light = rng.uniform(70, 200, labels.max() + 1)[labels] * (labels > 0)
    light = ndimage.gaussian_filter(light * rng.normal(1, 0.25, shape), 1)
    return np.uint8((15 + light + rng.normal(0, 4, shape)).clip(0, 255)), labels


def raster_of(image):
    return Raster(np.ascontiguousarray(image), None, True, (1.0, 1.0))


STAINS = {
    "fluorescent": lambda grey: grey,
    "dim": lambda grey: grey // 5,
    "inverted": lambda grey: 255 - grey,
    "blue": lambda grey: np.uint8(grey[..., None] * [0.1, 0.3, 1]),
    "purple": lambda grey: np.uint8([245, 215, 235] - grey[..., None] * [0.6, 0.8, 0.35]),
}


@pytest.mark.parametrize("radius", [4, 8, 16])
@pytest.mark.parametrize("stain", STAINS)
def test_each_nucleus_is_a_region(stain, radius):
    image, true = nuclei((320, 400), radius)
    labels = wavecut.segment(STAINS[stain](image))
    assert metrics.object_scores(labels, true)["f"] >= 0.85
    assert labels.max() <= 1.2 * len(np.unique(true))


@pytest.mark.parametrize("wall", [-90, 90])
def test_cells_that_differ_only_by_their_walls(wall):
    true = patches((300, 400), 120)
    walls = ndimage.gaussian_filter(find_boundaries(true) * 1.0, 1)
    image = np.random.default_rng(0).normal(128 + wall * walls, 14).clip(0, 255).astype(np.uint8)
    assert metrics.region_scores(wavecut.segment(image), true)["covering"] >= 0.85


def test_each_coin_is_a_region():
    areas = np.bincount(wavecut.segment(pictures.coins()).ravel())
    assert np.count_nonzero((areas > 900) & (areas < 3500)) == pytest.approx(24, abs=1)


def test_a_large_micrograph_keeps_its_small_objects():
    image, true = nuclei((1500, 1800), 5)
    labels = wavecut.segment(image)
    assert metrics.object_scores(labels, true)["f"] >= 0.85
    assert labels.max() == pytest.approx(true.max(), rel=0.1)


def test_a_blank_slide_does_not_hide_a_colony():
    colony, true = nuclei((400, 400), 10)
    slide = np.uint8(np.random.default_rng(0).normal(15, 4, (2048, 2048)).clip(0))
    slide[:400, :400] = colony
    assert metrics.object_scores(wavecut.segment(slide)[:400, :400], true)["f"] >= 0.85


def test_an_aerial_view_of_23_megapixels_is_not_taken_for_a_photo(data):
    paths = sorted((data / "aerial/val/images").iterdir())
    tiles = np.array([np.asarray(wavecut.read_image(path))[:480, :480] for path in paths])
    mosaic = np.resize(tiles, (10, 10, 480, 480, 3)).swapaxes(1, 2).reshape(4800, 4800, 3)
    assert max(learned_edges(raster_of(mosaic), 2).level.scale) <= 4


def test_a_photo_of_26_megapixels_is_described_small():
    photo = Image.fromarray(pictures.coffee()).resize((6300, 4200), Image.Resampling.BICUBIC)
    assert learned_edges(raster_of(photo), 2).level.scale == (16, 16)


def test_a_mask_does_not_hide_that_objects_are_small():
    image, true = nuclei((1200, 1200), 4)
    mask = np.indices(true.shape).max(axis=0) < 400
    labels = wavecut.segment(image, mask=mask)
    assert metrics.object_scores(labels[:400, :400], true[:400, :400])["f"] >= 0.85


@pytest.mark.parametrize("name", ["astronaut", "coffee", "cat", "rocket"])
def test_a_large_photo_keeps_its_few_objects(name):
    photo = Image.fromarray(getattr(pictures, name)())
    large = photo.resize((4 * photo.width, 4 * photo.height), Image.Resampling.LANCZOS)
    assert 2 <= wavecut.segment(large).max() <= min(1.5 * wavecut.segment(photo).max() + 5, 100)


def test_many_regions_are_merged_from_more_superpixels():
    true = patches((600, 800), 1000)
    labels = wavecut.segment(painted(true), n_regions=1000)
    assert metrics.region_scores(labels, true)["covering"] >= 0.9


def test_the_network_gives_the_same_edges_by_tiles():
    image = np.tile(pictures.astronaut(), (3, 3, 1))[:1200, :1232]
    tiled = learned_edges(raster_of(image), 1, fewest=image.size)
    whole, *_ = Network("edges").run(1, rgb=np.ascontiguousarray(image))
    differences = np.abs(tiled.strength - whole.astype(int))
    assert differences.mean() < 0.5
    assert differences[760:776].mean() < 3


def test_a_background_among_many_objects_takes_few_predictions():
    """Predicting all its pairs after each merge would take hundreds for each pair."""
    image, _ = nuclei((600, 600), 4)
    image = np.dstack([image] * 3)
    superpixels = runs_of(wavecut.superpixels(image, 8000), 8000)
    _, graph = describe(superpixels, learned_edges(raster_of(image), 1))
    history, samples = agglomerate(graph, shipped_model("learned").merger, 1e-9, 300_000)
    assert len(history.merges) == 7999
    assert len(samples.times) < 6 * len(graph.pairs)


def test_superpixels_on_learned_edges(bsds):
    scores = mean_scores(partial(wavecut.superpixels, edges=True), bsds)
    assert scores["asa"] >= 0.9695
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
    assert np.median([cut.max() for cut in cuts]) <= 30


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
    labels, network = wavecut.superpixels(photo, 40), shipped_model("learned").merger
    _, graph = describe(runs_of(labels, 40), learned_edges(raster_of(photo), 1))
    history, samples = agglomerate(graph, network, 1e-9, 10_000)
    logits = network.logits(samples.features)
    assert history.initial == pytest.approx(logits[: len(graph.pairs)], abs=1e-3)
    latest = {}
    for time, (kept, gone) in enumerate(history.merges):
        measured = wavecut.region_graph(photo, labels)
        for sample in np.flatnonzero(samples.times == time):
            features, nodes = (
                samples.features[sample],
                measured.ids.searchsorted(samples.pairs[sample]),
            )
            length, area = measured.to_scipy()[*nodes], measured.areas[nodes].min()
            assert np.exp(features[0]) * LENGTH_UNIT == pytest.approx(length, rel=1e-3)
            assert np.isclose(features, np.log(area / LENGTH_UNIT**2), atol=1e-3).any()
            latest[frozenset(samples.pairs[sample])] = logits[sample]
        assert len(latest) == len(measured.edges)
        assert history.logits[time] == pytest.approx(min(latest.values()), abs=1e-3)
        assert history.logits[time] == pytest.approx(latest[frozenset((kept, gone))], abs=1e-3)
        latest = {pair: logit for pair, logit in latest.items() if gone not in pair}
        labels[labels == gone] = kept


@deep
def test_deep_regions_beat_learned_ones(bsds):
    assert (
        best_scales("deep", bsds[::8])["covering_ods"]
        > best_scales("learned", bsds[::8])["covering_ods"]
    )
