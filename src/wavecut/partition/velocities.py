"""How fast a front crosses a pixel.

A velocity is a named tuple with a `slowness(feature, centre)` method: the time that the front
of a region with that centre takes per unit of length. The marching kernel is compiled for each.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numba import types
from numba.extending import overload_method

from wavecut.base.jit import formula
from wavecut.cues.vectors import difference, squared_distance, squared_norm


class Velocity(Protocol):
    def slowness(self, feature: np.ndarray, centre: np.ndarray) -> np.float32: ...


@overload_method(types.BaseNamedTuple, "slowness", jit_options={"_nrt": False, "forceinline": True})
def _compile_slowness(self: Any, feature: Any, centre: Any) -> Callable[..., np.float32]:
    method = formula(self.instance_class.slowness)

    def slowness(self: Any, feature: Any, centre: Any) -> np.float32:
        return method(self, feature, centre)

    return slowness


class Quadratic(NamedTuple):
    """Slowness `floor + gain * distance ** 2`."""

    floor: np.float32
    gain: np.float32

    def slowness(self, feature: np.ndarray, centre: np.ndarray) -> np.float32:
        return self.floor + self.gain * squared_distance(feature, centre)


class Guided(NamedTuple):
    """Slowness `1 + gain * distance ** 2 + edge_gain * edge`; a pixel's last feature is its edge."""

    gain: np.float32
    edge_gain: np.float32

    def slowness(self, feature: np.ndarray, centre: np.ndarray) -> np.float32:
        apart = squared_distance(feature[:-1], centre[:-1])
        return np.float32(1) + self.gain * apart + self.edge_gain * feature[-1]


#: float32 times stop growing after a much slower pixel than this.
_MOST_EXPONENT = np.float32(14)


class Exponential(NamedTuple):
    """FMS's Eq. 11: slowness `exp(w0 * colour distance + w1 * texture distance)`."""

    color_weight: np.float32
    texture_weight: np.float32
    color_bands: int  #: the features after these are texture
    histograms: bool  #: whether textures differ by chi-squared, or else by Euclidean distance

    def slowness(self, feature: np.ndarray, centre: np.ndarray) -> np.float32:
        colour, texture = squared_norm(difference(feature, centre)), np.float32(0)
        for band in range(self.color_bands - 3):
            colour += (feature[band + 3] - centre[band + 3]) ** 2
        own, other = feature[self.color_bands :], centre[self.color_bands :]
        if self.histograms:
            for band in range(own.size):
                both = own[band] + other[band] + np.float32(1e-9)
                texture += np.float32(0.5) * (own[band] - other[band]) ** 2 / both
        elif own.size:
            for band in range(own.size):
                texture += (own[band] - other[band]) ** 2
            texture = np.sqrt(texture)
        exponent = self.color_weight * np.sqrt(colour) + self.texture_weight * texture
        return np.exp(min(exponent, _MOST_EXPONENT))
