"""The work on one photo."""

import enum
import hashlib
from typing import NamedTuple

import numpy as np
from PIL import Image

import wavecut
from wavecut.batch.folder import Entry, OutputFolder
from wavecut.batch.photos import Photo
from wavecut.batch.tables import region_rows
from wavecut.files.atomic import replacing
from wavecut.files.labels import suffix_for

_LONGEST_JPEG = 65_500


class Status(enum.Enum):
    DONE = "done"
    REDONE = "changed and done again"
    KEPT = "already done"
    FAILED = "failed"


class Outcome(NamedTuple):
    photo: Photo
    status: Status
    problem: str = ""


def process(photo: Photo, folder: OutputFolder, threads: int) -> Outcome:
    """Bring a photo's results up to date. A fault of the photo is an outcome; of the disk, an error."""
    old = folder.entry(photo.name)
    try:
        with photo.path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        return Outcome(photo, Status.FAILED, f"cannot read {photo.path}: {error.strerror}")
    if old and old["sha256"] == digest:
        if (old["path"], old["image"]) != (str(photo.path), photo.title):
            folder.record(
                {**old, "path": str(photo.path), "image": photo.title}, folder.rows(photo.name)
            )
        return Outcome(photo, Status.KEPT)
    if old and old["path"] != str(photo.path):
        problem = (
            f"{photo.path}: the results named {photo.name} are from another photo, {old['path']}"
        )
        return Outcome(photo, Status.FAILED, f"{problem}; choose another output folder")
    if old:
        folder.forget(old)
    options = dict(folder.settings)
    function = getattr(wavecut, options.pop("function"))
    try:
        image = wavecut.read_image(photo.path, channel_axis=options.pop("channel_axis", "auto"))
        labels = function(image, **options, channel_axis=image.ndim - 1, threads=threads)
    except (ValueError, TypeError, OSError, MemoryError) as error:
        problem = "not enough memory" if isinstance(error, MemoryError) else str(error)
        return Outcome(
            photo,
            Status.FAILED,
            problem if str(photo.path) in problem else f"{photo.path}: {problem}",
        )
    _save(photo, digest, image, labels, folder)
    return Outcome(photo, Status.REDONE if old else Status.DONE)


def _save(
    photo: Photo, digest: str, image: np.ndarray, labels: np.ndarray, folder: OutputFolder
) -> None:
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
        overlay=f"overlays/{photo.name}.jpg",
    )
    wavecut.write_labels(folder.root / entry["labels"], labels, like=photo.path)
    if labels.ndim == 3:
        image, labels = image[len(image) // 2], labels[len(labels) // 2]
    step = slice(None, None, -(-max(labels.shape) // _LONGEST_JPEG))
    picture = wavecut.overlay(image[step, step], labels[step, step], channel_axis=image.ndim - 1)
    with replacing(folder.root / entry["overlay"]) as unfinished:
        Image.fromarray(picture).save(unfinished, "JPEG", quality=88)
    folder.record(entry, region_rows(graph, tuple(entry["shape"])))
