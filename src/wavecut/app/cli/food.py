"""The `foods`, `review` and `train` commands."""

import threading
import webbrowser
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import wavecut
from wavecut.app.cli import options
from wavecut.app.cli.options import plain_errors, progress_bar, say

Model = Annotated[
    Path | None,
    Option(exists=True, dir_okay=False, help="One from wavecut train.  [default: the shipped one]"),
]


def foods(
    photos: options.Photos,
    out: options.Out,
    model: Model = None,
    crops: Annotated[
        bool | None, Option("--crops", help="Write each item's cut-out in crops/NAME/.")
    ] = None,
    mask: options.Mask = None,
    coco: options.Coco = False,
    overwrite: options.Overwrite = False,
    device: options.Device = "cpu",
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Mark each food in meal photos. Needs the deep extra."""
    settings = options.given(
        function="foods", crops=crops, mask=options.files(mask), device=options.gpu(device)
    )
    if model:
        with plain_errors():
            from wavecut.app.batch.run import digest_of

            wavecut.FoodModel.load(model)
            settings |= {"model": str(model.resolve()), "model_sha256": digest_of(model)}
    options.run(photos, out, settings, scheduler, coco=coco, overwrite=overwrite, threads=threads)


def review(
    out: Annotated[
        Path, Argument(exists=True, file_okay=False, help="The results of foods or segment.")
    ],
    port: Annotated[
        int,
        Option(min=0, max=65535, help="On 127.0.0.1.  [default: any free one]", show_default=False),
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


def train(
    images: Annotated[Path, Argument(exists=True, help="A folder of photos.")],
    masks: Annotated[
        Path,
        Argument(
            exists=True, help="Masks named like them, a COCO file, or a reviewed output folder."
        ),
    ],
    out: Annotated[
        Path, Option("--out", "-o", dir_okay=False, help="The model's file.", show_default=False)
    ],
    start: Model = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace FILE if it exists.")] = False,
) -> None:
    """Fit the model of foods to your own masks. Needs the deep extra."""
    with plain_errors():
        from wavecut.app.batch.photos import MARKER
        from wavecut.app.batch.run import training_pairs

        if out.exists() and not overwrite:
            raise ValueError(f"{out} exists: choose another name, or add --overwrite")
        out.parent.mkdir(parents=True, exist_ok=True)
        lessons = training_pairs(images, masks)
        shapes = []
        with progress_bar("train", len(lessons)) as advance:

            def photos() -> Iterator[Any]:
                for path in lessons:
                    image = wavecut.read_image(path)
                    shapes.append(image.shape[:2])
                    yield image
                    advance()
                say("fitting, first without a quarter of the photos, to score on, and then on all")

            def truths() -> Iterator[Any]:
                for source in lessons.values():
                    labels = source.read(shapes[-1])
                    if labels.all() or labels.ndim > 2:
                        raise ValueError(
                            f"{source.path} must be one mask, with 0 for the background"
                        )
                    yield labels

            model = wavecut.train(photos(), truths(), start=start)
        model.save(out)
    print(f"held-out object F: {model.before:.3f} before, {model.after:.3f} after")
    if (masks / MARKER).is_dir():
        say("the first score is inflated where these masks are the starting model's own results")
    elif model.after is not None and model.before is not None and model.after < model.before:
        say(
            "training lowered the score: with these photos, the starting model may serve you better"
        )
    say(f"trained on {len(lessons)} photos; use it with wavecut foods --model {out}")
