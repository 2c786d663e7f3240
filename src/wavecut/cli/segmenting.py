"""The commands that write an output folder."""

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


def superpixels(
    photos: Photos,
    out: Out,
    n_segments: Count = None,
    compactness: Annotated[
        float | None,
        Option(min=1e-3, max=1e6, help="Higher gives rounder superpixels.  [default: 10]"),
    ] = None,
    color: Color = None,
    value_range: ValueRange = None,
    volume: Volume = False,
    channel_axis: ChannelAxis = None,
    spacing: Spacing = None,
    coco: Coco = False,
    overwrite: Overwrite = False,
    threads: Threads = None,
) -> None:
    """Divide photos into superpixels."""
    settings = _given(function="superpixels", n_segments=n_segments, compactness=compactness)
    settings |= _image_settings(color, value_range, volume, channel_axis, spacing)
    _run(photos, out, settings, coco=coco, overwrite=overwrite, threads=threads)


def segment(
    photos: Photos,
    out: Out,
    method: Annotated[Literal["color"], Option(help="How superpixels are grouped.")] = "color",
    regions: Annotated[int | None, Option(min=1, help="Exactly this many regions.")] = None,
    threshold: Annotated[
        float | None, Option(min=0, max=1, help="Or a scale, from fine to coarse.  [default: 0.5]")
    ] = None,
    n_segments: Count = None,
    color: Color = None,
    value_range: ValueRange = None,
    volume: Volume = False,
    channel_axis: ChannelAxis = None,
    spacing: Spacing = None,
    coco: Coco = False,
    overwrite: Overwrite = False,
    threads: Threads = None,
) -> None:
    """Divide photos into regions."""
    if regions is not None and threshold is not None:
        raise typer.BadParameter("give --regions or --threshold, not both")
    settings = _given(
        function="segment",
        method=method,
        n_regions=regions,
        threshold=threshold,
        n_segments=n_segments,
    )
    settings |= _image_settings(color, value_range, volume, channel_axis, spacing)
    _run(photos, out, settings, coco=coco, overwrite=overwrite, threads=threads)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _image_settings(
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
    settings = _given(
        color=color, value_range=value_range, channel_axis=channel_axis, spacing=steps
    )
    return settings | {"channel_axis": None} if volume else settings


def _run(inputs: list[Path], out: Path, settings: dict[str, Any], **how: Any) -> None:
    with plain_errors():
        from wavecut.batch.photos import find_photos
        from wavecut.batch.running import run_batch
        from wavecut.batch.work import Outcome, Status

        photos = find_photos(inputs)
        counts: Counter[Status] = Counter()
        with progress_bar(settings["function"], len(photos)) as advance:

            def report(outcome: Outcome) -> None:
                counts[outcome.status] += 1
                if outcome.problem:
                    say(f"failed: {outcome.problem}")
                advance()

            held = run_batch(photos, out, settings, report, **how)
    parts = [f"{counts[status]} {status.value}" for status in Status if counts[status]]
    if (others := held - len(photos) + counts[Status.FAILED]) > 0:
        parts.append(f"{others} from earlier runs kept")
    say(f"{', '.join(parts)}; results are in {out}")
    if counts[Status.FAILED]:
        raise typer.Exit(1)
