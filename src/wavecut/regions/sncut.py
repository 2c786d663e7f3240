"""SNcut as published: normalized cuts on denoised SLIC superpixels, by colour and texture."""

import dataclasses
import math

import numpy as np

from wavecut.core.blur import gaussian_blur
from wavecut.core.checks import real_number
from wavecut.core.image import Raster
from wavecut.core.jit import at, formula, kernel, read_only
from wavecut.core.runs import Runs, runs_of
from wavecut.core.threads import share
from wavecut.features.color import LIGHTNESS, lab_of
from wavecut.regions.leaves import Request
from wavecut.regions.ncut import Scale, cut_hierarchy
from wavecut.regions.tree import Hierarchy
from wavecut.superpixel.connectivity import absorb_strays
from wavecut.superpixel.slic_superpixels import slic_superpixels

#: The default number of superpixels.
SUPERPIXELS = 200
#: The size of the photos for which the paper gives its radius.
_PAPER_PIXELS = 2048 * 1536
#: The paper does not say how its cuts are ordered. Set on BSDS500 train.
SCALE = Scale(middle=0.012, spread=0.3, size_power=1)
#: A pixel is brighter than 0 to 8 of its neighbours.
BINS = 9
#: Label 0 has so many votes that it never leaves the list.
_ENDLESS = 1 << 30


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
        If false, the affinities are those of colour alone.

    References
    ----------
    .. [1] Wang, Liu, Zhu, Boushey and Delp, "Efficient superpixel based segmentation for food
       image analysis", ICIP 2016.

    Examples
    --------
    >>> import numpy as np, wavecut
    >>> image = np.random.default_rng(0).random((60, 80, 3))
    >>> int(wavecut.segment(image, wavecut.SNcut(texture=False), n_regions=4).max())
    4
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

    def __call__(self, request: Request) -> Hierarchy:
        if len(request.raster.shape) != 2:
            raise ValueError('SNcut is for images: give a volume method="ward"')
        count = request.count(SUPERPIXELS)
        raster = blurred(request.raster, self, request.threads)
        superpixels = request.labels or denoised_superpixels(raster, count, self, request.threads)
        return sncut_hierarchy(raster, superpixels, self)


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
    runs = runs_of(filtered, superpixels.highest)
    return absorb_strays(runs, raster.pixels, runs.means(raster.pixels))


def sncut_hierarchy(raster: Raster, superpixels: Runs, settings: SNcut) -> Hierarchy:
    """Nested regions over connected superpixels (section 2.2)."""
    means = superpixels.means(raster.pixels)
    lab = lab_of(raster.pixels, raster.color)
    lightness = lab[..., LIGHTNESS] if raster.color else lab.mean(axis=-1)
    patterns = pattern_histograms(lightness, superpixels.paint(), superpixels.highest)
    one, other = (pairs := superpixels.borders().pairs).T
    color_distances = np.linalg.norm(means[one] - means[other], axis=1)
    texture_distances = chi_squared(patterns[one], patterns[other])
    affinities = edge_weights(color_distances, texture_distances, settings)
    return cut_hierarchy(superpixels, means, pairs, affinities, np.zeros(len(means)), SCALE)


def edge_weights(
    color_distances: np.ndarray, texture_distances: np.ndarray, settings: SNcut
) -> np.ndarray:
    """Eq. 2 to 4: the greater affinity if both pass their thresholds, and otherwise the lesser."""
    by_color = np.exp(-(color_distances**2) / settings.sigma_color)
    if not settings.texture or not texture_distances.size:
        return by_color
    by_texture = np.exp(-texture_distances / max(settings.beta * texture_distances.mean(), 1e-12))
    passes = (by_color > settings.epsilon_color) & (by_texture > settings.epsilon_texture)
    return np.where(passes, np.maximum(by_color, by_texture), np.minimum(by_color, by_texture))


def chi_squared(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Eq. 1, between the rows of two arrays of histograms."""
    return 0.5 * ((one - other) ** 2 / np.maximum(one + other, 1e-300)).sum(axis=1)


def majority_filter(labels: np.ndarray, radius: int, threads: int) -> np.ndarray:
    """The commonest label in the disk around each pixel. 0 neither votes nor changes.

    In a tie a pixel keeps its own label if it can, and otherwise takes the lowest.
    """
    padded = np.pad(labels, [(radius, radius), (2 * radius + 1, radius)])
    reaches = np.sqrt(radius**2 - np.arange(-radius, radius + 1) ** 2).astype(np.int64)
    filtered, count = np.empty_like(labels), int(labels.max())

    def work(rows: slice) -> None:
        votes, listed = np.zeros((2, count + 1), np.int32)
        changes = np.empty(labels.shape[1] + radius, bool)
        _slide(padded[rows.start :], reaches, votes, listed, changes, filtered[rows])

    share(work, len(labels), labels.shape[1], threads)
    return filtered


@formula
def _elect(votes: np.ndarray, listed: np.ndarray, count: int) -> tuple[int, int]:
    """The winner, and how many labels stay listed. A listed label has one vote too many."""
    winner, most, kept = 0, 1, 0
    for index in range(count):
        label = listed[index]
        if votes[at(label)] == 1:
            votes[at(label)] = 0
            continue
        listed[at(kept)], kept = label, kept + 1
        if label and (votes[at(label)], -label) > (most, -winner):
            winner, most = label, votes[at(label)]
    return winner, kept


@kernel
def _slide(
    padded: np.ndarray,
    reaches: np.ndarray,
    votes: np.ndarray,
    listed: np.ndarray,
    changes: np.ndarray,
    out: np.ndarray,
) -> None:
    """The disk slides in from the left margin. Most steps change no vote, and are skipped."""
    radius = len(reaches) // 2
    for y in range(len(out)):
        changes[:] = False
        for line, reach in enumerate(reaches):
            row = padded[y + line]
            entering, leaving = row[radius + 1 + reach :], row[radius - reach :]
            for step in range(changes.size):
                changes[step] |= entering[step] != leaving[step]
        votes[0], listed[0], count, winner = _ENDLESS, 0, 1, 0
        for step in range(changes.size):
            if changes[step]:
                for line, reach in enumerate(reaches):
                    new = padded[at(y + line), at(step + radius + 1 + reach)]
                    old = padded[at(y + line), at(step + radius - reach)]
                    if new != old:
                        if votes[at(new)] == 0:
                            votes[at(new)], listed[at(count)], count = 1, new, count + 1
                        votes[at(new)] += 1
                        votes[at(old)] -= 1
                winner, count = _elect(votes, listed, count)
            if step >= radius:
                own = padded[at(y + radius), at(step + radius + 1)]
                stays = own == 0 or votes[at(own)] == votes[at(winner)]
                out[y, at(step - radius)] = own if stays else winner
        for index in range(count):
            votes[at(listed[index])] = 0


def pattern_histograms(lightness: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """For each label, the shares of its pixels that are brighter than 0, 1 ... 8 of their neighbours.

    Only pixels whose 3x3 lies in the superpixel count; one with no such pixel gets even shares.
    """
    counts = np.zeros((count + 1, BINS))
    _count(read_only(lightness), read_only(labels), np.empty(labels.shape[1], np.int32), counts)
    counts[~counts.any(axis=1)] = 1
    return counts / counts.sum(axis=1, keepdims=True)


@kernel
def _count(
    lightness: np.ndarray, labels: np.ndarray, cells: np.ndarray, counts: np.ndarray
) -> None:
    height, width = labels.shape
    flat = counts.reshape(counts.size)
    for y in range(height - 2):
        for x in range(width - 2):
            own, centre, darker, inside = labels[y + 1, x + 1], lightness[y + 1, x + 1], 0, True
            for down in range(3):
                for across in range(3):
                    darker += lightness[y + down, x + across] < centre
                    inside &= labels[y + down, x + across] == own
            cells[x] = own * inside * BINS + darker
        for x in range(width - 2):
            flat[at(cells[x])] += 1
