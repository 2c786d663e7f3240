"""`superpixels` for a Dask array or a `LargeImage`."""

import functools
import math
from collections.abc import Sequence
from typing import Any

from wavecut.inputs.images import (
    as_color,
    as_mask,
    as_range,
    bands_last,
    check_covers,
    check_real,
    declared_nodata,
)
from wavecut.tiling.engines import Engine, FileEngine, LargeImage
from wavecut.tiling.flow import tile_tasks
from wavecut.tiling.labels import TiledLabels
from wavecut.tiling.plan import Plan, make_plan


def tiled_superpixels(
    image: Any,
    n_segments: Any,
    size: Any,
    weight: float,
    mask: Any,
    channel_axis: int | None,
    color: bool | None,
    value_range: Sequence[float] | None,
    threads: int,
) -> Any:
    """Lazy labels of the image's own kind."""

    def plan_for(engine: Engine) -> Plan:
        check_real("image", engine.dtype, image)
        is_color = as_color(color, engine.shape[2])
        return make_plan(engine, n_segments, size, weight, is_color, as_range(value_range))

    if isinstance(image, LargeImage):
        if channel_axis not in (-1, 2):
            raise ValueError("a LargeImage has its bands last: give channel_axis to open_image")
        valid = None if mask is None else as_mask(mask, image.shape[:2])
        new_engine = functools.partial(FileEngine, image, valid, threads)
        return TiledLabels(new_engine, plan_for(new_engine()), image.path)
    from wavecut.tiling.lazy import DaskEngine

    array = getattr(image, "data", image)  # An xarray holds its Dask array there.
    if math.isnan(array.size):
        raise ValueError("the Dask array's shape is unknown: call its compute_chunk_sizes()")
    array = bands_last(array, channel_axis)
    if array.ndim > 3:
        raise ValueError("a volume cannot be tiled: pass image.compute(), or one slice")
    if hasattr(mask, "shape"):
        check_covers("mask", tuple(mask.shape), array.shape[:2])
    elif mask is not None:
        mask = as_mask(mask, array.shape[:2])
    engine = DaskEngine(array, mask, declared_nodata(image))
    plan = plan_for(engine)
    return engine.array(plan.tiles, tile_tasks(engine, plan))
