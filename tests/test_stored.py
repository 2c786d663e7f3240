"""What users stored with each release opens whole. `stored/README.md` says how it was made."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import command, contents, correct, tag
from PIL import Image
from skimage import data, draw

import wavecut
from wavecut.app.scores import training_pairs

RELEASE = Path(__file__).parent / "stored/0.1.0"


def rows_of(out, image):
    rows = csv.DictReader((out / "regions.csv").read_text("utf-8").splitlines())
    return [row for row in rows if row["image"] == image]


def run_again(study, regions=6, status=0):
    options = "-o", study / "out", "--regions", regions, "--overwrite"
    return command("segment", study / "photos", *options, status=status)


@pytest.fixture
def study(tmp_path):
    return shutil.copytree(RELEASE, tmp_path / "study")


@pytest.mark.parametrize("regions", [6, 3])
def test_a_correction_outlasts_a_new_run(study, regions):
    out, expected = study / "out", rows_of(RELEASE / "out", "coffee.jpg")
    assert "1 kept as corrected" in run_again(study, regions)
    assert np.array_equal(
        *(wavecut.read_labels(each / "labels/coffee.png") for each in (out, RELEASE / "out"))
    )
    found = rows_of(out, "coffee.jpg")
    assert [row["name"] for row in found] == ["soucoupe", "café, noir", "", ""]
    assert [{key: row[key] for key in expected[0]} for row in found] == expected
    categories = json.loads((out / "coco.json").read_text())["categories"]
    assert {"soucoupe", "café, noir"} < {category["name"] for category in categories}


def test_results_of_two_versions_are_never_mixed(study):
    output = command("segment", study / "photos", "-o", study / "out", "--regions", 6, status=2)
    assert "wavecut was 0.1.0" in output
    assert "--overwrite" in output
    assert contents(RELEASE / "out").items() <= contents(study / "out").items()
    run_again(study)
    output = command("segment", study / "photos", "-o", study / "out", "--regions", 6)
    assert "1 already done" in output


def test_a_review_keeps_the_rows_of_other_photos(study):
    out = study / "out"
    for record in (out / "manifest.json", *out.glob(".wavecut/*.jsonl")):
        record.write_text(record.read_text().replace('"/study', f'"{study.as_posix()}'))
    correct(out, "cat.jpg", np.ones_like(wavecut.read_labels(out / "labels/cat.png")))
    assert len(rows_of(out, "cat.jpg")) == 1
    assert rows_of(out, "coffee.jpg") == rows_of(RELEASE / "out", "coffee.jpg")


def test_a_reviewed_folder_gives_training_pairs(study):
    pairs = training_pairs(study / "photos", study / "out")
    assert [(photo.title, each.path.name) for photo, each in pairs.items()] == [
        ("coffee.jpg", "coffee.png")
    ]


def test_a_correction_follows_a_photo_that_was_tagged_before_the_upgrade(study):
    tag(study / "photos/coffee.jpg")
    output = run_again(study)
    assert "1 kept as corrected" in output
    assert "no longer applies" not in output
    assert rows_of(study / "out", "coffee.jpg") == rows_of(RELEASE / "out", "coffee.jpg")
    kept = (
        list(contents(out / "corrections").values()) for out in (study / "out", RELEASE / "out")
    )
    assert next(kept) == next(kept)


def test_a_correction_does_not_follow_another_picture_of_its_size(study):
    path = study / "photos/coffee.jpg"
    Image.fromarray(wavecut.read_image(path)).save(path, quality=80)
    assert "from another photo" in run_again(study, status=1)


def test_a_correction_is_not_scored_as_the_methods_result(study):
    out = study / "out"
    assert "only its correction is kept" in command("evaluate", out, out, status=2)
    run_again(study)
    assert "count 6.0" in " ".join(command("evaluate", out, out).split())


def test_a_reviewed_folder_is_ground_truth(study):
    command("superpixels", study / "photos", "-n", 200, "-o", study / "new")
    assert "1 of 1 images" in command("evaluate", study / "new", study / "out")


@pytest.mark.parametrize(
    ("photo", "ellipses", "released_f"),
    [
        (data.coffee, [(143, 288, 48, 83)], 0.944),
        (data.chelsea, [(115, 172, 30, 36), (136, 318, 24, 24)], 0.898),
    ],
)
def test_a_trained_model_keeps_its_score(dinov2, photo, ellipses, released_f):
    model = wavecut.FoodModel.load(RELEASE / "model.npz")
    ground_truth = np.zeros(photo().shape[:2], int)
    for label, ellipse in enumerate(ellipses, 1):
        ground_truth[draw.ellipse(*ellipse)] = label
    found = wavecut.foods(photo()[::2, ::2], model=model).labels
    assert wavecut.metrics.food_scores(found, ground_truth[::2, ::2])["f"] > released_f - 0.02
