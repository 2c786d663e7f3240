"""From pixels to regions and back, with gradients."""

from typing import Literal, get_args

import numpy as np
import torch
from torch import Tensor

from wavecut.core.checks import one_of

Reduction = Literal["mean", "sum", "max"]
#: Labels may outnumber the pixels up to this, as those of a crop of a large image do.
_MOST_SPARSE = 1 << 20


def pool(features: Tensor, labels: Tensor | np.ndarray, reduce: Reduction = "mean") -> Tensor:
    """Reduce a map of features over each label, on the map's device and with gradients.

    Parameters
    ----------
    features : tensor
        (batch, channels, height, width), or without the batch. A batch may also be of volumes.
        A smaller map, such as a network's, is stretched over the labels as in `RegionGraph.pool`.
    labels : tensor or array
        The same without the channels, as `superpixels` gives them. Label 0 is no region, so add 1
        to the `seg` of `ToSuperpixels`.
    reduce : "mean", "sum" or "max"

    Returns
    -------
    pooled : tensor
        (batch, K, channels), where K is the highest label. Row `k` is of label `k + 1`, and is 0
        in an image without that label.

    Examples
    --------
    >>> import torch
    >>> from wavecut.torch import pool
    >>> pool(torch.tensor([[[1.0, 3.0, 8.0]]]), torch.tensor([[1, 1, 2]])).tolist()
    [[2.0], [8.0]]
    """
    one_of("reduce", reduce, get_args(Reduction))
    labels, highest = _as_labels(labels, features)
    if labels.ndim == 2 and features.ndim == 3:
        return pool(features[None], labels[None], reduce)[0]
    grid, shape = features.shape[2:], labels.shape[1:]
    is_alike = len(grid) == len(shape) > 1 and len(features) == len(labels)
    if not (is_alike and all(0 < cells <= n for cells, n in zip(grid, shape, strict=True))):
        raise ValueError(
            f"features of shape {tuple(features.shape)} do not fit labels of shape "
            f"{tuple(labels.shape)}: they need the same batch, then channels, then no more pixels"
        )
    if highest > max(labels.numel(), _MOST_SPARSE):
        raise ValueError(
            f"a label of {highest:,} would need as many rows: close the gaps between the labels, "
            "as skimage.segmentation.relabel_sequential does"
        )
    # Sums of 16-bit floats would stop growing after a few hundred pixels.
    values = features.to(torch.promote_types(float_type(features), torch.float32))
    if grid == shape:
        index = labels.flatten(1)[:, None]
        pooled = _reduce(values.flatten(2), index, None, highest + 1, reduce).transpose(1, 2)
    else:  # Stretching the map itself would take memory for every channel of every pixel.
        cells, index, counts = _overlaps(labels, grid, highest + 1)
        values = values.transpose(0, 1).flatten(1).index_select(1, cells)
        rows = len(labels) * (highest + 1)
        pooled = _reduce(values[None], index[None, None], counts[None, None], rows, reduce)
        pooled = pooled[0].T.unflatten(0, (len(labels), highest + 1))
    return pooled[:, 1:].to(float_type(features)).contiguous()


def _overlaps(labels: Tensor, grid: torch.Size, rows: int) -> tuple[Tensor, Tensor, Tensor]:
    """Each pair of a map's cell and a label, both counted through the batch, and their shared pixels."""
    cells = torch.arange(len(labels), device=labels.device)
    for side, n in zip(grid, labels.shape[1:], strict=True):
        centres = 2 * torch.arange(n, device=labels.device) + 1
        cells = cells[..., None] * side + centres * side // (2 * n)
    runs, lengths = (cells * rows + labels).unique_consecutive(return_counts=True)
    pairs, which = runs.unique(return_inverse=True)
    cells, counts = pairs // rows, torch.zeros_like(pairs).scatter_add(0, which, lengths)
    return cells, cells // grid.numel() * rows + pairs % rows, counts


def _reduce(
    values: Tensor, index: Tensor, counts: Tensor | None, rows: int, reduce: Reduction
) -> Tensor:
    """From (batch, channels, items) to (batch, channels, rows). An item is `counts` pixels, or one."""
    pixels = index.new_ones(()).expand_as(index) if counts is None else counts
    sizes = index.new_zeros(len(index), 1, rows).scatter_add(2, index, pixels)
    shape, index = (*values.shape[:2], rows), index.expand_as(values)
    if reduce == "max":  # A start from 0 would take a share of the gradient of a maximum of 0.
        pooled = values.new_full(shape, -torch.inf).scatter_reduce(2, index, values, "amax")
        return pooled.masked_fill(sizes == 0, 0)
    sums = values.new_zeros(shape).scatter_add(
        2, index, values if counts is None else values * counts
    )
    return sums / sizes.clamp(min=1) if reduce == "mean" else sums


def unpool(values: Tensor, labels: Tensor | np.ndarray) -> Tensor:
    """Give each pixel its label's values, on their device and with gradients.

    Parameters
    ----------
    values : tensor
        (batch, K, channels), or without the batch. Row `k` is for label `k + 1`.
    labels : tensor or array
        As for `pool`.

    Returns
    -------
    features : tensor
        (batch, channels, height, width), with 0 at label 0.

    Examples
    --------
    >>> import torch
    >>> from wavecut.torch import unpool
    >>> unpool(torch.tensor([[2.0], [8.0]]), torch.tensor([[1, 0, 2]])).tolist()
    [[[2.0, 0.0, 8.0]]]
    """
    labels, highest = _as_labels(labels, values)
    if labels.ndim == values.ndim == 2:
        return unpool(values[None], labels[None])[0]
    if (
        not (labels.ndim >= values.ndim == 3 and len(values) == len(labels))
        or highest > values.shape[1]
    ):
        raise ValueError(
            f"values of shape {tuple(values.shape)} do not fit labels of shape {tuple(labels.shape)}"
            f": they need the same batch, then a row for each of {highest} labels, then channels"
        )
    # `pool` gives a last row of 0 to an image that has fewer labels than another of its batch.
    if (
        values.shape[1] == highest + 1
        and not labels.flatten(1).all(1).any()
        and values[:, -1].any()
    ):
        raise ValueError("these labels seem to count from 0, which is no region: add 1 to them")
    rows = torch.nn.functional.pad(values.transpose(1, 2), (1, 0))
    index = labels.flatten(1)[:, None].expand(-1, rows.shape[1], -1)
    return rows.gather(2, index).unflatten(2, labels.shape[1:])


def _as_labels(labels: Tensor | np.ndarray, beside: Tensor) -> tuple[Tensor, int]:
    """Checked, and as int64 on another tensor's device; and the highest of them."""
    if not isinstance(beside, Tensor):
        raise TypeError(f"what is pooled or unpooled must be a tensor, not {type(beside).__name__}")
    if not isinstance(labels, Tensor):
        array = np.ma.filled(labels, 0)
        labels = torch.from_numpy(np.array(array, array.dtype.newbyteorder("="), order="C"))
    if labels.is_floating_point() or not labels.numel():
        raise ValueError(f"labels must be some integers, not {labels.numel()} of {labels.dtype}")
    labels = labels.long()
    lowest, highest = map(int, labels.aminmax())
    if lowest < 0:
        raise ValueError(f"labels must not be negative, but hold {lowest}; 0 means no region")
    return labels.to(beside.device), highest


def float_type(tensor: Tensor) -> torch.dtype:
    return tensor.dtype if tensor.is_floating_point() else torch.float32
