"""The command's entry point. Nothing heavy is imported until a subcommand runs."""

import atexit
import gc
import os
from typing import Annotated

import typer

import wavecut
from wavecut.app.cli import batches, ground_truth
from wavecut.app.cli.console import plain_errors, say

app = typer.Typer(
    help="Fast, accurate superpixels and regions.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

app.command()(batches.superpixels)
app.command()(batches.segment)
app.command()(batches.foods)
app.command()(batches.review)
app.command()(ground_truth.train)
app.command()(ground_truth.evaluate)
app.command()(ground_truth.benchmark)


@app.command("compile")
def _compile() -> None:
    """Compile every kernel now, as for a container's image."""
    with plain_errors():
        from wavecut.app.compiling import compile_ahead

        say("compiling, which takes a few minutes")
        folder, cpus = compile_ahead()
    say(f"the kernels for {' and '.join(cpus)} are in {folder}")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"wavecut {wavecut.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    """Run the command."""
    # Looking for garbage among Numba's objects, at import and at exit, is a fifth of a short run.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
    # The commands share their work out themselves, and OpenBLAS's threads spin when they start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    app(prog_name="wavecut")
