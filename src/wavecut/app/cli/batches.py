"""The commands that write an output folder: `superpixels`, `segment`, `foods` and `review`."""

import dataclasses
import threading
import webbrowser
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
    Multiscale,
    Segment,
    Slic,
)
from wavecut.app.cli.console import plain_errors, say
from wavecut.app.cli.options import (
    Batch,
    Count,
    Device,
    ImageOptions,
    Model,
    files_in,
    for_method,
    gpu_of,
    not_both,
    with_groups,
)

Weight = Annotated[float | None, Option(min=0, max=1e6, help="fms: its weight in Eq. 11.")]
Parameter = Annotated[float | None, Option(min=0, help="sncut: by default, the paper's value.")]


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


@with_groups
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
    not_both(size=size, segments=n_segments)
    own = for_method(method, "fms", times=times, **vars(fms))
    own |= for_method(method, "multiscale", "fms", texture=texture)
    own |= for_method(method, "multiscale", "slic", compactness=compactness)
    own |= for_method(
        method, "multiscale", size=size, edges=edges, edge_maps=edge_maps, device=gpu_of(device)
    )
    if device != "cpu" and any((texture, edges, edge_maps, image.volume, image.spacing)):
        raise typer.BadParameter("a GPU takes no --texture, --edges, --volume or --spacing")
    if times:
        own["return_times"] = own.pop("times")
    if edge_maps:
        own["edges"] = files_in(own.pop("edge_maps"))
    if texture is not None:
        own["texture"] = _texture(method, texture)
    kind = {"multiscale": Multiscale, "fms": Fms, "slic": Slic}[method]
    batch.run(kind(n_segments=n_segments, **own, **image.keywords()))


def _texture(method: str, texture: str) -> str | float | Files | None:
    if texture in (("textons", "gabor") if method == "fms" else ("auto",)):
        return texture
    if method == "fms" and Path(texture).exists():
        return files_in(Path(texture))
    if method != "fms" and texture.replace(".", "", 1).isdecimal():
        return float(texture)
    choices = "textons, gabor or a folder" if method == "fms" else "a weight or auto"
    raise typer.BadParameter(f"--texture must be {choices}, not {texture!r}")


@with_groups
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
    not_both(regions=regions, threshold=threshold)
    not_both(regions=regions, size=size)
    not_both(threshold=threshold, size=size)
    if size and min_size and min_size > size:
        raise typer.BadParameter("--min-size must be at most --size, the mean")
    not_both(labels=labels, segments=n_segments)
    settings = Segment(
        method=method,
        n_regions=regions,
        threshold=threshold,
        size=size,
        min_size=min_size,
        graph=graph,
        n_segments=n_segments,
        labels=files_in(labels),
        sncut=for_method(method, "sncut", **vars(sncut)) or None,
        **for_method(method, "deep", device=gpu_of(device)),
        **image.keywords(),
    )
    batch.run(settings)


@with_groups
def foods(
    batch: Batch,
    model: Model = None,
    crops: Annotated[
        bool | None, Option("--crops", help="Write each item's cut-out in crops/NAME/.")
    ] = None,
    device: Device = "cpu",
) -> None:
    """Mark each food in meal photos."""
    settings = Foods(crops=crops, device=gpu_of(device))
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
        Path,
        Argument(
            exists=True, file_okay=False, help="The results of foods, segment or superpixels."
        ),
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
        from wavecut.app.batch.claiming import reopen_output
        from wavecut.app.review.server import HOST, create_server
        from wavecut.app.review.session import Session

        with reopen_output(out) as folder:
            server = create_server(Session(folder), port)
            address = f"http://{HOST}:{server.effective_port}/"
            say(f"reviewing {out} at {address} until Ctrl-C; each edit is saved at once")
            if browser:
                threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
            server.run()
