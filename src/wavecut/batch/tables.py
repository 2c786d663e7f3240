"""The files that cover every photo of an output folder: `regions.csv` and `coco.json`."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

import wavecut
from wavecut.batch.folder import Entry, OutputFolder, write_json_list
from wavecut.files.atomic import replacing

_COLUMNS = "image,label,area,share,min_y,min_x,max_y,max_x,centroid_y,centroid_x"
_DEPTH_COLUMNS = ",min_z,max_z,centroid_z"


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


def write_regions(folder: OutputFolder, entries: list[Entry]) -> None:
    """Depth columns appear if any image is a volume, and a mean for each band of the widest."""
    bands = max((entry["bands"] for entry in entries), default=0)
    deep = any(len(entry["shape"]) == 3 for entry in entries)
    means = "".join(f",mean_{band + 1}" for band in range(bands))
    with (
        replacing(folder.root / "regions.csv") as unfinished,
        unfinished.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        file.write(f"{_COLUMNS}{_DEPTH_COLUMNS * deep}{means}\n")
        for entry in entries:
            image = '"' + plain_text(entry["image"]).replace('"', '""') + '"'
            end = "," * (bands - entry["bands"]) + "\n"
            rows = itertools.zip_longest(*folder.rows(entry["name"]), fillvalue=",,," * deep)
            file.write("".join(f"{image}{plane}{depth}{mean}{end}" for plane, depth, mean in rows))


def write_coco(folder: OutputFolder, entries: list[Entry]) -> None:
    """COCO has no volumes, so those are left out."""
    from wavecut.files.coco import annotations

    flat = list(enumerate((entry for entry in entries if len(entry["shape"]) == 2), 1))

    def all_annotations() -> Iterator[dict[str, Any]]:
        ids = itertools.count(1)
        for image_id, entry in flat:
            labels = np.ma.getdata(wavecut.read_image(folder.root / entry["labels"]))
            for annotation in annotations(labels):
                yield {"id": next(ids), "image_id": image_id, "category_id": 1, **annotation}

    write_json_list(
        folder.root / "coco.json",
        {
            "info": {"description": "Regions from wavecut"},
            "categories": [{"id": 1, "name": "region"}],
        },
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
