"""The commands that write an output folder: `superpixels`, `segment`, `foods` and `review`."""

import contextlib
import dataclasses
import functools
import inspect
import re
import threading
import webbrowser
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
    Fms,
    Foods,
    Keywords,
    Multiscale,
    Segment,
    Settings,
    Slic,
)
from wavecut.app.cli.console import plain_errors, progress_bar, say
from wavecut.measure.groups import GROUPS, as_groups

_KINDS_SHOWN = 5

Count = Annotated[
    int | None, Option("--segments", "-n", min=1, help="How many superpixels.  [default: 400]")
]
Device = Annotated[Literal["cpu", "cuda"], Option(help="cuda needs an NVIDIA GPU.")]
Weight = Annotated[float | None, Option(min=0, max=1e6, help="fms: its weight in Eq. 11.")]
Parameter = Annotated[float | None, Option(min=0, help="sncut: by default, the paper's value.")]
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
            settings = dataclasses.replace(settings, mask=_files(self.mask), columns=groups or None)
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
        _not_both(volume=self.volume or None, channel_axis=self.channel_axis)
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


@dataclass
class FmsOptions:
    color_weight: Weight = None
    texture_weight: Weight = None
    velocity: Annotated[Literal["fms", "ergc"] | None, Option(help="fms: Eq. 11 or 14.")] = None
    seeding: Annotated[Literal["entropy", "grid"] | None, Option(help="fms: first seeds.")] = None
    centers: Annotated[Literal["running", "fixed"] | None, Option(help="fms: see Eq. 7.")] = None
    refine: Annotated[bool | None, Option("--refine/--no-refine", help="fms: section 2.5.")] = None


@dataclass
class SncutOptions:
    sigma: Parameter = None
    compactness: Parameter = None
    radius: Parameter = None
    sigma_color: Parameter = None
    beta: Parameter = None
    epsilon_color: Parameter = None
    epsilon_texture: Parameter = None
    texture: Annotated[
        bool | None, Option("--texture/--no-texture", help="sncut: whether texture counts.")
    ] = None


def _with_groups(command: Callable[..., None]) -> Callable[..., None]:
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


def _files(where: Path | None) -> Files | None:
    return None if where is None else Files(str(where.resolve()))


def _gpu(device: str) -> str | None:
    """The CPU is no setting, so that naming it changes nothing."""
    return None if device == "cpu" else device


def _not_both(**options: object) -> None:
    if None not in options.values():
        raise typer.BadParameter(f"give --{' or --'.join(options).replace('_', '-')}, not both")


def _for_method(method: str | None, *owners: str, **options: object) -> Keywords:
    """The options that were given, which only the methods in `owners` take."""
    given = {name: value for name, value in options.items() if value is not None}
    if given and method not in owners:
        flag = next(iter(given)).replace("_", "-")
        raise typer.BadParameter(f"--{flag} is for --method {' or '.join(owners)}")
    return given


@_with_groups
def superpixels(
    *,
    batch: Batch,
    n_segments: Count = None,
    size: Annotated[float | None, Option(min=1, help="Or their mean number of pixels.")] = None,
    method: Annotated[
        Literal["multiscale", "fms", "slic"], Option(help="wavecut's own, or a paper's.")
    ] = "multiscale",
    compactness: Annotated[
        float | None,
        Option(min=1e-3, max=1e6, help="Higher gives rounder superpixels.  [default: 10]"),
    ] = None,
    texture: Annotated[
        str | None,
        Option(help="A weight, or auto. fms: textons, gabor, or a folder of .npy features."),
    ] = None,
    edges: Annotated[
        bool | None, Option("--edges", help="Follow learned edges: slower, more accurate.")
    ] = None,
    edge_maps: Annotated[
        Path | None, Option(exists=True, help="Or a folder of your own, named like the photos.")
    ] = None,
    fms: FmsOptions,
    times: Annotated[bool | None, Option("--times", help="fms: write times/NAME.npy.")] = None,
    image: ImageOptions,
    device: Device = "cpu",
) -> None:
    """Divide photos into superpixels."""
    _not_both(size=size, segments=n_segments)
    own = _for_method(method, "fms", times=times, **vars(fms))
    own |= _for_method(method, "multiscale", "fms", texture=texture)
    own |= _for_method(method, "multiscale", "slic", compactness=compactness)
    own |= _for_method(
        method, "multiscale", size=size, edges=edges, edge_maps=edge_maps, device=_gpu(device)
    )
    if device != "cpu" and any((texture, edges, edge_maps, image.volume, image.spacing)):
        raise typer.BadParameter("a GPU takes no --texture, --edges, --volume or --spacing")
    if times:
        own["return_times"] = own.pop("times")
    if edge_maps:
        own["edges"] = _files(own.pop("edge_maps"))
    if texture is not None:
        own["texture"] = _texture(method, texture)
    kind = {"multiscale": Multiscale, "fms": Fms, "slic": Slic}[method]
    batch.run(kind(n_segments=n_segments, **own, **image.keywords()))


def _texture(method: str, texture: str) -> str | float | Files | None:
    if texture in (("textons", "gabor") if method == "fms" else ("auto",)):
        return texture
    if method == "fms" and Path(texture).exists():
        return _files(Path(texture))
    if method != "fms" and texture.replace(".", "", 1).isdecimal():
        return float(texture)
    choices = "textons, gabor or a folder" if method == "fms" else "a weight or auto"
    raise typer.BadParameter(f"--texture must be {choices}, not {texture!r}")


@_with_groups
def segment(
    *,
    batch: Batch,
    method: Annotated[
        Literal["learned", "deep", "ward", "color", "sncut"] | None,
        Option(help="[default: learned for photos; ward for maps, many bands and volumes]"),
    ] = None,
    regions: Annotated[int | None, Option(min=1, help="Exactly this many regions.")] = None,
    threshold: Annotated[
        float | None, Option(min=0, max=1, help="Or a scale, from fine to coarse.  [default: 0.5]")
    ] = None,
    size: Annotated[float | None, Option(min=1, help="Or their mean number of pixels.")] = None,
    min_size: Annotated[
        int | None, Option(min=0, help="A region with fewer pixels joins a neighbour.")
    ] = None,
    n_segments: Annotated[
        int | None,
        Option("--segments", "-n", min=1, help="How many superpixels.  [default: as suits]"),
    ] = None,
    labels: Annotated[
        Path | None,
        Option(exists=True, help="A folder of your own superpixels, named like the photos."),
    ] = None,
    graph: Annotated[
        bool | None, Option("--graph", help="Draw the weighted graph in graphs/NAME.jpg.")
    ] = None,
    sncut: SncutOptions,
    image: ImageOptions,
    device: Device = "cpu",
) -> None:
    """Divide photos into regions."""
    _not_both(regions=regions, threshold=threshold)
    _not_both(regions=regions, size=size)
    _not_both(threshold=threshold, size=size)
    if size and min_size and min_size > size:
        raise typer.BadParameter("--min-size must be at most --size, the mean")
    _not_both(labels=labels, segments=n_segments)
    settings = Segment(
        method=method,
        n_regions=regions,
        threshold=threshold,
        size=size,
        min_size=min_size,
        graph=graph,
        n_segments=n_segments,
        labels=_files(labels),
        sncut=_for_method(method, "sncut", **vars(sncut)) or None,
        **_for_method(method, "deep", device=_gpu(device)),
        **image.keywords(),
    )
    batch.run(settings)


@_with_groups
def foods(
    batch: Batch,
    model: Model = None,
    crops: Annotated[
        bool | None, Option("--crops", help="Write each item's cut-out in crops/NAME/.")
    ] = None,
    device: Device = "cpu",
) -> None:
    """Mark each food in meal photos."""
    settings = Foods(crops=crops, device=_gpu(device))
    if model:
        with plain_errors():
            from wavecut.app.batch.photos import digest_of

            wavecut.FoodModel.load(model)
            settings = dataclasses.replace(
                settings, model=str(model.resolve()), model_sha256=digest_of(model)
            )
    batch.run(settings)


def review(
    out: Annotated[
        Path, Argument(exists=True, file_okay=False, help="The results of foods or segment.")
    ],
    port: Annotated[
        int,
        Option(
            min=0,
            max=65535,
            help="On 127.0.0.1.  [default: the one that the folder last had]",
            show_default=False,
        ),
    ] = 0,
    browser: Annotated[bool, Option(help="Open the page.")] = True,
) -> None:
    """Check and correct results on a local page."""
    with plain_errors():
        from wavecut.app.batch.folder import reopen_output
        from wavecut.app.review.server import HOST, create_server
        from wavecut.app.review.session import Session

        with reopen_output(out) as folder:
            server = create_server(Session(folder), port)
            address = f"http://{HOST}:{server.effective_port}/"
            say(f"reviewing {out} at {address} until Ctrl-C; each edit is saved at once")
            if browser:
                threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
            server.run()
