"""The parsers that are ours give a result or a ValueError for any file, and refuse huge sizes."""

import contextlib
import io
import json
import os
import struct
import subprocess
import sys
import tracemalloc
import zipfile
import zlib

import numpy as np
import pytest
from helpers import patches
from scipy.io import savemat

import wavecut
from wavecut.app.batch import corrections
from wavecut.regions.model import MLP, Model

ROUNDS = int(os.environ.get("WAVECUT_FUZZ_ROUNDS", "300"))
LABELS = np.uint16(patches((6, 8), 4))
WORDS = [0, 1, 2, 5, 8, 14, 15, 255, 2**16, 2**27, 2**31 - 1, 2**32 - 1]
VALUES = [
    None,
    True,
    -1,
    0,
    0.5,
    2**31,
    10**30,
    1e308,
    np.nan,
    "",
    "7",
    "o" * 99,
    [],
    [[]],
    {},
    [1],
]
COCO = {
    "images": [{"id": 1, "file_name": "a.jpg", "height": 6, "width": 8}],
    "categories": [{"id": 1, "name": "fork"}],
    "annotations": [
        {"image_id": 1, "segmentation": [[1, 1, 5, 1, 5, 5]], "category_id": 1},
        {"image_id": 1, "segmentation": {"size": [6, 8], "counts": [2, 3, 43]}, "iscrowd": 1},
        {"image_id": 1, "segmentation": {"size": [6, 8], "counts": "23[1"}},
        {"image_id": 1, "segmentation": [], "bbox": [1, 1, 2, 2]},
    ],
}
LABELME = {
    "imageHeight": 6,
    "imageWidth": 8,
    "shapes": [
        {"label": "a", "points": [[1, 1], [4, 1], [4, 4]], "group_id": 1},
        {"label": "b", "points": [[3, 3], [3, 5]], "shape_type": "circle"},
        {"label": "c", "points": [[0, 0], [2, 2]], "shape_type": "rectangle"},
    ],
}


@contextlib.contextmanager
def little_memory():
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def fuzz(path, read, good, damage):
    path.write_bytes(good)
    read(path)
    rng, refused = np.random.default_rng(0), 0
    for _ in range(ROUNDS):
        path.write_bytes(damage(good, rng))
        try:
            with little_memory():
                read(path)
        except ValueError as error:
            assert path.name in str(error)
            refused += 1
    assert refused > ROUNDS / 20


def damaged_bytes(content, rng):
    content = bytearray(content)
    for place in rng.integers(len(content) // 4, size=rng.integers(1, 4)) * 4:
        if rng.random() < 0.6:
            content[place : place + 4] = struct.pack("<I", rng.choice(WORDS))
        else:
            content[place + rng.integers(4)] = rng.integers(256)
    return bytes(content[: rng.integers(len(content))] if rng.random() < 0.1 else content)


def damaged_json(content, rng):
    node = document = json.loads(content)
    while isinstance(node, dict | list) and node and (node is document or rng.random() < 0.85):
        keys = list(node if isinstance(node, dict) else range(len(node)))
        parent, key = node, keys[rng.integers(len(keys))]
        node = parent[key]
    parent[key] = VALUES[rng.integers(len(VALUES))]
    if rng.random() < 0.1:
        del parent[key]
    return json.dumps(document).encode()


def rezipped(content, change):
    """With true checksums, so that damage reaches the arrays."""
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(file := io.BytesIO(), "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, change(old.read(name)))
    return file.getvalue()


def damaged_archive(content, rng):
    if rng.random() < 0.3:
        return damaged_bytes(content, rng)
    return rezipped(content, lambda each: damaged_bytes(each, rng) if rng.random() < 0.2 else each)


def mat(variables, **options):
    savemat(file := io.BytesIO(), variables, **options)
    return file.getvalue()


def bsds(**options):
    cells = np.array([[{"Segmentation": LABELS, "Name": "one"}] * 2], object)
    return mat({"groundTruth": cells}, **options)


def deflated(content):
    packed = zlib.compress(content[128:])
    return content[:128] + struct.pack("<2I", 15, len(packed)) + packed


def model_file(path):
    mlp = MLP(*(np.ones(shape, np.float32) for shape in ((3, 2), (3, 2), (3, 1))))
    Model(mlp, np.ones((384, 1), np.float32), mlp).save(path)
    return path, wavecut.FoodModel.load


def correction_file(path):
    corrections.save(path.parent, "a", LABELS, {1: "rice"})
    return path.parent / "corrections/a.npz", lambda _: corrections.load(path.parent, "a", (6, 8))


@pytest.mark.parametrize(
    ("good", "read"),
    [
        (bsds(), wavecut.read_labels),
        (bsds(do_compression=True), wavecut.read_labels),
        (mat({"labels": LABELS}, format="4"), wavecut.read_labels),
        (mat({"ucm2": np.eye(5) / 2}), wavecut.read_hierarchy),
    ],
    ids=["cells", "compressed", "level 4", "ucm2"],
)
def test_damaged_mat_files(tmp_path, good, read):
    fuzz(tmp_path / "a.mat", read, good, damaged_bytes)


@pytest.mark.parametrize("document", [COCO, LABELME], ids=["COCO", "labelme"])
def test_damaged_json(tmp_path, document):
    good = json.dumps(document).encode()
    fuzz(tmp_path / "a.json", lambda path: wavecut.read_labels(path, "fork"), good, damaged_json)


@pytest.mark.parametrize("write", [model_file, correction_file])
def test_damaged_archives(tmp_path, write):
    path, read = write(tmp_path / "a.npz")
    fuzz(path, read, path.read_bytes(), damaged_archive)


@pytest.mark.parametrize("write", [model_file, correction_file])
def test_an_archive_that_claims_huge_arrays_is_refused(tmp_path, write):
    path, read = write(tmp_path / "a.npz")
    header = {"descr": "<f4", "fortran_order": False, "shape": (10**5, 10**4)}
    np.lib.format.write_array_header_1_0(huge := io.BytesIO(), header)
    path.write_bytes(rezipped(path.read_bytes(), lambda _: huge.getvalue()))
    with little_memory(), pytest.raises(ValueError, match="too large"):
        read(path)


@pytest.mark.parametrize("pack", [bytes, deflated])
@pytest.mark.parametrize("shape", [(1, 2), (1, 1), (6, 8)], ids=["cell", "struct", "array"])
@pytest.mark.parametrize("side", [10_000, 2**31 - 1])
def test_a_mat_file_that_claims_a_huge_array_is_refused(tmp_path, pack, shape, side):
    claim = bsds().replace(struct.pack("<4I", 5, 8, *shape), struct.pack("<4I", 5, 8, side, side))
    (tmp_path / "a.mat").write_bytes(pack(claim))
    with little_memory(), pytest.raises(ValueError, match=r"limit|does not hold"):
        wavecut.read_labels(tmp_path / "a.mat")


def test_a_mat_file_with_a_wrong_checksum_is_refused(tmp_path):
    content = deflated(bsds())
    (tmp_path / "a.mat").write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    with pytest.raises(ValueError, match="data check"):
        wavecut.read_labels(tmp_path / "a.mat")


def test_a_mat_file_that_would_inflate_hugely_is_refused(tmp_path):
    (tmp_path / "a.mat").write_bytes(deflated(bsds()[:128] + struct.pack("<2I", 14, 2**31)))
    with pytest.raises(ValueError, match="inflates"):
        wavecut.read_labels(tmp_path / "a.mat")


@pytest.mark.parametrize(
    "document",
    [
        COCO | {"images": [COCO["images"][0] | {"height": 10**5, "width": 10**5}]},
        LABELME | {"imageHeight": 10**5, "imageWidth": 10**5},
    ],
)
def test_json_that_claims_a_huge_image_is_refused(tmp_path, document):
    (tmp_path / "a.json").write_text(json.dumps(document))
    with little_memory(), pytest.raises(ValueError, match="limit"):
        wavecut.read_labels(tmp_path / "a.json")


@pytest.mark.skipif(sys.platform != "linux", reason="caps its memory as Linux does")
def test_a_size_within_the_limit_but_over_a_memory_cap_gets_a_message(tmp_path):
    document = LABELME | {"imageHeight": 16_000, "imageWidth": 16_000}
    (tmp_path / "a.json").write_text(json.dumps(document))
    script = """
import resource
from wavecut import read_labels
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**29,) * 2)
try:
    read_labels("a.json")
except ValueError as error:
    print(error)
"""
    assert b"memory" in subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)
