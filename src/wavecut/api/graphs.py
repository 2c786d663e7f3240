"""The region graph of an image and its labels."""

from typing import Any

import numpy as np

from wavecut.base.runs import runs_of
from wavecut.graph.adjacency import RegionGraph
from wavecut.inputs.images import as_values
from wavecut.inputs.labels import as_labels


def region_graph(image: Any, labels: Any, *, channel_axis: int | None = -1) -> RegionGraph:
    """Measure each labelled region, and find which touch.

    Parameters
    ----------
    image : array-like or PIL image
        As for `superpixels`.
    labels : array-like
        Any non-negative integers, one for each pixel. Label 0 is no region.
    channel_axis : int or None
        As for `superpixels`.

    Examples
    --------
    >>> import wavecut
    >>> graph = wavecut.region_graph([[0, 2, 9]], [[5, 5, 7]])
    >>> graph.ids.tolist(), graph.means.tolist(), graph.edges.tolist()
    ([5, 7], [[1.0], [9.0]], [[0, 1]])
    """
    values, valid = checked = as_values(image, channel_axis)
    runs, ids = as_labels(labels, checked.shape)
    seen = runs if valid is None else runs_of(runs.paint() * valid, runs.highest)
    with np.errstate(invalid="ignore"):
        means = seen.sums(values)[1:] / seen.sizes()[1:, None]
    return RegionGraph(runs, ids, means)
