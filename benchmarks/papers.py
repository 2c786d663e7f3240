"""The region methods, and the two papers' methods."""

import importlib.util
from functools import partial

import numpy as np
import peers
from timing import bsds, mean_scores, race, region_rows, table

import wavecut


def tool(data, name):
    """A script from the `tools` folder beside the data."""
    spec = importlib.util.spec_from_file_location(name, data.parent / f"tools/{name}.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def regions(data):
    """Accuracy on BSDS500 val, and time against scikit-image's normalized cut."""
    images, ground_truths = bsds(data, "val")
    methods = {
        "color": "color",
        "sncut": "sncut",
        "sncut, no texture": wavecut.SNcut(texture=False),
    }
    table("Regions, BSDS500 val", region_rows(methods, images, ground_truths))
    rows = []
    for method, count, inputs in (
        ("color", 400, images[::10]),
        ("sncut", 200, [wavecut.read_image(data / "large/meal_3mp.jpg")]),
    ):
        times, _ = race(
            {
                "ours": partial(wavecut.segment, method=method, threads=1),
                "theirs": partial(peers.skimage_ncut, count=count),
            },
            inputs,
        )
        rows.append(
            {
                "method": method,
                "size": inputs[0].shape[:2],
                "ms": times["ours"],
                "scikit-image ms": times["theirs"],
                "ratio": times["theirs"] / times["ours"],
            }
        )
    table("Normalized cuts, one thread", rows)


def published(data):
    """FMS and SLIC on BSDS500 val."""
    images, ground_truths = bsds(data, "val")
    delivered = {id(image): peers.skimage_slic(image, 400).max() for image in images}
    methods = {
        "fms": partial(wavecut.fms, n_segments=250),
        "fms, texture_weight=3": partial(wavecut.fms, n_segments=250, texture_weight=3),
        "fms, ERGC's velocity": partial(wavecut.fms, n_segments=250, velocity="ergc"),
        "superpixels, texture=auto": partial(wavecut.superpixels, texture="auto", threads=1),
        "slic": lambda image: wavecut.slic(image, delivered[id(image)], compactness=20, threads=1),
        "skimage_slic": partial(peers.skimage_slic, count=400),
    }
    times, results = race(methods, images)
    keys = "count", "asa", "br", "density", "compactness"
    table(
        "The papers' superpixels, BSDS500 val, one thread",
        [
            {
                "method": name,
                **mean_scores(results[name], ground_truths, keys),
                "ms": times[name],
                "ratio": times["skimage_slic"] / times[name],
            }
            for name in methods
        ],
    )


def stripes(data):
    """Ten generated images for each period, at K = 200."""
    generate, rows = tool(data, "make_stripes").stripes, []
    methods = {
        "fms": partial(wavecut.fms, color_weight=0, texture_weight=3, seeding="grid", refine=False),
        "auto": partial(wavecut.superpixels, texture="auto"),
    }
    for period in (4, 6, 7, 8, 11, 14):
        rng = np.random.default_rng(0)
        images, ground_truths = zip(*(generate(rng, period) for _ in range(10)), strict=True)
        rows.append({"period": period})
        for name, method in methods.items():
            scores = mean_scores(
                [method(image, 200) for image in images], ground_truths, ("bf", "specks")
            )
            rows[-1] |= {f"{name} {key}": value for key, value in scores.items()}
    table("Stripes", rows)


def scores(data):
    """Our scores against the plain NumPy definitions."""
    referee, paths = tool(data, "referee"), sorted(data.glob("bsds500/images/val/*.jpg"))[::5]
    cases = []
    for path in paths:
        image, ground_truths = (
            wavecut.read_image(path),
            referee.bsds_truths(data / f"bsds500/groundTruth/val/{path.stem}.mat"),
        )
        tree = wavecut.hierarchy(image, "color")
        cases.append((image, ground_truths, tree, tree.cut()))
    thresholds = np.arange(1, 100) / 100
    calls = {
        "superpixel_scores": lambda scorer, case: scorer.superpixel_scores(case[2].labels, case[1]),
        "explained_variation": lambda scorer, case: scorer.explained_variation(
            case[2].labels, case[0]
        ),
        "region_scores": lambda scorer, case: scorer.region_scores(case[3], case[1]),
        "object_scores": lambda scorer, case: scorer.object_scores(case[3], case[1][0]),
        "99 scales": lambda scorer, case: (
            [referee.region_scores(case[2].cut(threshold=each), case[1]) for each in thresholds]
            if scorer is referee
            else scorer.sweep(case[2], case[1], thresholds)
        ),
    }
    rows = []
    for name, call in calls.items():
        times, _ = race(
            {"ours": partial(call, wavecut.metrics), "theirs": partial(call, referee)}, cases
        )
        rows.append(
            {
                "score": name,
                "ms": times["ours"],
                "plain ms": times["theirs"],
                "ratio": times["theirs"] / times["ours"],
            }
        )
    table("Scores", rows)
