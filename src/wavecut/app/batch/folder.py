"""An output folder: which photos it has results for, and with what settings.

A photo is done when its record and its files exist. The record is written last, so work that
was interrupted never counts.
"""

import contextlib
import errno
import hashlib
import itertools
import json
import math
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NotRequired, TypedDict

import numpy as np

import wavecut
from wavecut.app.batch import corrections, table
from wavecut.app.batch.outputs import (
    PHOTO_WRITERS,
    SUMMARY_WRITERS,
    Segmented,
    text_file,
    write_json,
)
from wavecut.app.batch.photos import MARKER, Photo
from wavecut.app.batch.polygons import Polygons, write_polygons
from wavecut.app.batch.settings import Keywords, Result, Settings
from wavecut.core.atomic import UNFINISHED, remove, replacing

FORMAT = 1


class LockedError(OSError):
    """A table or the polygons could not be replaced. All else has been written."""


class Item(TypedDict):
    """A food, or a region that a person has checked. `share` is of all the photo's items."""

    name: str
    confidence: float
    share: float
    name_confidence: NotRequired[float]  #: only if the name is a model's


class Findings(TypedDict):
    """What the method said of its own labels."""

    items: list[Item]
    missed: float | None


class Entry(TypedDict):
    """A photo in the manifest. `labels` and `others` are relative to the folder."""

    name: str
    image: str
    path: str
    sha256: str
    correction: str  #: the stamp of the correction that it was made from, if any
    shape: list[int]
    bands: int
    mapped: bool  #: whether it is georeferenced
    regions: int
    items: list[Item]
    labels: str
    others: list[str]
    columns: list[str]  #: of its rows in `regions.csv`
    missed: NotRequired[float]  #: the chance that a food has no item
    stack: NotRequired[list[str]]  #: the files of its bands, with `--stack`
    uncorrected: NotRequired[str]  #: the method's own labels, where `labels` has a correction
    uncorrected_findings: NotRequired[Findings]
    unchecked: NotRequired[bool]  #: whether the reviewer has left the correction unfinished


class Manifest(TypedDict):
    format: int
    wavecut: str
    settings: Keywords
    complete: bool
    photos: list[Entry]


def read_manifest(root: Path, finished: bool = False) -> Manifest:
    """The manifest of an output folder, whose run may have to be `finished`."""
    path = root / "manifest.json"
    try:
        manifest: Manifest = json.loads(path.read_bytes())
        newer = manifest["format"] > FORMAT
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged, or is not wavecut's") from error
    if newer:
        raise ValueError(f"{root} was written by a newer wavecut: upgrade to open it")
    if finished and not manifest["complete"]:
        raise ValueError(f"the run that writes {root} has not finished: run it again first")
    return manifest


def photo_of(entry: Entry) -> Photo:
    bands = tuple(map(Path, entry.get("stack", ())))
    return Photo(Path(entry["path"]), entry["image"], entry["name"], bands)


def _locate(entry: Entry, photo: Photo) -> Entry:
    entry["path"], entry["image"] = str(photo.path), photo.title
    if photo.bands:
        entry["stack"] = list(map(str, photo.bands))
    return entry


def _findings(entry: Entry) -> Findings:
    own = Findings(items=[] if entry["correction"] else entry["items"], missed=entry.get("missed"))
    return entry.get("uncorrected_findings", own)


def is_checked(entry: Entry) -> bool:
    return bool(entry["correction"]) and not entry.get("unchecked")


def own_labels(root: Path, entry: Entry) -> Path | None:
    """The file of the method's own result for a photo, whatever a reviewer has made of it."""
    name = entry.get("uncorrected", None if entry["correction"] else entry["labels"])
    return root / name if name and (root / name).exists() else None


class OutputFolder:
    """Write to it only within `claim_output` or `reopen_output`."""

    def __init__(
        self,
        root: Path,
        settings: Settings,
        version: str,
        coco: bool = False,
        polygons: Polygons | None = None,
    ) -> None:
        self.root, self.settings, self._version = root, settings, version
        self._records = root / MARKER
        self.coco = coco or (root / "coco.json").exists()
        #: `write_summaries` leaves out a file of polygons whose photos have more pixels.
        self.polygons, self.most_polygon_pixels = polygons, math.inf

    def record_path(self, name: str, suffix: str = ".jsonl") -> Path:
        """A photo's record has its entry on the first line, and a block of its table on each other."""
        stem = hashlib.sha256(os.fsencode(name)).hexdigest()[:32]
        return self._records / (stem + suffix)

    def _files(self, entry: Entry) -> list[Path]:
        names = entry["labels"], *entry["others"], entry.get("uncorrected")
        return [self.root / name for name in names if name]

    def entries(self) -> list[Entry]:
        """The photos that are done, by name."""
        found = filter(None, map(_read_entry, self._records.glob("*.jsonl")))
        return sorted(found, key=lambda entry: entry["name"])

    def entry(self, name: str) -> Entry | None:
        return _read_entry(self.record_path(name))

    def blocks(self, entry: Entry) -> Iterator[table.Block]:
        """A photo's rows of the table."""
        with self.record_path(entry["name"]).open("rb") as file:
            for block in map(json.loads, itertools.islice(file, 1, None)):
                yield (
                    block
                    if isinstance(block, dict)
                    else table.released_block(block, entry["columns"])
                )

    def record(self, entry: Entry, blocks: Iterable[table.Block]) -> None:
        """Mark a photo as done."""
        with text_file(self.record_path(entry["name"])) as file:
            file.writelines(f"{json.dumps(line)}\n" for line in itertools.chain([entry], blocks))

    def save(self, photo: Photo, digest: str, revision: str, segmented: Segmented) -> None:
        """Write a photo's files, remove those that it no longer has, and then record it.

        With the `revision` of a correction, the method's own labels are first set aside.
        """
        old = self.entry(photo.name)
        if revision:
            corrections.write_note(self.root, digest, photo.title, np.asanyarray(segmented.image))
            if old:
                self._set_aside(old)
        labels, *others = self._write_files(
            photo.name, segmented, keep=self._files(old) if old else []
        )
        result, columns = segmented.result, segmented.table
        areas, names = columns["area"], result.names or itertools.repeat("")
        items = zip(names, result.confidence or [], (areas / areas.sum()), strict=False)
        entry = Entry(
            name=photo.name,
            image=photo.title,
            path=str(photo.path),
            sha256=digest,
            correction=revision,
            shape=list(result.labels.shape),
            bands=math.prod(segmented.image.shape[len(result.labels.shape) :]),
            mapped="map_x" in columns,
            regions=len(areas),
            items=[
                Item(name=name, confidence=round(sure, 4), share=float(share))
                for name, sure, share in items
            ],
            labels=labels,
            others=others,
            columns=list(columns),
        )
        for item, sure in zip(entry["items"], result.name_confidence or [], strict=False):
            if item["name"]:
                item["name_confidence"] = round(sure, 4)
        if result.missed is not None:
            entry["missed"] = round(result.missed, 4)
        _locate(entry, photo)
        if result.unchecked:
            entry["unchecked"] = True
        aside = old.pop("uncorrected", None) if old else None
        if old and aside and revision:
            entry["uncorrected"], entry["uncorrected_findings"] = aside, _findings(old)
        for path in set(self._files(old)) - set(self._files(entry)) if old else ():
            remove(path)
        self.record_path(photo.name, ".coco").unlink(missing_ok=True)
        self.record(entry, table.blocks(columns))
        if aside and not revision:  # Only now, since a stop before the record would need it again.
            remove(self.root / aside)

    def own_result(self, entry: Entry) -> Result | None:
        """What the method made of a photo, if that is still known."""
        if not (path := own_labels(self.root, entry)):
            return None
        items = (findings := _findings(entry))["items"]
        return Result(
            np.ma.filled(wavecut.read_labels(path, ignore=()), 0),
            [item["confidence"] for item in items],
            [item["name"] for item in items],
            [item.get("name_confidence", 0) for item in items],
            findings["missed"],
        )

    def follow(self, entry: Entry, photo: Photo) -> None:
        """Record where a photo is now."""
        if photo_of(entry) != photo:
            self.record(_locate(entry, photo), self.blocks(entry))

    def _write_files(self, name: str, segmented: Segmented, keep: list[Path]) -> list[str]:
        """If one cannot be written, the others are removed, but for those to `keep`."""
        written: list[Path] = []
        try:
            for folder, write in PHOTO_WRITERS.items():
                written.extend(write(f"{self.root}/{folder}/{name}", segmented))
        except Exception:
            for path in set(written) - set(keep):
                remove(path)
            raise
        return ["/".join(path.parts[len(self.root.parts) :]) for path in written]

    def _set_aside(self, entry: Entry) -> None:
        """Give the entry its `uncorrected`. It is recorded at once, since the labels are about to change."""
        if own_labels(self.root, entry) == self.root / entry["labels"]:
            path = self.record_path(entry["name"], Path(entry["labels"]).suffix)
            copy = shutil.copytree if path.suffix == ".zarr" else shutil.copyfile
            with replacing(path) as unfinished:
                copy(self.root / entry["labels"], unfinished)
            entry["uncorrected"] = path.relative_to(self.root).as_posix()
            entry["uncorrected_findings"] = _findings(entry)
            self.record(entry, self.blocks(entry))

    def forget_uncorrected(self, entry: Entry) -> None:
        """Remove all that the method made of a photo, and keep what a reviewer made."""
        if not (entry["correction"] and corrections.revision(self.root, entry["sha256"])):
            self.forget(entry)
        elif name := entry.pop("uncorrected", None):
            remove(self.root / name)
            self.record(entry, self.blocks(entry))

    def sweep(self) -> None:
        """Remove the unfinished files of processes that were killed."""
        below = [(self.root / name).rglob(UNFINISHED) for name in (*PHOTO_WRITERS, MARKER)]
        for unfinished in list(itertools.chain(*below, self.root.glob(UNFINISHED))):
            remove(unfinished)

    def is_current(self, entry: Entry, digest: str, revision: str) -> bool:
        """Whether a photo's files are from these inputs, and all there; a power cut may empty one."""
        if (entry["sha256"], entry["correction"]) != (digest, revision):
            return False
        if bool(revision) != ("uncorrected" in entry):
            return False
        paths = self._files(entry)
        return all(path.is_dir() or (path.is_file() and path.stat().st_size) for path in paths)

    def forget(self, entry: Entry) -> None:
        """Remove a photo's results. Its record goes last: without its files it counts for nothing."""
        record = self.record_path(entry["name"])
        for path in (*self._files(entry), record.with_suffix(".coco"), record):
            remove(path)

    def forget_renamed(self) -> list[Entry]:
        """Remove the results of a photo that is gone, if the same photo has others now. Return the rest."""
        entries = self.entries()
        pixels = {
            digest: note.pixels for digest, note in corrections.notes(self.root).items() if note
        }
        # Neither its mask nor, if it has a correction, its tags make a photo another.
        hashes = (corrections.photo_hash(entry["sha256"]) for entry in entries)
        photos = [
            (pixels.get(digest, digest), entry)
            for digest, entry in zip(hashes, entries, strict=True)
        ]
        gone = {entry["name"] for entry in entries if not os.access(entry["path"], os.F_OK)}
        present = {photo for photo, entry in photos if entry["name"] not in gone}
        kept = []
        for photo, entry in photos:
            if photo in present and entry["name"] in gone:
                self.forget(entry)
            else:
                kept.append(entry)
        return kept

    def write_summaries(self, entries: list[Entry]) -> None:
        """Write the tables, the manifest, and then any polygons.

        If a table is locked, a run stays unfinished, so that `--overwrite` will not start afresh.
        """
        locked: list[Path] = []
        for name, write in SUMMARY_WRITERS.items():
            with unless_locked(locked, self.root / name):
                write(self.root / name, self, entries)
        self.write_manifest(entries, complete=not locked or read_manifest(self.root)["complete"])
        if locked:
            raise LockedError(
                f"the results are saved, but {locked[0]} is out of date, since it is open in "
                "another program or read-only: close it, and run the same command again"
            )
        try:
            write_polygons(self, entries, self.most_polygon_pixels)
        except (ValueError, OSError, ImportError) as error:
            raise LockedError(f"the results are saved, but not their polygons: {error}") from error

    def write_manifest(self, entries: Iterable[Entry], complete: bool) -> None:
        head = {
            "format": FORMAT,
            "wavecut": self._version,
            "settings": self.settings.for_manifest(),
        }
        write_json(self.root / "manifest.json", head | {"complete": complete}, photos=entries)


@contextlib.contextmanager
def unless_locked(locked: list[Path], path: Path) -> Iterator[None]:
    """Add `path` to `locked` if it cannot be changed. A share says that it is busy."""
    try:
        yield
    except OSError as error:
        if not (isinstance(error, PermissionError) or error.errno in (errno.EBUSY, errno.ETXTBSY)):
            raise
        locked.append(path)


def _read_entry(path: Path) -> Entry | None:
    try:
        with path.open("rb") as file:
            entry: Entry = json.loads(file.readline())
    except (FileNotFoundError, ValueError):
        return None
    if "columns" not in entry:
        entry["columns"] = table.released_columns(
            len(entry["shape"]), entry["bands"], entry["mapped"]
        )
    return entry
