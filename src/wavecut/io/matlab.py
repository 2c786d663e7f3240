"""The `.mat` files of BSDS500: ground truth, segmentations and ultrametric contour maps."""

import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from wavecut.core.borders import border_sides
from wavecut.core.runs import runs_of
from wavecut.io.formats import reading
from wavecut.io.mat_file import read_variables
from wavecut.regions.tree import Hierarchy, MergeTree


def holds_ucm(path: Path) -> bool:
    """Whether a file is for `read_hierarchy`."""
    with reading(path):
        return path.suffix.lower() == ".mat" and "ucm2" in read_variables(path)


def read_segmentations(path: Path) -> np.ndarray:
    """A stack of the file's `groundTruth` or `segs`, or else its only array."""
    variables = read_variables(path)
    if "groundTruth" in variables:
        return np.stack([cell["Segmentation"][0, 0] for cell in variables["groundTruth"].ravel()])
    if "segs" in variables:
        return np.stack(list(variables["segs"].ravel()))
    if len(variables) != 1 or "ucm2" in variables:
        raise ValueError(
            f"it holds {', '.join(variables) or 'nothing'}, not groundTruth, segs or one array of labels"
        )
    return np.asarray(variables.popitem()[1])


def read_hierarchy(path: str | os.PathLike[str]) -> Hierarchy:
    """Read a BSDS500 ultrametric contour map, such as gPb's.

    Parameters
    ----------
    path : str or path
        A `.mat` file that holds `ucm2`.

    Returns
    -------
    tree : Hierarchy
        Its levels are the map's values.

    Examples
    --------
    >>> import numpy as np, scipy.io, wavecut
    >>> ucm = np.zeros((3, 7))
    >>> ucm[:, 2], ucm[:, 4] = 0.2, 0.9
    >>> scipy.io.savemat("contours.mat", {"ucm2": ucm})
    >>> wavecut.read_hierarchy("contours.mat").cut(threshold=0.5).tolist()
    [[1, 1, 2]]
    """
    from scipy import ndimage
    from scipy.sparse import csgraph, csr_array

    with reading(Path(path)):
        ucm = _read_ucm(Path(path))
        leaves = runs_of(ndimage.label(ucm == 0, np.ones((3, 3)))[0][1::2, 1::2], 0).pieces()
    count = leaves.highest + 1
    edges, levels = _weakest_contours(leaves.paint(), count, ucm)
    graph = csr_array((levels, tuple(edges.T)), (count, count))
    spanning = csgraph.minimum_spanning_tree(graph).tocoo()
    order = np.argsort(spanning.data, kind="stable")
    merges = np.column_stack([spanning.row, spanning.col])[order]
    tree = MergeTree(leaves.highest, merges, spanning.data[order])
    return Hierarchy(leaves, tree, edges, 1 - levels)


def _read_ucm(path: Path) -> NDArray[np.float64]:
    ucm = np.asarray(read_variables(path)["ucm2"], float)
    is_doubled = ucm.ndim == 2 and all(length % 2 and length > 1 for length in ucm.shape)
    if not (is_doubled and 0 <= ucm.min() <= ucm.max() <= 1):
        raise ValueError("ucm2 must be (2 * height + 1, 2 * width + 1), with values from 0 to 1")
    return ucm


def _weakest_contours(
    labels: NDArray[np.int32], count: int, ucm: NDArray[np.float64]
) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    """Each pair of adjacent labels, and the lowest value of the map between them."""
    sides = np.array(border_sides(labels))
    rows, columns = np.unravel_index(sides, labels.shape)
    levels = ucm[rows.sum(axis=0) + 1, columns.sum(axis=0) + 1]
    order = np.argsort(levels)
    one, other = labels.take(sides[:, order])
    low, high = np.minimum(one, other), np.maximum(one, other)
    weakest = np.unique(low.astype(np.int64) * count + high, return_index=True)[1]
    return np.column_stack([low, high])[weakest], levels[order[weakest]]
