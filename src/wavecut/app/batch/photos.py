"""Finding the photos that a command names, and naming their results."""

import hashlib
import itertools
import json
import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from wavecut.app.batch.outputs import PHOTO_WRITERS, SUMMARY_WRITERS
from wavecut.io.formats import SUFFIXES, is_zarr

#: The folder that marks its parent as one of wavecut's outputs.
MARKER = ".wavecut"
_OWN_FILES = (*PHOTO_WRITERS, *SUMMARY_WRITERS, "manifest.json", "corrections")


class Photo(NamedTuple):
    path: Path  #: absolute
    title: str  #: the path below the folder that was named, with forward slashes
    name: str  #: the same without its suffix, unless another photo would then share it


def is_output(folder: Path) -> bool:
    return (folder / MARKER).is_dir()


def real_path(path: Path) -> Path:
    """As `Path.resolve`, which fails on a link to itself."""
    return Path(os.path.realpath(path))


def folded(name: str) -> str:
    """One form for the names that some disk takes as the same."""
    return unicodedata.normalize("NFC", name).casefold()


def digest_of(path: Path) -> str:
    """The SHA-256 of a file; of a Zarr store, that of its files' names and digests."""
    if path.is_dir():
        files = sorted(each for each in path.rglob("*") if each.is_file())
        listing = [(each.relative_to(path).as_posix(), digest_of(each)) for each in files]
        return hashlib.sha256(json.dumps(listing).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def find_photos(
    inputs: Sequence[Path],
    suffixes: Sequence[str] = SUFFIXES,
    pass_over: Callable[[Path], object] = lambda _: None,
) -> list[Photo]:
    """Each named file, and every image below each named folder, once."""
    titles: dict[Path, str] = {}
    for given in (Path(os.path.abspath(path)) for path in inputs):  # noqa: PTH100 (links keep their names)
        if given.is_dir() and not is_zarr(given):
            for path in _walk(given, suffixes, pass_over, frozenset()):
                titles.setdefault(path, path.relative_to(given).as_posix())
        elif os.path.lexists(given):
            titles.setdefault(given, given.name)
        else:
            raise FileNotFoundError(f"there is no file or folder {given}")
    if not titles:
        raise FileNotFoundError(f"found no file to read in {', '.join(map(str, inputs))}")
    if len({folded(title) for title in titles.values()}) < len(titles):
        root = os.path.commonpath(list(titles))
        titles = {path: path.relative_to(root).as_posix() for path in titles}
    names = _names(list(titles.values()))
    return [Photo(path, title, names[title]) for path, title in titles.items()]


def _walk(
    folder: Path,
    suffixes: Sequence[str],
    pass_over: Callable[[Path], object],
    above: frozenset[Path],
) -> Iterator[Path]:
    """Links are followed, but not in a circle. Hidden files and wavecut's results are left out."""
    if (real := real_path(folder)) in above:
        return
    skipped = _OWN_FILES if is_output(folder) else ()
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name in skipped:
            continue
        try:
            if is_zarr(path):
                yield path
            elif path.is_dir():
                yield from _walk(path, suffixes, pass_over, above | {real})
            elif path.suffix.lower() in suffixes and (path.is_file() or not path.exists()):
                yield path
            else:
                pass_over(path)
        except PermissionError:
            yield path  # It fails alone when it is read.


def _names(titles: list[str]) -> dict[str, str]:
    """Names clash if they differ only in case, since the output may be on a disk that ignores it."""
    names = {title: title.removesuffix(PurePosixPath(title).suffix) for title in titles}
    while True:
        uses = Counter(folded(name) for name in names.values())
        clashing = [
            title for title, name in names.items() if uses[folded(name)] > 1 and name != title
        ]
        if not clashing:
            return names
        names.update(zip(clashing, clashing, strict=True))


def keep_names(photos: list[Photo], earlier: list[Photo]) -> list[Photo]:
    """Fit a run's photos among those of `earlier` runs, so that no two share a title or a name.

    A photo keeps what it first got, however it is reached this time. A new one whose title or
    name is in use gets more of its path. It may still have the very name of a photo that this run
    leaves out, which is either itself before a move, or a reason to fail.
    """
    by_path = {photo.path: photo for photo in earlier}
    staying = {by_path[photo.path].name for photo in photos if photo.path in by_path}
    holders = {photo.title: photo for photo in reversed(earlier)}
    names = {folded(photo.name): photo.name for photo in earlier}
    kept = []
    for photo in photos:
        title, name = photo.title, photo.name
        if known := by_path.get(photo.path):
            title, name = known.title, known.name
        elif title in holders and not holders[title].path.exists():
            name = holders[title].name
        above = (folder.name or "_" for folder in photo.path.parents[title.count("/") :])
        for folder in itertools.chain(above, itertools.repeat("_")):
            is_taken = not known and (name in staying or names.get(folded(name), name) != name)
            if not is_taken and (title not in holders or holders[title].name == name):
                break
            title, name = f"{folder}/{title}", name if known else f"{folder}/{name}"
        kept.append(photo._replace(title=title, name=name))
        holders[title], names[folded(name)] = kept[-1], name
        staying.add(name)
    return kept
