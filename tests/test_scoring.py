import csv
import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from helpers import command, correct, painted, patches, tag
from PIL import Image

import wavecut
from wavecut.app.batch import corrections
from wavecut.app.batch.pairing import Pairs
from wavecut.app.batch.photos import Photo, digest_of


@pytest.fixture
def data_set(tmp_path):
    (tmp_path / "set/images").mkdir(parents=True)
    for seed, name in enumerate(("a", "<b>", "=c")):
        ground_truth = patches((60, 80), 5, seed) - 1
        Image.fromarray(painted(ground_truth, seed=seed)).save(tmp_path / f"set/images/{name}.jpg")
        wavecut.write_labels(tmp_path / f"set/masks/{name}.png", ground_truth)
    return tmp_path / "set"


def printed(output):
    return {
        words[0]: float(words[1])
        for words in map(str.split, output.splitlines())
        if len(words) == 2
    }


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_evaluate_prints_the_mean_scores(data_set, tmp_path):
    command("superpixels", data_set / "images", "-n", 20, "--coco", "-o", out := tmp_path / "out")
    scores = printed(command("evaluate", out, data_set / "masks", "-o", tmp_path / "scores.csv"))
    expected = [
        wavecut.metrics.object_scores(
            wavecut.read_labels(out / "labels" / path.name), wavecut.read_labels(path)
        )["f"]
        for path in data_set.glob("masks/*")
    ]
    assert scores["f"] == pytest.approx(np.mean(expected), abs=1e-6)
    assert [row["image"] for row in table(tmp_path / "scores.csv")] == [
        "<b>.jpg",
        "./=c.jpg",
        "a.jpg",
    ]
    scores = printed(command("evaluate", out / "labels", out / "coco.json", "--boundaries"))
    assert scores["covering"] == scores["boundary_f"] == 1


def test_a_missing_lossy_or_wrong_sized_truth_is_named(data_set, tmp_path):
    command("segment", data_set / "images", "-o", out := tmp_path / "out")
    (data_set / "masks/a.png").unlink()
    wavecut.write_labels(data_set / "masks/<b>.png", np.ones((80, 60), int))
    output = command("evaluate", out, data_set / "masks", status=1)
    assert "nothing named like a.jpg" in output
    assert "<b>.png has shape (80, 60), but its image has (60, 80)" in output
    assert "1 of 3 images" in output
    assert "=c.jpg: it is a JPEG" in command(
        "evaluate", data_set / "masks", data_set / "images", status=2
    )


@pytest.mark.parametrize(
    ("titles", "files", "expected"),
    [
        (["A.JPG"], ["a_mask.png", "ab.png"], "a_mask.png"),
        (["a.jpg"], ["val/a.png", "a.jpg"], "val/a.png"),
        (["a.jpg", "a.png"], ["a.jpg.png", "a.png.png"], "a.jpg.png"),
        (["x/a.jpg", "y/a.jpg"], ["x/a.png", "y/a.png"], "x/a.png"),
        (["a.jpg"], ["a.png", "a_mask.png"], None),
        (["x/a.jpg"], ["y/a.png"], None),
        (["x/a.jpg", "y/a.jpg"], ["a.png"], None),
        (["a.jpg"], ["a.png", "a.tif"], None),
        (["a.jpg", "x/a.jpg"], ["a.png"], "a.png"),
        (["a.jpg"], ["ben/a.png"], None),
        (["a.jpg"], ["ben/val/a.png"], None),
        (["a.jpg"], ["ben/a.png", "anna/a.png"], "anna/a.png"),
        (["day/a.jpg"], ["ben/day/a.png"], None),
        (["a.jpg"], ["train/a.png", "val/a.png"], "val/a.png"),
        (["caf\u00e9.jpg"], ["cafe\u0301.png"], "cafe\u0301.png"),
        (["cafe\u0301/a.jpg"], ["CAF\u00c9/a.png"], "CAF\u00c9/a.png"),
        (
            ["0_img.png"],
            ["0_masks.png", "0_cp_masks.png", "0_seg.npy", "0_flows.tif"],
            "0_masks.png",
        ),
        (["scan.nii.gz"], ["scan_seg.nii.gz"], "scan_seg.nii.gz"),
        (["0.tif"], ["0_cp_masks.png", "0_seg.npy"], "0_cp_masks.png"),
        (
            ["ulm_0_1_leftImg8bit.png"],
            [f"ulm/ulm_0_1_gtFine_{kind}.png" for kind in ("color", "labelIds", "instanceIds")],
            "ulm/ulm_0_1_gtFine_instanceIds.png",
        ),
    ],
)
def test_pairing_by_name(tmp_path, titles, files, expected):
    for name in files:
        (tmp_path / "masks" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "masks" / name).touch()
    photos = [Photo(tmp_path / "val/anna" / title, title, title) for title in titles]
    pairs = Pairs(photos, tmp_path / "masks")
    if expected:
        assert pairs[photos[0]].path == tmp_path / "masks" / expected
    else:
        with pytest.raises(ValueError, match=titles[0]):
            pairs[photos[0]]


@pytest.mark.parametrize(
    ("photo", "name", "pairs"),
    [
        ("images/1.jpg", "batch_7/1.jpg", True),
        ("photos/1.jpg", "..\\export\\1.jpg", True),
        ("meals/1.jpg", "images/default/1.jpg", True),
        ("2024/meals/1.jpg", "/home/kim/meals/1.jpg", True),
        ("2024/meals/1.jpg", "C:\\Users\\kim\\meals\\1.jpg", True),
        ("anna_photos/1.jpg", "anna_masks/1.jpg", True),
        ("anna/images/1.jpg", "masks/anna/1.jpg", True),
        ("anna_photos/1.jpg", "ben_photos/1.jpg", False),
        ("anna/1.jpg", "ben/1.jpg", False),
        ("anna/images/1.jpg", "ben/images/1.jpg", False),
        ("anna/monday/1.jpg", "ben/monday/1.jpg", False),
        ("anna/1.jpg", "/home/kim/ben/1.jpg", False),
        ("val2017/1.jpg", "train2017/1.jpg", False),
    ],
)
@pytest.mark.parametrize("named", ["itself", "the project"])
def test_further_folders_pair_unless_they_name_another_owner(tmp_path, photo, name, pairs, named):
    images = [{"id": 1, "file_name": name, "width": 9, "height": 9}]
    (coco := tmp_path / "all.json").write_text(json.dumps({"images": images, "annotations": []}))
    found = Photo(tmp_path / photo, title := "1.jpg" if named == "itself" else photo, title)
    assert len(Pairs([found], coco).candidates(found)) == pairs


def test_a_subfolder_of_the_photos_keeps_its_own_masks(tmp_path):
    for name in ("photos/1.jpg", "photos/ben/1.jpg", "masks/ben/1.png"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    photo = Photo(tmp_path / "photos/1.jpg", "1.jpg", "1")
    assert not Pairs([photo], tmp_path / "masks").candidates(photo)


def test_the_folder_of_one_person_is_not_the_ground_truth_of_all(tmp_path):
    photos = [
        Photo(tmp_path / "photos" / title, title, title) for title in ("anna/1.jpg", "ben/2.jpg")
    ]
    for name in ("photos/anna/1.jpg", "photos/ben/2.jpg", "masks/ben/1.png", "masks/ben/2.png"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    pairs = Pairs(photos, tmp_path / "masks/ben")
    assert [len(pairs.candidates(photo)) for photo in photos] == [0, 1]


def test_masks_may_lie_among_the_photos_as_cellpose_has_them(data_set, tmp_path):
    (cells := tmp_path / "cells").mkdir()
    shutil.copy(data_set / "images/a.jpg", cells / "0_img.jpg")
    shutil.copy(data_set / "masks/a.png", cells / "0_masks.png")
    command("segment", cells, "-o", tmp_path / "out")
    assert "1 of 1 images" in command("evaluate", tmp_path / "out", cells)


def test_reviewing_does_not_change_a_methods_score(data_set, tmp_path):
    out, masks = tmp_path / "out", data_set / "masks"
    batch = "superpixels", data_set / "images", "-o", out, "-n"
    command(*batch, 20)
    before = command("evaluate", out, masks)
    correct(out, "a.jpg", wavecut.read_labels(masks / "a.png"))
    assert command("evaluate", out, masks) == command("evaluate", out / "labels", masks) == before
    command(
        "benchmark", data_set, "--methods", "", "--superpixels-from", out, "-o", tmp_path / "report"
    )
    assert table(tmp_path / "report/scores.csv")[0]["count"] == "20.0"
    assert printed(command("evaluate", out, out))["count"] == 20
    command(*batch, 30, "--overwrite")
    assert printed(command("evaluate", out, out))["count"] == 30


def test_only_checked_photos_count_whatever_is_scored(data_set, tmp_path):
    images, masks, reviewed = data_set / "images", data_set / "masks", tmp_path / "reviewed"
    command("segment", images, "-o", reviewed)
    assert "has been checked" in command("evaluate", masks, reviewed, status=2)
    correct(reviewed, "a.jpg", wavecut.read_labels(masks / "a.png"))
    for ground_truth in (reviewed, reviewed / "labels"):
        output = command("evaluate", masks, ground_truth)
        assert "1 of 1 images" in output
        assert printed(output)["covering"] == 1
    tag(images / "a.jpg")
    command("segment", images, "-o", tmp_path / "tagged")
    assert "1 of 1 images" in command("evaluate", tmp_path / "tagged", reviewed)
    shutil.copy(images / "=c.jpg", images / "a.jpg")
    command("segment", images, "-o", tmp_path / "other")
    assert "a.jpg does not count" in command("evaluate", tmp_path / "other", reviewed, status=2)


def test_benchmark_writes_tables_and_one_page(data_set, tmp_path):
    command(
        "benchmark",
        data_set,
        "--counts",
        "20,40",
        "--regions-from",
        f"<i>$={data_set / 'masks'}",
        "-o",
        out := tmp_path / "report",
    )
    best = {row["method"]: row for row in table(out / "best.csv")}
    assert (
        float(best["<i>$"]["covering_ods"]) == pytest.approx(1) == float(best["<i>$"]["object_f"])
    )
    assert [row["count"] for row in table(out / "scores.csv") if row["method"] == "fms"] == [
        "20.0",
        "40.0",
    ]
    page = (out / "report.html").read_text()
    assert "&lt;b&gt;.jpg" in page
    assert not any(text in page for text in ("<b>", "<i>", 'src="http'))


def test_the_report_names_the_winners_and_what_their_best_scales_hold(data_set, tmp_path):
    for path in data_set.glob("masks/*.png"):
        truth = np.zeros(wavecut.read_labels(path).shape, np.uint8)
        truth[:4, :4] = 1
        Image.fromarray(truth).save(path)
        thirds = 3 * np.indices(truth.shape)[1] // truth.shape[1] + 1
        for scale, labels in (("coarse", np.ones_like(truth)), ("fine", thirds + 3 * truth)):
            wavecut.write_labels(tmp_path / "saved" / scale / path.name, labels)
    saved = "--regions-from", tmp_path / "saved", "--superpixels-from", data_set / "masks"
    options = "--methods", "wavecut,slic", "--counts", "20,40", "--boundaries"
    command("benchmark", data_set, *options, *saved, "-o", out := tmp_path / "report")
    (best,) = table(out / "best.csv")
    assert (best["covering_ods_scale"], best["covering_ods_regions"]) == ("coarse", "1.0")
    assert (best["object_f_scale"], best["object_f_regions"]) == ("fine", "4.0")
    assert best["boundary_ods_scale"] == "fine"
    opening, superpixels, _ = (out / "report.html").read_text("utf-8").split("<table>")
    assert "masks has the best ASA" in opening
    assert "with 1 region a photo. That leaves most photos whole" in opening
    groups = [re.findall(r"<tr><td>(\w+)", group) for group in superpixels.split("<tbody>")[1:]]
    assert groups == [["wavecut", "slic", "masks"], ["wavecut", "slic"]]
    assert '<td>masks<td>2.0<td class="best">1.0000<td class="best">0.0000' in superpixels


def test_benchmark_takes_bsds500_and_ucm2_files(data, tmp_path):
    (tmp_path / "BSDS500/data/images/test").mkdir(parents=True)
    (tmp_path / "BSDS500/data/groundTruth").mkdir()
    (tmp_path / "BSDS500/data/groundTruth/test").symlink_to(data / "bsds500-bench/groundTruth")
    for path in data.glob("bsds500-bench/groundTruth/*"):
        Image.fromarray(np.zeros(wavecut.read_labels(path).shape[1:], np.uint8)).save(
            tmp_path / f"BSDS500/data/images/test/{path.stem}.jpg"
        )
    command(
        "benchmark",
        tmp_path,
        "--methods",
        "",
        "--regions-from",
        f"gPb={data / 'bsds500-bench/ucm2'}",
        "-o",
        tmp_path / "report",
    )
    expected = printed(
        command("evaluate", data / "bsds500-bench/ucm2", data / "bsds500-bench/groundTruth")
    )
    assert float(table(tmp_path / "report/best.csv")[0]["covering_ods"]) == pytest.approx(
        expected["covering_ods"], abs=1e-6
    )
    assert 0.654 < expected["covering_ods"] < 0.67


def test_foods_are_scored_as_foods_and_against_a_review(tmp_path, monkeypatch, photo):
    ground_truth = np.zeros(photo.shape[:2], np.int32)
    ground_truth[:50, :50] = 1
    items = ground_truth + 2 * ground_truth[::-1]
    monkeypatch.setitem(
        vars(wavecut),
        "foods",
        lambda *_, **__: wavecut.Meal(items, np.ones(2), None, [""] * 2, np.zeros(2), 0),
    )
    photos, out, reviewed = tmp_path / "photos", tmp_path / "out", tmp_path / "reviewed"
    photos.mkdir()
    for name, image in (("a.png", photo), ("b.png", photo[::-1])):
        Image.fromarray(image).save(photos / name)
    for folder in (out, reviewed):
        command("foods", photos, "-o", folder)
    assert "has been checked" in command("evaluate", out, reviewed, status=2)
    corrections.save(reviewed, digest_of(photos / "b.png"), ground_truth, {})
    command("foods", photos, "-o", reviewed)
    first, *lines = command("evaluate", out, reviewed).splitlines()
    found = {key: float(value) for key, value in map(str.split, lines)}
    assert first == "1 of 1 images"
    assert [found[key] for key in ("items", "f", "true_items", "food_iou")] == [2, 1, 0.5, 0.5]


@pytest.mark.parametrize(("void", "options"), [(255, []), (9, ["--ignore", 8, "--ignore", 9])])
def test_what_the_ground_truth_leaves_out_is_not_scored(data_set, tmp_path, void, options):
    masks, perfect = data_set / "masks", shutil.copytree(data_set / "masks", tmp_path / "perfect")
    for path in masks.iterdir():
        ground_truth = np.uint8(wavecut.read_labels(path))
        ground_truth[20:30] = void
        Image.fromarray(ground_truth).save(path)
    output = command("evaluate", perfect, masks, *options)
    assert printed(output)["f"] == printed(output)["covering"] == 1
    assert printed(command("evaluate", perfect, masks, "--ignore", "none"))["covering"] < 0.9
    saved = "--methods", "", "--regions-from", perfect
    command("benchmark", data_set, *saved, *options, "-o", tmp_path / "report")
    assert float(table(tmp_path / "report/best.csv")[0]["covering_ods"]) == pytest.approx(1)


def test_the_command_says_once_that_it_takes_255_as_the_void(data_set):
    for path in data_set.glob("masks/*"):
        Image.fromarray(np.uint8([[0, 1, 2, 255]]).repeat(60, 0).repeat(20, 1)).save(path)
    line = sys.executable, "-m", "wavecut", "evaluate", *[data_set / "masks"] * 2
    said = subprocess.run(line, capture_output=True, text=True, check=True).stderr
    assert sum("255" in each for each in said.splitlines()) == 1


def test_train_is_given_masks_without_what_is_ignored(data_set, tmp_path, monkeypatch):
    def train(images, masks, **_):
        raise ValueError(
            f"highest: {[int(mask.max()) for _, mask in zip(images, masks, strict=True)]}"
        )

    monkeypatch.setitem(vars(wavecut), "train", train)
    line = "train", data_set / "images", data_set / "masks", "-o", tmp_path / "model.npz"
    assert "[3, 3, 3]" in command(*line, "--ignore", 4, status=2)
