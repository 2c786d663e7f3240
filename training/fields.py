"""The train folders of each field, as images with their true regions."""

from typing import NamedTuple

import generated
import numpy as np
from skimage.measure import label

import wavecut

#: The fields that people marked. Every eighth image of each is held out, to choose by.
FIELDS = ("photos", "nuclei", "aerial", "neurons")
HELD_OUT = 8
#: An aerial tile shows all its detail at full size only, as would objects of this width.
AERIAL_WIDTH = 21


class Example(NamedTuple):
    image: np.ndarray
    truths: np.ndarray  #: a stack of label images
    #: Whether label 0 is unmarked, so that nothing says how it divides.
    partial: bool = False
    #: The usual width of its objects in pixels; None for a photo, which is seen whole.
    width: float | None = None
    patches: np.ndarray | None = None  #: DINOv2's features, with their channels last


def _marked(folder):
    for path in sorted(folder.glob("images/*")):
        image = np.atleast_3d(wavecut.read_image(path))
        mask = np.asarray(wavecut.read_labels(folder / f"masks/{path.stem}.png"))
        yield np.ascontiguousarray(np.broadcast_to(image[..., :3], (*mask.shape, 3))), mask


def _objects(image, mask):
    areas = np.bincount(mask.ravel(), minlength=2)[1:]
    usual = np.median(areas[areas > 0]) if areas.any() else 1000
    return Example(image, mask[None], width=float(np.sqrt(usual * 4 / np.pi)))


def read_field(data, field):
    """All the examples of one of `FIELDS`, or of "trays"."""
    if field == "photos":
        return [
            Example(
                wavecut.read_image(path),
                np.asarray(
                    wavecut.read_labels(data / f"bsds500/groundTruth/train/{path.stem}.mat")
                ),
            )
            for path in sorted(data.glob("bsds500/images/train/*.jpg"))
        ]
    if field == "trays":
        return [Example(i, mask[None], True) for i, mask in _marked(data / "food/trays/train")]
    if field == "aerial":
        return [
            Example(image, label(mask, connectivity=1)[None], True, AERIAL_WIDTH)
            for image, mask in _marked(data / "aerial/train")
        ]
    return [_objects(image, mask) for image, mask in _marked(data / f"{field}/train")]


def read_sources(data, scenes, seed):
    """The examples to fit to, by source, with a number of generated `scenes`."""
    sources = {name: fitted(read_field(data, name)) for name in (*FIELDS, "trays")}
    rng, photos = np.random.default_rng(seed), [each.image for each in sources["photos"]]
    return sources | {"generated": [_objects(*generated.scene(photos, rng)) for _ in range(scenes)]}


def fitted(examples):
    return [example for index, example in enumerate(examples) if index % HELD_OUT]
