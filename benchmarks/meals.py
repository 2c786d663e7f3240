"""`foods` and `train`."""

import statistics
import tempfile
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


def foods(data):
    """Accuracy, and how often a picture without food has no item."""
    rows, empty = [], []
    for name in ("trays/val", "canteen"):
        images, masks = food_set(data, name)
        scores = [
            wavecut.metrics.food_scores(wavecut.foods(image).labels, mask)
            for image, mask in zip(images, masks, strict=True)
        ]
        rows.append(
            {
                "set": name,
                **{
                    key: statistics.fmean(each[key] for each in scores)
                    for key in ("f", "food_iou", "true_items")
                },
            }
        )
        empty += empty_crops(images, masks)
    table("Foods", rows)
    table(
        "Share with no item",
        [
            {
                f"{name} ({len(images)})": statistics.fmean(
                    not wavecut.foods(image).labels.any() for image in images
                )
                for name, images in (("BSDS500 val", bsds(data, "val")[0]), ("empty crops", empty))
            }
        ],
    )


def foods_speed(data):
    """Seconds a photo in a batch, past start-up, beside a bare DINOv2 pass on every core."""
    import torch
    from transformers import Dinov2Model

    network = Dinov2Model.from_pretrained("facebook/dinov2-small")
    with torch.inference_mode():
        row = {
            "DINOv2 pass": race({"pass": network}, [torch.zeros(1, 3, 336, 448)], rounds=7)[0][
                "pass"
            ]
            / 1000
        }
    for name, path in (
        ("640x480", min(data.glob("food/trays/val/images/*"))),
        ("12 MP", data / "large/meal_12mp.jpg"),
    ):
        seconds = []
        for count in (2, 18):
            with tempfile.TemporaryDirectory() as folder:
                for number in range(count):
                    Path(folder, f"{number}.jpg").symlink_to(path.resolve())
                seconds.append(measure(*WAVECUT, "foods", folder, "-o", Path(folder, "out"))[0])
        row[name] = (seconds[1] - seconds[0]) / 16
    table("Foods, in seconds", [row])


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
