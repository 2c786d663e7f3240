"""What the commands that write an output folder share: their options, and running the batch."""

import contextlib
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from wavecut.cli.terminal import plain_errors, progress_bar, say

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
    from wavecut.batch.cluster import connect

    return connect(address)


def run(
    inputs: list[Path], out: Path, settings: dict[str, Any], scheduler: str | None, **how: Any
) -> None:
    """Work through the photos, and exit with 1 if any failed."""
    with plain_errors():
        from wavecut.batch.photos import find_photos
        from wavecut.batch.running import run_batch
        from wavecut.batch.work import Outcome, Status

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
