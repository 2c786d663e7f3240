"""The photos that the food model learns from, and the variations made of them.

`meal_marks.json` is model-labelled: a language model looked at the numbered regions of each photo
in `food/meals-train` and grouped them into foods. For each food it has a (row, column) point in
each of its superpixels. Three photos that could not be marked clearly are left out.
"""

import json
from pathlib import Path
from typing import NamedTuple

import dishes
import numpy as np

import wavecut
from wavecut.core.image import Raster
from wavecut.features.edges import food_edges
from wavecut.regions.leaves import Request

#: The count that the marks were made on.
_MARKED_SUPERPIXELS = 600


class View(NamedTuple):
    source: str  #: leaving it out leaves out every view that has any of its pixels
    kind: str
    image: np.ndarray
    mask: np.ndarray


def marked_meals(data):
    """(path, image, mask): a food is the superpixels that hold its points."""
    for name, foods in json.loads(Path(__file__).with_name("meal_marks.json").read_text()).items():
        image = wavecut.read_image(path := data / "food/meals-train/images" / name)
        raster = Raster(image, None, True, (1.0, 1.0))
        request = Request(raster, 1, _MARKED_SUPERPIXELS)
        superpixels = request.superpixels(food_edges(raster, 1)).paint()
        items = np.zeros(_MARKED_SUPERPIXELS + 1, np.int32)
        for number, points in enumerate(foods, 1):
            items[superpixels[tuple(np.transpose(points))]] = number
        yield path, image, items[superpixels]


def _variations(source, photos, donors, rng):
    """(kind, image, mask). Other foods come from the source itself, or from the `donors`."""

    def some(count):
        order = rng.permutation(max(count, len(photos)))[:count]
        return (photos[index % len(photos)][1:] for index in order)

    for image, mask in some(100):
        yield "heaped", *dishes.heaped(image, mask, photos, rng)
    for image, mask in some(70):
        yield "served", *dishes.reframed(*dishes.served(image, mask, donors, rng), rng)
    if source == "plates":
        return
    for image, mask in some(60):
        yield "packages", *dishes.reframed(*dishes.with_packages(image, mask, donors, rng), rng)
    for image, mask in some(40):
        if mask.any():
            yield "soup", *dishes.reframed(*dishes.with_soup(image, mask, photos, rng), rng)
    for image, mask in some(20):
        yield "smear", dishes.with_smear(image, mask, rng), mask
    for image, mask in some(40):
        if (crop := dishes.empty_crop(image, mask, rng)) is not None:
            yield "empty", crop, np.zeros(crop.shape[:2], int)


def _wet_variations(photos, donors, rng):
    """What fills a dish is food, however pale, and a film of sauce is not, however red."""
    for index in rng.integers(len(photos), size=50):
        _, image, mask = photos[index]
        if mask.any():
            yield "porridge", *dishes.reframed(*dishes.with_porridge(image, mask, donors, rng), rng)
            yield "eaten", *dishes.reframed(*dishes.eaten(image, mask, rng), rng)


def _unmarked(source, paths):
    for path in sorted(paths):
        image = wavecut.read_image(path)
        image = image if image.ndim == 3 else np.dstack([image] * 3)
        yield View(source, "photo", image, np.zeros(image.shape[:2], int))


def views(data):
    food = data / "food"
    sets = {
        "trays": dishes.read_set(food / "trays/train"),
        "unimib": dishes.read_set(food / "unimib"),
        "plates": dishes.read_set(food / "plates/train"),
        "meals": list(marked_meals(data)),
        "dishes": dishes.read_set(food / "dishes"),
    }
    for source, photos in sets.items():
        for _, image, mask in photos:
            yield View(source, "photo", image, mask)
    yield from _unmarked("bsds500", sorted(data.glob("bsds500/images/train/*.jpg"))[::2])
    donors, rng = sets.pop("dishes"), np.random.default_rng(0)
    for source, photos in sets.items():
        for kind, image, mask in _variations(source, photos, donors, rng):
            yield View(source, kind, image, mask)
    for source in ("trays", "unimib", "meals"):
        for variation in _wet_variations(sets[source], donors, rng):
            yield View(source, *variation)
    for four in rng.permutation(len(donors))[: len(donors) // 4 * 4].reshape(-1, 4):
        yield View("dishes", "mosaic", *dishes.mosaic([donors[each] for each in four]))
    yield from _unmarked("everyday", data.glob("everyday/*.jpg"))
    yield from _unmarked("unlabelled", food.glob("unlabelled/*.jpg"))
