"""Claiming an output folder for a run or a review, if nothing in it would be lost or mixed."""

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import filelock

import wavecut
from wavecut.app.batch.folder import OutputFolder, read_manifest, unless_locked
from wavecut.app.batch.outputs import (
    PHOTO_WRITERS,
    SUMMARY_WRITERS,
)
from wavecut.app.batch.photos import MARKER, Photo, is_output
from wavecut.app.batch.polygons import MOST_PIXELS_PER_EDIT, write_polygons
from wavecut.app.batch.settings import Settings, from_manifest


@contextlib.contextmanager
def claim_output(
    folder: OutputFolder,
    photos: list[Photo],
    overwrite: bool,
    dry_run: Callable[[], None],
    same_files: Callable[[], bool],
) -> Iterator[None]:
    """Claim a folder for one run, refusing whatever would lose a file or mix results.

    `dry_run` is called before results are overwritten, and raises if the run could not succeed.
    `same_files` says whether masks and the like, given in another place, are those of the results.
    """
    _check_ownership(root := folder.root, photos)
    (root / MARKER).mkdir(parents=True, exist_ok=True)
    with _locked(root):
        entries = folder.entries()
        conflict = _conflict(root, folder.settings, same_files) if entries else ""
        if conflict and not overwrite:
            advice = (
                "choose another output folder, or add --overwrite to replace all but the corrected"
            )
            raise ValueError(f"{root} holds results {conflict}: {advice}")
        # A run with --overwrite that was stopped goes on like any other.
        afresh = bool(entries) and overwrite and bool(conflict or read_manifest(root)["complete"])
        if afresh:
            dry_run()
        # The tables go first, so that they never describe results that have been replaced.
        for summary in SUMMARY_WRITERS:
            with unless_locked([], root / summary):
                (root / summary).unlink(missing_ok=True)
        for entry in entries:
            if not (root / entry["labels"]).exists():
                folder.forget(entry)
            elif afresh:
                folder.forget_uncorrected(entry)
        folder.sweep()
        folder.write_manifest([], complete=False)
        yield


@contextlib.contextmanager
def reopen_output(root: Path) -> Iterator[OutputFolder]:
    """Claim a folder that a run has finished, to edit it."""
    if not is_output(root):
        raise ValueError(f"{root} is not an output folder of wavecut")
    with _locked(root):
        manifest = read_manifest(root, finished=True)
        folder = OutputFolder(root, from_manifest(manifest["settings"]), manifest["wavecut"])
        folder.most_polygon_pixels = MOST_PIXELS_PER_EDIT
        yield folder
        write_polygons(folder, folder.entries())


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
    advice = "choose another output folder"
    # As texts, since comparing paths takes longer than finding them.
    real, *results = (_as_prefix(each) for each in (root, *map(root.joinpath, PHOTO_WRITERS)))
    for photo in photos:
        if real.startswith(path := _as_prefix(photo.path)):
            raise ValueError(f"the output lies in {photo.path}: {advice}")
        if path.startswith(tuple(results)):
            raise ValueError(f"{photo.path} lies where results would be written: {advice}")
    if not is_output(root):
        for name in (*PHOTO_WRITERS, *SUMMARY_WRITERS, "manifest.json"):
            if (root / name).exists():
                raise ValueError(f"{root / name} exists, and wavecut did not make it: {advice}")


def _as_prefix(path: Path) -> str:
    return os.path.normcase(os.path.realpath(path)).rstrip(os.sep) + os.sep


def _conflict(root: Path, settings: Settings, same_files: Callable[[], bool]) -> str:
    """Why the folder's results cannot be added to; empty if they can."""
    if not (root / "manifest.json").exists():
        return "without the manifest that has their settings"
    manifest = read_manifest(root)
    old = {"wavecut": manifest["wavecut"], **manifest["settings"]}
    new = {"wavecut": wavecut.__version__, **settings.for_manifest()}
    changed = [key for key in old | new if old.get(key, ...) != new.get(key, ...)]
    # A project may move. A model is known by its digest, and a photo's mask is in the photo's.
    if old.get("model_sha256") == new.get("model_sha256"):
        changed = [key for key in changed if key != "model"]
    moved = {
        key: old[key]["files"]
        for key in settings.files()
        if key in changed and isinstance(old.get(key), dict)
    }
    if moved and (not any(Path(where).exists() for where in moved.values()) or same_files()):
        changed = [key for key in changed if key not in moved]
    changes = [
        f"{key} was {old.get(key, 'not given')}, is {new.get(key, 'not given')}"
        for key in changed
        if key != "model_sha256"
    ]
    reasons = "; ".join(changes) or "the model has changed"
    return f"from other settings ({reasons})" if changed else ""
