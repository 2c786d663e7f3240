"""The coarse-to-fine driver of the default superpixels, for the CPU, tiles and the GPU alike."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from wavecut.core.axes import ChannelAxis

# Set by hand on BSDS500 train, trading speed against ASA.
#: The image is halved while a superpixel stays this wide, and this many pixels remain.
NARROWEST = 2.6
FEWEST_PIXELS = 5000
#: Those of a small image may drop to this share of it, but not below this many.
FEWEST_SHARE = 0.05
FEWEST_OF_SMALL = 2000
#: Over this many superpixels, of under this many pixels, gain nothing from many seeds each.
MANY_SUPERPIXELS = 2000
TINY_SIZE = 8
#: Colour counts for less in superpixels narrower than this, whose borders would turn ragged.
FULL_WIDTH = 19.0
NARROW_POWER = 0.4
#: The distance in features that one neighbour outweighs, at full size and below it. Both are
#: searched by `training/tune.py`.
SMOOTHNESS = 0.1
COARSE_SMOOTHNESS = 0.08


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
        """How many the level that is marched on must have."""
        enough = min(FEWEST_PIXELS, max(FEWEST_SHARE * self.area, FEWEST_OF_SMALL))
        return max(enough, self.count * NARROWEST ** (2 if self.even else len(self.shape)))

    @property
    def color_weight(self) -> float:
        width = (self.area / self.count) ** (1 / len(self.shape))
        return self.weight * min(width / FULL_WIDTH, 1) ** NARROW_POWER

    @property
    def thinned_count(self) -> float:
        """The count that the march is seeded for."""
        tiny = self.count > MANY_SUPERPIXELS and self.area < TINY_SIZE * self.count
        return self.count * ((1 + MANY_SUPERPIXELS / self.count) / 2 if tiny else 1)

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

    #: The number of levels to refine.
    depths: int

    def march_and_merge(self) -> Labels:
        """The superpixels of the coarsest level."""

    def region_means(self, labels: Labels) -> Means:
        """Their means, which refinement holds fixed."""

    def refine(self, labels: Labels, means: Means, depth: int) -> Labels:
        """Upsample labels to the level that was halved `depth` times, and refine their borders."""

    def enforce_connectivity(self, labels: Labels, means: Means) -> Result:
        """Part the superpixels that a mask cuts at full size, and merge back to the count."""


def coarse_to_fine(stages: Stages[Labels, Means, Result]) -> Result:
    """March on a small copy of the image, merge to the count, and refine up to full size."""
    labels = stages.march_and_merge()
    means = stages.region_means(labels)
    for depth in reversed(range(stages.depths)):
        labels = stages.refine(labels, means, depth)
    return stages.enforce_connectivity(labels, means)
