import csv
import io
import pickle

import numpy as np
import pytest
from helpers import command, contents
from PIL import Image
from scipy import ndimage

import wavecut
from wavecut import metrics
from wavecut.food.items import as_food_model


@pytest.fixture
def deep(dinov2):
    pytest.importorskip("torch")


def pebbles(seed):
    """Grey-blue discs that are nothing like food."""
    rng, ground_truth = np.random.default_rng(seed), np.zeros((180, 240), int)
    for number, (y, x) in enumerate(rng.integers(25, (155, 215), (5, 2)), 1):
        ground_truth[
            np.hypot(*np.indices(ground_truth.shape) - [[[y]], [[x]]]) < rng.integers(15, 26)
        ] = number
    colours = np.vstack([[60, 50, 40], rng.integers((40, 80, 140), (160, 200, 255), (5, 3))])
    return np.uint8(
        (colours[ground_truth] + rng.normal(0, 8, (*ground_truth.shape, 3))).clip(0, 255)
    ), ground_truth


@pytest.mark.parametrize(
    ("name", "step", "floors"),
    [("canteen", 1, (0.79, 0.78, 0.9)), ("trays/val", 4, (0.65, 0.55, 0.9))],
)
def test_foods_are_found(dinov2, data, name, step, floors):
    """The floors are a little under the shipped model's scores, to catch a step back."""
    scores = []
    for path in sorted(data.glob(f"food/{name}/images/*"))[::step]:
        meal = wavecut.foods(wavecut.read_image(path))
        areas = np.bincount(meal.labels.ravel())[1:]
        assert (np.diff(areas) <= 0).all()
        assert areas.min() >= 0.001 * meal.labels.size
        assert meal.shares == pytest.approx(areas / areas.sum())
        assert ((meal.confidence > 0) & (meal.confidence <= 1)).sum() == len(areas)
        scores.append(
            metrics.food_scores(
                meal.labels, wavecut.read_labels(path.parents[1] / f"masks/{path.stem}.png")
            )
        )
    for key, least in zip(("f", "food_iou", "true_items"), floors, strict=True):
        assert np.mean([each[key] for each in scores]) >= least


@pytest.mark.parametrize("image", [np.zeros((1, 1)), np.full((50, 900, 3), 0.5), pebbles(0)[0]])
def test_no_food_gives_no_item(dinov2, image):
    meal = wavecut.foods(image)
    assert meal.labels.shape == image.shape[:2]
    assert (meal.labels.max(), len(meal.confidence), len(meal.shares)) == (0, 0, 0)


def test_the_command_writes_shares_confidence_and_crops(dinov2, data, tmp_path):
    path = sorted(data.glob("food/trays/val/images/*"))[0]
    Image.new("RGB", (64, 48), "white").save(tmp_path / "empty.png")
    command(
        "foods", path, tmp_path / "empty.png", "--crops", "--coco", "-o", out := tmp_path / "out"
    )
    meal = wavecut.foods(image := wavecut.read_image(path))
    rows = list(csv.DictReader((out / "regions.csv").read_text().splitlines()))
    assert [float(row["item_share"]) for row in rows] == pytest.approx(meal.shares, abs=1e-4)
    assert [float(row["confidence"]) for row in rows] == pytest.approx(meal.confidence, abs=1e-3)
    assert len(contents(out / "crops")) == len(rows) > 1
    box, crop = (
        ndimage.find_objects(meal.labels)[0],
        np.asarray(Image.open(out / f"crops/{path.stem}/1.png")),
    )
    inside = meal.labels[box][..., None] == 1
    assert np.array_equal(crop, np.dstack([image[box], np.full(inside.shape, 255)]) * inside)


def test_training_learns_other_objects(deep, tmp_path):
    (tmp_path / "images").mkdir()
    for seed in range(10):
        image, ground_truth = pebbles(seed)
        Image.fromarray(image).save(tmp_path / f"images/{seed}.png")
        wavecut.write_labels(tmp_path / f"masks/{seed}.png", ground_truth)
    arguments = "train", tmp_path / "images", tmp_path / "masks", "-o", tmp_path / "pebbles.model"
    words = command(*arguments).split()
    assert float(words[words.index("after") - 1]) >= float(words[words.index("before,") - 1]) + 0.15
    assert "exists" in command(*arguments, status=2)
    (new := tmp_path / "new").mkdir()
    for seed in range(10, 14):
        Image.fromarray(pebbles(seed)[0]).save(new / f"{seed}.png")
    command("foods", new, "--model", tmp_path / "pebbles.model", "-o", tmp_path / "out")
    found = {
        seed: wavecut.read_labels(tmp_path / f"out/labels/{seed}.png") for seed in range(10, 14)
    }
    assert (
        np.mean([metrics.food_scores(found[seed], pebbles(seed)[1])["f"] for seed in found]) > 0.85
    )


def test_bad_training_data_gets_a_message(deep):
    image, ground_truth = pebbles(0)
    for images, masks, message in (
        ([image], [ground_truth], "at least two"),
        ([image], [], "has no mask"),
        ([], [ground_truth], "more masks"),
        ([image], [ground_truth + 1], "background"),
        ([image], [ground_truth.T], "mask 0 has shape"),
    ):
        with pytest.raises(ValueError, match=message):
            wavecut.train(images, masks)


def test_model_files(tmp_path):
    as_food_model(None).save(path := tmp_path / "model")
    assert np.array_equal(
        wavecut.FoodModel.load(path).merger.first, as_food_model(None).merger.first
    )
    arrays, whole = dict(np.load(path)), path.read_bytes()

    def changed(**changes):
        np.savez(file := io.BytesIO(), **arrays | changes)
        return file.getvalue()

    for content, message in (
        (whole[:5000], "cannot use"),
        (pickle.dumps(arrays), "cannot use"),
        (changed(projection=np.array([print], object)), "pickle"),
        (changed(merger_second=np.ones((3, 3))), "damaged"),
        (changed(format=2), "newer wavecut"),
    ):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=message):
            wavecut.FoodModel.load(path)
