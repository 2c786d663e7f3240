"""A photo's result, and the files that are made of it."""

from typing import Any, NamedTuple

import numpy as np
from PIL import Image

import wavecut
from wavecut.base.atomic import replacing
from wavecut.batch.folder import Entry, Item, OutputFolder
from wavecut.batch.large import write_and_measure
from wavecut.batch.photos import Photo
from wavecut.batch.tables import Measures, region_rows
from wavecut.files.images import transform_of
from wavecut.files.labels import suffix_for

_LONGEST_JPEG = 65_500


class Result(NamedTuple):
    image: Any  #: an array, or a `LargeImage`
    labels: Any  #: an array, or `TiledLabels`
    extras: dict[str, np.ndarray]  #: by their file's path in the output folder
    confidence: list[float] | None = None
    names: list[str] | None = None


def save_result(
    photo: Photo, digest: str, revision: str, result: Result, folder: OutputFolder
) -> None:
    """Write the files, and then the record."""
    image, labels, extras, confidence, names = result
    file_name = f"labels/{photo.name}{suffix_for(labels, photo.path)}"
    if isinstance(labels, np.ndarray):
        graph = Measures.of(wavecut.region_graph(image, labels, channel_axis=image.ndim - 1))
        overlay = preview(image, labels)
        wavecut.write_labels(folder.root / file_name, labels, like=photo.path)
    else:
        graph, overlay = write_and_measure(image, labels, folder.root / file_name, photo.path)
    pictures = {f"overlays/{photo.name}.jpg": overlay, **extras}
    if folder.settings.get("crops"):
        pictures |= _crops(photo, result, graph)
    items = [
        Item(name=names[index] if names else "", confidence=round(sure, 4), share=float(share))
        for index, (sure, share) in enumerate(
            zip(confidence or [], graph.areas / graph.areas.sum(), strict=False)
        )
    ]
    transform = transform_of(photo.path)
    entry = Entry(
        name=photo.name,
        image=photo.title,
        path=str(photo.path),
        sha256=digest,
        correction=revision,
        shape=list(labels.shape),
        bands=graph.means.shape[1],
        mapped=transform is not None,
        regions=len(graph.ids),
        items=items,
        labels=file_name,
        others=list(pictures),
    )
    for name, array in pictures.items():
        with replacing(folder.root / name) as unfinished, unfinished.open("wb") as file:
            if name.endswith(".npy"):
                np.save(file, array)
            else:
                kind = "PNG" if name.endswith(".png") else "JPEG"
                Image.fromarray(array).save(file, kind, quality=88, compress_level=1)
    folder.replace(entry, region_rows(graph, labels.shape, transform))


def _crops(photo: Photo, result: Result, graph: Measures) -> dict[str, np.ndarray]:
    """Each item in its box, transparent and black around it."""
    rgb, crops = wavecut.overlay(result.image, np.zeros(result.labels.shape, np.int32)), {}
    for label, (top, left, bottom, right) in zip(graph.ids, graph.boxes, strict=True):
        inside = (result.labels[top:bottom, left:right] == label)[..., None]
        crops[f"crops/{photo.name}/{label}.png"] = np.dstack(
            [rgb[top:bottom, left:right] * inside, inside * np.uint8(255)]
        )
    return crops


def preview(image: np.ndarray, labels: np.ndarray, longest: int = _LONGEST_JPEG) -> np.ndarray:
    """An overlay of at most `longest` pixels a side; of a volume, its middle slice."""
    if labels.ndim == 3:
        image, labels = image[len(image) // 2], labels[len(labels) // 2]
    step = slice(None, None, -(-max(labels.shape) // longest))
    return wavecut.overlay(image[step, step], labels[step, step], channel_axis=image.ndim - 1)
