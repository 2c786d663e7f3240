"""`foods` and `train`."""

import statistics
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
from commands import WAVECUT, measure
from learned import food_set
from timing import bsds, race, table

import wavecut

_SIDE = 130


def empty_crops(images, masks):
    """From each photo, the food-free square that is nearest to its middle."""
    for image, mask in zip(images, masks, strict=True):
        side = _SIDE * len(mask) // 480
        room = np.array(mask.shape) - side
        corners = np.argwhere(np.ones(room // 16)) * 16
        for top, left in corners[np.argsort(np.hypot(*(corners - room / 2).T))]:
            if not mask[max(top - 8, 0) : top + side + 8, max(left - 8, 0) : left + side + 8].any():
                yield image[top : top + side, left : left + side]
                break


def _best_overlaps(labels, mask):
    """For each item, the mask value that it overlaps best, and their IoU."""
    shared = np.zeros((labels.max() + 1, mask.max() + 1))
    np.add.at(shared, (labels, mask), 1)
    iou = (shared / (shared.sum(axis=0) + shared.sum(axis=1)[:, None] - shared).clip(1))[1:, 1:]
    return iou.argmax(axis=1) + 1, iou.max(axis=1)


def _calibration_error(chances, truths):
    """The expected one, in ten equal bins."""
    chances, truths = np.concatenate(chances), np.concatenate(truths)
    return abs(np.bincount((10 * chances).astype(int), chances - truths)).sum() / len(chances)


def foods(data):
    """Accuracy, calibration, and how often a picture without food has no item."""
    rows, empty = [], []
    for name in ("trays/val", "canteen", "plates/val"):
        images, masks = food_set(data, name)
        pairs = list(zip(map(wavecut.foods, images), masks, strict=True))
        scores = [wavecut.metrics.food_scores(meal.labels, mask) for meal, mask in pairs]
        row = {"set": name}
        for key in ("f", "food_iou", "true_items"):
            row[key] = statistics.fmean(each[key] for each in scores)
        row["calibration error"] = _calibration_error(
            [meal.confidence for meal, _ in pairs],
            [_best_overlaps(meal.labels, mask)[1] > 0.5 for meal, mask in pairs],
        )
        rows.append(row)
        if name != "plates/val":  # Some of its foods are unmarked.
            empty += empty_crops(images, masks)
    table("Foods", rows)
    row = {
        f"{name} ({len(images)})": statistics.fmean(
            not wavecut.foods(image).labels.any() for image in images
        )
        for name, images in (("BSDS500 val", bsds(data, "val")[0]), ("empty crops", empty))
    }
    table("Share with no item", [row])


def names(data):
    """`train` is told five examples of each dish of UNIMIB2016 that has more, and names the rest."""
    images, masks = food_set(data, "unimib")
    dishes = [np.setdiff1d(mask, 0) for mask in masks]
    counts, told = Counter(np.concatenate(dishes)), Counter()
    given = [{} for _ in masks]
    for index in np.random.default_rng(0).permutation(len(masks)):
        given[index] = {dish: str(dish) for dish in dishes[index] if told[dish] < 5 < counts[dish]}
        told.update(list(given[index]))
    chosen = (
        [each for each, own in zip(all_, given, strict=True) if own] for all_ in (images, masks)
    )
    model = wavecut.train(*chosen, names=filter(None, given))
    known, strangers = [], []
    for image, mask, own in zip(images, masks, given, strict=True):
        meal = wavecut.foods(image, model=model)
        items = zip(
            meal.names, meal.name_confidence, *_best_overlaps(meal.labels, mask), strict=True
        )
        for name, confidence, dish, iou in items:
            if iou > 0.5 and dish not in own:
                (known if told[dish] else strangers).append(
                    (name == str(dish), not name, confidence)
                )
    right, blank, confidence = np.array(known + strangers).T
    row = {
        "dishes": len(model.names),
        "items": len(known),
        "right": right[: len(known)].mean(),
        "blank": blank[: len(known)].mean(),
        "other dishes left blank": blank[len(known) :].mean(),
        "calibration error": _calibration_error([confidence[blank == 0]], [right[blank == 0]]),
    }
    table("Names", [row])


def foods_speed(data):
    """Milliseconds for a whole call and for a bare DINOv2 pass, and for a photo in a batch."""
    import torch
    from transformers import Dinov2Model

    network, pixels = (
        Dinov2Model.from_pretrained("facebook/dinov2-small"),
        torch.zeros(1, 3, 336, 448),
    )
    paths = {
        "640x480": min(data.glob("food/trays/val/images/*")),
        "12 MP": data / "large/meal_12mp.jpg",
    }
    rows = []
    for threads in (1, torch.get_num_threads()):
        torch.set_num_threads(threads)
        methods = {"DINOv2 in PyTorch": lambda _: network(pixels)}
        for name, path in paths.items():
            call = partial(wavecut.foods, wavecut.read_image(path), threads=threads)
            methods[name] = lambda _, call=call: call()
        with torch.inference_mode():
            rows.append({"threads": threads, **race(methods, [None], rounds=7)[0]})
    table("A call of foods, in ms", rows)
    row = {}
    for name, path in paths.items():
        seconds = []
        for count in (2, 18):
            with tempfile.TemporaryDirectory() as folder:
                for number in range(count):
                    Path(folder, f"{number}.jpg").symlink_to(path.resolve())
                seconds.append(measure(*WAVECUT, "foods", folder, "-o", Path(folder, "out"))[0])
        row[name] = 1000 * (seconds[1] - seconds[0]) / 16
    table("A photo in a batch, past start-up, in ms", [row])


def training(data):
    """`train` on 10 crops of the nuclei, and on 20 meals."""
    image, ground_truth = (
        wavecut.read_image(data / "science/nuclei_uint16.tif"),
        wavecut.read_labels(data / "science/nuclei_mask.tif"),
    )
    boxes = [
        np.s_[top : top + 128, left : left + 128]
        for top in range(0, 512, 128)
        for left in range(0, 512, 128)
    ][:10]
    sets = {
        "10 nuclei crops": ([image[box] for box in boxes], [ground_truth[box] for box in boxes]),
        "20 trays": [each[:20] for each in food_set(data, "trays/val")],
    }
    rows = []
    for name, (images, masks) in sets.items():
        times, results = race({name: partial(wavecut.train, masks=masks)}, [images])
        rows.append(
            {
                "set": name,
                "before": results[name][0].before,
                "after": results[name][0].after,
                "s": times[name] / 1000,
            }
        )
    table("Training", rows)
