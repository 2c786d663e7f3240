"""Whole commands, start-up included."""

import itertools
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import table

WAVECUT = sys.executable, "-m", "wavecut"
SCRIPT = sys.executable, Path(__file__).with_name("skimage_batch.py")
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def measure(*command, **environment):
    """Seconds, and peak megabytes. A small process starts it, or the peak would include ours."""
    launcher = sys.executable, "-c", LAUNCHER, *command
    printed = subprocess.check_output(
        launcher, env=os.environ | environment, stderr=subprocess.DEVNULL
    )
    return tuple(map(float, printed.split()[-2:]))


def linked_photos(data, folder, count):
    folder.mkdir()
    for number, path in zip(
        range(count), itertools.cycle(sorted(data.glob("bsds500/images/*/*.jpg"))), strict=False
    ):
        (folder / f"{number}.jpg").symlink_to(path.resolve())
    return folder


def startup(data):
    """Help, the first run, and a warm run on one photo."""
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        one, outs = linked_photos(data, root / "in", 1), (root / str(n) for n in itertools.count())
        seconds = {
            f"first {command}": measure(
                *WAVECUT, command, one, "-o", next(outs), NUMBA_CACHE_DIR=str(next(outs))
            )[0]
            for command in ("superpixels", "segment")
        }
        runs = [
            (
                measure(*WAVECUT, "--help")[0],
                measure(*WAVECUT, "superpixels", one, "-o", next(outs))[0],
                measure(*SCRIPT, "superpixels", one, next(outs))[0],
            )
            for _ in range(7)
        ]
        names = "--help", "warm superpixels", "scikit-image script"
        seconds |= zip(names, map(statistics.median, zip(*runs, strict=True)), strict=True)
    table("Start-up, in seconds", [seconds])


def compiling(data):
    """What each first use adds, in this order, to an empty cache."""
    calls = {
        "superpixels": "superpixels(image)",
        "other types, bands, counts": "superpixels(image[..., [0, 1, 2, 0, 1]] / 7, 9000)",
        "mask": "superpixels(image, mask=image[..., 0] > 0)",
        "seeds": "superpixels(image, seeds=[[5, 5], [90, 90]])",
        "texture": "superpixels(image, texture='auto')",
        "edges": "superpixels(image, edges=True)",
        "volume": "superpixels(image.reshape(60, 60, -1), channel_axis=None)",
        "segment": "segment(image)",
        "color": "segment(image, 'color')",
        "sncut": "segment(image, 'sncut')",
        "fms": "fms(image)",
    }
    start, seconds = "import wavecut, skimage; image = skimage.data.coffee(); wavecut.", {}
    with tempfile.TemporaryDirectory() as cache:
        for name, call in calls.items():
            cold, warm = (
                measure(sys.executable, "-c", start + call, NUMBA_CACHE_DIR=cache)[0] for _ in "12"
            )
            seconds[name] = cold - warm
    table("Compiling, in seconds", [seconds])


def batch(data):
    """A folder of BSDS500 photos on every core."""
    rows = []
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        measure(
            *WAVECUT, "superpixels", linked_photos(data, root / "warm", 1), "-o", root / "warmed"
        )
        for count in (2000, 10_000):
            photos = linked_photos(data, root / f"in{count}", count)
            seconds, megabytes = measure(
                *WAVECUT, "superpixels", photos, "-o", root / f"out{count}"
            )
            theirs = (
                measure(*SCRIPT, "superpixels", photos, root / "theirs")[0] if count == 2000 else ""
            )
            rows.append(
                {
                    "photos": count,
                    "s": seconds,
                    "MB": megabytes,
                    "scikit-image s": theirs,
                    "ratio": theirs and theirs / seconds,
                }
            )
    table("Batches", rows)
