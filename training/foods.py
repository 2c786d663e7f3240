"""Fit the model of `wavecut.foods`, into the package, with the code that `wavecut train` uses.

`meal_marks.json` is model-labelled: a language model looked at the numbered regions of each photo
in `food/meals-train` and grouped them into foods. For each food it has a (row, column) point in
each of its superpixels. Three photos that could not be marked clearly are left out.
"""

import argparse
import itertools
import json
from pathlib import Path

import dishes
import numpy as np
import torch
from regions import View, bsds_views, name_of, patches_of, raster_of, tray_views

import wavecut
from wavecut.food.items import extract_features
from wavecut.food.training import Example, fit_model
from wavecut.regions.model import shipped_model
from wavecut.regions.training import ground_truth_for

HERE = Path(__file__).parent
HEAPS_PER_MEAL = 3
#: The count that the marks were made on.
SUPERPIXELS = 600
#: Added to the logit of "different foods": the best on train photos that were left out.
MERGE_BIAS = -0.8


def marked_meals(data):
    """(path, image, mask): a food is the superpixels that hold its points."""
    for name, foods in json.loads((HERE / "meal_marks.json").read_text()).items():
        image = wavecut.read_image(path := data / "food/meals-train/images" / name)
        superpixels = wavecut.superpixels(image, SUPERPIXELS, edges=True)
        items = np.zeros(SUPERPIXELS + 1, np.int32)
        for number, points in enumerate(foods, 1):
            items[superpixels[tuple(np.transpose(points))]] = number
        yield path, image, items[superpixels]


def meal_views(data):
    """Each meal, variations of it, and an empty part of it and of a tray."""
    meals, trays = list(marked_meals(data)), dishes.read_set(data / "food/trays/train")
    rng = np.random.default_rng(0)
    for path, image, mask in meals:
        name = name_of(path, data)
        yield View(name, image, mask[None], True)
        for index in range(HEAPS_PER_MEAL):
            varied, varied_mask = dishes.heaped(image, mask, trays if index else meals, rng)
            yield View(f"{name}_heaped{index}", varied, varied_mask[None], True)
        for kind, source in enumerate([(image, mask), trays[rng.integers(len(trays))][1:]]):
            if (crop := dishes.empty_crop(*source, rng)) is not None:
                yield View(f"{name}_empty{kind}", crop, np.zeros((1, *crop.shape[:2]), int), True)


def served_views(data):
    """The meals' foods on the trays, or a tray would be known to hold only its own few dishes."""
    meals, trays = list(marked_meals(data)), dishes.read_set(data / "food/trays/train")
    halved = [(path, image[::2, ::2], mask[::2, ::2]) for path, image, mask in meals]
    rng = np.random.default_rng(1)
    for path, image, mask in trays[::2]:
        image, mask = dishes.heaped(image, mask, halved, rng)
        yield View(f"{name_of(path, data)}_served", image, mask[None], True)


def liquid_views(data):
    trays, rng = dishes.read_set(data / "food/trays/train"), np.random.default_rng(2)
    for index, (path, image, mask) in enumerate([*trays[1::3], *marked_meals(data)]):
        if "trays" in path.parts and index % 4 and mask.any():
            image, mask = dishes.with_soup(image, mask, trays, rng)
        else:
            image = dishes.with_smear(image, mask, rng)
        yield View(f"{name_of(path, data)}_liquid", image, mask[None], True)


def examples(data, cache, projection):
    scenery = (
        view._replace(ground_truth=np.zeros_like(view.ground_truth[:1]))
        for view in bsds_views(data)
        if not view.mirrored
    )
    sources = meal_views(data), served_views(data), liquid_views(data), tray_views(data), scenery
    for view in itertools.chain(*sources):
        photo = extract_features(raster_of(view), projection, 1, patches_of(view, cache))
        yield Example(photo, ground_truth_for(photo.superpixels, view.ground_truth, True))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with bsds500/ and food/")
    parser.add_argument(
        "--cache", type=Path, default=Path(".dino_cache"), help="for DINOv2's features"
    )
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    projection = shipped_model("deep").projection
    model = fit_model(list(examples(arguments.data, arguments.cache, projection)), projection, None)
    model.merger.last[-1] += MERGE_BIAS
    model.save(HERE.parent / "src/wavecut/models/foods.npz")
