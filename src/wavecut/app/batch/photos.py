"""Finding the photos that a command names, and naming their results."""

import copy
import hashlib
import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

import wavecut
from wavecut.app.batch.outputs import PHOTO_WRITERS
from wavecut.io.annotations import coco_images
from wavecut.io.formats import SUFFIXES, is_zarr, reading
from wavecut.io.ground_truth import LABEL_SUFFIXES

#: The folder that marks its parent as one of wavecut's outputs.
MARKER = ".wavecut"

_ENDING = re.compile(r"[-_.](mask|masks|gt|label|labels|seg|truth)$")
_LOSSY = (".jpg", ".jpeg")


class Photo(NamedTuple):
    path: Path  #: absolute
    title: str  #: the path below the folder that was named, with forward slashes
    name: str  #: the same without its suffix, unless another photo would then share it


def is_output(folder: Path) -> bool:
    return (folder / MARKER).is_dir()


def digest_of(path: Path) -> str:
    """The SHA-256 of a file; of a Zarr store, that of its files' names and digests."""
    if path.is_dir():
        files = sorted(each for each in path.rglob("*") if each.is_file())
        listing = [(each.relative_to(path).as_posix(), digest_of(each)) for each in files]
        return hashlib.sha256(json.dumps(listing).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def find_photos(inputs: Sequence[Path], suffixes: Sequence[str] = SUFFIXES) -> list[Photo]:
    """Each named file, and every image below each named folder, once."""
    titles: dict[Path, str] = {}
    for given in (Path(os.path.abspath(path)) for path in inputs):  # noqa: PTH100 (links keep their names)
        if given.is_dir() and not is_zarr(given):
            for path in _walk(given, suffixes, frozenset()):
                titles.setdefault(path, path.relative_to(given).as_posix())
        elif given.exists():
            titles.setdefault(given, given.name)
        else:
            raise FileNotFoundError(f"there is no file or folder {given}")
    if not titles:
        raise FileNotFoundError(f"found no file to read in {', '.join(map(str, inputs))}")
    if len({title.casefold() for title in titles.values()}) < len(titles):
        root = os.path.commonpath(list(titles))
        titles = {path: path.relative_to(root).as_posix() for path in titles}
    names = _names(list(titles.values()))
    return [Photo(path, title, names[title]) for path, title in titles.items()]


def _walk(folder: Path, suffixes: Sequence[str], above: frozenset[Path]) -> Iterator[Path]:
    """Links are followed, but not in a circle. Hidden files and wavecut's results are passed over."""
    if (real := folder.resolve()) in above:
        return
    skipped = PHOTO_WRITERS if is_output(folder) else ()
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name in skipped:
            continue
        if is_zarr(path):
            yield path
        elif path.is_dir():
            yield from _walk(path, suffixes, above | {real})
        elif path.suffix.lower() in suffixes and (path.is_file() or not path.exists()):
            yield path


def _names(titles: list[str]) -> dict[str, str]:
    """Names clash if they differ only in case, since the output may be on a disk that ignores it."""
    names = {title: title.removesuffix(PurePosixPath(title).suffix) for title in titles}
    while True:
        uses = Counter(name.casefold() for name in names.values())
        clashing = [
            title for title, name in names.items() if uses[name.casefold()] > 1 and name != title
        ]
        if not clashing:
            return names
        names.update(zip(clashing, clashing, strict=True))


class Source(NamedTuple):
    """A file, and for a COCO file the image in it."""

    path: Path
    image: str | None = None

    def read(self, shape: tuple[int, ...]) -> np.ndarray:
        """Labels for an image of this shape: one array, or a stack of them."""
        labels = wavecut.read_labels(self.path, image=self.image)
        if labels.shape[-len(shape) :] != shape or (
            labels.ndim > len(shape) and self.path.suffix.lower() != ".mat"
        ):
            turned = ": was one of them turned by EXIF?" if labels.shape[-2:] == shape[::-1] else ""
            raise ValueError(
                f"{self.path} has shape {labels.shape}, but its image has {shape}{turned}"
            )
        return labels


class Pairs:
    """For each title, the one file in `where` (a folder or a file) that has its name.

    Suffixes, letter case, endings such as `_mask`, and leading folders that only one of the two
    has are all allowed to differ, as long as that leaves no doubt.
    """

    def __init__(self, titles: Sequence[str], where: Path, photos: Iterable[Path] = ()) -> None:
        self._where = where
        index = defaultdict(list)
        sources = list(_sources(where, {photo.resolve() for photo in photos}))
        for name, source in sources:
            for key in _keys(name):
                index[key.name].append((key, source))
        self._found = {title: _candidates(title, index) for title in titles}
        if where.is_file() and len(sources) == len(titles) == 1 and sources[0][1].image is None:
            self._found = {titles[0]: [sources[0][1]]}
        self._claims = Counter(source for found in self._found.values() for source in found)

    def only(self, title: str) -> "Pairs":
        """A small copy that answers for one title."""
        pairs, found = copy.copy(self), self._found[title]
        pairs._found = {title: found}
        pairs._claims = Counter({each: self._claims[each] for each in found})
        return pairs

    def __getitem__(self, title: str) -> Source:
        found = self._found[title]
        if not found:
            raise ValueError(f"{self._where} has nothing named like {title}")
        if len(found) > 1:
            raise ValueError(f"{title} could go with {found[0].path} or {found[1].path}")
        if self._claims[found[0]] > 1:
            raise ValueError(
                f"{found[0].path} could go with {title} or with another photo of that name"
            )
        return found[0]


def _sources(where: Path, photos: set[Path]) -> Iterator[tuple[str, Source]]:
    for file in find_photos([where], LABEL_SUFFIXES):
        if file.path.resolve() in photos:
            continue
        try:
            with reading(file.path):
                names = coco_images(file.path) if file.path.suffix.lower() == ".json" else None
        except ValueError:
            if where.is_file():
                raise
            names = None  # Its fault is reported if a photo is paired with it.
        if names is None:
            yield file.title, Source(file.path)
        else:
            yield from ((name + ".json", Source(file.path, name)) for name in names)


def _keys(name: str) -> list[PurePosixPath]:
    """From the closest to the loosest: `a.jpg_mask.png` is `a.jpg_mask`, `a.jpg` and `a`."""
    whole = name.casefold().removesuffix(PurePosixPath(name).suffix.casefold())
    bare = _ENDING.sub("", whole)
    keys = whole, bare, _without_image_suffix(bare)
    return [PurePosixPath(key) for key in dict.fromkeys(keys)]


def _without_image_suffix(name: str) -> str:
    suffix = PurePosixPath(name).suffix
    return name.removesuffix(suffix) if suffix in (*SUFFIXES, *LABEL_SUFFIXES) else name


def _candidates(title: str, index: dict[str, list[tuple[PurePosixPath, Source]]]) -> list[Source]:
    ranked = []
    for looseness, own in enumerate([PurePosixPath(title.casefold()), *_keys(title)]):
        for key, source in index.get(own.name, ()):
            shared = min(len(own.parts), len(key.parts))
            if own.parts[-shared:] == key.parts[-shared:]:
                ranked.append(
                    ((source.path.suffix.lower() in _LOSSY, looseness, own != key), source)
                )
    best = min((rank for rank, _ in ranked), default=None)
    return list(dict.fromkeys(source for rank, source in ranked if rank == best))
