"""A photo's result, and the files that are made of it."""

import itertools
import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

import wavecut
from wavecut.app.batch.folder import Entry, Item, OutputFolder, write_json_list
from wavecut.app.batch.large import write_and_measure
from wavecut.app.batch.photos import Photo
from wavecut.app.batch.table import (
    Measures,
    _write_regions,
    region_rows,
)
from wavecut.core.atomic import replacing
from wavecut.core.checks import fits
from wavecut.io.images import transform_of
from wavecut.io.labels import suffix_for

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


def write_coco(folder: OutputFolder, entries: list[Entry]) -> None:
    """Volumes and rasters past the limit are left out. Each name of an item is a category."""
    kept = (entry for entry in entries if len(entry["shape"]) == 2 and fits(tuple(entry["shape"])))
    flat = list(enumerate(kept, 1))
    plain = "food" if folder.settings["function"] == "foods" else "region"
    names = sorted({item["name"] for entry in entries for item in entry["items"]} - {"", plain})
    categories = {name: number for number, name in enumerate([plain, *names], 1)}

    def all_annotations() -> Iterator[dict[str, Any]]:
        ids = itertools.count(1)
        for image_id, entry in flat:
            for annotation, item in itertools.zip_longest(
                _annotations(folder, entry), entry["items"]
            ):
                kind = (
                    {"category_id": categories.get(item["name"], 1), "score": item["confidence"]}
                    if item
                    else {"category_id": 1}
                )
                yield {"id": next(ids), "image_id": image_id, **kind, **annotation}

    write_json_list(
        folder.root / "coco.json",
        {"info": {"description": "Regions from wavecut"}},
        categories=({"id": number, "name": name} for name, number in categories.items()),
        images=(
            {
                "id": image_id,
                "file_name": entry["image"],
                "height": entry["shape"][0],
                "width": entry["shape"][1],
            }
            for image_id, entry in flat
        ),
        annotations=all_annotations(),
    )


def _annotations(folder: OutputFolder, entry: Entry) -> Any:
    from wavecut.io.annotations import coco_annotations

    kept = folder.annotations_path(entry["name"])
    if not (kept.exists() and kept.stat().st_size):
        labels = np.ma.getdata(wavecut.read_image(folder.root / entry["labels"]))
        with replacing(kept) as unfinished:
            unfinished.write_text(json.dumps(coco_annotations(labels)))
    return json.loads(kept.read_bytes())


def write_summaries(folder: OutputFolder, coco: bool) -> int:
    """Write the tables and then the manifest, and return the number of photos in them."""
    entries = folder.entries()
    _write_regions(folder, entries)
    if coco:
        write_coco(folder, entries)
    folder.write_manifest(entries, complete=True)
    return len(entries)
