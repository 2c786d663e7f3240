"""An output folder's `coco.json`."""

import itertools
import json
from collections.abc import Iterator
from typing import Any

import numpy as np

import wavecut
from wavecut.base.atomic import replacing
from wavecut.base.limits import fits
from wavecut.batch.folder import Entry, OutputFolder, write_json_list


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
    from wavecut.files.coco import annotations

    kept = folder.annotations_path(entry["name"])
    if not (kept.exists() and kept.stat().st_size):
        labels = np.ma.getdata(wavecut.read_image(folder.root / entry["labels"]))
        with replacing(kept) as unfinished:
            unfinished.write_text(json.dumps(annotations(labels)))
    return json.loads(kept.read_bytes())
