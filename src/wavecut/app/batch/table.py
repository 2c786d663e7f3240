"""An output folder's table of regions, and the other files that cover all its photos."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

import wavecut
from wavecut.app.batch.folder import Entry, OutputFolder, Rows
from wavecut.core.atomic import replacing

_COLUMNS = "image,label,area,share,min_y,min_x,max_y,max_x,centroid_y,centroid_x"
_DEPTH_COLUMNS = ",min_z,max_z,centroid_z"
_MAP_COLUMNS = ",map_x,map_y,map_area"
_ITEM_COLUMNS = ",item_share,confidence,name"
_ROWS_AT_ONCE = 50_000


class Measures(NamedTuple):
    """What the table says of each region, as in `RegionGraph`."""

    ids: np.ndarray
    areas: np.ndarray
    boxes: np.ndarray
    centroids: np.ndarray
    means: np.ndarray

    @classmethod
    def of(cls, graph: wavecut.RegionGraph, corner: Sequence[int] = (0,)) -> "Measures":
        """For a graph whose image lies at `corner` in a larger one."""
        boxes = graph.boxes + np.resize(corner, graph.boxes.shape[1])
        return cls(graph.ids, graph.areas, boxes, graph.centroids + corner, graph.means)

    @classmethod
    def empty(cls, count: int, shape: tuple[int, ...], bands: int) -> "Measures":
        """For labels `1..count` of an image, to `add` its tiles to."""
        boxes, ids = np.tile([*shape, 0, 0], (count, 1)), np.arange(1, count + 1)
        return cls(ids, 0 * ids, boxes, np.zeros((count, 2)), np.zeros((count, bands)))

    def add(self, tile: "Measures") -> None:
        rows = tile.ids.astype(np.int64) - 1
        self.areas[rows] += tile.areas
        self.boxes[rows, :2] = np.minimum(self.boxes[rows, :2], tile.boxes[:, :2])
        self.boxes[rows, 2:] = np.maximum(self.boxes[rows, 2:], tile.boxes[:, 2:])
        share = (tile.areas / self.areas[rows])[:, None]
        self.centroids[rows] += share * (tile.centroids - self.centroids[rows])
        self.means[rows] += share * (tile.means - self.means[rows])


def region_rows(
    measures: Measures, shape: tuple[int, ...], transform: np.ndarray | None
) -> Iterator[Rows]:
    """The table's cells for one photo, a block at a time."""
    ndim = len(shape)
    for start in range(0, len(measures.ids), _ROWS_AT_ONCE):
        ids, areas, boxes, centres, means = (
            each[start : start + _ROWS_AT_ONCE] for each in measures
        )
        least, greatest = boxes[:, :ndim], boxes[:, ndim:] - 1
        plane = (
            ids,
            areas,
            areas / math.prod(shape),
            least[:, -2:],
            greatest[:, -2:],
            centres[:, -2:],
        )
        yield [
            _lines(",%d,%d,%.6g,%d,%d,%d,%d,%.2f,%.2f", *plane),
            _lines(",%d,%d,%.2f", least[:, 0], greatest[:, 0], centres[:, 0]) if ndim == 3 else [],
            _lines(",%.7g" * means.shape[1], means),
            [] if transform is None else _map_lines(centres, areas, transform),
        ]


def _map_lines(centres: np.ndarray, areas: np.ndarray, transform: np.ndarray) -> list[str]:
    places = centres[:, [-1, -2]] @ transform[:, :2].T + transform[:, 2]
    return _lines(",%.11g,%.11g,%.8g", places, areas * abs(np.linalg.det(transform[:, :2])))


def _lines(pattern: str, *columns: np.ndarray) -> list[str]:
    table = np.column_stack(columns)
    return (f"{pattern}\n" * len(table) % tuple(table.ravel().tolist())).splitlines()


def plain_text(name: str) -> str:
    """`./` before a name keeps a spreadsheet from reading it as a formula, and a path stays a path."""
    return f"./{name}" if name[:1] in "=+-@" or name[:1].isspace() else name


def _cell(text: str) -> str:
    return '"' + plain_text(text).replace('"', '""') + '"' if text else ""


def _write_regions(folder: OutputFolder, entries: list[Entry]) -> None:
    """Depth, map and item columns appear if any image has them, and a mean for each band of the widest."""
    bands = max((entry["bands"] for entry in entries), default=0)
    deep = any(len(entry["shape"]) == 3 for entry in entries)
    mapped = any(entry["mapped"] for entry in entries)
    itemised = folder.settings["function"] == "foods" or any(entry["items"] for entry in entries)
    means = "".join(f",mean_{band + 1}" for band in range(bands))
    with (
        replacing(folder.root / "regions.csv") as unfinished,
        unfinished.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        file.write(f"{_COLUMNS}{_DEPTH_COLUMNS * deep}{means}")
        file.write(f"{_MAP_COLUMNS * mapped}{_ITEM_COLUMNS * itemised}\n")
        for entry in entries:
            image, gap = _cell(entry["image"]), "," * (bands - entry["bands"])
            items = (
                f",{item['share']:.6g},{item['confidence']},{_cell(item['name'])}"
                for item in entry["items"]
            )
            for planes, depths, colours, places in folder.rows(entry["name"]):
                rows = zip(
                    planes,
                    depths or itertools.repeat(",,," * deep),
                    colours,
                    places or itertools.repeat(",,," * mapped),
                    items if entry["items"] else itertools.repeat(",,," * itemised),
                    strict=False,
                )
                file.write(
                    "".join(
                        f"{image}{plane}{depth}{colour}{gap}{place}{item}\n"
                        for plane, depth, colour, place, item in rows
                    )
                )
