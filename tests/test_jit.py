"""A cached kernel is compiled again when, and only when, its sources change or its code cannot run."""

import os
import shutil
import subprocess
import sys

import pytest

from wavecut.core.cache import cpus

SOURCES = {
    "__init__": "",
    "constants": "OFFSET = 1\n",
    "callee": """
from tiny.constants import OFFSET
from wavecut.core.jit import formula

@formula
def shifted(x):
    return x + OFFSET
""",
    "caller": """
from tiny.callee import shifted
from wavecut.core.jit import kernel

@kernel
def doubled(x):
    return 2 * shifted(x)
""",
    "unrelated": "VALUE = 1\n",
}
SCRIPT = "from tiny.caller import doubled; print(doubled(10), len(doubled.stats.cache_hits))"


@pytest.fixture(autouse=True)
def _package(tmp_path, monkeypatch):
    (tmp_path / "tiny").mkdir()
    for name, source in SOURCES.items():
        (tmp_path / f"tiny/{name}.py").write_text(source)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))


def run(*launcher, **environment):
    # Without -B, Python's own cache would miss an edit of the same length in the same second.
    command = *launcher, sys.executable, "-B", "-c", SCRIPT
    value, hits = map(int, subprocess.check_output(command, env=os.environ | environment).split())
    return value, "loaded" if hits else "compiled"


def test_a_kernel_follows_its_callees_and_constants_in_other_files(tmp_path):
    def edit(name, old, new):
        (tmp_path / f"tiny/{name}.py").write_text(SOURCES[name].replace(old, new))

    assert run() == (22, "compiled")
    edit("unrelated", "1", "2")
    assert run() == (22, "loaded")
    edit("callee", "x + OFFSET", "x - OFFSET")
    assert run() == (18, "compiled")
    edit("constants", "1", "3")
    assert run() == (14, "compiled")
    assert run() == (14, "loaded")


def test_code_for_a_plainer_cpu_is_used_and_no_other():
    name, features = cpus()[0]
    assert run(NUMBA_CPU_NAME=name, NUMBA_CPU_FEATURES=features) == (22, "compiled")
    assert run(NUMBA_CPU_NAME="generic") == (22, "compiled")
    shutil.rmtree("tiny/__pycache__")
    assert run(NUMBA_CPU_NAME=cpus()[1].name, NUMBA_CPU_FEATURES="") == (22, "compiled")
    assert run() == (22, "loaded")
    if cpus()[1].name == "x86-64-v3":
        assert run(NUMBA_ENABLE_AVX="0") == (22, "compiled")


@pytest.mark.skipif(not shutil.which("setpriv"), reason="needs setpriv")
def test_a_read_only_copy_with_other_time_stamps_keeps_its_kernels(tmp_path, monkeypatch):
    assert run() == (22, "compiled")
    shutil.copytree("tiny", "image/tiny", copy_function=shutil.copyfile)
    subprocess.check_call(["chmod", "-R", "a-w", "image"])
    monkeypatch.chdir("image")
    # Root writes anywhere unless it gives that right up.
    humbly = ["setpriv", "--bounding-set=-dac_override"] * (os.getuid() == 0)
    assert run(*humbly) == (22, "loaded")
    assert not (tmp_path / "home").exists()
    assert [run(*humbly, NUMBA_BOUNDSCHECK="1")[1] for _ in range(2)] == ["compiled", "loaded"]
    assert list(tmp_path.glob("home/numba/tiny/*.nbi"))
    assert [run(*humbly, NUMBA_CACHE_DIR="tiny")[1] for _ in range(2)] == ["compiled"] * 2
