import csv

import numpy as np
import pytest
from helpers import command, painted, patches
from PIL import Image

import wavecut
from wavecut.app.batch import corrections
from wavecut.app.batch.photos import Pairs, digest_of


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
    assert "a.jpg: it is a JPEG" in command(
        "evaluate", out / "labels", data_set / "images", status=2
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
    ],
)
def test_pairing_by_name(tmp_path, titles, files, expected):
    for name in files:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    if expected:
        assert Pairs(titles, tmp_path)[titles[0]].path == tmp_path / expected
    else:
        with pytest.raises(ValueError, match=titles[0]):
            Pairs(titles, tmp_path)[titles[0]]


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
        vars(wavecut), "foods", lambda *_, **__: wavecut.Meal(items, np.ones(2), None)
    )
    photos, out, reviewed = tmp_path / "photos", tmp_path / "out", tmp_path / "reviewed"
    photos.mkdir()
    for name, image in (("a.png", photo), ("b.png", photo[::-1])):
        Image.fromarray(image).save(photos / name)
    for folder in (out, reviewed):
        command("foods", photos, "-o", folder)
    assert "has been checked" in command("evaluate", out, reviewed, status=2)
    corrections.save(reviewed, digest_of(photos / "b.png"), ground_truth, [""])
    command("foods", photos, "-o", reviewed)
    first, *lines = command("evaluate", out, reviewed).splitlines()
    found = {key: float(value) for key, value in map(str.split, lines)}
    assert first == "1 of 1 images"
    assert [found[key] for key in ("items", "f", "true_items", "food_iou")] == [2, 1, 0.5, 0.5]
