"""What a person has made of a photo's result, in `wavecut review`.

A correction is pixels, so it outlasts any change to the superpixels. It is filed under the photo's
hash, so it follows a photo that is renamed, and never lands on one that has changed. A note of the
photo's pixels lets it follow a file of which only the tags have changed.
"""

import hashlib
import json
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wavecut.app.batch.photos import MARKER, digest_of
from wavecut.app.batch.settings import Result
from wavecut.core.atomic import replacing
from wavecut.core.checks import check_archive
from wavecut.core.runs import split_into_runs
from wavecut.io.formats import reading

FORMAT = 2
FOLDER = "corrections"
#: A file holds at most a run for each pixel, and the names.
_BYTES_PER_RUN, _BYTES_OF_NAMES = 16, 2**24
_LABELS_OF_SMALL_PHOTOS = 2**20


class Note(NamedTuple):
    """The photo that a correction was made on."""

    title: str
    pixels: str


def photo_hash(digest: str) -> str:
    """The photo's own comes first in a `digest`, before those of any masks."""
    return digest.partition("+")[0]


def _path(root: Path, digest: str) -> Path:
    return root / f"{FOLDER}/{photo_hash(digest)}.npz"


def revision(root: Path, digest: str) -> str:
    """A stamp that changes with the photo's correction; empty if it has none."""
    return digest_of(path)[:16] if (path := _path(root, digest)).exists() else ""


def save(
    root: Path, digest: str, labels: np.ndarray, names: Mapping[int, str], checked: bool = True
) -> None:
    """As runs of pixels in row order, which are small and quick to write."""
    values, lengths = to_runs(labels)
    with replacing(_path(root, digest), durable=True) as unfinished, unfinished.open("wb") as file:
        np.savez_compressed(
            file,
            format=FORMAT,
            shape=labels.shape,
            values=values,
            lengths=lengths,
            names=json.dumps(names),
            checked=checked,
        )


def to_runs(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values and lengths of the runs, in row order."""
    bounds, _, values = split_into_runs(labels)
    return values, np.diff(bounds).astype(np.int64)


def items_in(values: np.ndarray) -> list[int]:
    """The labels of these runs but 0, ascending: the order of a photo's items and of its table."""
    found: list[int] = np.unique(values[values > 0]).tolist()
    return found


def remove(root: Path, digest: str) -> None:
    _path(root, digest).unlink(missing_ok=True)
    _note_path(root, digest).unlink(missing_ok=True)


def load(root: Path, digest: str, shape: tuple[int, ...]) -> Result:
    """What a person has saved, with full confidence."""
    path = _path(root, digest)
    with reading(path):
        check_archive(path, _BYTES_PER_RUN * math.prod(shape) + _BYTES_OF_NAMES)
        with np.load(path) as arrays:
            if arrays["format"] > FORMAT:
                raise ValueError("it is from a newer wavecut: upgrade to open it")
            values, lengths, stated = arrays["values"], arrays["lengths"], tuple(arrays["shape"])
            names = json.loads(arrays["names"].item())
            if arrays["format"] == 1:
                names, checked = {str(label): name for label, name in enumerate(names, 1)}, True
            else:
                checked = bool(arrays["checked"])
        if stated != shape or lengths.sum(dtype=float) != math.prod(shape):
            raise ValueError(f"it does not fit an image of shape {shape}")
        if not 0 <= values.min() <= values.max() <= highest_label(shape):
            raise ValueError("its labels are out of range")
        if not (isinstance(names, dict) and all(isinstance(name, str) for name in names.values())):
            raise ValueError("its names are not texts")
        named = [names.get(str(label), "") for label in items_in(values)]
        labels = values.repeat(lengths).reshape(shape)
        return Result(labels, [1.0] * len(named), named, unchecked=not checked)


def highest_label(shape: tuple[int, ...]) -> int:
    """Numbers are never used again, so a small photo may need more of them than it has pixels."""
    return max(math.prod(shape), _LABELS_OF_SMALL_PHOTOS)


def pixel_digest(image: np.ndarray) -> str:
    digest = hashlib.sha256(f"{image.shape}{image.dtype}".encode())
    digest.update(np.ascontiguousarray(image).data)
    return digest.hexdigest()


def _note_path(root: Path, digest: str) -> Path:
    return root / MARKER / f"{photo_hash(digest)}.json"


def write_note(root: Path, digest: str, title: str, image: np.ndarray) -> None:
    if not (path := _note_path(root, digest)).exists():
        with replacing(path, durable=True) as unfinished:
            unfinished.write_text(json.dumps(Note(title, pixel_digest(image))))


def notes(root: Path) -> dict[str, Note | None]:
    """For each correction, by its photo's hash. Version 0.1.0 kept no notes."""
    paths = {
        path.stem: _note_path(root, path.stem) for path in sorted(root.glob(f"{FOLDER}/[!.]*.npz"))
    }
    return {
        digest: Note(*json.loads(path.read_bytes())) if path.exists() else None
        for digest, path in paths.items()
    }


def copy(root: Path, source: str, digest: str) -> None:
    """File the correction of one photo under another's digest as well."""
    with replacing(_path(root, digest), durable=True) as unfinished:
        unfinished.write_bytes(_path(root, source).read_bytes())


def tidy_unused(root: Path, used: set[str], titles: Mapping[str, str]) -> Iterator[str]:
    """Name each correction that none of the `used` hashes has, unless it lives on as a copy."""
    found = notes(root)
    copies = {
        (note.pixels, revision(root, each)) for each, note in found.items() if note and each in used
    }
    for digest, note in found.items():
        if digest in used:
            continue
        if note and (note.pixels, revision(root, digest)) in copies:
            remove(root, digest)
            continue
        title = note.title if note else titles.get(digest, "an earlier photo")
        yield (
            f"the correction of {title} no longer applies, since no photo here has its pixels: "
            f"it is kept as {_path(root, digest)}"
        )
