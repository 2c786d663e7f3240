"""The means of a feature map over regions."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from wavecut.core.runs import Runs, overlaps, runs_of
from wavecut.features.edges import Edges

if TYPE_CHECKING:
    import scipy.sparse

#: Maps that are coarser than the working size are read at every so many pixels.
_STRIDE = 4


def cell_counts(runs: Runs, grid: tuple[int, ...]) -> scipy.sparse.csr_array:
    """How many pixels each label has in each cell of a coarser grid over the same area."""
    import scipy.sparse

    cells = np.arange(np.prod(grid), dtype=np.int32).reshape(grid)
    for axis, (count, pixels) in reversed(list(enumerate(zip(grid, runs.shape, strict=True)))):
        cells = cells.take((2 * np.arange(pixels) + 1) * count // (2 * pixels), axis=axis)
    pairs, counts = overlaps(runs, runs_of(cells, int(np.prod(grid)) - 1))
    return scipy.sparse.csr_array(
        (counts.astype(np.float32), tuple(pairs.T)), shape=(runs.highest + 1, np.prod(grid))
    )


class Pooler:
    """Means over superpixels, of maps that span the image at any resolution."""

    def __init__(self, superpixels: Runs, edges: Edges) -> None:
        #: At the working size, where the smallest superpixels may have vanished.
        self.labels = superpixels.sample(edges.level.scale)
        #: As shares of each side.
        self.centres = (superpixels.centroids() + 0.5) / superpixels.shape
        self._fine, self._coarse = (
            runs_of(self.labels[::step, ::step], superpixels.highest) for step in (1, _STRIDE)
        )

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """A row for each label, of a map with its channels last."""
        runs = self._fine
        if values.shape[:2] != runs.shape:
            runs = self._coarse
            for axis, pixels in enumerate(self.labels.shape):
                values = values.take(
                    np.arange(0, pixels, _STRIDE) * values.shape[axis] // pixels, axis
                )
        means, vanished = runs.means(values), runs.sizes() == 0
        means[vanished] = values[tuple((self.centres[vanished] * runs.shape).astype(int).T)]
        return means
