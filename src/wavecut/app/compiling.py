"""Compiling every kernel ahead, by calling the library on small inputs of every kind.

`tests/test_compiling.py` fails if a kernel, or a type of argument, is out of these calls' reach.
"""

import compileall
import contextlib
import importlib.util
import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tifffile

import wavecut
from wavecut import metrics
from wavecut.core.cache import cpus, folders
from wavecut.measure.groups import GROUPS, adds_up

_SIDE = 96
#: Values of the others are converted to one of these.
_VALUE_TYPES = np.uint8, np.uint16, np.float32, np.float64
_LABEL_TYPES = np.uint8, np.uint16, np.int32, np.int64


def compile_ahead() -> tuple[Path, list[str]]:
    """Compile for this CPU and for the next plainer one. Return the folder, and their names.

    Numba compiles for one CPU in a process, so each gets its own.
    """
    package = Path(wavecut.__file__).parent
    folder, targets = _writable(folders(package)), cpus()[:2]
    # Some installers leave this to the first run, which may not be able to write.
    compileall.compile_dir(package, quiet=2)
    with contextlib.ExitStack() as stack:
        processes = []
        for name, features in targets:
            environment = os.environ | {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
            process = subprocess.Popen([sys.executable, "-Pm", __name__], env=environment)
            stack.callback(process.kill)
            processes.append(process)
        for process in processes:
            if status := process.wait():
                raise OSError(f"compiling failed with status {status}")
    return folder, [cpu.name for cpu in targets]


def _writable(candidates: list[Path]) -> Path:
    for folder in candidates:
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    names = " or ".join(map(str, candidates))
    raise OSError(f"cannot write to {names}: name another folder in NUMBA_CACHE_DIR")


def call_everything() -> None:
    """Each public function that has a kernel, in each way that gives it other types."""
    rng = np.random.default_rng(0)
    squares = rng.integers(200, size=(4, 4, 3)).repeat(_SIDE // 4, 0).repeat(_SIDE // 4, 1)
    photo = (squares + rng.integers(50, size=squares.shape)).astype(np.uint8)
    volume = photo.reshape(16, 24, -1, 3)
    for image in (photo, volume):
        _divide(image)
        labels = wavecut.superpixels(image, 20)
        _measure(image, labels)
        _score(image, labels)
    _divide_photo(photo)
    _draw(photo)
    _work_by_tiles(photo)
    _make_graphs(photo)


def _kinds_of(image: np.ndarray) -> Iterator[np.ndarray]:
    holes = image.astype(np.float32)
    holes[:5], holes[-5:, ..., 0] = np.nan, np.nan
    yield from (holes, np.concatenate([image, image[..., :2]], axis=-1))
    yield from map(image.astype, _VALUE_TYPES)


def _divide(image: np.ndarray) -> None:
    seeds = np.array([[6], [12]]).repeat(image.ndim - 1, axis=1)
    for each in _kinds_of(image):
        wavecut.superpixels(each, 4)
        wavecut.superpixels(each, size=4)
        wavecut.superpixels(each, seeds=seeds)
        wavecut.superpixels(each, 20, edges=image[..., 0])
        wavecut.slic(each, 20)
        wavecut.fms(each, 20)
        for method in ("ward", "color"):
            tree = wavecut.hierarchy(each, method)
            tree.cut(size=100, min_size=20), tree.cut(3), tree.saliency()
    # Large enough to be divided in strips, and shared between threads.
    large = np.tile(image, (8, *[1] * (image.ndim - 3), 8, 1))
    for mask in (None, large[..., 0] > 50):
        wavecut.superpixels(large, size=16, mask=mask, threads=2)
    # FMS adds seeds only from 100 up, and only in noise are they sure to cut a region in two.
    noise = np.random.default_rng(0).random(image.shape)
    wavecut.fms(noise, 200), wavecut.fms(noise, 200, velocity="ergc")
    # SLIC's planes of a single row are in Fortran's order.
    wavecut.slic(image.reshape(*[1] * (image.ndim - 2), -1, 3), 20, channel_axis=-1)


def _divide_photo(photo: np.ndarray) -> None:
    for each in _kinds_of(photo):
        wavecut.superpixels(np.stack([each, each]), 20, batch=True)
        wavecut.superpixels(each, 20, texture="auto")
        if each.shape[-1] == 3:
            wavecut.superpixels(each, 20, edges=True)
            wavecut.segment(each, "learned")
            wavecut.segment(each, "sncut")
            for texture in ("textons", "gabor"):
                wavecut.fms(each, 20, texture=texture, texture_weight=1)


def _measure(image: np.ndarray, labels: np.ndarray) -> None:
    for each in _kinds_of(image):
        graph = wavecut.region_graph(each, labels)
        graph.table(GROUPS), graph.vote(labels), graph.paint(graph.means)
        graph.edge_index, graph.node_features, graph.edge_features, graph.boxes  # noqa: B018
        graph.pool(each), graph.pool(each[::2, ::2])
        metrics.explained_variation(labels, each)


def _score(image: np.ndarray, labels: np.ndarray) -> None:
    tree = wavecut.hierarchy(image, "ward", labels=labels)
    for truth in map(tree.cut(4).astype, _LABEL_TYPES):
        wavecut.region_graph(image, truth).paint(np.ones(4, truth.dtype))
        metrics.superpixel_scores(labels, truth), metrics.compactness(truth)
        metrics.superpixel_scores(truth, np.ma.masked_equal(truth, 1))
        metrics.region_scores(labels, truth), metrics.sweep(tree, truth, [0.5])
        metrics.object_scores(labels, truth), metrics.food_scores(labels, truth)
        if labels.ndim == 2:
            metrics.boundary_counts(labels, truth)


def _draw(photo: np.ndarray) -> None:
    tree = wavecut.hierarchy(photo, "ward")
    wavecut.draw_graph(photo, tree)
    wavecut.polygons(tree.labels), wavecut.polygons(tree.labels, simplify=1)


def _work_by_tiles(photo: np.ndarray) -> None:
    with tempfile.TemporaryDirectory() as folder:
        tifffile.imwrite(path := Path(folder, "image.tif"), photo, tile=(32, 32))
        image = wavecut.open_image(path)
        for labels in (
            wavecut.superpixels(image, 20),
            wavecut.segment(image, size=100, min_size=20),
        ):
            wavecut.write_labels(written := Path(folder, "labels.tif"), labels)
            wavecut.read_labels(written), wavecut.polygons(labels, simplify=1)
            wavecut.region_graph(image, labels).table(
                filter(lambda group: adds_up([group]), GROUPS)
            )


def _make_graphs(photo: np.ndarray) -> None:
    if importlib.util.find_spec("torch_geometric"):
        import torch

        from wavecut.torch import ToSuperpixels

        ToSuperpixels()(torch.tensor(photo).permute(2, 0, 1) / 255)


if __name__ == "__main__":
    logging.getLogger("wavecut").setLevel(logging.ERROR)
    call_everything()
