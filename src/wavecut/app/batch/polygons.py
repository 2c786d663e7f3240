"""The files of `--polygons`, which are made from the labels and the table that a folder has.

They may lie anywhere, among the user's own. So the folder notes what it wrote, and replaces nothing
else. It also remembers the option, so that later runs and reviews keep the files up to date.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import logging
import math
import os
import sqlite3
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypedDict

import numpy as np

import wavecut
from wavecut.app.batch import table
from wavecut.app.batch.large import LEAST_PIXELS
from wavecut.app.batch.outputs import SUMMARY_WRITERS, text_file
from wavecut.app.batch.photos import MARKER, digest_of
from wavecut.core.description import Description
from wavecut.io.images import read_stored
from wavecut.io.labels import description_like

if TYPE_CHECKING:
    from wavecut.app.batch.folder import Entry, OutputFolder
    from wavecut.vector.layer import Columns, Layer

#: In the name of the file, it asks for a file for each photo.
NAME = "{name}"
#: A file of photos with more pixels than this takes too long to write after each edit of a review.
MOST_PIXELS_PER_EDIT = 2**26
_WHOLE_NUMBERS = "label", "area", "min_y", "min_x", "max_y", "max_x"


class Polygons(NamedTuple):
    """What the command line asks for."""

    file: Path
    simplify: float = 0
    overwrite: bool = False


class _Note(TypedDict):
    """Paths are relative to the folder, since a project may move."""

    file: str
    simplify: float
    #: For each file, the digest of what it was made from, and its `_stamp`. Empty while it is written.
    written: dict[str, list[str]]


def check_polygons(root: Path, asked: Polygons) -> None:
    """Refuse before a run what would fail after it."""
    from wavecut.vector.files import writer_for

    writer_for(asked.file)
    if (name := _relative(asked.file, root)) in ("manifest.json", *SUMMARY_WRITERS):
        raise ValueError(f"{asked.file} is another of the results: choose another name")
    if not asked.overwrite:
        _check_is_ours(asked.file, _read_note(root)["written"].get(name))


def write_polygons(
    folder: OutputFolder, entries: list[Entry], most_pixels: float = math.inf
) -> None:
    """Bring the files up to date, but for those whose photos have more than `most_pixels`."""
    root, asked, note = folder.root, folder.polygons, _read_note(folder.root)
    if asked:
        note["file"], note["simplify"] = _relative(asked.file, root), asked.simplify
    groups = _by_file(note["file"], entries) if note["file"] else {}
    if not (asked or any(_absolute(name, root).exists() for name in groups)):
        return
    from wavecut.vector.files import writer_for

    if asked and (volumes := sum(len(entry["shape"]) > 2 for entry in entries)):
        logging.getLogger(__name__).warning(f"volumes have no polygons: {volumes} left out")
    due = {
        name: (digest, group)
        for name, group in groups.items()
        if sum(math.prod(entry["shape"]) for entry in group) <= most_pixels
        and not _is_current(folder, note, name, digest := _digest(folder, note, group))
    }
    for name in due if not (asked and asked.overwrite) else ():
        _check_is_ours(_absolute(name, root), note["written"].get(name))
    # If the process is killed once a file is in place, the next run must know it for its own.
    _write_note(root, {**note, "written": note["written"] | {name: [] for name in due}})
    try:
        for name, (digest, group) in due.items():
            writer_for(path := _absolute(name, root))(_layer(folder, group, note["simplify"]))
            note["written"][name] = [digest, _stamp(path)]
    finally:
        _write_note(root, note)


def _by_file(pattern: str, entries: list[Entry]) -> dict[str, list[Entry]]:
    groups: dict[str, list[Entry]] = {}
    for entry in entries:
        if len(entry["shape"]) == 2:
            groups.setdefault(pattern.replace(NAME, entry["name"]), []).append(entry)
    return groups


def _digest(folder: OutputFolder, note: _Note, entries: list[Entry]) -> str:
    inputs = wavecut.__version__, folder.settings.for_manifest(), note["simplify"], entries
    return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()


def _is_current(folder: OutputFolder, note: _Note, name: str, digest: str) -> bool:
    """The file itself is looked at only if the command names it."""
    made_from, stamp = note["written"].get(name) or ("", "")
    return made_from == digest and (
        not folder.polygons or stamp == _stamp(_absolute(name, folder.root))
    )


def _check_is_ours(path: Path, written: list[str] | None) -> None:
    if written != [] and (stamp := _stamp(path)) and stamp not in (written or ()):
        what = f"the layer {path.stem} of {path}" if path.suffix.lower() == ".gpkg" else path
        why = "has been edited" if written else "exists, and was not made from these results"
        raise ValueError(f"{what} {why}: rename it, or give --polygons another file")


def _stamp(path: Path) -> str:
    """What changes if the polygons are edited; empty if there are none. Other layers do not count."""
    if not path.is_file():
        return ""
    if path.suffix.lower() != ".gpkg":
        parts = [path, path.with_suffix(".dbf")] if path.suffix.lower() == ".shp" else [path]
        return " ".join(digest_of(part) for part in parts if part.exists())
    query = "SELECT last_change FROM gpkg_contents WHERE table_name = ? COLLATE NOCASE"
    try:
        with contextlib.closing(sqlite3.connect(path)) as database:
            return "".join(database.execute(query, [path.stem]).fetchone() or ())
    except sqlite3.Error as error:
        raise ValueError(f"{path} cannot be opened as a GeoPackage: {error}") from error


def _layer(folder: OutputFolder, entries: list[Entry], simplify: float) -> Layer:
    """The label files carry their photos' places, so the photos are not needed."""
    from wavecut.io.rasters import is_same_crs
    from wavecut.vector.geometries import placed
    from wavecut.vector.layer import Layer, as_layer, crs_of

    names = table.header([entry["columns"] for entry in sorted(entries, key=lambda e: -e["bands"])])
    itemised = any(entry["items"] for entry in entries)
    crs = crs_of(description_like(folder.root / entries[0]["labels"], tuple(entries[0]["shape"])))

    def layer_of(entry: Entry) -> Layer:
        labels, image = _open_labels(folder.root / entry["labels"], entry["shape"])
        if (own := crs_of(image)) != crs and not is_same_crs(own, crs):
            raise ValueError(
                f"{entries[0]['image']} and {entry['image']} differ in their CRS, so one file cannot "
                f"hold both: put {NAME} in the name that --polygons gets, for a file each"
            )
        return as_layer(placed(labels, image, simplify), _columns(folder, entry, names, itemised))

    return Layer((part for entry in entries for part in layer_of(entry).parts), crs)


def _open_labels(
    path: Path, shape: list[int]
) -> tuple[np.ndarray | wavecut.LargeImage, Description]:
    if path.suffix != ".png" and math.prod(shape) > LEAST_PIXELS:
        return (large := wavecut.open_image(path)), large.description
    return (stored := read_stored(path)).values[..., 0], stored.description


def _columns(folder: OutputFolder, entry: Entry, names: list[str], itemised: bool) -> Columns:
    """A photo's rows of `regions.csv`."""
    count, start = entry["regions"], 0
    numbers = {name: np.full(count, 0 if name in _WHOLE_NUMBERS else np.nan) for name in names}
    for block in folder.blocks(entry):
        for name, text in block.items():
            cells = [cell or "nan" for cell in text.split(",")]
            numbers[name][start : start + len(cells)] = np.array(cells, float)
        start += len(cells)
    columns = {"image": np.array([entry["image"]], object).repeat(count), **numbers}
    if itemised:
        items, blank = entry["items"], [None] * count
        columns["item_share"] = np.array([item["share"] for item in items] or blank, float)
        columns["confidence"] = np.array([item["confidence"] for item in items] or blank, float)
        columns["name"] = np.array([item["name"] or None for item in items] or blank, object)
    return columns


def _relative(path: Path, root: Path) -> str:
    with contextlib.suppress(ValueError):  # On Windows, it may be on another drive.
        return os.path.relpath(path.resolve(), root.resolve())
    return str(path.resolve())


def _absolute(name: str, root: Path) -> Path:
    return (root.resolve() / name).resolve()


def _read_note(root: Path) -> _Note:
    try:
        note: _Note = json.loads((root / MARKER / "polygons.json").read_bytes())
    except (FileNotFoundError, NotADirectoryError, json.JSONDecodeError):
        return _Note(file="", simplify=0, written={})
    return note


def _write_note(root: Path, note: _Note) -> None:
    with text_file(root / MARKER / "polygons.json") as file:
        file.write(json.dumps(note))
