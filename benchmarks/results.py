"""From labels to what users need next, beside the tools that they use for it today."""

import numpy as np
import rasterio.features
import shapely
from inputs import resized
from timing import race, table

import wavecut


def polygons(data):
    """Both sides build their Python geometries."""
    image = resized(wavecut.read_image(data / "large/meal_12mp.jpg"), 2000, 2000)
    methods = {
        "rasterio.features.shapes": lambda labels: [g for g, _ in rasterio.features.shapes(labels)],
        "polygons": wavecut.polygons,
        "polygons, simplify=1": lambda labels: wavecut.polygons(labels, simplify=1),
    }
    times, results = race(methods, [wavecut.superpixels(image, 10_000)], rounds=7)
    rows = []
    for name, (geometries,) in results.items():
        shapes = np.array([shapely.geometry.shape(each) for each in geometries])
        rows.append(
            {
                "method": name,
                "ms": times[name],
                "speed-up": times["rasterio.features.shapes"] / times[name],
                "valid": int(shapely.is_valid(shapes).sum()),
                "vertices": int(shapely.get_num_coordinates(shapes).sum()),
            }
        )
    table("Polygons of 10,000 superpixels in 4 megapixels", rows)
