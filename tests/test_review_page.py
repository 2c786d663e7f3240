"""The review page in Chromium. Each test waits on what the page says, and never for a time."""

import csv
import re
import shutil
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from helpers import command, contents, painted, patches
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from werkzeug.serving import make_server

import wavecut
from wavecut.app.batch.claiming import reopen_output
from wavecut.app.batch.settings import Foods, Result
from wavecut.app.review.server import create_app
from wavecut.app.review.session import Session

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
expect.set_options(timeout=90_000)

QUARTERS = np.int32([[1, 2], [3, 4]]).repeat(60, 0).repeat(80, 1)
#: Each quarter's middle, as (row, column).
ONE, TWO, THREE, FOUR = (30, 40), (30, 120), (90, 40), (90, 120)
OUT = Path("out")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture(autouse=True)
def out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    for name, ground_truth in (
        ("<b>", QUARTERS),
        ("c10", patches((60, 70), 3)),
        ("c9", patches((60, 70), 5)),
    ):
        Image.fromarray(painted(ground_truth, noise=1, seed=3)).save(f"photos/{name}.png")
    segment("--regions", 4)


def segment(*options, photos="photos"):
    shutil.rmtree(OUT, ignore_errors=True)
    command("segment", photos, "--method", "ward", "-o", OUT, *options)


@contextmanager
def serving(port=0):
    with reopen_output(OUT.resolve()) as folder:
        server = make_server("127.0.0.1", port, create_app(Session(folder), "id"), threaded=True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.port}/"
        finally:
            server.shutdown()


@contextmanager
def serving_by_command():
    arguments = [sys.executable, "-m", "wavecut", "review", OUT, "--no-browser"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield next(
                filter(None, (re.search(r"http://127.0.0.1:\d+/", line) for line in server.stderr))
            )[0]
        finally:
            server.kill()


class Tab:
    def __init__(self, context, address):
        self.page = context.new_page()
        self.page.goto(address)
        self.shows("<b>.png")

    def __getitem__(self, name):
        return self.page.locator(f"#{name}")

    def shows(self, title):
        expect(self["title"]).to_have_text(title)
        expect(self["stage"]).to_have_attribute("aria-busy", "false")

    def keys(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def place(self, pixel):
        """On the screen, while the whole photo shows."""
        box, (height, width) = self["stage"].bounding_box(), QUARTERS.shape
        scale = min(box["width"] / width, box["height"] / height)
        return (
            box["x"] + box["width"] / 2 + (pixel[1] + 0.5 - width / 2) * scale,
            box["y"] + box["height"] / 2 + (pixel[0] + 0.5 - height / 2) * scale,
        )

    def drag(self, key, first, *pixels):
        """With the tool that has this key; through one pixel, it is a click."""
        self.keys(*key)
        expect(self["stage"]).to_have_attribute("aria-busy", "false")
        self.page.mouse.move(*self.place(first))
        self.page.mouse.down()
        for pixel in pixels:
            self.page.mouse.move(*self.place(pixel))
        self.page.mouse.up()

    def name(self, pixel, name):
        self.drag("v", pixel)
        self.keys("n")
        self["name"].fill(name)
        self.keys("Enter")
        expect(self["stage"]).to_be_focused()

    def parts(self, count):
        self["part-size"].fill(f"{10 - np.log2(count):g}")
        self["stage"].focus()

    def saved(self):
        expect(self["status"]).to_have_text("Saved")
        return wavecut.read_labels(OUT / "labels/<b>.png", ignore=())

    def quarters(self):
        return self.saved()[30::60, 40::80].ravel().tolist()

    def names(self):
        self.saved()
        rows = csv.DictReader((OUT / "regions.csv").read_text("utf-8").splitlines())
        return {
            int(row["label"]): row["name"]
            for row in rows
            if row["image"] == "<b>.png" and row.get("name")
        }

    def selected(self):
        return self.page.locator("#rows [aria-selected=true] .number").all_inner_texts()


@pytest.fixture
def open_tab(browser):
    """No page may fail, or ask anything of another address."""
    errors, requests, addresses = [], [], []
    with ExitStack() as servers, ExitStack() as contexts:

        def open_tab(address=None, **options):
            addresses.append(address or servers.enter_context(serving()))
            context = contexts.enter_context(
                browser.new_context(**{"viewport": {"width": 1120, "height": 640}} | options)
            )
            context.set_default_timeout(90_000)
            context.on("weberror", lambda error: errors.append(error.error))
            context.on("request", lambda request: requests.append(request.url))
            return Tab(context, addresses[-1])

        yield open_tab
    assert not errors
    assert all(url.startswith((*addresses, "data:")) for url in requests)


def test_each_tool_keeps_the_numbers_and_can_be_undone_after_leaving(open_tab):
    tab = open_tab()
    original = tab.saved()
    tab.parts(4)
    tab.name(ONE, "<i>trees")
    tab.drag("v", FOUR)
    tab.drag("m", TWO)
    assert (tab.selected(), tab.quarters()) == (["2"], [1, 2, 3, 4])
    tab.drag("", ONE)
    assert (tab.quarters(), tab.names()) == ([2, 2, 3, 4], {2: "<i>trees"})
    tab.drag("x", THREE)
    assert tab.quarters() == [2, 2, 0, 4]
    tab.drag("a", THREE)
    assert tab.quarters() == [2, 2, 5, 4]
    tab.drag("v", ONE)
    tab.drag("g", THREE)
    expect(tab["tool-grow"]).to_have_attribute("aria-pressed", "true")
    assert (tab.quarters(), tab.names()) == ([2, 2, 2, 4], {2: "<i>trees"})
    tab.drag("s", ONE, TWO)
    assert (tab.quarters(), tab.names()) == ([2, 2, 6, 4], {2: "<i>trees"})
    tab.drag("t", TWO, FOUR)
    assert tab.quarters() == [2, 0, 6, 0]
    tab.keys("z", "ArrowRight")
    tab.shows("c9.png")
    tab.page.reload()
    tab.shows("c9.png")
    tab.page.go_back()
    tab.shows("<b>.png")
    tab.keys("y")
    assert tab.quarters() == [2, 0, 6, 0]
    tab.keys(*"z" * 7)
    assert np.array_equal(tab.saved(), original)
    assert not contents(OUT / "corrections")


def test_edits_outlast_the_server_and_the_tab(open_tab):
    with serving_by_command() as address:
        tab = open_tab(address)
    tab.name(ONE, "rice")
    tab.drag("x", TWO)
    tab.drag("m", THREE, FOUR)
    expect(tab["status"]).to_contain_text("3 edits kept in this browser")
    with serving_by_command() as again:
        assert again == address
        assert (tab.quarters(), tab.names()) == ([1, 0, 3, 3], {1: "rice"})
    tab.keys("z")
    expect(tab["status"]).to_contain_text("1 edit kept in this browser")
    context = tab.page.context
    tab.page.close()
    with serving_by_command():
        assert Tab(context, f"{address}#%3Cb%3E.png").quarters() == [1, 0, 3, 4]


def test_edits_of_a_replaced_result_are_refused_and_hold_up_no_others(open_tab):
    with serving() as address:
        tab = open_tab(address)
        tab.page.route("**/edits", lambda route: route.abort())
        tab.name(ONE, "rice")
        expect(tab["status"]).to_contain_text("1 edit kept in this browser")
    segment("--regions", 3)
    with serving(urlsplit(address).port):
        tab.page.unroute("**/edits")
        expect(tab["item-count"]).to_have_text("3 items")
        tab.name(FOUR, "egg")
        expect(tab["status"]).to_contain_text("1 edit cannot be saved")
        tab.page.once("dialog", lambda dialog: dialog.accept())
        tab["discard"].click()
        assert list(tab.names().values()) == ["egg"]


def test_a_page_left_open_shows_the_thumbnails_of_a_new_run(open_tab):
    with serving() as address:
        tab = open_tab(address)
        thumbnail = tab["photos"].locator("img").last
        old = thumbnail.get_attribute("src")
    segment("--regions", 2)
    with serving(urlsplit(address).port):
        tab.page.evaluate("dispatchEvent(new Event('focus'))")
        expect(thumbnail).not_to_have_attribute("src", old)


def test_an_edit_that_the_browser_cannot_keep_never_shows_as_saved(open_tab):
    tab = open_tab()
    tab.page.evaluate("""() => {
        const { prototype } = IDBObjectStore, { add } = prototype;
        prototype.add = () => { prototype.add = add; throw new Error("the disk is full"); };
    }""")
    tab.drag("x", ONE)
    expect(tab["status"]).to_contain_text("could not keep the last edit: the disk is full")
    expect(tab["item-count"]).to_have_text("4 items")
    tab.drag("x", TWO)
    assert (tab.quarters(), tab["item-count"].inner_text()) == ([1, 0, 3, 4], "3 items")


def test_two_tabs_edit_one_photo(open_tab):
    first = open_tab()
    second = Tab(first.page.context, first.page.url)
    second.drag("x", ONE)
    expect(first["item-count"]).to_have_text("3 items")
    second.page.close()
    first.drag("x", TWO)
    assert first.quarters() == [0, 0, 3, 4]
    first.keys("z", "z")
    assert first.quarters() == [1, 2, 3, 4]


def test_a_photo_can_be_unchecked_or_reset(open_tab):
    tab = open_tab()
    tab.keys("Enter")
    tab.shows("c9.png")
    expect(tab["progress"]).to_have_text("1 of 3 checked")
    tab["previous"].click()
    tab["uncheck"].click()
    tab.saved()
    assert not contents(OUT / "corrections")
    tab.drag("x", ONE)
    tab.keys("u")
    assert tab.quarters() == [0, 2, 3, 4]
    expect(tab["progress"]).to_have_text("0 of 3 checked")
    tab["revert"].click()
    assert (tab.quarters(), contents(OUT / "corrections")) == ([1, 2, 3, 4], {})
    tab["undo"].click()
    assert tab.quarters() == [0, 2, 3, 4]


def test_a_focused_control_keeps_its_keys(open_tab):
    tab = open_tab()
    for name, key in (("tool-merge", "Enter"), ("tool-brush", "Space"), ("tool-add", "Enter")):
        tab[name].press(key)
        expect(tab[name]).to_have_attribute("aria-pressed", "true")
    tab["part-size"].press("ArrowRight")
    expect(tab["part-size"]).to_have_value("4.5")
    assert (tab["title"].inner_text(), tab["progress"].inner_text()) == (
        "<b>.png",
        "0 of 3 checked",
    )


def test_names_go_to_many_items_and_carry_over_to_parts(open_tab):
    tab = open_tab()
    tab.drag("v", ONE, TWO)
    tab["name"].fill("-forest")
    tab.drag("", THREE)
    assert tab.names() == {1: "'-forest", 2: "'-forest"}
    expect(tab.page.locator("#names option")).to_have_attribute("value", "-forest")
    tab.keys("1")
    colors = tab.page.locator("#rows .swatch").evaluate_all(
        "all => all.map((each) => each.style.background)"
    )
    assert colors[0] == colors[1] == colors[2] != colors[3]
    tab.parts(16)
    tab["adopt"].click()
    expect(tab["item-count"]).to_have_text("16 items")
    labels = tab.saved()
    assert np.array_equal(np.isin(labels, list(tab.names())), QUARTERS < 4)
    assert all((QUARTERS[labels == label] == label).all() for label in range(1, 5))


def test_the_click_that_ends_the_typing_of_a_name_counts(open_tab):
    tab = open_tab()
    tab["item-1"].dblclick()
    expect(tab["name"]).to_be_focused()
    tab.keys(*"rice")
    tab["item-2"].click()
    assert (tab.selected(), tab.names()) == (["2"], {1: "rice"})
    tab.keys(*"nri")
    tab["quick-names"].get_by_text("rice").click()
    assert tab.names() == {1: "rice", 2: "rice"}
    expect(tab.page.locator("#quick-names button")).to_have_count(1)
    tab["item-3"].click()
    tab.keys(*"npeas")
    tab["select-unnamed"].click()
    assert (tab.selected(), tab.names()[3]) == (["4"], "peas")


def test_esc_drops_the_name_that_is_being_typed(open_tab):
    tab = open_tab()
    tab.name(ONE, "rice")
    tab.keys(*"ngx", "Escape")
    expect(tab["stage"]).to_be_focused()
    assert (tab["name"].input_value(), tab.names()) == ("rice", {1: "rice"})


def test_each_drag_of_merge_joins_only_what_it_crosses(open_tab):
    tab = open_tab()
    tab.name(THREE, "peas")
    tab.drag("m", ONE, TWO)
    tab.drag("", THREE, FOUR)
    assert (tab.quarters(), tab.names()) == ([1, 1, 3, 3], {3: "peas"})


def test_no_key_changes_a_photo_behind_the_thumbnails(open_tab):
    tab = open_tab()
    tab.drag("x", ONE)
    tab.keys("p", "z", "u", "ArrowDown", "Delete", "k", "c", "Enter")
    expect(tab["stage"]).to_be_visible()
    tab.shows("<b>.png")
    assert tab.quarters() == [0, 2, 3, 4]
    tab.keys(*"/c10", "Enter")
    tab.shows("c10.png")
    expect(tab["stage"]).to_be_focused()
    expect(tab["progress"]).to_have_text("1 of 3 checked")


def test_a_suggested_name_shows_its_doubt_until_the_photo_is_checked(open_tab, monkeypatch):
    meal = Result(QUARTERS, [0.9] * 4, ["rice", "", "egg", ""], [0.4, 0, 0.8, 0], 0.1)
    monkeypatch.setattr(Foods, "apply", lambda *_: meal)
    shutil.rmtree(OUT)
    command("foods", "photos/<b>.png", "-o", OUT)
    tab = open_tab()
    expect(tab["item-1"]).to_contain_text("rice? 40%")
    expect(tab.page.locator("#names option")).to_have_count(2)
    tab.keys("Enter")
    assert tab.names() == {1: "rice", 3: "egg"}
    tab.page.reload()
    expect(tab["item-1"].locator(".name")).to_have_text("rice")


def test_a_dim_photo_can_be_brightened(open_tab):
    Image.fromarray(painted(QUARTERS) // 8).save("photos/<b>.png")
    segment("--regions", 4)
    tab = open_tab()
    tab["bare"].click()
    tab["brightness"].fill("2")
    tab.page.screenshot(path="page.png")
    x, y = map(int, tab.place(ONE))
    shown, stored = wavecut.read_image("page.png")[y, x], painted(QUARTERS)[ONE] // 8
    assert np.abs(shown - 4.0 * stored).max() <= 2


def test_a_small_thing_is_outlined_to_the_pixel_and_by_keyboard(open_tab):
    image, speck = painted(np.ones((120, 160), int), noise=1), np.zeros((120, 160), bool)
    speck[58:62, 78:82] = True
    image[speck] += 128
    Image.fromarray(image).save("photos/<b>.png")
    segment("--regions", 1)
    tab = open_tab()
    tab.parts(2)
    tab.keys(*"+++a")
    expect(tab["part-count"]).to_have_text("2 parts")
    tab.keys("c")
    assert np.array_equal(tab.saved() == 2, speck)
    tab.keys("e", "c")
    assert (tab.saved() == 0).sum() == 1
    tab.keys("Escape", "b")
    tab.page.keyboard.down("c")
    tab.keys(*"l" * 8)
    tab.page.keyboard.up("c")
    rows, columns = np.nonzero(tab.saved() == 3)
    assert (len(set(rows)), len(columns) > 3) == (1, True)


def test_no_tool_reaches_past_the_mask(open_tab):
    Image.fromarray(np.uint8(QUARTERS != 2) * 255).save("mask.png")
    segment("--regions", 3, "--mask", "mask.png", photos="photos/<b>.png")
    tab = open_tab()
    tab.drag("b", ONE, TWO)
    assert tab.saved()[30, 78:82].tolist() == [4, 4, 0, 0]
    tab.keys("a")
    tab["adopt"].click()
    expect(tab["item-count"]).to_have_text("64 items")
    assert np.array_equal(tab.saved() > 0, QUARTERS != 2)


def test_photos_are_found_sorted_and_passed_from_their_thumbnails(open_tab):
    tab = open_tab()
    titles = tab.page.locator("#photos li:visible a span")
    expect(titles).to_have_text(["<b>.png", "c9.png", "c10.png"])
    expect(tab.page.locator("#photos img").first).to_have_js_property("naturalWidth", 160)
    tab.page.get_by_label("c9.png is checked").click()
    tab.saved()
    tab.page.reload()
    expect(titles).to_have_text(["<b>.png", "c10.png", "c9.png"])
    tab["order"].select_option("name")
    expect(titles).to_have_text(["<b>.png", "c9.png", "c10.png"])
    tab["unchecked"].check()
    tab["search"].fill("C")
    expect(titles).to_have_text(["c10.png"])
    tab["next"].click()
    tab.shows("c10.png")
    tab.page.go_back()
    tab.shows("<b>.png")


def test_600_items_leave_the_tools_in_view_and_neighbours_unlike(open_tab):
    shutil.rmtree(OUT)
    command("superpixels", "photos/<b>.png", "-n", 600, "-o", OUT)
    tab = open_tab()
    labels = tab.saved()
    tab.drag("v", (110, 150))
    row = tab[f"item-{labels[110, 150]}"]
    expect(row).to_be_in_viewport(ratio=0.9)
    expect(row).to_contain_text(f"{(labels == labels[110, 150]).sum()} px")
    tab.name((110, 150), "the first name takes room from the list")
    expect(row).to_be_in_viewport(ratio=0.9)
    expect(tab["tool-select"]).to_be_in_viewport()
    colors = np.array(
        tab.page.evaluate("import('/static/store.js').then(({ store }) => store.colors.slice(1))")
    )
    for each in (labels, labels.T):
        border = each[1:] != each[:-1]
        assert (colors[each[1:][border] - 1] != colors[each[:-1][border] - 1]).any(axis=1).all()


def test_a_phone_shows_the_photo_at_full_width_and_edits_by_touch(open_tab):
    tab = open_tab(viewport={"width": 390, "height": 800}, has_touch=True, is_mobile=True)
    box = tab["stage"].bounding_box()
    assert (box["width"], box["height"]) == pytest.approx((390, 390 * 120 / 160), abs=1)
    tab["tool-remove"].tap()
    tab.page.touchscreen.tap(*tab.place(TWO))
    assert tab.quarters() == [1, 0, 3, 4]
    touch, (x, y) = tab.page.context.new_cdp_session(tab.page), tab.place((60, 80))
    for kind, apart in (("touchStart", 40), ("touchMove", 80), ("touchEnd", 0)):
        points = [{"x": x + side * apart, "y": y} for side in (-1, 1) if apart]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    expect(tab["fit"]).to_have_text(re.compile("48[78]%"))
    assert tab.quarters() == [1, 0, 3, 4]
