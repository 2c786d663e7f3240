"""The default superpixels against their peers."""

from functools import partial
from pathlib import Path

import peers
from matplotlib import rc_context
from matplotlib.figure import Figure
from timing import bsds, mean_scores, peak_bytes, race, table

import wavecut

SCORES = ("count", "asa", "br", "density", "specks")
VARIANTS = {
    'texture="auto"': partial(wavecut.superpixels, n_segments=400, texture="auto", threads=1),
    "edges=True": partial(wavecut.superpixels, n_segments=400, edges=True, threads=1),
    "wavecut.slic": partial(wavecut.slic, n_segments=400, threads=1),
    "wavecut.fms": partial(wavecut.fms, n_segments=400),
}


def small(data):
    """Accuracy and time on BSDS500 val at K = 400."""
    images, ground_truths = bsds(data, "val")
    others = (
        peers.fast_slic,
        peers.opencv_scan,
        peers.opencv_seeds,
        peers.opencv_slic,
        peers.skimage_slic,
    )
    rows = []
    for threads, tools in ((1, others), (2, [peers.fast_slic])):
        methods = {"wavecut": partial(wavecut.superpixels, n_segments=400, threads=threads)}
        methods |= VARIANTS if threads == 1 else {}
        methods |= {tool.__name__: partial(tool, count=400) for tool in tools}
        methods["fast_slic"] = partial(peers.fast_slic, count=400, threads=threads)
        times, results = race(methods, images, rounds=1 if threads == 1 else 3)
        rows += [
            {
                "tool": name,
                "threads": threads,
                **mean_scores(results[name], ground_truths, SCORES),
                "ms": times[name],
                "x wavecut": times[name] / times["wavecut"],
            }
            for name in methods
        ]
    table("BSDS500 val, K = 400", rows)
    _plot([row for row in rows if row["threads"] == 1])


def _plot(rows):
    """The manual's `accuracy.svg`."""
    figure = Figure((7, 4), layout="constrained")
    axes = figure.subplots()
    for row in rows:
        colour = "tab:orange" if row["tool"] in ("wavecut", *VARIANTS) else "tab:gray"
        place, name = (row["ms"], row["asa"]), row["tool"].replace("_", " ")
        axes.plot(*place, "o", color=colour)
        shift = (0, -13) if name == "wavecut.slic" else (6, -3)
        axes.annotate(name, place, shift, textcoords="offset points", fontsize=9)
    axes.set(xscale="log", xlim=(1, 400), xlabel="Milliseconds a photo, one thread", ylabel="ASA")
    axes.xaxis.set_major_formatter("{x:g}")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
        figure.savefig(Path(__file__).parents[1] / "docs/accuracy.svg", metadata={"Date": None})


def counts(data):
    """wavecut at the count that fast-slic delivers for each photo."""
    images, ground_truths = bsds(data, "val")
    rows = []
    for count in (100, 200, 600, 1200):
        delivered = {id(image): len(set(peers.fast_slic(image, count).flat)) for image in images}
        methods = {
            "wavecut": lambda image, counts=delivered: wavecut.superpixels(
                image, counts[id(image)], threads=1
            ),
            "fast_slic": partial(peers.fast_slic, count=count),
        }
        times, results = race(methods, images)
        rows += [
            {
                "K": count,
                "tool": name,
                **mean_scores(results[name], ground_truths, SCORES),
                "ms": times[name],
            }
            for name in methods
        ]
    table("BSDS500 val, other counts, one thread", rows)


def large(data):
    """Time, explained variation and memory on phone photos."""
    rows = []
    for path in sorted((data / "large").iterdir()):
        image = wavecut.read_image(path)
        for count, threads in ((1000, 1), (1000, 2), (2000, 1), (2000, 2)):
            methods = {
                "wavecut": partial(wavecut.superpixels, n_segments=count, threads=threads),
                "fast_slic": partial(peers.fast_slic, count=count, threads=threads),
            }
            times, results = race(methods, [image], rounds=5)
            explained = [
                wavecut.metrics.explained_variation(results[name][0], image) for name in methods
            ]
            peak = peak_bytes(methods["wavecut"], image)
            rows.append(
                {
                    "photo": path.stem,
                    "K": count,
                    "threads": threads,
                    "ms": times["wavecut"],
                    "fast_slic ms": times["fast_slic"],
                    "ratio": times["fast_slic"] / times["wavecut"],
                    "explained": explained[0],
                    "fast_slic explained": explained[1],
                    "bytes a pixel": peak / image[..., 0].size,
                }
            )
    table("Large photos", rows)
