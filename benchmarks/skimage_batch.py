"""What a scikit-image user would write for `wavecut superpixels PHOTOS -o OUT`."""

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image
from skimage.segmentation import mark_boundaries, slic


def process(path):
    image, out = np.asarray(Image.open(path)), Path(sys.argv[2])
    labels = slic(image, 400, 20)
    Image.fromarray(labels.astype(np.uint16)).save(out / f"{path.stem}.png")
    Image.fromarray(np.uint8(255 * mark_boundaries(image, labels))).save(out / f"{path.stem}.jpg")


if __name__ == "__main__":
    paths = sorted(Path(sys.argv[1]).iterdir())
    Path(sys.argv[2]).mkdir()
    if len(paths) == 1:
        process(paths[0])
    else:
        with ProcessPoolExecutor() as pool:
            list(pool.map(process, paths, chunksize=8))
