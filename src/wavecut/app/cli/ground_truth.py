"""The commands that take ground truth: `evaluate`, `benchmark` and `train`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import wavecut
from wavecut.app.cli.console import plain_errors, progress_bar, say
from wavecut.app.cli.options import Model

if TYPE_CHECKING:
    import numpy as np

    from wavecut.app.batch.photos import Photo

Boundaries = Annotated[
    bool, Option("--boundaries", help="Add the BSDS boundary score, which is slow.")
]
Ignore = Annotated[
    list[str] | None,
    Option(
        metavar="LABEL",
        help="Leave this label, #rrggbb colour or class name out of the ground truth; may be "
        "repeated. With none, a lone 255 stays in.",
    ),
]
Saved = Annotated[
    list[str] | None, Option(metavar="NAME=FOLDER", help="Add another program's saved results.")
]
_METHODS = "wavecut,fms,ergc,slic,skimage-slic,learned,color,sncut,felzenszwalb"


def _ignored(given: list[str] | None) -> list[int | str] | None:
    if not given:
        return None
    if "none" in given and len(given) > 1:
        raise typer.BadParameter("--ignore none goes with no other --ignore")
    return [
        int(each) if each.removeprefix("-").isdecimal() else each
        for each in given
        if each != "none"
    ]


def evaluate(
    out: Annotated[
        Path, Argument(exists=True, help="An output folder, or anyone's label or ucm2 files.")
    ],
    ground_truth: Annotated[
        Path, Argument(exists=True, help="Files named like the photos, COCO, or a reviewed folder.")
    ],
    csv: Annotated[
        Path | None, Option("--csv", "-o", help="Write each image's scores here.")
    ] = None,
    boundaries: Boundaries = False,
    ignore: Ignore = None,
) -> None:
    """Score label files against ground truth."""
    with plain_errors():
        from wavecut.app import scores
        from wavecut.core.threads import available_cores, parallel_map

        if csv and (
            csv.suffix.lower() != ".csv" or csv.resolve() == (out / "regions.csv").resolve()
        ):
            raise ValueError(f"the scores go in a .csv file of their own, not in {csv}")
        results = scores.scorers(out, ground_truth, boundaries, _ignored(ignore))

        def score(photo: "Photo") -> scores.Scored | None:
            try:
                return results[photo]()
            except (ValueError, OSError) as error:
                say(f"not scored: {photo.title}: {error}")
                return None
            finally:
                advance()

        with progress_bar("evaluate", len(results)) as advance:
            scored = list(filter(None, parallel_map(score, results, available_cores())))
        scored.sort(key=lambda image: image.title)
        if not scored:
            raise ValueError("no image could be scored")
        best = scores.summary(scored)
        if csv:
            rows = (
                {"image": image.title, "scale": scale, **row}
                for image in scored
                for scale, row in enumerate(image.scales, 1)
            )
            scores.write_csv(csv, rows)
    protocol = "; contours on both sides, within 2 pixels; means over ground truths"
    print(f"{len(scored)} of {len(results)} images{'' if 'items' in best else protocol}")
    for key, value in best.items():
        print(f"{key:20}{value:10.6f}")
    if len(scored) < len(results):
        raise typer.Exit(1)


def benchmark(
    dataset: Annotated[
        Path, Argument(exists=True, file_okay=False, help="BSDS500, or images/ beside masks/.")
    ],
    out: Annotated[Path, Option("--out", "-o", file_okay=False, help="The folder for the report.")],
    methods: Annotated[
        str, Option(help="Also: deep, wavecut-edges, wavecut-texture, fms-texture, fms-stripes.")
    ] = _METHODS,
    counts: Annotated[str, Option(help="The numbers of superpixels.")] = "100,200,300,400,500,600",
    split: Annotated[
        str | None, Option(help="A subfolder of images/.  [default: test, or else val]")
    ] = None,
    limit: Annotated[int | None, Option(min=1, help="Only the first so many photos.")] = None,
    superpixels_from: Saved = None,
    regions_from: Saved = None,
    boundaries: Boundaries = False,
    ignore: Ignore = None,
) -> None:
    """Compare methods over their scales, and write CSV files and an HTML report."""
    if not all(count.strip().isdecimal() and int(count) for count in counts.split(",")):
        raise typer.BadParameter(
            f"--counts takes whole numbers with commas between, not {counts!r}"
        )
    with plain_errors():
        from wavecut.app.benchmark import built_in, find_data_set, from_folder, run_trials
        from wavecut.app.report import claim_folder, write_report

        data_set = find_data_set(dataset, split, limit)
        sizes = sorted({int(count) for count in counts.split(",")})
        chosen = [built_in(name.strip(), sizes) for name in methods.split(",") if name.strip()]
        photos = list(data_set)
        chosen += [from_folder(entry, "superpixels", photos) for entry in superpixels_from or ()]
        chosen += [from_folder(entry, "regions", photos) for entry in regions_from or ()]
        if not chosen or len({method.name for method in chosen}) < len(chosen):
            raise ValueError("name at least one method, and each only once")
        claim_folder(out)
        with progress_bar("benchmark", len(data_set)) as advance:
            results = run_trials(data_set, chosen, boundaries, _ignored(ignore), advance)
        write_report(out, f"{dataset.resolve().name} ({photos[0].path.parent.name})", results)
    say(f"the report is {out / 'report.html'}")


def train(
    images: Annotated[Path, Argument(exists=True, help="A folder of photos.")],
    masks: Annotated[
        Path,
        Argument(
            exists=True, help="Masks named like them, a COCO file, or a reviewed output folder."
        ),
    ],
    out: Annotated[Path, Option("--out", "-o", dir_okay=False, help="The model's file.")],
    start: Model = None,
    ignore: Ignore = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace FILE if it exists.")] = False,
) -> None:
    """Fit the model of foods to your own masks and names. Needs pip install '.[deep]'."""
    with plain_errors():
        import numpy as np

        from wavecut.app.scores import output_of, reviewed_names, training_pairs

        if out.exists() and not overwrite:
            raise ValueError(f"{out} exists: choose another name, or add --overwrite")
        out.parent.mkdir(parents=True, exist_ok=True)
        pairs = training_pairs(images, masks)
        shapes, names, typed = [], [], reviewed_names(masks)
        with progress_bar("train", len(pairs)) as advance:

            def photos() -> Iterator["np.ndarray"]:
                for photo in pairs:
                    image = wavecut.read_image(photo.path)
                    shapes.append(image.shape[:2])
                    yield image
                    advance()
                say("fitting, first without a quarter of the photos, to score on, and then on all")

            def ground_truth() -> Iterator["np.ndarray"]:
                for source in pairs.values():
                    labels = source.read(shapes[-1], _ignored(ignore))
                    if labels.all() or labels.ndim > 2:
                        raise ValueError(
                            f"{source.path} must be one mask, with 0 for the background"
                        )
                    values = np.setdiff1d(np.ma.getdata(labels), 0).tolist()
                    names.append(dict(zip(values, typed.get(source.path, ()), strict=False)))
                    yield labels

            each_names = (names[index] for index in range(len(pairs)))
            model = wavecut.train(photos(), ground_truth(), names=each_names, start=start)
        model.save(out)
    print(f"held-out object F: {model.before:.3f} before, {model.after:.3f} after")
    if output_of(masks):
        say("the first score is inflated where these masks are the starting model's own results")
    elif model.after is not None and model.before is not None and model.after < model.before:
        say(
            "training lowered the score: with these photos, the starting model may serve you better"
        )
    if model.names:
        say(f"it suggests {len(model.names)} name(s): {', '.join(model.names)}")
    say(f"trained on {len(pairs)} photos; use it with wavecut foods --model {out}")
