"""The manual's examples run, and what it points to exists."""

import re
import runpy
import shutil
from pathlib import Path

import pytest
import recipes
from helpers import command
from PIL import Image

import wavecut

ROOT = Path(__file__).parents[1]
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = [page for page in MANUAL if "```python" in page.read_text()]
RECIPES = {
    "torch.md": recipes.network,
    "landcover.md": recipes.landcover,
    "micrographs.md": recipes.micrographs,
}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, photo, require_libraries):
    """A page's examples share their names, so they run in order."""
    monkeypatch.chdir(tmp_path)
    Image.fromarray(photo).save("meal.jpg")
    examples, names = re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL), {}
    require_libraries(examples[0])
    check = RECIPES[page.name]() if page.name in RECIPES else None
    for code in examples:
        require_libraries(code)
        exec(code, names)
    assert "wavecut" in names
    if check:
        check(names)


@pytest.mark.parametrize(
    ("ci", "outcome"), [("true", pytest.fail.Exception), ("", pytest.skip.Exception)]
)
def test_a_missing_library_fails_in_ci_and_skips_elsewhere(
    ci, outcome, monkeypatch, require_libraries
):
    monkeypatch.setenv("CI", ci)
    with pytest.raises((pytest.fail.Exception, pytest.skip.Exception), match="absent") as raised:
        require_libraries("import numpy\nfrom absent.module import name")
    assert raised.type is outcome


def test_the_source_paths_in_the_papers_page_exist():
    paths = re.findall(r"`(\w+/[\w/.]*)`", (ROOT / "docs/papers.md").read_text())
    assert len(paths) > 10
    assert [path for path in paths if not (ROOT / "src/wavecut" / path).exists()] == []


def test_the_sample_script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(ROOT / "examples/samples.py", run_name="__main__")
    with Image.open("out/samples.jpg") as made, Image.open(ROOT / "docs/samples.jpg") as shown:
        assert made.size == shown.size


def test_the_interface_page_is_whole_and_current():
    page = runpy.run_path(ROOT / "docs/make.py")["interface"]()
    assert page == (ROOT / "docs/interface.md").read_text(), "run docs/make.py"
    for name in {*wavecut.__all__, *wavecut.metrics.__all__} - {"metrics"}:
        assert re.search(rf"^### (metrics\.)?{name}$", page, re.MULTILINE)


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in MANUAL[1:] if f"(docs/{page.name})" not in readme] == []


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / (target or page.name)
        assert path.exists()
        titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [
            re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles
        ]


def test_the_commands_on_photos_and_rasters_run(tmp_path, monkeypatch, photo):
    """Those with a name in capitals are patterns; the others need a data set, a person or DINOv2."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    Path("photos").mkdir()
    Image.fromarray(photo).save("photos/meal.jpg")
    Image.fromarray(photo).save("scene.tif")
    text = "".join(page.read_text() for page in MANUAL)
    lines = re.findall(r"^wavecut ((?:superpixels|segment) [a-z][^#\n]*)", text, re.MULTILINE)
    assert len(lines) >= 3
    for line in lines:
        assert "1 done" in command(*line.split(), "--overwrite")
