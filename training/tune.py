"""Search for better values of the untrained methods' constants, on BSDS500 train.

It starts from the values in the source, scales one at a time, and prints what it ends with.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np

import wavecut
from wavecut import metrics
from wavecut.features import color as metric
from wavecut.regions import color
from wavecut.superpixel import driver, guided, piece_graph


def superpixel_merit(photos, edges=False, most_density=0.212):
    """ASA first, with a little for recall; contour density and specks have a budget."""
    scores = [
        metrics.superpixel_scores(wavecut.superpixels(image, edges=edges), ground_truth)
        for image, ground_truth in photos
    ]
    asa, recall, density, specks = (
        np.mean([each[key] for each in scores]) for key in ("asa", "br", "density", "specks")
    )
    excess = 0.3 * max(density - most_density, 0) + 0.1 * max(specks - 0.012, 0)
    return asa + 0.02 * recall - 0.03 * density - excess


def region_merit(photos):
    """Covering and variation of information, at the default threshold."""
    scores = [
        metrics.sweep(wavecut.hierarchy(image, "color"), ground_truth, [0.5])
        for image, ground_truth in photos
    ]
    summary = metrics.scale_summary(scores, [len(ground_truth) for _, ground_truth in photos])
    return summary["covering_ods"] - 0.05 * summary["voi_ods"]


class _Tuned:
    """The fields of `piece_graph.TUNING`, as attributes that can be set."""

    def __getattr__(self, name):
        return getattr(piece_graph.TUNING, name)

    def __setattr__(self, name, value):
        piece_graph.TUNING = piece_graph.TUNING._replace(**{name: value})


SEARCHES = {
    "superpixels": (
        superpixel_merit,
        2e-5,
        {
            _Tuned(): "gain early position_weight roughness_weight edge_weight small",
            driver: "SMOOTHNESS COARSE_SMOOTHNESS",
            metric: "VARIANCE_FLOOR",
        },
    ),
    "edges": (
        partial(superpixel_merit, edges=True, most_density=0.197),
        2e-5,
        {guided.BY_NETWORK: "color_gain position_weight gain cost small smoothness cut"},
    ),
    "color": (
        region_merit,
        1e-3,
        {
            color: "LIGHTNESS_WEIGHT ROUGHNESS_WEIGHT ROUGHNESS_FLOOR SCALE FAINTEST AREA_VOLUME MIDDLE",
        },
    ),
}


def search(merit, least_gain, modules, photos):
    constants = [(module, name) for module, names in modules.items() for name in names.split()]
    best = merit(photos)
    for step in (2, 1.5, 1.2):
        for module, name in constants:
            value = getattr(module, name)
            for factor in (step, 1 / step):
                setattr(module, name, value * factor)
                if (score := merit(photos)) > best + least_gain:
                    best = score
                    break
                setattr(module, name, value)
        values = (f"{name}={getattr(module, name):.3g}" for module, name in constants)
        print(f"{best:.5f}", *values, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bsds500", type=Path)
    parser.add_argument("method", choices=SEARCHES)
    arguments = parser.parse_args()
    ground_truth = arguments.bsds500 / "groundTruth/train"
    photos = [
        (wavecut.read_image(path), wavecut.read_labels(ground_truth / f"{path.stem}.mat"))
        for path in sorted(arguments.bsds500.glob("images/train/*.jpg"))
    ]
    search(*SEARCHES[arguments.method], photos)
