"""The `superpixels` and `segment` commands."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Option

from wavecut.app.cli import options
from wavecut.app.cli.options import files, for_method, given

Weight = Annotated[float | None, Option(min=0, max=1e6, help="fms: its weight in Eq. 11.")]
Parameter = Annotated[float | None, Option(min=0, help="sncut: by default, the paper's value.")]


def superpixels(
    photos: options.Photos,
    out: options.Out,
    n_segments: options.Count = None,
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
    color_weight: Weight = None,
    texture_weight: Weight = None,
    velocity: Annotated[Literal["fms", "ergc"] | None, Option(help="fms: Eq. 11 or 14.")] = None,
    seeding: Annotated[
        Literal["entropy", "grid"] | None, Option(help="fms: the first seeds.")
    ] = None,
    centers: Annotated[
        Literal["running", "fixed"] | None, Option(help="fms: Eq. 7, or not.")
    ] = None,
    refine: Annotated[bool | None, Option("--refine/--no-refine", help="fms: section 2.5.")] = None,
    times: Annotated[bool | None, Option("--times", help="fms: write times/NAME.npy.")] = None,
    mask: options.Mask = None,
    color: options.Color = None,
    value_range: options.ValueRange = None,
    volume: options.Volume = False,
    channel_axis: options.ChannelAxis = None,
    spacing: options.Spacing = None,
    coco: options.Coco = False,
    overwrite: options.Overwrite = False,
    device: options.Device = "cpu",
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Divide photos into superpixels."""
    if size is not None and n_segments is not None:
        raise typer.BadParameter("give --size or --segments, not both")
    for_method(method, ("fms",), times=times)
    for_method(method, ("multiscale", "fms"), texture=texture)
    for_method(method, ("multiscale",), edges=edges, edge_maps=edge_maps)
    if device != "cpu" and any((texture, edges, edge_maps, volume, spacing)):
        raise typer.BadParameter("a GPU takes no --texture, --edges, --volume or --spacing")
    settings = {
        "function": "superpixels" if method == "multiscale" else method,
        **given(
            n_segments=n_segments,
            texture=_texture(method, texture),
            return_times=times,
            mask=files(mask),
        ),
        **for_method(method, ("multiscale",), size=size, device=options.gpu(device)),
        **given(edges=files(edge_maps) or edges),
        **for_method(method, ("multiscale", "slic"), compactness=compactness),
        **for_method(method, ("fms",), color_weight=color_weight, texture_weight=texture_weight),
        **for_method(
            method, ("fms",), velocity=velocity, seeding=seeding, centers=centers, refine=refine
        ),
        **options.image_settings(color, value_range, volume, channel_axis, spacing),
    }
    options.run(photos, out, settings, scheduler, coco=coco, overwrite=overwrite, threads=threads)


def _texture(method: str, texture: str | None) -> Any:
    if texture is None or texture in (("textons", "gabor") if method == "fms" else ("auto",)):
        return texture
    if method == "fms" and Path(texture).exists():
        return files(Path(texture))
    if method != "fms" and texture.replace(".", "", 1).isdecimal():
        return float(texture)
    choices = "textons, gabor or a folder" if method == "fms" else "a weight or auto"
    raise typer.BadParameter(f"--texture must be {choices}, not {texture!r}")


def segment(
    photos: options.Photos,
    out: options.Out,
    method: Annotated[
        Literal["learned", "deep", "color", "sncut"] | None,
        Option(help="[default: learned for photos; color for GeoTIFFs and the rest]"),
    ] = None,
    regions: Annotated[int | None, Option(min=1, help="Exactly this many regions.")] = None,
    threshold: Annotated[
        float | None, Option(min=0, max=1, help="Or a scale, from fine to coarse.  [default: 0.5]")
    ] = None,
    n_segments: options.Count = None,
    labels: Annotated[
        Path | None,
        Option(exists=True, help="A folder of your own superpixels, named like the photos."),
    ] = None,
    graph: Annotated[
        bool | None, Option("--graph", help="Draw the weighted graph in graphs/NAME.jpg.")
    ] = None,
    sigma: Parameter = None,
    compactness: Parameter = None,
    radius: Parameter = None,
    sigma_color: Parameter = None,
    beta: Parameter = None,
    epsilon_color: Parameter = None,
    epsilon_texture: Parameter = None,
    texture: Annotated[
        bool | None, Option("--texture/--no-texture", help="sncut: its texture cue.")
    ] = None,
    mask: options.Mask = None,
    color: options.Color = None,
    value_range: options.ValueRange = None,
    volume: options.Volume = False,
    channel_axis: options.ChannelAxis = None,
    spacing: options.Spacing = None,
    coco: options.Coco = False,
    overwrite: options.Overwrite = False,
    device: options.Device = "cpu",
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Divide photos into regions."""
    if regions is not None and threshold is not None:
        raise typer.BadParameter("give --regions or --threshold, not both")
    if labels is not None and n_segments is not None:
        raise typer.BadParameter("give --labels or --segments, not both")
    sncut = {
        **for_method(method, ("sncut",), sigma=sigma, compactness=compactness, radius=radius),
        **for_method(method, ("sncut",), sigma_color=sigma_color, beta=beta, texture=texture),
        **for_method(
            method, ("sncut",), epsilon_color=epsilon_color, epsilon_texture=epsilon_texture
        ),
    }
    settings = {
        **given(
            function="segment", method=method, n_regions=regions, threshold=threshold, graph=graph
        ),
        **given(n_segments=n_segments, labels=files(labels), mask=files(mask), sncut=sncut or None),
        **for_method(method, ("deep",), device=options.gpu(device)),
        **options.image_settings(color, value_range, volume, channel_axis, spacing),
    }
    options.run(photos, out, settings, scheduler, coco=coco, overwrite=overwrite, threads=threads)
