"""The methods that a benchmark runs, each over its own scales."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

import wavecut
from wavecut.batch.pairing import Pairs
from wavecut.batch.photos import MARKER, Photo
from wavecut.comparison.saved import read_result
from wavecut.comparison.scores import THRESHOLDS, Result
from wavecut.files.matlab import holds_ucm

Kind = Literal["superpixels", "regions"]
_FELZENSZWALB_SCALES = (50, 100, 200, 300, 500, 750, 1000, 1500, 2500)


class Contender(NamedTuple):
    name: str
    kind: Kind
    scales: Sequence[Any]
    #: The result, and the milliseconds that each scale took; none for saved results.
    run: Callable[[Photo, np.ndarray], tuple[Result, list[float]]]


def _skimage_slic(image: np.ndarray, count: int) -> np.ndarray:
    from skimage.segmentation import slic

    return slic(np.atleast_3d(np.ma.getdata(image)), count, 20 if image.shape[2:] == (3,) else 0.2)


def _felzenszwalb(image: np.ndarray, scale: int) -> np.ndarray:
    from skimage.segmentation import felzenszwalb

    return felzenszwalb(
        np.ma.getdata(image), scale, min_size=max(image.shape[0] * image.shape[1] // 400, 20)
    )


def _superpixel_methods() -> dict[str, Callable[[np.ndarray, int], np.ndarray]]:
    return {
        "wavecut": partial(wavecut.superpixels, threads=1),
        "wavecut-texture": partial(wavecut.superpixels, texture="auto", threads=1),
        "wavecut-edges": partial(wavecut.superpixels, edges=True, threads=1),
        "fms": wavecut.fms,
        "fms-texture": partial(wavecut.fms, texture_weight=3),
        "fms-stripes": partial(
            wavecut.fms, color_weight=0, texture_weight=3, seeding="grid", refine=False
        ),
        "ergc": partial(wavecut.fms, velocity="ergc", seeding="grid", refine=False),
        "slic": partial(wavecut.slic, threads=1),
        "skimage-slic": _skimage_slic,
    }


_HIERARCHIES = ("learned", "deep", "color", "sncut")


def built_in(name: str, counts: Sequence[int]) -> Contender:
    """A method by its name. All run on one thread."""
    methods = _superpixel_methods()
    if name in methods:
        return Contender(
            name, "superpixels", counts, partial(_at_each_scale, methods[name], counts)
        )
    if name == "felzenszwalb":
        return Contender(
            name,
            "regions",
            _FELZENSZWALB_SCALES,
            partial(_at_each_scale, _felzenszwalb, _FELZENSZWALB_SCALES),
        )
    if name in _HIERARCHIES:
        return Contender(name, "regions", THRESHOLDS.tolist(), partial(_hierarchy, name))
    raise ValueError(
        f"there is no method {name!r}: choose from {', '.join([*methods, *_HIERARCHIES, 'felzenszwalb'])}"
    )


def _timed(call: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return call(*arguments), 1000 * (time.perf_counter() - start)


def _at_each_scale(
    method: Callable[..., np.ndarray], scales: Sequence[int], _: Photo, image: np.ndarray
) -> tuple[Result, list[float]]:
    results, times = zip(*(_timed(method, image, scale) for scale in scales), strict=True)
    return list(results), list(times)


def _hierarchy(method: str, _: Photo, image: np.ndarray) -> tuple[Result, list[float]]:
    tree, milliseconds = _timed(partial(wavecut.hierarchy, threads=1), image, method)
    return tree, [milliseconds] * len(THRESHOLDS)


def from_folder(name: str, kind: Kind, folder: Path, photos: Sequence[Photo]) -> Contender:
    """Saved results: a file for each photo, or else a subfolder of them for each scale."""
    titles = [photo.title for photo in photos]

    def paired(where: Path) -> dict[str, Path]:
        pairs = Pairs(titles, where / "labels" if (where / MARKER).is_dir() else where)
        return {title: pairs[title].path for title in titles}

    try:
        scales = {folder.name: paired(folder)}
    except ValueError:
        subfolders = [
            path for path in sorted(folder.iterdir()) if path.is_dir() and path.name[0] != "."
        ]
        if len(subfolders) < 2 or (folder / MARKER).is_dir():
            raise
        scales = {path.name: paired(path) for path in subfolders}

    def run(photo: Photo, _: np.ndarray) -> tuple[Result, list[float]]:
        results = [read_result(paths[photo.title]) for paths in scales.values()]
        if len(results) == 1:
            return results[0], []
        if any(isinstance(result, wavecut.Hierarchy) for result in results):
            raise ValueError(f"{folder} has several folders of ucm2 files: give each its own name")
        return [labels for result in results if isinstance(result, list) for labels in result], []

    first = next(iter(scales.values()))[titles[0]]
    if holds_ucm(first):
        return Contender(name, "regions", THRESHOLDS.tolist(), run)
    held = len(run(photos[0], np.empty(0))[0])  # type: ignore[arg-type]
    return Contender(name, kind, list(scales) if held == len(scales) else range(1, held + 1), run)
