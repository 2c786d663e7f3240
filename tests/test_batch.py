import csv
import errno
import json
import logging
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import filelock
import numpy as np
import pytest
import tifffile
from helpers import command, contents
from PIL import Image
from pycocotools.coco import COCO
from skimage import measure

import wavecut


@pytest.fixture
def photos(tmp_path, photo):
    (folder := tmp_path / "photos" / "day").mkdir(parents=True)
    for shift, name in enumerate(("../a.jpg", "../a.PNG", "../=1+1.jpg", '<b>,"é".jpg')):
        Image.fromarray(np.roll(photo, 30 * shift, 1)).save(folder / name)
    (folder / "._a.jpg").write_text("resource fork")
    (folder / "notes.txt").write_text("notes")
    return folder.parent


def rows_of(out):
    return list(csv.DictReader((out / "regions.csv").read_text("utf-8").splitlines()))


def test_outputs_describe_the_labels(photos, tmp_path):
    out = tmp_path / "out"
    assert "4 done" in command("superpixels", photos, "-n", 30, "--coco", "-o", out)
    assert set(contents(out / "labels")) == {
        "a.jpg.png",
        "a.PNG.png",
        "=1+1.png",
        'day/<b>,"é".png',
    }
    assert len(contents(out / "overlays")) == 4
    image, labels = (
        wavecut.read_image(photos / "=1+1.jpg"),
        wavecut.read_labels(out / "labels/=1+1.png"),
    )
    assert np.array_equal(labels, wavecut.superpixels(image, 30))
    assert {row["image"] for row in rows_of(out)} == {
        "a.jpg",
        "a.PNG",
        "./=1+1.jpg",
        'day/<b>,"é".jpg',
    }
    for row, region in zip(rows_of(out)[:30], measure.regionprops(labels, image), strict=True):
        expected = (
            region.label,
            region.area,
            region.area / labels.size,
            *np.subtract(region.bbox, [0, 0, 1, 1]),
            *region.centroid,
            *region.intensity_mean,
        )
        assert list(map(float, list(row.values())[1:])) == pytest.approx(expected, abs=0.006)
    coco = COCO(out / "coco.json")
    assert coco.imgs[1]["file_name"] == "=1+1.jpg"
    assert np.array_equal(
        sum(coco.annToMask(each) * each["label"] for each in coco.imgToAnns[1]), labels
    )


@pytest.mark.parametrize(
    ("arguments", "call"),
    [
        (
            "superpixels --texture auto --compactness 20",
            lambda image: wavecut.superpixels(image, texture="auto", compactness=20),
        ),
        ("superpixels --method slic -n 50", lambda image: wavecut.slic(image, 50)),
        (
            "superpixels --method fms --texture-weight 2 --texture gabor --no-refine",
            lambda image: wavecut.fms(image, texture_weight=2, texture="gabor", refine=False),
        ),
        ("segment", wavecut.segment),
        (
            "segment --method sncut --no-texture --sigma 2 --regions 4 --graph",
            lambda image: wavecut.segment(
                image, wavecut.SNcut(sigma=2, texture=False), n_regions=4
            ),
        ),
    ],
)
def test_options_reach_the_library(photos, tmp_path, arguments, call):
    command(*arguments.split(), photos / "a.jpg", "-o", tmp_path / "out")
    assert np.array_equal(
        wavecut.read_labels(tmp_path / "out/labels/a.png"),
        call(wavecut.read_image(photos / "a.jpg")),
    )


def test_masks_labels_and_times_go_by_name(photos, tmp_path):
    mask = np.indices((200, 300))[0] > 50
    wavecut.write_labels(tmp_path / "masks/a_mask.png", mask)
    command(
        "superpixels",
        photos / "a.jpg",
        "--method",
        "fms",
        "--times",
        "--mask",
        tmp_path / "masks",
        "-o",
        first := tmp_path / "first",
    )
    assert np.array_equal(np.isfinite(np.load(first / "times/a.npy")), mask)
    command(
        "segment",
        photos / "a.jpg",
        "--labels",
        first / "labels",
        "--threshold",
        0,
        "-o",
        tmp_path / "second",
    )
    assert contents(tmp_path / "second/labels") == contents(first / "labels")
    assert "is for --method fms" in command(
        "superpixels", photos, "--no-refine", "-o", first, status=2
    )


def test_bands_volumes_and_georeferencing(tmp_path):
    rng, place = (
        np.random.default_rng(0),
        [(33550, "d", 3, (5, 5, 0), True), (34735, "H", 8, (1, 1, 0, 1, 3072, 0, 1, 32618), True)],
    )
    (folder := tmp_path / "in").mkdir()
    tifffile.imwrite(
        folder / "map.tif",
        rng.random((20, 30, 5)),
        photometric="minisblack",
        planarconfig="contig",
        extratags=place,
    )
    np.save(folder / "scan.npy", rng.random((18, 20, 22)))
    assert "--volume" in command("superpixels", folder, "-o", tmp_path / "refused", status=1)
    command("superpixels", folder, "--volume", "-n", 2, "-o", out := tmp_path / "out")
    with tifffile.TiffFile(out / "labels/map.tif") as tiff:
        keys = tiff.geotiff_metadata
    assert (keys["ModelPixelScale"], keys["ProjectedCSTypeGeoKey"]) == ([5, 5, 0], 32618)
    assert wavecut.read_labels(out / "labels/scan.tif").shape == (18, 20, 22)
    assert [(bool(row["min_z"]), bool(row["mean_5"])) for row in rows_of(out)[::2]] == [
        (False, True),
        (True, False),
    ]


def test_no_output_carries_exif(tmp_path, photo):
    exif = Image.Exif()
    exif[271], exif.get_ifd(0x8825)[27] = "SECRET", "SECRET"
    for suffix in ("jpg", "png", "tif"):
        Image.fromarray(photo).save(tmp_path / f"a.{suffix}", exif=exif.tobytes())
        assert b"SECRET" in (tmp_path / f"a.{suffix}").read_bytes()
    command("segment", tmp_path, "--coco", "--graph", "-o", tmp_path / "out")
    assert not any(b"SECRET" in content for content in contents(tmp_path / "out").values())


def test_a_bad_file_is_named_and_the_rest_go_on(photos, tmp_path):
    (photos / "cut\x1b.jpg").write_bytes((photos / "a.jpg").read_bytes()[:3000])
    output = command("segment", photos, "-o", tmp_path / "out", status=1)
    assert "cut\\x1b.jpg: image file is truncated" in output
    assert "4 done, 1 failed" in output


@pytest.mark.parametrize("inside", ["out", "."])
def test_results_are_not_read_back(photos, inside):
    command("superpixels", photos, "-o", photos / inside)
    assert command("superpixels", photos, "-o", photos / inside).startswith(
        "4 already done, 1 passed"
    )


def test_nothing_of_the_users_is_overwritten(photos):
    shutil.copytree(photos / "day", photos / "labels")
    before = contents(photos)
    assert "did not make it" in command(
        "superpixels", photos / "a.jpg", "-o", photos, "--overwrite", status=2
    )
    assert "where results would be written" in command(
        "superpixels", photos, "-o", photos, status=2
    )
    assert contents(photos) == before


def test_other_settings_and_changed_photos_are_never_mixed_in(photos, tmp_path):
    command("superpixels", photos, "-n", 20, "-o", out := tmp_path / "out")
    before = contents(out)
    assert "n_segments was 20, is 21" in command(
        "superpixels", photos, "-n", 21, "-o", out, status=2
    )
    shutil.copy(photos / "a.jpg", other := tmp_path / "=1+1.jpg")
    assert "from another photo" in command("superpixels", other, "-n", 20, "-o", out, status=1)
    assert contents(out) == before
    shutil.copy(other, photos / "=1+1.jpg")
    (out / "labels/a.jpg.png").unlink()
    assert "1 done, 1 changed and done again, 2 already done" in command(
        "superpixels", photos, "-n", 20, "-o", out
    )
    assert (out / "labels/=1+1.png").read_bytes() == before["labels/a.jpg.png"]
    command("superpixels", photos / "a.jpg", "-n", 21, "--overwrite", "-o", out)
    assert (list(contents(out / "labels")), len(rows_of(out))) == (["a.png"], 21)


def test_partial_runs_and_bad_options_lose_nothing(photos, tmp_path):
    command("superpixels", photos, "-o", out := tmp_path / "out")
    before = contents(out)
    for part in ("a.jpg", "a.PNG", "day"):
        assert "1 already done" in command("superpixels", photos / part, "-o", out)
    assert "nothing was overwritten" in command(
        "superpixels", photos, "--value-range", 5, 1, "--overwrite", "-o", out, status=2
    )
    assert contents(out) == before
    shutil.rmtree(out / "overlays")
    (photos / "=1+1.jpg").rename(photos / "two.jpg")
    command("superpixels", photos / "two.jpg", "-o", out)
    assert set(contents(out / "labels")) == {"a.jpg.png", "a.PNG.png", "two.png", 'day/<b>,"é".png'}


def test_one_run_at_a_time(photos, tmp_path):
    with filelock.FileLock(tmp_path / "out/.wavecut/lock"):
        assert "another wavecut" in command("superpixels", photos, "-o", tmp_path / "out", status=2)


@pytest.mark.parametrize("writes", [0, 1, 2, 3, 6, 13, 14, 15])
def test_a_run_goes_on_after_a_full_disk(photos, tmp_path, monkeypatch, writes):
    arguments = "superpixels", photos, "--coco", "--threads", 1, "-o"
    command(*arguments, tmp_path / "whole")
    room, replace = iter(range(writes)), Path.replace

    def replace_while_there_is_room(path, target):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace_while_there_is_room)
        assert "No space left" in command(*arguments, tmp_path / "out", status=2)
    command(*arguments, tmp_path / "out")
    assert contents(tmp_path / "out") == contents(tmp_path / "whole")


@pytest.fixture
def many(photos, photo):
    """Enough small photos to be shared between processes."""
    for number in range(150):
        Image.fromarray(np.roll(photo, number, 1)).save(photos / f"{number}.jpg")
    return photos


def test_many_photos_give_what_one_thread_gives(many, tmp_path):
    (many / "77.jpg").write_bytes((many / "a.jpg").read_bytes()[:3000])
    (many / "99.JGW").write_text("2\n0\n0\n-2\n1000\n5000\n")
    for threads in (1, 3):
        output = command(
            "segment", many, "--threads", threads, "-o", tmp_path / str(threads), status=1
        )
        assert "77.jpg: image file is truncated" in output
        assert "153 done, 1 failed" in output
    assert contents(tmp_path / "1") == contents(tmp_path / "3")
    assert {row["image"] for row in rows_of(tmp_path / "3") if row["map_x"]} == {"99.jpg"}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
@pytest.mark.parametrize("fault", ["No space left", "a worker process died"])
def test_a_run_goes_on_after_a_fault_in_a_process(many, tmp_path, monkeypatch, fault):
    arguments, parent, replace = (
        ("superpixels", many, "--threads", 2, "-o"),
        os.getpid(),
        Path.replace,
    )
    command(*arguments, tmp_path / "whole")

    def replace_or_fail(path, target):
        if os.getpid() != parent:
            logging.getLogger("wavecut").warning("a notice")
            if target.name == "50.jpg":
                if "died" in fault:
                    signal.raise_signal(signal.SIGKILL)
                raise OSError(errno.ENOSPC, fault)
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace_or_fail)
        output = command(*arguments, tmp_path / "out", status=2)
    assert fault in output
    assert output.count("a notice") == 1
    assert not multiprocessing.active_children()
    assert "already done" in command(*arguments, tmp_path / "out")
    assert contents(tmp_path / "out") == contents(tmp_path / "whole")


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("threads", ["1", "3"])
@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_a_run_goes_on_after_a_signal(many, tmp_path, name, status, threads):
    command("superpixels", many, "-o", tmp_path / "whole")
    arguments = "superpixels", many, "--threads", threads, "-o", (out := tmp_path / "out")
    process = subprocess.Popen(
        [sys.executable, "-m", "wavecut", *arguments],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        stdout=subprocess.PIPE,
    )
    while process.poll() is None and len(list(out.glob(".wavecut/*.jsonl"))) < 5:
        time.sleep(0.002)
    process.send_signal(getattr(signal, name))
    process.communicate(timeout=60)  # The pipe stays open for as long as any worker lives.
    assert process.returncode == status
    assert not json.loads((out / "manifest.json").read_text())["complete"]
    assert "already done" in command(*arguments)
    assert contents(out) == contents(tmp_path / "whole")


def test_only_the_first_run_compiles(tmp_path):
    script = "import wavecut; wavecut.metrics.compactness([[1]])"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    said = [
        subprocess.run(
            [sys.executable, "-c", script],
            env=environment,
            capture_output=True,
            text=True,
            check=True,
        ).stderr
        for _ in range(2)
    ]
    assert ["compiling" in each for each in said] == [True, False]


def test_help_imports_nothing_heavy():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "wavecut", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "superpixels" in run.stdout
    assert "numpy" not in run.stderr
