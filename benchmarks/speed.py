"""The default superpixels from thumbnails to 12 megapixels, on every core, and their shapes."""

import statistics
from functools import partial
from pathlib import Path

import numpy as np
import peers
from inputs import resized
from matplotlib import rc_context
from matplotlib.figure import Figure
from skimage import measure
from timing import bsds, mean_scores, race, table

import wavecut
from wavecut.metrics import explained_variation

#: Width, height and count.
SMALL = [(28, 28, 10), (28, 28, 75), (32, 32, 75), (64, 64, 75), (64, 64, 200), (128, 128, 200)]
LARGE = [(640, 480, 10_000), (1920, 1080, 20_000)]
COMPACTNESS = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)


def _phone_photo(data):
    return wavecut.read_image(data / "large/meal_12mp.jpg")


def _against_fast_slic(name, images, count, rounds):
    """Each tool has a run of its own, since the peer's idle threads spin."""
    ours, results = race({0: partial(wavecut.superpixels, n_segments=count)}, images, rounds)
    peer = [
        race({0: partial(peers.fast_slic, count=count, threads=n)}, images, rounds) for n in (1, 2)
    ]
    fastest = min(times[0] for times, _ in peer)
    explained = [
        statistics.fmean(map(explained_variation, labels[0], images))
        for labels in (results, peer[0][1])
    ]
    return {
        "input": name,
        "K": count,
        "ms": ours[0],
        "fast-slic ms": fastest,
        "ratio": fastest / ours[0],
        "explained": explained[0],
        "fast-slic's": explained[1],
    }


def every_size(data):
    """On every core, against fast-slic at the better of one and two threads."""
    photos, _ = bsds(data, "val")
    rows = [
        _against_fast_slic(
            f"{width}x{height}", [resized(each, width, height) for each in photos], count, 5
        )
        for width, height, count in SMALL
    ]
    rows.append(_against_fast_slic("481x321", photos, 400, 3))
    for width, height, count in LARGE:
        images = [resized(each, width, height) for each in (_phone_photo(data), *photos[:4])]
        rows.append(_against_fast_slic(f"{width}x{height}", images, count, 3))
    table("Every size", rows)

    tiny = np.stack(
        [resized(np.roll(each, 9 * n, 1), 32, 32) for each in photos for n in range(10)]
    )
    tensors = np.ascontiguousarray(tiny.transpose(0, 3, 1, 2) / np.float32(255))
    batch = partial(wavecut.superpixels, n_segments=75, batch=True)
    times, _ = race(
        {
            "uint8": lambda _: batch(tiny),
            "float32, channels first": lambda _: batch(tensors, channel_axis=1),
            "fast-slic in a loop": lambda _: peers.fast_slic_each(tiny, 75),
        },
        [None],
        7,
    )
    peer = times["fast-slic in a loop"]
    rows = [{"1,000 of 32x32": name, "ms": ms, "ratio": peer / ms} for name, ms in times.items()]
    table("A batch, K = 75", rows)


def threads(data):
    """Two threads against one."""
    phone, rows = _phone_photo(data), []
    for image in (resized(phone, 1920, 1080), phone):
        for count in (10, 400, 2000, 20_000, 120_000):
            runs = {n: partial(wavecut.superpixels, n_segments=count, threads=n) for n in (1, 2)}
            times, _ = race(runs, [image], 15)
            row = {"pixels": image[..., 0].size, "K": count, "ms, 1": times[1], "ms, 2": times[2]}
            rows.append(row | {"ratio": times[1] / times[2]})
    table("Threads", rows)


def shapes(data):
    """Flat images of random shapes and counts, and the manual's `compactness.svg`."""
    rng, spreads, solidities = np.random.default_rng(1), [], []
    for _ in range(200):
        shape = rng.integers(24, 600, 2)
        count = round(np.exp(rng.uniform(0, np.log(min(shape.prod() / 16, 3000)))))
        labels = wavecut.superpixels(np.zeros(shape, np.uint8), count)
        spreads.append(np.abs(np.bincount(labels.ravel())[1:] * count / labels.size - 1).max())
        solidities.append(
            measure.regionprops_table(labels, properties=["solidity"])["solidity"].mean()
        )
    even = np.mean(np.less_equal(spreads, 0.25))
    table(
        "200 flat images",
        [{"within 25%": even, "worst": max(spreads), "solidity": np.mean(solidities)}],
    )

    images, ground_truths = bsds(data, "val")
    tools = {
        "wavecut": lambda image, value: wavecut.superpixels(image, 400, compactness=value),
        "wavecut.slic": lambda image, value: wavecut.slic(image, 400, compactness=value),
        "scikit-image slic": lambda image, value: peers.skimage_slic(image, 400, value),
    }
    rows = [
        {"tool": name, "given": value}
        | mean_scores(
            [tool(each, value) for each in images], ground_truths, ("count", "asa", "compactness")
        )
        for name, tool in tools.items()
        for value in COMPACTNESS
    ]
    table("BSDS500 val, K = 400", rows)
    _plot(rows)


def _plot(rows):
    figure = Figure((8, 3.6), layout="constrained")
    given, measured = figure.subplots(1, 2, sharey=True)
    for name, colour in zip(
        dict.fromkeys(row["tool"] for row in rows),
        ("tab:orange", "tab:blue", "tab:gray"),
        strict=True,
    ):
        own = [row for row in rows if row["tool"] == name]
        for axes, key in ((given, "given"), (measured, "compactness")):
            axes.plot(
                [row[key] for row in own],
                [row["asa"] for row in own],
                ".-",
                color=colour,
                label=name,
            )
    given.set(xscale="log", xlabel="The compactness argument", ylabel="ASA", ylim=(0.9, 0.97))
    given.xaxis.set_major_formatter("{x:g}")
    measured.set(xlabel="The superpixels' measured compactness")
    given.legend(loc="lower center")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
        figure.savefig(Path(__file__).parents[1] / "docs/compactness.svg", metadata={"Date": None})
