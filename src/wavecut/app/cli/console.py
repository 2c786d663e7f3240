"""What the commands show while they run."""

import contextlib
import logging
import os
import sys
import time
from collections.abc import Callable, Iterator

import typer

from wavecut.core.checks import DeviceError

INTERRUPTED = 130
_SECONDS_PER_FRAME = 0.1


def say(message: str) -> None:
    """Print a line on standard error. A file's name cannot move the cursor or set a colour."""
    shown = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in message)
    print(shown, file=sys.stderr, flush=True)


class _Notices(logging.Handler):
    """Says each thing once, though the library may log it for every file."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._said:
            self._said.add(message)
            say(message)


@contextlib.contextmanager
def plain_errors() -> Iterator[None]:
    """End on a user's error with one line and status 2, and on Ctrl-C at once."""
    logging.getLogger("wavecut").handlers = [_Notices()]
    try:
        yield
    except (ValueError, OSError, ImportError, DeviceError) as error:
        say(f"error: {error}")
        raise typer.Exit(2) from None
    except KeyboardInterrupt:
        say("stopped")
        os._exit(INTERRUPTED)  # Every file is written atomically, so no thread need finish.


@contextlib.contextmanager
def progress_bar(title: str, total: int) -> Iterator[Callable[[], None]]:
    """A function to call after each step. The bar shows only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    # Without a thread of its own, whose locks a fork could copy while they are held.
    with Progress(*columns, console=Console(stderr=True), auto_refresh=False) as progress:
        task, drawn = progress.add_task(title, total=total), 0.0

        def advance() -> None:
            nonlocal drawn
            progress.advance(task)
            if time.monotonic() > drawn + _SECONDS_PER_FRAME:
                drawn = time.monotonic()
                progress.refresh()

        yield advance
