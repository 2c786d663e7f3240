"""What the commands show while they run."""

import contextlib
import logging
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from wavecut.core.checks import DeviceError

INTERRUPTED = 130

Photos = Annotated[
    list[Path], Argument(help="Image files, or folders of them.", show_default=False)
]
Out = Annotated[Path, Option("--out", "-o", help="The folder for the results.", show_default=False)]
Count = Annotated[
    int | None, Option("--segments", "-n", min=1, help="How many superpixels.  [default: 400]")
]
Coco = Annotated[bool, Option("--coco", help="Write coco.json too.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace all the results that OUT holds.")]
Threads = Annotated[int | None, Option(min=1, help="Use at most this many.  [default: every core]")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
Device = Annotated[Literal["cpu", "cuda"], Option(help="cuda needs an NVIDIA GPU.")]
Color = Annotated[
    bool | None,
    Option("--color/--bands", help="Whether the channels are sRGB.  [default: if 3 or 4]"),
]
ValueRange = Annotated[
    tuple[float, float] | None, Option(metavar="LOW HIGH", help="The values of black and white.")
]
Volume = Annotated[bool, Option("--volume", help="A bare 3-D array is a volume.")]
ChannelAxis = Annotated[int | None, Option(help="A bare 3-D array has its bands on this axis.")]
Spacing = Annotated[
    str | None, Option(metavar="Z,Y,X", help="The size of a pixel along each axis.")
]
Mask = Annotated[Path | None, Option(exists=True, help="A folder of masks, named like the photos.")]


def say(message: str) -> None:
    """Print a line on standard error. A file's name cannot move the cursor or set a colour."""
    shown = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in message)
    print(shown, file=sys.stderr, flush=True)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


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
    with Progress(*columns, console=Console(stderr=True)) as progress:
        task = progress.add_task(title, total=total)
        yield lambda: progress.advance(task)


def files(where: Path | None) -> dict[str, str] | None:
    """The setting for a keyword whose array each photo has in a file."""
    return None if where is None else {"files": str(where.resolve())}


def gpu(device: str) -> str | None:
    """The CPU is no setting, so that naming it changes nothing."""
    return None if device == "cpu" else device


def for_method(method: str | None, owners: tuple[str, ...], **options: Any) -> dict[str, Any]:
    """The options that were given, which must be among the chosen method's."""
    chosen = given(**options)
    if chosen and method not in owners:
        flag = next(iter(chosen)).replace("_", "-")
        raise typer.BadParameter(f"--{flag} is for --method {' or '.join(owners)}")
    return chosen


def given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def image_settings(
    color: bool | None,
    value_range: tuple[float, float] | None,
    volume: bool,
    channel_axis: int | None,
    spacing: str | None,
) -> dict[str, Any]:
    if volume and channel_axis is not None:
        raise typer.BadParameter("give --volume or --channel-axis, not both")
    try:
        steps = None if spacing is None else [float(step) for step in spacing.split(",")]
    except ValueError:
        raise typer.BadParameter(
            f"--spacing takes numbers with commas between, not {spacing!r}"
        ) from None
    settings = given(color=color, value_range=value_range, channel_axis=channel_axis, spacing=steps)
    return settings | {"channel_axis": None} if volume else settings


def _cluster(address: str | None) -> contextlib.AbstractContextManager[Any]:
    if address is None:
        return contextlib.nullcontext()
    from wavecut.app.batch.cluster import connect

    return connect(address)


def run(
    inputs: list[Path], out: Path, settings: dict[str, Any], scheduler: str | None, **how: Any
) -> None:
    """Work through the photos, and exit with 1 if any failed."""
    with plain_errors():
        from wavecut.app.batch.photos import find_photos
        from wavecut.app.batch.run import Outcome, Status, run_batch

        photos = find_photos(inputs)
        counts: Counter[Status] = Counter()
        with (
            _cluster(scheduler) as client,
            progress_bar(settings["function"], len(photos)) as advance,
        ):

            def report(outcome: Outcome) -> None:
                counts[outcome.status] += 1
                if outcome.problem:
                    say(f"failed: {outcome.problem}")
                advance()

            held = run_batch(photos, out, settings, report, client=client, **how)
    parts = [f"{counts[status]} {status.value}" for status in Status if counts[status]]
    if (others := held - len(photos) + counts[Status.FAILED]) > 0:
        parts.append(f"{others} from earlier runs kept")
    say(f"{', '.join(parts)}; results are in {out}")
    if counts[Status.FAILED]:
        raise typer.Exit(1)
