"""What the commands that write an output folder share: their options, and running the batch."""

import contextlib
import dataclasses
import functools
import inspect
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import wavecut
from wavecut.app.batch.settings import (
    Files,
    Keywords,
    Settings,
)
from wavecut.app.cli.console import plain_errors, progress_bar, say
from wavecut.measure.groups import GROUPS, as_groups

_KINDS_SHOWN = 5

Count = Annotated[
    int | None, Option("--segments", "-n", min=1, help="How many superpixels.  [default: 400]")
]
Device = Annotated[Literal["cpu", "cuda"], Option(help="cuda needs an NVIDIA GPU.")]
Model = Annotated[
    Path | None,
    Option(exists=True, dir_okay=False, help="One from wavecut train.  [default: the shipped one]"),
]


@dataclass
class Batch:
    """The options of every batch."""

    photos: Annotated[list[Path], Argument(help="Image files, or folders of them.")]
    out: Annotated[Path, Option("--out", "-o", help="The folder for the results.")]
    mask: Annotated[
        Path | None, Option(exists=True, help="A folder of masks, named like the photos.")
    ] = None
    columns: Annotated[
        list[str] | None,
        Option(
            metavar="GROUPS", help=f"Add to regions.csv, with commas between: {', '.join(GROUPS)}."
        ),
    ] = None
    coco: Annotated[bool, Option("--coco", help="Write coco.json too.")] = False
    polygons: Annotated[
        Path | None,
        Option(metavar="FILE", help="A .geojson, .gpkg or .shp; with {name} in it, one a photo."),
    ] = None
    simplify: Annotated[
        float | None, Option(min=0, max=1e6, help="How many pixels a polygon's border may move.")
    ] = None
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace all uncorrected results in OUT.")
    ] = False
    threads: Annotated[
        int | None, Option(min=1, help="Use at most this many.  [default: every core]")
    ] = None
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None

    def run(self, settings: Settings) -> None:
        """Work through the photos, and exit with 1 if any failed."""
        if self.simplify is not None and self.polygons is None:
            raise typer.BadParameter("--simplify is for --polygons")
        with plain_errors():
            from wavecut.app.batch.folder import OutputFolder
            from wavecut.app.batch.photos import find_photos, stacked
            from wavecut.app.batch.polygons import Polygons, check_polygons
            from wavecut.app.batch.run import Outcome, Status, connect, run_batch

            passed_over: list[Path] = []
            photos = find_photos(self.photos, pass_over=passed_over.append)
            photos = stacked(photos, self.photos) if settings.stack else photos
            groups = as_groups(re.findall(r"[^,\s]+", ",".join(self.columns or ())))
            settings = dataclasses.replace(
                settings, mask=files_in(self.mask), columns=groups or None
            )
            root, polygons = self.out.absolute(), None
            if self.polygons:
                polygons = Polygons(self.polygons, self.simplify or 0, self.overwrite)
                check_polygons(root, polygons)
            folder = OutputFolder(root, settings, wavecut.__version__, self.coco, polygons)
            counts: Counter[Status] = Counter()
            cluster = (
                contextlib.nullcontext() if self.scheduler is None else connect(self.scheduler)
            )
            with cluster as client, progress_bar(settings.function, len(photos)) as advance:

                def report(outcome: Outcome) -> None:
                    counts[outcome.status] += 1
                    if outcome.problem:
                        say(f"failed: {outcome.problem}")
                    advance()

                held = run_batch(photos, folder, report, self.overwrite, self.threads, client)
        parts = [f"{counts[status]} {status.value}" for status in Status if counts[status]]
        if (others := held - len(photos) + counts[Status.FAILED]) > 0:
            parts.append(f"{others} from earlier runs kept")
        if passed_over:
            kinds = sorted({path.suffix.lower() or path.name for path in passed_over})
            shown = ", ".join(kinds[:_KINDS_SHOWN]) + "..." * (len(kinds) > _KINDS_SHOWN)
            parts.append(f"{len(set(passed_over))} passed over as not images ({shown})")
        say(f"{', '.join(parts)}; results are in {self.out}")
        if counts[Status.FAILED]:
            raise typer.Exit(1)


@dataclass
class ImageOptions:
    """How to understand an image's values and axes."""

    color: Annotated[
        bool | None,
        Option("--color/--bands", help="Whether the channels are sRGB.  [default: if 3 or 4]"),
    ] = None
    value_range: Annotated[
        tuple[str, str] | None,
        Option(metavar="LOW HIGH", help="Black and white; for each band, as 0,0,9 80,80,300."),
    ] = None
    volume: Annotated[bool, Option("--volume", help="A bare 3-D array is a volume.")] = False
    channel_axis: Annotated[
        int | None, Option(help="A bare 3-D array has its bands on this axis.")
    ] = None
    spacing: Annotated[
        str | None, Option(metavar="Z,Y,X", help="The size of a pixel along each axis.")
    ] = None
    stack: Annotated[
        bool | None,
        Option("--stack", help="The files named, or each folder's, are one image's bands."),
    ] = None
    series: Annotated[int | None, Option(min=0, help="Which of a file's images, from 0.")] = None
    time: Annotated[int | None, Option(min=0, help="Which time point, from 0.")] = None

    def keywords(self) -> Keywords:
        not_both(volume=self.volume or None, channel_axis=self.channel_axis)
        keywords = dict(vars(self))
        if not keywords.pop("volume") and self.channel_axis is None:
            keywords["channel_axis"] = "auto"
        if self.spacing is not None:
            keywords["spacing"] = _numbers("--spacing", self.spacing)
        if self.value_range:
            lows, highs = (_numbers("--value-range", each) for each in self.value_range)
            count = max(len(lows), len(highs))
            if {len(lows), len(highs)} - {1, count}:
                raise typer.BadParameter("--value-range needs as many lows as highs, or only one")
            ranges = [[lows[band % len(lows)], highs[band % len(highs)]] for band in range(count)]
            keywords["value_range"] = ranges if count > 1 else ranges[0]
        return keywords


def _numbers(flag: str, text: str) -> list[float]:
    try:
        return [float(number) for number in text.split(",")]
    except ValueError:
        raise typer.BadParameter(
            f"{flag} takes numbers with commas between, not {text!r}"
        ) from None


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each parameter that is a dataclass, as options of their own."""
    parameters = inspect.signature(command).parameters
    groups = {
        name: inspect.signature(parameter.annotation).parameters
        for name, parameter in parameters.items()
        if isinstance(parameter.annotation, type) and dataclasses.is_dataclass(parameter.annotation)
    }

    @functools.wraps(command)
    def flat(**options: object) -> None:
        for name, fields in groups.items():
            options[name] = parameters[name].annotation(*map(options.pop, fields))
        command(**options)

    shown = [
        each for name in parameters for each in groups.get(name, {name: parameters[name]}).values()
    ]
    signature = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in shown])
    flat.__signature__ = signature  # type: ignore[attr-defined]
    return flat


def files_in(where: Path | None) -> Files | None:
    return None if where is None else Files(str(where.resolve()))


def gpu_of(device: str) -> str | None:
    """The CPU is no setting, so that naming it changes nothing."""
    return None if device == "cpu" else device


def not_both(**options: object) -> None:
    if None not in options.values():
        raise typer.BadParameter(f"give --{' or --'.join(options).replace('_', '-')}, not both")


def for_method(method: str | None, *owners: str, **options: object) -> Keywords:
    """The options that were given, which only the methods in `owners` take."""
    given = {name: value for name, value in options.items() if value is not None}
    if given and method not in owners:
        flag = next(iter(given)).replace("_", "-")
        raise typer.BadParameter(f"--{flag} is for --method {' or '.join(owners)}")
    return given
