"""Segment scikit-image's sample photo, and save two pictures in `out/`."""

from pathlib import Path

from PIL import Image
from skimage import data

import wavecut

image = data.coffee()
Path("out").mkdir(exist_ok=True)
for name, labels in (
    ("superpixels", wavecut.superpixels(image)),
    ("regions", wavecut.segment(image)),
):
    Image.fromarray(wavecut.overlay(image, labels)).save(f"out/coffee-{name}.png")
    print(f"{labels.max()} {name}: out/coffee-{name}.png")
