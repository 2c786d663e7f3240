"""The stages of the default superpixels on the CPU, for an image that is whole in memory."""

import itertools
import math

import numpy as np

from wavecut.core.image import Raster
from wavecut.core.pyramid import Level, pyramid
from wavecut.core.runs import runs_of
from wavecut.features.edges import Edges, strength_on
from wavecut.features.texture import Texture, with_texture
from wavecut.superpixel import driver, piece_graph, strips
from wavecut.superpixel.connectivity import enforce_connectivity
from wavecut.superpixel.driver import Metric, Schedule, coarse_to_fine, smoothness_at
from wavecut.superpixel.guided import BY_MAP, Guidance, edge_weights, march_and_merge
from wavecut.superpixel.piece_graph import Task
from wavecut.superpixel.refinement import (
    NO_EDGE_WEIGHTS,
    NO_PINS,
    Energy,
    Means,
    colors_alone,
    mean_features,
    packed_means,
    refine_boundaries,
)
from wavecut.superpixel.thumbnails import THUMBNAIL, divide_thumbnails, plan_for


def multiscale_superpixels(
    raster: Raster,
    count: int,
    threads: int,
    seeds: np.ndarray | None = None,
    weight: float = 1,
    texture: Texture | None = None,
    edges: Edges | None = None,
    metric: Metric | None = None,
    even: bool = False,
    guidance: Guidance | None = None,
) -> np.ndarray:
    """Exactly `count` connected superpixels, one for each of `seeds` if those are given.

    `weight` scales colour and texture against shape. Every island must have a seed, or room in
    the count. The parts of a tiled image share a `metric`, which is otherwise fitted here.
    With `guidance`, which `seeds`, `edges` and `even` imply, fronts march in place of the lattice.
    """
    if not guidance and (seeds is not None or edges or even):
        guidance = BY_MAP
    is_free = not (guidance or texture)
    if is_free and raster.valid is not None and (crop := cropped(raster)):
        labels = np.zeros(raster.shape, np.int32)
        labels[crop[0]] = multiscale_superpixels(
            crop[1], count, threads, weight=weight, metric=metric
        )
        return labels
    is_plain = is_free and raster.valid is None and not metric and raster.area <= THUMBNAIL
    if is_plain and raster.spacing == (1, 1) and (plan := plan_for(raster.shape, count, weight)):
        labels = np.empty(raster.shape, np.int32)
        divide_thumbnails(raster.pixels[None], raster.color, plan, labels[None])
        return labels
    schedule = Schedule(raster.shape, raster.area, count, seeds, weight, even)
    if texture is not None:
        raster = with_texture(raster, texture)
    fewest = max(schedule.fewest_pixels, count * guidance.narrowest**2 if guidance else 0)
    every = pyramid(raster, fewest, threads)
    levels = list(itertools.takewhile(lambda level: schedule.keeps_seeds_apart(level.scale), every))
    thorough = guidance is not None  # Beside a full march, more samples cost little.
    metric = metric or Metric.fit(
        levels[-1], raster.color, schedule.color_weight, texture, thorough
    )
    return coarse_to_fine(CpuStages(schedule, levels, metric, threads, edges, guidance))


def cropped(raster: Raster) -> tuple[tuple[slice, ...], Raster] | None:
    """The box around the valid pixels, if it is smaller: cells fit it, and no time goes on the rest."""
    valid, axes = np.asarray(raster.valid), range(len(raster.shape))
    spans = (np.flatnonzero(valid.any(tuple({*axes} - {axis}))) for axis in axes)
    box = tuple(slice(span[0], span[-1] + 1) for span in spans)
    if valid[box].shape == valid.shape:
        return None
    return box, raster._replace(
        pixels=raster.pixels[box], valid=None if valid[box].all() else valid[box]
    )


class CpuStages:
    """See `Stages`."""

    def __init__(
        self,
        schedule: Schedule,
        levels: list[Level],
        metric: Metric,
        threads: int,
        edges: Edges | None,
        guidance: Guidance | None,
    ) -> None:
        self.schedule, self.levels, self.metric, self.threads = schedule, levels, metric, threads
        self.guidance = guidance
        self.strengths = strength_on(edges, levels) if edges else [None] * len(levels)

    def divide(self) -> tuple[np.ndarray, Means]:
        schedule, level = self.schedule, self.levels[-1]
        if self.guidance:
            how = self.metric, self.strengths[-1], self.guidance
            labels = march_and_merge(schedule, self.levels, *how)
            means = packed_means(level, labels, schedule.count)
            return level.grid.unframe(labels), colors_alone(means)
        full, matrices = self.levels[0], self.metric.matrices
        roughness = float(self.metric.roughness)
        width = (schedule.area * math.prod(full.spacing) / schedule.count) ** (1 / len(full.shape))
        size = level.area / schedule.count
        task = Task(
            level, self.levels[-2:][0], matrices, roughness, size, width, piece_graph.TUNING
        )
        return strips.divide(task, full.shape, schedule.count, self.threads)

    def refine(self, labels: np.ndarray, means: Means) -> np.ndarray:
        passes = []
        for depth in reversed(range(len(self.levels))):
            # A pass moves fewer of a volume's voxels, and costs little beside an edge map.
            repeats = 1 if labels.ndim == 2 and self.strengths[depth] is None else 2
            passes += [(self.levels[depth], self._energy(means, depth))] * repeats
        return refine_boundaries(passes, labels, self.threads)

    def _energy(self, means: Means, depth: int) -> Energy:
        level, strength, pins = self.levels[depth], self.strengths[depth], NO_PINS
        if (seeds := self.schedule.seeds) is not None:
            pins = np.r_[0, np.ravel_multi_index(tuple((seeds // level.scale).T), level.shape)]
        smoothness, weights = smoothness_at(depth), NO_EDGE_WEIGHTS
        if self.guidance and strength is not None:
            smoothness = self.guidance.smoothness / 255**2
            weights = edge_weights(level, strength, self.guidance.cut)
        return Energy(self.metric.matrices, means, smoothness, driver.FLAT, pins, weights)

    def enforce_connectivity(self, labels: np.ndarray, means: Means) -> np.ndarray:
        full = self.levels[0]
        if full.mask is None or len(self.levels) == 1:
            return labels
        runs, features = (
            runs_of(labels, self.schedule.count),
            mean_features(means.colors, self.metric.matrices),
        )
        pieces = enforce_connectivity(runs, features, full.spacing, self.schedule.seeds)
        return labels if pieces is None else pieces.paint()
