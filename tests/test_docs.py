"""The manual's examples run. One that needs a library that is not installed is passed over."""

import importlib.util
import re
import runpy
from pathlib import Path

import pytest
from PIL import Image

ROOT = Path(__file__).parents[1]
PAGES = [
    page
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"))
    if "```python" in page.read_text()
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, photo):
    monkeypatch.chdir(tmp_path)
    if "wavecut.foods(" in page.read_text():
        pytest.importorskip("transformers")
    Image.fromarray(photo).save("meal.jpg")
    names = {}
    for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        if all(
            map(importlib.util.find_spec, re.findall(r"^(?:from|import) (\w+)", code, re.MULTILINE))
        ):
            exec(code, names)
    assert "wavecut" in names


def test_the_sample_script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(ROOT / "examples/coffee.py")
    assert len(list(tmp_path.glob("out/*.png"))) == 2
