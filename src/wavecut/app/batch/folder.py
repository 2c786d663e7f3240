"""An output folder: which photos it has results for, and with what settings.

A photo is done when its record and its files exist. The record is written last, so work that
was interrupted never counts.
"""

import contextlib
import hashlib
import itertools
import json
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypedDict

import filelock

import wavecut
from wavecut.app.batch.photos import MARKER, RESULT_FOLDERS, Photo
from wavecut.core.atomic import UNFINISHED, remove, replacing

FORMAT = 1
#: The table's cells for some regions, in four lists: plane, depth, means and map.
Rows = list[list[str]]

_SUMMARIES = ("manifest.json", "regions.csv", "coco.json")


class Item(TypedDict):
    """A food, or a region that a person has checked. `share` is of all the photo's items."""

    name: str
    confidence: float
    share: float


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


def write_json_list(path: Path, head: dict[str, Any], **lists: Iterable[Any]) -> None:
    """Write an object whose long lists go out an item a line, and are never whole in memory."""
    with replacing(path) as unfinished, unfinished.open("w") as file:
        file.write(json.dumps(head).removesuffix("}"))
        for key, items in lists.items():
            file.write(f',\n"{key}": [')
            file.writelines(
                f"{',' if index else ''}\n{json.dumps(item)}" for index, item in enumerate(items)
            )
            file.write("\n]")
        file.write("}\n")


def read_manifest(root: Path) -> dict[str, Any]:
    """The manifest of an output folder."""
    path = root / "manifest.json"
    try:
        manifest: dict[str, Any] = json.loads(path.read_bytes())
        newer = manifest["format"] > FORMAT
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged, or is not wavecut's") from error
    if newer:
        raise ValueError(f"{root} was written by a newer wavecut: upgrade to open it")
    return manifest


class OutputFolder:
    """Use it through `open_output`."""

    def __init__(
        self, root: Path, settings: dict[str, Any], version: str = wavecut.__version__
    ) -> None:
        self.root, self.settings, self._version = root, settings, version
        self._records = root / MARKER

    def _record_path(self, name: str) -> Path:
        return self._records / f"{hashlib.sha256(os.fsencode(name)).hexdigest()[:32]}.jsonl"

    def _files(self, entry: Entry) -> list[Path]:
        return [self.root / name for name in (entry["labels"], *entry["others"])]

    def entries(self) -> list[Entry]:
        """The photos that are done, by name."""
        found = filter(None, map(_read_entry, self._records.glob("*.jsonl")))
        return sorted(found, key=lambda entry: entry["name"])

    def entry(self, name: str) -> Entry | None:
        return _read_entry(self._record_path(name))

    def rows(self, name: str) -> Iterator[Rows]:
        """What `record` was given for the table of regions."""
        with self._record_path(name).open() as file:
            yield from map(json.loads, itertools.islice(file, 1, None))

    def record(self, entry: Entry, rows: Iterable[Rows]) -> None:
        """Mark a photo as done."""
        with (
            replacing(self._record_path(entry["name"])) as unfinished,
            unfinished.open("w") as file,
        ):
            file.writelines(f"{json.dumps(line)}\n" for line in itertools.chain([entry], rows))

    def replace(self, entry: Entry, rows: Iterable[Rows]) -> None:
        """Mark a photo as done anew, and remove those of its earlier files that it no longer has."""
        old = self.entry(entry["name"])
        for path in set(self._files(old) if old else ()) - set(self._files(entry)):
            remove(path)
        self.annotations_path(entry["name"]).unlink(missing_ok=True)
        self.record(entry, rows)

    def sweep(self) -> None:
        """Remove the unfinished files of processes that were killed."""
        below = (
            path
            for name in (*RESULT_FOLDERS, MARKER)
            for path in (self.root / name).rglob(UNFINISHED)
        )
        for unfinished in (*below, *self.root.glob(UNFINISHED)):
            remove(unfinished)

    def annotations_path(self, name: str) -> Path:
        """Where a photo's part of `coco.json` is kept, so that one edit need not redo them all."""
        return self._record_path(name).with_suffix(".coco")

    def is_whole(self, entry: Entry) -> bool:
        """Whether a photo's files are still there; a power cut may leave one empty."""
        paths = self._files(entry)
        return all(path.is_dir() or (path.is_file() and path.stat().st_size) for path in paths)

    def forget(self, entry: Entry) -> None:
        """Remove a photo's results. Its record goes last: without its files it counts for nothing."""
        name = entry["name"]
        for path in (*self._files(entry), self.annotations_path(name), self._record_path(name)):
            remove(path)

    def forget_renamed(self) -> None:
        """Remove the results of a photo that is gone, if the same photo has others now."""
        entries = self.entries()
        gone = [entry for entry in entries if not Path(entry["path"]).exists()]
        present = Counter(entry["sha256"] for entry in entries) - Counter(
            entry["sha256"] for entry in gone
        )
        for entry in gone:
            if present[entry["sha256"]]:
                self.forget(entry)

    def write_manifest(self, entries: Iterable[Entry], complete: bool) -> None:
        head = {
            "format": FORMAT,
            "wavecut": self._version,
            "settings": self.settings,
            "complete": complete,
        }
        write_json_list(self.root / "manifest.json", head, photos=entries)


def _read_entry(path: Path) -> Entry | None:
    try:
        with path.open() as file:
            return json.loads(file.readline())
    except (FileNotFoundError, json.JSONDecodeError):
        return None


@contextlib.contextmanager
def open_output(
    root: Path,
    settings: dict[str, Any],
    photos: list[Photo],
    overwrite: bool,
    rehearse: Callable[[], None],
) -> Iterator[OutputFolder]:
    """Claim a folder for one run, refusing whatever would lose a file or mix results.

    `rehearse` is called before results are overwritten, and raises if the run could not succeed.
    """
    _check_ownership(root, photos)
    (root / MARKER).mkdir(parents=True, exist_ok=True)
    folder = OutputFolder(root, settings)
    with _locked(root):
        entries = folder.entries()
        conflict = _conflict(root, settings) if entries else ""
        if conflict and not overwrite:
            advice = "choose another output folder, or add --overwrite to replace them all"
            raise ValueError(f"{root} holds results {conflict}: {advice}")
        # A run with --overwrite that was stopped goes on like any other.
        afresh = bool(entries) and overwrite and bool(conflict or read_manifest(root)["complete"])
        if afresh:
            rehearse()
        # The tables go first, so that they never describe results that have been replaced.
        for summary in ("regions.csv", "coco.json"):
            (root / summary).unlink(missing_ok=True)
        for entry in entries:
            if afresh or not (root / entry["labels"]).exists():
                folder.forget(entry)
        folder.sweep()
        folder.write_manifest([], complete=False)
        yield folder


@contextlib.contextmanager
def reopen_output(root: Path) -> Iterator[OutputFolder]:
    """Claim a folder that a run has finished, to edit it."""
    if not (root / MARKER).is_dir():
        raise ValueError(f"{root} is not an output folder of wavecut")
    with _locked(root):
        manifest = read_manifest(root)
        if not manifest["complete"]:
            raise ValueError(f"the run that writes {root} has not finished: run it again first")
        yield OutputFolder(root, manifest["settings"], manifest["wavecut"])


@contextlib.contextmanager
def _locked(root: Path) -> Iterator[None]:
    try:
        held = filelock.FileLock(root / MARKER / "lock").acquire(blocking=False)
    except filelock.Timeout:
        raise ValueError(f"another wavecut is writing to {root}, or reviewing it") from None
    with held:
        yield


def _check_ownership(root: Path, photos: list[Photo]) -> None:
    if root.exists() and not root.is_dir():
        raise ValueError(f"the output {root} is a file, not a folder")
    real, results = root.resolve(), [(root / name).resolve() for name in RESULT_FOLDERS]
    for photo in photos:
        if real.is_relative_to(path := photo.path.resolve()):
            raise ValueError(f"the output lies in {photo.path}: choose another output folder")
        if any(path.is_relative_to(folder) for folder in results):
            raise ValueError(
                f"{photo.path} lies where results would be written: choose another output folder"
            )
    if not (root / MARKER).is_dir():
        for name in (*RESULT_FOLDERS, *_SUMMARIES):
            if (root / name).exists():
                raise ValueError(
                    f"{root / name} exists, and wavecut did not make it: choose another output folder"
                )


def _conflict(root: Path, settings: dict[str, Any]) -> str:
    """Why the folder's results cannot be added to; empty if they can."""
    if not (root / "manifest.json").exists():
        return "without the manifest that has their settings"
    manifest = read_manifest(root)
    old = {"wavecut": manifest["wavecut"], **manifest["settings"]}
    new = {"wavecut": wavecut.__version__, **json.loads(json.dumps(settings))}
    changed = [key for key in old | new if old.get(key, ...) != new.get(key, ...)]
    changes = [
        f"{key} was {old.get(key, 'not given')}, is {new.get(key, 'not given')}"
        for key in changed
        if key != "model_sha256"
    ]
    return (
        f"from other settings ({'; '.join(changes) or 'the model has changed'})" if changed else ""
    )
