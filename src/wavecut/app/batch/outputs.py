"""The writer of each output of a batch. A new output is a function here, and a line at the end."""

from __future__ import annotations

import contextlib
import csv
import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import imagecodecs
import numpy as np

import wavecut
from wavecut.app.batch.large import write_and_measure
from wavecut.app.batch.settings import Foods, Result, Settings
from wavecut.app.batch.table import header, measure_photo
from wavecut.core.atomic import replacing
from wavecut.core.checks import fits
from wavecut.core.description import description_of
from wavecut.io.labels import suffix_for
from wavecut.measure.totals import Table

if TYPE_CHECKING:
    from wavecut.app.batch.folder import Entry, OutputFolder

_LONGEST_JPEG = 65_500


@dataclass
class Segmented:
    """A photo with its result, as the writers take it."""

    image: np.ndarray | wavecut.LargeImage
    result: Result
    settings: Settings
    # `write_labels` sets these for the other writers, since a large raster is read only once.
    table: Table = field(init=False)
    overlay: np.ndarray = field(init=False)


def write_labels(stem: str, photo: Segmented) -> Iterator[Path]:
    image, labels = photo.image, photo.result.labels
    path = Path(f"{stem}{suffix_for(labels, description_of(image))}")
    if isinstance(labels, np.ndarray):
        assert isinstance(image, np.ndarray)
        photo.table = measure_photo(image, labels, photo.settings)
        photo.overlay = preview(image, labels)
        wavecut.write_labels(path, labels, like=description_of(image))
    else:
        assert not isinstance(image, np.ndarray)
        photo.table, photo.overlay = write_and_measure(image, labels, path, photo.settings)
    yield path


def write_overlay(stem: str, photo: Segmented) -> Iterator[Path]:
    yield _write_picture(Path(f"{stem}.jpg"), photo.overlay)


def write_graph(stem: str, photo: Segmented) -> Iterator[Path]:
    if (tree := photo.result.hierarchy) is not None:
        picture = wavecut.draw_graph(photo.image, tree, channel_axis=len(photo.image.shape) - 1)
        yield _write_picture(Path(f"{stem}.jpg"), picture)


def write_times(stem: str, photo: Segmented) -> Iterator[Path]:
    if photo.result.times is not None:
        with replacing(path := Path(f"{stem}.npy")) as unfinished, unfinished.open("wb") as file:
            np.save(file, photo.result.times)
        yield path


def write_crops(stem: str, photo: Segmented) -> Iterator[Path]:
    """Each item in its box, transparent and black around it."""
    if isinstance(photo.settings, Foods) and photo.settings.crops:
        labels = np.asarray(photo.result.labels)
        rgb = wavecut.overlay(photo.image, np.zeros_like(labels))
        columns = (photo.table[name] for name in ("label", "min_y", "min_x", "max_y", "max_x"))
        for label, top, left, bottom, right in zip(*columns, strict=True):
            box = np.s_[top : bottom + 1, left : right + 1]
            inside = (labels[box] == label)[..., None]
            crop = np.dstack([rgb[box] * inside, inside * np.uint8(255)])
            yield _write_picture(Path(stem, f"{label}.png"), crop)


def write_regions(path: Path, folder: OutputFolder, entries: list[Entry]) -> None:
    """A column appears if any photo has it."""
    widest_first = sorted(entries, key=lambda entry: -entry["bands"])
    names = header([entry["columns"] for entry in widest_first])
    are_foods = isinstance(folder.settings, Foods)
    itemised = are_foods or any(entry["items"] for entry in entries)
    item_names = ["item_share", "confidence", "name"] * itemised
    item_names += ["name_confidence", "missed_food"] * are_foods
    with text_file(path) as file:
        _row_writer(file, names)([["image", *names, *item_names]])
        for entry in entries:
            items = entry["items"]
            write_rows = _row_writer(file, [entry["image"], *(item["name"] for item in items)])
            image, blank = itertools.repeat(plain_path(entry["image"])), itertools.repeat("")
            item_cells = [
                (f"{item['share']:.6g}" for item in items),
                (str(item["confidence"]) for item in items),
                (plain_text(item["name"]) for item in items),
                (str(item.get("name_confidence", "")) for item in items),
                (str(entry.get("missed", "")) for _ in items),
            ][: len(item_names)]
            for block in folder.blocks(entry):
                cells = (block[name].split(",") if name in block else blank for name in names)
                rest = item_cells if items else [blank] * len(item_names)
                write_rows(zip(image, *cells, *rest, strict=False))


def _row_writer(file: TextIO, texts: list[str]) -> Callable[[Iterable[Iterable[str]]], object]:
    """For rows whose cells are numbers or `texts`."""
    characters = set("".join(texts))
    # A spreadsheet may also split a text at these, and take what follows for a formula.
    if characters & {";", "\t"}:
        return csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_ALL).writerows
    if characters & set(',"\r\n'):
        return csv.writer(file, lineterminator="\n").writerows
    # Three times as fast, where nothing needs quotes.
    return lambda rows: file.write("\n".join([*map(",".join, rows), ""]))


def write_coco(path: Path, folder: OutputFolder, entries: list[Entry]) -> None:
    """Volumes and rasters past the limit are left out. Each name of an item is a category."""
    from wavecut.io.annotations import coco_annotations

    if not folder.coco:
        return
    kept = (entry for entry in entries if len(entry["shape"]) == 2 and fits(tuple(entry["shape"])))
    flat = list(enumerate(kept, 1))
    names = sorted({item["name"] for entry in entries for item in entry["items"]} - {""})
    plain = "food" if isinstance(folder.settings, Foods) else "region"
    categories = {name: number for number, name in enumerate(dict.fromkeys([plain, *names]), 1)}

    def all_annotations() -> Iterator[dict[str, object]]:
        ids = itertools.count(1)
        for image_id, entry in flat:
            # Each photo's part is kept, so that one edit need not encode them all again.
            part = folder.record_path(entry["name"], ".coco")
            if not (part.exists() and part.stat().st_size):
                labels = np.ma.getdata(wavecut.read_image(folder.root / entry["labels"]))
                with text_file(part) as file:
                    file.write(json.dumps(coco_annotations(labels)))
            for shape, item in itertools.zip_longest(json.loads(part.read_bytes()), entry["items"]):
                kind = {"category_id": categories.get(item and item["name"], 1)}
                score = {"score": item["confidence"]} if item else {}
                yield {"id": next(ids), "image_id": image_id, **kind, **score, **shape}

    write_json(
        path,
        {"info": {"description": "Regions from wavecut"}},
        categories=({"id": number, "name": name} for name, number in categories.items()),
        images=(
            {"id": image_id, "file_name": entry["image"], "height": height, "width": width}
            for image_id, entry in flat
            for height, width in [entry["shape"]]
        ),
        annotations=all_annotations(),
    )


def preview(image: np.ndarray, labels: np.ndarray, longest: int = _LONGEST_JPEG) -> np.ndarray:
    """An overlay of at most `longest` pixels a side; of a volume, its middle slice."""
    if labels.ndim == 3:
        image, labels = image[len(image) // 2], labels[len(labels) // 2]
    if (step := -(-max(labels.shape) // longest)) > 1:
        image, labels = image[::step, ::step], labels[::step, ::step]
    return wavecut.overlay(image, labels, channel_axis=image.ndim - 1)


def _write_picture(path: Path, pixels: np.ndarray) -> Path:
    with replacing(path) as unfinished:
        is_png = path.suffix == ".png"
        encode = imagecodecs.png_encode if is_png else imagecodecs.jpeg8_encode
        unfinished.write_bytes(encode(pixels, level=1 if is_png else 88))
    return path


@contextlib.contextmanager
def text_file(path: Path) -> Iterator[TextIO]:
    """Open a file to write in UTF-8, whole or not at all."""
    with (
        replacing(path) as unfinished,
        unfinished.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        yield file


def plain_text(text: str, guard: str = "'") -> str:
    """A cell that no spreadsheet takes for a formula."""
    return guard + text if text.startswith(tuple("=+-@")) or text[:1].isspace() else text


def plain_path(path: str) -> str:
    """As `plain_text`, but it still names its file."""
    return plain_text(path, "./")


def write_json(path: Path, head: Mapping[str, object], **lists: Iterable[object]) -> None:
    """Write an object whose long lists go out an item a line, and are never whole in memory."""
    with text_file(path) as file:
        file.write(json.dumps(head).removesuffix("}"))
        for key, items in lists.items():
            file.write(f',\n"{key}": [')
            for index, item in enumerate(items):
                file.write(f"{',' if index else ''}\n{json.dumps(item)}")
            file.write("\n]")
        file.write("}\n")


#: By their folder. Each is given `FOLDER/NAME`, and yields the files that it writes. Labels go first.
PHOTO_WRITERS: dict[str, Callable[[str, Segmented], Iterator[Path]]] = {
    "labels": write_labels,
    "overlays": write_overlay,
    "graphs": write_graph,
    "times": write_times,
    "crops": write_crops,
}
#: By their file, which covers all the photos.
SUMMARY_WRITERS = {"regions.csv": write_regions, "coco.json": write_coco}
