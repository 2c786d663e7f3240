"""What a type checker infers for a user's calls. mypy checks this file; it is never run."""

from typing import assert_type

import dask.array as da
import numpy as np
from numpy.typing import NDArray
from PIL import Image

import wavecut

Labels = NDArray[np.int32]


def in_memory(array: NDArray[np.uint8], picture: Image.Image) -> None:
    assert_type(wavecut.superpixels(array, 100, compactness=5), Labels)
    assert_type(wavecut.superpixels([[0, 1], [2, 3]]), Labels)
    assert_type(wavecut.superpixels(picture), Labels)
    assert_type(wavecut.superpixels(wavecut.read_image("photo.jpg")), Labels)
    assert_type(wavecut.fms(array), Labels)
    assert_type(wavecut.slic(array), Labels)
    assert_type(wavecut.segment(array), Labels)
    assert_type(wavecut.hierarchy(array).cut(5), Labels)


def lazy(array: da.Array) -> None:
    assert_type(wavecut.segment(array, size=400), da.Array)
    assert_type(wavecut.segment(array, "color"), Labels)
    assert_type(wavecut.segment(wavecut.open_image("scene.tif"), "ward"), wavecut.TiledLabels)
    assert_type(wavecut.superpixels(array, size=400), da.Array)
    assert_type(wavecut.superpixels(wavecut.open_image("scene.tif"), size=400), wavecut.TiledLabels)
