"""What the examples share, both in the manual and in docstrings."""

import importlib.util
import os
import re

import pytest

_IMPORT = re.compile(r"^(?:from|import) (\w+)", re.MULTILINE)
_USES_DINOV2 = re.compile(r'\b(foods|train)\(|"deep"')


@pytest.fixture
def require_libraries():
    """Skip an example whose libraries are not installed; in CI, which installs them all, fail."""

    def require(code):
        needed = _IMPORT.findall(code) + ["transformers"] * bool(_USES_DINOV2.search(code))
        if missing := [name for name in needed if not importlib.util.find_spec(name)]:
            stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
            stop(f"the example needs {', '.join(missing)}")

    return require


@pytest.fixture(autouse=True)
def _doctest_in_a_temporary_folder(request):
    if isinstance(request.node, pytest.DoctestItem):
        code = "".join(example.source for example in request.node.dtest.examples)
        request.getfixturevalue("require_libraries")(code)
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
