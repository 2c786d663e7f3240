"""Finding the photos that a command names, and naming their results."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from wavecut.files.kinds import SUFFIXES, is_zarr

#: The folder that marks its parent as one of wavecut's outputs.
MARKER = ".wavecut"
RESULT_FOLDERS = ("labels", "overlays", "crops", "graphs", "times")


class Photo(NamedTuple):
    path: Path  #: absolute
    title: str  #: the path below the folder that was named, with forward slashes
    name: str  #: the same without its suffix, unless another photo would then share it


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
    skipped = RESULT_FOLDERS if (folder / MARKER).is_dir() else ()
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
