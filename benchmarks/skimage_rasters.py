"""What a scikit-image user would write for a folder of GeoTIFFs: JOB RASTERS OUT."""

import json
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import rasterio
from PIL import Image
from rasterio.features import shapes
from skimage.measure import regionprops_table
from skimage.segmentation import felzenszwalb, mark_boundaries, slic

JOB, RASTERS, OUT = sys.argv[1], *map(Path, sys.argv[2:])
COLUMNS = ["label", "area", "bbox", "centroid", "intensity_mean"]
if JOB == "columns":
    COLUMNS += ["intensity_std", "intensity_min", "intensity_max", "eccentricity", "perimeter"]


def process(path):
    with rasterio.open(path) as file:
        image, profile = file.read().transpose(1, 2, 0), file.profile
    scaled = image / np.float32(image.max())
    if JOB == "superpixels":
        labels = slic(scaled, image[..., 0].size // 100, 0.2).astype(np.int32)
    else:
        labels = felzenszwalb(scaled, 20, min_size=150).astype(np.int32) + 1
    with rasterio.open(OUT / path.name, "w", **profile | {"count": 1, "dtype": "int32"}) as file:
        file.write(labels, 1)
    picture = np.uint8(255 * mark_boundaries(scaled[..., :3], labels))
    Image.fromarray(picture).save(OUT / f"{path.stem}.jpg")
    if JOB == "polygons":
        found = shapes(labels, transform=profile["transform"])
        features = [
            {"type": "Feature", "geometry": g, "properties": {"label": n}} for g, n in found
        ]
        text = json.dumps({"type": "FeatureCollection", "features": features})
        (OUT / f"{path.stem}.geojson").write_text(text)
    rows = zip(*regionprops_table(labels, image, COLUMNS).values(), strict=True)
    return "".join(f"{path.name},{','.join(map(str, row))}\n" for row in rows)


if __name__ == "__main__":
    paths = sorted(RASTERS.iterdir())
    OUT.mkdir()
    if len(paths) == 1:
        tables = [process(paths[0])]
    else:
        with ProcessPoolExecutor() as pool:
            tables = list(pool.map(process, paths, chunksize=8))
    (OUT / "regions.csv").write_text("".join(tables))
