"""Whole commands, start-up included."""

import compileall
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import rasterio
import tifffile
from inputs import resized, untuned
from timing import race, table

import wavecut

WAVECUT = sys.executable, "-m", "wavecut"
SCRIPT = sys.executable, Path(__file__).with_name("skimage_batch.py")
RASTER_SCRIPT = sys.executable, Path(__file__).with_name("skimage_rasters.py")
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""

# As an installer does, and has done for the peers.
compileall.compile_dir(wavecut.__path__[0], quiet=1)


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
    with tempfile.TemporaryDirectory() as cache:
        seconds["wavecut compile"] = measure(*WAVECUT, "compile", NUMBA_CACHE_DIR=cache)[0]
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


def write_geotiff(path, values, **options):
    path.parent.mkdir(exist_ok=True)
    height, width, bands = values.shape
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 4e6)}
    with rasterio.open(
        path, "w", "GTiff", width, height, bands, dtype=values.dtype, **place, **options
    ) as file:
        file.write(values.transpose(2, 0, 1))
    return path


def four_bands(image):
    rng = np.random.default_rng(0)
    return np.uint16(image @ rng.random((3, 4)) * 9 + rng.normal(200, 10, (*image.shape[:2], 4)))


def raster_commands(data):
    """Whole runs on GeoTIFFs of four 16-bit bands, beside a script with rasterio and scikit-image."""
    scene = four_bands(resized(wavecut.read_image(data / "large/meal_12mp.jpg"), 1024, 1024))
    chips = [scene[4 * n :, 400:][:128, :128] for n in range(200)]
    inputs = {"1 x 256x256": [scene[::4, ::4]], "200 x 128x128": chips, "1 x 1024x1024": [scene]}
    rows = []
    with tempfile.TemporaryDirectory() as name:
        outs = (Path(name, str(n)) for n in itertools.count())
        jobs = {
            "superpixels": ["superpixels", "--size=100"],
            "segment": ["segment", "--size=500"],
            "columns": ["segment", "--size=500", "--columns=shape,intensity"],
            "polygons": ["segment", "--size=500", f"--polygons={name}/a.geojson", "--overwrite"],
        }
        for title, rasters in inputs.items():
            folder = next(outs)
            for number, values in enumerate(rasters):
                write_geotiff(folder / f"{number}.tif", values, compress="deflate")
            for job, arguments in jobs.items():
                runs = [
                    (
                        measure(*WAVECUT, *arguments, folder, "-o", next(outs))[0],
                        measure(*RASTER_SCRIPT, job, folder, next(outs))[0],
                    )
                    for _ in range(3)
                ]
                ours, theirs = map(statistics.median, zip(*runs, strict=True))
                rows.append(
                    {
                        "job": job,
                        "input": title,
                        "s": ours,
                        "script s": theirs,
                        "ratio": theirs / ours,
                    }
                )
    table("Commands on GeoTIFFs", rows)


def other_commands(data):
    """Whole runs that have no peer. The best of two leaves out compiling."""
    inputs = untuned(data)
    scene = four_bands(inputs["12 MP"][0])
    with tempfile.TemporaryDirectory() as name:
        root, outs = Path(name), (Path(name, str(n)) for n in itertools.count())
        large = write_geotiff(
            root / "large.tif", np.vstack([scene, scene[::-1]]), compress="deflate", tiled=True
        )
        for band in range(4):
            write_geotiff(
                root / f"bands/{band}.tif", scene[:1024, :1024, band, None], compress="lzw"
            )
        tifffile.imwrite(
            root / "volume.tif", inputs["volume"][0], imagej=True, metadata={"axes": "ZYX"}
        )
        runs = {
            "superpixels, 24 MP by tiles": ["superpixels", large, "--size=200"],
            "segment, 24 MP by tiles": ["segment", large],
            "segment --stack, 4 x 1 MP": ["segment", root / "bands", "--stack"],
            "segment, volume": ["segment", root / "volume.tif"],
            "foods, one photo": ["foods", linked_photos(data, root / "one", 1)],
        }
        seconds = {
            title: min(measure(*WAVECUT, *arguments, "-o", next(outs))[0] for _ in range(2))
            for title, arguments in runs.items()
        }
    table("Other commands, in seconds", [seconds])


def raster_files(data):
    """`read_image` beside rasterio, which is asked for the same: values, mask and CRS."""

    def with_rasterio(path):
        with rasterio.open(path) as file:
            return file.read(masked=True), file.crs

    photo, rows = wavecut.read_image(data / "large/meal_12mp.jpg")[:2048, :2048], []
    kinds = {
        "256x256, deflate": (four_bands(photo[::8, ::8]), {"compress": "deflate", "nodata": 0}),
        "4 MP, deflate": (four_bands(photo), {"compress": "deflate", "nodata": 0, "tiled": True}),
        "4 MP, JPEG": (photo, {"compress": "jpeg", "photometric": "ycbcr", "tiled": True}),
    }
    with tempfile.TemporaryDirectory() as name:
        for title, (values, options) in kinds.items():
            path = write_geotiff(Path(name, "a.tif"), values, **options)
            times, _ = race({"ms": wavecut.read_image, "rasterio ms": with_rasterio}, [path], 15)
            rows.append({"GeoTIFF": title, **times, "ratio": times["rasterio ms"] / times["ms"]})
    table("Reading GeoTIFFs", rows)
