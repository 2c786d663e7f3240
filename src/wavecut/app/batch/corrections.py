"""What a person has made of a photo's result, in `wavecut review`.

A correction is pixels, so it outlasts any change to the superpixels. It is filed under the photo's
hash, so it follows a photo that is renamed, and never lands on one that has changed.
"""

import hashlib
import json
from pathlib import Path

import numpy as np

from wavecut.app.batch.settings import Result
from wavecut.core.atomic import replacing
from wavecut.core.runs import split_into_runs
from wavecut.io.formats import reading

FORMAT = 1
FOLDER = "corrections"


def photo_hash(digest: str) -> str:
    """The photo's own comes first in a `digest`, before those of any masks."""
    return digest.partition("+")[0]


def _path(root: Path, digest: str) -> Path:
    return root / FOLDER / f"{photo_hash(digest)}.npz"


def revision(root: Path, digest: str) -> str:
    """A stamp that changes with the photo's correction; empty if it has none."""
    path = _path(root, digest)
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16] if path.exists() else ""


def save(root: Path, digest: str, labels: np.ndarray, names: list[str]) -> None:
    """As runs of pixels in row order, which are small and quick to write. Labels 1, 2, 3... have `names`."""
    bounds, _, values = split_into_runs(labels)
    with replacing(_path(root, digest), durable=True) as unfinished, unfinished.open("wb") as file:
        np.savez_compressed(
            file,
            format=FORMAT,
            shape=labels.shape,
            values=values,
            lengths=np.diff(bounds).astype(np.int64),
            names=json.dumps(names),
        )


def remove(root: Path, digest: str) -> None:
    _path(root, digest).unlink(missing_ok=True)


def load(root: Path, digest: str, shape: tuple[int, ...]) -> Result:
    """What a person has saved, with full confidence."""
    path = _path(root, digest)
    with reading(path), np.load(path) as arrays:
        if arrays["format"] > FORMAT:
            raise ValueError("it is from a newer wavecut: upgrade to open it")
        if tuple(arrays["shape"]) != shape or arrays["lengths"].sum() != np.prod(shape):
            raise ValueError(f"it does not fit an image of shape {shape}")
        labels = arrays["values"].repeat(arrays["lengths"]).reshape(shape)
        names = json.loads(arrays["names"].item())
        return Result(labels, [1.0] * len(names), names)
