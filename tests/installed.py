"""What `.ci/install` runs in its clean environment: the main job, and one for each extra named."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

from PIL import Image
from skimage import data

import wavecut


def command(*arguments):
    program = Path(sys.executable).with_name("wavecut")
    return subprocess.run([program, *arguments], capture_output=True, text=True, check=False)


def base(image):
    done = command("segment", "coffee.jpg", "--regions=8", "--coco", "-o", "out")
    assert done.returncode == 0 and "compiling" not in done.stderr, done.stderr
    assert wavecut.read_labels("out/labels/coffee.png").max() == 8
    assert wavecut.superpixels(image, 75).max() == 75

    assert list(Path(wavecut.__file__).parent.glob("app/review/static/*.html"))


def dask(image):
    import dask.array as da

    labels = wavecut.superpixels(da.from_array(image, chunks=256), 50)
    wavecut.write_labels("labels.zarr", labels)
    assert wavecut.read_labels("labels.zarr").max() == 50


def foods(image):
    """The home is read-only, so the weights need another folder."""
    done = command("foods", "coffee.jpg", "-o", "foods")
    assert "HF_HUB_CACHE" in done.stderr, done.stderr
    os.environ["HF_HUB_CACHE"] = "hub"
    assert wavecut.segment(image, "deep", n_regions=5).max() == 5
    assert wavecut.foods(image).labels.shape == image.shape[:2]


def deep(image):
    mask = wavecut.segment(image, n_regions=3) - 1
    wavecut.train([image, image[::-1]], [mask, mask[::-1]]).save("model.npz")


def gpu(_):
    done = command("superpixels", "coffee.jpg", "--device=cuda", "-o", "gpu")
    assert done.returncode == 0 or "GPU 0 was not found" in done.stderr, done.stderr


if __name__ == "__main__":
    assert not any(os.access(path, os.W_OK) for path in (Path.home(), wavecut.__path__[0]))
    extras = list(filter(None, sys.argv[1].split(",")))
    assert extras or not any(map(importlib.util.find_spec, ("torch", "dask", "cv2", "cupy")))
    Image.fromarray(data.coffee()).save("coffee.jpg")
    for job in ("base", "foods", *extras):
        globals()[job](data.coffee())
        print(f"{job} works on Python {sys.version.split()[0]}")
