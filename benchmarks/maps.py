"""Ward's method on aerial views, in a mosaic, on a volume and on a gigapixel."""

import itertools
import tempfile
import time
from functools import partial
from pathlib import Path

import dask.array as da
import distributed
import numpy as np
import tiles
from commands import WAVECUT, measure
from skimage.segmentation import felzenszwalb
from timing import race, table

import wavecut

segment = partial(wavecut.segment, method="ward", threads=1)


def _aerial(data):
    """The tiles, and their classes from 1, of which what is unmarked is one."""
    paths = sorted((data / "aerial/val/images").iterdir())
    masks = (wavecut.read_labels(data / f"aerial/val/masks/{path.stem}.png") for path in paths)
    return list(map(wavecut.read_image, paths)), [np.ma.filled(mask, 0) + 1 for mask in masks]


def _against_felzenszwalb(images, classes):
    peer = partial(felzenszwalb, scale=300, sigma=0.8, min_size=200)
    cases = [(image, int(peer(image).max()) + 1) for image in images]
    methods = {
        "ward": lambda case: segment(case[0], n_regions=case[1]),
        "superpixels": lambda case: wavecut.superpixels(*case, threads=1),
        "felzenszwalb": lambda case: peer(case[0]) + 1,
    }
    times, results = race(methods, cases)
    for name, found in results.items():
        scores = map(wavecut.metrics.superpixel_scores, found, classes)
        variation = map(wavecut.metrics.explained_variation, found, images)
        yield {
            "method": name,
            "regions": np.mean([labels.max() for labels in found]),
            "ASA": np.mean([each["asa"] for each in scores]),
            "explained variation": np.mean(list(variation)),
            "ms": times[name],
        }


def _in_mosaics(images):
    height, width = np.min([image.shape[:2] for image in images], axis=0)
    crops = [image[:height, :width] for image in images[:16]]
    wall = np.vstack([np.hstack(crops[start : start + 4]) for start in range(0, 16, 4)])
    for threshold in (0.3, 0.5, 0.7):
        count = partial(lambda image, **cut: segment(image, **cut).max(), threshold=threshold)
        repeated = [count(np.tile(image, (4, 4, 1))) / count(image) for image in images]
        yield {
            "threshold": threshold,
            "one tile, mean": np.mean(repeated),
            "least": min(repeated),
            "most": max(repeated),
            "16 tiles": count(wall) / np.mean(list(map(count, crops))),
        }


def _on_nuclei(data):
    volume = wavecut.read_image(data / "science/nuclei3d.tif", channel_axis=None)
    nuclei = wavecut.read_image(data / "science/nuclei3d_mask.tif", channel_axis=None).squeeze() > 0
    tree = wavecut.hierarchy(volume, "ward")
    for threshold in (0, 0.5, 0.7):
        labels = tree.cut(threshold=threshold)
        shares = np.bincount(labels.ravel(), nuclei.ravel()) / np.bincount(labels.ravel()).clip(1)
        found = shares[labels] > 0.5
        iou = (found & nuclei).sum() / (found | nuclei).sum()
        yield {"threshold": threshold, "regions": labels.max(), "IoU": iou}


def ward(data):
    images, classes = _aerial(data)
    table("Aerial tiles, at Felzenszwalb's count", list(_against_felzenszwalb(images, classes)))
    table("Regions in a 4x4 mosaic, over those of a tile", list(_in_mosaics(images)))
    table("The regions that lie mostly on nuclei, in a volume", list(_on_nuclei(data)))


def _timed(call, store):
    start = time.perf_counter()
    count = call(da.from_zarr(store, chunks=(2048, 2048, 3))).max().compute()
    return {"labels": count, "s": time.perf_counter() - start}


def ward_gigapixel(data):
    """Against superpixels of the size that it starts from, on the mosaic of `gigapixel`."""
    cuts = {"default": {}, "size 500": {"size": 500, "min_size": 50}}
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        corner, store = tiles.write_mosaic(data, root)[:2100, :4200], root / "wall.zarr"

        def warm():
            for cut in cuts.values():
                wavecut.segment(da.from_array(corner), **cut).max().compute()

        warm()
        leaves = _timed(partial(wavecut.superpixels, size=50), store)
        rows = [{"call": "superpixels", "way": "Dask, threads", **leaves, "MB": ""}]
        for (call, cut), way in itertools.product(cuts.items(), ("threads", "2 workers")):
            run, peak = partial(_timed, partial(wavecut.segment, **cut), store), ""
            if way == "threads":
                timed = run()
            else:
                with tiles.two_workers() as cluster, distributed.Client(cluster) as client:
                    warm()
                    timed, peak = run(), max(client.run(tiles.peak_megabytes).values())
            rows.append({"call": call, "way": f"Dask, {way}", **timed, "MB": peak})
        options = "--method=ward", "-o", root / "out"
        seconds, peak = measure(*WAVECUT, "segment", root / "wall.tif", *options)
        rows.append({"call": "default", "way": "command", "labels": "", "s": seconds, "MB": peak})
    table("Ward's regions of one gigapixel", rows)
