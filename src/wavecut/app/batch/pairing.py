"""Finding each photo's mask or ground truth by its name."""

import copy
import operator
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import NamedTuple

import numpy as np

import wavecut
from wavecut.app.batch.photos import Photo, find_photos, folded, real_path, without_suffix
from wavecut.io.annotations import coco_images
from wavecut.io.formats import SUFFIXES, reading
from wavecut.io.ground_truth import LABEL_SUFFIXES

#: What may end a name, after `_`, `-` or `.`. Of several files for one photo, an earlier row's is
#: taken: Cityscapes has one of each kind, and Cellpose saves its own result beside a person's.
_ENDINGS = (
    "masks?|gt|labels?|seg|truth|gt(fine|coarse)_instanceids",
    "cp_masks|gt(fine|coarse)_labelids",
    "gt(fine|coarse)_labeltrainids",
    "gt(fine|coarse)_color",
)
_PHOTO_ENDING = re.compile(r"[-_.](img|image|leftimg8bit)$")
#: Taken only if there is nothing else, for the sake of the reader's message.
_UNREADABLE = (".jpg", ".jpeg", "_seg.npy")
#: Such words in a folder's name do not say whose photos it holds.
_SPLIT = re.compile(r"(train|val|test)(ing|id|idation)?[-_]?\d*")
_KIND = re.compile(
    r"data(set)?|raw|default|in(put)?s?|(jpeg)?images?|imgs?|photos?|pic(ture)?s?|masks?|labels?"
    r"|annotations?|gt(fine|coarse)?|ground|(ground)?truths?|segmentation\w*|leftimg8bit"
)

#: As `read_labels` takes it. With None or any value, a lone 255 is left out too.
Ignored = Sequence[int | str] | None


class Source(NamedTuple):
    """A file, and for a COCO file the image in it."""

    path: Path
    image: str | None = None

    def read(self, shape: tuple[int, ...], ignore: Ignored) -> np.ndarray:
        """Labels for an image of this shape: one array, or a stack of them."""
        labels = wavecut.read_labels(self.path, ignore, image=self.image)
        is_stack = self.path.suffix.lower() == ".mat"
        if labels.shape[-len(shape) if is_stack else 0 :] != shape:
            turned = ": was one of them turned by EXIF?" if labels.shape[-2:] == shape[::-1] else ""
            raise ValueError(
                f"{self.path} has shape {labels.shape}, but its image has {shape}{turned}"
            )
        return labels


class _Key(NamedTuple):
    """One way to read a file's name."""

    name: PurePosixPath
    ending: int  #: its row in `_ENDINGS`
    source: Source


class Pairs:
    """For each photo, the one file in `where` (a folder or a file) that has its name.

    Suffixes, letter case, Unicode's form, endings such as `_mask`, and leading folders that only
    one of the two has are all allowed to differ, as long as that leaves no doubt.
    """

    def __init__(
        self, photos: Sequence[Photo], where: Path, named: Sequence[tuple[str, Source]] = ()
    ) -> None:
        """The `named` sources stand in for the files in `where`."""
        real = {real_path(photo.path) for photo in photos}
        # A mask that lies among the photos is told from them by its ending.
        sources = [
            (name, source)
            for name, source in named or _sources(where)
            if real_path(source.path) not in real or _without_ending(_stem(name))[0] != _stem(name)
        ]
        index = defaultdict(list)
        for name, source in sources:
            bare, ending = _without_ending(whole := _stem(name))
            for key in map(PurePosixPath, {whole, bare, _without_image_suffix(bare)}):
                index[key.name].append(_Key(key, ending, source))
        found = {photo: _candidates(photo, index, where) for photo in photos}
        if where.is_file() and len(sources) == len(photos) == 1 and sources[0][1].image is None:
            found = {photos[0]: ((), [sources[0][1]])}
        claims = defaultdict(list)
        for rank, candidates in found.values():
            for source in candidates:
                claims[source].append(rank)
        self._candidates = {photo.path: candidates for photo, (_, candidates) in found.items()}
        #: A photo's file, or why it has none.
        self._answers: dict[Path, Source | str] = {}
        for photo, (rank, candidates) in found.items():
            answer: Source | str
            if not candidates:
                answer = f"{where} has nothing named like {photo.title}"
                own = PurePosixPath(_stem(photo.title))
                if others := [key for key in index.get(own.name, ()) if key.name != own]:
                    answer += (
                        f"; {others[0].name} is taken to belong to another photo, since their "
                        "folders have different names"
                    )
            elif len(candidates) > 1:
                answer = f"{photo.title} could go with {candidates[0].path} or {candidates[1].path}"
            elif sum(other <= rank for other in claims[candidates[0]]) > 1:
                answer = f"{candidates[0].path} could go with {photo.title} or with another photo"
            else:
                answer = candidates[0]
            self._answers[photo.path] = answer
        masks = {real_path(source.path) for source in claims}
        #: Those of the photos that are not another's mask.
        self.photos = [photo for photo in photos if real_path(photo.path) not in masks]

    def candidates(self, photo: Photo) -> list[Source]:
        """The files that fit a photo best, however doubtful."""
        return self._candidates[photo.path]

    def only(self, photo: Photo) -> "Pairs":
        """A small copy that answers for one photo."""
        pairs = copy.copy(self)
        pairs._answers, pairs.photos = {photo.path: self._answers[photo.path]}, [photo]
        pairs._candidates = {photo.path: self.candidates(photo)}
        return pairs

    def __getitem__(self, photo: Photo) -> Source:
        if isinstance(answer := self._answers[photo.path], str):
            raise ValueError(answer)
        return answer


def is_label_file(path: Path) -> bool:
    return path.name.lower().endswith(LABEL_SUFFIXES)


def _sources(where: Path) -> Iterator[tuple[str, Source]]:
    for file in find_photos([where], is_label_file):
        try:
            with reading(file.path):
                names = coco_images(file.path) if file.path.suffix.lower() == ".json" else None
        except (ValueError, OSError):
            if where.is_file():
                raise
            names = None  # Its fault is reported if a photo is paired with it.
        if names is None:
            yield file.title, Source(file.path)
        else:
            yield from ((name + ".json", Source(file.path, name)) for name in names)


def _stem(name: str) -> str:
    return folded(without_suffix(name))


def _without_ending(stem: str) -> tuple[str, int]:
    for row, ending in reversed(list(enumerate(_ENDINGS))):
        if found := re.search(rf"[-_.]({ending})$", stem):
            return stem[: found.start()], row
    return stem, 0


def _without_image_suffix(name: str) -> str:
    suffix = PurePosixPath(name).suffix
    return name.removesuffix(suffix) if suffix in (*SUFFIXES, *LABEL_SUFFIXES) else name


def _candidates(
    photo: Photo, index: dict[str, list[_Key]], where: Path
) -> tuple[tuple[int, ...], list[Source]]:
    """The files that fit a photo best, and their rank. A lower rank is a closer fit."""
    stem = folded(photo.title) if photo.bands else _stem(photo.title)
    bare = _without_image_suffix(_without_ending(stem)[0])
    readings = folded(photo.title), stem, bare, _PHOTO_ENDING.sub("", bare)
    ranked = defaultdict(list)
    for looseness, own in enumerate(map(PurePosixPath, readings)):
        for key, ending, source in index.get(own.name, ()):
            if real_path(source.path) != real_path(photo.path) and _folders_agree(
                photo.path, own, key, where
            ):
                is_unreadable = source.path.name.lower().endswith(_UNREADABLE)
                ranked[is_unreadable, looseness, own != key, ending].append(source)
    best = min(ranked, default=())
    return best, list(dict.fromkeys(ranked.get(best, ())))  # type: ignore[arg-type]


def _folders_agree(photo: Path, own: PurePosixPath, key: PurePosixPath, where: Path) -> bool:
    """Whether a file named `key` in `where` may belong to the photo that is titled `own`."""
    if own == key:
        return True
    where, depth = Path(os.path.abspath(where)), len(key.parts)  # noqa: PTH100 (as for photos)
    if own.parts[-depth:] == key.parts:
        # `anna/1.jpg` is not in `masks/ben`, as `masks/anna` or `photos/ben` shows.
        home = photo.parents[depth - 1]
        if not where.is_dir() or home.name == where.name or home.parent == where.parent:
            return True
        return not (where.parent / home.name).is_dir() and not (
            _owners([where.name]) and (home.parent / where.name).is_dir()
        )
    theirs, ours = key.parts[:-1], [folded(name) for name in photo.parts[:-1]]
    splits = [
        {found[1] for found in map(_SPLIT.fullmatch, names[-3:]) if found}
        for names in (theirs, ours)
    ]
    if all(splits) and splits[0].isdisjoint(splits[1]):
        return False
    # The folders that hold the photo and `where` alike are the project's, and tell nothing.
    common = sum(map(where.is_relative_to, photo.parent.parents))
    folders = ours[min(common, len(photo.parts) - len(own.parts)) :]
    # Cityscapes' files start with their city, which is their folder.
    owners, ours = (
        [name for name in _owners(each) if not key.name.startswith(f"{name}_")]
        for each in (theirs, folders)
    )
    if owners and not ours:
        return not (photo.parent / theirs[-1]).is_dir()
    # A path from another machine says little beyond its last folder.
    is_absolute = PureWindowsPath(key).anchor
    return all(map(operator.eq, owners[:1] if is_absolute else owners, ours))


def _owners(folders: Sequence[str]) -> list[str]:
    """What their names say besides general words, innermost first: `anna` for `anna_masks/val`."""
    words = (re.findall(r"[^\W_]+", folded(name)) for name in folders if not _SPLIT.fullmatch(name))
    names = (
        "_".join(word for word in each if not (_KIND.fullmatch(word) or _SPLIT.fullmatch(word)))
        for each in words
    )
    return [name for name in names if name][::-1]
