"""Results that wavecut or any other program has saved."""

from pathlib import Path

import wavecut
from wavecut.batch.folder import read_manifest
from wavecut.batch.photos import MARKER, find_photos
from wavecut.comparison.scores import Result
from wavecut.files.matlab import holds_ucm
from wavecut.files.truths import LABEL_SUFFIXES


def saved_results(where: Path) -> dict[str, Path]:
    """The label files of an output folder by their photos' titles, or any others by their own."""
    if not (where / MARKER).is_dir():
        suffixes = [suffix for suffix in LABEL_SUFFIXES if suffix != ".json"]
        return {file.title: file.path for file in find_photos([where], suffixes)}
    manifest = read_manifest(where)
    if not manifest["complete"]:
        raise ValueError(f"the run that writes {where} has not finished: run it again first")
    return {entry["image"]: where / entry["labels"] for entry in manifest["photos"]}


def photos_of(where: Path) -> list[Path]:
    """The photos that an output folder was made from; they may lie among the truths."""
    return (
        [Path(entry["path"]) for entry in read_manifest(where)["photos"]]
        if (where / MARKER).is_dir()
        else []
    )


def read_result(path: Path) -> Result:
    """A `ucm2` hierarchy, the scales of a BSDS `segs` file, or one array of labels."""
    if holds_ucm(path):
        return wavecut.read_hierarchy(path)
    labels = wavecut.read_labels(path)
    return list(labels) if labels.ndim == 3 and path.suffix.lower() == ".mat" else [labels]
