"""Running methods over a data set, each at its own scales."""

import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

import numpy as np

import wavecut
from wavecut.app.batch.outputs import preview
from wavecut.app.batch.pairing import Ignored, Pairs, Source
from wavecut.app.batch.photos import Photo, find_photos, is_output
from wavecut.app.scores import (
    THRESHOLDS,
    Saved,
    Scored,
    Scores,
    Segmentations,
    find_ground_truth,
    means,
    output_of,
    saved_results,
    score,
    shape_of,
)
from wavecut.io.matlab import holds_ucm

Kind = Literal["superpixels", "regions"]
Output = TypeVar("Output")
_FELZENSZWALB_SCALES = (50, 100, 200, 300, 500, 750, 1000, 1500, 2500)
_HIERARCHIES = ("learned", "deep", "ward", "color", "sncut")
_EXAMPLES = 3
_EXAMPLE_SIZE = 700


class Method(NamedTuple):
    name: str
    kind: Kind
    scales: Sequence[float | str]
    #: The result, and the milliseconds that each scale took; none for saved results.
    run: Callable[[Photo, np.ndarray], tuple[Segmentations, list[float]]]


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


def built_in(name: str, counts: Sequence[int]) -> Method:
    """A method by its name. All run on one thread."""
    methods = _superpixel_methods()
    if name in methods:
        return Method(name, "superpixels", counts, partial(_at_each_scale, methods[name], counts))
    if name == "felzenszwalb":
        scales = _FELZENSZWALB_SCALES
        return Method(name, "regions", scales, partial(_at_each_scale, _felzenszwalb, scales))
    if name in _HIERARCHIES:
        return Method(name, "regions", THRESHOLDS.tolist(), partial(_hierarchy, name))
    choices = ", ".join([*methods, *_HIERARCHIES, "felzenszwalb"])
    raise ValueError(f"there is no method {name!r}: choose from {choices}")


def _timed(call: Callable[..., Output], *arguments: object) -> tuple[Output, float]:
    start = time.perf_counter()
    return call(*arguments), 1000 * (time.perf_counter() - start)


def _at_each_scale(
    method: Callable[..., np.ndarray], scales: Sequence[int], _: Photo, image: np.ndarray
) -> tuple[Segmentations, list[float]]:
    results, times = zip(*(_timed(method, image, scale) for scale in scales), strict=True)
    return list(results), list(times)


def _hierarchy(method: str, _: Photo, image: np.ndarray) -> tuple[Segmentations, list[float]]:
    tree, milliseconds = _timed(partial(wavecut.hierarchy, threads=1), image, method)
    return tree, [milliseconds] * len(THRESHOLDS)


def from_folder(entry: str, kind: Kind, photos: Sequence[Photo]) -> Method:
    """Saved results, as `NAME=FOLDER`: a file for each photo, or a subfolder for each scale."""
    name, _, where = entry.partition("=")
    folder = Path(where or name)
    name = name if where else folder.name

    def paired(where: Path) -> dict[Photo, Saved]:
        if not (root := output_of(where)):
            pairs = Pairs(photos, where)
            return {photo: Saved(pairs[photo].path) for photo in photos}
        results = {each.title: saved for each, saved in saved_results(root).items()}
        pairs = Pairs(photos, root, [(title, Source(root, title)) for title in results])
        return {photo: results[str(pairs[photo].image)] for photo in photos}

    try:
        scales = {folder.name: paired(folder)}
    except ValueError:
        subfolders = [
            path for path in sorted(folder.iterdir()) if path.is_dir() and path.name[0] != "."
        ]
        if len(subfolders) < 2 or is_output(folder):
            raise
        scales = {path.name: paired(path) for path in subfolders}

    def run(photo: Photo, _: np.ndarray) -> tuple[Segmentations, list[float]]:
        results = [saved[photo].read() for saved in scales.values()]
        if len(results) == 1:
            return results[0], []
        if any(isinstance(result, wavecut.Hierarchy) for result in results):
            raise ValueError(f"{folder} has several folders of ucm2 files: give each its own name")
        return [labels for result in results if isinstance(result, list) for labels in result], []

    first = next(iter(scales.values()))[photos[0]].path
    if first and holds_ucm(first):
        return Method(name, "regions", THRESHOLDS.tolist(), run)
    held = len(run(photos[0], np.empty(0))[0])  # type: ignore[arg-type]
    return Method(name, kind, list(scales) if held == len(scales) else range(1, held + 1), run)


class Trial(NamedTuple):
    """One method over the whole set."""

    method: Method
    images: list[Scored]
    examples: list[tuple[str, np.ndarray]]

    @property
    def is_timed(self) -> bool:
        """Whether it was run here, and not read from a folder."""
        return "ms" in self.images[0].scales[0]

    def rows(self) -> list[Scores]:
        """The mean scores at each scale, and the median time."""
        rows = means(self.images)
        for index, row in enumerate(rows):
            if "ms" in row:
                row["ms"] = statistics.median(image.scales[index]["ms"] for image in self.images)
        return rows


def find_data_set(root: Path, split: str | None, limit: int | None) -> dict[Photo, Source]:
    """Each photo and its ground truth, in BSDS500 as published or in `images/` beside `masks/`."""
    for data in (root, root / "data", root / "BSDS500/data", root / "BSR/BSDS500/data"):
        ground_truth = data / ("groundTruth" if (data / "groundTruth").is_dir() else "masks")
        if ground_truth.is_dir() and (data / "images").is_dir():
            break
    else:
        raise ValueError(f"{root} must hold images/ beside either groundTruth/ (BSDS500) or masks/")
    if split is None and ground_truth.name == "groundTruth":
        split = next((name for name in ("test", "val") if (data / "images" / name).is_dir()), None)
    photos = find_photos([data / "images" / (split or "")])
    found = find_ground_truth(photos, ground_truth / (split or ""))
    return {photo: find() for photo, find in list(found.items())[:limit]}


def run_trials(
    data_set: dict[Photo, Source],
    methods: Sequence[Method],
    boundaries: bool,
    ignore: Ignored,
    advance: Callable[[], None],
) -> list[Trial]:
    """Methods take turns on each photo, so that drift in the machine's speed falls on all alike."""
    trials = [Trial(method, [], []) for method in methods]
    for index, (photo, source) in enumerate(data_set.items()):
        image = wavecut.read_image(photo.path)
        ground_truth = source.read(image.shape[:2], ignore)
        for trial in trials:
            try:
                if index == 0:
                    trial.method.run(photo, image)  # The first call loads or compiles code.
                _add_photo(trial, photo, image, ground_truth, boundaries)
            except ValueError as error:
                raise ValueError(f"{trial.method.name} on {photo.path}: {error}") from error
        advance()
    return trials


def _add_photo(
    trial: Trial, photo: Photo, image: np.ndarray, ground_truth: np.ndarray, boundaries: bool
) -> None:
    method, images, examples = trial
    result, times = method.run(photo, image)
    if shape_of(result) != image.shape[:2]:
        raise ValueError(f"its labels have shape {shape_of(result)}, not {image.shape[:2]}")
    scored = score(photo.title, result, ground_truth, boundaries and method.kind == "regions")
    if len(scored.scales) != len(method.scales):
        raise ValueError(f"it has {len(scored.scales)} scales, not {len(method.scales)}")
    for scores, milliseconds in zip(scored.scales, times, strict=False):
        scores["ms"] = milliseconds
    if not isinstance(result, wavecut.Hierarchy):
        for scores, labels in zip(scored.scales, result, strict=True):
            scores["explained"] = wavecut.metrics.explained_variation(labels, image)
    images.append(scored)
    if len(examples) < _EXAMPLES:
        examples.append((photo.title, preview(image, _middle(result), _EXAMPLE_SIZE)))


def _middle(result: Segmentations) -> np.ndarray:
    if isinstance(result, wavecut.Hierarchy):
        return result.cut(threshold=float(np.median(THRESHOLDS)))
    return result[len(result) // 2]
