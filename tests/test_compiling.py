"""After `wavecut compile`, nothing compiles.

The calls run in a fresh process, where only they have given the kernels their signatures. They load
what the other tests compile, and so add little to the suite's time.
"""

import contextlib
import importlib
import importlib.util
import itertools
import os
import pkgutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
import scipy.io
import tifffile
from helpers import command
from numba.core.dispatcher import Dispatcher
from PIL import Image
from skimage import data as samples

import wavecut
from wavecut import metrics
from wavecut.app.compiling import call_everything
from wavecut.core.cache import Cache, cpus
from wavecut.measure.groups import GROUPS

TYPES = "bool", "u1", "i1", "u2", ">u2", "i2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"
PHOTO = samples.coffee()[::3, ::3]


def has(*libraries):
    return all(map(importlib.util.find_spec, libraries))


def compiled_functions():
    """Those of every module that a CPU uses, if its extra is installed."""
    left_out = ("cuda", "__main__", *["torch"] * (not has("torch_geometric")))
    for module in pkgutil.walk_packages(wavecut.__path__, "wavecut."):
        if not set(module.name.split(".")) & set(left_out):
            with contextlib.suppress(ImportError):
                values = vars(importlib.import_module(module.name)).values()
                yield from (each for each in values if isinstance(each, Dispatcher))


def is_kernel(function):
    return isinstance(function._cache, Cache)


def unreached(functions):
    """A kernel that only others call is loaded as a part of them."""
    reached = [function for function in functions if function.signatures]
    for function in reached:
        scope, names = function.py_func.__globals__, function.py_func.__code__.co_names
        reached += {scope[name] for name in names if isinstance(scope.get(name), Dispatcher)} - {
            *reached
        }
    return [each for each in functions if is_kernel(each) and each not in reached]


def layouts(array):
    frozen = array.copy()
    frozen.flags.writeable = False
    return array.copy(), frozen, np.asfortranarray(array), array[::-1]


def variants(array):
    """In every type and every layout."""
    for dtype in TYPES:
        yield from layouts(array % 2 == 1 if dtype == "bool" else array.astype(dtype))


def images():
    """With the keywords that say what each is."""
    rng, small = np.random.default_rng(0), PHOTO[:40, :50] // 2
    yield from ((image, {}) for image in variants(small))
    for bands, dtype in itertools.product((1, 2, 3, 4, 6, 8), ("u1", "u2", "f4", "f8")):
        for shape in ((40, 50), (9, 12, 14)):
            image = rng.integers(200, size=(*shape, bands)).astype(dtype)
            holes = np.ma.MaskedArray(image, rng.random(image.shape) < 0.1)
            yield from ((each, {"channel_axis": -1}) for each in (*layouts(image)[:2], holes))
    for image in (PHOTO, samples.camera(), small[:1], small[:2, :2], small * 0, small**3.0):
        yield from ((each, {"channel_axis": -1}) for each in layouts(np.atleast_3d(image))[:2])


def settings(shape):
    mask = np.indices(shape).sum(axis=0) % 23 > 0
    yield from ({}, {"mask": mask}, {"color": False, "value_range": (0, 99)})
    yield {"spacing": [2, 1, 1][: len(shape)]}


def use_methods():
    for number, (image, axes) in enumerate(images()):
        shape, is_photo = image.shape[:-1], image.ndim == 3 and image.shape[-1] in (1, 3)
        calls = [
            (wavecut.superpixels, {}),
            (wavecut.superpixels, {"size": 2, "compactness": 1000}),
            (wavecut.superpixels, {"size": 900, "threads": 1}),
            (wavecut.superpixels, {"edges": np.ones(shape, "f4")}),
            (wavecut.slic, {"compactness": 1}),
            (wavecut.fms, {"color_weight": 2, "return_times": True, "centers": "fixed"}),
            (wavecut.fms, {"seeding": "grid", "refine": False}),
            (wavecut.fms, {"velocity": "ergc"}),
            (wavecut.fms, {"texture": np.ones((*shape, 2)), "texture_weight": 1}),
            (wavecut.segment, {"method": "ward", "min_size": 2}),
            (wavecut.segment, {"method": "color", "threshold": 1}),
            (wavecut.segment, {"method": "color", "labels": np.indices(shape)[-1] // 3 + 1}),
        ]
        if len(shape) == 2:
            calls += [(wavecut.superpixels, {"texture": each}) for each in (1, "auto")]
        if is_photo:
            calls += [(wavecut.superpixels, {"edges": True}), (wavecut.segment, {})]
            calls += [(wavecut.segment, {"method": wavecut.SNcut(sigma=2)})]
            calls += [
                (wavecut.fms, {"texture": each, "texture_weight": 1})
                for each in ("gabor", "textons")
            ]
        # Each call meets each setting on some of the images.
        for turn, (call, keywords) in enumerate(calls, number):
            setting = [*settings(shape)][turn // 3 % 4]
            with contextlib.suppress(ValueError) if setting else contextlib.nullcontext():
                call(image, **keywords, **axes, **setting)
        if len(shape) == 2:
            for batch in layouts(np.stack([image, image])):
                wavecut.superpixels(batch, batch=True, **axes)
    for seeds in variants(np.array([[0, 1], [31, 20]])):
        if seeds.dtype != bool:
            wavecut.superpixels(PHOTO, seeds=seeds), wavecut.fms(PHOTO[:40], seeds=seeds)
    for each in variants(np.ones(PHOTO.shape[:2])):
        wavecut.superpixels(PHOTO, mask=each, edges=each)
    for shape in itertools.chain(*(itertools.product((1, 2, 32), repeat=n) for n in (2, 3))):
        for call in (wavecut.superpixels, wavecut.slic, wavecut.fms, wavecut.segment):
            call(np.resize(PHOTO, (*shape, 3)), channel_axis=-1)
    noise = np.random.default_rng(1).random((40, 40, 40))
    for velocity in ("fms", "ergc"):
        wavecut.fms(noise, velocity=velocity, channel_axis=None)
        wavecut.fms(noise.reshape(200, -1), velocity=velocity)
    large = np.tile(PHOTO, (8, 8, 1))
    for count in (10, 30_000):
        wavecut.superpixels(large, count, threads=2), wavecut.slic(large, count, threads=2)
    for image in (large, large[:1000, :1600].reshape(100, 100, -1, 3)):
        wavecut.superpixels(image, 20_000), wavecut.segment(image, "ward")
        wavecut.superpixels(image, 20_000, mask=image[..., 0] > 30)
    wavecut.segment(large), wavecut.segment(PHOTO, "color", n_segments=2000)


def use_labels():
    for image, axes in images():
        labels = wavecut.superpixels(image, **axes)
        graph = wavecut.region_graph(image, labels, **axes)
        graph.table(GROUPS), graph.pool(image), graph.pool(image[::2, ::3])
        (
            graph.paint(graph.node_features),
            graph.paint(graph.boxes),
            graph.to_scipy(graph.edge_features[::2, 0]),
        )
        metrics.explained_variation(labels, image, **axes), wavecut.overlay(image, labels, **axes)
    for image in (PHOTO[:40, :50], PHOTO[:40, :50].reshape(10, 10, 20, 3)):
        tree = wavecut.hierarchy(image, "color")
        tree.saliency(), tree.assignment(size=50, min_size=9), tree.cut(threshold=0)
        for labels in variants(tree.cut(9)):
            graph = wavecut.region_graph(image, labels, spacing=[2] * labels.ndim)
            graph.table(), graph.vote(labels), graph.paint(np.ones(len(graph.means), labels.dtype))
            wavecut.overlay(image, labels), metrics.compactness(labels)
            for truth in (labels, np.ma.MaskedArray(labels, tree.labels == 1), [labels, labels]):
                metrics.superpixel_scores(labels, truth), metrics.region_scores(labels, truth)
                metrics.sweep(tree, truth, [0, 1])
            metrics.object_scores(labels, labels), metrics.food_scores(labels, labels)
            if labels.ndim == 2:
                metrics.boundary_counts(labels, labels)
                wavecut.polygons(labels), wavecut.polygons(labels, simplify=2)


def use_commands():
    Path("photos").mkdir()
    Image.fromarray(PHOTO).save("photos/a.jpg")
    Image.fromarray(PHOTO).convert("P").save("photos/b.png", transparency=0)
    options = "--coco", "--columns", ",".join(GROUPS), "--polygons=a.geojson", "--simplify=1"
    command("segment", "photos", "--graph", *options, "-o", "out")
    command("evaluate", "out", "out/labels", "--boundaries")
    command("foods", "photos", "--crops", "-o", "foods")
    command(
        "foods", "photos", "--model", Path(__file__).parent / "stored/0.1.0/model.npz", "-o", "old"
    )
    command("segment", "photos", "--method=deep", "-o", "deep")
    wavecut.foods(PHOTO, mask=PHOTO[..., 0] > 50)
    ucm = np.ones((9, 9))
    ucm[1::2, 1::2] = 0
    scipy.io.savemat("ucm.mat", {"ucm2": ucm})
    wavecut.read_hierarchy("ucm.mat").cut(2)


def use_tiles():
    from wavecut.superpixel.tiled import plan

    plan.SIDE = 128
    for dtype, bands in (("u1", 3), ("u2", 1), ("f4", 5), ("f8", 3)):
        values = np.tile(PHOTO, (3, 2, 2))[..., :bands].astype(dtype)
        values[:50, :70] = 0
        nodata = [(42113, "s", 0, "0", True)] * (dtype != "u1")
        tifffile.imwrite(
            "a.tif",
            values.squeeze(),
            tile=(64, 64),
            planarconfig="contig" if bands > 1 else None,
            photometric="minisblack",
            extratags=nodata,
        )
        image = wavecut.open_image("a.tif")
        for labels in (
            wavecut.superpixels(image, 9),
            wavecut.superpixels(image, size=30),
            wavecut.segment(image, n_regions=30),
            wavecut.segment(image, min_size=99),
        ):
            wavecut.write_labels("labels.tif", labels)
            wavecut.region_graph(image, labels).table(["shape", "intensity", "texture", "context"])
            wavecut.write_polygons("tiled.geojson", labels, simplify=1)
        if has("dask"):
            import dask.array as da

            lazy = da.from_array(values, chunks=100)
            wavecut.superpixels(lazy, 50, channel_axis=-1).compute()
            wavecut.segment(lazy, channel_axis=-1).compute()


def use_torch():
    if has("torch_geometric"):
        import torch

        from wavecut.torch import ToSuperpixels

        for dtype, options in itertools.product(("u1", "f2", "f4", "f8"), ({}, {"size": 9})):
            tensor = torch.from_numpy(PHOTO.astype(dtype)).permute(2, 0, 1)
            ToSuperpixels(add_seg=True, **options)(tensor), ToSuperpixels(**options)(tensor[:1])


def missed():
    call_everything()
    functions = set(compiled_functions())
    yield from (f"{function.__module__}: {function}" for function in unreached(functions))
    known = {function: set(function.signatures) for function in functions if is_kernel(function)}
    for use in (use_methods, use_labels, use_commands, use_tiles, use_torch):
        use()
        for function, signatures in known.items():
            for new in set(function.signatures) - signatures:
                yield f"{use.__name__} compiled {function.__module__}.{function.__name__}{new}"
                signatures.add(new)


def test_no_kernel_or_signature_is_missed(tmp_path):
    search_path = os.pathsep.join(os.path.abspath(each) for each in sys.path)  # noqa: PTH100
    environment = os.environ | {"PYTHONPATH": search_path}
    printed = subprocess.check_output([sys.executable, __file__], cwd=tmp_path, env=environment)
    assert printed.decode().splitlines() == []


@pytest.mark.parametrize("status", [0, 3])
def test_each_cpu_gets_a_process(tmp_path, monkeypatch, status):
    started, start = [], subprocess.Popen

    def stand_in(arguments, env):
        started.append((arguments[-1], env["NUMBA_CPU_NAME"], env["NUMBA_CPU_FEATURES"]))
        return start([sys.executable, "-c", f"exit({status})"])

    monkeypatch.setattr(subprocess, "Popen", stand_in)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    output = command("compile", status=status and 2)
    assert ("failed with status 3" if status else f"are in {tmp_path}") in output
    assert started == [("wavecut.app.compiling", *cpu) for cpu in cpus()[:2]]


def test_a_folder_that_cannot_be_written_is_an_error(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "file"))
    assert "name another folder in NUMBA_CACHE_DIR" in command("compile", status=2)


if __name__ == "__main__":
    for line in missed():
        print(line, flush=True)
