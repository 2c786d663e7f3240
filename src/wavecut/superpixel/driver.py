"""The coarse-to-fine driver of the default superpixels, for the CPU, tiles and the GPU alike."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from wavecut.core.axes import ChannelAxis
from wavecut.core.jit import read_only
from wavecut.core.pyramid import Level
from wavecut.features.color import fit_metric
from wavecut.features.texture import Texture

# Set by hand on BSDS500 train, trading speed against ASA.
#: The image is halved while a superpixel stays this wide, and this many pixels remain.
NARROWEST = 2.6
FEWEST_PIXELS = 5000
#: Those of a small image may drop to this share of it, but not below this many.
FEWEST_SHARE = 0.05
FEWEST_OF_SMALL = 2000
#: Colour counts for less in superpixels narrower than this, whose borders would turn ragged.
FULL_WIDTH = 28.0
NARROW_POWER = 0.2
#: The distance in features that one neighbour outweighs, at full size and below it. Both are
#: searched by `training/tune.py`.
SMOOTHNESS = 0.085
COARSE_SMOOTHNESS = 0.085
#: See `Energy.flat`.
FLAT = 0.03


class Request(NamedTuple):
    """The arguments of `superpixels` that can be checked only against the image."""

    n_segments: int | None
    size: float | None
    seeds: ArrayLike | None
    weight: float  #: of colour and texture against shape
    mask: ArrayLike | None
    channel_axis: ChannelAxis
    color: bool | None
    value_range: ArrayLike | None


class Metric(NamedTuple):
    """How far apart two pixels or pieces are."""

    matrices: np.ndarray  #: see `features.color`
    roughness: float  #: scales the weight of roughness

    @classmethod
    def fit(
        cls,
        level: Level,
        color: bool,
        weight: float,
        texture: Texture | None = None,
        thorough: bool = False,
    ) -> Self:
        """For the coarsest level, whose last three bands are those of any `texture`."""
        if texture is None:
            return cls(fit_metric(level, color, weight, thorough), min(weight, 1))
        colours = level._replace(pixels=read_only(level.pixels[..., :-3]))
        matrices = fit_metric(colours, color, weight * texture.color_weight, thorough)
        matrices = np.array([*matrices, np.diag(weight * texture.weights)], np.float32)
        return cls(matrices, min(weight, 1) * texture.color_weight)


@dataclass
class Schedule:
    """What the stages are to do, for `count` superpixels in `area` valid pixels."""

    shape: tuple[int, ...]
    area: int
    count: int
    seeds: np.ndarray | None = None
    weight: float = 1
    #: Whether to march from `count` seeds and not merge, which would favour the busy parts.
    even: bool = False

    @property
    def fewest_pixels(self) -> float:
        """How many the coarsest level must have."""
        enough = min(FEWEST_PIXELS, max(FEWEST_SHARE * self.area, FEWEST_OF_SMALL))
        return max(enough, self.count * NARROWEST ** (2 if self.even else len(self.shape)))

    @property
    def color_weight(self) -> float:
        width = (self.area / self.count) ** (1 / len(self.shape))
        return self.weight * min(width / FULL_WIDTH, 1) ** NARROW_POWER

    def keeps_seeds_apart(self, scale: int | tuple[int, ...]) -> bool:
        """Whether each seed has a pixel of its own in an image that is shrunk by `scale`."""
        if self.seeds is None:
            return True
        places = np.ravel_multi_index(tuple((self.seeds // scale).T), self.shape)
        return np.unique(places).size == len(self.seeds)


def smoothness_at(depth: int) -> float:
    return COARSE_SMOOTHNESS if depth else SMOOTHNESS


Labels = TypeVar("Labels")
Means = TypeVar("Means")
Result = TypeVar("Result", covariant=True)


class Stages(Protocol[Labels, Means, Result]):
    """The work on an image's pyramid, under a metric that was fitted to its coarsest level."""

    def divide(self) -> tuple[Labels, Means]:
        """The superpixels of the coarsest level, and their means, which refinement holds fixed."""

    def refine(self, labels: Labels, means: Means) -> Labels:
        """Refine their borders on each level, up to the full size."""

    def enforce_connectivity(self, labels: Labels, means: Means) -> Result:
        """Part the superpixels that a mask cuts at full size, and merge back to the count."""


def coarse_to_fine(stages: Stages[Labels, Means, Result]) -> Result:
    """Divide a small copy of the image into the count, and refine up to full size."""
    labels, means = stages.divide()
    return stages.enforce_connectivity(stages.refine(labels, means), means)
