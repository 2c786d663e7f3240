"""What the examples share, both in the manual and in docstrings."""

import importlib.util
import os
import re

import pytest

_IMPORT = re.compile(r"^(?:from|import) (\w+)", re.MULTILINE)
_USES_DINOV2 = re.compile(r'\b(foods|train)\(|"deep"')


def _stop(reason):
    """Skip; in CI, which has everything, fail."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


@pytest.fixture(scope="session")
def dinov2():
    """Its weights, which need a connection the first time."""
    from wavecut.features import dino

    try:
        dino.ON_CPU.session(1)
    except ImportError as error:
        _stop(str(error))


#: Their doctests cannot even be collected without PyTorch.
_NEED_TORCH = ["src/wavecut/torch", "src/wavecut/food/decoder_training.py"]
collect_ignore = [] if importlib.util.find_spec("torch") else _NEED_TORCH


@pytest.fixture
def require_libraries(request):
    """Stop at an example whose libraries or weights are not there."""

    def require(code):
        needed = _IMPORT.findall(code) + ["torch"] * ("train(" in code)
        if missing := [name for name in needed if not importlib.util.find_spec(name)]:
            _stop(f"the example needs {', '.join(missing)}")
        if _USES_DINOV2.search(code):
            request.getfixturevalue("dinov2")

    return require


@pytest.fixture(autouse=True)
def _doctest_in_a_temporary_folder(request):
    if isinstance(request.node, pytest.DoctestItem):
        code = "".join(example.source for example in request.node.dtest.examples)
        request.getfixturevalue("require_libraries")(code)
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
