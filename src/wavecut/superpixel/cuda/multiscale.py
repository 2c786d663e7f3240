"""`superpixels` on a GPU."""

import itertools
import sys
from typing import Any

import numpy as np

from wavecut.core.arrays import ImageLike, check_real, gpu_holding, is_tensor, plain_tensor
from wavecut.core.axes import bands_last, batch_bands_last
from wavecut.core.checks import check_size
from wavecut.core.image import (
    NOTHING_LEFT,
    Raster,
    as_batch,
    as_color,
    as_mask,
    as_ranges,
    as_raster,
    as_values,
    batch_mask,
)
from wavecut.core.runs import Runs
from wavecut.core.scaling import MOST_PLAIN_BANDS
from wavecut.superpixel.connectivity import enforce_connectivity
from wavecut.superpixel.cuda.dividing import divide
from wavecut.superpixel.cuda.marching import march
from wavecut.superpixel.cuda.metric import fit_metrics
from wavecut.superpixel.cuda.pyramid import Stack, pyramid
from wavecut.superpixel.cuda.refinement import Energy, refine_boundaries
from wavecut.superpixel.cuda.runtime import cupy, working_on
from wavecut.superpixel.cuda.scaling import to_pixels
from wavecut.superpixel.driver import Request, Schedule, coarse_to_fine, smoothness_at
from wavecut.superpixel.multiscale import cropped
from wavecut.superpixel.refinement import Means, mean_features
from wavecut.superpixel.seeds import count_and_seeds

_SQUARE = (1.0, 1.0)


def gpu_superpixels(index: int, image: Any, batch: bool, request: Request) -> Any:
    """Labels where the image is, and of its kind: a NumPy array, a CuPy array or a tensor."""
    from_host = gpu_holding(image) is None
    with working_on(index):
        values, valid, request = (_uploaded if from_host else _checked)(image, batch, request)
        if values.ndim > 4:
            raise ValueError('a volume needs device="cpu"; for several images, pass batch=True')
        if values.shape[3] > MOST_PLAIN_BANDS:
            raise ValueError(f'an image of over {MOST_PLAIN_BANDS} bands needs device="cpu"')
        if valid is None:
            labels = _divide(values, None, request)
        else:  # Each mask has its own pyramid and seeds.
            parts = [_divide(values[n : n + 1], valid[n], request) for n in range(len(valid))]
            labels = cupy.concatenate(parts)
        labels = labels if batch else labels[0]
        return cupy.asnumpy(labels) if from_host else _like(image, labels)


def _divide(values: np.ndarray, valid: np.ndarray | None, request: Request) -> np.ndarray:
    if valid is not None and not valid.any():
        raise ValueError(NOTHING_LEFT)
    valid, bands = None if valid is None or valid.all() else valid, values.shape[3]
    color = as_color(request.color, bands)
    raster = Raster(np.broadcast_to(np.uint8(0), values.shape[1:]), valid, color, _SQUARE)
    count, seeds = count_and_seeds(raster, request.n_segments, request.size, request.seeds)
    pixels = to_pixels(values, valid, color, as_ranges(request.value_range, bands))
    if valid is None or seeds is not None or not (crop := cropped(raster)):
        return coarse_to_fine(CudaStages(pixels, raster, count, seeds, request.weight))
    labels, box = cupy.zeros(pixels.shape[:3], np.int32), (slice(None), *crop[0])
    labels[box] = coarse_to_fine(
        CudaStages(pixels[box].copy(), crop[1], count, None, request.weight)
    )
    return labels


#: Values on the device and masks on the host, both with a first axis of images, and what is left to do.
_Batch = tuple[np.ndarray, np.ndarray | None, Request]


def _uploaded(image: ImageLike, batch: bool, request: Request) -> _Batch:
    checked = (as_batch if batch else as_values)(image, request.channel_axis, request.mask)
    values, valid = checked.values, checked.valid
    color = as_color(checked.color if request.color is None else request.color, values.shape[-1])
    if not batch:
        values, valid = values[None], None if valid is None else valid[None]
    if checked.missing is not None:  # The host fills in the values that some bands lack.
        images = map(checked.item, range(len(values))) if batch else [checked]
        values = np.stack([as_raster(each, color, request.value_range).pixels for each in images])
        request = request._replace(value_range=None)
    return _computable(cupy.asarray(values)), valid, request._replace(color=color)


def _checked(image: Any, batch: bool, request: Request) -> _Batch:
    """As `_uploaded`, for an array that is there already."""
    array, mask = cupy.from_dlpack(plain_tensor(image) if is_tensor(image) else image), request.mask
    check_real("image", array.dtype, image)
    if array.dtype.kind == "f" and not cupy.isfinite(array).all():
        return _uploaded(cupy.asnumpy(array), batch, request)
    if batch:
        values = batch_bands_last(array, request.channel_axis)
        return _computable(values), batch_mask(mask, values.shape[:-1]), request
    values = bands_last(array, request.channel_axis)
    check_size(values.shape[:-1], values.shape[-1])
    valid = None if mask is None else as_mask(mask, values.shape[:-1])[None]
    return _computable(values[None]), valid, request


def _computable(values: np.ndarray) -> np.ndarray:
    if values.dtype == bool:
        return values.astype(np.uint8) * np.uint8(255)
    return values.astype(np.float32) if values.dtype == np.float16 else values


def _like(image: Any, labels: np.ndarray) -> Any:
    """PyTorch gets memory of its own, since CuPy would reuse its own without heeding Torch's streams."""
    if not is_tensor(image):
        return labels
    tensor = image.new_empty(labels.shape, dtype=sys.modules["torch"].int32)
    cupy.from_dlpack(tensor)[...] = labels
    return tensor


class CudaStages:
    """See `Stages`. Labels are (images, height, width). Without a mask, the host never waits."""

    def __init__(
        self,
        pixels: np.ndarray,
        raster: Raster,
        count: int,
        seeds: np.ndarray | None,
        weight: float,
    ) -> None:
        """`raster` describes each of the images whose `pixels` are on the device."""
        schedule = Schedule(raster.shape, raster.area, count, seeds, weight)
        valid = (
            cupy.empty((0, 0), bool)
            if raster.valid is None
            else cupy.asarray(raster.valid, order="C")
        )
        every = enumerate(pyramid(Stack(pixels, valid), schedule.fewest_pixels))
        apart = itertools.takewhile(lambda each: schedule.keeps_seeds_apart(2 ** each[0]), every)
        self.schedule, self.levels = schedule, [level for _, level in apart]
        self.depths = len(self.levels)
        self.metrics = fit_metrics(self.levels[-1], raster.color, schedule.color_weight)
        self.pins = (
            cupy.empty((0, 2), np.int64) if seeds is None else cupy.asarray(seeds, order="C")
        )

    def divide(self) -> tuple[np.ndarray, Means]:
        if (seeds := self.schedule.seeds) is None:
            return divide(self.levels, self.metrics, self.schedule)
        labels, colors = march(self.levels[-1], self.metrics, seeds >> self.depths - 1)
        corners, roughness = (cupy.empty((len(labels), 0), kind) for kind in (np.int32, np.float32))
        return labels, Means(colors, corners, roughness, 1.0)

    def refine(self, labels: np.ndarray, means: Means) -> np.ndarray:
        for depth in reversed(range(self.depths)):
            energy = Energy(self.metrics, means, smoothness_at(depth), self.pins, depth)
            labels = refine_boundaries(self.levels[depth], labels, energy)
        return labels

    def enforce_connectivity(self, labels: np.ndarray, means: Means) -> np.ndarray:
        if not self.levels[0].valid.size or self.depths == 1:
            return labels
        features = mean_features(cupy.asnumpy(means.colors[0]), cupy.asnumpy(self.metrics[0]))
        runs = _runs_of(labels[0], self.schedule.count)
        pieces = enforce_connectivity(runs, features, _SQUARE, self.schedule.seeds)
        return labels if pieces is None else _paint(pieces)[None]


def _runs_of(labels: np.ndarray, highest: int) -> Runs:
    """Runs are few, so the host can join what a mask has cut."""
    starts = cupy.ones(labels.shape, bool)
    starts[:, 1:] = labels[:, 1:] != labels[:, :-1]
    places = cupy.flatnonzero(starts)
    bounds = np.append(cupy.asnumpy(places), labels.size).astype(np.uint32)
    rows = bounds.searchsorted(np.arange(len(labels) + 1) * labels.shape[1]).astype(np.uint32)
    return Runs(labels.shape, bounds, rows, cupy.asnumpy(labels.ravel()[places]), highest)


def _paint(runs: Runs) -> np.ndarray:
    changes = cupy.zeros(int(runs.bounds[-1]), np.int32)
    places, steps = runs.bounds[:-1].astype(np.int64), np.diff(runs.labels, prepend=np.int32(0))
    changes[cupy.asarray(places)] = cupy.asarray(steps)
    return changes.cumsum(dtype=np.int32).reshape(runs.shape)
