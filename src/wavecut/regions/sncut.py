"""SNcut as published: normalized cuts on denoised SLIC superpixels, by colour and texture."""

import dataclasses
import math

import numpy as np

from wavecut.base.checks import real_number
from wavecut.base.runs import Runs, runs_of
from wavecut.cues.blur import gaussian_blur
from wavecut.cues.lab import lab_of
from wavecut.cues.patterns import pattern_histograms
from wavecut.cues.raster import Raster
from wavecut.partition.clustering import slic_superpixels
from wavecut.partition.majority import majority_filter
from wavecut.partition.mending import absorb_strays
from wavecut.regions.cutting import Scale, cut_hierarchy
from wavecut.regions.tree import Hierarchy

SUPERPIXELS = 200
#: The size of the photos for which the paper gives its radius.
_PAPER_PIXELS = 2048 * 1536
#: The paper does not say how its cuts are ordered. Set on BSDS500 train.
SCALE = Scale(middle=0.012, spread=0.3, size_power=1)


@dataclasses.dataclass(frozen=True)
class SNcut:
    """The parameters of `method="sncut"`; pass one as `method` to change them.

    Parameters
    ----------
    sigma : float
        The deviation of the Gaussian blur, in pixels.
    compactness : float
        SLIC's.
    radius : float
        That of the majority filter on a 2048x1536 photo. It scales with the image; 0 is none.
    sigma_color : float
        Of Eq. 2, for RGB in 0..255.
    beta : float
        Eq. 2's texture scale, as a multiple of the mean texture distance between neighbours.
    epsilon_color, epsilon_texture : float
        The thresholds of Eq. 4.
    texture : bool
        If false, the weights are those of colour alone.

    References
    ----------
    Wang, Liu, Zhu, Boushey and Delp, "Efficient superpixel based segmentation for food image
    analysis", ICIP 2016.
    """

    sigma: float = 0.9
    compactness: float = 20.0
    radius: float = 12.0
    sigma_color: float = 255.0
    beta: float = 10.0
    epsilon_color: float = 0.7
    epsilon_texture: float = 0.7
    texture: bool = True

    def __post_init__(self) -> None:
        for name, least, most in (
            ("sigma", 0, 100),
            ("compactness", 1e-3, 1e6),
            ("radius", 0, 100),
            ("sigma_color", 1e-6, 1e12),
            ("beta", 1e-6, 1e12),
            ("epsilon_color", 0, 1),
            ("epsilon_texture", 0, 1),
        ):
            real_number(name, getattr(self, name), least, most)


def blurred(raster: Raster, settings: SNcut, threads: int) -> Raster:
    """The photo that all of SNcut's later steps see."""
    pixels = gaussian_blur(raster.pixels, settings.sigma, threads)
    if raster.valid is not None:  # Masked pixels are 0, and must not darken the others.
        valid = raster.valid[..., None]
        weights = gaussian_blur(valid.astype(np.float32), settings.sigma, threads)
        pixels = (pixels / weights.clip(1e-6) + 0.5).clip(max=255).astype(np.uint8) * valid
    return raster._replace(pixels=pixels)


def denoised_superpixels(raster: Raster, count: int, settings: SNcut, threads: int) -> Runs:
    """SLIC and the majority filter (section 2.1)."""
    superpixels = slic_superpixels(raster, count, settings.compactness, threads)
    radius = round(settings.radius * math.sqrt(math.prod(raster.shape) / _PAPER_PIXELS))
    if radius == 0:
        return superpixels
    filtered = majority_filter(superpixels.paint(), radius, threads)
    return absorb_strays(runs_of(filtered, superpixels.highest), raster.pixels, raster.spacing)


def edge_weights(
    color_distances: np.ndarray, texture_distances: np.ndarray, settings: SNcut
) -> np.ndarray:
    """Eq. 2 to 4: the likelier cue if both pass their thresholds, and otherwise the less likely."""
    by_color = np.exp(-(color_distances**2) / settings.sigma_color)
    if not settings.texture or not texture_distances.size:
        return by_color
    by_texture = np.exp(-texture_distances / max(settings.beta * texture_distances.mean(), 1e-12))
    alike = (by_color > settings.epsilon_color) & (by_texture > settings.epsilon_texture)
    return np.where(alike, np.maximum(by_color, by_texture), np.minimum(by_color, by_texture))


def chi_squared(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Eq. 1, between the rows of two arrays of histograms."""
    return 0.5 * ((one - other) ** 2 / np.maximum(one + other, 1e-300)).sum(axis=1)


def sncut_hierarchy(raster: Raster, superpixels: Runs, settings: SNcut) -> Hierarchy:
    """Nested regions over connected superpixels (section 2.2)."""
    means = superpixels.means(raster.pixels)
    lab = lab_of(raster.pixels, raster.color)
    lightness = lab[..., 0] if raster.color else lab.mean(axis=-1)
    patterns = pattern_histograms(lightness, superpixels.paint(), superpixels.highest)
    one, other = (pairs := superpixels.borders().pairs).T
    color_distances = np.linalg.norm(means[one] - means[other], axis=1)
    weights = edge_weights(color_distances, chi_squared(patterns[one], patterns[other]), settings)
    return cut_hierarchy(superpixels, means, pairs, weights, np.zeros(len(means)), SCALE)
