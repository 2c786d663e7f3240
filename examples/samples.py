"""Segment a photo, a map and a micrograph, and save them side by side as `out/samples.jpg`."""

from pathlib import Path

import numpy as np
from PIL import Image
from skimage import data

import wavecut


def picture():
    photo = data.coffee()[:, 90:490]
    scene = wavecut.read_image(Path(__file__).with_name("andros.tif"))
    tissue = data.immunohistochemistry()[-400:, :400]
    panels = (
        wavecut.overlay(photo, wavecut.superpixels(photo, 150)),
        wavecut.overlay(scene, wavecut.segment(scene, n_regions=12, min_size=1500)),
        wavecut.overlay(tissue, wavecut.segment(tissue), line_color=(0, 110, 255)),
    )
    gap = np.full((400, 8, 3), 255, np.uint8)
    return Image.fromarray(np.hstack([panels[0], gap, panels[1], gap, panels[2]]))


def save(path):
    picture().save(path, quality=85, subsampling=0)  # Subsampled colour would blur the borders.


if __name__ == "__main__":
    Path("out").mkdir(exist_ok=True)
    save("out/samples.jpg")
    print("The picture is out/samples.jpg")
