import csv
import hashlib
import io
import json
import pickle
from importlib import resources
from pathlib import Path

import numpy as np
import pytest
from helpers import command, contents, correct
from PIL import Image
from scipy import ndimage
from skimage import data as samples
from skimage import draw

import wavecut
from wavecut import metrics
from wavecut.features import dino
from wavecut.food import photo
from wavecut.food.model import as_food_model
from wavecut.food.names import fit_names

RELEASED = Path(__file__).parent / "stored/0.1.0/model.npz"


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
    [("canteen", 1, (0.88, 0.8, 0.85)), ("trays/val", 4, (0.72, 0.7, 0.95))],
)
def test_foods_are_found(dinov2, data, name, step, floors):
    """The floors are a little under the shipped model's scores, to catch a step back."""
    scores = []
    for path in sorted(data.glob(f"food/{name}/images/*"))[::step]:
        meal = wavecut.foods(wavecut.read_image(path))
        areas = np.bincount(meal.labels.ravel())[1:]
        assert (np.diff(areas) <= 0).all()
        assert (areas >= 0.001 * meal.labels.size).all()
        assert meal.shares == pytest.approx(areas / max(areas.sum(), 1))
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
    assert {(row["name"], row["name_confidence"]) for row in rows} == {("", "")}
    assert [float(row["missed_food"]) for row in rows] == [round(meal.missed, 4)] * len(rows)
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
    for names in ("rice", [["rice"]], {"rice": 1}, [], [{}, {}]):
        with pytest.raises(ValueError, match="names"):
            wavecut.train([image], [ground_truth], names=names)


def discs(seed, kinds):
    """Textured discs on a cloth, with the value of their kind in the mask."""
    rng = np.random.default_rng(seed)
    textures = None, samples.grass(), samples.brick(), samples.gravel()
    colours = np.array([[0, 0, 0], [0.3, 1, 0.2], [1.4, 0.6, 0.3], [1.3, 1.2, 0.9]])
    image, mask = rng.normal((40, 50, 90), 3, (180, 240, 3)), np.zeros((180, 240), int)
    for kind, x in zip(rng.permutation(kinds), (45, 120, 195), strict=False):
        disc = draw.disk((rng.integers(45, 135), x), rng.integers(28, 35))
        image[disc], mask[disc] = textures[kind][20 * seed :][disc][:, None] * colours[kind], kind
    return np.uint8(image.clip(0, 255)), mask


def test_names_from_a_review_are_suggested(deep, tmp_path):
    (photos := tmp_path / "photos").mkdir()
    for seed in range(4):
        Image.fromarray(discs(seed, (1, 2))[0]).save(photos / f"{seed}.png")
    command("foods", photos, "-o", out := tmp_path / "out")
    for seed in range(3):
        correct(out, f"{seed}.png", discs(seed, (1, 2))[1], ["cress", "pâté, smoked"])
    model = tmp_path / "model.npz"
    assert "2 name(s)" in command("train", photos, out, "-o", model)
    command("foods", photos / "3.png", "--model", model, "-o", new := tmp_path / "new")
    labels, kinds = wavecut.read_labels(new / "labels/3.png"), discs(3, (1, 2))[1]
    rows = list(csv.DictReader((new / "regions.csv").read_text("utf-8").splitlines()))
    found = {row["name"]: np.median(kinds[labels == int(row["label"])]) for row in rows}
    assert found == {"cress": 1, "pâté, smoked": 2}
    (entry,) = json.loads((new / "manifest.json").read_bytes())["photos"]
    sure = [item["name_confidence"] for item in entry["items"]]
    assert [float(row["name_confidence"]) for row in rows] == sure
    assert min(sure) > 0.5
    assert wavecut.foods(np.zeros((9, 9)), model=model).names == []


def test_names_are_learned_in_steps_as_at_once_and_a_stranger_stays_blank():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(4, dino.CHANNELS)) + rng.normal(0, 0.4, (6, 4, dino.CHANNELS))
    *shown, new = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
    examples = [pair for each in shown for pair in zip("abc", each, strict=False)]
    whole, in_steps = (
        fit_names(examples, None),
        fit_names(examples[2:], fit_names(examples[:2], None)),
    )
    assert whole.means[1] == pytest.approx(np.mean(shown, axis=0)[1], abs=1e-6)
    assert in_steps.precision == pytest.approx(whole.precision, abs=1e-3)
    names, confidence = in_steps.suggest(new)
    assert (names, (confidence > 0.5).tolist()) == (["a", "b", "c", ""], [True] * 3 + [False])
    assert fit_names(examples[:1], None).suggest(new)[0] == ["a", "", "", ""]


def test_the_decoder_runs_as_it_is_trained():
    torch = pytest.importorskip("torch")
    from wavecut.food import decoder_training as training

    decoder = as_food_model(None).weights.decoder
    inputs = np.random.default_rng(0).normal(size=(2, 3, 7, len(decoder.first) - 1)).astype("f")
    layers = list(map(torch.tensor, decoder[1:]))
    operations = training._convolve, torch.relu, training._normalise
    trained = training.decode(torch.tensor(inputs), layers, *operations).numpy()
    mean, deviation = decoder.scaling
    assert decoder(inputs[1] * deviation + mean) == pytest.approx(trained[1], abs=1e-3)


def test_a_mask_leaves_food_out(dinov2):
    image = samples.coffee()
    inside = np.indices(image.shape[:2])[1] < 290
    assert not wavecut.foods(image, mask=inside).labels[~inside].any()


def test_a_released_model_is_saved_as_it_was_and_is_no_start(tmp_path):
    wavecut.FoodModel.load(RELEASED).save(tmp_path / "copy.npz")
    np.testing.assert_equal(dict(np.load(tmp_path / "copy.npz")), dict(np.load(RELEASED)))
    with pytest.raises(ValueError, match="leave the start out"):
        wavecut.train([], [], start=RELEASED)


def test_a_model_names_the_edge_network_that_is_shipped():
    network = resources.files("wavecut").joinpath("models/food_edges.onnx").read_bytes()
    assert photo.NETWORKS[1].endswith(hashlib.sha256(network).hexdigest()[:16])


def test_model_files(tmp_path):
    as_food_model(None).save(path := tmp_path / "model")
    loaded, shipped = wavecut.FoodModel.load(path), as_food_model(None)
    np.testing.assert_equal(loaded.weights.arrays(), shipped.weights.arrays())
    assert loaded.names == []
    arrays, whole = dict(np.load(path)), path.read_bytes()

    def changed(**changes):
        np.savez(file := io.BytesIO(), **arrays | changes)
        return file.getvalue()

    for content, message in (
        (whole[:5000], "cannot use"),
        (pickle.dumps(arrays), "cannot use"),
        (changed(decoder_first=np.array([print], object)), "pickle"),
        (changed(decoder_last=np.ones((3, 3))), "damaged"),
        (changed(decoder_scaling=0 * arrays["decoder_scaling"]), "damaged"),
        (changed(grouping_distance=np.nan), "damaged"),
        (changed(names_texts=["rice"]), "cannot use"),
        (changed(networks=[photo.NETWORKS[0], "newer edges"]), r"other networks \(newer edges\)"),
        (changed(format=3), "newer wavecut"),
    ):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=message):
            wavecut.FoodModel.load(path)
