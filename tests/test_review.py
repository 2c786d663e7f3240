"""The review's server, and what its edits make of a folder. test_review_page.py drives the page."""

import csv
import json
import shutil
import socket
import uuid
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import rasterio
from helpers import command, contents, painted, patches, read_features
from PIL import Image

import wavecut
from wavecut.app.batch import corrections
from wavecut.app.batch.claiming import reopen_output
from wavecut.app.batch.folder import OutputFolder, read_manifest
from wavecut.app.batch.settings import Foods, Result
from wavecut.app.review.server import create_app, create_server
from wavecut.app.review.session import Session
from wavecut.app.review.state import encode
from wavecut.app.scores import training_pairs

QUARTERS = np.int32([[1, 2], [3, 4]]).repeat(60, 0).repeat(80, 1)
OUT = Path("out")


@pytest.fixture(autouse=True)
def out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    for name, ground_truth in (("<b>", QUARTERS), ("c", patches((60, 70), 3))):
        Image.fromarray(painted(ground_truth, seed=3)).save(f"photos/{name}.png")
    run_batch()


def run_batch(*options, method="ward"):
    return command(
        "segment", "photos", "--method", method, "--regions", 4, "--coco", "-o", OUT, *options
    )


class Client:
    """Requests about one photo, as the page makes them."""

    def __init__(self, folder, title):
        self.http = create_app(Session(folder), "id").test_client()
        self.title = title
        self.path = f"/folders/id/photos/{self.row()['key']}"

    def row(self):
        return next(
            row for row in self.http.get("/folder").json["photos"] if row["title"] == self.title
        )

    def open(self):
        return self.http.get(self.path).json

    def send(self, *edits, status=200):
        response = self.http.post(f"{self.path}/edits", json=list(edits))
        assert response.status_code == status, response.json
        return response.json


@contextmanager
def reviewing(title="<b>.png", out=OUT):
    with reopen_output(out) as folder:
        yield Client(folder, title)


def edit(labels=None, checked=True, **patch):
    patch |= {"checked": checked} | ({} if labels is None else {"labels": encode(np.int32(labels))})
    return {"id": uuid.uuid4().hex, "action": "do", "patch": patch, "inverse": {}}


def labels_of(name="<b>.png"):
    return wavecut.read_labels(OUT / "labels" / name, ignore=())


def rows(title="<b>.png"):
    table = csv.DictReader((OUT / "regions.csv").read_text("utf-8").splitlines())
    return [row for row in table if row["image"] == title]


def results():
    return {name: data for name, data in contents(OUT).items() if "history" not in name}


def test_an_edit_with_gaps_shows_everywhere_and_outlasts_reruns():
    run_batch("--polygons", "all.geojson")
    expected = np.int32([0, 0, 2, 9, 4])[QUARTERS]
    with reviewing() as client:
        client.send(edit(expected, names={"2": "-forest", "9": '=rice,"é"', "1": "gone"}))
    assert np.array_equal(labels_of(), expected)
    named = [("2", "'-forest"), ("4", ""), ("9", '\'=rice,"é"')]
    assert [(row["label"], row["name"]) for row in rows()] == named
    coco = json.loads((OUT / "coco.json").read_text())
    categories = {each["id"]: each["name"] for each in coco["categories"]}
    found = [(each["label"], categories[each["category_id"]]) for each in coco["annotations"][:3]]
    assert found == [(2, "-forest"), (4, "region"), (9, '=rice,"é"')]
    _, shapes, fields = read_features("all.geojson")
    assert (fields["label"][2], fields["name"][2], shapes[2].bounds) == (
        9,
        '=rice,"é"',
        (0, 60, 80, 120),
    )
    edited = contents(OUT)
    assert "1 kept as corrected" in run_batch()
    assert contents(OUT) == edited
    run_batch("--overwrite", method="color")
    assert np.array_equal(labels_of(), expected)
    assert [photo.title for photo in training_pairs(Path("photos"), OUT)] == ["<b>.png"]
    with reviewing() as client:
        assert client.open()["state"]["names"] == {"2": "-forest", "9": '=rice,"é"'}


def test_a_meal_gets_its_crops_by_number_and_its_doubts_back(monkeypatch):
    meal = Result(QUARTERS, [0.9, 0.8, 0.7, 0.6], ["rice", "", "egg", ""], [0.5, 0, 0.4, 0], 0.75)
    monkeypatch.setattr(Foods, "apply", lambda *_: meal)
    shutil.rmtree(OUT)
    command("foods", "photos/<b>.png", "--crops", "-o", OUT)
    before = results()
    with reviewing() as client:
        client.send(edit(np.where(QUARTERS == 2, 0, -1)))
        assert sorted(contents(OUT / "crops/<b>")) == ["1.png", "3.png", "4.png"]
        assert [row["name"] for row in rows()] == ["rice", "egg", ""]
        assert client.open()["doubts"]["3"] == {"item": 0.7, "name": 0.4}
        client.send(edit(QUARTERS, checked=False))
        assert client.row()["confidence"] == 0.25
    assert results() == before


def test_an_edit_that_is_sent_again_counts_once():
    first, second = edit(names={"1": "rice"}), edit(names={"1": "egg"})
    with reviewing() as client:
        client.send(first, second)
    with reviewing() as client:
        assert client.send(first)["edits"] == 2
        assert client.open()["state"]["names"] == {"1": "egg"}


def test_an_unchecked_photo_keeps_its_edits_but_is_no_ground_truth():
    with reviewing() as client:
        client.send(edit(names={"1": "rice"}), edit(checked=False))
        assert (client.row()["checked"], rows()[0]["name"]) == (False, "rice")
    run_batch("--overwrite")
    assert rows()[0]["name"] == "rice"
    with pytest.raises(ValueError, match="has been checked"):
        training_pairs(Path("photos"), OUT)


class Killed(BaseException):
    pass


@pytest.mark.parametrize("undoing", [False, True], ids=["an edit", "an undo"])
def test_a_stop_before_any_write_leaves_marks_and_files_in_agreement(undoing, monkeypatch):
    original, changed = labels_of(), QUARTERS % 2
    with reviewing() as client:
        if undoing:
            client.send(edit(changed))
    last = edit(original, checked=False) if undoing else edit(changed)
    shutil.copytree(OUT, "start")
    replace, unlink = Path.replace, Path.unlink
    for writes in range(100):
        shutil.rmtree(OUT)
        shutil.copytree("start", OUT)
        left = iter(range(writes))

        def mortal(function, left=left):
            def call(*arguments, **keywords):
                if next(left, None) is None:
                    raise Killed
                return function(*arguments, **keywords)

            return call

        with reviewing() as client, monkeypatch.context() as patched:
            patched.setattr(Path, "replace", mortal(replace))
            patched.setattr(Path, "unlink", mortal(unlink))
            try:
                client.send(last)
                break
            except Killed:
                pass
        with reviewing() as client:
            checked = client.row()["checked"]
            assert (
                checked
                == client.open()["state"]["checked"]
                == bool(
                    contents(OUT / "corrections").keys()
                    & {f"{read_manifest(OUT)['photos'][0]['sha256']}.npz"}
                )
            )
            assert np.array_equal(labels_of(), changed if checked else original)
            assert len(rows()) == (1 if checked else 4)
            assert client.send(last)["edits"] == 1 + undoing
            assert np.array_equal(labels_of(), original if undoing else changed)
    assert 5 < writes < 99


def test_a_history_that_was_cut_short_or_outlived_its_correction_is_put_right():
    original = labels_of()
    with reviewing() as client:
        client.send(edit(QUARTERS % 2))
        (path,) = OUT.glob(".wavecut/history/*")
        path.write_bytes(path.read_bytes() + b'{"state": "ab')
        assert client.send(edit(names={"1": "left"}))["edits"] == len(client.open()["history"]) == 2
    shutil.rmtree(OUT / "corrections")
    with reviewing() as client:
        assert (client.open()["history"], client.row()["checked"]) == ([], False)
    assert np.array_equal(labels_of(), original)


def test_files_that_cannot_be_written_lose_no_edit(monkeypatch):
    def fail(*_):
        raise OSError("the disk is full")

    with reviewing() as client, monkeypatch.context() as patched:
        patched.setattr(OutputFolder, "save", fail)
        assert "the disk is full" in client.send(edit(QUARTERS % 2))["notice"]
    with reviewing():
        assert np.array_equal(labels_of(), QUARTERS % 2)


def test_copies_of_a_photo_share_an_edit():
    shutil.copy("photos/<b>.png", "photos/copy.png")
    run_batch()
    with reviewing() as client:
        client.send(edit(names={"2": "curry"}))
    assert rows("copy.png")[1]["name"] == "curry"


def test_an_edit_never_lands_on_another_photo_or_result():
    with reviewing() as client:
        late = edit(names={"1": "rice"}) | {"basis": client.open()["basis"]}
    command("superpixels", "photos", "-n", 9, "-o", OUT, "--overwrite")
    with reviewing() as client:
        assert "has been replaced" in client.send(late, status=400)["error"]
        Image.fromarray(painted(QUARTERS, seed=4)).save("photos/<b>.png")
        assert "has moved or changed" in client.open()["error"]
    run_batch("--overwrite")
    with reviewing() as later:
        assert later.http.post(f"{client.path}/edits", json=[late]).status_code == 404


def test_the_mask_and_the_range_of_values_hold():
    values = np.uint16([0, 1000, 1100, 1200, 60000])[QUARTERS]
    Image.fromarray(values).save("dim.png")
    Image.fromarray(np.uint8(QUARTERS != 2) * 255).save("mask.png")
    options = "--mask", "mask.png", "--value-range", 1000, 1200, "--method", "ward"
    command("segment", "dim.png", *options, "-o", "dim")
    with reviewing("dim.png", Path("dim")) as client:
        assert client.open()["valid"] == encode(np.uint8(QUARTERS != 2))
        leaves = client.http.get(f"{client.path}/parts/0,0,120,160").json["leaves"]
        Path("shown.png").write_bytes(client.http.get(f"{client.path}/picture/0,0,120,160").data)
    assert np.array_equal(np.repeat(leaves["values"], leaves["lengths"]) > 0, QUARTERS.ravel() != 2)
    shown = wavecut.read_image("shown.png")[::60, ::80, 0]
    assert np.abs(shown - [[0, 128], [255, 255]]).max() <= 1


def test_parts_are_made_for_any_window():
    with reviewing() as client:
        for top, left, bottom, right in ((0, 0, 1, 1), (50, 70, 53, 160), (55, 75, 65, 85)):
            leaves = client.http.get(f"{client.path}/parts/{top},{left},{bottom},{right}").json[
                "leaves"
            ]
            inside = np.repeat(leaves["values"], leaves["lengths"]).reshape(QUARTERS.shape) > 0
            assert inside[top:bottom, left:right].all()
            assert inside.sum() == (bottom - top) * (right - left)
        assert client.http.get(f"{client.path}/parts/0,0,121,160").status_code == 400


def test_reviewed_geotiff_labels_open_in_gdal():
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 4e6)}
    with rasterio.open(
        "map.tif", "w", "GTiff", 160, 120, 4, dtype="uint8", photometric="minisblack", **place
    ) as file:
        file.write(painted(QUARTERS, 4).transpose(2, 0, 1))
    command("segment", "map.tif", "--regions", 4, "-o", "map")
    expected = np.int32([0, 1, 0, 3, 70_000])[QUARTERS]
    with reviewing("map.tif", Path("map")) as client:
        assert client.http.get(f"{client.path}/parts/10,10,90,90").json["merges"]
        client.send(edit(expected))
    with rasterio.open("map/labels/map.tif") as file:
        assert (file.crs, file.transform, file.nodata) == (*place.values(), 0)
        assert np.array_equal(file.read(1), expected)


def test_a_correction_of_the_release_opens_whole_and_can_be_edited():
    shutil.copytree(Path(__file__).parent / "stored/0.1.0", "study")
    out = Path("study/out")
    for record in out.glob(".wavecut/*.jsonl"):
        first, rest = record.read_text().split("\n", 1)
        entry = json.loads(first)
        entry["path"] = str(Path("study/photos", entry["image"]).resolve())
        record.write_text(f"{json.dumps(entry)}\n{rest}")
    (entry,) = (each for each in read_manifest(out)["photos"] if each["correction"])
    labels, names = (
        wavecut.read_labels(out / entry["labels"]),
        [item["name"] for item in entry["items"]],
    )
    with reviewing(entry["image"], out) as client:
        opened = client.open()
        assert opened["state"]["labels"] == encode(labels)
        assert opened["state"]["names"] == {
            str(label): name for label, name in enumerate(names, 1) if name
        }
        assert (opened["state"]["checked"], opened["own"]) == (True, None)
        client.send(edit(checked=False))
    result = corrections.load(out, entry["sha256"], labels.shape)
    assert (result.names, result.unchecked) == (names, True)
    assert np.array_equal(result.labels, labels)


def test_a_folder_keeps_its_port_unless_that_is_taken():
    def port():
        with reopen_output(OUT) as folder:
            server = create_server(Session(folder), 0)
            server.close()
            server.task_dispatcher.shutdown()
            return int(server.effective_port)

    first = port()
    assert port() == first
    with socket.create_server(("127.0.0.1", first)):
        second = port()
    assert port() == second != first


def test_scripts_have_their_own_type_whatever_the_system_says(monkeypatch):
    monkeypatch.setattr("mimetypes.guess_type", lambda *_, **__: ("text/plain", None))
    with reviewing() as client:
        assert client.http.get("/static/page.js").mimetype == "text/javascript"


def test_other_origins_hosts_files_and_bad_edits_are_refused():
    with reviewing() as client:
        before, http = contents(OUT), client.http
        for headers in (
            {"Host": "example.test"},
            {"Origin": "http://localhost:1"},
            {"Sec-Fetch-Site": "cross-site"},
        ):
            assert http.get(client.path, headers=headers).status_code in (400, 403)
            assert http.post(
                f"{client.path}/edits", json=[edit()], headers=headers
            ).status_code in (400, 403)
        for path in (
            "/folders/id/photos/c",
            client.path.replace("/id/", "/other/"),
            "/static/../session.py",
            "/manifest.json",
        ):
            assert http.get(path).status_code == 404
        for bad in (
            *(None, edit() | {"id": 1}, edit() | {"action": "x"}, edit() | {"inverse": None}),
            *(edit(QUARTERS[1:]), edit(QUARTERS - 3), edit(QUARTERS << 28), edit(checked=1)),
            *(edit(names={"1": 5}), edit(names={"a": ""}), edit(names={"1": "a" * 201})),
        ):
            client.send(edit(), bad, status=400)
        assert contents(OUT) == before
