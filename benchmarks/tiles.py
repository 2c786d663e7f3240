"""A gigapixel mosaic of real photos, by tiles."""

import tempfile
import time
from functools import partial
from pathlib import Path

import dask.array as da
import distributed
import numpy as np
import tifffile
import zarr
from commands import WAVECUT, measure
from timing import bsds, race, table

import wavecut

SIDE = 2**15
#: The part that is timed in memory.
PART = 2**13


def mosaic_of(arrays, shape, seed=0):
    """A function that gives any window of a wall of BSDS500 photos in random order."""
    wall = np.stack([each if len(each) == 321 else each.swapaxes(0, 1) for each in arrays])
    picks = np.random.default_rng(seed).integers(
        len(wall), size=(shape[0] // 321 + 1, shape[1] // 481 + 1)
    )

    def window(top, left, height, width):
        rows = picks[
            top // 321 : (top + height - 1) // 321 + 1, left // 481 : (left + width - 1) // 481 + 1
        ]
        whole = np.vstack([np.hstack(wall[row]) for row in rows])
        return whole[top % 321 :, left % 481 :][:height, :width]

    return window


def write_mosaic(data, root):
    window = mosaic_of(bsds(data, "val")[0], (SIDE, SIDE))
    shape, corners = (SIDE, SIDE, 3), range(0, SIDE, 512)
    store = zarr.create_array(
        root / "wall.zarr", shape=shape, dtype="uint8", chunks=(1024, 1024, 3), compressors=None
    )
    for top in range(0, SIDE, 1024):
        store[top : top + 1024] = window(top, 0, 1024, SIDE)
    tiles = (window(top, left, 512, 512) for top in corners for left in corners)
    layout = {
        "compression": "zlib",
        "compressionargs": {"level": 1},
        "predictor": True,
        "photometric": "rgb",
    }
    tifffile.imwrite(
        root / "wall.tif",
        tiles,
        shape=shape,
        dtype="uint8",
        tile=(512, 512),
        bigtiff=True,
        **layout,
    )
    part = np.ascontiguousarray(window(0, 0, PART, PART))
    tifffile.imwrite(root / "part.tif", part, **layout)  # In strips, so that it is read whole.
    return part


def peak_megabytes():
    """Unlike `ru_maxrss`, this does not start from the parent's."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def two_workers():
    return distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        memory_limit="2GB",
        host="127.0.0.1",
        dashboard_address=None,
    )


def _seconds(store, size):
    """For the superpixels of a Zarr store, which are made and dropped."""
    start = time.perf_counter()
    wavecut.superpixels(da.from_zarr(store, chunks=(2048, 2048, 3)), size=size).max().compute()
    return time.perf_counter() - start


def _row(size, way, seconds, part_seconds, megabytes):
    share = f"{part_seconds * (SIDE / PART) ** 2 / seconds:.0%}"
    return {"size": size, "way": way, "s": seconds, "of the rate in memory": share, "MB": megabytes}


def _command(path, size):
    out = path.with_name(f"{path.stem}{size}")
    return measure(*WAVECUT, "superpixels", path, f"--size={size}", "-o", out)


def gigapixel(data):
    """The library on a Dask array and the command on a TIFF, each against its rate in memory."""
    rows = []
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        part, store = write_mosaic(data, root), root / "wall.zarr"
        for size in (100, 400, 2500):
            whole = race({"": partial(wavecut.superpixels, size=size)}, [part], 3)[0][""] / 1000
            rows.append(_row(size, "Dask, threads", _seconds(store, size), whole, ""))
            with two_workers() as cluster, distributed.Client(cluster) as client:
                client.run(lambda: wavecut.superpixels(np.zeros((200, 200, 3), np.uint8)).max())
                seconds, peak = _seconds(store, size), max(client.run(peak_megabytes).values())
            rows.append(_row(size, "Dask, 2 workers", seconds, whole, peak))
            whole, _ = _command(root / "part.tif", size)
            seconds, peak = _command(root / "wall.tif", size)
            rows.append(_row(size, "command", seconds, whole, peak))
    table("One gigapixel", rows)


def seams(data):
    """Accuracy, and borders along the tiles' edges, on a mosaic that fits in memory."""
    images, ground_truths = bsds(data, "val")
    image = mosaic_of(images, (PART, PART))(0, 0, PART, PART)
    y, x = np.ogrid[:PART, :PART]
    ground_truth = mosaic_of([each[0] for each in ground_truths], (PART, PART))(0, 0, PART, PART)
    ground_truth = ground_truth + (y // 321 * 100 + x // 481) * 1000
    rows = []
    for size in (100, 400, 2500, 40_000):
        whole = wavecut.superpixels(image, size=size)
        labels = wavecut.superpixels(da.from_array(image), size=size).compute()
        borders = (labels[1:] != labels[:-1]).mean(axis=1) + (labels[:, 1:] != labels[:, :-1]).mean(
            axis=0
        )
        scores = [
            wavecut.metrics.superpixel_scores(each, ground_truth)["asa"] for each in (labels, whole)
        ]
        rows.append(
            {
                "size": size,
                "ASA": f"{scores[0]:.4f}",
                "in memory": f"{scores[1]:.4f}",
                "borders on tile edges": borders[2047::2048].mean() / borders.mean(),
            }
        )
    table("Seams", rows)
