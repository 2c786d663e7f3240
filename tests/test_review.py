import csv
import json
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from helpers import command, contents, painted, patches
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import wavecut
from wavecut.app.batch import corrections
from wavecut.app.batch.folder import reopen_output
from wavecut.app.review import create_app
from wavecut.app.review.session import Session
from wavecut.app.scores import training_pairs

QUARTERS = np.int32([[1, 2], [3, 4]]).repeat(120, 0).repeat(160, 1)


@pytest.fixture
def out(tmp_path):
    (tmp_path / "photos").mkdir()
    for name, ground_truth in (("<b>", QUARTERS), ("c", patches((90, 100), 3))):
        Image.fromarray(painted(ground_truth, seed=3)).save(tmp_path / f"photos/{name}.png")
    run_batch(tmp_path / "out")
    return tmp_path / "out"


def run_batch(out, *options):
    return command("segment", out.parent / "photos", "--regions", 4, "--coco", "-o", out, *options)


@contextmanager
def client_for(out):
    with reopen_output(out) as folder:
        yield create_app(Session(folder)).test_client()


def labels_of(out):
    return wavecut.read_labels(out / "labels/<b>.png")


def merge_first_two(client, names):
    editor = client.get("/photos/0").json
    edit = {
        "token": editor["token"],
        "owners": [max(item, 2) for item in editor["owners"]],
        "names": names,
    }
    assert client.put("/photos/0", json=edit).status_code == 200
    return edit


def test_an_edit_shows_everywhere_and_outlasts_reruns(out):
    expected = np.maximum(labels_of(out), 2) - 1
    with client_for(out) as client:
        merge_first_two(client, {"2": '=rice,"é"'})
    edited = contents(out)
    rows = list(csv.DictReader((out / "regions.csv").read_text("utf-8").splitlines()))
    assert [(row["name"], int(row["area"])) for row in rows[:1]] == [
        ('./=rice,"é"', (expected == 1).sum())
    ]
    coco = json.loads((out / "coco.json").read_text())
    assert (
        coco["categories"][1]["name"],
        coco["annotations"][0]["category_id"],
        len(coco["annotations"]),
    ) == ('=rice,"é"', 2, 7)
    assert "1 kept as corrected" in run_batch(out)
    assert contents(out) == edited
    run_batch(out, "--method", "color", "--overwrite")
    assert np.array_equal(labels_of(out), expected)
    assert [photo.title for photo in training_pairs(out.parent / "photos", out)] == ["<b>.png"]
    with client_for(out) as client:
        assert [photo["checked"] for photo in client.get("/photos").json["photos"]] == [False, True]
        assert client.get("/photos/0").json["names"] == {"1": '=rice,"é"'}


def test_an_edit_is_whole_after_a_stop_in_mid_save(out):
    digest = json.loads((out / "manifest.json").read_text())["photos"][0]["sha256"]
    corrections.save(out, digest, QUARTERS % 2, ["left"])
    with client_for(out):
        assert np.array_equal(labels_of(out), QUARTERS % 2)
        assert "left" in (out / "regions.csv").read_text()


def test_copies_of_a_photo_share_an_edit(out):
    with client_for(out) as client:
        edition = client.get("/photos").json["edition"]
    shutil.copy(out.parent / "photos/<b>.png", out.parent / "photos/copy.png")
    run_batch(out)
    with client_for(out) as client:
        assert client.get(f"/photos/1?edition={edition}").status_code == 409
        merge_first_two(client, {"2": "curry"})
        assert client.get("/photos/2").json["names"] == {"1": "curry"}


def test_an_edit_never_lands_on_a_changed_photo(out):
    with client_for(out) as client:
        merge_first_two(client, {})
        Image.fromarray(painted(QUARTERS, seed=4)).save(out.parent / "photos/<b>.png")
        assert "has moved or changed" in client.get("/photos/0").json["error"]
    run_batch(out)
    assert labels_of(out).max() == 4
    assert len(contents(out / "corrections")) == 1


def test_other_origins_hosts_files_and_bad_edits_are_refused(out):
    with client_for(out) as client:
        edit = merge_first_two(client, {})
        before = contents(out)
        for headers in (
            {"Host": "example.test"},
            {"Origin": "http://localhost:1"},
            {"Sec-Fetch-Site": "cross-site"},
        ):
            assert client.get("/photos/0", headers=headers).status_code in (400, 403)
            assert client.put("/photos/0", json=edit, headers=headers).status_code in (400, 403)
        for path in ("/photos/2", "/static/../session.py", "/manifest.json"):
            assert client.get(path).status_code == 404
        for change, status in (
            ({"token": "old"}, 409),
            ({"owners": [1]}, 400),
            ({"names": {"1": 5}}, 400),
        ):
            assert client.put("/photos/0", json=edit | change).status_code == status
        assert contents(out) == before


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_in_a_browser(out):
    server = subprocess.Popen(
        [sys.executable, "-m", "wavecut", "review", out, "--no-browser"],
        stderr=subprocess.PIPE,
        text=True,
    )
    try:
        address = next(
            found for line in server.stderr if (found := re.search(r"http://127.0.0.1:\d+/", line))
        )[0]
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            requests, errors = [], []
            page.on("request", lambda request: requests.append(request.url))
            page.on("pageerror", errors.append)
            page.goto(address)
            use_every_tool(page, out)
        assert not errors
        assert all(url.startswith((address, "data:")) for url in requests)
    finally:
        server.kill()
        server.wait()


def use_every_tool(page, out):
    def click(key, *quarters):
        page.keyboard.press(key)
        box = page.locator("#canvas").bounding_box()
        for quarter in quarters:
            down, across = divmod(quarter - 1, 2)
            page.mouse.click(
                box["x"] + box["width"] * (0.3 + 0.4 * across),
                box["y"] + box["height"] * (0.3 + 0.4 * down),
            )

    def saved():
        expect(page.locator("#status")).to_have_text("Saved")
        return labels_of(out)[[60, 60, 180, 180], [80, 240, 80, 240]].tolist()

    expect(page.locator("#items li")).to_have_count(4, timeout=120_000)
    original = labels_of(out)
    page.locator("#level").fill("0.5")
    click("m", 1, 2)
    assert saved()[0] == saved()[1] != saved()[2]
    click("s", 2)
    assert len(set(saved())) == 4
    click("x", 3)
    assert saved()[2] == 0
    click("a", 3)
    assert saved()[2] == 4
    click("g", 4)
    assert saved()[2] == saved()[3]
    for _ in range(5):
        page.keyboard.press("z")
    saved()
    assert np.array_equal(labels_of(out), original)
    assert not contents(out / "corrections")
    click("v", 1)
    page.keyboard.type("<i>egg\n")
    saved()
    assert "<i>egg" in (out / "regions.csv").read_text()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#photos option:checked")).to_have_text("2. c.png")
    expect(page.locator("#status")).to_have_text("", timeout=60_000)
    page.keyboard.press("Enter")
    expect(page.locator("#progress")).to_have_text("2 of 2 checked")
    expect(page.locator("#photos option").first).to_have_text("1. <b>.png ✓")
