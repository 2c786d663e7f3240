"""The files that cover every photo of an output folder: `regions.csv` and `coco.json`."""

import itertools
import json
from collections.abc import Iterator
from typing import Any

import numpy as np

import wavecut
from wavecut.base.atomic import replacing
from wavecut.batch.folder import Entry, OutputFolder, write_json_list

_COLUMNS = "image,label,area,share,min_y,min_x,max_y,max_x,centroid_y,centroid_x"
_DEPTH_COLUMNS = ",min_z,max_z,centroid_z"
_ITEM_COLUMNS = ",item_share,confidence,name"


def region_rows(graph: wavecut.RegionGraph, shape: tuple[int, ...]) -> list[list[str]]:
    """The table's cells for one photo, in three blocks: plane, depth and means."""
    ndim = len(shape)
    least, greatest, centres = graph.boxes[:, :ndim], graph.boxes[:, ndim:] - 1, graph.centroids
    plane = (
        graph.ids,
        graph.areas,
        graph.areas / np.prod(shape),
        least[:, -2:],
        greatest[:, -2:],
        centres[:, -2:],
    )
    return [
        _lines(",%d,%d,%.6g,%d,%d,%d,%d,%.2f,%.2f", *plane),
        _lines(",%d,%d,%.2f", least[:, 0], greatest[:, 0], centres[:, 0]) if ndim == 3 else [],
        _lines(",%.7g" * graph.means.shape[1], graph.means),
    ]


def _lines(pattern: str, *columns: np.ndarray) -> list[str]:
    table = np.column_stack(columns)
    return (f"{pattern}\n" * len(table) % tuple(table.ravel().tolist())).splitlines()


def plain_text(name: str) -> str:
    """`./` before a name keeps a spreadsheet from reading it as a formula, and a path stays a path."""
    return f"./{name}" if name[:1] in "=+-@" or name[:1].isspace() else name


def _cell(text: str) -> str:
    return '"' + plain_text(text).replace('"', '""') + '"' if text else ""


def write_summaries(folder: OutputFolder, coco: bool) -> int:
    """Write the tables and then the manifest, and return the number of photos in them."""
    entries = folder.entries()
    _write_regions(folder, entries)
    if coco:
        _write_coco(folder, entries)
    folder.write_manifest(entries, complete=True)
    return len(entries)


def _write_regions(folder: OutputFolder, entries: list[Entry]) -> None:
    """Depth and item columns appear if any image has them, and a mean for each band of the widest."""
    bands = max((entry["bands"] for entry in entries), default=0)
    deep = any(len(entry["shape"]) == 3 for entry in entries)
    itemised = folder.settings["function"] == "foods" or any(entry["items"] for entry in entries)
    means = "".join(f",mean_{band + 1}" for band in range(bands))
    with (
        replacing(folder.root / "regions.csv") as unfinished,
        unfinished.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        file.write(f"{_COLUMNS}{_DEPTH_COLUMNS * deep}{means}{_ITEM_COLUMNS * itemised}\n")
        for entry in entries:
            image, gap = _cell(entry["image"]), "," * (bands - entry["bands"])
            planes, depths, colours = folder.rows(entry["name"])
            items = [
                f",{item['share']:.6g},{item['confidence']},{_cell(item['name'])}"
                for item in entry["items"]
            ]
            rows = zip(
                planes,
                depths or itertools.repeat(",,," * deep),
                colours,
                items or itertools.repeat(",,," * itemised),
                strict=False,
            )
            file.write(
                "".join(
                    f"{image}{plane}{depth}{colour}{gap}{item}\n"
                    for plane, depth, colour, item in rows
                )
            )


def _write_coco(folder: OutputFolder, entries: list[Entry]) -> None:
    """COCO has no volumes, so those are left out. Each name that items were given is a category."""
    flat = list(enumerate((entry for entry in entries if len(entry["shape"]) == 2), 1))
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
