"""What a scikit-image user would write for `wavecut COMMAND PHOTOS -o OUT`."""

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image
from skimage.measure import regionprops
from skimage.segmentation import felzenszwalb, mark_boundaries, slic

COMMAND, PHOTOS, OUT = sys.argv[1], *map(Path, sys.argv[2:])


def process(path):
    image = np.asarray(Image.open(path))
    if COMMAND == "segment":
        labels = felzenszwalb(image, 500, min_size=max(image.size // 1200, 20)) + 1
    else:
        labels = slic(image, min(400, image.size // 48), 20)
    Image.fromarray(labels.astype(np.uint16)).save(OUT / f"{path.stem}.png")
    Image.fromarray(np.uint8(255 * mark_boundaries(image, labels))).save(OUT / f"{path.stem}.jpg")
    rows = (
        (path.name, each.label, each.area, *each.bbox, *each.centroid, *each.intensity_mean)
        for each in regionprops(labels, image)
    )
    return "".join(f"{','.join(map(str, row))}\n" for row in rows)


if __name__ == "__main__":
    paths = sorted(PHOTOS.iterdir())
    OUT.mkdir()
    if len(paths) == 1:
        tables = [process(paths[0])]
    else:
        with ProcessPoolExecutor() as pool:
            tables = list(pool.map(process, paths, chunksize=8))
    (OUT / "regions.csv").write_text("".join(tables))
