"""Claiming an output folder for a run or a review, if nothing in it would be lost or mixed."""

import contextlib
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import filelock

import wavecut
from wavecut.batch.folder import OutputFolder, read_manifest
from wavecut.batch.photos import MARKER, RESULT_FOLDERS, Photo

_SUMMARIES = ("manifest.json", "regions.csv", "coco.json")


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
