"""An image as a graph for PyTorch Geometric."""

from __future__ import annotations

import inspect
import logging
import math
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from wavecut.core.arrays import on_host
from wavecut.core.axes import MANY_CHANNELS
from wavecut.core.checks import whole_number
from wavecut.core.jit import routine
from wavecut.core.runs import Runs, runs_of
from wavecut.core.threads import thread_count
from wavecut.regions.graph import region_graph
from wavecut.superpixel.default import DEFAULT_COMPACTNESS, color_weight, superpixels
from wavecut.torch.pooling import float_type

if TYPE_CHECKING:
    from torch_geometric.data import Data

#: As in scikit-image's `slic`, and so in `ToSLIC`.
_DEFAULT_COUNT = 100
_ONLY_FOR_SLIC = {
    *("sigma", "max_num_iter", "slic_zero", "channel_axis"),
    *("enforce_connectivity", "min_size_factor", "max_size_factor"),
}


class ToSuperpixels:
    """Turn a (channels, height, width) tensor into a graph, in place of PyTorch Geometric's `ToSLIC`.

    The result is a `torch_geometric.data.Data` on the image's device. `x` has each superpixel's mean
    of each channel, and `pos` its mean (column, row). `edge_index` has each pair that touch, in
    both directions and sorted. No gradient passes through `x`: use `pool` for that.

    Parameters
    ----------
    add_seg : bool
        Add `seg`, of shape (1, height, width): each pixel's node, from 0, or -1 where it is masked.
    add_img : bool
        Add `img`, the image with shape (1, channels, height, width).
    **kwargs
        For `wavecut.superpixels`. By default `n_segments` is 100, and `threads` is 1, which suits
        a loader's workers. `convert2lab` stands for `color`, and the keywords that only steer
        SLIC's iterations, such as `sigma`, have no effect.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.transforms import Cartesian
    >>> from wavecut.torch import ToSuperpixels
    >>> data = ToSuperpixels(n_segments=75, add_seg=True)(torch.rand(3, 32, 32))
    >>> tuple(data.x.shape), tuple(data.pos.shape), tuple(data.seg.shape)
    ((75, 3), (75, 2), (1, 32, 32))
    >>> Cartesian()(data).num_edge_features
    2
    """

    def __init__(self, add_seg: bool = False, add_img: bool = False, **kwargs: object) -> None:
        from torch_geometric.data import Data

        self.add_seg, self.add_img, self.kwargs, self._new_data = add_seg, add_img, kwargs, Data
        if ignored := ", ".join(sorted(kwargs.keys() & _ONLY_FOR_SLIC)):
            logging.getLogger("wavecut").warning("ToSuperpixels has no use for %s", ignored)
        self._options: dict[str, Any] = {
            "color" if name == "convert2lab" else name: value
            for name, value in kwargs.items()
            if name not in _ONLY_FOR_SLIC and value is not None
        }
        known = inspect.signature(superpixels).parameters.keys() - {"image", "batch"}
        if unknown := sorted(self._options.keys() - known):
            raise TypeError(f"ToSuperpixels has no keyword {unknown[0]!r}")
        self._count = whole_number("n_segments", self._options.get("n_segments", _DEFAULT_COUNT), 1)
        color_weight(self._options.get("compactness", DEFAULT_COMPACTNESS))  # Checks it.
        self._threads = thread_count(self._options.pop("threads", 1))

    def __repr__(self) -> str:
        given = {"add_seg": self.add_seg, "add_img": self.add_img, **self.kwargs}
        return f"ToSuperpixels({', '.join(f'{name}={value!r}' for name, value in given.items())})"

    def __call__(self, image: Tensor) -> Data:
        if not isinstance(image, Tensor) or image.ndim != 3:
            raise ValueError(
                "ToSuperpixels takes one tensor of shape (channels, height, width), not "
                f"{tuple(image.shape) if isinstance(image, Tensor) else type(image).__name__}"
            )
        if image.shape[2] in (1, 3, 4) and min(image.shape[:2]) > MANY_CHANNELS:
            raise ValueError(
                f"shape {tuple(image.shape)} looks as if its channels were last: permute(2, 0, 1) it"
            )
        values = np.ascontiguousarray(on_host(image).numpy().transpose(1, 2, 0))
        labels, runs, means = self._divide(values)
        x = torch.from_numpy(means.astype(np.result_type(values, np.float32)))
        kind = float_type(image)
        data = self._new_data(
            x=x if x.dtype == kind else x.to(kind),
            pos=torch.from_numpy(runs.centroids()[1:, ::-1].astype(np.float32)),
            edge_index=torch.from_numpy(_edge_index(runs.borders().pairs, runs.highest)),
        )
        if self.add_seg:
            data.seg = torch.from_numpy(np.subtract(labels[None], 1, dtype=np.int64))
        if self.add_img:
            data.img = image[None]
        return data if image.is_cpu else data.to(image.device)

    def _divide(self, values: np.ndarray) -> tuple[np.ndarray, Runs, np.ndarray]:
        """The labels, their runs and their means. As for `slic`, a tiny image gets a node a pixel."""
        options = self._options
        if not options.keys() & {"size", "seeds"}:
            options = options | {"n_segments": min(self._count, math.prod(values.shape[:2]))}
        labels = superpixels(values, channel_axis=2, threads=self._threads, **options)
        if labels.all() and np.isfinite(values).all():  # The graph's means are slower to come by.
            runs = runs_of(labels, int(labels.max()))
            return labels, runs, runs.means(values)[1:]
        means = region_graph(values, labels, channel_axis=2).means
        return labels, runs_of(labels, len(means)), means


@routine
def _edge_index(pairs: np.ndarray, count: int) -> np.ndarray:
    """Pairs of labels as nodes, both ways and sorted: by counting, and by insertion within a node."""
    starts = np.zeros(count + 2, np.int64)
    for label in pairs.ravel():
        starts[label + 1] += 1
    starts = starts.cumsum()
    ends, edges = starts.copy(), np.empty((2, 2 * len(pairs)), np.int64)
    for pair in range(len(pairs)):
        for side in range(2):
            label, target = pairs[pair, side], pairs[pair, 1 - side] - 1
            place = ends[label]
            edges[0, place], ends[label] = label - 1, place + 1
            while place > starts[label] and edges[1, place - 1] > target:
                edges[1, place], place = edges[1, place - 1], place - 1
            edges[1, place] = target
    return edges
