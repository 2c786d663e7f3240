"""Pairing photos with the files that go with them, such as truths, by name."""

import copy
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

import wavecut
from wavecut.batch.photos import find_photos
from wavecut.files.kinds import SUFFIXES, reading
from wavecut.files.shapes import coco_images
from wavecut.files.truths import LABEL_SUFFIXES

_ENDING = re.compile(r"[-_.](mask|masks|gt|label|labels|seg|truth)$")
_LOSSY = (".jpg", ".jpeg")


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
        pairs._found, pairs._claims = (
            {title: found},
            Counter({each: self._claims[each] for each in found}),
        )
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
