"""A benchmark's CSV files and its one-file HTML report."""

import base64
import io
from collections.abc import Sequence
from html import escape
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

import wavecut
from wavecut.app.batch.outputs import text_file
from wavecut.app.benchmark import Trial
from wavecut.app.scores import Scores, best_scales, write_csv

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
}
#: The columns of the table of best scales.
_BEST_NAMES = {
    "covering_ods": "Covering ODS",
    "covering_ois": "Covering OIS",
    "pri_ods": "PRI",
    "voi_ods": "VoI",
    "object_f": "Object F",
    "boundary_ods": "Boundary ODS",
    "boundary_ois": "Boundary OIS",
}
_SUPERPIXEL_SCORES = ("br", "ue", "compactness", "density", "bp", "bf", "asa", "explained", "ms")
_SUPERPIXEL_AXES = [("count", key) for key in _SUPERPIXEL_SCORES]
_REGION_AXES = [("count", key) for key in ("covering", "pri", "voi", "f")] + [
    ("recall", "precision")
]
#: Each method's scores at its scales.
Curves = dict[str, list[Scores]]
_STYLE = """
body { font: 14px/1.45 system-ui, sans-serif; max-width: 1150px; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
td, th { padding: .25em .8em; text-align: right; border-bottom: 1px solid #ddd }
td:first-child, th:first-child { text-align: left; white-space: nowrap }
img { max-width: 100% } figure { display: inline-block; width: 32%; margin: .5%; vertical-align: top }
"""
_PROTOCOL = (
    "Boundary recall and precision allow 2 pixels, with contours on both sides of a border. A score "
    "is the mean over a photo's ground truths, then over the photos; covering ODS and OIS weigh a photo by "
    "its ground truths, as the BSDS500 benchmark does. Times are on one thread."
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
    kinds: dict[str, Curves] = {"superpixels": {}, "regions": {}}
    best: Curves = {}
    by_scale, by_image = [], []
    for trial in trials:
        (name, kind, scales, _), rows = trial.method, trial.rows()
        kinds[kind][name] = rows
        by_scale += _named_rows(name, scales, rows)
        for image in trial.images:
            by_image += _named_rows(name, scales, image.scales, image=image.title)
        if kind == "regions":
            time = {"ms": rows[len(rows) // 2]["ms"]} if "ms" in rows[0] else {}
            best[name] = [best_scales(trial.images) | time]
    write_csv(folder / "scores.csv", by_scale)
    write_csv(folder / "images.csv", by_image)
    write_csv(folder / "best.csv", ({"method": name, **row} for name, (row,) in best.items()))
    parts = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title>',
        f"<style>{_STYLE}</style><h1>{escape(title)}</h1>",
        f"<p>{len(trials[0].images)} photos, scored by wavecut {wavecut.__version__}. {_PROTOCOL}</p>",
    ]
    if curves := kinds["superpixels"]:
        parts += ["<h2>Superpixels</h2>", _plots(curves, _SUPERPIXEL_AXES, "o")]
        parts.append(_table(curves, {key: _NAMES[key] for key in ("count", *_SUPERPIXEL_SCORES)}))
    if curves := kinds["regions"]:
        parts.append("<h2>Regions, at their best scales</h2>")
        parts += [
            _table(best, _BEST_NAMES | {"ms": _NAMES["ms"]}),
            _plots(curves, _REGION_AXES, "."),
        ]
    parts.append("<h2>Examples, at the middle scale</h2>")
    for method, _, examples in trials:
        parts.append(f"<h3>{escape(method.name)}</h3>")
        for name, picture in examples:
            Image.fromarray(picture).save(jpeg := io.BytesIO(), "JPEG", quality=85)
            parts.append(
                f"<figure>{_embedded(jpeg, 'jpeg', name)}<figcaption>{escape(name)}</figcaption></figure>"
            )
    with text_file(folder / "report.html") as file:
        file.write("\n".join(parts))


def _named_rows(
    method: str, scales: Sequence[float | str], rows: list[Scores], **names: str
) -> list[dict[str, object]]:
    pairs = zip(scales, rows, strict=True)
    return [{"method": method, "scale": scale, **names, **row} for scale, row in pairs]


def _embedded(data: io.BytesIO, kind: str, description: str) -> str:
    encoded = base64.b64encode(data.getvalue()).decode()
    return f'<img alt="{escape(description)}" src="data:image/{kind};base64,{encoded}">'


def _table(curves: Curves, titles: dict[str, str]) -> str:
    rows = [(name, row) for name, each in curves.items() for row in each]
    keys = [key for key in titles if any(key in row for _, row in rows)]
    lines = ["<table><tr><th>Method", *(f"<th>{titles[key]}" for key in keys)]
    for name, row in rows:
        lines.append(f"<tr><td>{escape(name)}")
        for key in keys:
            digits = 1 if key in ("count", "ms") else 4
            lines.append(f"<td>{row[key]:.{digits}f}" if key in row else "<td>")
    return "".join(lines) + "</table>"


def _plots(curves: Curves, axes: Sequence[tuple[str, str]], marker: str) -> str:
    axes = [(x, y) for x, y in axes if any(y in rows[0] for rows in curves.values())]
    n_rows = -(-len(axes) // 3)
    figure = Figure((12, 0.5 + 3.2 * n_rows), layout="constrained")
    lines = {}
    for index, (x, y) in enumerate(axes, 1):
        plot = figure.add_subplot(n_rows, 3, index, xlabel=_NAMES[x], ylabel=_NAMES[y])
        for colour, (name, rows) in enumerate(curves.items()):
            if y in rows[0]:
                rows = sorted(rows, key=lambda row: row["count"])
                xs, ys = [row[x] for row in rows], [row[y] for row in rows]
                (lines[name],) = plot.plot(xs, ys, f"C{colour}-{marker}", markersize=4)
        plot.set(
            xscale="log" if x == "count" and marker == "." else "linear",
            yscale="log" if y == "ms" else "linear",
        )
        plot.grid(alpha=0.3)
    names = [name.replace("$", r"\$") for name in lines]
    figure.legend(list(lines.values()), names, loc="outside upper center", ncols=6, frameon=False)
    figure.savefig(png := io.BytesIO(), format="png", dpi=110)
    return _embedded(png, "png", ", ".join(_NAMES[y] for _, y in axes))
