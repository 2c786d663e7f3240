"""A benchmark's CSV files and its one-file HTML report."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from PIL import Image

import wavecut
from wavecut.app.benchmark.methods import Trial
from wavecut.app.benchmark.scores import best_scales, write_csv
from wavecut.core.atomic import replacing

_NAMES = {
    "count": "Delivered count",
    "asa": "ASA",
    "br": "Boundary recall",
    "bp": "Boundary precision",
    "bf": "Boundary F",
    "ue": "Undersegmentation error",
    "compactness": "Compactness",
    "density": "Contour density",
    "explained": "Explained variation",
    "ms": "Median time (ms)",
    "precision": "Object precision",
    "recall": "Object recall",
    "f": "Object F",
    "covering": "Covering",
    "pri": "PRI",
    "voi": "VoI",
    "covering_ods": "Covering ODS",
    "covering_ois": "Covering OIS",
    "pri_ods": "PRI",
    "voi_ods": "VoI",
    "object_f": "Object F",
    "boundary_ods": "Boundary ODS",
    "boundary_ois": "Boundary OIS",
}
_SUPERPIXEL_SCORES = ("br", "ue", "compactness", "density", "bp", "bf", "asa", "explained", "ms")
_BEST_SCORES = (
    "covering_ods",
    "covering_ois",
    "pri_ods",
    "voi_ods",
    "object_f",
    "boundary_ods",
    "boundary_ois",
    "ms",
)
_STYLE = """
body { font: 14px/1.45 system-ui, sans-serif; max-width: 1150px; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
td, th { padding: .25em .8em; text-align: right; border-bottom: 1px solid #ddd }
td:first-child, th:first-child { text-align: left; white-space: nowrap }
img { max-width: 100% } figure { display: inline-block; width: 32%; margin: .5%; vertical-align: top }
"""
_PROTOCOL = (
    "Boundary recall and precision allow 2 pixels, with contours on both sides of a border. A score "
    "is the mean over a photo's truths, then over the photos; covering ODS and OIS weigh a photo by "
    "its truths, as the BSDS500 benchmark does. Times are on one thread."
)


def claim_folder(folder: Path) -> None:
    """Make the report's folder. An earlier report may be replaced, but nobody else's files."""
    page = folder / "report.html"
    if not (page.exists() and b"scored by wavecut" in page.read_bytes()):
        for name in ("report.html", "scores.csv", "images.csv", "best.csv"):
            if (folder / name).exists():
                raise ValueError(
                    f"{folder / name} is not part of a wavecut report: choose another folder"
                )
    folder.mkdir(parents=True, exist_ok=True)


def write_report(folder: Path, title: str, trials: Sequence[Trial]) -> None:
    """`scores.csv` by method and scale, `images.csv` by photo too, `best.csv` and `report.html`."""
    rows = {trial.contender.name: trial.rows() for trial in trials}
    kinds = {
        kind: {t.contender.name: rows[t.contender.name] for t in trials if t.contender.kind == kind}
        for kind in ("superpixels", "regions")
    }
    best = [
        _best(trial, rows[trial.contender.name])
        for trial in trials
        if trial.contender.kind == "regions"
    ]
    write_csv(folder / "scores.csv", (row for each in rows.values() for row in each))
    write_csv(folder / "best.csv", best)
    write_csv(
        folder / "images.csv",
        (
            {"method": contender.name, "scale": scale, "image": image.title, **scores}
            for contender, images, _ in trials
            for image in images
            for scale, scores in zip(contender.scales, image.scales, strict=True)
        ),
    )
    parts = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title>',
        f"<style>{_STYLE}</style><h1>{escape(title)}</h1>",
        f"<p>{len(trials[0].images)} photos, scored by wavecut {wavecut.__version__}. {_PROTOCOL}</p>",
    ]
    if curves := kinds["superpixels"]:
        parts += [
            "<h2>Superpixels</h2>",
            _plots(curves, [("count", key) for key in _SUPERPIXEL_SCORES], "o"),
        ]
        parts.append(
            _table(
                (row for each in curves.values() for row in each), ("count", *_SUPERPIXEL_SCORES)
            )
        )
    if curves := kinds["regions"]:
        axes = [
            ("count", "covering"),
            ("count", "pri"),
            ("count", "voi"),
            ("recall", "precision"),
            ("count", "f"),
        ]
        parts += [
            "<h2>Regions, at their best scales</h2>",
            _table(best, _BEST_SCORES),
            _plots(curves, axes, "."),
        ]
    parts.append("<h2>Examples, at the middle scale</h2>")
    for contender, _, examples in trials:
        parts.append(f"<h3>{escape(contender.name)}</h3>")
        for name, picture in examples:
            Image.fromarray(picture).save(jpeg := io.BytesIO(), "JPEG", quality=85)
            parts.append(
                f"<figure>{_embedded(jpeg, 'jpeg', name)}<figcaption>{escape(name)}</figcaption></figure>"
            )
    with replacing(folder / "report.html") as unfinished:
        unfinished.write_text("\n".join(parts), "utf-8", "backslashreplace")


def _best(trial: Trial, rows: list[dict[str, Any]]) -> dict[str, Any]:
    time = {"ms": rows[len(rows) // 2]["ms"]} if "ms" in rows[0] else {}
    return {"method": trial.contender.name, **best_scales(trial.images), **time}


def _embedded(data: io.BytesIO, kind: str, description: str) -> str:
    encoded = base64.b64encode(data.getvalue()).decode()
    return f'<img alt="{escape(description)}" src="data:image/{kind};base64,{encoded}">'


def _table(rows: Iterable[dict[str, Any]], keys: Sequence[str]) -> str:
    rows = list(rows)
    keys = [key for key in keys if any(key in row for row in rows)]
    lines = ["<table><tr><th>Method", *(f"<th>{_NAMES[key]}" for key in keys)]
    for row in rows:
        lines.append(f"<tr><td>{escape(row['method'])}")
        lines += [
            f"<td>{row[key]:.{1 if key in ('count', 'ms') else 4}f}" if key in row else "<td>"
            for key in keys
        ]
    return "".join(lines) + "</table>"


def _plots(
    curves: dict[str, list[dict[str, Any]]], axes: Sequence[tuple[str, str]], marker: str
) -> str:
    axes = [(x, y) for x, y in axes if any(y in rows[0] for rows in curves.values())]
    figure = Figure((12, 0.5 + 3.2 * -(-len(axes) // 3)), layout="constrained")
    lines = {}
    for index, (x, y) in enumerate(axes):
        plot = figure.add_subplot(
            -(-len(axes) // 3), 3, index + 1, xlabel=_NAMES[x], ylabel=_NAMES[y]
        )
        for colour, (name, rows) in enumerate(curves.items()):
            if y in rows[0]:
                rows = sorted(rows, key=lambda row: row["count"])
                (lines[name],) = plot.plot(
                    [row[x] for row in rows],
                    [row[y] for row in rows],
                    marker=marker,
                    markersize=4,
                    color=f"C{colour}",
                )
        plot.set(
            xscale="log" if x == "count" and marker == "." else "linear",
            yscale="log" if y == "ms" else "linear",
        )
        plot.grid(alpha=0.3)
    names = [name.replace("$", r"\$") for name in lines]
    figure.legend(list(lines.values()), names, loc="outside upper center", ncols=6, frameon=False)
    figure.savefig(png := io.BytesIO(), format="png", dpi=110)
    return _embedded(png, "png", ", ".join(_NAMES[y] for _, y in axes))
