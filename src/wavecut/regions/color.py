"""The untrained hierarchy: normalized cuts on affinities from colour and roughness."""

import numpy as np

from wavecut.core.borders import contours
from wavecut.core.image import Raster
from wavecut.core.pyramid import pyramid
from wavecut.core.runs import Runs
from wavecut.features.color import AB, lab_of
from wavecut.features.texture import log_roughness
from wavecut.regions.leaves import Request
from wavecut.regions.ncut import Scale, cut_hierarchy
from wavecut.regions.tree import Hierarchy
from wavecut.superpixel.guided import UNGUIDED

# Tuned on BSDS500 train by `training/tune.py color`.
#: Features are L, a, b and log roughness, weighted; a plain band weighs as lightness does.
LIGHTNESS_WEIGHT = 0.67
ROUGHNESS_WEIGHT = 18.0
ROUGHNESS_FLOOR = 4.0
#: An affinity is `exp(-distance / scale) + FAINTEST`, times the border's relative length, where
#: `scale` is `SCALE` times the square root of the mean distance.
SCALE = 0.61
FAINTEST = 6e-5
#: The volume that a region has by its area alone, so that an odd superpixel is not cut off first.
AREA_VOLUME = 0.1
#: See `Scale`.
MIDDLE = 0.006

# Set by hand.
SPREAD = 0.45
SIZE_POWER = 0.5
#: Roughness is measured on the smallest halving that has this many pixels.
WORKING_PIXELS = 20_000


def color_hierarchy(request: Request) -> Hierarchy:
    # On BSDS500 train, the cuts of a lattice's superpixels lose 0.01 of covering.
    raster, superpixels = request.raster, request.superpixels(guidance=UNGUIDED)
    features = lab_of(np.rint(superpixels.means(raster.pixels)).astype(np.uint8), raster.color)
    features *= LIGHTNESS_WEIGHT
    if raster.color:
        features[:, AB] /= LIGHTNESS_WEIGHT
    roughness = _roughness(raster, superpixels, request.threads)
    features = np.hstack([features, ROUGHNESS_WEIGHT * roughness])
    pairs, lengths = superpixels.borders()
    distances = np.linalg.norm(features[pairs[:, 0]] - features[pairs[:, 1]], axis=1)
    total = max(lengths.sum(), 1)
    scale = SCALE * max(distances @ lengths / total, 1) ** 0.5
    affinities = (np.exp(-distances / scale) + FAINTEST) * lengths * (len(lengths) / total)
    sizes = superpixels.sizes()
    loops = AREA_VOLUME * sizes / sizes[1:].mean()
    levels = Scale(MIDDLE, SPREAD, SIZE_POWER)
    return cut_hierarchy(superpixels, features, pairs, affinities, loops, levels)


def _roughness(raster: Raster, superpixels: Runs, threads: int) -> np.ndarray:
    fewest = min(WORKING_PIXELS, raster.area / 2 ** len(raster.shape))
    levels = list(pyramid(raster, fewest, threads))
    labels = superpixels.paint()[tuple(slice(None, None, step) for step in levels[-1].scale)]
    # The step across a border is not roughness: leave out the pixels on either side of it.
    inner = levels[-1].grid.frame(labels * ~contours(labels), np.int32)
    return log_roughness(levels, inner, superpixels.highest, ROUGHNESS_FLOOR)
