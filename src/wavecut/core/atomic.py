"""Writing a file so that it is either whole or untouched."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

#: What an unfinished file is called; one is left behind only if the process is killed.
UNFINISHED = ".wavecut-*.part"


@contextlib.contextmanager
def replacing(path: Path, durable: bool = False) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` if the block ends well.

    A `durable` file, which could not be made again, reaches the disk first.
    """
    if not (folder := path.parent).is_dir():  # `mkdir` would wait for others who write there.
        folder.mkdir(parents=True, exist_ok=True)
    unfinished = _unfinished(path)
    try:
        yield unfinished
        if durable:
            with unfinished.open("r+b") as file:
                os.fsync(file.fileno())
        if unfinished.is_dir():
            remove(path)
        unfinished.replace(path)
    except BaseException:
        remove(unfinished)
        raise


@contextlib.contextmanager
def scratch_folder(path: Path) -> Iterator[Path]:
    """An empty folder beside `path`, in which to make what several files or a library's name need."""
    folder = _unfinished(path.absolute())
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        remove(folder)


def remove(path: Path) -> None:
    """Delete a file, or the folder of a Zarr store, which is first moved so as to go all at once."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path.rename(_unfinished(path)), ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def _unfinished(path: Path) -> Path:
    return path.with_name(UNFINISHED.replace("*", os.urandom(16).hex()))
