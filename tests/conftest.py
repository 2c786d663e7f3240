import importlib.util
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from skimage import data as samples

SHARED = Path(__file__).parents[2] / "shared"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def _shared(path):
    if not (SHARED / path).exists():
        pytest.skip("needs the shared data")
    return SHARED / path


def _tool(name):
    spec = importlib.util.spec_from_file_location(name, _shared(f"tools/{name}.py"))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture(scope="session")
def data():
    return _shared("data")


@pytest.fixture(scope="session")
def referee():
    return _tool("referee")


@pytest.fixture(scope="session")
def stripes():
    return _tool("make_stripes").stripes


@pytest.fixture(scope="session")
def bsds(data, referee):
    """BSDS500 val, as pairs of an image and its ground truths."""
    import wavecut

    return [
        (
            wavecut.read_image(path),
            referee.bsds_truths(data / f"bsds500/groundTruth/val/{path.stem}.mat"),
        )
        for path in sorted(data.glob("bsds500/images/val/*.jpg"))
    ]


@pytest.fixture(scope="session")
def photo():
    image = samples.coffee()[::2, ::2].copy()
    image.flags.writeable = False
    return image
