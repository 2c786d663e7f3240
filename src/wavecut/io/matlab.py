"""The `.mat` files of BSDS500: truths, segmentations and ultrametric contour maps."""

import os
from pathlib import Path

import numpy as np

from wavecut.core.runs import runs_of
from wavecut.io.formats import reading
from wavecut.regions.tree import Hierarchy


def holds_ucm(path: Path) -> bool:
    """Whether a file is for `read_hierarchy`."""
    from scipy.io import whosmat

    with reading(path):
        return path.suffix.lower() == ".mat" and "ucm2" in (name for name, *_ in whosmat(path))


def read_segmentations(path: Path) -> np.ndarray:
    """A stack of the file's `groundTruth` or `segs`, or else its only array."""
    from scipy.io import loadmat

    variables = {name: value for name, value in loadmat(path).items() if not name.startswith("__")}
    if "groundTruth" in variables:
        return np.stack([cell["Segmentation"][0, 0] for cell in variables["groundTruth"].ravel()])
    if "segs" in variables:
        return np.stack(list(variables["segs"].ravel()))
    if len(variables) != 1 or "ucm2" in variables:
        raise ValueError(
            f"it holds {', '.join(variables) or 'nothing'}, not groundTruth, segs or one array of labels"
        )
    return np.asarray(*variables.values())


def read_hierarchy(path: str | os.PathLike[str]) -> Hierarchy:
    """Read a BSDS500 `ucm2` file, such as gPb's, with its values as the levels."""
    from scipy import ndimage
    from scipy.io import loadmat
    from scipy.sparse import csgraph, csr_array

    with reading(Path(path)):
        ucm = np.asarray(loadmat(path)["ucm2"], float)
        if (
            ucm.ndim != 2
            or not all(length % 2 and length > 1 for length in ucm.shape)
            or not 0 <= ucm.min() <= ucm.max() <= 1
        ):
            raise ValueError(
                "ucm2 must be (2 * height + 1, 2 * width + 1), with values from 0 to 1"
            )
        leaves = runs_of(ndimage.label(ucm == 0, np.ones((3, 3)))[0][1::2, 1::2], 0).pieces()
    labels, count = leaves.paint(), leaves.highest + 1
    one, other = (
        np.r_[labels[:-1].ravel(), labels[:, :-1].ravel()],
        np.r_[labels[1:].ravel(), labels[:, 1:].ravel()],
    )
    levels = np.r_[ucm[2:-1:2, 1::2].ravel(), ucm[1::2, 2:-1:2].ravel()]
    sides = np.flatnonzero(one != other)
    sides = sides[np.argsort(levels[sides])]
    low, high = np.minimum(one, other)[sides], np.maximum(one, other)[sides]
    weakest = np.unique(low.astype(np.int64) * count + high, return_index=True)[1]
    edges, levels = np.column_stack([low, high])[weakest], levels[sides[weakest]]
    forest = csgraph.minimum_spanning_tree(
        csr_array((levels, tuple(edges.T)), (count, count))
    ).tocoo()
    order = np.argsort(forest.data, kind="stable")
    merges = np.column_stack([forest.row, forest.col])[order]
    return Hierarchy(leaves, merges, forest.data[order], edges, 1 - levels)
