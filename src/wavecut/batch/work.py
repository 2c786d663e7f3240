"""The work on one photo."""

import enum
import hashlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

import wavecut
from wavecut.batch.folder import Entry, OutputFolder
from wavecut.batch.pairing import Pairs, Source
from wavecut.batch.photos import Photo
from wavecut.batch.tables import region_rows
from wavecut.files.atomic import replacing
from wavecut.files.labels import suffix_for

_LONGEST_JPEG = 65_500
_REHEARSALS = 5


class Status(enum.Enum):
    DONE = "done"
    REDONE = "changed and done again"
    KEPT = "already done"
    FAILED = "failed"


class Outcome(NamedTuple):
    photo: Photo
    status: Status
    problem: str = ""


class _Result(NamedTuple):
    image: np.ndarray
    labels: np.ndarray
    extras: dict[str, np.ndarray]  #: by their file's path in the output folder


def process(
    photo: Photo, folder: OutputFolder, companions: dict[str, Pairs], threads: int
) -> Outcome:
    """Bring a photo's results up to date. A fault of the photo is an outcome; of the disk, an error.

    `companions` has the files for keywords that take an array, such as `mask`.
    """
    old = folder.entry(photo.name)
    try:
        sources = {keyword: pairs[photo.title] for keyword, pairs in companions.items()}
        digest = "+".join(map(_digest, [photo.path, *(source.path for source in sources.values())]))
    except (ValueError, OSError) as error:
        return _failure(photo, error)
    if old and old["sha256"] == digest and folder.is_whole(old):
        if old["path"] != str(photo.path):
            folder.record(
                {**old, "path": str(photo.path), "image": photo.title}, folder.rows(photo.name)
            )
        return Outcome(photo, Status.KEPT)
    if old and old["path"] != str(photo.path) and old["sha256"] != digest:
        problem = f"the results named {photo.name} are from another photo, {old['path']}"
        return _failure(photo, ValueError(f"{problem}: choose another output folder, or delete {old['labels']}"))
    if old:
        folder.forget(old)
    try:
        result = _compute(photo, dict(folder.settings), sources, threads)
    except (ValueError, TypeError, OSError, MemoryError) as error:
        return _failure(photo, error)
    try:
        _save(photo, digest, result, folder)
    except MemoryError as error:
        return _failure(photo, error)
    return Outcome(photo, Status.REDONE if old and old["sha256"] != digest else Status.DONE)


def rehearse(photos: list[Photo], settings: dict[str, Any], companions: dict[str, Pairs]) -> None:
    """Raise the last failure unless the settings work on one of the first few photos."""
    for photo in photos[:_REHEARSALS]:
        try:
            sources = {keyword: pairs[photo.title] for keyword, pairs in companions.items()}
            _compute(photo, dict(settings), sources, 1)
            return
        except (ValueError, TypeError, OSError) as error:
            problem = _failure(photo, error).problem
    raise ValueError(f"{problem}; nothing was overwritten")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _failure(photo: Photo, error: Exception) -> Outcome:
    problem = "not enough memory" if isinstance(error, MemoryError) else str(error)
    return Outcome(
        photo, Status.FAILED, problem if str(photo.path) in problem else f"{photo.path}: {problem}"
    )


def _compute(
    photo: Photo, options: dict[str, Any], sources: dict[str, Source], threads: int
) -> _Result:
    image = wavecut.read_image(photo.path, channel_axis=options.pop("channel_axis", "auto"))
    shape, axis = image.shape[: max(image.ndim - 1, 2)], image.ndim - 1
    for keyword, source in sources.items():
        options[keyword] = (
            wavecut.read_image(source.path, channel_axis=-1)
            if keyword in ("texture", "edges")
            else source.read(shape)
        )
    function, extras = options.pop("function"), {}
    if "sncut" in options:
        options["method"] = wavecut.SNcut(**options.pop("sncut"))
    if function != "fms":
        options["threads"] = threads
    if options.pop("graph", False):
        cut = {name: options.pop(name, None) for name in ("n_regions", "threshold")}
        tree = wavecut.hierarchy(image, **options, channel_axis=axis)
        extras[f"graphs/{photo.name}.jpg"] = wavecut.draw_graph(image, tree, channel_axis=axis)
        return _Result(image, tree.cut(**cut), extras)
    labels = getattr(wavecut, function)(image, **options, channel_axis=axis)
    if options.get("return_times"):
        labels, extras[f"times/{photo.name}.npy"] = labels
    return _Result(image, labels, extras)


def _save(photo: Photo, digest: str, result: _Result, folder: OutputFolder) -> None:
    image, labels, extras = result
    graph = wavecut.region_graph(image, labels, channel_axis=image.ndim - 1)
    entry = Entry(
        name=photo.name,
        image=photo.title,
        path=str(photo.path),
        sha256=digest,
        shape=list(labels.shape),
        bands=graph.means.shape[1],
        regions=len(graph.ids),
        labels=f"labels/{photo.name}{suffix_for(labels, photo.path)}",
        others=[f"overlays/{photo.name}.jpg", *extras],
    )
    wavecut.write_labels(folder.root / entry["labels"], labels, like=photo.path)
    for name, array in zip(
        entry["others"], [preview(image, labels), *extras.values()], strict=True
    ):
        with replacing(folder.root / name) as unfinished, unfinished.open("wb") as file:
            if name.endswith(".npy"):
                np.save(file, array)
            else:
                Image.fromarray(array).save(file, "JPEG", quality=88)
    folder.record(entry, region_rows(graph, labels.shape))


def preview(image: np.ndarray, labels: np.ndarray, longest: int = _LONGEST_JPEG) -> np.ndarray:
    """An overlay of at most `longest` pixels a side; of a volume, its middle slice."""
    if labels.ndim == 3:
        image, labels = image[len(image) // 2], labels[len(labels) // 2]
    step = slice(None, None, -(-max(labels.shape) // longest))
    return wavecut.overlay(image[step, step], labels[step, step], channel_axis=image.ndim - 1)
