"""Writing a file so that it is either whole or untouched."""

import contextlib
import os
import uuid
from collections.abc import Iterator
from pathlib import Path

#: What an unfinished file is called; one is left behind only if the process is killed.
UNFINISHED = ".wavecut-*.part"


@contextlib.contextmanager
def replacing(path: Path, durable: bool = False) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` if the block ends well.

    A `durable` file, which could not be made again, reaches the disk first.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(UNFINISHED.replace("*", uuid.uuid4().hex))
    try:
        yield unfinished
        if durable:
            with unfinished.open("r+b") as file:
                os.fsync(file.fileno())
        unfinished.replace(path)
    except BaseException:
        unfinished.unlink(missing_ok=True)
        raise
