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
from wavecut.cues.vectors import squared_distance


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
