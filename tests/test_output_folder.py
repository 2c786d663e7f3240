"""No one's work is lost from an output folder, and one bad name fails alone."""

import csv
import errno
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import command, contents, correct, painted, patches, tag
from PIL import Image

import wavecut

HALVES = np.indices((60, 80))[1] // 40 + 1


def add_photo(path, seed):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(painted(patches((60, 80), 5, seed), seed=seed)).save(path)


def run(line, status=0):
    return command("superpixels", "-o", "out", *line.split(), status=status)


def regions():
    """How many rows each photo has in the table."""
    rows = csv.DictReader(Path("out/regions.csv").read_text("utf-8").splitlines())
    images = [row["image"] for row in rows]
    return {image: images.count(image) for image in images}


@pytest.fixture(autouse=True)
def _study(tmp_path, monkeypatch):
    for seed, name in enumerate("ab"):
        add_photo(tmp_path / f"study/photos/{name}.jpg", seed)
        wavecut.write_labels(tmp_path / f"study/masks/{name}.png", HALVES == 1)
    monkeypatch.chdir(tmp_path / "study")


@pytest.fixture
def _corrected():
    run("photos -n 9")
    correct(Path("out"), "a.jpg", HALVES)


@pytest.mark.usefixtures("_corrected")
def test_overwriting_with_other_photos_keeps_the_corrected():
    add_photo(Path("more/c.jpg"), 2)
    assert "1 from earlier runs kept" in run("more -n 5 --overwrite")
    assert regions() == {"a.jpg": 2, "c.jpg": 5}
    assert np.array_equal(wavecut.read_labels("out/labels/a.png"), HALVES)
    assert "only its correction is kept" in command("evaluate", "out", "out", status=2)


@pytest.mark.usefixtures("_corrected")
@pytest.mark.parametrize("moved", ["photos/a.jpg", "photos/new.jpg", "elsewhere/a.jpg"])
@pytest.mark.parametrize("options", ["", "--overwrite"])
def test_a_correction_follows_a_tagged_photo(moved, options):
    Path("elsewhere").mkdir()
    tag(path := Path("photos/a.jpg").rename(moved))
    output = run(f"photos elsewhere -n 9 {options}")
    assert "1 kept as corrected" in output
    assert "no longer applies" not in output
    assert regions() == {path.name: 2, "b.jpg": 9}
    assert len(contents(Path("out/corrections"))) == 1


@pytest.mark.usefixtures("_corrected")
def test_a_correction_that_no_longer_applies_is_named_and_kept():
    original = Path("photos/a.jpg").read_bytes()
    add_photo(Path("photos/a.jpg"), 7)
    for _ in range(2):
        assert "the correction of a.jpg no longer applies" in run("photos -n 9")
    assert regions()["a.jpg"] == 9
    Path("photos/a.jpg").write_bytes(original)
    tag(Path("photos/a.jpg"))
    assert "1 kept as corrected" in run("photos -n 9")


@pytest.mark.parametrize("move", [shutil.copytree, shutil.move])
def test_a_moved_project_goes_on(move, tmp_path, monkeypatch):
    run("photos -n 9 --mask masks")
    monkeypatch.chdir(tmp_path)
    monkeypatch.chdir(move(tmp_path / "study", tmp_path / "moved"))
    assert "2 already done" in run("photos -n 9 --mask masks")
    shutil.copytree("masks", "others")
    wavecut.write_labels("others/a.png", HALVES == 2)
    assert "from other settings (mask was" in run("photos -n 9 --mask others", status=2)


def test_a_moved_photo_with_a_new_mask_is_the_same_photo():
    run("photos -n 9 --mask masks")
    Path("photos").rename("moved")
    wavecut.write_labels("masks/a.png", HALVES == 2)
    assert "1 changed and done again, 1 already done" in run("moved -n 9 --mask masks")


@pytest.mark.parametrize(
    ("added", "runs"),
    [
        (["photos/a.png", "more/a.jpg"], ["photos", "more"]),
        (["photos/day/a.jpg"], ["photos/day", "photos"]),
        (["more/A.jpg"], ["photos", "more"]),
    ],
)
def test_two_photos_never_share_a_title_or_a_file(added, runs):
    for seed, name in enumerate(added, 2):
        add_photo(Path(name), seed)
    for folder in runs:
        run(f"{folder} -n 9")
    assert list(regions().values()) == [9] * (2 + len(added))
    assert len({name.lower() for name in contents(Path("out/labels"))}) == 2 + len(added)
    before = contents(Path("out"))
    run(f"{' '.join(runs)} -n 9")
    assert contents(Path("out")) == before


@pytest.mark.parametrize("code", [errno.EACCES, errno.EBUSY])
def test_a_locked_table_loses_no_work(monkeypatch, code):
    def locked(change):
        def unless_the_table(*paths, **options):
            if paths[-1].name == "regions.csv":
                raise OSError(code, os.strerror(code))
            return change(*paths, **options)

        return unless_the_table

    def lock(patch):
        for name in ("replace", "unlink"):
            patch.setattr(Path, name, locked(getattr(Path, name)))

    run("photos -n 9")
    with monkeypatch.context() as patch:
        lock(patch)
        assert "close it, and run the same" in run("photos -n 5 --overwrite", status=2)
    assert "2 already done" in run("photos -n 5 --overwrite")
    with monkeypatch.context() as patch:
        lock(patch)
        correct(Path("out"), "a.jpg", HALVES)
    assert "1 of 1 images" in command("evaluate", "out", "out")
    run("photos -n 5")
    assert regions() == {"a.jpg": 2, "b.jpg": 5}


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_a_link_to_itself_fails_alone():
    for path in (Path("photos/loop.jpg"), Path("masks/knot.png")):
        path.symlink_to(path.name)
    assert "2 done, 1 failed" in run("photos --mask masks", status=1)
    assert "1 already done, 1 failed" in run("photos/loop.jpg photos/a.jpg --mask masks", status=1)


@pytest.mark.parametrize("name", ["a.png/c.jpg", "c.jpg/d.jpg"])
def test_a_clash_with_a_folder_fails_alone(name):
    add_photo(Path("photos/c.png"), 2)
    add_photo(Path("photos", name), 3)
    assert "3 done, 1 failed" in run("photos --threads 1", status=1)
    assert len(contents(Path("out/labels"))) == len(contents(Path("out/overlays"))) == 3


def test_what_is_passed_over_is_counted():
    for name in ("a.CR2", "b.CR2", "notes.txt", ".hidden"):
        Path("photos", name).touch()
    assert "2 done, 3 passed over as not images (.cr2, .txt)" in run("photos")
