"""The `evaluate` and `benchmark` commands."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from wavecut.app.cli.options import plain_errors, progress_bar, say

Boundaries = Annotated[
    bool, Option("--boundaries", help="Add the BSDS boundary score, which is slow.")
]
Saved = Annotated[
    list[str] | None, Option(metavar="NAME=FOLDER", help="Add another program's saved results.")
]
_METHODS = "wavecut,fms,ergc,slic,skimage-slic,learned,color,sncut,felzenszwalb"


def evaluate(
    out: Annotated[
        Path, Argument(exists=True, help="An output folder, or anyone's label or ucm2 files.")
    ],
    truths: Annotated[
        Path,
        Argument(
            exists=True,
            help="Truths named like the photos, a COCO file, or a reviewed output folder.",
        ),
    ],
    csv: Annotated[
        Path | None, Option("--csv", "-o", help="Write each image's scores here.")
    ] = None,
    boundaries: Boundaries = False,
) -> None:
    """Score label files against truths."""
    with plain_errors():
        from wavecut.app.benchmark import scores
        from wavecut.core.threads import available_cores, parallel_map

        if csv and (
            csv.suffix.lower() != ".csv" or csv.resolve() == (out / "regions.csv").resolve()
        ):
            raise ValueError(f"the scores go in a .csv file of their own, not in {csv}")
        results = scores.scorers(out, truths, boundaries)

        def score(title: str) -> scores.Scored | None:
            try:
                return results[title]()
            except (ValueError, OSError) as error:
                say(f"not scored: {title}: {error}")
                return None
            finally:
                advance()

        with progress_bar("evaluate", len(results)) as advance:
            scored = sorted(
                filter(None, parallel_map(score, results, available_cores())),
                key=lambda image: image.title,
            )
        if not scored:
            raise ValueError("no image could be scored")
        best = scores.summary(scored)
        if csv:
            scores.write_csv(
                csv,
                (
                    {"image": image.title, "scale": index + 1, **row}
                    for image in scored
                    for index, row in enumerate(image.scales)
                ),
            )
    protocol = "; contours on both sides, within 2 pixels; means over truths"
    print(f"{len(scored)} of {len(results)} images{'' if 'items' in best else protocol}")
    for key, value in best.items():
        print(f"{key:20}{value:10.6f}")
    if len(scored) < len(results):
        raise typer.Exit(1)


def benchmark(
    dataset: Annotated[
        Path, Argument(exists=True, file_okay=False, help="BSDS500, or images/ beside masks/.")
    ],
    out: Annotated[
        Path,
        Option(
            "--out", "-o", file_okay=False, help="The folder for the report.", show_default=False
        ),
    ],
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
) -> None:
    """Compare methods over their scales, and write CSV files and an HTML report."""
    if not all(count.strip().isdecimal() and int(count) for count in counts.split(",")):
        raise typer.BadParameter(
            f"--counts takes whole numbers with commas between, not {counts!r}"
        )
    with plain_errors():
        from wavecut.app.benchmark.methods import built_in, find_data_set, from_folder, run_trials
        from wavecut.app.benchmark.report import claim_folder, write_report

        data_set = find_data_set(dataset, split, limit)
        sizes = sorted({int(count) for count in counts.split(",")})
        field = [built_in(name.strip(), sizes) for name in methods.split(",") if name.strip()]
        saved: dict[Any, list[str] | None] = {
            "superpixels": superpixels_from,
            "regions": regions_from,
        }
        for kind, entries in saved.items():
            for name, _, folder in (entry.partition("=") for entry in entries or ()):
                field.append(
                    from_folder(
                        name if folder else Path(name).name,
                        kind,
                        Path(folder or name),
                        list(data_set),
                    )
                )
        if not field or len({contender.name for contender in field}) < len(field):
            raise ValueError("name at least one method, and each only once")
        claim_folder(out)
        with progress_bar("benchmark", len(data_set)) as advance:
            results = run_trials(data_set, field, boundaries, advance)
        folder_name = next(iter(data_set)).path.parent.name
        write_report(out, f"{dataset.resolve().name} ({folder_name})", results)
    say(f"the report is {out / 'report.html'}")
