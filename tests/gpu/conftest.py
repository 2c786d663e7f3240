import pytest
import stand_ins


def pytest_addoption(parser):
    parser.addoption("--stand-in", choices=stand_ins.KINDS, help="run without a GPU")


def pytest_configure(config):
    if kind := config.getoption("--stand-in"):
        stand_ins.KINDS[kind]()


def pytest_collection_modifyitems(config, items):
    """Each module says where it can run; None is a real GPU."""
    kind = config.getoption("--stand-in")
    items[:] = [item for item in items if kind in getattr(item.module, "RUNS_ON", [kind])]


@pytest.fixture
def small_pyramids(monkeypatch):
    """So that an image small enough for the simulator has several levels, and several blocks."""
    monkeypatch.setattr("wavecut.superpixel.driver.FEWEST_PIXELS", 40)
    monkeypatch.setattr("wavecut.superpixel.cuda.threads.PIXELS_PER_BLOCK", 4)
