"""Every score against its definition, written for clarity and not for speed."""

import itertools

import numpy as np
import pytest
from helpers import painted, patches
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, spatial, stats
from skimage import morphology

import wavecut
from wavecut import metrics


@st.composite
def cases(draw, volumes=True):
    """Labels, which may be scattered or hold 0, and a ground truth with at least one object."""
    ndim = draw(st.sampled_from([2, 2, 3] if volumes else [2]))
    shape = (*(draw(st.integers(1, 14 if ndim == 2 else 5)) for _ in range(ndim - 1)), 13)
    seed, count = draw(st.integers(0, 9999)), draw(st.integers(1, 12))
    rng = np.random.default_rng(seed)
    labels = patches(shape, count, seed) - draw(st.integers(0, 1))
    if draw(st.booleans()):
        labels = np.where(rng.random(shape) < 0.1, 3 * rng.integers(0, 9, shape), labels)
    ground_truth = rng.integers(0, 5, 9)[patches(shape, 8, seed + 1)]
    ground_truth.flat[0] = 4
    return labels, ground_truth


def segments(labels, without=None):
    """Each segment as a set of points."""
    return [
        set(map(tuple, np.argwhere(labels == each).tolist()))
        for each in np.unique(labels)
        if each != without
    ]


def neighbours(point):
    for axis, step in itertools.product(range(len(point)), (-1, 1)):
        yield (*point[:axis], point[axis] + step, *point[axis + 1 :])


def contour(labels):
    label_at = dict(np.ndenumerate(labels))
    return [
        point
        for point, label in label_at.items()
        if any(label_at.get(other, label) != label for other in neighbours(point))
    ]


def share_found(wanted, found):
    if not wanted or not found:
        return float(not wanted)
    return np.mean(spatial.distance.cdist(wanted, found).min(axis=1) <= 2)


def iou(one, other):
    return len(one & other) / len(one | other)


def f_measure(precision, recall, alpha=0.5):
    return 1 / (alpha / precision + (1 - alpha) / recall) if precision and recall else 0


def compactness(labels):
    total = 0
    for segment in segments(labels):
        size = len(segment)
        sides = sum(other not in segment for point in segment for other in neighbours(point))
        quotient = 4 * size / sides**2 if labels.ndim == 2 else 36 * size**2 / sides**3
        total += np.pi * quotient * size / labels.size
    return total


def superpixel_scores(labels, ground_truth):
    ours, true = segments(labels), segments(ground_truth)
    recall = share_found(contour(ground_truth), contour(labels))
    precision = share_found(contour(labels), contour(ground_truth))
    return {
        "count": len(ours),
        "specks": np.mean([len(each) < labels.size / len(ours) / 10 for each in ours]),
        "asa": sum(max(len(s & g) for g in true) for s in ours) / labels.size,
        "ue": sum(min(len(s & g), len(s - g)) for s in ours for g in true) / labels.size,
        "br": recall,
        "bp": precision,
        "bf": f_measure(precision, recall),
        "compactness": compactness(labels),
        "density": len(contour(labels)) / labels.size,
    }


def entropy(*variables):
    outcomes = np.column_stack([each.ravel() for each in variables])
    return stats.entropy(np.unique(outcomes, axis=0, return_counts=True)[1], base=2)


def region_scores(labels, ground_truth):
    ours, true = segments(labels), segments(ground_truth)
    one, other = np.triu_indices(labels.size, 1)
    together = [each.flat[one] == each.flat[other] for each in (labels, ground_truth)]
    return {
        "covering": sum(len(g) * max(iou(g, s) for s in ours) for g in true) / labels.size,
        "pri": np.mean(together[0] == together[1]),
        "voi": 2 * entropy(labels, ground_truth) - entropy(labels) - entropy(ground_truth),
    }


def object_scores(ours, ground_truth, alpha=0.5):
    objects = segments(ground_truth, without=0)
    on_objects, matches = set().union(*objects), [[] for _ in objects]
    for s in ours:
        if max(len(s & g) for g in objects) >= len(s - on_objects):
            g = objects[best := np.argmax([iou(s, g) for g in objects])]
            matches[best].append((len(s & g) / len(s), len(s & g) / len(g), iou(s, g)))
    by_object = [np.mean(each or [(0, 0, 0)], axis=0) for each in matches]
    precision, recall, overlap = np.mean(by_object, axis=0)
    f = f_measure(precision, recall, alpha)
    return {"precision": precision, "recall": recall, "f": f, "overlap": overlap}


def averaged(score, labels, ground_truths):
    rows = [score(labels, each) for each in ground_truths]
    return pytest.approx({key: np.mean([row[key] for row in rows]) for key in rows[0]}, abs=1e-9)


@given(cases())
def test_superpixel_scores(case):
    labels, both = case[0], [case[1], case[1] // 2]
    assert metrics.superpixel_scores(labels, both) == averaged(superpixel_scores, labels, both)
    assert metrics.compactness(labels) == pytest.approx(compactness(labels))


@given(cases())
def test_region_scores(case):
    labels, both = case[0], [case[1], case[1] // 2]
    assert metrics.region_scores(labels, both) == averaged(region_scores, labels, both)


@given(cases(), st.sampled_from([0.2, 0.5]))
def test_object_scores(case, alpha):
    expected = object_scores(segments(case[0]), case[1], alpha)
    assert metrics.object_scores(*case, alpha=alpha) == pytest.approx(expected)


@given(cases())
def test_food_scores(case):
    items, food = segments(case[0], without=0), set().union(*segments(case[1], without=0))
    expected = object_scores(items, case[1]) | {
        "true_items": np.mean([len(each & food) > len(each - food) for each in items] or [1]),
        "food_iou": iou(set().union(*items), food),
    }
    assert metrics.food_scores(*case) == pytest.approx(expected)


@given(cases(volumes=False), st.sampled_from([np.uint8, np.float32]))
def test_explained_variation(case, dtype):
    labels, image = case[0], painted(case[1])
    means = np.zeros(image.shape)
    for label in np.unique(labels):
        means[labels == label] = image[labels == label].mean(axis=0)
    expected = means.var(axis=(0, 1)).sum() / image.var(axis=(0, 1)).sum()
    found = metrics.explained_variation(labels, image.astype(dtype))
    assert found == pytest.approx(expected, abs=1e-6)


def thin_contour(labels):
    marked = np.zeros(labels.shape, bool)
    for y, x in np.ndindex(labels.shape):
        marked[y, x] = np.ptp(labels[y : y + 2, x : x + 2]) > 0
    return np.argwhere(morphology.thin(marked))


@settings(max_examples=15)
@given(st.integers(0, 9999), st.sampled_from([0.02, 0.05]))
def test_boundary_counts(seed, tolerance):
    labels, ground_truth = patches((30, 41), 9, seed), patches((30, 41), 5, seed + 1)
    drawn, true = thin_contour(labels), thin_contour(ground_truth)
    near = spatial.distance.cdist(true, drawn) <= tolerance * np.hypot(30, 41)
    matched = near[optimize.linear_sum_assignment(near, maximize=True)].sum()
    counts = metrics.boundary_counts(labels, [ground_truth, ground_truth], tolerance)
    assert counts.tolist() == [[2 * matched, 2 * len(true), matched, len(drawn)]]


@pytest.mark.parametrize("seed", range(5))
def test_boundary_summary(seed):
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, 100, (3, 4, 4)) + np.array([0, 100, 0, 100])

    def rates(row):
        return np.array([row[0] / row[1], row[2] / row[3]])

    by_scale = [rates(row) for row in counts.sum(axis=0)]
    curve = [
        point for ends in itertools.pairwise(by_scale) for point in np.linspace(*ends, num=100)
    ]
    recall, precision = max(curve, key=lambda point: f_measure(*point))
    each_best = sum(max(image, key=lambda row: f_measure(*rates(row))) for image in counts)
    assert metrics.boundary_summary(list(counts)) == pytest.approx(
        {
            "boundary_ods": f_measure(precision, recall),
            "boundary_ois": f_measure(*rates(each_best)),
            "boundary_recall": recall,
            "boundary_precision": precision,
        }
    )


def test_scale_summary():
    rng, annotators, expected = np.random.default_rng(0), [1, 5, 2], {}
    tables = {name: rng.random((3, 6)) for name in ("covering", "pri", "voi")}
    for name, table in tables.items():
        best, weights = min if name == "voi" else max, annotators if name == "covering" else None
        expected[f"{name}_ods"] = best(np.average(scale, weights=weights) for scale in table.T)
        expected[f"{name}_ois"] = np.average([best(image) for image in table], weights=weights)
    scores = [
        [{name: table[image, scale] for name, table in tables.items()} for scale in range(6)]
        for image in range(3)
    ]
    assert metrics.scale_summary(scores, annotators) == pytest.approx(expected)


def test_sweep():
    ground_truth = patches((24, 30), 5) - 1
    tree = wavecut.hierarchy(painted(patches((24, 30), 9, seed=1)), "color", n_segments=30)
    for threshold in (0, 0.4, 0.7, 1):
        cut = tree.cut(threshold=threshold)
        expected = region_scores(cut, ground_truth) | object_scores(segments(cut), ground_truth)
        [scores] = metrics.sweep(tree, ground_truth, [threshold], objects=True)
        assert scores == pytest.approx(expected | {"count": cut.max()})
