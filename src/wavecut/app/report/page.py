"""The report as one HTML file: the winners first, then tables, plots and examples."""

import base64
import io
from collections.abc import Iterator, Sequence
from html import escape

from matplotlib.figure import Figure
from PIL import Image

import wavecut
from wavecut.app.benchmark import Trial
from wavecut.app.report.glossary import METHODS, SAVED, SCORES
from wavecut.app.report.ranking import Row, Scale, best_of, by_count

_SUPERPIXEL_SCORES = "asa", "ue", "br", "bp", "bf", "explained", "compactness", "density", "ms"
_SUPERPIXEL_AXES = [("count", key) for key in _SUPERPIXEL_SCORES]
_BEST_SCORES = (
    *("object_f", "covering_ods", "covering_ois", "pri_ods", "voi_ods"),
    *("boundary_ods", "boundary_ois", "ms"),
)
_REGION_AXES = [("count", key) for key in ("covering", "pri", "voi", "f")] + [
    ("recall", "precision")
]
#: With fewer regions than this on average, most photos are left whole.
_LEAST_USEFUL_REGIONS = 1.5
_STYLE = """
body { font: 14px/1.45 system-ui, sans-serif; max-width: 1150px; margin: 2em auto; padding: 0 1em }
.winners { padding: .2em 1em; border-left: 4px solid #1a8a43; background: #f0f8f2; font-size: 15px }
.scrolls { overflow-x: auto; margin: 1em 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
td, th { padding: .25em .7em; text-align: right; border-bottom: 1px solid #ddd }
td { white-space: nowrap; vertical-align: top } thead th { vertical-align: bottom }
tr > :first-child { text-align: left } tbody th { background: #f3f4f6 }
.best { font-weight: 700; background: #dff3e4 }
small { display: block; font-weight: 400; color: #555 } small.warning { color: #b42318 }
dl { display: grid; grid-template-columns: minmax(8em, max-content) 1fr; gap: .2em 1em }
dt { font-weight: 600 } dd { margin: 0 }
img { max-width: 100% } .scrolls img { min-width: 760px }
figure { display: inline-block; width: 32%; margin: .5%; vertical-align: top; overflow-wrap: anywhere }
"""
_PROTOCOL = (
    "Boundary recall and precision allow 2 pixels, with contours on both sides of a border. A score "
    "is the mean over a photo's ground truths, then over the photos; covering ODS and OIS weigh a photo by "
    "its ground truths, as the BSDS500 benchmark does. Times are on one thread."
)
_MARKS = "<p>↑ means that higher is better, and ↓ that lower is. The best value is marked.</p>"


def page(title: str, trials: Sequence[Trial], best: list[Row]) -> Iterator[str]:
    """The lines of the file. `best` has each method of regions at its best scales."""
    superpixels, regions = (
        [trial for trial in trials if trial.method.kind == kind]
        for kind in ("superpixels", "regions")
    )
    groups = by_count(superpixels) if superpixels else {}
    yield f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title>'
    yield '<meta name="viewport" content="width=device-width, initial-scale=1">'
    yield f'<style>{_STYLE}</style><h1>{escape(title)}</h1><div class="winners">'
    if groups:
        count = list(groups)[(len(groups) - 1) // 2]
        yield _verdict(f"Superpixels, at about {count:,}", groups[count], "asa")
    for key in ("object_f", "covering_ods"):
        if best_of(best, key):
            yield _verdict("Regions", best, key)
    yield f"</div><p>{len(trials[0].images)} photos, scored by wavecut {wavecut.__version__}.</p>"
    if groups:
        titled = {f"About {count:,} superpixels": rows for count, rows in groups.items()}
        yield f"<h2>Superpixels</h2>{_MARKS}"
        yield from _table(titled, ("count", *_SUPERPIXEL_SCORES))
        yield _plots(superpixels, _SUPERPIXEL_AXES, "o")
        yield _explained(superpixels, titled, ("count", *_SUPERPIXEL_SCORES))
    if best:
        yield f"<h2>Regions, at their best scales</h2>{_MARKS}"
        yield from _table({"": best}, _BEST_SCORES)
        yield _plots(regions, _REGION_AXES, ".")
        yield _explained(regions, {"": best}, _BEST_SCORES)
    yield f"<h2>Protocol</h2><p>{_PROTOCOL}</p><h2>Examples, at the middle scale</h2>"
    for method, _, examples in trials:
        yield f"<h3>{escape(method.name)}</h3>"
        for name, picture in examples:
            Image.fromarray(picture).save(jpeg := io.BytesIO(), "JPEG", quality=85)
            yield f"<figure>{_embedded(jpeg, 'jpeg', name)}<figcaption>{escape(name)}</figcaption></figure>"


def _verdict(subject: str, rows: Sequence[Row], key: str) -> str:
    """Who has the best value of a score, and what that costs beside the fastest."""
    winner, *tied = best_of(rows, key)
    scale = winner.scales.get(key, Scale(None, winner.scores.get("count", 0)))
    text = (
        f"<strong>{subject}: {' and '.join(escape(row.method) for row in (winner, *tied))} "
        f"{'have' if tied else 'has'} the best {SCORES[key].title}</strong>, "
        f"{winner.scores[key]:.4f}, with {_regions(scale)} a photo."
    )
    if winner.scales and scale.regions < _LEAST_USEFUL_REGIONS:
        text += " That leaves most photos whole, so this score says little on these photos."
    if "ms" in winner.scores:
        fastest, milliseconds = best_of(rows, "ms")[0], winner.scores["ms"]
        text += f" {escape(winner.method) if tied else 'It'} takes {milliseconds:,.1f} ms"
        if fastest is winner:
            text += ", and no method is faster."
        else:
            text += (
                f", {milliseconds / fastest.scores['ms']:.1f} times as long as the fastest, "
                f"{escape(fastest.method)}, which scores {fastest.scores[key]:.4f}."
            )
    return f"<p>{text}</p>"


def _regions(scale: Scale) -> str:
    count = f"{scale.regions:,.1f}".removesuffix(".0")
    return f"{count} region{'s' * (count != '1')}"


def _present(groups: dict[str, list[Row]], keys: Sequence[str]) -> list[str]:
    return [
        key for key in keys if any(key in row.scores for rows in groups.values() for row in rows)
    ]


def _table(groups: dict[str, list[Row]], keys: Sequence[str]) -> Iterator[str]:
    """The rows of each group are compared with each other."""
    keys = _present(groups, keys)
    headings = "".join(f"<th>{SCORES[key].heading}" for key in keys)
    yield f'<div class="scrolls"><table><thead><tr><th>Method{headings}'
    for title, rows in groups.items():
        yield "<tbody>" + f'<tr><th colspan="{len(keys) + 1}">{title}' * bool(title)
        winners = {key: best_of(rows, key) for key in keys}
        for row in rows:
            cells = "".join(_cell(row, key, row in winners[key]) for key in keys)
            yield f"<tr><td>{escape(row.method)}{cells}"
    yield "</table></div>"


def _cell(row: Row, key: str, is_best: bool) -> str:
    if key not in row.scores:
        return "<td>"
    cell = '<td class="best">' if is_best else "<td>"
    cell += f"{row.scores[key]:,.{1 if key in ('count', 'ms') else 4}f}"
    if scale := row.scales.get(key):
        where = "each its own scale" if scale.value is None else f"scale {scale.value}"
        warning = ' class="warning"' * (scale.regions < _LEAST_USEFUL_REGIONS)
        cell += f"<small>{escape(where)}</small><small{warning}>{_regions(scale)}</small>"
    return cell


def _explained(trials: Sequence[Trial], groups: dict[str, list[Row]], keys: Sequence[str]) -> str:
    lines = [(SCORES[key].heading, SCORES[key].meaning) for key in _present(groups, keys)]
    lines += [
        (trial.method.name, METHODS[trial.method.name] if trial.is_timed else SAVED)
        for trial in trials
    ]
    return f"<dl>{''.join(f'<dt>{escape(term)}<dd>{escape(line)}' for term, line in lines)}</dl>"


def _embedded(data: io.BytesIO, kind: str, description: str) -> str:
    encoded = base64.b64encode(data.getvalue()).decode()
    return f'<img alt="{escape(description)}" src="data:image/{kind};base64,{encoded}">'


def _plots(trials: Sequence[Trial], axes: Sequence[tuple[str, str]], marker: str) -> str:
    curves = {trial.method.name: trial.rows() for trial in trials}
    axes = [(x, y) for x, y in axes if any(y in rows[0] for rows in curves.values())]
    n_rows = -(-len(axes) // 3)
    figure = Figure((12, 0.5 + 3.2 * n_rows), layout="constrained")
    lines = {}
    for index, (x, y) in enumerate(axes, 1):
        plot = figure.add_subplot(
            n_rows, 3, index, xlabel=SCORES[x].title, ylabel=SCORES[y].heading
        )
        for colour, (name, rows) in enumerate(curves.items()):
            if y in rows[0]:
                rows = sorted(rows, key=lambda row: row["count"])
                xs, ys = [row[x] for row in rows], [row[y] for row in rows]
                (lines[name],) = plot.plot(xs, ys, f"C{colour}", marker=marker, markersize=4)
        plot.set(
            xscale="log" if x == "count" and marker == "." else "linear",
            yscale="log" if y == "ms" else "linear",
        )
        plot.grid(alpha=0.3)
    names = [name.replace("$", r"\$") for name in lines]
    figure.legend(list(lines.values()), names, loc="outside upper center", ncols=6, frameon=False)
    figure.savefig(png := io.BytesIO(), format="png", dpi=110)
    picture = _embedded(png, "png", ", ".join(SCORES[y].title for _, y in axes))
    return f'<div class="scrolls">{picture}</div>'
