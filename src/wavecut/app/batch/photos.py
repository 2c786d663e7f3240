"""Finding the photos that a command names, and naming their results."""

import hashlib
import itertools
import json
import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

import wavecut
from wavecut.app.batch.outputs import PHOTO_WRITERS, SUMMARY_WRITERS
from wavecut.app.batch.settings import Settings
from wavecut.io.formats import is_image, is_side_car, is_zarr, stem_of
from wavecut.io.images import files_of

#: The folder that marks its parent as one of wavecut's outputs.
MARKER = ".wavecut"
_OWN_FILES = (*PHOTO_WRITERS, *SUMMARY_WRITERS, "manifest.json", "corrections")


class Photo(NamedTuple):
    path: Path  #: absolute
    title: str  #: the path below the folder that was named, with forward slashes
    name: str  #: the same without its suffix, unless another photo would then share it
    bands: tuple[Path, ...] = ()  #: its files, if it is a stack of several; `path` is the first

    @property
    def paths(self) -> tuple[Path, ...]:
        return self.bands or (self.path,)

    def read(self, settings: Settings) -> np.ndarray:
        return wavecut.read_image(self.paths, **settings.selection())

    def digest(self, settings: Settings | None = None, companions: Iterable[Path] = ()) -> str:
        """The SHA-256 of its values' files, and after a `+` that of each companion and side-car."""
        files = [file for path in self.paths for file in files_of(path)]
        side_cars = [file for file in files if is_side_car(file)]
        own = [digest_of(file) for file in files if file not in side_cars]
        if settings and (settings.series or settings.time):
            own.append(f"series {settings.series or 0}, time {settings.time or 0}")
        others = [*(file for path in companions for file in files_of(path)), *side_cars]
        return "+".join([own[0] if len(own) == 1 else _json_digest(own), *map(digest_of, others)])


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
        return _json_digest(listing)
    digest = hashlib.sha256()
    with path.open("rb", buffering=0) as file:
        while block := file.read(
            2**16
        ):  # `file_digest` takes longer to clear its buffer than to read a thumbnail.
            digest.update(block)
    return digest.hexdigest()


def _json_digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def find_photos(
    inputs: Sequence[Path],
    is_wanted: Callable[[Path], bool] = is_image,
    pass_over: Callable[[Path], object] = lambda _: None,
) -> list[Photo]:
    """Each named file, and every image below each named folder, once."""
    titles: dict[Path, str] = {}
    for given in (Path(os.path.abspath(path)) for path in inputs):  # noqa: PTH100 (links keep their names)
        if given.is_dir() and not is_zarr(given):
            for path in _walk(given, is_wanted, pass_over, frozenset()):
                titles.setdefault(path, "/".join(path.parts[len(given.parts) :]))
        elif os.path.lexists(given):
            titles.setdefault(given, given.name)
        else:
            raise FileNotFoundError(f"there is no file or folder {given}")
    if not titles:
        raise FileNotFoundError(f"found no file to read in {', '.join(map(str, inputs))}")
    return _named(titles)


def stacked(files: list[Photo], inputs: Sequence[Path]) -> list[Photo]:
    """One photo of the files that were named, in that order, and one of each folder's, by name."""
    named = {Path(os.path.abspath(path)) for path in inputs}  # noqa: PTH100
    folders = defaultdict(list)
    for file in sorted(files, key=lambda file: _natural(file.path.name)):
        if file.path not in named:
            title = file.title.rpartition("/")[0] or file.path.parent.name
            folders[file.path.parent, title].append(file.path)
    stacks = {tuple(paths): title for (_, title), paths in folders.items()}
    if paths := [file.path for file in files if file.path in named]:
        # `scene_B2` and `scene_B3` are `scene`.
        words = [re.split(r"(?=[-_. ])", stem_of(path)) for path in paths]
        shared = itertools.takewhile(lambda each: len(set(each)) == 1, zip(*words, strict=False))
        stacks[tuple(paths)] = "".join(each[0] for each in shared) or paths[0].parent.name
    photos = [Photo(bands[0], title, title, bands) for bands, title in stacks.items()]
    return keep_names(photos, [])


def _natural(name: str) -> list[tuple[str, int]]:
    """B2 comes before B10, and B8 before B8A."""
    parts = re.findall(r"(\D*)(\d*)", folded(stem_of(Path(name))))
    return [(text, int(number or -1)) for text, number in parts]


def _walk(
    folder: Path,
    is_wanted: Callable[[Path], bool],
    pass_over: Callable[[Path], object],
    above: frozenset[Path],
) -> Iterator[Path]:
    """Links are followed, but not in a circle. Hidden files and wavecut's results are left out."""
    if (real := real_path(folder)) in above:
        return
    skipped = _OWN_FILES if is_output(folder) else ()
    for path in sorted(folder.iterdir(), key=lambda path: os.path.normcase(path.name)):
        if path.name.startswith(".") or path.name in skipped:
            continue
        try:
            if path.is_dir():
                yield from (
                    [path] if is_zarr(path) else _walk(path, is_wanted, pass_over, above | {real})
                )
            elif is_wanted(path) and (path.is_file() or not path.exists()):
                yield path
            elif not is_side_car(path):
                pass_over(path)
        except OSError:
            yield path  # It fails alone when it is read.


def _named(titles: dict[Path, str]) -> list[Photo]:
    """Names clash if they differ only in case, since the output may be on a disk that ignores it."""
    if len(set(map(folded, titles.values()))) < len(titles):
        root = os.path.commonpath(list(titles))
        titles = {path: path.relative_to(root).as_posix() for path in titles}
    names = {path: title.removesuffix(path.name) + stem_of(path) for path, title in titles.items()}
    while True:
        uses = Counter(map(folded, names.values()))
        clashing = {path: title for path, title in titles.items() if uses[folded(names[path])] > 1}
        if clashing.items() <= names.items():
            return [Photo(path, title, names[path]) for path, title in titles.items()]
        names |= clashing


def without_suffix(title: str) -> str:
    return (path := Path(title)).with_name(stem_of(path)).as_posix()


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
