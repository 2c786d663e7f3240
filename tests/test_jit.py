"""A cached kernel is compiled again when, and only when, something that it is built from changes."""

import subprocess
import sys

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


def test_a_kernel_follows_its_callees_and_constants_in_other_files(tmp_path):
    (tmp_path / "tiny").mkdir()
    for name, source in SOURCES.items():
        (tmp_path / f"tiny/{name}.py").write_text(source)

    def edit(name, old, new):
        (tmp_path / f"tiny/{name}.py").write_text(SOURCES[name].replace(old, new))

    def run():
        # Without -B, Python's own cache would miss an edit of the same length in the same second.
        output = subprocess.check_output([sys.executable, "-B", "-c", SCRIPT], cwd=tmp_path)
        value, hits = map(int, output.split())
        return value, "loaded" if hits else "compiled"

    assert run() == (22, "compiled")
    edit("unrelated", "1", "2")
    assert run() == (22, "loaded")
    edit("callee", "x + OFFSET", "x - OFFSET")
    assert run() == (18, "compiled")
    edit("constants", "1", "3")
    assert run() == (14, "compiled")
    assert run() == (14, "loaded")
