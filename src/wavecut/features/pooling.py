"""The means of a feature map over regions, whatever the map's resolution."""

import math
from collections.abc import Sequence

import numpy as np

from wavecut.core.jit import at, kernel, read_only
from wavecut.core.runs import Runs, overlaps, runs_of

#: `Pooler` reads a coarse map at every so many pixels. The trained models depend on it.
_STRIDE = 4


def pool_map(runs: Runs, values: np.ndarray, cells: Sequence[np.ndarray] = ()) -> np.ndarray:
    """Each label's mean of a map that spans the image, with its channels last.

    `cells` has the map's index for each pixel along each axis: by default, that under its centre.
    """
    grid = values.shape[:-1]
    if not cells and grid == runs.shape:
        return runs.means(values)
    sides = zip(grid, runs.shape, strict=True)
    cells = cells or [(2 * np.arange(n) + 1) * count // (2 * n) for count, n in sides]
    numbers = np.arange(math.prod(grid), dtype=np.int32).reshape(grid)
    for axis in reversed(range(len(grid))):
        numbers = numbers.take(cells[axis], axis)
    rows = np.asarray(values, np.result_type(values, np.float32)).reshape(math.prod(grid), -1)
    sums = np.zeros((runs.highest + 1, values.shape[-1]))
    _add_cells(*overlaps(runs, runs_of(numbers, len(rows) - 1)), read_only(rows), sums)
    return sums / np.maximum(runs.sizes(), 1)[:, None]


@kernel
def _add_cells(pairs: np.ndarray, counts: np.ndarray, rows: np.ndarray, sums: np.ndarray) -> None:
    for index in range(len(pairs)):
        label, cell = pairs[index]
        total, row, count = sums[at(label)], rows[at(cell)], float(counts[index])
        for channel in range(row.size):
            total[channel] += count * row[channel]


class Pooler:
    """`pool_map` on a sample of a photo's pixels, so that its time does not grow with the photo."""

    def __init__(self, superpixels: Runs, steps: tuple[int, ...]) -> None:
        self.labels = superpixels.sample(steps)
        #: As shares of each side.
        self.centres = (superpixels.centroids() + 0.5) / superpixels.shape
        self._fine = runs_of(self.labels, superpixels.highest)
        self._coarse = runs_of(self.labels[::_STRIDE, ::_STRIDE], superpixels.highest)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """A superpixel that the sample misses takes the value at its centre."""
        is_fine = values.shape[:-1] == self.labels.shape
        runs, stride = (self._fine, 1) if is_fine else (self._coarse, _STRIDE)
        sides = zip(values.shape[:-1], self.labels.shape, strict=True)
        rows, columns = (np.arange(0, pixels, stride) * count // pixels for count, pixels in sides)
        means = pool_map(runs, values, () if is_fine else (rows, columns))
        missed = runs.sizes() == 0
        y, x = (self.centres[missed] * runs.shape).astype(int).T
        means[missed] = values[rows[y], columns[x]]
        return means
